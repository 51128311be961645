"""The browser's page as text, and the elements that its references stand for."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame

from .addresses import WebError, safe_error
from .html_text import HERE, ROWS_SHOWN, excerpt, other_tables, read_html
from .tables import Grid
from .tabs import FrozenError, Tabs

MAX_FRAMES, FRAME_SECONDS = 10, 3
# Characters of HTML, for reading and for a table.
READ_BUDGET, TABLE_BUDGET = 1_000_000, 20_000_000

_VISIBLE = Path(__file__).with_name("visible.js").read_text("utf-8")
_ELEMENT = """ref => {
  const element = window[Symbol.for("jupyter-agent")]?.elements.get(ref)?.deref();
  return element?.isConnected ? element : null;
}"""
# Our marks in a page's text. They give the kinds of elements, and none of their content.
_STRUCTURE = re.compile(
    r"\[(e\d+ (?:table: [\d,]+ rows, \d+ columns(?=\])|(?:button|link|tab|menuitem|option|checkbox"
    r"|radio|switch|textbox|combobox|slider|select|file|draggable|item)(?=:)))"
)


class PageReader:
    def __init__(self, tabs: Tabs) -> None:
        self._tabs = tabs
        # No reference is used twice, so an old one can't click something on a new page.
        self._next = 1
        self._references: dict[str, tuple[Frame, str]] = {}

    async def state(
        self, size: int, start: int | None = None, root: ElementHandle | None = None
    ) -> dict[str, Any]:
        """Without `start`, a long page is read from where it is scrolled to."""
        page = self._tabs.page
        if page.url.startswith("chrome-error:"):
            raise safe_error("The page could not be loaded. Go back, or go to another.")
        if root:
            visible = await self._visible_html(await root.owner_frame() or page.main_frame, root)
        else:
            self._references = {}
            visible = await self._visible_html(page.main_frame)
        text = read_html(visible["html"], rows_shown=READ_BUDGET if root else ROWS_SHOWN).text
        for frame in [] if root else page.frames[1 : MAX_FRAMES + 1]:
            with suppress(Error, FrozenError):  # Frames come and go, and some never load.
                inner = frame.url and await self._tabs.within(self._text_of(frame), FRAME_SECONDS)
                text += f"\n[frame]\n{inner}" if inner else ""
        here = text.rfind("\n", 0, max(text.find(HERE), 0)) + 1
        text = text.replace(HERE, "")
        start = max(min(here, len(text) - size), 0) if start is None else start
        shown, following = excerpt(text, start, size)
        notes = other_tables(text, shown)
        if visible["state"] == "loading" or self._tabs.is_loading:
            notes.insert(0, "The page is still loading.")
        if start or following:
            notes.append(f"This is from character {start} of {len(text)}.")
        if following:
            notes.append(f"For more, read with the value {following}.")
        elif visible["isCut"]:
            notes.append("The page goes on, but is too long to read.")
        return {
            "url": page.url[:500],
            "title": visible["title"],
            "text": "\n".join(filter(None, [shown or "(no text)", " ".join(notes)])),
            "structure": " ".join([*(f"[{one}]" for one in _STRUCTURE.findall(shown)), *notes]),
        }

    async def element(self, target: str) -> ElementHandle:
        """Find an element by its reference, or by its name if that is unique."""
        wanted = target.strip("[] ")
        named = [
            r for r, (_, name) in self._references.items() if name.casefold() == wanted.casefold()
        ]
        if not wanted:
            raise safe_error("This action needs a target: an element's reference, such as e3.")
        if wanted not in self._references and len(named) > 1:
            raise safe_error(
                f"Several elements have that name. Use one of {', '.join(named[:10])}."
            )
        if (ref := wanted if wanted in self._references else "".join(named)) in self._references:
            with suppress(Error):
                handle = await self._tabs.within(
                    self._references[ref][0].evaluate_handle(_ELEMENT, ref)
                )
                if element := handle.as_element():
                    return element
        raise safe_error("The page has no such element now. Use read, for its current references.")

    async def table(self, target: str) -> Grid:
        if self._tabs.page in self._tabs.cut:
            raise safe_error("The page was too long to load, so its table would be incomplete.")
        element = await self.element(target)
        frame = await element.owner_frame() or self._tabs.page.main_frame
        visible = await self._visible_html(frame, element, TABLE_BUDGET)
        if visible["state"] == "loading":
            raise safe_error("The page is still loading, so its table may be incomplete. Wait.")
        if visible["isCut"]:
            raise safe_error("The table is too long to take whole. Look for a download.")
        tables = read_html(visible["html"]).tables
        if grid := tables.get(target.strip("[] ")):  # A table may have others inside.
            return grid
        if len(tables) != 1:
            raise safe_error("That element is not a table. Use a reference that is marked as one.")
        return next(iter(tables.values()))

    async def _text_of(self, frame: Frame) -> str:
        is_visible = await (await frame.frame_element()).is_visible()
        return read_html((await self._visible_html(frame))["html"]).text if is_visible else ""

    async def _visible_html(
        self, frame: Frame, root: ElementHandle | None = None, budget: int = READ_BUDGET
    ) -> dict[str, Any]:
        arguments = {"root": root, "next": self._next, "budget": budget}
        visible = await self._tabs.within(frame.evaluate(_VISIBLE, arguments))
        if not isinstance(visible, dict):
            raise WebError("The page could not be read.")
        self._next = max(self._next, visible["next"])
        self._references |= {ref: (frame, name) for ref, name in visible["names"].items()}
        return visible
