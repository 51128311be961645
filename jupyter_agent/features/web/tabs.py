"""Chromium and its tabs: starting it, following what pages load and send, and waiting for them."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NoReturn, TypeVar
from weakref import WeakSet

from playwright.async_api import (
    Browser,
    Dialog,
    Download,
    Error,
    Page,
    Playwright,
    Request,
    WebSocket,
)

from ...data.files.wording import size
from .addresses import safe_error
from .tunnel import Tunnel

T = TypeVar("T")

MAX_TABS, MAX_REMARKS = 5, 5
MAX_PAGE_BYTES = 5_000_000
ANSWER_SECONDS, SITE_SECONDS = 30, 60
# A page is ready once it has been quiet for QUIET_SECONDS, or at the latest after READY_SECONDS.
QUIET_SECONDS, READY_SECONDS = 0.15, 4
# A document that is still being parsed gets this much longer.
PARSING_SECONDS = 10

_READS = ("GET", "HEAD", "OPTIONS")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-sync",
    # Whatever doesn't go through the tunnel goes nowhere.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class SendMonitor:
    """Notices what pages send to sites, because that can't be undone."""

    def __init__(self, tunnel: Tunnel, report: Callable[[str, str], None]) -> None:
        """`report` is given what was sent, and the address."""
        self._tunnel, self._report = tunnel, report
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
            self._waiting[key] = asyncio.ensure_future(self._report_if_allowed(*key))
            self._waiting[key].add_done_callback(lambda _: self._waiting.pop(key))

    async def _report_if_allowed(self, what: str, url: str) -> None:
        if await self._tunnel.lets_through(url):
            self._report(what, url)


class FrozenError(Exception):
    """The page doesn't answer."""


class Tabs:
    def __init__(self, tunnel: Tunnel, monitor: SendMonitor) -> None:
        self._tunnel, self._monitor = tunnel, monitor
        self.pages: list[Page] = []
        #: Other things that happened, for the model.
        self.remarks: list[str] = []
        #: For the user.
        self.warning = ""
        self.download: Download | None = None
        self.accepts_dialogs = self.is_broken = False
        #: The pages whose loading was ended at MAX_PAGE_BYTES.
        self.cut: WeakSet[Page] = WeakSet()
        self._parsing: WeakSet[Page] = WeakSet()
        self._loading: set[Request] = set()
        #: The request for the next page, until its response begins.
        self._awaited: Request | None = None
        self._last_activity = 0.0
        self._expects_tab = False

    @property
    def page(self) -> Page:
        if not self.pages:
            raise safe_error("No page is open. Begin with goto.")
        return self.pages[-1]

    def explain(self, code: str) -> str:
        """Why a page was not loaded, from Chromium's code for the fault."""
        if code == "ERR_CERT_AUTHORITY_INVALID":
            return (
                "the site has a certificate that isn't trusted. The browser can't use "
                "REQUESTS_CA_BUNDLE, so add your company's authority to Chromium's store."
            )
        if "SOCKS" not in code:
            return f"{code}."
        fault = self._tunnel.proxy_fault
        return f"the site {fault}" if fault else "no connection was made."

    async def start(self, playwright: Playwright, programs: list[str | None]) -> None:
        browser = await self._launch(playwright, programs)
        browser.on("disconnected", self._on_crash)
        port = await self._tunnel.start()
        self._context = context = await browser.new_context(
            # Chromium would otherwise reach loopback and link-local addresses directly.
            proxy={"server": f"socks5://127.0.0.1:{port}", "bypass": "<-loopback>"},
            viewport={"width": 1280, "height": 800},
            service_workers="block",
        )
        context.on("page", self._on_page)
        context.on("dialog", self._on_dialog)
        context.on("request", self._on_request)
        context.on("request", self._monitor.see_request)
        context.on("response", lambda response: self._on_response(response.request))
        context.on("requestfinished", self._on_request_end)
        context.on("requestfailed", self._on_request_end)

    async def open(self) -> None:
        await self._follow(await self._context.new_page())

    def remark(self, text: str) -> None:
        self.remarks = [*self.remarks, text[:300]][-MAX_REMARKS:]

    async def until(self, condition: Callable[[], object], seconds: float) -> bool:
        """The clock stands still while the user is asked about an address."""
        while not condition():
            if seconds <= 0:
                return False
            began = time.monotonic()
            await asyncio.sleep(0.01)
            seconds -= 0 if self._tunnel.is_asking else time.monotonic() - began
        return True

    async def within(self, work: Awaitable[T], seconds: float = ANSWER_SECONDS) -> T:
        task = asyncio.ensure_future(work)
        if not await self.until(task.done, seconds):
            task.cancel()
            raise FrozenError
        return task.result()

    async def settle(self) -> None:
        self._last_activity = time.monotonic()
        await self.until(self._is_quiet, READY_SECONDS)
        self._expects_tab = False
        if self._awaited:  # A page can't be read while the next is awaited.
            if not await self.until(lambda: self._awaited is None, SITE_SECONDS):
                await self.give_up()
            await self.until(self._is_quiet, READY_SECONDS)
        if self.page in self._parsing:
            await self.until(lambda: self.page not in self._parsing, PARSING_SECONDS)
            await self.until(self._is_quiet, READY_SECONDS)

    async def give_up(self) -> NoReturn:
        self._awaited = None
        await self.within(self.command("Page.stopLoading"))
        raise safe_error(f"The site did not answer within {SITE_SECONDS} s.")

    async def command(self, name: str) -> dict[str, Any]:
        """Send a DevTools command for which Playwright has no method."""
        devtools = await self._context.new_cdp_session(self.page)
        try:
            return await devtools.send(name)
        finally:
            await devtools.detach()

    @property
    def is_loading(self) -> bool:
        """Whether content is on its way, which fonts and pictures are not."""
        kinds = {request.resource_type for request in self._loading}
        return bool(kinds & {"script", "xhr", "fetch"})

    def _is_quiet(self) -> bool:
        is_busy = self._loading or self._expects_tab or self._tunnel.is_asking
        return not is_busy and time.monotonic() - self._last_activity > QUIET_SECONDS

    async def _launch(self, playwright: Playwright, programs: list[str | None]) -> Browser:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        for sandbox in [False] if is_root else [True, False]:
            for program in programs:
                with suppress(Error):
                    browser = await playwright.chromium.launch(
                        executable_path=program, args=_FLAGS, chromium_sandbox=sandbox
                    )
                    if not sandbox:
                        self.warning = "Chromium's sandbox can't run here, so it runs without."
                    return browser
        raise safe_error(
            "The browser needs Chromium, and none would start. Install it, run "
            "`playwright install chromium`, or name its program in the chromium setting."
        )

    async def _on_page(self, page: Page) -> None:
        self.pages.append(page)
        page.on("close", self._on_close)
        page.on("crash", self._on_crash)
        page.on("download", self._on_download)
        page.on("websocket", lambda socket: self._tunnel.want(socket.url))
        page.on("websocket", self._monitor.see_socket)
        with suppress(Error):
            if await page.opener():
                self.remark("A new tab opened. At its first page, back closes it.")
                await self._follow(page)
            if len(self.pages) > MAX_TABS:
                await self.pages[0].close()
        self._last_activity = time.monotonic()
        self._expects_tab = False

    async def _follow(self, page: Page) -> None:
        """Track the loading of the page's document, and stop an endless one."""
        devtools = await self._context.new_cdp_session(page)
        received: dict[str, int] = {}

        def begin(event: dict[str, Any]) -> None:
            if event["type"] == "Document":
                received[event["requestId"]] = 0

        async def add(event: dict[str, Any]) -> None:
            if (name := event["requestId"]) in received:
                received[name] += event["dataLength"]
                if received[name] > MAX_PAGE_BYTES:
                    del received[name]
                    self.cut.add(page)
                    self._parsing.discard(page)
                    self.remark(f"Only the page's first {size(MAX_PAGE_BYTES)} were loaded.")
                    with suppress(Error):
                        await devtools.send("Page.stopLoading")

        def move(event: dict[str, Any]) -> None:
            if "parentId" not in event["frame"]:
                self.cut.discard(page)
                self._parsing.add(page)
                self._last_activity = time.monotonic()
                if "unreachableUrl" in event["frame"]:
                    self._awaited = None

        def expect_tab(event: dict[str, Any]) -> None:
            self._expects_tab = True

        devtools.on("Network.responseReceived", begin)
        devtools.on("Network.dataReceived", add)
        devtools.on("Page.frameNavigated", move)
        devtools.on("Page.frameRequestedNavigation", self._monitor.see_navigation)
        devtools.on("Page.windowOpen", expect_tab)
        devtools.on("Page.domContentEventFired", lambda event: self._parsing.discard(page))
        await devtools.send("Network.enable", {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1})
        await devtools.send("Page.enable")

    def _on_request(self, request: Request) -> None:
        self._tunnel.want(request.url)
        if request.is_navigation_request():
            with suppress(Error):  # A new tab's first request has no frame yet.
                if request.frame == request.frame.page.main_frame:
                    self._loading.clear()  # The old page's requests may never report their end.
                    self._awaited = request
        if request.resource_type not in ("eventsource", "media", "ping"):
            self._loading.add(request)

    def _on_response(self, request: Request) -> None:
        if request == self._awaited:
            self._awaited = None

    def _on_request_end(self, request: Request) -> None:
        if request.failure in (None, "net::ERR_ABORTED"):  # Otherwise an error page follows.
            self._on_response(request)
        self._loading.discard(request)
        self._last_activity = time.monotonic()

    async def _on_dialog(self, dialog: Dialog) -> None:
        accepts = self.accepts_dialogs or dialog.type in ("alert", "beforeunload")
        how = "Accepted" if accepts else 'Declined (to accept, click with the value "accept")'
        self.remark(f"{how} a dialog: {dialog.message}")
        with suppress(Error):
            await (dialog.accept() if accepts else dialog.dismiss())

    def _on_download(self, download: Download) -> None:
        self.download = download
        self.remark(f"The page sent the file {download.suggested_filename}. download saves it.")

    def _on_close(self, page: Page) -> None:
        self.pages.remove(page)
        self._awaited = None
        self._loading.clear()

    def _on_crash(self, _: object) -> None:
        self.is_broken = True
