"""Tables that stand side by side, with an empty column between them."""

from dataclasses import replace
from itertools import groupby, pairwise

from .layout import Layout
from .rows import Row


def tables_beside(rows: list[Row], file: str, *, sheet: bool) -> list[range]:
    """The columns of each. Empty where there is one table, which may have such gaps too."""
    used = sorted({position for row in rows if len(row.filled) > 1 for position in row.filled})
    runs = ([at for _, at in run] for _, run in groupby(enumerate(used), lambda p: p[1] - p[0]))
    blocks = [range(run[0], run[-1] + 1) for run in runs]
    if len(blocks) < 2 or any(len(block) < 2 for block in blocks):
        return []
    layouts = [Layout([only(block, row) for row in rows], file, sheet=sheet) for block in blocks]
    are_tables = all(layout.header.rows and layout.body for layout in layouts)
    return blocks if are_tables and all(_are_apart(*pair) for pair in pairwise(layouts)) else []


def only(block: range, row: Row) -> Row:
    cells = [cell if at in block else "" for at, cell in enumerate(row.cells)]
    return replace(row, cells=cells, read=row.read or row.cells)


def _are_apart(left: Layout, right: Layout) -> bool:
    def has_own_labels(layout: Layout) -> bool:
        return bool(layout.profile.typed) and layout.positions[0] not in layout.profile.typed

    ours, theirs = ({row.index for row in layout.body} for layout in (left, right))
    has_labels = right.positions[0] not in right.profile.typed
    return (
        left.header.rows[-1].index != right.header.rows[-1].index
        or not theirs <= ours
        or (has_labels and max(theirs) < max(ours) and len(theirs) == max(theirs) - min(ours) + 1)
        or (has_own_labels(left) and has_own_labels(right))
        or (left.names == right.names and len(right.header.rows) == 1)
    )
