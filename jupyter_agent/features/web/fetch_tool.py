"""Reading a page without a browser, or saving its table or a file."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.tools.load_data import LoadDataTool
from ...base.settings import Settings
from ...data.files.wording import size
from . import saving
from .addresses import WebError, safe_error
from .html_text import Page, excerpt, other_tables, read_html, table_marks
from .permits import Permits
from .table_csv import to_csv
from .tables import Grid

if TYPE_CHECKING:
    from .fetching import Fetched

MAX_PAGE_BYTES = 5_000_000
TEXT_CHARACTERS = 8000
WITHHELD = "The page's text is withheld."
_SUFFIXES = {"csv": ".csv", "json": ".json", "tab-separated-values": ".tsv"}


def fetch_page(url: str, start: int = 0, table: int = 0, save: str = "") -> None:
    """Read a web page as text. Or load its table number `table`, or the file, saved as `save`."""


def text_size(settings: Settings) -> int:
    """Leaves room for our notes, so that the result isn't cut in the middle."""
    return min(TEXT_CHARACTERS, settings.max_observe * 3 // 4)


class FetchPageTool(Tool):
    _is_evidence, _is_everyday = False, True

    def __init__(self, permits: Permits, loader: LoadDataTool, settings: Settings) -> None:
        super().__init__(fetch_page)
        self._permits, self._loader, self._size = permits, loader, text_size(settings)
        self._may_guess = settings.privacy != "schema"

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from .fetching import fetch

        start, table, save = arguments["start"], arguments["table"], arguments["save"]
        if min(start, table) < 0:
            raise BadArgumentsError("start and table can't be negative")
        try:
            with (
                context.interrupts.limited(context.timeout),
                context.interrupts.allowed(),
                fetch(arguments["url"].strip(), self._permits.route) as fetched,
            ):
                if not 200 <= fetched.status < 300:
                    status = f"The site answered with status {fetched.status}."
                    raise WebError(f"{status}\n{_read(fetched)[0].text[:500]}".strip(), status)
                if not table and not save:
                    return self._text(fetched, start)
                blocks, name, notes = self._content(fetched, arguments["url"], table, save)
                path = saving.save(blocks, save, name, fetched.url, context)
        except WebError as error:
            return ToolResult(str(error), failed=True, safe=error.safe)
        return saving.load(path, fetched.url, self._loader, context, notes)

    def _content(
        self, fetched: "Fetched", url: str, table: int, save: str
    ) -> tuple[Iterable[bytes], str, list[str]]:
        """What to save, a name for it, and what is in doubt."""
        start, fetched = fetched.peek()
        text = fetched.decode(start)
        # Servers call a file HTML when nobody has told them otherwise.
        if table and text is not None and _is_html(fetched, text) and not _is_data(text):
            saving.check_table_name(save)
            converted = to_csv(_table(fetched, table), may_guess=self._may_guess)
            return [converted.csv.encode(errors="replace")], "table.csv", converted.notes
        if table > 1:
            raise safe_error("It is a file, and not a page with tables. Use table=1 to load it.")
        name = unquote(urlsplit(url.strip()).path).rstrip("/").rpartition("/")[2] or "table"
        is_json = bool(re.match(r'\s*(\[\s*[\[{]|\{\s*")', text or ""))
        if is_json and save.lower().endswith((".csv", ".tsv")):
            raise safe_error("It is JSON, and is saved as it is. Give a name that ends in .json.")
        suffix = ".json" if is_json else _SUFFIXES.get(fetched.headers.get_content_subtype(), "")
        return fetched.blocks, name if suffix in name.lower() else name + suffix, []

    def _text(self, fetched: "Fetched", start: int) -> ToolResult:
        page, is_cut = _read(fetched)
        shown, following = excerpt(page.text, start, self._size)
        notes = [f"Only the first {size(MAX_PAGE_BYTES)} were fetched."] if is_cut else []
        if following:
            notes.append(f"It has {len(page.text)} characters. For more, use start={following}.")
        notes += other_tables(page.text, shown)
        empty = "(nothing from there on)" if start else "(no text: it may need a browser)"
        text = "\n".join(filter(None, [fetched.url[:500], shown or empty, " ".join(notes)]))
        return ToolResult(text, safe=" ".join([WITHHELD, *table_marks(shown), *notes]))


def _read(fetched: "Fetched") -> tuple[Page, bool]:
    body, is_cut = fetched.read(MAX_PAGE_BYTES)
    if (text := fetched.decode(body)) is None:
        raise safe_error("It is a file, and not text. Give `save` a path, to download and load it.")
    if _is_html(fetched, text):
        return read_html(text, fetched.url), is_cut
    return Page(text, {}), is_cut


def _is_html(fetched: "Fetched", text: str) -> bool:
    is_declared = "html" in fetched.headers.get_content_type()
    return is_declared or bool(re.match(r"(?i)\s*<(!doctype html|html|table)", text))


def _is_data(start: str) -> bool:
    has_rows = re.match(r"\s*[\[{]|[^\n]*[,;\t][^\n]*\n.", start)
    return bool(has_rows) and not re.search(r"<[A-Za-z!]", start)


def _table(fetched: "Fetched", number: int) -> Grid:
    page, is_cut = _read(fetched)
    if is_cut and number >= len(page.tables):
        raise safe_error(
            f"The page is over {size(MAX_PAGE_BYTES)}, so the table may be incomplete."
        )
    if str(number) not in page.tables:
        raise safe_error(
            f"There is no table {number}: the page has {len(page.tables)}. "
            "One that a script draws needs the browser."
        )
    return page.tables[str(number)]
