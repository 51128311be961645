"""Checking an answer's numbers against what the run has seen."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from ..agent.events import CheckedAnswer, Event, MessageAdded, StepFinished, StepOutput, StepStarted
from ..agent.messages import Message, code_in, known_facts
from ..agent.observations import FIGURE_NOTE, outputs_as_text
from ..base.markdown import sanitised
from ..base.metadata import Cell, Output, is_prompt, marker_of
from ..data.variable_news import descriptions_in
from ..notebook.tracing import Evidence, no_longer_shown, trace
from ..notebook.tracing.literals import Names, read_literals
from ..safety.privacy.references import Filled

# Each further output makes it likelier that an invented number is found by chance.
EARLIER_CELLS = 5
EARLIER_RESULTS = 5
EARLIER_STEPS = 30

ONE_CHANCE = (
    "No output shows these numbers of your answer: {}. Compute them with code, even a sum or a "
    "change of sign, or leave them out. Then give the whole answer again."
)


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


def check(answer: str, grounds: Grounds) -> CheckedAnswer:
    if not any(map(str.isdigit, answer)):
        return CheckedAnswer(sanitised(answer), answer, (), ())
    steps = list(_steps(grounds.records[0]))[::-1]
    own = [e for record in grounds.records for e in _tool_results(record, grounds.no_evidence)]
    cells = [*_earlier_cells(grounds)]
    # The latest step first, but a printed number is easier to check than a figure's.
    steps = sorted(steps, key=lambda step: FIGURE_NOTE in step.text)
    evidence = [*steps, *own, *cells, *_background(grounds)]
    asked = "\n".join([*_users_words(grounds.messages), *(c["source"] for c in grounds.named)])
    found = trace(safe := sanitised(answer), asked, evidence)
    plain = found if safe == answer else trace(answer, asked, evidence)
    # A chart's table is behind its picture, so running it again can't show whether that changed.
    shown = {item.cell: item.text for item in [*cells, *steps]}
    stored = [e for e in found.stored() if not no_longer_shown([e], e["cell"], shown[e["cell"]])]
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


def _earlier_cells(grounds: Grounds) -> Iterator[Evidence]:
    shown = [c for c in grounds.above if c.get("output") and not is_prompt(c["source"])]
    shown = [cell for cell in shown if "binds" not in marker_of(cell)]
    for cell in [*grounds.named, *shown[::-1][:EARLIER_CELLS]]:
        yield Evidence(cell["id"], cell["source"], cell.get("output", ""))


def _background(grounds: Grounds) -> Iterator[Evidence]:
    """Computed, and in no cell: descriptions of variables, and results that outlines cut short."""
    for value in grounds.filled:
        yield Evidence("", "", value.text, value.variable, value.reference)
    written_out = _written_out(grounds)
    for name, description in descriptions_in(known_facts(grounds.messages)):
        if name not in written_out:
            yield Evidence("", name, description, name)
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
