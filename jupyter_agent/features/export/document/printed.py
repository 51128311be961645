"""Finding the pandas tables in printed text.

A number under the wrong heading is worse than no table, so text counts as a table only if all of
its lines have one width, as pandas prints them, and its columns can be told apart.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from .blocks import Table, spans_of
from .reading import cut_note
from .tables import is_number

_SERIES_END = re.compile(
    r"(?:Freq: [^,]+, )?(?:Name: (?P<name>.*?), )?(?:Length: (?P<rows>\d+), )?dtype: \S.*"
)
_SHAPE = re.compile(r"\[(\d+) rows x (\d+) columns\]")
_DOTS = ("...", "..")

#: Where it starts and ends in a line.
Stretch = tuple[int, int]
Columns = list[Stretch]


def printed_tables(text: str) -> Iterator[Table]:
    # A frame that is wider than the screen goes on below, and each part is a table.
    lines = [re.sub(r"  \\$", "   ", line) for line in text.split("\n")]
    end = 0
    for _, same_width in groupby(lines, len):
        start, end = end, end + len(block := list(same_width))
        if footers := [n for n, line in enumerate(block) if _SERIES_END.fullmatch(line)]:
            block = block[: footers[0]]
        if len(block) < 2 or not block[0].strip():
            continue
        after = [*lines[start + len(block) :][:2], "", ""]
        if footer := _SERIES_END.fullmatch(after[0]):
            table = _series(block, lines[start - 1] if start else "", footer)
        else:
            table = _frame(block, _SHAPE.fullmatch(after[1]))
        if table:
            yield table


def _series(lines: list[str], above: str, footer: re.Match[str]) -> Table | None:
    columns = _columns(lines, has_header=False)
    rows = [_cells(line, columns) for line in lines]
    if len(columns) < 2 or not _has_numbers(rows, len(columns) - 1):
        return None
    # The line above may be the names of the index, or anything that was printed before.
    names = re.split(r" {2,}", above.strip())
    if len(names) != len(columns) - 1 or re.search(r"[:=]|^[-#*]|\d$", above.strip()):
        names = [""] * (len(columns) - 1)
    note = f"Part of a list of {int(footer['rows']):,} rows." if footer["rows"] else ""
    return _table([*names, footer["name"] or ""], rows, len(names), note)


def _frame(lines: list[str], shape: re.Match[str] | None) -> Table | None:
    """The second line may name the index, and then has nothing under the columns' names."""
    indent = len(lines[0]) - len(lines[0].lstrip())
    columns = _columns(lines, has_header=True)
    header, second, *rest = (_cells(line, columns) for line in lines)
    named = sum(1 for text in second if text)
    has_index_names = bool(rest and named and not any(second[named:])) and named < len(columns)
    if has_index_names:
        header, rows, labels = [*second[:named], *header[named:]], rest, named
    else:
        rows = [second, *rest]
        labels = sum(1 for _, end in columns if end <= indent)
    is_aligned = all(
        not text or line[end - 1] != " " or text in _DOTS
        for line, row in zip([lines[0], *lines[-len(rows) :]], [header, *rows], strict=True)
        for text, (_, end) in zip(row[labels:], columns[labels:], strict=True)
    )
    is_whole = all(header[labels:]) and all(all(row[labels:]) for row in rows)
    # Without an index, only words in the first line tell a header from a row.
    has_header = labels or (len(rows) > 1 and not any(map(is_number, header)))
    if len(columns) < 2 or not (is_aligned and is_whole and has_header):
        return None
    if not any(_has_numbers(rows, column) for column in range(labels, len(columns))):
        return None
    # Two numbers in one place are columns that could not be told apart.
    if any(re.search(r"(^| )-?[\d.]+ +-?[\d.]+$", text) for row in rows for text in row[labels:]):
        return None
    return _table(header, rows, labels, cut_note(int(shape[1]), int(shape[2])) if shape else "")


def _pieces(lines: list[str]) -> Columns:
    """The stretches between the places that are blank in every line."""
    filled = "".join(" " if set(letters) == {" "} else "x" for letters in zip(*lines, strict=True))
    return [found.span() for found in re.finditer("x+", filled)]


def _columns(lines: list[str], *, has_header: bool) -> Columns:
    """Empty if there is a space that could be within a column as well as between two."""
    pieces = _pieces(lines)
    columns = pieces[:1]
    for right in pieces[1:]:
        left = columns[-1]
        is_apart = right[0] - left[1] > 1 or (has_header and _parts_columns(lines, left, right))
        if is_apart is None:
            return []
        if is_apart:
            columns.append(right)
        else:
            columns[-1] = left[0], right[1]
    return columns


def _parts_columns(lines: list[str], left: Stretch, right: Stretch) -> bool | None:
    """Whether the single space between these does. None if that can't be told."""
    (before, after), *rows = [(line[slice(*left)], line[slice(*right)]) for line in lines]
    if before.strip() and not after.strip():  # A heading ends where its column does.
        return True
    if not after.strip():  # In the index, where an outer label is only on its first row.
        return any(not outer.strip() and inner[0] != " " for outer, inner in rows[1:])
    rows = rows if rows[0][1].strip() else rows[1:]  # The line of the index's names.
    if any(re.match(r"-[\d.]", text) for _, text in rows):  # The sign takes the second space.
        return True
    if not all(one.strip() and other.strip() for one, other in rows):
        return False
    if any(other[0] == " " for _, other in rows):
        return True
    if before.strip():
        return True if after[0] == " " else None
    return False


def _cells(line: str, columns: Columns) -> list[str]:
    return [line[start:end].strip() for start, end in columns]


def _has_numbers(rows: list[list[str]], column: int) -> bool:
    texts = [row[column] for row in rows if row[column] not in (*_DOTS, "NaN", "<NA>")]
    return bool(texts) and all(map(is_number, texts))


def _table(header: list[str], rows: list[list[str]], labels: int, note: str) -> Table:
    # pandas prints the label of an outer level only on its first row.
    for above, row in pairwise(rows):
        for column in range(labels - 1):
            if not any(text in _DOTS for text in (*above, *row[-1:])):
                row[column] = row[column] or above[column]
    cells = [[spans_of(text) for text in row] for row in rows]
    return Table(
        [spans_of(text) for text in header] if any(header) else [], cells, labels, note=note
    )
