"""A notebook as if it had been typed by hand: no prompts, live widgets or calls to this package."""

import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from nbformat import NotebookNode, ValidationError, from_dict, validate

from ...agent.observations import IPYWIDGET_MIME
from ...base.markdown import DOLLAR, escape_prices, fenced, quoted, sanitised
from ...base.metadata import (
    KEY,
    SKIP_TAG,
    Cell,
    Output,
    is_answered,
    is_edited,
    new_marker,
    own_marker,
    source_hash,
)
from ...notebook.protocol import VIEW_MIME, WIDGET_MIME
from .stripping import Stripper

_STATE_MIME = "application/vnd.jupyter.widget-state+json"
_LIVE = (VIEW_MIME, WIDGET_MIME, IPYWIDGET_MIME)

#: Marks the closing cell, which an export of an export writes again.
RECORD_TAG = "export-record"
_PROMPT = re.compile(r"\s*(?:#.*\n\s*)*%%agent(?!\S)(?:[ \t]+-[^\n]*)?((?s:.*))")
_LOAD = re.compile(r"(?m)^\s*%agent\s+load\s")
_FIX = re.compile(r"(?m)^\s*%agent\s+fix\s*$")
_CELL_LINK = re.compile(r"\u2060?\[((?:[^\[\]\n]|\[[^\[\]\n]*\])+)\]\(#cell-id=([^()\s]*)\)\u2060?")


@dataclass
class Plain:
    cells: list[Cell] = field(default_factory=list)
    #: By cell id: its place in the input, from 1.
    numbers: dict[str, int] = field(default_factory=dict)
    #: By cell id: the model that wrote it, and whether it was edited since.
    authors: dict[str, tuple[str, bool]] = field(default_factory=dict)
    #: By cell id: the prompt or the remark that it was made from, if that belongs to a run.
    prompts: dict[str, Cell] = field(default_factory=dict)
    #: By cell id, because pruning may drop the cell.
    warnings: dict[str, list[str]] = field(default_factory=dict)


def make_plain(notebook: NotebookNode) -> Plain:
    plain, stripper = Plain(), Stripper()
    widgets = notebook.metadata.get("widgets")
    models = {
        marker["run"]: str(summary.get("model") or "")
        for marker in map(own_marker, notebook.cells)
        if isinstance(summary := marker.get("summary"), dict)
    }
    is_export = "export" in notebook.metadata.get(KEY, {})  # It has a record of its models.
    unknown = "" if is_export else "an unrecorded model"
    # The answer to `%agent fix` is the notebook's history, and not a result.
    fixes = {own_marker(cell).get("run") for cell in notebook.cells if _FIX.search(cell.source)}
    sources = {cell.id: cell.source for cell in notebook.cells}
    for number, stored in enumerate(notebook.cells, 1):
        cell, marker = deepcopy(stored), own_marker(stored)
        if RECORD_TAG in cell.metadata.get("tags", ()) or marker.get("undone"):
            continue
        if marker.get("role") == "answer" and marker["run"] in fixes and not is_edited(stored):
            continue
        changed = marker["changed"] if isinstance(marker.get("changed"), dict) else {}
        for other in changed.keys() & sources.keys():
            was_edited = changed[other] != source_hash(sources[other])
            plain.authors[other] = models.get(marker["run"]) or unknown, was_edited
        cells = [cell]
        warnings = plain.warnings.setdefault(cell.id, [])
        if cell.cell_type == "code" and (prompt := _PROMPT.match(cell.source)):
            written = list(_cells_under(cell))
            if marker:
                plain.prompts[cell.id] = stored
            is_open = not is_answered(cell) and not written
            cells = [_request(cell, prompt[1], is_open=is_open), *written]
            plain.authors |= {other["id"]: ("an unrecorded model", False) for other in written}
            if is_open:
                warnings.append(f"Cell {number} is a request that has not been answered.")
        elif cell.cell_type == "code":
            cells = _code_cells(cell, stripper, widgets)
            if stripper.lost_code:
                warnings.append(f"Cell {number} has code that needs the agent: commented out.")
            if _LOAD.search(stored.source) and not is_answered(stored) and cells in ([], [cell]):
                warnings.append(f"Cell {number}'s `%agent load` has no cell that reads the file.")
        elif marker.get("role") == "remark":
            plain.prompts[cell.id] = stored
        if marker.get("role") in ("step", "answer"):
            # A command's steps have a summary that names no model.
            if model := models.get(marker["run"], unknown):
                plain.authors[cell.id] = model, is_edited(stored)
            if marker.get("stale"):
                warnings.append(f"The answer in cell {number} is stale.")
        elif KEY in cell.metadata:
            del cell.metadata[KEY]
        plain.cells += cells
        plain.numbers |= {other["id"]: number for other in cells}
    return plain


def _code_cells(cell: NotebookNode, stripper: Stripper, widgets: object) -> list[Cell]:
    typed = cell.source
    cell.source = stripper.strip(typed)
    if re.search(r"(?m)^\s*[^\s#]", cell.source):
        cell.outputs = from_dict(list(_static_outputs(cell.outputs, widgets)))
        return [cell]
    if stripper.lost_code or (cell.source == typed and typed.strip()):
        cell.outputs = []  # Such as those of a step that was stopped, and is now a comment.
        return [cell]
    return [one for one in _cells_under(cell) if "outputs" in one] if _LOAD.search(typed) else []


def without_cell_links(markdown: str, but: frozenset[str] = frozenset()) -> str:
    """A traced number becomes plain text, unless its cell is among `but`."""
    return _CELL_LINK.sub(lambda link: link[0] if link[2] in but else link[1], markdown)


def as_comment_text(markdown: str) -> str:
    """Without the links and escapes that only a renderer would hide."""
    text = without_cell_links(markdown).replace(DOLLAR, "$")
    if text.startswith(("> **Request", "> **Remark")):
        return re.sub(r"\\(.)", r"\1", text.replace("&lt;", "<"))
    return re.sub(r"<sup>(.*?)</sup>", r"\1", text)


def finished(cells: list[Cell]) -> list[Cell]:
    """Copies with execution counts in order, and no link to a cell that is gone."""
    cells = deepcopy(cells)
    ids = frozenset(cell["id"] for cell in cells)
    count = 0
    for cell in cells:
        for name in ("execution", "trusted"):
            cell["metadata"].pop(name, None)
        for name in ("prompt", "chart"):
            own_marker(cell).pop(name, None)
        if cell["cell_type"] == "markdown":
            was_edited = is_edited(cell)
            cell["source"] = without_cell_links(cell["source"], ids)
            if not was_edited:
                own_marker(cell)["hash"] = source_hash(cell["source"])
        elif cell["cell_type"] == "code":
            has_run = cell["execution_count"] is not None or bool(cell["outputs"])
            count += has_run
            for part in [cell, *cell["outputs"]]:
                if "execution_count" in part:
                    part["execution_count"] = count if has_run else None
    return cells


def _request(prompt: Cell, text: str, *, is_open: bool) -> Cell:
    tags = [tag for tag in prompt["metadata"].get("tags", ()) if tag != SKIP_TAG]
    return _cell(
        id=prompt["id"],
        cell_type="markdown",
        source=quoted("Request (not answered)" if is_open else "Request", text),
        metadata={"tags": tags} if tags else {},
    )


def _cells_under(prompt: Cell) -> Iterator[Cell]:
    """Under nbconvert and papermill, a run's code and answer are outputs of its prompt."""
    cells: list[Cell] = []
    for output in _static_outputs(prompt["outputs"], None):
        data, cell_id = output.get("data", {}), f"{prompt['id'][:56]}-{len(cells) + 1}"
        text, markdown = data.get("text/plain", ""), data.get("text/markdown")
        if markdown == fenced(text, "python"):
            marker = new_marker(prompt["id"], "step", cell_id, text)
            code: Cell = {"cell_type": "code", "execution_count": 0, "outputs": []}
            cells.append({"id": cell_id, "source": text, "metadata": {KEY: marker}, **code})
        elif markdown and markdown == escape_prices(sanitised(text)):
            marker = new_marker(prompt["id"], "answer", cell_id, markdown)
            answer = {"cell_type": "markdown", "source": markdown, "metadata": {KEY: marker}}
            cells.append({"id": cell_id, **answer})
        elif cells and "outputs" in cells[-1] and "mathjax_ignore" not in data.get("text/html", ""):
            cells[-1]["outputs"].append(output)
    return (_cell(**cell) for cell in cells)


def _cell(**fields: Any) -> Cell:
    cell: Cell = from_dict(fields)
    return cell


def _static_outputs(outputs: list[Output], saved: object) -> Iterator[Output]:
    """Replaces each widget with its content, or with the picture, HTML or text beside it.

    `saved` is the notebook's `metadata.widgets`.
    """
    for output in outputs:
        data = output.get("data", {})
        rest = {mime: value for mime, value in data.items() if mime not in _LIVE}
        if len(rest) == len(data):
            yield output
        elif IPYWIDGET_MIME not in data:
            if rest:
                yield {**output, "data": rest}
        else:
            model_id = _at(data, IPYWIDGET_MIME, "model_id")
            contents = _widget_contents(model_id, _at(saved, _STATE_MIME, "state"), set())
            # The mark tells verifying that a fresh run will have a widget here.
            metadata = {KEY: {"version": 1, "widget": True}}
            for bundle in filter(None, [*contents] or [rest]):
                yield {"output_type": "display_data", "data": bundle, "metadata": metadata}


def _widget_contents(model_id: object, models: object, seen: set[str]) -> Iterator[dict[str, Any]]:
    """What the Output widgets under this one showed."""
    if not isinstance(model_id, str) or model_id in seen:
        return
    seen.add(model_id)
    outputs, children = (_at(models, model_id, "state", name) for name in ("outputs", "children"))
    for output in outputs if isinstance(outputs, list) else ():
        try:
            validate(output, "output", version=4, version_minor=5)
        except ValidationError:
            continue
        data = output.get("data") or {"text/plain": output.get("text") or output.get("evalue", "")}
        yield {mime: value for mime, value in data.items() if mime not in _LIVE}
    for child in children if isinstance(children, list) else ():
        yield from _widget_contents(str(child).removeprefix("IPY_MODEL_"), models, seen)


def _at(part: object, *keys: str) -> object:
    for key in keys:
        part = part.get(key) if isinstance(part, dict) else None
    return part
