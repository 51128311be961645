"""Where a run's steps and answer go: into cells of their own, or under the prompt."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Protocol

from IPython.display import publish_display_data

from ..agent.events import (
    CellEdited,
    Event,
    HeadingAdded,
    Output,
    PlanChanged,
    RunFinished,
    StepFinished,
    StepOutput,
    StepStarted,
    Usage,
)
from ..markdown import escape_prices, fenced, sanitised
from ..notebook.cells import CellEdits, heading_of
from ..notebook.edits import Edit, Insert, Remove, Update, apply_edit
from ..notebook.metadata import SKIP_TAG, Cell, new_marker, own_marker, source_hash
from ..notebook.one_cell import Step, one_cell_source
from ..notebook.outputs import append_outputs
from ..notebook.stale import after_asking_again, after_rerun
from ..widgets.report import RunReport
from .channel import EditLog
from .flags import without_again


class Writer(Protocol):
    def hear(self, event: Event) -> None: ...

    def commit(self, run: str, replaced: list[Cell], stale_answers: list[Cell]) -> None:
        """The run has something to show, so it takes the earlier one's place."""

    def close(self, ending: RunFinished, report: RunReport, spent: Usage) -> None: ...


class CellWriter:
    def __init__(
        self, log: EditLog, prompt: Cell, cells: list[Cell], on_removed: Callable[[str, str], None]
    ) -> None:
        self._log, self._prompt, self._on_removed = log, prompt, on_removed
        self._cells = CellEdits(after=prompt["id"])
        self._committed = False
        self._changed: dict[str, str] = {}
        self._plan: dict[str, object] = {}
        # The answers that running a cell again may leave without their numbers.
        others = (c for c in cells if own_marker(c).get("run") != own_marker(prompt).get("run"))
        self._answers = [dict(cell) for cell in others if own_marker(cell).get("traced")]
        self._outputs: list[Output] | None = None
        ids = [None, *(cell["id"] for cell in cells)]
        after = ids[ids.index(prompt["id"]) - 1] if prompt["id"] in ids else ids[-1]
        # For a reloaded page, whose file may not have the prompt yet.
        blank: Cell = {"metadata": {}, "outputs": [], "execution_count": None}
        self._add(Insert(op="insert", cell=prompt | blank, after=after, relayed=True))
        log.flush()

    def hear(self, event: Event) -> None:
        for edit in self._cells.edits(event):
            self._add(edit)
        self._watch_answers(event)
        if isinstance(event, CellEdited):
            self._changed[event.cell_id] = source_hash(event.after)
        if isinstance(event, PlanChanged):
            self._plan = {"plan": event.plan.to_json()}
            if self._committed:  # At once, so that it outlives a kernel that dies.
                self._mark(event.run, self._prompt["source"], answered=False)
        if isinstance(event, StepStarted | StepFinished):
            self._log.flush()

    def _watch_answers(self, event: Event) -> None:
        if isinstance(event, StepStarted):
            self._outputs = [] if event.in_place else None
        elif isinstance(event, StepOutput) and self._outputs is not None:
            self._outputs = event._after(self._outputs)
        elif isinstance(event, StepFinished) and self._outputs is not None:
            for edit in list(after_rerun(self._answers, event.cell_id, self._outputs)):
                apply_edit(self._answers, edit)
                self._add(edit)

    def commit(self, run: str, replaced: list[Cell], stale_answers: list[Cell]) -> None:
        self._committed = True
        for cell in replaced:
            self._add(Remove(op="remove", id=cell["id"], source=cell["source"]))
        for edit in after_asking_again(stale_answers):
            self._add(edit)
        self._mark(run, self._prompt["source"], answered=False)

    def close(self, ending: RunFinished, report: RunReport, spent: Usage) -> None:
        prompt = self._prompt
        if not self._committed:
            for cell_id, source in self._cells.sources.items():
                self._add(Remove(op="remove", id=cell_id, source=source))
        else:
            source = without_again(prompt["source"]) if ending.answered else prompt["source"]
            stored: dict[str, object] = {"summary": asdict(report.summary), "spent": asdict(spent)}
            stored |= {"remarks": report.steering} if report.steering else {}
            stored |= {"changed": self._changed} if self._changed else {}
            self._mark(ending.run, source, answered=ending.answered, **stored)
        # The kernel's reply will carry the last step's count instead.
        self._add(Update(op="update", id=prompt["id"], execution_count=prompt["execution_count"]))

    def _mark(self, run: str, source: str, *, answered: bool, **more: object) -> None:
        cell_id, more = self._prompt["id"], more | self._plan
        self._add(
            Update(
                op="update",
                id=cell_id,
                source=(self._prompt["source"], source),
                marker=new_marker(run, "prompt", cell_id, source, answered=answered, **more),
                tags={SKIP_TAG: answered},
            )
        )

    def _add(self, edit: Edit) -> None:
        if edit["op"] == "remove":
            self._on_removed(edit["id"], edit["source"])
        self._log.add(edit)


class InlineWriter:
    """Shows each step once it is kept. With `rewrite`, the prompt becomes the code that ran."""

    def __init__(self, prompt: str = "", rewrite: Callable[[str], None] | None = None) -> None:
        self._prompt, self._rewrite = prompt, rewrite
        self._steps: list[Step] = []
        self._headings: list[str] = []
        self._started = StepStarted(cell_id="", code="")
        self._outputs: dict[str, list[Output]] = {}

    def hear(self, event: Event) -> None:
        if isinstance(event, StepStarted):
            self._started = event
        elif isinstance(event, StepOutput):
            outputs = self._outputs.setdefault(event.cell_id, [])
            if event.replace:
                outputs.clear()
            append_outputs(outputs, event.outputs)
        elif isinstance(event, StepFinished) and event.kept:
            outputs = self._outputs.get(event.cell_id, [])
            step = Step(self._started.code, outputs, event, "\n".join(self._headings))
            self._headings = []
            self._steps = [s for s in self._steps if s.end.cell_id != self._started.replaces]
            self._steps.append(step)
            _show_text(step.code, fenced(step.code, "python"))
            for output in step.outputs:
                _show(output)
        elif isinstance(event, HeadingAdded):
            self._headings.append(event.text)
            _show_text(event.text, heading_of(event))
        elif isinstance(event, RunFinished) and event.answer:
            _show_text(event.marked_answer, escape_prices(sanitised(event.marked_answer)))

    def commit(self, run: str, replaced: list[Cell], stale_answers: list[Cell]) -> None:
        """There are no other cells within reach."""

    def close(self, ending: RunFinished, report: RunReport, spent: Usage) -> None:
        if self._rewrite and ending.answered:
            self._rewrite(one_cell_source(self._prompt, self._steps, ending.marked_answer))


def _show_text(text: str, markdown: str) -> None:
    publish_display_data({"text/plain": text, "text/markdown": markdown})


def _show(output: Output) -> None:
    if output["output_type"] == "stream":
        print(output["text"], end="", file=getattr(sys, output["name"]), flush=True)
    elif output["output_type"] == "error":
        # As text: an error output would make tools take the whole cell for failed.
        print(*output["traceback"], sep="\n", file=sys.stderr, flush=True)
    else:
        publish_display_data(output["data"], output["metadata"])
