"""Checking an answer's numbers against what the run has seen."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..agent.events import (
    AnswerMarked,
    CheckedAnswer,
    Event,
    MessageAdded,
    StepFinished,
    StepOutput,
    StepStarted,
)
from ..agent.messages import Message, code_in, known_facts
from ..agent.observations import FIGURE_NOTE, outputs_as_text
from ..base.markdown import sanitised
from ..base.metadata import Cell, Output, is_edited, is_prompt, marker_of, own_marker
from ..data.variable_news import descriptions_in
from ..notebook.protocol import OUTLINE_OUTPUT_CHARACTERS
from ..notebook.superseded import standing_answers
from ..notebook.tracing import Evidence, no_longer_shown, trace
from ..notebook.tracing.literals import Names, read_literals
from ..notebook.tracing.markdown import links_in
from ..safety.privacy.references import Filled

# Each further output makes it likelier that an invented number is found by chance.
EARLIER_CELLS = 5
EARLIER_RESULTS = 5
EARLIER_STEPS = 30

ONE_CHANCE = (
    "No output shows these numbers of your answer: {}. Compute them with code, even a sum or a "
    "change of sign, or leave them out. Then give the whole answer again."
)

#: A traced number, as an answer's metadata has it.
Entry = dict[str, Any]


@dataclass(frozen=True)
class Grounds:
    """`named` are the cells that the request names, and `filled` the values put in locally."""

    #: The run's events, and then those of each of its sub-agents.
    records: Sequence[Sequence[Event]]
    messages: Sequence[Message]
    above: Sequence[Cell]
    named: Sequence[Cell]
    filled: Sequence[Filled]
    #: The tools whose results prove nothing: they hold words, sources, or a step's outputs again.
    no_evidence: Container[str]

    @property
    def marks(self) -> list[AnswerMarked]:
        return [event for event in self.records[0] if isinstance(event, AnswerMarked)]

    @property
    def is_write_up(self) -> bool:
        return any(mark.is_write_up for mark in self.marks)


def check(answer: str, grounds: Grounds) -> CheckedAnswer:
    if not any(map(str.isdigit, answer)):
        return CheckedAnswer(sanitised(answer), answer, (), ())
    steps = list(_steps(grounds.records[0]))[::-1]
    own = [e for record in grounds.records for e in _tool_results(record, grounds.no_evidence)]
    finished = (event for event in grounds.records[0] if isinstance(event, StepFinished))
    own += [Evidence("", "", finding.text) for step in finished for finding in step.findings]
    earlier = _earlier_answers(answer, grounds)
    cells = [*_earlier_cells(grounds, earlier)]
    # The latest step first, but a printed number is easier to check than a figure's.
    steps = sorted(steps, key=lambda step: FIGURE_NOTE in step.text)
    evidence = [*steps, *own, *cells, *_out_of_sight(grounds.above, earlier), *_background(grounds)]
    asked = "\n".join([*_users_words(grounds.messages), *(c["source"] for c in grounds.named)])
    found = trace(safe := sanitised(answer), asked, evidence)
    plain = found if safe == answer else trace(answer, asked, evidence)
    # A chart's table is behind its picture, so running it again can't show whether that changed.
    shown = {item.cell: item.text for item in [*cells, *steps]}
    stored = [e for e in found.stored() if not no_longer_shown([e], e["cell"], shown[e["cell"]])]
    stored += _inherited([entry for entry in found.stored() if entry not in stored], earlier)
    return CheckedAnswer(
        found.markdown(),
        plain.text(),
        tuple(stored),
        tuple(found.untraced),
        tuple(found.described()),
    )


def _steps(events: Sequence[Event]) -> Iterator[Evidence]:
    starts: dict[str, StepStarted] = {}
    outputs: dict[str, list[Output]] = {}
    for event in events:
        if isinstance(event, StepStarted):
            starts[event.cell_id], outputs[event.cell_id] = event, []
        elif isinstance(event, StepOutput):
            outputs[event.cell_id] = event._after(outputs[event.cell_id])
        elif isinstance(event, StepFinished):
            stands = event.kept and not event.is_inert
            starts.pop(starts[event.cell_id].replaces if stands else event.cell_id, None)
    for cell_id, start in starts.items():
        if "binds" not in start.details:
            yield Evidence(cell_id, start.code, outputs_as_text(outputs[cell_id]))


def _tool_results(events: Sequence[Event], no_evidence: Container[str]) -> Iterator[Evidence]:
    """What a tool said beyond its steps' outputs goes to its last cell, if that is still there."""
    names: dict[str, str] = {}
    standing, cell = {step.cell: step.source for step in _steps(events)}, ""
    for event in events:
        if isinstance(event, StepFinished):
            cell = event.cell_id if event.cell_id in standing else ""
        elif isinstance(event, MessageAdded):
            message = event.message
            names |= {call.id: call.name for call in message.tool_calls}
            if message.role == "tool" and not message.failed:
                if names.get(message.tool_call_id) not in no_evidence:
                    yield Evidence(cell, standing.get(cell, ""), message.content)
                cell = ""


def _earlier_answers(answer: str, grounds: Grounds) -> list[Cell]:
    """Those that it builds on: for a write-up all that stand, or else those that it quotes."""
    replaced = {cell_id for mark in grounds.marks for cell_id in mark.supersedes}
    standing = [cell for cell in standing_answers(grounds.above) if cell["id"] not in replaced]
    return [cell for cell in standing if grounds.is_write_up or _repeats(answer, cell)]


def _repeats(answer: str, earlier: Cell) -> bool:
    """Whether it has one of the earlier answer's traced numbers, too long to be there by chance."""
    numbers = (text for text, _ in links_in(earlier["source"]) if sum(map(str.isdigit, text)) > 2)
    return any(re.search(rf"(?<![\d.,]){re.escape(text)}(?![.,]?\d)", answer) for text in numbers)


def _earlier_cells(grounds: Grounds, answers: Sequence[Cell]) -> Iterator[Evidence]:
    """Those that the request names, the nearest, and those behind the earlier `answers`."""
    shown = [cell for cell in grounds.above[::-1] if _has_results(cell)]
    nearest = shown[:EARLIER_CELLS]
    linked = {cell_id for cell in answers for _, cell_id in links_in(cell["source"])}
    behind = [cell for cell in shown if cell["id"] in linked]
    if grounds.is_write_up:
        # It speaks for the answers that stand, so the work of other runs is no evidence.
        runs = {own_marker(cell)["run"] for cell in answers}
        steps = [cell for cell in shown if own_marker(cell).get("run") in runs]
        cells = [*grounds.named, *behind, *steps, *(c for c in nearest if not own_marker(c))]
    else:
        cells = [*grounds.named, *nearest, *behind]
    for cell in {cell["id"]: cell for cell in cells}.values():
        # A chart reads as it will when its cell runs again, or its numbers could seem to be gone.
        note = f"{FIGURE_NOTE} " if "chart" in own_marker(cell) else ""
        yield Evidence(cell["id"], cell["source"], note + cell.get("output", ""))


def _has_results(cell: Cell) -> bool:
    is_ours = is_prompt(cell["source"]) or "binds" in marker_of(cell)
    return bool(cell.get("output")) and not is_ours


def _out_of_sight(above: Sequence[Cell], answers: Sequence[Cell]) -> Iterator[Evidence]:
    """The numbers that were traced to a chart's table, or to an output that an outline cuts."""
    unchanged = [c for c in answers if not own_marker(c).get("stale") and not is_edited(c)]
    links = [link for answer in unchanged for link in links_in(answer["source"])]
    for cell in above:
        output = cell.get("output", "")
        is_partial = len(output) >= OUTLINE_OUTPUT_CHARACTERS or "chart" in own_marker(cell)
        if is_partial and _has_results(cell):
            numbers = [text for text, cell_id in links if cell_id == cell["id"]]
            yield from (Evidence(cell["id"], "", text) for text in dict.fromkeys(numbers))


def _inherited(unwatched: Sequence[Entry], answers: Sequence[Cell]) -> Iterator[Entry]:
    """What the earlier answers stored of these numbers, so that both go stale together."""
    wanted = [(entry["text"], entry["cell"]) for entry in unwatched]
    for answer in answers:
        traced = own_marker(answer).get("traced")
        for entry in traced if isinstance(traced, list) else ():
            if isinstance(entry, dict) and (entry.get("text"), entry.get("cell")) in wanted:
                yield entry


def _background(grounds: Grounds) -> Iterator[Evidence]:
    """Computed, and in no cell: descriptions of variables, and results that outlines cut short."""
    for value in grounds.filled:
        yield Evidence("", "", value.text, value.variable, value.reference)
    written_out = _written_out(grounds)
    for name, description in descriptions_in(known_facts(grounds.messages)):
        if name not in written_out:
            yield Evidence("", name, description, name)
    if grounds.is_write_up:  # The results below may be those of a superseded answer.
        return
    run = grounds.records[0][0].run
    earlier = [message for message in grounds.messages if message.run != run]
    calls = {
        call.id: call
        for message in earlier
        for call in message.tool_calls
        if call.name == "python" or call.name not in grounds.no_evidence
    }
    results = [m for m in earlier if m.tool_call_id in calls and not m.failed]
    for result in results[-EARLIER_RESULTS:]:
        yield Evidence("", code_in(calls[result.tool_call_id]), result.content)


def _written_out(grounds: Grounds) -> set[str]:
    """The variables that hold just what a model wrote, so that their descriptions prove nothing."""
    steps = [(marker_of(c), c["source"]) for c in grounds.above if c["cell_type"] == "code"]
    steps = [(marker, code) for marker, code in steps if marker.get("role") == "step"]
    steps += [(dict(e.details), e.code) for e in grounds.records[0] if isinstance(e, StepStarted)]
    names: Names = {}
    for marker, code in steps[-EARLIER_STEPS:]:
        read_literals(code, names)
        names |= {str(marker["binds"]): [code]} if "binds" in marker else {}
    return {name for name, literals in names.items() if literals}


def _users_words(messages: Sequence[Message]) -> list[str]:
    asked = (m for m in messages if m.role == "user" and m.recaps is None and not m.is_advice)
    replies = (m for m in messages if m.content.startswith("The user answers:"))
    return [message.content for message in (*asked, *replies)]
