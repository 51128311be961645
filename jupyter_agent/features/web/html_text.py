"""HTML as text for the model, and its tables. The browser sends what is visible as HTML too.

markdownify can't do this job: it keeps hidden elements, ignores `rowspan`, turns `3<sup>1</sup>`
into 31, and needs a tree of over a hundred times the page's size.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import islice
from urllib.parse import urljoin

from ...base.text import counted
from .tables import MAX_CELLS, NESTED, Grid, OpenTable, Piece, PieceKind, input_piece, int_attribute

ROWS_SHOWN, MAX_TABLES_NAMED = 30, 20
# Each table around a cell reads that cell's text again.
MAX_NESTING = 8
#: Stands where the browser's window begins. See visible.js.
HERE = "\ufdd0"

_UNSEEN = {"script", "style", "template", "svg", "select", "iframe"}
_GROUPS = ("thead", "tbody", "tfoot")
_BREAK = Piece("\n", "\n")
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
# The mark of a heading or an item whose text is in a block of its own.
_LONE_MARK = re.compile(r"(?m)^(?:(#{1,6}|-)\n)+")
_HIDDEN = re.compile(r"(?i)display\s*:\s*none")
_FOR_SCREEN_READERS = re.compile(r"(?i)sr-only|visually-?hidden|screen-?reader")
_STRUCK = re.compile(r"(?i)text-decoration[^;]{0,50}line-through")


@dataclass(frozen=True)
class Page:
    text: str
    #: By number or, from the browser, by reference.
    tables: dict[str, Grid]


def read_html(html: str, url: str = "", *, rows_shown: int = ROWS_SHOWN) -> Page:
    reader = _Reader(url, rows_shown)
    reader.feed(html)
    reader.close()
    while reader.open:
        reader.close_table()
    lines = _EMPTY_LINK.sub("", "".join(piece.shown for piece in reader.pieces)).split("\n")
    tidy = (" ".join(line.split()).replace("\0", " ") for line in lines)
    return Page(_LONE_MARK.sub(r"\1 ", "\n".join(filter(None, tidy))), reader.tables)


def excerpt(text: str, start: int, size: int) -> tuple[str, int | None]:
    """A part that ends at a line's end if possible, and where the next part starts."""
    end = start + size
    if end >= len(text):
        return text[start:], None
    end = text.rfind("\n", start + size // 2, end) + 1 or end
    return text[start:end].rstrip("\n"), end


def table_marks(text: str) -> list[str]:
    """The marks give each table's size, and none of its values."""
    return _TABLE_MARK.findall(text)


def other_tables(text: str, shown: str) -> list[str]:
    """A note on the tables outside `shown`, so that the model needn't search for them."""
    marks = [mark for mark in table_marks(text) if mark not in shown][:MAX_TABLES_NAMED]
    return [f"Tables elsewhere on the page: {' '.join(marks)}."] if marks else []


class _Reader(HTMLParser):
    def __init__(self, url: str, rows_shown: int) -> None:
        super().__init__()
        self.pieces: list[Piece] = []
        self.tables: dict[str, Grid] = {}
        self.open: list[OpenTable] = []
        self._url, self._rows_shown = url, rows_shown
        self._cells_left = MAX_CELLS
        # The tag whose content is being skipped, and how many of that tag are open.
        self._skipped, self._depth = "", 0
        self._link = ""
        self._in_pre = False
        # Text is of this kind until the tag that began it is closed.
        self._kind: PieceKind = "text"
        self._kind_tag, self._kind_depth = "", 0
        # In a cell's `<select>`: the piece for its choice, and whether text now belongs to that.
        self._choice: int | None = None
        self._is_chosen = False

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """The inherited method raises at `<![` before a word that it doesn't know."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        is_hidden = "hidden" in attributes or _HIDDEN.search(attributes.get("style", ""))
        if self._skipped:
            self._depth += tag == self._skipped
            if tag == "option" and self._choice is not None:
                self._is_chosen = "selected" in attributes or not self.pieces[self._choice].value
                if self._is_chosen:
                    self.pieces[self._choice] = Piece(" ", " ")
            return
        if not is_hidden and self.open and self.open[-1].is_in_cell:
            self._add_value(tag, attributes)
        if tag in _UNSEEN or (is_hidden and tag not in _VOID and tag not in _OPEN_ENDED):
            self._skipped, self._depth = tag, 1
            return
        if tag == "table":
            name = "" if self._url else attributes.get("data-ref", "")
            self.open.append(OpenTable(name, self.pieces, len(self.pieces), len(self.tables)))
            self.open[-1].table.claimed_rows = int_attribute(attributes, "aria-rowcount", 0)
        elif self.open and tag in (*_GROUPS, "tr", "td", "th"):
            self._end_kind()
            self.open[-1].open_part(tag, attributes)
        if _BLOCKS.fullmatch(tag):
            self.pieces.append(_BREAK)
        elif tag == "sup":  # Or a footnote's number would become a digit of the value before it.
            self.pieces.append(Piece("^", "^", self._kind))
        self._in_pre |= tag == "pre"
        self._begin_kind(tag, attributes)
        self._mark(self._opening(tag, attributes))

    def handle_endtag(self, tag: str) -> None:
        if self._skipped:
            self._depth -= tag == self._skipped
            if not self._depth:
                self._skipped, self._choice, self._is_chosen = "", None, False
            return
        self._kind_depth -= tag == self._kind_tag
        if not self._kind_depth or tag in ("td", "th", "tr", "table"):
            self._end_kind()
        if tag == "a" and self._link:
            self._mark(f"]({self._link})")
            self._link = ""
        elif tag == "agent-control":
            self._mark("] ")
        elif self.open and tag == "table":
            self.close_table()
        elif self.open and tag in _GROUPS:
            self.open[-1].open_part("tbody", {})
        elif self.open and tag in ("td", "th", "tr"):
            self.open[-1].close_cell()
        self._in_pre &= tag != "pre"
        if _BLOCKS.fullmatch(tag):
            self.pieces.append(_BREAK)

    def handle_data(self, data: str) -> None:
        if not self._skipped:
            # Indentation becomes NULs, so that it survives the tidying of spaces.
            kept = data.replace(" ", "\0") if self._in_pre else data.replace("\n", " ")
            self.pieces.append(Piece(kept, kept, self._kind))
        elif self._is_chosen and self._choice is not None and data.strip():
            chosen = f" {' '.join(data.split())} "
            self.pieces[self._choice], self._is_chosen = Piece(chosen, chosen), False

    def close_table(self) -> None:
        opened = self.open.pop()
        opened.close_cell()
        table = opened.table
        if self.open:
            outer = self.open[-1]
            outer.has_inner = True
            outer.is_layout |= len(self.open) > MAX_NESTING
            outer.table.notes |= {NESTED: None} | table.notes
        is_layout = opened.is_layout or (opened.has_inner and not table.holds_data())
        if is_layout or not (grid := table.spread(self._cells_left)):
            return
        height, width = len(grid.rows), len(grid.rows[0])
        self._cells_left -= height * width
        rows = [" | ".join(cell.shown for cell in row) for row in table.rows]
        if opened.has_inner and self._drop_lists(opened.earlier):
            rows = [re.sub(f"{_TABLE_MARK.pattern} ?", "", row) for row in rows]
        name = opened.name or str(len(self.tables) + 1)
        self.tables[name] = grid
        label = f"{name} table" if opened.name else f"table {name}"
        lines = [
            f"[{label}: {counted(height, 'row')}, {counted(width, 'column')}] {opened.caption}"
        ]
        lines += rows[: self._rows_shown]
        if rest := rows[self._rows_shown :]:
            here = HERE if any(HERE in row for row in rest) else ""
            lines.append(f"[{counted(len(rest), 'more row')}]{here}")
        # With a space, the numbers of two cells could pass for one.
        value = "; ".join(" | ".join(filter(None, (c.text for c in row))) for row in table.rows)
        piece = Piece("\n" + "\n".join(lines), f" {value} " if self.open else "")
        self.pieces[opened.start :] = [piece]

    def _drop_lists(self, earlier: int) -> bool:
        """Tables of one row or column inside a table of data only lay its cells out."""
        inner = [*islice(reversed(self.tables.items()), len(self.tables) - earlier)]
        if any(len(grid.rows) > 1 and len(grid.rows[0]) > 1 for _, grid in inner):
            return False
        for name, _ in inner:
            del self.tables[name]
        return True

    def _add_value(self, tag: str, attributes: dict[str, str]) -> None:
        """Add what an element in a cell shows other than text, such as a field's value."""
        if tag == "input":
            self.pieces.append(input_piece(attributes))
        elif tag == "select":
            self._choice = len(self.pieces)
            self.pieces.append(Piece(""))
        elif tag == "agent-value":
            self.pieces.append(input_piece(attributes)._replace(shown=""))
        elif tag in ("img", "svg", "i", "span"):
            label = (
                attributes.get("alt") or attributes.get("aria-label") or attributes.get("title", "")
            )
            self.pieces.append(Piece("", label, "label"))

    def _begin_kind(self, tag: str, attributes: dict[str, str]) -> None:
        if self._kind_tag or tag in _VOID or tag in ("table", "tr", *_GROUPS):
            self._kind_depth += tag == self._kind_tag
            return
        is_in_cell = bool(self.open) and self.open[-1].is_in_cell
        if tag in ("del", "s", "strike") or (
            is_in_cell and _STRUCK.search(attributes.get("style", ""))
        ):
            self._kind, self._kind_tag, self._kind_depth = "struck", tag, 1
            self._mark("~~")
        elif is_in_cell and _FOR_SCREEN_READERS.search(attributes.get("class", "")):
            self._kind, self._kind_tag, self._kind_depth = "label", tag, 1
            self._mark(" ")

    def _end_kind(self) -> None:
        if self._kind_tag:
            self._mark("~~ " if self._kind == "struck" else " ")
            self._kind, self._kind_tag, self._kind_depth = "text", "", 0

    def _opening(self, tag: str, attributes: dict[str, str]) -> str:
        if tag == "agent-control":
            return f" [{attributes.get('label')} "
        if tag == "agent-here":
            return HERE
        if tag == "img" and attributes.get("alt", "").strip():
            return f" (image: {attributes['alt']}) "
        with suppress(ValueError):  # An address that can't be read.
            if tag == "base" and self._url:
                self._url = urljoin(self._url, attributes.get("href", ""))
            elif tag == "a" and attributes.get("href", "#")[:1] != "#" and not self._link:
                link = urljoin(self._url, attributes["href"].strip())
                if link.startswith(("http:", "https:")) and len(link) < 500:
                    self._link = link
                    return "["
        if re.fullmatch("h[1-6]", tag):
            return "#" * int(tag[1]) + " "
        return "- " if tag == "li" else ""

    def _mark(self, text: str) -> None:
        if text:
            self.pieces.append(Piece(text))
