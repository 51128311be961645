"""A small model's answer: what its code printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..agent.events import (
    Event,
    ModelCalled,
    Output,
    StepFinished,
    StepOutput,
    StepStarted,
)
from ..agent.observations import is_figure, outputs_as_text, shorten
from ..markdown import as_text, fenced
from ..notebook.outputs import append_outputs
from ..tools.wide_tables import unwrapped

MAX_CHARACTERS = 3000

_NUMPY_SCALAR = re.compile(
    r"\bnp\.(?:(?:float|u?int)\d+\(([^()]*)\)|str_\(('[^']*')\)|(True|False)_)"
)
_NOT_A_RESULT = re.compile(
    r"(?m)^(\[?<(Axes|Figure|matplotlib|seaborn)\b.*|Text\([-\d].*|<\w+Array>"
    r"|Categories \(\d+, .*(\n {10,}.*)*|(Freq: \S+, )?(Name: .*, )?(Length: \d+, )?dtype: \S+)$\n?"
)


@dataclass
class Step:
    code: str
    outputs: list[Output] = field(default_factory=list)

    @property
    def printed(self) -> str:
        """Without warnings, figures, and what pandas and NumPy say about types."""
        shown: list[Output] = []
        append_outputs(
            shown, (o for o in self.outputs if not is_figure(o) and o.get("name") != "stderr")
        )
        text = _NOT_A_RESULT.sub("", outputs_as_text(map(unwrapped, shown)))
        return _NUMPY_SCALAR.sub(r"\1\2\3", text).strip("\n")

    @property
    def has_figure(self) -> bool:
        return any(map(is_figure, self.outputs))


def steps_by_reply(events: Sequence[Event]) -> list[list[Step]]:
    """The steps that ran well. The first list has those that ran before the model was asked."""
    groups: list[list[Step]] = [[]]
    begun: dict[str, Step] = {}
    for event in events:
        if isinstance(event, ModelCalled):
            groups.append([])
        elif isinstance(event, StepStarted) and "binds" not in event.details:
            begun[event.cell_id] = Step(event.code)
        elif isinstance(event, StepOutput) and event.cell_id in begun:
            begun[event.cell_id].outputs = event._after(begun[event.cell_id].outputs)
        elif isinstance(event, StepFinished) and event.status == "ok" and event.cell_id in begun:
            groups[-1].append(begun[event.cell_id])
    return groups


def answering_steps(events: Sequence[Event]) -> list[Step]:
    """Those from the last reply that printed something. Earlier ones were on the way there."""
    groups = steps_by_reply(events)
    printing = [n for n, steps in enumerate(groups) if any(step.printed for step in steps)]
    return [step for steps in groups[max(printing, default=0) :] for step in steps]


def from_steps(steps: Sequence[Step]) -> str:
    printed = shorten("\n".join(filter(None, (step.printed for step in steps))), MAX_CHARACTERS)
    parts = []
    if printed.strip():
        is_plain = as_text(printed) == printed
        parts.append(printed if is_plain else fenced(printed, "text"))
    if any(step.has_figure for step in steps):
        parts.append("The figure is above.")
    return "\n\n".join(parts) or "The code above ran, and printed nothing."


def after_failure(latest: Sequence[Event], cause: str) -> str:
    """`latest` are the events of the last reply, some of whose steps may have run well."""
    steps = steps_by_reply(latest)[-1]
    if any(step.printed for step in steps):
        return f"{from_steps(steps)}\n\nThe rest was not computed. {cause}"
    return f"Nothing was computed for this answer. {cause}"
