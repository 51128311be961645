"""`jupyter agent mcp`, driven by the official SDK's client from a synchronous test."""

import sys
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from .kernel import PATIENCE, users_environment

COMMAND = [sys.executable, "-c", "import sys, jupyter_agent.hosts.cli as c; sys.exit(c.main())"]


@dataclass
class Result:
    text: str
    failed: bool
    images: int


class Caller:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self._client.list_tools).tools}

    def start(self, name, /, **arguments):
        """A future, which can be cancelled."""
        return self._portal.start_task_soon(self._call, name, arguments)

    def call(self, name, /, **arguments):
        return self.start(name, **arguments).result(PATIENCE)

    def python(self, code):
        return self.call("python", code=code)

    async def _call(self, name, arguments):
        result = await self._client.call_tool(name, arguments)
        return Result(result.content[0].text, result.is_error, len(result.content) - 1)


@contextmanager
def connect(folder, notebook=None, env=None, **options):
    parameters = StdioServerParameters(
        command=COMMAND[0],
        args=[*COMMAND[1:], "mcp", *(["--notebook", str(notebook)] if notebook else [])],
        env=users_environment() | (env or {}),
        cwd=folder,
    )
    # Closed without the test's own error, which the SDK would bury in exception groups.
    with closing(ExitStack()) as stack:
        portal = stack.enter_context(start_blocking_portal())
        client = portal.wrap_async_context_manager(Client(parameters, **options))
        yield Caller(portal, stack.enter_context(client))
