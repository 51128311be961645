"""Tools that insert, move and delete the notebook's cells. The user sees each change as a diff."""

import uuid
from collections.abc import Sequence
from typing import Any

from ...agent.cell_changes import CellDeleted, CellInserted, CellMoved, diff, new_cell
from ...agent.events import QuestionAsked
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...base.metadata import Cell, is_prompt
from ..steps import Steps
from .cells import (
    OUT_OF_REACH,
    USER_CHANGED_IT,
    current_cells,
    find_cell,
    first_line,
    made_up_refusal,
    name_of,
    refusal_of,
    whole_cell,
)


def insert_cell(source: str, after: str = "", markdown: bool = False) -> None:
    """Propose a new cell below the cell `after`, or at the top. Once accepted, it runs."""


def move_cell(cell: str, after: str = "") -> None:
    """Propose to move a cell below the cell `after`, or to the top. It is not run."""


def delete_cell(cell: str) -> None:
    """Propose to delete a cell. The variables that it made stay."""


class _ArrangingTool(Tool):
    _kind, _is_evidence = "steps", False

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if not context.notebook.is_writable:
            return ToolResult.said(OUT_OF_REACH, failed=True)
        return self._change(arguments, current_cells(context), context)

    def _change(
        self, arguments: dict[str, Any], cells: Sequence[Cell], context: ToolContext
    ) -> ToolResult:
        raise NotImplementedError


class InsertCellTool(_ArrangingTool):
    def __init__(self, steps: Steps) -> None:
        super().__init__(insert_cell)
        self._steps = steps

    def _change(
        self, arguments: dict[str, Any], cells: Sequence[Cell], context: ToolContext
    ) -> ToolResult:
        source, is_code = (
            arguments["source"].replace("\r\n", "\n").strip("\n"),
            not arguments["markdown"],
        )
        if not source.strip() or is_prompt(source):
            raise BadArgumentsError("give a source that is not a prompt")
        above = _place(arguments["after"], cells)
        if is_code and (refusal := made_up_refusal("", source, context)):
            return refusal
        text = f"Insert this cell {_in_words(above)}{', and run it' if is_code else ''}?"
        if refusal := _ask(text, diff("", source), [above], context):
            return refusal
        cell = new_cell(uuid.uuid4().hex[:8], "code" if is_code else "markdown", source)
        context.emit(CellInserted(cell=cell, after=above["id"] if above else None))
        done = f"Inserted as {name_of(cell)}."
        if not is_code:
            return ToolResult.said(done)
        result = self._steps.run(source, context, in_cell=cell["id"])[1]
        safe = f"{done}\n{result.safe or ''}".strip()
        return ToolResult(f"{done}\n{result.text}", result.failed, result.images, safe=safe)


class MoveCellTool(_ArrangingTool):
    def __init__(self) -> None:
        super().__init__(move_cell)

    def _change(
        self, arguments: dict[str, Any], cells: Sequence[Cell], context: ToolContext
    ) -> ToolResult:
        cell, above = _no_prompt(arguments["cell"], cells), _place(arguments["after"], cells)
        moved = [one for one in cells if one is not cell]
        if above is not cell:
            moved.insert(moved.index(above) + 1 if above else 0, cell)
        if above is cell or moved == list(cells):
            raise BadArgumentsError("name another place than the one that the cell has")
        text = f"Move this cell {_in_words(above).replace('at the', 'to the')}?"
        if refusal := _ask(text, _order_diff(cells, moved, cell), [cell, above], context):
            return refusal
        after = above["id"] if above else None
        context.emit(CellMoved(cell=cell, after=after, was_below=_ids_above(cell, cells)))
        return ToolResult.said("Moved. It was not run.")


class DeleteCellTool(_ArrangingTool):
    def __init__(self) -> None:
        super().__init__(delete_cell)

    def _change(
        self, arguments: dict[str, Any], cells: Sequence[Cell], context: ToolContext
    ) -> ToolResult:
        cell = _no_prompt(arguments["cell"], cells)
        original = whole_cell(cell, context)
        if refusal := _ask("Delete this cell?", diff(cell["source"], ""), [cell], context):
            return refusal
        context.emit(CellDeleted(cell=cell, was_below=_ids_above(cell, cells), original=original))
        return ToolResult.said("Deleted.")


def _ask(
    text: str, change: str, shown: Sequence[Cell | None], context: ToolContext
) -> ToolResult | None:
    """The user's yes is for the cells as they were `shown`."""
    if refusal := refusal_of(QuestionAsked(kind="diff", text=text, code=change), context):
        return refusal
    sources = {cell["id"]: cell["source"] for cell in current_cells(context)}
    if any(cell and sources.get(cell["id"]) != cell["source"] for cell in shown):
        return ToolResult.said(USER_CHANGED_IT, failed=True)
    return None


def _no_prompt(name: str, cells: Sequence[Cell]) -> Cell:
    cell = find_cell(name, cells)
    if is_prompt(cell["source"]):
        raise BadArgumentsError("name a cell that is not a prompt")
    return cell


def _place(after: str, cells: Sequence[Cell]) -> Cell | None:
    return find_cell(after, cells) if after.strip() else None


def _in_words(above: Cell | None) -> str:
    return f"below “{first_line(above)}”" if above else "at the top"


def _ids_above(cell: Cell, cells: Sequence[Cell]) -> tuple[str, ...]:
    return tuple(one["id"] for one in cells[: cells.index(cell)])


def _order_diff(before: Sequence[Cell], after: Sequence[Cell], cell: Cell) -> str:
    """The cell at both places, with the first line of each cell that it passes."""
    old, new = before.index(cell), after.index(cell)
    passed = [
        f" {first_line(one)}"
        for one in before[min(old, new) : max(old, new) + 1]
        if one is not cell
    ]
    parts = [diff(cell["source"], ""), *passed, diff("", cell["source"])]
    if new < old:
        parts[0], parts[-1] = parts[-1], parts[0]
    return "\n".join(parts)
