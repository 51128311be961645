"""Taking back what a run did to the user's cells: its edits, inserts, moves and deletions."""

from collections.abc import Iterator, Sequence

from ...agent.cell_changes import CellDeleted, CellInserted, CellMoved, inserting, new_cell
from ...agent.cell_edits import Edit, Move, Outputs, Remove, Update
from ...agent.events import CellEdited
from ...base.metadata import KEY, Cell, marker_of
from .past import PastRun

_EDITED_SINCE = "Not restored: a cell that you have edited since the run changed it."


def reverting(run: PastRun, cells: list[Cell], lines: list[str]) -> Iterator[Edit]:
    """The last change first. Adds to `lines` how each went."""
    sources = {cell["id"]: cell["source"] for cell in cells}
    for change in reversed(run.edits):
        if isinstance(change, CellEdited):
            yield from _revert_edit(change, sources, lines)
            continue
        cell_id, source = change.cell["id"], change.cell["source"]
        is_users = marker_of(change.cell).get("run") != run.id
        if isinstance(change, CellInserted) and sources.get(cell_id) == source:
            del sources[cell_id]
            lines.append("Removed the cell that the run had inserted.")
            yield Remove(op="remove", id=cell_id, source=source)
        elif isinstance(change, CellInserted) and cell_id in sources:
            lines.append("Kept an inserted cell that you have edited since.")
        elif isinstance(change, CellMoved) and cell_id in sources:
            lines.append("Moved your cell back.")
            yield Move(op="move", id=cell_id, after=_last_of(change.was_below, sources))
        elif isinstance(change, CellDeleted) and cell_id not in sources and is_users:
            sources[cell_id] = source
            lines.append("Put your deleted cell back, without running it.")
            yield from _put_back(change, _last_of(change.was_below, sources))


def _revert_edit(edit: CellEdited, sources: dict[str, str], lines: list[str]) -> Iterator[Edit]:
    if sources.get(edit.cell_id) != edit.after:
        lines.append(_EDITED_SINCE)
        return
    sources[edit.cell_id] = edit.before
    lines.append("Restored your cell as it was before the change, without running it.")
    original = dict(edit.original or {})
    change, count = (edit.after, edit.before), original.get("execution_count")
    yield Update(op="update", id=edit.cell_id, source=change, execution_count=count, undoable=True)
    yield _outputs_of(original, edit.cell_id)


def _put_back(change: CellDeleted, after: str | None) -> Iterator[Edit]:
    known = change.cell
    cell = new_cell(known["id"], known["cell_type"], known["source"])
    if marker_of(known):
        cell["metadata"] = {KEY: marker_of(known)}
    # The runner's original is from before the run, which may have edited the cell since.
    cell |= (change.original or {}) | {"source": known["source"]}
    # An inserted cell is trusted, so its outputs follow on their own.
    yield from inserting(cell | {"outputs": []} if "outputs" in cell else cell, after)
    yield _outputs_of(cell, cell["id"])


def _outputs_of(original: Cell, cell_id: str) -> Outputs:
    outputs = original.get("outputs", [])
    restore = Outputs(op="outputs", id=cell_id, outputs=outputs, replace=True)
    if outputs and not original["metadata"].get("trusted"):
        restore["untrusted"] = True
    return restore


def _last_of(ids: Sequence[str], present: dict[str, str]) -> str | None:
    return next((cell_id for cell_id in reversed(ids) if cell_id in present), None)
