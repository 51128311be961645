"""Our tools and their results in MCP's form, for both of our MCP servers."""

import asyncio
from collections.abc import Awaitable, Iterable
from itertools import count
from typing import Any, TypeVar

from mcp import types
from mcp.server.context import ServerRequestContext

from ...agent.model import ToolSchema

T = TypeVar("T")

PROGRESS_SECONDS = 5


def tool_list(tools: Iterable[ToolSchema]) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in tools
        ]
    )


def tool_result(
    text: str, images: Iterable[dict[str, str]] = (), *, failed: bool = False
) -> types.CallToolResult:
    pictures = [types.ImageContent.model_validate(image) for image in images]
    text = text.encode(errors="replace").decode()  # JSON can't carry half a surrogate pair.
    return types.CallToolResult(content=[types.TextContent(text=text), *pictures], is_error=failed)


async def with_progress(context: ServerRequestContext[Any], work: Awaitable[T]) -> T:
    """Many clients give up on a call after a minute, unless they hear that it goes on."""

    async def report() -> None:
        for number in count(1):
            await asyncio.sleep(PROGRESS_SECONDS)
            await context.session.report_progress(number)

    reporting = asyncio.ensure_future(report())
    try:
        return await work
    finally:
        reporting.cancel()
