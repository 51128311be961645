"""The SDK's three transports, set up for a kernel, and the reasons for their failures."""

import os
import threading
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from ...agent.observations import plain, shorten
from ...base.processes import supervised
from ...base.secrets import masked
from .config import Entry, user_servers_folder

# The SDK's own limit is 1 MB, which a modest table exceeds.
MAX_EVENT_BYTES = 200_000_000
CONNECT_SECONDS = 30
LAST_LINES = 3
MAX_LINE_BYTES = 10_000
MAX_FAILURE_CHARACTERS = 500

_CREDENTIALS = 'Check the key in its "headers"; signing in with OAuth is not supported.'
_ADDRESS = 'Check its "url" and "type".'
_FIXES = {401: _CREDENTIALS, 403: _CREDENTIALS, 404: _ADDRESS, 405: _ADDRESS}


class Transport:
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
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
            reason = f"{self._entry.label} can't be reached ({str(error) or 'no answer'})."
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
            trust_env=self._entry.is_remote,  # A proxy would take loopback off the machine.
            event_hooks={"response": [self._note_status]},
        )

    async def _note_status(self, response: httpx2.Response) -> None:
        # Over streamable HTTP, a server may refuse the other methods and still work.
        if response.request.method == "POST" or self._entry.transport == "sse":
            self._status = response.status_code
