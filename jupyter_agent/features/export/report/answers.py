"""Which of a notebook's answers are findings, and what is known of each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ....agent.findings import without_findings
from ....agent.observations import FIGURE_NOTE
from ....base.markdown import DOLLAR
from ....base.metadata import KEY, Cell, Output, is_edited, marker_of, own_marker
from ....notebook.stale import is_stale, output_text, without_notices
from ....notebook.tracing import no_longer_shown
from ....notebook.tracing.markdown import NOTE, links_in

INCLUDE_TAG = "report"
EXCLUDE_TAG = "no-report"

# The Explain button's request.
_EXPLAINS = re.compile(r"(?s)\s*%%agent[^\n]*--mode[ =]chat.*@cell:")


@dataclass
class Answer:
    cell: Cell
    #: The code cells of its run.
    steps: list[Cell]
    #: Its prompt's marker, which an exported notebook lacks.
    prompt: dict[str, Any]
    #: Taken before secrets are masked, which would count as an edit.
    was_edited: bool
    is_stale: bool
    #: Some of the outputs that its numbers were traced to are gone.
    lacks_outputs: bool

    @property
    def marker(self) -> dict[str, Any]:
        return own_marker(self.cell)

    @property
    def markdown(self) -> str:
        """Without our notes, for which a report has its own."""
        return without_findings(without_notices(self.cell["source"])).strip()

    @property
    def links(self) -> list[tuple[str, str]]:
        """Each traced number, with the id of its cell."""
        stored = [(str(entry.get("text")), str(entry.get("cell"))) for entry in self._traced]
        return list(dict.fromkeys([*links_in(self.markdown), *stored]))

    @property
    def _traced(self) -> list[dict[str, Any]]:
        """Without the numbers that the user has since corrected."""
        entries = self.entries("traced")
        if not self.was_edited:
            return entries
        text = self.markdown.replace(DOLLAR, "$")
        return [entry for entry in entries if str(entry.get("text")) in text]

    @property
    def untraced(self) -> list[str]:
        stored = self.marker.get("untraced")
        numbers = map(str, stored) if isinstance(stored, list) else ()
        return [*numbers] if self.has_marks or not self.was_edited else []

    @property
    def has_marks(self) -> bool:
        return NOTE in self.markdown

    @property
    def has_record(self) -> bool:
        """Whether the tracing of its numbers was stored, which needs a cell of its own."""
        return "traced" in self.marker or not re.search(r"\d", self.markdown)

    def compare_with(self, cell_id: str, outputs: Sequence[Output]) -> None:
        """It is stale if these outputs lack a number that was traced to their cell."""
        if (text := output_text(outputs)) is not None:
            # A number in a figure's description may have been traced with the note or without.
            forms = (text, text.replace(FIGURE_NOTE, ""))
            self.is_stale |= all(no_longer_shown(self._traced, cell_id, form) for form in forms)

    def entries(self, name: str) -> list[dict[str, Any]]:
        stored = self.marker.get(name)
        return [one for one in stored if isinstance(one, dict)] if isinstance(stored, list) else []


@dataclass
class Selection:
    #: The notebook's cells, without those that are superseded or tagged to be left out.
    cells: list[Cell]
    findings: list[Answer]
    write_up: Answer | None
    #: The ids of the superseded answers, and of their steps.
    superseded: list[str]
    superseded_steps: set[str]
    #: The ids of the answers that are about the code, or have no analysis behind them.
    asides: list[str]

    @property
    def unanswered(self) -> list[str]:
        """The ids of the requests that have no answer."""
        return [c["id"] for c in self.cells if c["source"].startswith("> **Request (not answered)")]

    @property
    def answers(self) -> list[Answer]:
        return [self.write_up, *self.findings] if self.write_up else self.findings


def has_tag(cell: Cell, tag: str) -> bool:
    return tag in cell["metadata"].get("tags", ())


def select(cells: Sequence[Cell], stored: Sequence[Cell]) -> Selection:
    """`cells` are the plain ones. `stored` are the notebook's own, with the prompts."""
    # Read from any marker, so that a tool that rewrites the cells' ids brings nothing back.
    marked = [cell for cell in stored if _is_superseded(cell)]
    superseded_runs = _runs_of(marked)
    tagged = [cell for cell in stored if has_tag(cell, EXCLUDE_TAG)]
    gone_runs = superseded_runs | _runs_of(tagged)
    gone = {cell["id"] for cell in [*marked, *tagged]}
    for cell in stored:
        if marker_of(cell).get("run") in gone_runs and not _is_rescued(cell):
            gone.add(cell["id"])
    prompts = {m["run"]: c for c in stored if (m := own_marker(c)).get("role") == "prompt"}
    # Under nbconvert, a run's cells are made from the prompt's outputs, and named after it.
    kept = [c for c in cells if c["id"] not in gone and own_marker(c).get("run") not in gone]
    steps: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        if cell["cell_type"] == "code" and (marker := own_marker(cell)):
            steps[marker["run"]].append(cell)
    by_id = {cell["id"]: cell for cell in stored}
    findings, write_ups, asides = [], [], []
    for cell in (cell for cell in kept if own_marker(cell).get("role") == "answer"):
        run = own_marker(cell)["run"]
        answer = _answer(cell, steps[run], prompts.get(run), by_id)
        if answer.marker.get("write_up"):
            write_ups.append(answer)
        elif has_tag(cell, INCLUDE_TAG) or not _is_aside(answer, prompts.get(run)):
            findings.append(answer)
        else:
            asides.append(cell["id"])
    replaced = [cell for cell in stored if marker_of(cell).get("run") in superseded_runs]
    return Selection(
        kept,
        findings,
        write_ups[-1] if write_ups else None,
        [cell["id"] for cell in replaced if marker_of(cell).get("role") == "answer"],
        {cell["id"] for cell in replaced} & gone,
        asides,
    )


def _is_superseded(cell: Cell) -> bool:
    ours = cell["metadata"].get(KEY)
    return isinstance(ours, dict) and bool(ours.get("superseded"))


def _runs_of(cells: Iterable[Cell]) -> set[str]:
    """An answer or a prompt stands for its whole run, and a step only for itself."""
    return {m["run"] for m in map(marker_of, cells) if m.get("role") in ("answer", "prompt")}


def _is_rescued(cell: Cell) -> bool:
    return cell["cell_type"] == "code" and has_tag(cell, INCLUDE_TAG)


def _answer(cell: Cell, steps: list[Cell], prompt: Cell | None, by_id: dict[str, Cell]) -> Answer:
    was_edited = is_edited(cell)
    stale = is_stale(cell) or bool(own_marker(cell).get("stale") and not was_edited)
    answer = Answer(cell, steps, own_marker(prompt or {}), was_edited, stale, lacks_outputs=False)
    # The mark is missing if the cells ran where nothing of ours was watching, as in papermill.
    for cell_id in {cell_id for _, cell_id in answer.links}:
        outputs = by_id.get(cell_id, {}).get("outputs")
        if not outputs:
            answer.lacks_outputs = True
        else:
            answer.compare_with(cell_id, outputs)
    return answer


def _is_aside(answer: Answer, prompt: Cell | None) -> bool:
    if answer.steps:
        return False
    if answer.prompt.get("changed") or (prompt and _EXPLAINS.match(prompt["source"])):
        return True
    return not re.search(r"\d", answer.markdown)
