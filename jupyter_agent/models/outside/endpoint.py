"""The MCP server through which an outside agent calls our tools: HTTP on loopback, with a token."""

import asyncio
import hmac
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import uvicorn
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from ...agent.model import ToolSchema
from ...base import __version__
from .launches import SERVER
from .mcp_tools import tool_list, with_progress

OnCall = Callable[[str, dict[str, Any]], Awaitable[types.CallToolResult]]


@dataclass(frozen=True)
class Address:
    url: str
    token: str = field(repr=False)


@asynccontextmanager
async def serve_tools(tools: Sequence[ToolSchema], on_call: OnCall) -> AsyncIterator[Address]:
    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return tool_list(tools)

    async def call_tool(
        context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return await with_progress(context, on_call(call.name, call.arguments or {}))

    server = Server(SERVER, version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    # The agent may be idle for as long as the kernel lives.
    app = server.streamable_http_app(session_idle_timeout=None)
    token = secrets.token_urlsafe()

    async def with_token(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "")
        is_allowed = hmac.compare_digest(given.encode(), f"Bearer {token}".encode())
        await (app if is_allowed else Response(status_code=401))(scope, receive, send)

    config = uvicorn.Config(
        with_token,
        log_config=None,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    http = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        async with server.session_manager.run():
            serving = asyncio.ensure_future(http.serve([listening]))
            try:
                yield Address(f"http://127.0.0.1:{listening.getsockname()[1]}/mcp", token)
            finally:
                http.should_exit = True
                await serving
