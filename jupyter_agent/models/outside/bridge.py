"""A program that joins stdio to our MCP endpoint, for an agent that can't reach one over HTTP."""

import os
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.server.stdio import stdio_server

from .launches import TOKEN_VARIABLE, URL_VARIABLE

MAX_EVENT_BYTES = 200_000_000  # A result may have pictures.


async def _copy(source: Any, target: Any) -> None:
    async for message in source:
        if not isinstance(message, Exception):
            await target.send(message)
    os._exit(0)  # Nothing can cancel the thread that reads stdin.


async def _main() -> None:
    url = os.environ[URL_VARIABLE]
    headers = {"Authorization": f"Bearer {os.environ[TOKEN_VARIABLE]}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        streamable_http_client(url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES) as kernel,
        stdio_server() as agent,
        anyio.create_task_group() as group,
    ):
        group.start_soon(_copy, agent[0], kernel[1])
        group.start_soon(_copy, kernel[0], agent[1])


if __name__ == "__main__":
    anyio.run(_main)
