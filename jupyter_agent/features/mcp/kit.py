"""The kit that offers the servers' tools to a run, and starts and ends the servers."""

import time
from collections.abc import Callable, Iterable, Iterator

from ...agent.events import Notice, Progress
from ...agent.tool import Tool
from ...analyst.kit import CommandHost, Kit
from ...analyst.run import AnalystRun
from ...base.errors import AgentError
from .results import Saver
from .servers import Server, Servers, disconnect, wait
from .tool import ServerTool

# How long a prompt waits for a server's first start, and for one that failed as quickly before.
FIRST_WAIT_SECONDS = 15
RETRY_WAIT_SECONDS = 1


class McpKit(Kit):
    command = "mcp"

    def __init__(self, saver: Saver) -> None:
        self.servers = Servers()
        self._saver = saver
        self._reported: set[str] = set()
        self._called: set[Server] = set()

    def begin(self, run: AnalystRun) -> list[Tool]:
        declared, usable, problems = self._survey(run)
        self.servers.keep_only(declared)
        if run.flags.mode != "chat":
            self._report(run, [*problems, *_start(usable, run)])
        return self._tools_of(usable, run.settings.privacy)

    def known_tools(self) -> list[Tool]:
        return self._tools_of(filter(self.servers.is_on, self.servers.by_name.values()), "full")

    def run_command(self, arguments: str, host: CommandHost) -> None:
        from .command import mcp_command

        mcp_command(arguments, host, self.servers)

    def for_preview(self) -> Kit:
        return _Preview(lambda run: self._tools_of(self._survey(run)[1], run.settings.privacy))

    def end(self, *, stopped: bool) -> None:
        if stopped:
            disconnect(self.servers.by_name.values())
        while self._called:  # A call may have changed which tools there are.
            server = self._called.pop()
            if server.connection and server.is_connected:
                server.connection.list_again()

    def close(self) -> None:
        self.servers.keep_only([])
        self._reported.clear()

    def _survey(self, run: AnalystRun) -> tuple[list[Server], list[Server], list[str]]:
        """The declared servers, those that this run may use, and why it can't use others."""
        declared, problems = self.servers.declared(run.settings) if run.settings.mcp else ([], [])
        usable = list(filter(self.servers.is_on, declared))
        if run.settings.privacy == "local":
            problems += [
                f"Privacy is local, so the remote MCP server {server.entry.name} is not used."
                for server in usable
                if server.entry.is_remote
            ]
            usable = [server for server in usable if not server.entry.is_remote]
        if run.is_small and usable:
            return declared, [], [*problems, "This model is too small to use MCP servers."]
        return declared, usable, problems

    def _tools_of(self, servers: Iterable[Server], privacy: str) -> list[Tool]:
        return [
            ServerTool(server, listed, self._saver, privacy, self._called.add)
            for server in servers
            for listed in server.tools or ()
        ]

    def _report(self, run: AnalystRun, problems: list[str]) -> None:
        """Report each problem once, for as long as it lasts."""
        for problem in problems:
            if problem not in self._reported:
                run.emit(Notice(text=problem))
        self._reported = set(problems)


class _Preview(Kit):
    """Offers the tools that are known already, and starts nothing."""

    def __init__(self, tools_for: Callable[[AnalystRun], list[Tool]]) -> None:
        self._tools_for = tools_for

    def begin(self, run: AnalystRun) -> list[Tool]:
        return self._tools_for(run)


def _start(servers: list[Server], run: AnalystRun) -> Iterator[str]:
    """Start the servers whose tools aren't known, side by side. Yields what went wrong."""
    unknown = [server for server in servers if server.tools is None]
    seconds = {server: _seconds_to_wait(server) for server in unknown}
    if awaited := [server.entry.name for server in unknown if seconds[server]]:
        run.emit(Progress(text=f"Connecting to {', '.join(awaited)}"))
    try:
        for server in unknown:
            server.start()
    except AgentError as error:
        yield str(error)
        return
    began = time.monotonic()
    wait(
        lambda: not any(s.is_starting and time.monotonic() - began < seconds[s] for s in unknown),
        run.interrupts.is_due,
    )
    for server in unknown:
        if server.tools is not None:
            continue
        name = server.entry.name
        if failure := server.failure or server.earlier_failure:
            yield f"The MCP server {name} is not available. {failure} To retry: %agent mcp connect"
        else:
            yield (
                f"The MCP server {name} is still starting, so this request goes without it. "
                "To wait for it: %agent mcp connect"
            )


def _seconds_to_wait(server: Server) -> float:
    last = server.connection
    if last is None:
        return FIRST_WAIT_SECONDS
    if last.is_over and not last.failure:  # Stop cut its start short.
        return max(FIRST_WAIT_SECONDS - last.lasted, 0)
    return RETRY_WAIT_SECONDS if last.is_over and last.lasted < RETRY_WAIT_SECONDS else 0
