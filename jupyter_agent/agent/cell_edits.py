"""Changes to a notebook, as JSON that any front end can apply.

The kernel decides what changes; a front end only carries it out. The extension's
`edits.ts` is the twin of `apply_edit`, and both are tested against `tests/fixtures/edits.json`.
Applying a run's edits a second time, as a reloaded page does, gives the same notebook.
An edit that is `relayed` is for other pages: the one that sent the request has it already.
"""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any, Literal, NotRequired, TypedDict

from ..base.metadata import KEY, Cell, Output, marker_of


def stream(name: str, text: str) -> Output:
    return {"output_type": "stream", "name": name, "text": text}


def display_data(data: dict[str, object]) -> Output:
    return {"output_type": "display_data", "data": data, "metadata": {}}


def append_outputs(outputs: list[Output], more: Iterable[Output]) -> None:
    """Append as a front end does, joining text that follows text on the same stream."""
    for output in more:
        last = outputs[-1] if outputs else {}
        if output["output_type"] == "stream" and last.get("name") == output["name"]:
            outputs[-1] = stream(output["name"], last["text"] + output["text"])
        else:
            outputs.append(output)


class Insert(TypedDict):
    """Put `cell` below the last cell of its run, else below `after`, else at the end.

    If a cell with its id exists, that one only loses its outputs.
    """

    op: Literal["insert"]
    cell: Cell
    after: str | None
    relayed: NotRequired[bool]


class Outputs(TypedDict):
    op: Literal["outputs"]
    id: str
    outputs: list[Output]
    replace: bool
    relayed: NotRequired[bool]
    #: They came with a file that the user hasn't trusted, so a page must not run their scripts.
    untrusted: NotRequired[bool]


class Update(TypedDict):
    """`source` is a pair of old and new, and is left alone if the user has changed the old."""

    op: Literal["update"]
    id: str
    source: NotRequired[tuple[str, str]]
    marker: NotRequired[dict[str, Any] | None]
    tags: NotRequired[dict[str, bool]]
    execution_count: NotRequired[int | None]
    #: The cell is the user's, so the change goes into the editor's undo history.
    undoable: NotRequired[bool]
    #: A page shows the cell as running until it gets its count.
    running: NotRequired[bool]


class Remove(TypedDict):
    """Remove the cell, unless the user has changed its `source`."""

    op: Literal["remove"]
    id: str
    source: str


class Move(TypedDict):
    """Put the cell below `after`, or with None at the top. It stays if `after` is gone."""

    op: Literal["move"]
    id: str
    after: str | None


Edit = Insert | Outputs | Update | Remove | Move


def apply_edit(cells: list[Cell], edit: Edit) -> None:
    cell_id = edit["cell"]["id"] if edit["op"] == "insert" else edit["id"]
    index = next((i for i, cell in enumerate(cells) if cell.get("id") == cell_id), None)
    if index is None:
        if edit["op"] == "insert":
            cells.insert(_place(cells, edit), deepcopy(edit["cell"]))
        return
    cell = cells[index]
    if edit["op"] == "update":
        _update(cell, edit)
    elif edit["op"] == "remove":
        if cell["source"] == edit["source"]:
            del cells[index]
    elif edit["op"] == "move":
        others = [None, *(other.get("id") for other in cells if other is not cell)]
        if edit["after"] in others:
            cells.insert(others.index(edit["after"]), cells.pop(index))
    elif cell["cell_type"] == "code":
        if edit["op"] == "insert" or edit["replace"]:
            cell["outputs"] = []
        if edit["op"] == "outputs":
            append_outputs(cell["outputs"], edit["outputs"])


def _place(cells: list[Cell], edit: Insert) -> int:
    run = marker_of(edit["cell"]).get("run")
    same_run = [i for i, cell in enumerate(cells) if run and marker_of(cell).get("run") == run]
    named = [i for i, cell in enumerate(cells) if cell.get("id") == edit["after"]]
    return (same_run or named or [len(cells) - 1])[-1] + 1


def _update(cell: Cell, edit: Update) -> None:
    metadata = cell["metadata"]
    if "source" in edit and cell["source"] == edit["source"][0]:
        cell["source"] = edit["source"][1]
    if "marker" in edit:
        metadata.pop(KEY, None)
        metadata.update({KEY: deepcopy(edit["marker"])} if edit["marker"] else {})
    if "tags" in edit:
        others = [tag for tag in metadata.pop("tags", []) if tag not in edit["tags"]]
        tags = others + [tag for tag, wanted in edit["tags"].items() if wanted]
        metadata.update({"tags": tags} if tags else {})
    if "execution_count" in edit and cell["cell_type"] == "code":
        cell["execution_count"] = edit["execution_count"]
