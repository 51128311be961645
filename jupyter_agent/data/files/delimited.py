"""Inspecting a text file whose columns have separators (CSV, TSV) or fixed widths."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, product

from ...base.errors import UsageError
from ...code.writing import call, literals
from .dialect import SPACES, Dialect, Encoding, QuotingError, find_dialect, find_encoding
from .layout import TOO_LONG, Layout, only_columns, tables_beside
from .rows import HEAD_ROWS, TAIL_ROWS, Row, take_head
from .scan import scan_any, scan_regular
from .sources import Source
from .table import Table, layout_assertion
from .wording import size

MAX_LINE_BYTES = 10_000_000
_BLOCK_BYTES = 2_000_000
_TAIL_BYTES = 100_000
_SAMPLE_CHARACTERS = 200_000
_TITLE_LINES, _FOOTER_LINES, _JUDGED_LINES = 6, 4, 300

Span = tuple[int, int]


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: Encoding = field(default_factory=Encoding)
    dialect: Dialect = field(default_factory=Dialect)
    #: pandas loses count of skipped lines that end as on old Macs, without `lineterminator`.
    ends_in_cr: bool = False
    #: The gaps between the columns, if they have fixed widths.
    gutters: list[int] = field(default_factory=list)
    reshape: Callable[[Row], Row] | None = None

    @property
    def is_plain(self) -> bool:
        separator = self.dialect.separator
        return self.dialect == Dialect(separator) and separator != SPACES and not self.reshape

    @contextmanager
    def rows(self) -> Iterator[Iterator[Row]]:
        limit = csv.field_size_limit(MAX_LINE_BYTES)
        try:
            with _text(self.source, self.encoding) as text:
                records = enumerate(self.dialect.records(text))
                rows = (Row(index, line, cells) for index, (line, cells) in records)
                yield map(self.reshape, rows) if self.reshape else rows
        finally:
            csv.field_size_limit(limit)

    def first_rows(self, most: int) -> list[Row]:
        with self.rows() as rows:
            return take_head(rows, most)[0]

    def last_rows(self, head: list[Row]) -> list[Row]:
        """Read from the end, where that can be done, after a row that stands for those unread."""
        source, encoding = self.source, self.encoding.name
        if source.compression or source.size < _TAIL_BYTES or encoding[:6] in ("utf-16", "utf-32"):
            return []
        with source.open() as stream:
            stream.seek(-_TAIL_BYTES, io.SEEK_END)
            text = stream.read().decode(encoding, "replace")
        lines = list(io.StringIO(text, newline=""))[1:][-TAIL_ROWS:]
        records = enumerate(replace(self.dialect, strict=False).records(lines), len(head) + 1)
        unread = Row(len(head), 0, head[-1].cells, stands_for=-1)
        return [unread, *(Row(index, 0, cells) for index, (_, cells) in records)]


def open_text(source: Source, most_bytes: float = float("inf")) -> TextFile:
    encoding = find_encoding(blocks(source, most_bytes, lines_limited=True))
    with _text(source, encoding) as text:
        sample = text.read(_SAMPLE_CHARACTERS) + text.readline()
    unquoted = re.sub(r'"[^"]*"', "", sample)
    ends_in_cr = "\r" in unquoted and "\n" not in unquoted
    dialect = find_dialect(sample)
    if gutters := _find_gutters(sample, splits_at_spaces=dialect.separator == SPACES):
        whole_lines = Dialect("\x1f", quote="")
        return TextFile(source, encoding, whole_lines, False, gutters, partial(_sliced, gutters))
    return TextFile(source, encoding, dialect, ends_in_cr)


def blocks(source: Source, most_bytes: float, *, lines_limited: bool) -> Iterator[bytes]:
    line = done = 0
    with source.open() as file:
        while done < most_bytes and (block := file.read(_BLOCK_BYTES)):
            done += len(block)
            ends = [at for at in (block.find(b"\n"), block.find(b"\r", 0, 100_000)) if at >= 0]
            if lines_limited and line + min(ends, default=len(block)) > MAX_LINE_BYTES:
                raise UsageError(
                    f"{source.name} has a line of more than {size(MAX_LINE_BYTES)}, which is the "
                    "limit. Check that it is a table, with a row on each line."
                )
            last = block.rfind(b"\n")
            last = max(last, block.rfind(b"\r", last + 1))
            line = len(block) - last - 1 if last >= 0 else line + len(block)
            yield block


def inspect_text(source: Source) -> list[Table]:
    file = open_text(source)
    beside = []
    if file.is_plain:
        with suppress(QuotingError):
            beside = tables_beside(file.first_rows(HEAD_ROWS), source.name)
    files = [replace(file, reshape=partial(only_columns, block)) for block in beside]
    return list(map(inspect_file, files or [file]))


def inspect_file(file: TextFile) -> Table:
    file, layout, notes = _scan_despite_quotes(file)
    table = text_table(file, layout)
    table.notes += notes
    return table


def text_table(file: TextFile, layout: Layout) -> Table:
    dialect = file.dialect
    table = Table(
        file.source, "pd.read_csv", dialect.options, cleaning="csv", separator=dialect.separator
    )
    if file.encoding.name != "utf-8":
        table.options["encoding"] = file.encoding.name
        table.facts.append(file.encoding.name)
    table.use_layout(layout)
    if file.ends_in_cr:
        table.options["lineterminator"] = "\r"
    if layout.width > 1:
        table.facts += dialect.facts
    table.notes += [*file.encoding.notes, *_notes_on_splitting(file, layout)]
    table.unpack()
    if file.gutters:
        _read_by_position(table, file.gutters)
    return table


def _notes_on_splitting(file: TextFile, layout: Layout) -> Iterator[str]:
    if file.dialect.separator == SPACES and len({len(row.cells) for row in layout.body}) > 1:
        yield "A gap in a row moves its later values left. pd.read_fwf reads by position."
    elif len(layout.names) == 1 and layout.body:
        name, value = layout.names[0], layout.body[0].first
        if mark := next((m for m in ("::", *",;|") if name.count(m) == value.count(m) > 0), ""):
            yield f"It was read as one column. To split it, use .str.split({mark!r}, expand=True)."


@contextmanager
def _text(source: Source, encoding: Encoding) -> Iterator[io.TextIOWrapper]:
    with source.open() as file:
        yield io.TextIOWrapper(file, encoding.name, newline="")


def _scan_despite_quotes(file: TextFile) -> tuple[TextFile, Layout, list[str]]:
    """A stray quote would swallow the rows up to the next one, so other dialects get a try."""
    try:
        return file, _scan(file), []
    except QuotingError as error:
        fault = error
    for dialect in (replace(file.dialect, escape="\\"), replace(file.dialect, quote="")):
        other = replace(file, dialect=dialect)
        try:
            layout = _scan(other)
        except QuotingError:
            continue
        if dialect.escape:
            return other, layout, []
        even = len({len(row.cells) for row in layout.body}) == 1
        # Where other quotes are in pairs, they do quote, and one was lost or the file cut short.
        paired = any(re.fullmatch('".*"', cell) for row in layout.body for cell in row.cells)
        if even and not paired and TOO_LONG not in layout.left_out.values():
            note = f"Line {fault.line} has a stray quote, so all quotes were read as text."
            return other, layout, [note]
    if fault.unclosed:
        raise UsageError(
            f"{file.source.name} has a quote in line {fault.line} that is never closed. "
            "Fix that line or, if the file was cut short, get a new copy."
        )
    lenient = replace(file, dialect=replace(file.dialect, strict=False))
    note = f"Line {fault.line} has a stray quote. Check that row and those after it."
    return lenient, _scan(lenient), [note]


def _scan(file: TextFile) -> Layout:
    with file.rows() as rows:
        head, complete = take_head(rows, HEAD_ROWS)
        layout = Layout(head, file.source.name)
        if complete:
            return layout
        separator, encoding = file.dialect.separator, file.encoding.name
        regular = file.is_plain and scan_regular(file.source, encoding, separator, head, layout)
        return regular or scan_any(head, layout, rows, separator)


def _find_gutters(sample: str, *, splits_at_spaces: bool) -> list[int]:
    """The places that are blank on each line of the table, one between each two columns."""
    lines = [line.rstrip() for line in sample.splitlines() if line.strip("-=_+| ")]
    wide = [at for at, line in enumerate(lines) if re.search(r"\S  +\S", line)]
    if len(wide) < max(len(lines) / 3, 2) or any("\t" in line for line in lines):
        return []

    def clear_columns(ends: Span) -> int:
        part = lines[ends[0] : ends[1] + 1]
        return len(
            re.findall(r"#  +(?=#)", _occupied(part[:_JUDGED_LINES] + part[-_FOOTER_LINES:]))
        )

    # A title or a note may have wide spaces of its own.
    choices = product(wide[:_TITLE_LINES], wide[: -_FOOTER_LINES - 1 : -1])
    first, last = max(
        (e for e in choices if e[1] - e[0] >= min(len(wide) - 1, 2)), key=clear_columns
    )
    if any(all(mark in line for line in lines[first : last + 1]) for mark in ",;|"):
        return []
    while first and len(_pieces(lines[first - 1 : last + 1])) >= len(
        _pieces(lines[first : last + 1])
    ):
        if len(lines[first - 1].split()) < 2:
            break
        first -= 1
    table = lines[first : last + 1]
    pieces = _pieces(table)
    if splits_at_spaces and all(len(line.split()) == len(pieces) for line in table):
        return []
    return [_gutter(table, *pair) for pair in pairwise(pieces)]


def _sliced(gutters: list[int], row: Row) -> Row:
    """A line that runs across a gutter, as a title does, stays whole."""
    line = row.cells[0] if row.cells else ""
    cells = [line[start:end].strip(" ") for start, end in _spans(gutters)] if line.strip() else []
    is_across = any(line[at : at + 1].strip() for at in gutters)
    return replace(row, cells=[line], read=cells) if is_across else replace(row, cells=cells)


def _read_by_position(table: Table, gutters: list[int]) -> None:
    assert table.layout
    if across := [row for row in table.layout.body if row.read]:
        raise UsageError(
            f"{table.source.name} has columns of fixed widths, but line {across[0].line} doesn't "
            "keep to them. Fix that line, or read the file with pd.read_fwf."
        )
    of_file = {
        k: v for k, v in table.options.items() if k in ("encoding", "compression", "skiprows")
    }
    table.reader = "pd.read_fwf"
    table.facts = ["fixed widths"]
    table.options = {"colspecs": _spans(gutters)} | of_file | table.layout.options
    gaps = [(at, at + 1) for at in gutters]
    options = {"colspecs": gaps, "names": gutters} | of_file
    reading = call("pd.read_fwf", table.argument, **literals(options))
    count = sum(bool(row.read) for row in table.layout.top + table.layout.extras)
    table.after = [
        "# No value may run into the gaps between the columns.",
        f"_gaps = {reading}",
        layout_assertion(f'len(_gaps.dropna(how="all")) <= {count}'),
    ]


def _spans(gutters: list[int]) -> list[tuple[int, int | None]]:
    return list(zip([0, *(at + 1 for at in gutters)], [*gutters, None], strict=True))


def _occupied(lines: list[str]) -> str:
    """A # for each place where some line has a character, and a space for the others."""
    width = max(map(len, lines))
    columns = zip(*(line.ljust(width) for line in lines), strict=True)
    return "".join(" " if set(letters) == {" "} else "#" for letters in columns)


def _pieces(table: list[str]) -> list[Span]:
    """One space may also separate two words of a name or of a value."""
    pieces: list[Span] = []

    def is_column(start: int, end: int) -> bool:
        return bool(table[0][start:end].strip()) and any(x[start:end].strip() for x in table[1:])

    for start, end in (found.span() for found in re.finditer("#+", _occupied(table))):
        is_close = pieces and start - pieces[-1][1] == 1
        if is_close and not (is_column(start, end) and is_column(*pieces[-1])):
            start = pieces.pop()[0]
        pieces.append((start, end))
    return pieces


def _gutter(table: list[str], left: Span, right: Span) -> int:
    """The spare room goes to the column whose values may grow into it."""

    def all_touch(span: Span, edge: int) -> bool:
        return all(line[edge : edge + 1].strip() for line in table if line[slice(*span)].strip())

    if all_touch(right, right[0]):
        return right[0] - 1
    return left[1] if all_touch(left, left[1] - 1) else (left[1] + right[0]) // 2
