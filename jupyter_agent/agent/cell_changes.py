"""What a run does to the cells that the notebook had, beside `CellEdited`, and how to show it."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, field

from ..base.metadata import Cell
from .cell_edits import Edit, Insert, Move, Remove, Update
from .events import CellEdited, Event


@dataclass(frozen=True, kw_only=True)
class CellInserted(Event):
    """The cell is the user's from then on. It goes below `after`, or with None to the top."""

    cell: Cell
    after: str | None


@dataclass(frozen=True, kw_only=True)
class CellMoved(Event):
    cell: Cell
    after: str | None
    #: The ids of the cells that were above it. Undo puts it below the last that is still there.
    was_below: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CellDeleted(Event):
    cell: Cell
    was_below: tuple[str, ...]
    #: With its outputs and metadata, for undo. None if the front end didn't send it.
    original: Cell | None = field(default=None, repr=False)


CellChange = CellEdited | CellInserted | CellMoved | CellDeleted


def new_cell(cell_id: str, cell_type: str, source: str) -> Cell:
    cell: Cell = {"id": cell_id, "cell_type": cell_type, "source": source, "metadata": {}}
    return cell | {"outputs": [], "execution_count": None} if cell_type == "code" else cell


def inserting(cell: Cell, after: str | None) -> Iterator[Edit]:
    # An insert alone would follow the cell's run, can't reach the top, and shows as running.
    yield Insert(op="insert", cell=cell, after=after)
    yield Move(op="move", id=cell["id"], after=after)
    yield Update(op="update", id=cell["id"], execution_count=cell.get("execution_count"))


def edits_of(event: Event) -> Iterator[Edit]:
    if isinstance(event, CellInserted):
        yield from inserting(event.cell, event.after)
    elif isinstance(event, CellMoved):
        yield Move(op="move", id=event.cell["id"], after=event.after)
    elif isinstance(event, CellDeleted):
        yield Remove(op="remove", id=event.cell["id"], source=event.cell["source"])


def diff(before: str, after: str) -> str:
    old, new = (source.split("\n") if source else [] for source in (before, after))
    lines = difflib.unified_diff(old, new, lineterm="", n=5)
    return "\n".join("..." if line.startswith("@@") else line for line in list(lines)[3:])
