"""The SOCKS proxy on loopback through which the browser makes every connection.

Playwright's own interception misses redirects, and doesn't know which address a name will have.
"""

import asyncio
import base64
import ipaddress
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

import socks

from ...base.errors import UsageError
from ...base.network import Proxy, explain, login_of, tls_context
from .addresses import Endpoint, WebError, endpoint_of

MAX_ENDPOINTS = 1000
CONNECT_SECONDS = 10
# A page's connection may come a little before Playwright reports its request.
_REPORT_SECONDS = 5
_GRANTED, _REFUSED = (b"\x05%c\x00\x01\0\0\0\0\0\0" % code for code in (0, 2))

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Tunnel:
    def __init__(self, ask: Callable[[Endpoint, str], Awaitable[Any]]) -> None:
        """`ask` gives a route, as a dict, or None."""
        self._ask, self._is_connected = ask, False
        self._wanted: dict[Endpoint, str] = {}
        self._routes: dict[Endpoint, asyncio.Future[Any]] = {}
        self._clients: set[asyncio.Task[Any]] = set()
        #: Why the user's proxy last failed in this call. SOCKS can't tell Chromium that.
        self.proxy_fault = ""

    @property
    def is_asking(self) -> bool:
        return not all(route.done() for route in self._routes.values())

    async def start(self) -> int:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        return int(self._server.sockets[0].getsockname()[1])

    def want(self, url: str) -> None:
        """Only what a page asks for is let through, and none of Chromium's own requests."""
        with suppress(WebError):
            endpoint = _endpoint_of(url)
            self._wanted.pop(endpoint, None)
            self._wanted[endpoint] = url[:500]
            if len(self._wanted) > MAX_ENDPOINTS:
                del self._wanted[next(iter(self._wanted))]

    async def lets_through(self, url: str) -> bool:
        """Waits until the kernel has decided about this address."""
        with suppress(WebError):
            return bool(await self._route(_endpoint_of(url)))
        return False

    def connect(self) -> None:
        """A call begins. Refusals are forgotten, so that the kernel reports them again."""
        self._is_connected = True
        self.proxy_fault = ""
        self._routes = {p: r for p, r in self._routes.items() if not r.done() or r.result()}

    def disconnect(self) -> None:
        self._is_connected = False
        for work in [*self._clients, *self._routes.values()]:
            work.cancel()
        self._routes.clear()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.current_task()
        assert task
        self._clients.add(task)
        task.add_done_callback(self._clients.discard)
        errors = (OSError, EOFError, ValueError, WebError, asyncio.CancelledError)
        with closing(writer), suppress(*errors):
            endpoint = await _handshake(reader, writer)
            route = await self._route(endpoint)
            remote = route and await self._open(endpoint, **route)
            writer.write(_GRANTED if remote else _REFUSED)
            if remote:
                with closing(remote[1]):
                    await asyncio.gather(_copy(reader, remote[1]), _copy(remote[0], writer))

    async def _open(
        self, endpoint: Endpoint, addresses: list[str], proxy: dict[str, str] | None
    ) -> Streams | None:
        if proxy:
            try:
                async with asyncio.timeout(CONNECT_SECONDS):
                    return await _open_by_proxy(proxy["url"], endpoint)
            except (OSError, EOFError, UsageError) as error:
                self.proxy_fault = explain(error, Proxy(**proxy), in_detail=False)
                return None
        for address in addresses:
            with suppress(OSError):
                async with asyncio.timeout(CONNECT_SECONDS):
                    return await asyncio.open_connection(address, endpoint.port)
        return None

    async def _route(self, endpoint: Endpoint) -> Any:
        for _ in range(_REPORT_SECONDS * 100):
            if endpoint in self._wanted:
                break
            await asyncio.sleep(0.01)
        if not self._is_connected or endpoint not in self._wanted:
            return None
        if endpoint not in self._routes:
            if len(self._routes) >= MAX_ENDPOINTS:
                return None
            self._routes[endpoint] = asyncio.ensure_future(
                self._ask(endpoint, self._wanted[endpoint])
            )
        return await asyncio.shield(self._routes[endpoint])


def _endpoint_of(url: str) -> Endpoint:
    return endpoint_of("http" + url[2:] if url.startswith("ws") else url)


async def _handshake(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Endpoint:
    _, methods = await reader.readexactly(2)
    await reader.readexactly(methods)
    writer.write(b"\x05\x00")
    *_, kind = await reader.readexactly(4)
    if kind == 3:
        host = (await reader.readexactly((await reader.readexactly(1))[0])).decode("ascii")
    else:
        host = str(ipaddress.ip_address(await reader.readexactly(4 if kind == 1 else 16)))
    return Endpoint(
        host.lower().rstrip(".").strip("[]"), int.from_bytes(await reader.readexactly(2))
    )


async def _open_by_proxy(proxy: str, endpoint: Endpoint) -> Streams:
    via, (user, password) = urlsplit(proxy), login_of(proxy)
    if via.scheme == "socks5h":
        connection = await asyncio.to_thread(
            socks.create_connection,
            (endpoint.host, endpoint.port),
            CONNECT_SECONDS,
            proxy_type=socks.SOCKS5,
            proxy_addr=via.hostname,
            proxy_port=via.port,
            proxy_username=user,
            proxy_password=password,
        )
        # asyncio gets a plain socket, as that of PySocks overrides how it blocks.
        return await asyncio.open_connection(sock=socket.socket(fileno=connection.detach()))
    tls = tls_context() if via.scheme == "https" else None
    reader, writer = await asyncio.open_connection(via.hostname, via.port, ssl=tls)
    lines = [f"CONNECT {endpoint} HTTP/1.1", f"Host: {endpoint}"]
    if user:
        login = base64.b64encode(f"{user}:{password}".encode()).decode()
        lines.append(f"Proxy-Authorization: Basic {login}")
    writer.write("\r\n".join([*lines, "", ""]).encode())
    status = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")[2][:3].decode("latin-1")
    if status != "200":
        writer.close()
        raise OSError(f"Tunnel connection failed: {status}")
    return reader, writer


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with closing(sink), suppress(OSError):
        while block := await source.read(65_536):
            sink.write(block)
            await sink.drain()
