"""Columns of a fixed width, which only their place in the line tells apart."""

import re
from dataclasses import replace
from itertools import pairwise, product

from ...errors import UsageError
from .code import Code, call, checking
from .rows import Row
from .table import Table

_TITLE_LINES, _FOOTER_LINES, _JUDGED_LINES = 6, 4, 300
Span = tuple[int, int]


def find_gutters(sample: str, *, splits_at_spaces: bool) -> list[int]:
    """The places that are blank on each line of the table, one between each two columns."""
    lines = [line.rstrip() for line in sample.splitlines() if line.strip("-=_+| ")]
    wide = [at for at, line in enumerate(lines) if re.search(r"\S  +\S", line)]
    if len(wide) < max(len(lines) / 3, 2) or any("\t" in line for line in lines):
        return []

    def clear_columns(ends: Span) -> int:
        part = lines[ends[0] : ends[1] + 1]
        return len(re.findall(r"#  +(?=#)", _ink(part[:_JUDGED_LINES] + part[-_FOOTER_LINES:])))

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


def sliced(gutters: list[int], row: Row) -> Row:
    """A line that runs across a gutter, as a title does, stays whole."""
    line = row.cells[0] if row.cells else ""
    cells = [line[start:end].strip(" ") for start, end in _spans(gutters)] if line.strip() else []
    is_across = any(line[at : at + 1].strip() for at in gutters)
    return replace(row, cells=[line], read=cells) if is_across else replace(row, cells=cells)


def read_by_position(table: Table, gutters: list[int]) -> None:
    assert table.layout
    if across := [row for row in table.layout.body if row.read]:
        raise UsageError(
            f"{table.source.name} has columns of fixed widths, but line {across[0].line} doesn't "
            "keep to them. Fix that line, or read the file with pd.read_fwf."
        )
    of_file = {
        k: v for k, v in table.options.items() if k in ("encoding", "compression", "skiprows")
    }
    table.reader, table.facts = "pd.read_fwf", ["fixed widths"]
    table.options = {"colspecs": _spans(gutters)} | of_file | table.layout.options
    gaps = [(at, at + 1) for at in gutters]
    reading = call("pd.read_fwf", Code(table.argument), colspecs=gaps, names=gutters, **of_file)
    count = sum(bool(row.read) for row in table.layout.top + table.layout.extras)
    table.after = [
        "# No value may run into the gaps between the columns.",
        f"_gaps = {reading}",
        checking(f'len(_gaps.dropna(how="all")) <= {count}'),
    ]


def _spans(gutters: list[int]) -> list[tuple[int, int | None]]:
    return list(zip([0, *(at + 1 for at in gutters)], [*gutters, None], strict=True))


def _ink(lines: list[str]) -> str:
    width = max(map(len, lines))
    columns = zip(*(line.ljust(width) for line in lines), strict=True)
    return "".join(" " if set(letters) == {" "} else "#" for letters in columns)


def _pieces(table: list[str]) -> list[Span]:
    """One space may also part two words of a name or of a value."""
    pieces: list[Span] = []

    def is_column(start: int, end: int) -> bool:
        return bool(table[0][start:end].strip()) and any(x[start:end].strip() for x in table[1:])

    for start, end in (found.span() for found in re.finditer("#+", _ink(table))):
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
