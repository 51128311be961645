"""Inspecting CSV, TSV and their kin."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...errors import UsageError
from .dialect import SPACES, Dialect, QuotingError, find_dialect
from .encoding import Encoding, find_encoding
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
    encoding: Encoding
    dialect: Dialect
    #: pandas loses count of skipped lines that end as on old Macs, unless it is told of them.
    ends_in_cr: bool

    @contextmanager
    def rows(self) -> Iterator[Iterator[Row]]:
        limit = csv.field_size_limit(MAX_LINE_BYTES)
        try:
            with _text(self.source, self.encoding) as text:
                records = enumerate(self.dialect.records(text))
                yield (Row(index, line, cells) for index, (line, cells) in records)
        finally:
            csv.field_size_limit(limit)

    def last_rows(self, first_index: int) -> list[Row]:
        """Read from the end, where that can be done. Their lines' numbers are not known."""
        source, encoding = self.source, self.encoding.name
        if source.compression or source.size < _TAIL_BYTES or encoding[:6] in ("utf-16", "utf-32"):
            return []
        with source.open() as stream:
            stream.seek(-_TAIL_BYTES, io.SEEK_END)
            text = stream.read().decode(encoding, "replace")
        lines = list(io.StringIO(text, newline=""))[1:][-TAIL_ROWS:]
        records = enumerate(replace(self.dialect, strict=False).records(lines), first_index)
        return [Row(index, 0, cells) for index, (_, cells) in records]


def open_text(source: Source, most_bytes: float = float("inf")) -> TextFile:
    encoding = find_encoding(blocks(source, most_bytes, lines_limited=True))
    with _text(source, encoding) as text:
        sample = text.read(_SAMPLE_CHARACTERS) + text.readline()
    unquoted = re.sub(r'"[^"]*"', "", sample)
    ends_in_cr = "\r" in unquoted and "\n" not in unquoted
    return TextFile(source, encoding, find_dialect(sample), ends_in_cr)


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


def inspect_text(source: Source) -> Table:
    file, scan, notes = _scan_mending_quotes(open_text(source))
    table = text_table(file, scan.layout, scan.values())
    table.notes += notes
    return table


def text_table(file: TextFile, layout: Layout, values: dict[str, list[str]]) -> Table:
    reading = layout.reading()
    options = file.dialect.options | file.encoding.options | reading.options
    if file.ends_in_cr:
        options["lineterminator"] = "\r"
    table = Table(file.source, "pd.read_csv", options, methods=reading.methods, cleaning="csv")
    table.values, table.keys = values, reading.keys
    table.separator, table.row_count = file.dialect.separator, layout.row_count
    table.facts = [file.encoding.name] * (file.encoding.name != "utf-8")
    table.facts += file.dialect.facts if layout.width > 1 else []
    table.notes = [*layout.notes(), *file.encoding.notes, *_notes_on_splitting(file, layout)]
    table.unpack()
    return table


def _notes_on_splitting(file: TextFile, layout: Layout) -> Iterator[str]:
    if file.dialect.separator == SPACES and len({len(row.cells) for row in layout.body}) > 1:
        yield "A gap in a row moves its later values left. pd.read_fwf reads by position."
    elif len(layout.names) == 1 and layout.body:
        name, value = layout.names[0], layout.body[0].first
        if "  " in name and "  " in value:
            yield "It was read as one column. If its columns have fixed widths, use pd.read_fwf."
        elif mark := next((m for m in ("::", *",;|") if name.count(m) == value.count(m) > 0), ""):
            yield f"It was read as one column. To split it, use .str.split({mark!r}, expand=True)."


@contextmanager
def _text(source: Source, encoding: Encoding) -> Iterator[io.TextIOWrapper]:
    with source.open() as file:
        yield io.TextIOWrapper(file, encoding.name, encoding.errors, newline="")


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

    name = file.source.name
    with file.rows() as rows:
        head, complete = take_head(rows, HEAD_ROWS)
        layout = Layout(head, name, sheet=False)
        if complete:
            return Scan(layout)
        regular = scan_regular(file.source, file.encoding, file.dialect, head, layout)
        return regular or scan_any(name, head, layout, rows)
