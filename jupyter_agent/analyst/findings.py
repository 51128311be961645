"""Which of the checks' findings still stand when the model answers."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from ..agent.events import Event, StepFinished, StepStarted
from ..agent.findings import Finding

AFTER_A_STEP = "Checks on the data found this. Fix each, or say in your answer why it is right:"
BEFORE_THE_ANSWER = (
    "These findings still stand, and will be shown below your answer:\n{}\nFix each with code, or "
    "say in a few words why the result is right. Then give the whole answer again."
)


def listed(findings: Iterable[Finding]) -> str:
    return "\n".join(f"- {finding.text}" for finding in findings)


def standing(events: Sequence[Event], quoted: Container[str] = ()) -> list[Finding]:
    """A finding is fixed once a later step does the same with the same column, and passes.

    Even then it stands if its own cell is among those `quoted`, that the answer has numbers from.
    """
    found: list[Finding] = []
    replaces = {e.cell_id: e.replaces for e in events if isinstance(e, StepStarted)}
    for step in (event for event in events if isinstance(event, StepFinished) and event.kept):
        found = [
            old
            for old in found
            if old.cell not in (step.cell_id, replaces.get(step.cell_id))
            and (old.cell in quoted or not any(map(old.is_about, step.examined)))
        ]
        found += [replace(new, cell=step.cell_id) for new in step.findings]
    return list({finding.text: finding for finding in found}.values())
