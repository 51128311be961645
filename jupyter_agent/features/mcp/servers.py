"""The declared servers, which outlast their connections."""

import re
import time
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from importlib import metadata
from typing import TYPE_CHECKING, Any

from ...base.errors import AgentError
from ...base.settings import Settings
from .config import Entry, read_entries

if TYPE_CHECKING:
    from .connection import Connection

OLDEST_SDK = (2, 4)
POLL_SECONDS = 0.01
CHECK_SECONDS = 10

#: Whether Stop or a time limit has come.
IsDue = Callable[[], bool]


class ServerError(Exception):
    """The connection failed or was lost. The text may quote the server."""


def wait(is_done: Callable[[], bool], is_due: IsDue, seconds: float = float("inf")) -> None:
    deadline = time.monotonic() + seconds
    while not is_done() and time.monotonic() < deadline:
        if is_due():
            raise KeyboardInterrupt
        time.sleep(POLL_SECONDS)


class Server:
    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.connection: Connection | None = None
        #: Why the attempt before this one failed.
        self.earlier_failure = ""
        self._earlier_tools: list[dict[str, Any]] | None = None

    @property
    def tools(self) -> list[dict[str, Any]] | None:
        """As last listed. They stay on offer when a connection ends, as a call opens another."""
        listed = self.connection.tools if self.connection else None
        return self._earlier_tools if listed is None else listed

    @property
    def is_starting(self) -> bool:
        return bool(self.connection and not self.connection.is_over) and not self._has_listed

    @property
    def is_connected(self) -> bool:
        return bool(self.connection and self.connection.is_open) and self._has_listed

    @property
    def failure(self) -> str:
        return self.connection.failure if self.connection else ""

    @property
    def _has_listed(self) -> bool:
        return bool(self.connection and self.connection.tools is not None)

    def start(self) -> "Connection":
        """Returns at once."""
        if not (self.connection and self.connection.is_open):
            if problem := sdk_problem():
                raise AgentError(problem)
            from .connection import Connection

            self._earlier_tools, self.earlier_failure = self.tools, self.failure
            self.connection = Connection(self.entry, self.connection)
        return self.connection

    def check(self, is_due: IsDue) -> None:
        """Find out whether the connection still works, by listing the tools again."""
        if self.connection and self.is_connected:
            connection, listing = self.connection, self.connection.list_again()
            wait(lambda: _has_ended(listing, connection), is_due, CHECK_SECONDS)
            if not _has_answer(listing):
                connection.close()

    def connect(self, is_due: IsDue) -> "Connection":
        self.check(is_due)
        connection = self.start()
        wait(lambda: not self.is_starting, is_due)
        if connection.tools is None:
            raise ServerError(connection.failure)
        return connection

    def call(self, name: str, arguments: dict[str, Any], is_due: IsDue) -> dict[str, Any]:
        """A call is never sent twice, as it may have had its effect."""
        connection = self.connect(is_due)
        answer = connection.call(name, arguments)
        try:
            wait(lambda: _has_ended(answer, connection), is_due)
        except KeyboardInterrupt:
            answer.cancel()
            connection.close()  # A server that hangs would hang the next call too.
            raise
        if not _has_answer(answer):
            raise ServerError(f"The call may have had its effect. {connection.failure}")
        return dict(answer.result())


class Servers:
    def __init__(self) -> None:
        self.by_name: dict[str, Server] = {}
        #: The servers that `%agent mcp` declared, and those that it disconnected.
        self.added: dict[str, Entry] = {}
        self.switched_off: set[str] = set()
        # This also runs when the interpreter exits.
        weakref.finalize(self, disconnect, self.by_name.values())

    def declared(self, settings: Settings) -> tuple[list[Server], list[str]]:
        """The servers as the files have them now, and the files' problems. It changes nothing."""
        entries, problems = read_entries(settings)
        known = self.by_name
        return [
            known[name] if name in known and known[name].entry == entry else Server(entry)
            for name, entry in (entries | self.added).items()
        ], problems

    def keep_only(self, servers: list[Server]) -> None:
        disconnect(server for server in self.by_name.values() if server not in servers)
        self.by_name.clear()
        self.by_name.update({server.entry.name: server for server in servers})

    def is_on(self, server: Server) -> bool:
        return not server.entry.is_disabled and server.entry.name not in self.switched_off


def disconnect(servers: Iterable[Server]) -> None:
    """Returns once their programs have ended."""
    connections = [server.connection for server in servers if server.connection]
    for connection in connections:
        connection.close()
    for connection in connections:
        connection.join()


def _has_answer(request: Future[Any]) -> bool:
    return request.done() and not request.cancelled()


def _has_ended(request: Future[Any], connection: "Connection") -> bool:
    return _has_answer(request) or connection.is_over


def sdk_problem() -> str:
    try:
        version = tuple(map(int, re.findall(r"\d+", metadata.version("mcp"))[:2]))
    except metadata.PackageNotFoundError:
        version = ()
    major, minor = OLDEST_SDK
    if OLDEST_SDK <= version < (major + 1,):
        return ""
    wanted = f"mcp>={major}.{minor},<{major + 1}"
    return f'MCP servers need the mcp extra. Run: %pip install "{wanted}"'
