"""What the model can do in the browser. This runs in the browser's process."""

import asyncio
import base64
import re
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

from playwright.async_api import Error, Response
from playwright.async_api import TimeoutError as TimedOut

from .addresses import safe_error
from .page_reader import PageReader
from .table_csv import to_csv
from .tabs import ANSWER_SECONDS, SITE_SECONDS, FrozenError, Tabs

# For an element to become ready, in Playwright's milliseconds.
ELEMENT_MS = 5000
MAX_WAIT_SECONDS = 60

_SCROLL = """(element, where) => {
  const scrolls = box => box.scrollHeight > box.clientHeight + 1
    && /auto|scroll/.test(getComputedStyle(box).overflowY);
  let box = element;
  while (box && !scrolls(box)) box = box.parentElement;
  box ??= document.scrollingElement;
  // An application often keeps the window still, and scrolls its largest pane.
  if (box.scrollHeight <= box.clientHeight + 1) {
    const area = one => one.clientWidth * one.clientHeight;
    const panes = [...document.querySelectorAll("*")].filter(scrolls);
    box = panes.sort((a, b) => area(b) - area(a))[0] ?? box;
  }
  const step = box.clientHeight * 0.9;
  const top = { down: step, up: -step, bottom: box.scrollHeight, top: -box.scrollHeight }[where];
  box.scrollBy({ top, behavior: "instant" });
}"""

Reply = dict[str, Any]


class Actions:
    """Each `_do_` method takes a target and a value. One that gives no reply shows the page."""

    def __init__(self, tabs: Tabs, folder: Path) -> None:
        self._tabs, self._reader, self._folder = tabs, PageReader(tabs), folder

    async def perform(
        self, action: str, target: str, value: str, size: int, may_guess: bool
    ) -> Reply:
        tabs = self._tabs
        self._size, self._may_guess = size, may_guess
        tabs.accepts_dialogs = action == "click" and value == "accept"
        reply: Reply = await getattr(self, f"_do_{action}")(target, value) or await self._state()
        reply |= {"remarks": tabs.remarks, "warning": tabs.warning}
        tabs.remarks, tabs.warning = [], ""
        return reply

    async def _state(self) -> Reply:
        await self._tabs.settle()
        try:
            return await self._reader.state(self._size)
        except Error:  # The page moved on while it was read.
            await self._tabs.settle()
            return await self._reader.state(self._size)

    async def _do_goto(self, target: str, value: str) -> None:
        if not self._tabs.pages:
            await self._tabs.open()
        await self._navigate(self._tabs.page.goto(value, wait_until="commit", timeout=0))

    async def _do_back(self, target: str, value: str) -> None:
        page = self._tabs.page
        if not await self._travel(-1):
            if len(self._tabs.pages) == 1:
                raise safe_error("There is no earlier page.")
            await page.close()

    async def _do_forward(self, target: str, value: str) -> None:
        if not await self._travel(1):
            raise safe_error("There is no later page.")

    async def _do_wait(self, target: str, value: str) -> None:
        page = self._tabs.page
        if re.fullmatch(r"(\d{1,2}(\.\d+)?)?", value := value.strip()):
            return await asyncio.sleep(min(float(value or 1), MAX_WAIT_SECONDS))
        shown = page.get_by_text(value).locator("visible=true").first
        try:
            await self._tabs.within(shown.wait_for(timeout=0))
        except FrozenError:
            raise safe_error(f"That text did not appear within {ANSWER_SECONDS} s.") from None

    async def _do_scroll(self, target: str, value: str) -> None:
        if value not in ("", "down", "up", "top", "bottom"):
            raise safe_error("The value of scroll is down, up, top or bottom.")
        if not target:
            work = self._tabs.page.evaluate(f"where => ({_SCROLL})(null, where)", value or "down")
            await self._tabs.within(work)
        elif value:
            await self._tabs.within((await self._reader.element(target)).evaluate(_SCROLL, value))
        else:
            await (await self._reader.element(target)).scroll_into_view_if_needed(
                timeout=ELEMENT_MS
            )

    async def _do_fill(self, target: str, value: str) -> None:
        await (await self._reader.element(target)).fill(value, timeout=ELEMENT_MS)

    async def _do_clear(self, target: str, value: str) -> None:
        await self._do_fill(target, "")

    async def _do_select(self, target: str, value: str) -> None:
        element = await self._reader.element(target)
        try:
            await element.select_option(value.split("\n"), timeout=ELEMENT_MS)
        except TimedOut:
            raise safe_error("The element has no such option, or is disabled.") from None

    async def _do_click(self, target: str, value: str) -> None:
        # Playwright's wait for the next page would go on while the user is asked about it.
        await (await self._reader.element(target)).click(timeout=ELEMENT_MS, no_wait_after=True)

    async def _do_double_click(self, target: str, value: str) -> None:
        await (await self._reader.element(target)).dblclick(timeout=ELEMENT_MS)

    async def _do_hover(self, target: str, value: str) -> None:
        await (await self._reader.element(target)).hover(timeout=ELEMENT_MS)

    async def _do_focus(self, target: str, value: str) -> None:
        await self._tabs.within((await self._reader.element(target)).focus())

    async def _do_press(self, target: str, value: str) -> None:
        if target:
            await self._do_focus(target, "")
        await self._tabs.within(self._tabs.page.keyboard.press(value))

    async def _do_drag(self, target: str, value: str) -> None:
        source, goal = await self._reader.element(target), await self._reader.element(value)
        mouse = self._tabs.page.mouse
        await source.hover(timeout=ELEMENT_MS)
        await self._tabs.within(mouse.down())
        try:
            for _ in range(2):  # A page notices the drag only at its second move.
                await goal.hover(timeout=ELEMENT_MS, force=True)
        finally:
            await self._tabs.within(mouse.up())

    async def _do_locate(self, target: str, value: str) -> Reply:
        """The URL of the element's frame, which the kernel must know before it allows an upload."""
        frame = await (await self._reader.element(target)).owner_frame()
        while frame and not frame.url.startswith("http"):
            frame = frame.parent_frame
        return {"url": (frame.url if frame else "")[:500]}

    async def _do_upload(self, target: str, value: str) -> None:
        element = await self._reader.element(target)
        if await self._tabs.within(element.evaluate("field => field.type === 'file'")):
            return await self._tabs.within(element.set_input_files(value, timeout=0))
        async with self._tabs.page.expect_file_chooser(timeout=ELEMENT_MS) as asked:
            await self._do_click(target, "")
        await self._tabs.within((await asked.value).set_files(value, timeout=0))

    async def _do_read(self, target: str, value: str) -> Reply:
        if not re.fullmatch("[0-9]{0,9}", value := value.strip()):
            raise safe_error("The value of read is the number of the character to start at.")
        root = await self._reader.element(target) if target else None
        return await self._reader.state(self._size, int(value or 0), root)

    async def _do_screenshot(self, target: str, value: str) -> Reply:
        subject = await self._reader.element(target) if target else self._tabs.page
        picture = await self._tabs.within(subject.screenshot(timeout=0))
        return {"url": self._tabs.page.url[:500], "picture": base64.b64encode(picture).decode()}

    async def _do_table(self, target: str, value: str) -> Reply:
        file = self._folder / "table.csv"
        table = to_csv(await self._reader.table(target), may_guess=self._may_guess)
        file.write_text(table.csv, "utf-8", "replace", newline="")
        url = self._tabs.page.url
        return {"url": url, "file": str(file), "name": file.name, "notes": table.notes}

    async def _do_download(self, target: str, value: str) -> Reply:
        tabs = self._tabs
        if target:
            tabs.download = None
            await self._do_click(target, "")
            await tabs.until(lambda: tabs.download, ANSWER_SECONDS)
        if not (download := tabs.download):
            raise safe_error("The page sent no file. For one that it only shows, use fetch_page.")
        if await download.failure():
            raise safe_error("The download broke off, so nothing was saved.")
        url = download.url if download.url.startswith("http") else tabs.page.url
        return {"url": url, "file": str(await download.path()), "name": download.suggested_filename}

    async def _travel(self, step: int) -> bool:
        page = self._tabs.page
        history = await self._tabs.within(self._tabs.command("Page.getNavigationHistory"))
        goal, entries = history["currentIndex"] + step, history["entries"]
        if not 0 <= goal < len(entries) or entries[goal]["url"] == "about:blank":
            return False
        go = page.go_back if step < 0 else page.go_forward
        await self._navigate(go(wait_until="commit", timeout=0))
        return True

    async def _navigate(self, work: Awaitable[Response | None]) -> None:
        going = asyncio.ensure_future(work)
        try:
            if not await self._tabs.until(going.done, SITE_SECONDS):
                await self._tabs.give_up()
            response = going.result()
        except Error as error:
            if re.search("Download is starting|interrupted by another navigation", error.message):
                return
            if not (fault := re.search(r"net::(ERR_\w+)", error.message)):
                raise
            # Otherwise Chromium's error page would interrupt the next goto.
            await self._tabs.settle()
            cause = self._tabs.explain(fault[1])
            raise safe_error(f"The page could not be loaded: {cause}") from None
        if response and not response.ok:
            self._tabs.remark(f"The site answered with status {response.status}.")
