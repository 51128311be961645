"""One session with a server, over any of the SDK's three transports.

The SDK is asynchronous and the agent is not, so each session has a thread with an event loop. The
agent only ever polls futures, which keeps Stop prompt whatever a server does.
"""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import Implementation
from pydantic import ValidationError

from ...agent.observations import plain, shorten
from ...base import __version__, network
from ...base.processes import supervised
from ...base.quiet_threads import QUIET_THREAD, silence_quiet_threads
from ...base.secrets import masked
from ...models.routing import CONNECT_ERRORS, connection_options
from .config import Entry, user_servers_folder

# The SDK's own limit is 1 MB, which a modest table exceeds.
MAX_EVENT_BYTES = 200_000_000
CONNECT_SECONDS = 30
LAST_LINES = 3
MAX_LINE_BYTES = 10_000
MAX_FAILURE_CHARACTERS = 500

_CREDENTIALS = 'Check the key in its "headers"; signing in with OAuth is not supported.'
_ADDRESS = 'Check its "url" and "type".'
_FIXES = {
    401: _CREDENTIALS,
    403: _CREDENTIALS,
    404: _ADDRESS,
    405: _ADDRESS,
    407: network.LOGIN_ADVICE,
}

# Long, as `npx` and `uvx` may first have to download the server.
START_SECONDS = 120
MAX_PAGES = 200
MAX_TOOLS = 1000
CANCEL_SECONDS = 0.3
CLOSE_SECONDS = 8

Json = dict[str, Any]


class Transport:
    """Opens the streams to a server, and explains a failure."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._status = 0
        self._last_lines: deque[bytes] = deque(maxlen=LAST_LINES)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        entry = self._entry
        if entry.transport == "stdio":
            async with self._program() as streams:
                yield streams
        elif entry.transport == "sse":
            async with sse_client(
                entry.url, httpx_client_factory=self._http, max_sse_event_size=MAX_EVENT_BYTES
            ) as streams:
                yield streams
        else:
            async with (
                self._http() as http,
                streamable_http_client(
                    entry.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES
                ) as streams,
            ):
                yield streams

    def explain(self, error: BaseException) -> str:
        """In a sentence or two, without the address or a key."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._status >= 300:
            return f"It answered with HTTP {self._status}. {_FIXES.get(self._status, '')}".strip()
        if isinstance(error, CONNECT_ERRORS):
            cause = network.explain(error, network.proxy_for(self._entry.url))
            cause = cause or f"can't be reached ({str(error) or 'no answer'})."
            reason = f"{self._entry.label} {cause}"
        elif isinstance(error, ConnectionClosedError) and self._entry.command:
            reason = "Its program ended."
        elif isinstance(error, OSError) and error.filename:
            reason = f"{error.filename}: {error.strerror}."
        else:
            reason = f"{' '.join(str(error).split()).rstrip('.') or type(error).__name__}."
        if written := " ".join(plain(b"".join(self._last_lines).decode(errors="replace")).split()):
            reason += f" It last wrote: {written}"
        return shorten(masked(reason), MAX_FAILURE_CHARACTERS)

    @asynccontextmanager
    async def _program(self) -> AsyncIterator[Any]:
        entry, command = self._entry, list(self._entry.command)
        if entry.folder == str(user_servers_folder()):
            user_servers_folder().mkdir(mode=0o700, exist_ok=True)
        if os.name == "posix":  # On Windows, the SDK's job object does the same.
            command = supervised(command)
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=dict(entry.env), cwd=entry.folder
        )
        # The kernel's own stderr leads into the notebook.
        reading, writing = os.pipe()
        reader = threading.Thread(target=self._keep_last_lines, args=(reading,), daemon=True)
        reader.start()
        try:
            with open(writing, "w") as errors:
                async with stdio_client(parameters, errors) as streams:
                    yield streams
        finally:
            reader.join(0.2)

    def _keep_last_lines(self, descriptor: int) -> None:
        with open(descriptor, "rb") as pipe:
            while line := pipe.readline(MAX_LINE_BYTES):
                if line.strip():
                    self._last_lines.append(line)

    def _http(self, headers: Any = None, timeout: Any = None, auth: Any = None) -> Any:
        return httpx2.AsyncClient(
            headers=dict(self._entry.headers),
            timeout=httpx2.Timeout(CONNECT_SECONDS, read=None),  # A call has the step's limit.
            event_hooks={"response": [self._note_status]},
            **connection_options(self._entry.url),
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        # Over streamable HTTP, a server may refuse the other methods and still work.
        if response.request.method == "POST" or self._entry.transport == "sse":
            self._status = response.status_code


class Connection:
    """Starts at once, and is never opened again. `previous` is given time to end first."""

    def __init__(self, entry: Entry, previous: "Connection | None" = None) -> None:
        silence_quiet_threads()
        #: None until the server has listed them.
        self.tools: list[Json] | None = None
        #: Why the session ended, unless we closed it. Final once `is_over` is true.
        self.failure = ""
        self.is_closing = False
        self.began = time.monotonic()
        self.lasted = 0.0
        self._transport, self._previous = Transport(entry), previous
        self._loop, self._closing = asyncio.new_event_loop(), asyncio.Event()
        self._error: BaseException | None = None
        self._requests: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._run, name=QUIET_THREAD, daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return not self._thread.is_alive()

    @property
    def is_open(self) -> bool:
        """Starting or ready."""
        return not self.is_closing and not self.is_over

    def list_again(self) -> Future[Any]:
        return self._submit(self._list_tools, is_vital=True)

    def call(self, name: str, arguments: Json) -> Future[Any]:
        async def call() -> Json:
            return _as_json(await self._client.call_tool(name, arguments))

        return self._submit(call, is_vital=False)

    def close(self) -> None:
        """Returns at once; `join` waits."""
        self.is_closing = True
        with suppress(RuntimeError):  # The loop has ended.
            self._loop.call_soon_threadsafe(self._closing.set)

    def join(self) -> None:
        if self._thread is not threading.current_thread():  # A finalizer may run on any.
            self._thread.join(CLOSE_SECONDS)

    def _submit(self, work: Callable[[], Coroutine[Any, Any, Any]], is_vital: bool) -> Future[Any]:
        """If the session is lost meanwhile, the future is never done, or is cancelled."""

        async def request() -> Any:
            task = asyncio.current_task()
            assert task is not None
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)
            try:
                return await work()
            except Exception as error:
                is_lost = isinstance(error, ConnectionClosedError | SessionNotFoundError)
                if not (is_vital or is_lost) and isinstance(error, MCPError | ValidationError):
                    raise
                self._error = error
                self.close()
                raise asyncio.CancelledError from None

        coroutine = request()
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        except RuntimeError:
            coroutine.close()
            return Future()

    def _run(self) -> None:
        if self._previous:
            self._previous.join()  # It may hold a lock, as on a database file.
            self._previous = None
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._serve())
        except BaseException as error:
            self._error = error
        self.lasted = time.monotonic() - self.began
        if self._error:
            self.failure = self._transport.explain(self._error)

    async def _serve(self) -> None:
        client = Client(
            self._transport.open(),
            client_info=Implementation(name="jupyter-data-agent", version=__version__),
            cache=None,
            validate_tool_results=False,  # The call has had its effect, so its result is wanted.
        )
        async with anyio.create_task_group() as group:
            group.start_soon(self._end_on_close, group.cancel_scope)
            async with client as self._client:
                await self._list_tools()
                await anyio.sleep_forever()

    async def _end_on_close(self, scope: anyio.CancelScope) -> None:
        with anyio.move_on_after(START_SECONDS):
            await self._closing.wait()
        if self.tools is None and not self.is_closing:
            self._error = TimeoutError(f"It did not answer within {START_SECONDS} s")
            self.close()
        await self._closing.wait()
        if self._requests:  # A cancelled call tells the server so.
            await asyncio.wait(self._requests, timeout=CANCEL_SECONDS)
        scope.cancel()

    async def _list_tools(self) -> None:
        tools: dict[str, Json] = {}
        cursors: list[str | None] = [None]
        while self._client.server_capabilities.tools is not None:
            page = await self._client.list_tools(cursor=cursors[-1])
            tools |= {tool.name: _as_json(tool) for tool in page.tools}
            is_enough = len(cursors) >= MAX_PAGES or len(tools) >= MAX_TOOLS
            if is_enough or not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        self.tools = list(tools.values())[:MAX_TOOLS]


def _as_json(message: Any) -> Json:
    """As it was on the wire."""
    return {k: v for k, v in message.model_dump(by_alias=True).items() if v is not None}
