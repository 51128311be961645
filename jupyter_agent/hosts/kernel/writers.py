"""Where a run's steps and answer go: into cells of their own, or under the prompt."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict

from IPython.display import publish_display_data

from ...agent import events
from ...agent.cell_changes import CellChange, CellDeleted, CellInserted, edits_of
from ...agent.cell_edits import Edit, Insert, Remove, Update, append_outputs, apply_edit
from ...agent.cells import KILLED_THE_KERNEL, CellEdits, commented, heading_of
from ...agent.events import Event, Usage
from ...base.markdown import escape_prices, fenced, sanitised
from ...base.metadata import SKIP_TAG, Cell, Output, new_marker, own_marker, source_hash
from ...notebook.one_cell import Step, one_cell_source
from ...notebook.stale import after_asking_again, after_rerun
from ...notebook.superseded import kept_on_refresh, superseding, unmarking
from ..widgets.report import RunReport
from .channel import EditLog
from .replacing import Layout


class Writer:
    """Writes nothing, as for an API run, whose cells go with its last event."""

    def handle(self, event: Event) -> None:
        """Called for each event of the run."""

    def commit(self, run: str, stale_answers: list[Cell]) -> None:
        """The run has something to show, so it takes the earlier one's place."""

    def close(self, ending: events.RunFinished, report: RunReport, spent: Usage) -> None:
        """`spent` is the prompt's total, with its earlier runs."""


class CellWriter(Writer):
    def __init__(
        self,
        log: EditLog,
        prompt: Cell,
        cells: list[Cell],
        layout: Layout,
        on_removed: Callable[[str, str], None],
    ) -> None:
        self._log = log
        self._prompt = prompt
        self._on_removed = on_removed
        self._layout = layout
        self._cells = CellEdits(prompt["id"], layout.above[-1]["id"] if layout.above else None)
        # While an earlier run may yet be put back, the cells that run again keep their outputs.
        self._deferred: list[Edit] | None = [] if layout.removed or layout.repeated else None
        self._running: events.StepStarted | None = None
        self._committed = False
        self._changed: dict[str, str] = {}
        #: The plan and the remarks, which every marker of the prompt has.
        self._marker_fields: dict[str, object] = {}
        self._remarks: list[str] = []
        self._superseded: set[str] = set()
        if layout.repeated:
            self._cells.answer_fields |= kept_on_refresh(layout.removed)
        # The answers that this run may leave without their numbers, or supersede.
        others = (c for c in cells if own_marker(c).get("run") != own_marker(prompt).get("run"))
        self._answers = [dict(cell) for cell in others if own_marker(cell).get("role") == "answer"]
        self._outputs: list[Output] | None = None
        ids = [None, *(cell["id"] for cell in cells)]
        after = ids[ids.index(prompt["id"]) - 1] if prompt["id"] in ids else ids[-1]
        # For a reloaded page, whose file may not have the prompt yet.
        blank: Cell = {"metadata": {}, "outputs": [], "execution_count": None}
        if prompt["id"]:  # An MCP client's steps have none.
            self._add(Insert(op="insert", cell=prompt | blank, after=after, relayed=True))
        log.flush()

    def handle(self, event: Event) -> None:
        if isinstance(event, events.StepStarted):
            self._running = event
        is_in_place = self._running is not None and self._running.in_place
        for edit in [*self._cells.edits(event), *self._watch_answers(event)]:
            if is_in_place and self._deferred is not None:
                self._deferred.append(edit)
            else:
                self._add(edit)
        if isinstance(event, events.StepFinished):
            self._running = None
        if isinstance(event, events.CellEdited):
            self._changed[event.cell_id] = source_hash(event.after)
        if isinstance(event, CellChange):
            self._change_cell(event)
        if isinstance(event, events.AnswerMarked):
            self._superseded.update(event.supersedes)
        if isinstance(event, events.PlanChanged):
            self._marker_fields["plan"] = event.plan.to_json()
        if remark := _remark_in(event):
            self._marker_fields["remarks"] = self._remarks = [*self._remarks, remark]
        if (remark or isinstance(event, events.PlanChanged)) and self._committed:
            self._mark(event.run, answered=False)  # At once, so that it outlives a dead kernel.
        if isinstance(event, events.StepStarted | events.StepFinished):
            self._log.if_kernel_dies = self._edits_if_kernel_dies()
            self._log.flush()

    def _change_cell(self, change: CellChange) -> None:
        if isinstance(change, CellInserted):
            self._changed[change.cell["id"]] = source_hash(change.cell["source"])
        # Only if Run All has queued it, or the cell would be skipped once undo has put it back.
        if isinstance(change, CellDeleted) and change.cell.get("queued"):
            self._on_removed(change.cell["id"], change.cell["source"])
        for edit in edits_of(change):
            self._log.add(edit)
        self._log.flush()  # The next tool may read the page's cells.

    def _edits_if_kernel_dies(self) -> list[Edit]:
        """A step that killed the kernel must not kill the next one, nor stand beside an old run."""
        sources, step = self._cells.sources, self._running
        if self._deferred is not None:
            return [Remove(op="remove", id=key, source=source) for key, source in sources.items()]
        if step is None or step.in_place:
            return []
        inert = commented(f"{KILLED_THE_KERNEL}\n{step.code}")
        marker = new_marker(step.run, "step", step.cell_id, inert, prompt=self._prompt["id"])
        return [Update(op="update", id=step.cell_id, source=(step.code, inert), marker=marker)]

    def _watch_answers(self, event: Event) -> Iterator[Edit]:
        if isinstance(event, events.StepStarted):
            self._outputs = [] if event.in_place else None
        elif isinstance(event, events.StepOutput) and self._outputs is not None:
            earlier = [] if event.replace else self._outputs
            self._outputs = [*earlier, *event.outputs]
        elif isinstance(event, events.StepFinished) and self._outputs is not None:
            for edit in list(after_rerun(self._answers, event.cell_id, self._outputs)):
                apply_edit(self._answers, edit)
                yield edit

    def commit(self, run: str, stale_answers: list[Cell]) -> None:
        self._committed = True
        for cell in self._layout.removed:
            self._add(Remove(op="remove", id=cell["id"], source=cell["source"]))
        for cell in self._layout.adopted:
            self._add(Update(op="update", id=cell["id"], marker=None))
        for edit in self._deferred or ():
            self._add(edit)
        self._deferred = None
        current = {answer["id"]: answer for answer in self._answers}
        self._update_answers(after_asking_again(current.get(c["id"], c) for c in stale_answers))
        if (earlier := own_marker(self._prompt).get("run")) != run:  # A refresh keeps its id.
            self._update_answers(unmarking(self._answers, earlier))
        self._mark(run, answered=False)

    def _update_answers(self, updates: Iterator[Update]) -> None:
        for update in list(updates):
            apply_edit(self._answers, update)
            self._add(update)

    def close(self, ending: events.RunFinished, report: RunReport, spent: Usage) -> None:
        prompt = self._prompt
        self._log.if_kernel_dies = []
        if not self._committed:
            for cell_id, source in self._cells.sources.items():
                self._add(Remove(op="remove", id=cell_id, source=source))
        else:
            stored: dict[str, object] = {"summary": asdict(report.summary), "spent": asdict(spent)}
            if self._changed:
                stored["changed"] = self._changed
            if report.keeps_notices:
                stored["notices"] = report.notices
            self._mark(ending.run, answered=ending.answered, **stored)
            if ending.answered:
                self._update_answers(superseding(self._answers, self._superseded, ending.run))
        # The kernel's reply will carry the last step's count instead.
        self._add(Update(op="update", id=prompt["id"], execution_count=prompt["execution_count"]))

    def _mark(self, run: str, *, answered: bool, **more: object) -> None:
        cell_id, source = self._prompt["id"], self._prompt["source"]
        more |= self._marker_fields
        marker = new_marker(run, "prompt", cell_id, source, answered=answered, **more)
        self._add(Update(op="update", id=cell_id, marker=marker, tags={SKIP_TAG: answered}))

    def _add(self, edit: Edit) -> None:
        if edit["op"] == "remove":
            self._on_removed(edit["id"], edit["source"])
        self._log.add(edit)


class InlineWriter(Writer):
    """Shows each step once it is kept. With `rewrite`, the prompt becomes the code that ran."""

    def __init__(self, prompt: str = "", rewrite: Callable[[str], None] | None = None) -> None:
        self._prompt = prompt
        self._rewrite = rewrite
        self._steps: list[Step] = []
        self._headings: list[str] = []
        self._started = events.StepStarted(cell_id="", code="")
        self._outputs: dict[str, list[Output]] = {}

    def handle(self, event: Event) -> None:
        if isinstance(event, events.StepStarted):
            self._started = event
        elif isinstance(event, events.StepOutput):
            outputs = self._outputs.setdefault(event.cell_id, [])
            if event.replace:
                outputs.clear()
            append_outputs(outputs, event.outputs)
        elif isinstance(event, events.StepFinished) and event.kept:
            outputs = self._outputs.get(event.cell_id, [])
            step = Step(self._started.code, outputs, event, "\n".join(self._headings))
            self._headings = []
            self._steps = [s for s in self._steps if s.end.cell_id != self._started.replaces]
            self._steps.append(step)
            _show_text(step.code, fenced(step.code, "python"))
            for output in step.outputs:
                _show(output)
        elif isinstance(event, events.HeadingAdded):
            self._headings.append(event.text)
            _show_text(event.text, heading_of(event))
        elif isinstance(event, events.RunFinished) and event.answer:
            _show_text(event.marked_answer, escape_prices(sanitised(event.marked_answer)))

    def close(self, ending: events.RunFinished, report: RunReport, spent: Usage) -> None:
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


def _remark_in(event: events.Event) -> str:
    """The user's own words, which Ask again and a restarted kernel send to the model again."""
    if isinstance(event, events.QuestionAnswered) and event.reply:
        # Without the model's question, whose values a stricter privacy level would have to hide.
        return f"My answer to your question: {event.reply}"
    return event.text if isinstance(event, events.Steered) else ""
