"""Running a report on new data: what changed in its inputs, and which answers no longer hold."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbformat import NotebookNode, from_dict

from ...agent.cell_edits import Update
from ...base.errors import AgentError, UsageError
from ...base.metadata import KEY, Cell, Output, is_edited, is_prompt, own_marker
from ...base.text import counted
from ...code.names import globals_made_by
from ...notebook.files import read_notebook
from ...notebook.protocol import outline
from ...notebook.stale import (
    after_new_output,
    after_new_values,
    awaiting_run,
    is_stale,
    result_text,
)
from ...notebook.superseded import standing_answers
from ...notebook.tracing.markdown import links_in
from .calling import CallingRunner


class RecurringRunner(CallingRunner):
    def __init__(
        self,
        notebook: NotebookNode,
        folder: Path,
        *,
        refresh: bool = False,
        has_new_parameters: bool = False,
        earlier_inputs: dict[str, Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(notebook, folder, **options)
        self._refreshes = refresh
        self._earlier_inputs = earlier_inputs or {}
        self._inputs: dict[str, Any] = {}
        self._have_inputs_changed = False
        #: The answers that have not been judged yet, each with the ids of the cells that it needs.
        self._waiting = {
            a["id"]: _cells_behind(a, notebook.cells) for a in standing_answers(notebook.cells)
        }
        self._with_new_outputs: set[str] = set()
        for answer in standing_answers(notebook.cells) if has_new_parameters else ():
            self._edits += awaiting_run(answer, waits=True)
        self._apply_edits()

    def stale_answers(self) -> str:
        """What to tell the user, or "" if there are none."""
        stale = [cell for cell in standing_answers(self.nb.cells) if is_stale(cell)]
        if not stale:
            return ""
        numbers = ", ".join(str(self._number_of(cell["id"])) for cell in stale)
        advice = "Add --refresh to have the model reword what is stale."
        if self._refreshes and all(map(is_edited, stale)):
            advice = "What you edited is kept. Delete it, or correct it and delete its notice."
        elif self._refreshes:
            advice = "Run it again once the model can answer."
        place = "cell" if len(stale) == 1 else "cells"
        count = counted(len(stale), "stale answer")
        return f"The notebook has {count}, in {place} {numbers}. {advice}"

    async def _run_cells(self) -> None:
        await self._start_calls()
        if self._refreshes and self.can_call:
            await self._call("start_checking")
        await super()._run_cells()
        self._record_inputs()

    async def _run_cell(self, index: int) -> None:
        cell, known = self.nb.cells[index], {cell.id for cell in self.nb.cells}
        await super()._run_cell(index)
        ran = [c for c in self.nb.cells if c.id not in known] if is_prompt(cell.source) else [cell]
        await self._note_inputs([one for one in ran if one.cell_type == "code"])
        # At once, while the variables are as the answer's steps have left them.
        present = {cell.id for cell in self.nb.cells}
        for answer_id, needed in list(self._waiting.items()):
            if needed & present <= self.reached and (needed & present or answer_id in self.reached):
                del self._waiting[answer_id]
                if answer_id in present:
                    await self._judge(answer_id, needed)

    def _mark_answers(self, cell: NotebookNode, earlier: list[Output]) -> None:
        super()._mark_answers(cell, earlier)
        if cell.cell_type != "code" or not _shows_results(cell):
            return
        for answer in self.nb.cells:
            if cell.id in self._waiting.get(answer.id, ()):
                self._edits += after_new_output(answer, cell, earlier)
                if earlier and result_text(cell.outputs) not in (None, result_text(earlier)):
                    self._with_new_outputs.add(answer.id)
        self._apply_edits()
        marker = own_marker(cell)
        if marker and "chart" not in marker and _has_kept_a_claim(earlier, cell.outputs):
            number = self._number_of(cell.id)
            self._mark_unconfirmed(
                cell, f"The figure in cell {number} has changed, but not its title. Check that."
            )

    def _mark_unconfirmed(self, cell: Cell, warning: str) -> None:
        """The mark becomes a caveat in a report."""
        self._progress(f"Warning: {warning}")
        marker = own_marker(cell) | {"unconfirmed": True}
        self._edits.append(Update(op="update", id=cell["id"], marker=marker))
        self._apply_edits()

    async def _judge(self, answer_id: str, needed: set[str]) -> None:
        number = self._number_of(answer_id)
        self._edits += awaiting_run(self.nb.cells[number - 1], waits=False)
        self._apply_edits()
        marker = own_marker(self.nb.cells[number - 1])
        if self.can_call and marker.get("described"):
            changed = await self._call("changed_variables", described=marker["described"])
            self._edits += after_new_values(self.nb.cells[number - 1], changed)
            self._apply_edits()
        answer = self.nb.cells[number - 1]
        of_its_run = [
            c for c in standing_answers(self.nb.cells) if own_marker(c)["run"] == marker["run"]
        ]
        if not is_stale(answer):
            if answer_id in self._with_new_outputs:
                self._mark_unconfirmed(
                    answer,
                    f"The answer in cell {number} has no number that changed, but its steps' "
                    "outputs have. Check what it says in words.",
                )
        # An edited answer stays beside its rewording, and gets no second one.
        elif self._refreshes and (len(of_its_run) == 1 or not is_edited(answer)):
            try:
                await self._reword(answer, needed)
            except AgentError as error:
                if self._interrupted:
                    raise
                self._progress(str(error))  # The cells below need no model, so they still run.

    async def _reword(self, answer: Cell, needed: set[str]) -> None:
        number = self._number_of(answer["id"])
        self._progress(f"Rewording the answer in cell {number}.")
        if not self.can_call:
            raise AgentError("--refresh needs jupyter-data-agent in the kernel. Install it there.")
        steps = [c for c in self.nb.cells if c.id in needed and _shows_results(c)]
        cells = [outline(cell) for cell in self.nb.cells]
        result = await self._call("reword", answer=answer, steps=steps, cells=cells)
        self._edits += result["edits"]
        self._apply_edits()
        self._answer(result["answer"])
        self._save(self.reached)

    async def _note_inputs(self, cells: Sequence[Cell]) -> None:
        """Several cells are the steps of a prompt, and a later one may have changed an input."""
        for place, cell in enumerate(cells, 1):
            if not (self.can_call and "=" in cell["source"]):
                continue
            but = [name for later in cells[place:] for name in _names_written(later)]
            found = await self._call(
                "note_inputs", source=cell["source"], but=but, earlier=self._earlier_inputs
            )
            self._inputs = found["profiles"]
            for line in found["changes"]:
                self._have_inputs_changed = True
                self._progress(line)

    def _record_inputs(self) -> None:
        """Only after a whole run, so that a failed one's changes are reported again."""
        if not self._inputs:
            return
        earlier = self._earlier_inputs
        new = [name for name in self._inputs if name not in earlier]
        gone = [name for name in earlier if name not in self._inputs]
        if earlier and new:
            self._progress(f"Inputs with no record from the last run: {', '.join(new)}.")
        if gone:
            self._progress(f"Inputs of the last run that were not found: {', '.join(gone)}.")
        if earlier and not (new or gone or self._have_inputs_changed):
            same = "the same row counts, columns, types and categories"
            self._progress(f"These inputs have {same}: {', '.join(self._inputs)}.")
        stored = self.nb.metadata.get(KEY)
        others = stored if isinstance(stored, dict) else {}
        self.nb.metadata[KEY] = from_dict({**others, "inputs": self._inputs})


def inputs_of_last_run(source: Path, output: Path) -> dict[str, Any]:
    """From the later of the notebook and an earlier result of it."""
    files = [path for path in (source, output) if path.is_file()]
    for path in sorted(files, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(UsageError):
            stored = read_notebook(path).metadata.get(KEY)
            if isinstance(stored, dict) and isinstance(stored.get("inputs"), dict):
                return dict(stored["inputs"])
    return {}


def _cells_behind(answer: Cell, cells: Sequence[Cell]) -> set[str]:
    """The ids of its run's code cells, and of those that its numbers link to."""
    marker = own_marker(answer)
    traced = marker["traced"] if isinstance(marker.get("traced"), list) else []
    linked = [cell_id for _, cell_id in links_in(answer["source"])]
    linked += [str(entry.get("cell")) for entry in traced if isinstance(entry, dict)]
    return {
        cell["id"]
        for cell in cells
        if cell["cell_type"] == "code"
        and (cell["id"] in linked or own_marker(cell).get("run") == marker["run"])
    }


def _has_kept_a_claim(earlier: Sequence[Output], outputs: Sequence[Output]) -> bool:
    """Whether a figure has new data under an old title that has a number or is a sentence."""
    before, now = (
        {o.get("metadata", {}).get("alt", "") for o in one} for one in (earlier, outputs)
    )
    titles = (title for text in now - before for title in re.findall("“(.+?)”", text))
    claims = (title for title in titles if re.search(r"\d", title) or len(title.split()) > 5)
    return any(f"“{title}”" in text for title in claims for text in before)


def _shows_results(cell: Cell) -> bool:
    return not is_prompt(cell["source"]) and "binds" not in own_marker(cell)


def _names_written(step: Cell) -> list[str]:
    return [*globals_made_by(step["source"]), *own_marker(step).get("changes", ())]
