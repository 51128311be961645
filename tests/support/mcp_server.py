"""MCP servers written with the SDK.

`mcp_server.py stdio` is a shop's server. `mcp_server.py http` prints a port, and serves the shop
at /mcp and /sse, the shop behind a key at /locked/mcp, and a paged list of tools at /paged/mcp.
"""

import io
import os
import socket
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import anyio
from mcp import types
from mcp.server import MCPServer, Server
from mcp.server.mcpserver import Image
from mcp.server.mcpserver.exceptions import ToolError

KEY = "shop-key-0123456789"
READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
shop, dropped = MCPServer("shop", log_level="ERROR"), []


@shop.tool(annotations=READS)
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@shop.tool(annotations=READS)
def orders(count: int = 3) -> list[dict]:
    """The latest orders."""
    towns = ["Zürich", "Oslo", "Lima"]
    return [{"id": f"{n:03}", "town": towns[n % 3], "amount": n + 0.5} for n in range(count)]


@shop.tool(annotations=READS)
def echo(text: str) -> str:
    """Say it back."""
    return text


@shop.tool(annotations=READS)
def logo() -> Image:
    """The shop's logo."""
    from PIL.Image import new

    new("RGB", (40, 20), "teal").save(file := io.BytesIO(), "PNG")
    return Image(data=file.getvalue(), format="png")


@shop.tool(annotations=READS)
def variable(name: str) -> str:
    """One of the server's environment variables."""
    return os.environ.get(name, "unset")


@shop.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def look_up() -> str:
    return "It doesn't say whether it is open-world."


@shop.tool(annotations=READS)
def refuse() -> str:
    raise ToolError("There is no such customer as Ada.")


@shop.tool()
def drop(table: str) -> str:
    """Delete a table."""
    dropped.append(table)
    return f"Dropped so far: {dropped}"


@shop.tool(annotations=READS)
async def hang(sign: str, block: bool = False) -> str:
    """Never answer. With `block`, hear nothing more either, and have a child."""
    if block:
        subprocess.Popen(["sleep", "600"])
    Path(sign).write_text("began")
    try:
        time.sleep(600 * block)
        await anyio.sleep_forever()
    finally:
        Path(sign).write_text("cancelled")


@shop.tool(annotations=READS)
def die() -> str:
    if sys.argv[1] == "stdio":
        subprocess.Popen(["sleep", "600"])
    print("Out of memory.", file=sys.stderr, flush=True)
    os._exit(1)


ODD_SCHEMA = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {"$filter": {"$ref": "#/definitions/filter"}, "any": True},
    "definitions": {"filter": {"properties": {"not": {"$ref": "#/definitions/filter"}}}},
    "additionalProperties": False,
}
PAGED = ["python", "odd.name", "odd/name", "long_" * 20, "last"]


async def list_page(context, parameters):
    start = int(parameters.cursor or 0) if parameters else 0
    tools = [
        types.Tool(name=name, description="Word. " * 9000, input_schema=ODD_SCHEMA)
        for name in PAGED[start : start + 2]
    ]
    # Its last page leads to itself.
    return types.ListToolsResult(tools=tools, next_cursor=str(min(start + 2, 4)))


async def say_call(context, parameters):
    text = f"{parameters.name} got {parameters.arguments}"
    return types.CallToolResult(content=[types.TextContent(text=text)])


def serve(port):
    import uvicorn
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Mount

    http = shop.streamable_http_app()
    paged = Server("paged", on_list_tools=list_page, on_call_tool=say_call).streamable_http_app()

    async def locked(scope, receive, send):
        has_key = (b"authorization", f"Bearer {KEY}".encode()) in scope["headers"]
        await (http if has_key else Response(status_code=401))(scope, receive, send)

    async def any_host(scope, receive, send):
        """The SDK takes only loopback's names, as a server behind a proxy would not."""
        headers = [*{**dict(scope["headers"]), b"host": b"127.0.0.1:1"}.items()]
        await http({**scope, "headers": headers}, receive, send)

    @asynccontextmanager
    async def lifespan(app):
        async with AsyncExitStack() as stack:
            for part in (http, paged):
                await stack.enter_async_context(part.router.lifespan_context(part))
            yield

    mounts = [Mount("/paged", paged), Mount("/locked", locked), Mount("/any", any_host)]
    app = Starlette(routes=[*http.routes, *shop.sse_app().routes, *mounts], lifespan=lifespan)
    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])


if __name__ == "__main__":
    shop.run() if sys.argv[1] == "stdio" else serve(int([*sys.argv, 0][2]))
