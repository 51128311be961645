"""Inspecting CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from ...errors import UsageError
from .beside import only, tables_beside
from .dialect import SPACES, Dialect, QuotingError, find_dialect
from .encoding import Encoding, find_encoding
from .fixed import find_gutters, read_by_position, sliced
from .layout import TOO_LONG, Layout
from .rows import HEAD_ROWS, TAIL_ROWS, Row, take_head
from .sources import Source
from .table import Table
from .wording import size

if TYPE_CHECKING:
    from .scan import Scan

MAX_LINE_BYTES = 10_000_000
_BLOCK_BYTES = 2_000_000
_TAIL_BYTES = 100_000
_SAMPLE_CHARACTERS = 200_000


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: Encoding = field(default_factory=Encoding)
    dialect: Dialect = field(default_factory=Dialect)
    #: pandas loses count of skipped lines that end as on old Macs, unless it is told of them.
    ends_in_cr: bool = False
    #: Where the columns part, if they have fixed widths.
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
    if gutters := find_gutters(sample, splits_at_spaces=dialect.separator == SPACES):
        whole_lines = Dialect("\x1f", quote="")
        return TextFile(source, encoding, whole_lines, False, gutters, partial(sliced, gutters))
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
    file, beside = open_text(source), []
    if file.is_plain:
        with suppress(QuotingError), file.rows() as rows:
            beside = tables_beside(take_head(rows, HEAD_ROWS)[0], source.name, sheet=False)
    files = [replace(file, reshape=partial(only, block)) for block in beside]
    return list(map(inspect_file, files or [file]))


def inspect_file(file: TextFile) -> Table:
    file, scan, notes = _scan_mending_quotes(file)
    table = text_table(file, scan.layout, scan.values())
    table.notes += notes
    return table


def text_table(file: TextFile, layout: Layout, values: dict[str, list[str]]) -> Table:
    table = Table(file.source, "pd.read_csv", file.dialect.options, layout=layout, cleaning="csv")
    if file.encoding.name != "utf-8":
        table.options["encoding"], table.facts = file.encoding.name, [file.encoding.name]
    table.options |= layout.options | ({"lineterminator": "\r"} if file.ends_in_cr else {})
    table.values, table.separator, table.row_count = (
        values,
        file.dialect.separator,
        layout.row_count,
    )
    table.facts += file.dialect.facts if layout.width > 1 else []
    table.notes = [*layout.notes(), *file.encoding.notes, *_notes_on_splitting(file, layout)]
    table.unpack()
    if file.gutters:
        read_by_position(table, file.gutters)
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


def _scan_mending_quotes(file: TextFile) -> tuple[TextFile, "Scan", list[str]]:
    """A stray quote would swallow the rows up to the next one, so other dialects get a try."""
    try:
        return file, _scan(file), []
    except QuotingError as error:
        fault = error
    for dialect in (replace(file.dialect, escape="\\"), replace(file.dialect, quote="")):
        other = replace(file, dialect=dialect)
        try:
            scan = _scan(other)
        except QuotingError:
            continue
        if dialect.escape:
            return other, scan, []
        even = len({len(row.cells) for row in scan.layout.body}) == 1
        # Where other quotes are in pairs, they do quote, and one was lost or the file cut short.
        paired = any(re.fullmatch('".*"', cell) for row in scan.layout.body for cell in row.cells)
        if even and not paired and TOO_LONG not in scan.layout.left_out.values():
            note = f"Line {fault.line} has a stray quote, so all quotes were read as text."
            return other, scan, [note]
    if fault.unclosed:
        raise UsageError(
            f"{file.source.name} has a quote in line {fault.line} that is never closed. "
            "Mend that line or, if the file was cut short, get a new copy."
        )
    lenient = replace(file, dialect=replace(file.dialect, strict=False))
    note = f"Line {fault.line} has a stray quote. Check that row and those after it."
    return lenient, _scan(lenient), [note]


def _scan(file: TextFile) -> "Scan":
    from .scan import Scan, scan_any, scan_regular

    with file.rows() as rows:
        head, complete = take_head(rows, HEAD_ROWS)
        layout, separator = Layout(head, file.source.name, sheet=False), file.dialect.separator
        if complete:
            return Scan(layout)
        encoding = file.encoding.name
        regular = file.is_plain and scan_regular(file.source, encoding, separator, head, layout)
        return regular or scan_any(head, layout, rows, separator)
