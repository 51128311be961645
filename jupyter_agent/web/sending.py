"""Noticing what pages send to sites, which nothing can take back."""

import asyncio
from collections.abc import Callable
from typing import Any

from playwright.async_api import Request, WebSocket

from .tunnel import Tunnel

_READS = ("GET", "HEAD", "OPTIONS")


class Sending:
    def __init__(self, tunnel: Tunnel, tell: Callable[[str, str], None]) -> None:
        """`tell` is given what was sent, and the address."""
        self._tunnel, self._tell = tunnel, tell
        self._waiting: dict[tuple[str, str], asyncio.Future[None]] = {}

    def see_request(self, request: Request) -> None:
        if request.method not in _READS:
            is_form = request.is_navigation_request()
            self._see("a form" if is_form else f"a {request.method[:20]} request", request.url)

    def see_navigation(self, event: dict[str, Any]) -> None:
        """A form that uses GET makes a request like a link's."""
        if event["reason"] == "formSubmissionGet":
            self._see("a form", event["url"])

    def see_socket(self, socket: WebSocket) -> None:
        socket.on("framesent", lambda _: self._see("messages", socket.url))

    def _see(self, what: str, url: str) -> None:
        if (key := (what, url[:2000])) not in self._waiting:
            self._waiting[key] = asyncio.ensure_future(self._tell_if_let_through(*key))
            self._waiting[key].add_done_callback(lambda _: self._waiting.pop(key))

    async def _tell_if_let_through(self, what: str, url: str) -> None:
        if await self._tunnel.lets_through(url):
            self._tell(what, url)
