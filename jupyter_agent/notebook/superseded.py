"""The mark on an answer that a later one has replaced. A report leaves such an answer out."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

from ..agent.cell_edits import Update
from ..base.metadata import Cell, own_marker

_MARK = ("superseded", "superseded_by")


def standing_answers(cells: Iterable[Cell]) -> list[Cell]:
    return [
        cell
        for cell in cells
        if (marker := own_marker(cell)).get("role") == "answer" and not marker.get("superseded")
    ]


def superseding(cells: Iterable[Cell], ids: Container[str], run: str) -> Iterator[Update]:
    """The mark names the run, so that it can be taken back with that run."""
    for answer in standing_answers(cells):
        if answer["id"] in ids:
            marker = own_marker(answer) | {"superseded": True, "superseded_by": run}
            yield Update(op="update", id=answer["id"], marker=marker)


def unmarking(cells: Iterable[Cell], run: str | None) -> Iterator[Update]:
    """Takes back the marks that this run made."""
    for cell in cells:
        marker = own_marker(cell)
        if run and marker.get("superseded_by") == run:
            rest = {name: value for name, value in marker.items() if name not in _MARK}
            yield Update(op="update", id=cell["id"], marker=rest)


def kept_on_refresh(cells: Iterable[Cell]) -> dict[str, Any]:
    """What a reworded answer inherits from the old one among these cells."""
    return {
        name: value
        for marker in map(own_marker, cells)
        for name, value in marker.items()
        if marker.get("role") == "answer" and name in (*_MARK, "write_up")
    }
