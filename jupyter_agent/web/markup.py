"""HTML as text for the model, and its tables. The browser sends what is visible as HTML too."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

from .tables import MAX_CELLS, MAX_COLUMNS, Cell, Table

ROWS_SHOWN, MAX_TABLES_NAMED = 30, 20
#: Stands where the browser's window begins. See visible.js.
HERE = "\ufdd0"

_UNSEEN = {"script", "style", "template", "svg", "select", "iframe"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source"}
_VOID |= {"track", "wbr"}
# These need no end tag, so where a hidden one ends isn't known.
_OPEN_ENDED = {"p", "li", "dt", "dd", "tr", "td", "th", "thead", "tbody", "tfoot", "option"}
_BLOCKS = re.compile(
    r"p|div|br|hr|h[1-6]|[uod]l|li|d[td]|pre|section|article|aside|nav|main|header|footer|form"
    r"|title|blockquote|figure|figcaption|caption|fieldset|details|summary|table|tr|td|th"
)
_TABLE_MARK = re.compile(r"\[(?:e\d+ table|table \d+): [\d,]+ rows, \d+ columns\]")
_EMPTY_LINK = re.compile(r"\[\s{0,200}\]\(http\S{1,500}?\)")
# That of a heading or an item whose text is in a block of its own.
_LONE_MARK = re.compile(r"(?m)^(?:(#{1,6}|-)\n)+")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")


@dataclass(frozen=True)
class Page:
    text: str
    #: By their numbers or, from the browser, their references.
    tables: dict[str, list[list[Cell | None]]]


@dataclass
class _OpenTable:
    name: str
    #: Positions in the reader's pieces.
    start: int
    cell_start: int | None = None
    table: Table = field(default_factory=Table)
    caption: str = ""
    in_head: bool = False
    #: It has a table inside, so it only lays the page out.
    is_layout: bool = False


def read_html(html: str, url: str = "", *, rows_shown: int = ROWS_SHOWN) -> Page:
    reader = _Reader(url, rows_shown)
    reader.feed(html)
    reader.close()
    while reader.open:
        reader.close_table()
    lines = _EMPTY_LINK.sub("", "".join(text for text, _ in reader.pieces)).split("\n")
    tidy = (" ".join(line.split()).replace("\0", " ") for line in lines)
    return Page(_LONE_MARK.sub(r"\1 ", "\n".join(filter(None, tidy))), reader.tables)


def excerpt(text: str, start: int, size: int) -> tuple[str, int | None]:
    """It ends with a line if it can. The number is where the next one starts."""
    end = start + size
    if end >= len(text):
        return text[start:], None
    end = text.rfind("\n", start + size // 2, end) + 1 or end
    return text[start:end].rstrip("\n"), end


def table_marks(text: str) -> list[str]:
    """Our own words, which say nothing of what a table holds."""
    return _TABLE_MARK.findall(text)


def other_tables(text: str, shown: str) -> list[str]:
    """A note, if it can spare the model from reading on in search of them."""
    marks = [mark for mark in table_marks(text) if mark not in shown][:MAX_TABLES_NAMED]
    return [f"Tables elsewhere on the page: {' '.join(marks)}."] * bool(marks)


class _Reader(HTMLParser):
    def __init__(self, url: str, rows_shown: int) -> None:
        super().__init__()
        #: Each with whether it is the page's own text, and not a mark of ours.
        self.pieces: list[tuple[str, bool]] = []
        self.tables: dict[str, list[list[Cell | None]]] = {}
        self.open: list[_OpenTable] = []
        self._url, self._rows_shown, self._room = url, rows_shown, MAX_CELLS
        self._skipped, self._depth = "", 0
        self._link, self._in_pre = "", False

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """The parser's own raises at `<![` before a word that it doesn't know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        is_hidden = "hidden" in given or _HIDDEN.search(given.get("style", ""))
        if self._skipped:
            self._depth += tag == self._skipped
            return
        if tag in _UNSEEN or (is_hidden and tag not in _VOID and tag not in _OPEN_ENDED):
            self._skipped, self._depth = tag, 1
            return
        if tag == "table":
            for outer in self.open[-1:]:
                outer.is_layout = True
            self.open.append(
                _OpenTable(given.get("data-ref", "") * (not self._url), len(self.pieces))
            )
        elif self.open and tag in ("thead", "tbody", "tfoot", "tr", "td", "th"):
            self._open_part(self.open[-1], tag, given)
        if _BLOCKS.fullmatch(tag):
            self.pieces.append(("\n", True))
        elif tag == "sup":  # Or a footnote's number would become a digit of the value before it.
            self.pieces.append(("^", True))
        self._in_pre |= tag == "pre"
        self._mark(self._opening(tag, given))

    def handle_endtag(self, tag: str) -> None:
        if self._skipped:
            self._depth -= tag == self._skipped
            self._skipped = self._skipped if self._depth else ""
            return
        if tag == "a" and self._link:
            self._mark(f"]({self._link})")
            self._link = ""
        elif tag == "agent-control":
            self._mark("] ")
        elif self.open and tag == "table":
            self.close_table()
        elif self.open and tag in ("td", "th", "tr", "thead"):
            self._close_cell(self.open[-1])
            self.open[-1].in_head &= tag != "thead"
        self._in_pre &= tag != "pre"
        if _BLOCKS.fullmatch(tag):
            self.pieces.append(("\n", True))

    def handle_data(self, data: str) -> None:
        if not self._skipped:
            # Indentation is kept from the tidying of spaces by standing as NULs meanwhile.
            kept = data.replace(" ", "\0") if self._in_pre else data.replace("\n", " ")
            self.pieces.append((kept, True))

    def close_table(self) -> None:
        opened = self.open.pop()
        self._close_cell(opened)
        grid = None if opened.is_layout else opened.table.spread(self._room)
        if not grid:
            return
        self._room -= len(grid) * len(grid[0])
        name = opened.name or str(len(self.tables) + 1)
        self.tables[name] = grid
        label = f"{name} table" if opened.name else f"table {name}"
        rows = [" | ".join(cell.shown for cell in row) for row in opened.table.rows if row]
        lines = [f"[{label}: {len(grid):,} rows, {len(grid[0])} columns] {opened.caption}"]
        lines += rows[: self._rows_shown]
        if rest := rows[self._rows_shown :]:
            lines.append(f"[{len(rest):,} more rows]" + HERE * any(HERE in row for row in rest))
        self.pieces[opened.start :] = [("\n" + "\n".join(lines), False)]

    def _opening(self, tag: str, given: dict[str, str]) -> str:
        if tag == "agent-control":
            return f" [{given.get('label')} "
        if tag == "agent-here":
            return HERE
        if tag == "img" and given.get("alt", "").strip():
            return f" (image: {given['alt']}) "
        with suppress(ValueError):  # An address that can't be read.
            if tag == "base" and self._url:
                self._url = urljoin(self._url, given.get("href", ""))
            elif tag == "a" and given.get("href", "#")[:1] != "#" and not self._link:
                link = urljoin(self._url, given["href"].strip())
                self._link = (
                    link if link.startswith(("http:", "https:")) and len(link) < 500 else ""
                )
                return "[" * bool(self._link)
        if re.fullmatch("h[1-6]", tag):
            return "#" * int(tag[1]) + " "
        return "- " * (tag == "li")

    def _mark(self, text: str) -> None:
        if text:
            self.pieces.append((text, False))

    def _open_part(self, opened: _OpenTable, tag: str, given: dict[str, str]) -> None:
        self._close_cell(opened)
        rows = opened.table.rows
        if tag not in ("tr", "td", "th"):
            opened.in_head = tag == "thead"
            return
        if not rows:
            opened.caption = _joined(self.pieces[opened.start :])
        if tag == "tr" or not rows:
            rows.append([])
        if tag != "tr":
            columns = min(max(_span(given, "colspan"), 1), MAX_COLUMNS)
            rows[-1].append(Cell(tag == "th" or opened.in_head, columns, _span(given, "rowspan")))
            opened.cell_start = len(self.pieces)

    def _close_cell(self, opened: _OpenTable) -> None:
        if opened.cell_start is not None and not opened.is_layout:
            pieces, cell = self.pieces[opened.cell_start :], opened.table.rows[-1][-1]
            cell.shown, cell.text = _joined(pieces), _joined([p for p in pieces if p[1]])
        opened.cell_start = None


def _joined(pieces: list[tuple[str, bool]]) -> str:
    return " ".join("".join(text for text, _ in pieces).replace("\0", " ").split())


def _span(given: dict[str, str], name: str) -> int:
    digits = re.match(r"\s*([0-9]{1,6})", given.get(name, ""))
    return int(digits[1]) if digits else 1
