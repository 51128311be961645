"""A run's events as cells: one for each remark and each step that was kept, then the answer."""

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence

from ..base.markdown import as_text, escape_prices, quoted, sanitised
from ..base.metadata import KEY, RAISES_TAG, Cell, new_marker
from .cell_edits import Edit, Insert, Outputs, Remove, Update, apply_edit
from .events import (
    AnswerMarked,
    CellEdited,
    Event,
    HeadingAdded,
    QuestionAnswered,
    RunFinished,
    Steered,
    StepFinished,
    StepOutput,
    StepStarted,
)
from .findings import Finding, below_answer

_ENDINGS = {
    "error": "failed",
    "timeout": "timed out",
    "stopped": "was stopped",
    "refused": "was refused",
}
KILLED_THE_KERNEL = "The kernel died while this step ran."


def commented(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in re.split(r"\r\n|[\r\n]", text))


def kept_source(code: str, step: StepFinished) -> str:
    """Code whose work was rolled back must not start again on Run All."""
    if not step.is_inert:
        return code
    return commented(
        f"This step {_ENDINGS[step.status]} partway. Its changes to variables were rolled back,\n"
        f"but some of what it did could not be.\n{code}"
    )


def heading_of(event: HeadingAdded) -> str:
    return f"### {sanitised(as_text(event.text))}"


def _stored(findings: Sequence[Finding]) -> dict[str, object]:
    return {"findings": [finding.stored() for finding in findings]} if findings else {}


class CellEdits:
    """Turns one run's events into edits that write its cells below `after`, or else `prompt`."""

    def __init__(self, prompt: str | None = None, after: str | None = None) -> None:
        self._prompt = {"prompt": prompt} if prompt else {}
        self._after = after or prompt
        #: The source of each cell that has been written and not removed, by id.
        self.sources: dict[str, str] = {}
        #: More fields for the answer's marker.
        self.answer_fields: dict[str, object] = {}
        self._step, self._last_heading = StepStarted(cell_id="", code=""), ""

    def edits(self, event: Event) -> Iterator[Edit]:
        if isinstance(event, StepStarted) and event.in_place:
            self._step = event
            yield Outputs(op="outputs", id=event.cell_id, outputs=[], replace=True)
            yield Update(op="update", id=event.cell_id, running=True)
        elif isinstance(event, StepFinished) and self._step.in_place:
            update = Update(op="update", id=event.cell_id, execution_count=event.execution_count)
            if marker := dict(self._step.details):  # One of our own cells has run again.
                marker.pop("findings", None)
                update["marker"] = marker | _stored(event.findings)
            yield update
        elif isinstance(event, CellEdited):
            yield Update(
                op="update", id=event.cell_id, source=(event.before, event.after), undoable=True
            )
        elif isinstance(event, StepStarted):
            self._step = event
            yield self._insert(
                id=event.cell_id,
                cell_type="code",
                source=event.code,
                metadata={KEY: self._step_marker(event.run, event.cell_id, event.code)},
                outputs=[],
                execution_count=None,
            )
        elif isinstance(event, StepOutput):
            outputs = list(event.outputs)
            yield Outputs(op="outputs", id=event.cell_id, outputs=outputs, replace=event.replace)
        elif isinstance(event, StepFinished):
            yield self._finish(event)
            if event.kept and (old := self._step.replaces) in self.sources:
                yield Remove(op="remove", id=old, source=self.sources.pop(old))
        elif isinstance(event, Steered):
            yield self._remark(event.run, event.text)
        elif isinstance(event, QuestionAnswered) and event.reply:
            yield self._remark(event.run, f"“{event.question}” {event.reply}")
        elif isinstance(event, AnswerMarked) and event.is_write_up:
            self.answer_fields["write_up"] = True
        elif isinstance(event, HeadingAdded):
            self._last_heading = event.cell_id
            yield self._heading(event)
        elif isinstance(event, RunFinished) and event.answer:
            yield self._answer(event)
        elif isinstance(event, RunFinished) and [*self.sources][-1:] == [self._last_heading]:
            # Nothing came of its step, and it is written anew if the plan is taken up.
            source = self.sources.pop(self._last_heading)
            yield Remove(op="remove", id=self._last_heading, source=source)

    def _heading(self, event: HeadingAdded) -> Insert:
        source = heading_of(event)
        marker = new_marker(
            event.run, "step", event.cell_id, source, **self._prompt, heading=event.step
        )
        metadata = {KEY: marker}
        return self._insert(
            id=event.cell_id, cell_type="markdown", source=source, metadata=metadata
        )

    def _remark(self, run: str, text: str) -> Insert:
        cell_id, source = uuid.uuid4().hex[:16], quoted("Remark", text)
        marker = new_marker(run, "remark", cell_id, source, **self._prompt)
        return self._insert(id=cell_id, cell_type="markdown", source=source, metadata={KEY: marker})

    def _answer(self, end: RunFinished) -> Insert:
        # A refreshed run keeps its id, and its old answer too if the user has edited that.
        cell_id, checked = uuid.uuid4().hex[:16], end.checked
        source = escape_prices(checked.markdown if checked else sanitised(end.answer))
        source += below_answer(end.findings)
        found: dict[str, object] = (
            {"traced": [*checked.traced], "untraced": [*checked.untraced]} if checked else {}
        )
        found |= {"described": [*checked.described]} if checked and checked.described else {}
        found |= _stored(end.findings)
        marker = new_marker(end.run, "answer", cell_id, source, **found, **self.answer_fields)
        return self._insert(id=cell_id, cell_type="markdown", source=source, metadata={KEY: marker})

    def _step_marker(
        self, run: str, cell_id: str, source: str, **more: object
    ) -> dict[str, object]:
        return new_marker(
            run, "step", cell_id, source, **self._prompt, **self._step.details, **more
        )

    def _insert(self, **cell: object) -> Insert:
        self.sources[str(cell["id"])] = str(cell["source"])
        return Insert(op="insert", cell=cell, after=self._after)

    def _finish(self, step: StepFinished) -> Edit:
        code = self.sources.pop(step.cell_id)
        if not step.kept:
            return Remove(op="remove", id=step.cell_id, source=code)
        self.sources[step.cell_id] = source = kept_source(code, step)
        changes = _stored(step.findings) | ({"changes": list(step.changed)} if step.changed else {})
        return Update(
            op="update",
            id=step.cell_id,
            source=(code, source),
            marker=self._step_marker(step.run, step.cell_id, source, **changes),
            tags={RAISES_TAG: step.status == "error" and not step.is_inert},
            execution_count=step.execution_count,
        )


def cells_of(events: Iterable[Event]) -> list[Cell]:
    cells: list[Cell] = []
    writer = CellEdits()
    for event in events:
        for edit in writer.edits(event):
            apply_edit(cells, edit)
    return cells
