"""A small model's answer, which is what its code printed, and the reasons to doubt it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ...agent.cell_edits import append_outputs
from ...agent.events import Event, MessageAdded, StepFinished, StepOutput, StepStarted
from ...agent.findings import Finding
from ...agent.observations import is_figure, outputs_as_text, shorten
from ...base.markdown import as_text, fenced
from ...base.metadata import Output
from ..tools.wide_tables import unwrapped

MAX_CHARACTERS = 3000

_NUMPY_SCALAR = re.compile(
    r"\bnp\.(?:(?:float|u?int)\d+\(([^()]*)\)|str_\(('[^']*')\)|(True|False)_)"
)
_NOT_A_RESULT = re.compile(
    r"(?m)^(\[?<(Axes|Figure|matplotlib|seaborn)\b.*|Text\([-\d].*|<\w+Array>"
    r"|Categories \(\d+, .*(\n {10,}.*)*|(Freq: \S+, )?(Name: .*, )?(Length: \d+, )?dtype: \S+)$\n?"
)

# These were chosen on the benchmarks' tuning questions. Longer code has more free choices, such as
# names, so its limit grows with it. Or all long code would get the warning.
LEAST_LIKELY_TOKENS = 5
LEAST_LOGPROB = -2.8
SHORT_CODE_TOKENS = 40

_EMPTY = re.compile(r"(?m)^Empty DataFrame|^Series\(\[\]|(^|: )(\[\]|\{\}|nan|NaN|NaT|None|<NA>)$")


@dataclass
class Step:
    code: str
    outputs: list[Output] = field(default_factory=list)
    findings: Sequence[Finding] = ()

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
    def is_load(self) -> bool:
        """The loader's cells end with a preview, which answers nothing."""
        return bool(re.search(r"(?s)\bread_\w+\(.*\n\w+\.head\(\)\s*\Z", self.code))

    @property
    def has_figure(self) -> bool:
        return any(map(is_figure, self.outputs))


def answering_steps(events: Sequence[Event]) -> list[Step]:
    """Those that ran well since the user last spoke or, if none has since, before that."""
    steps: list[Step] = []
    earlier: list[Step] = []
    begun: dict[str, Step] = {}
    for event in events:
        if isinstance(event, MessageAdded):
            if event.message.role == "user" and not event.message.is_advice and steps:
                earlier, steps = steps, []
        elif isinstance(event, StepStarted) and "binds" not in event.details:
            begun[event.cell_id] = Step(event.code)
        elif isinstance(event, StepOutput) and event.cell_id in begun:
            begun[event.cell_id].outputs = event._after(begun[event.cell_id].outputs)
        elif isinstance(event, StepFinished) and event.status == "ok" and event.cell_id in begun:
            # A step that has put an earlier one's findings right takes its place.
            steps = [step for step in steps if not _is_fixed(step, event)]
            steps.append(replace(begun[event.cell_id], findings=event.findings))
    return steps or earlier


def _is_fixed(step: Step, later: StepFinished) -> bool:
    return bool(step.findings) and all(any(map(f.is_about, later.examined)) for f in step.findings)


def from_steps(steps: Sequence[Step]) -> str:
    parts = []
    if printed := _printed(steps):
        is_plain = as_text(printed) == printed
        parts.append(printed if is_plain else fenced(printed, "text"))
    if any(step.has_figure for step in steps):
        parts.append("The figure is above.")
    if not parts and steps and steps[-1].is_load:
        return "The file is loaded, and its first rows are above. Nothing else was computed."
    return "\n\n".join(parts) or "The code above ran, and printed nothing."


def after_failure(steps: Sequence[Step], cause: str) -> str:
    if _printed(steps):
        return f"{from_steps(steps)}\n\nThe rest was not computed. {cause}"
    return f"Nothing was computed for this answer. {cause}"


def _printed(steps: Sequence[Step]) -> str:
    texts = dict.fromkeys(step.printed for step in steps if not step.is_load)
    return shorten("\n".join(text for text in texts if text.strip()), MAX_CHARACTERS)


def doubts_about(steps: Sequence[Step], logprobs: Sequence[float]) -> Iterator[str]:
    """`logprobs` are those of the model's last code, or empty if its server gives none."""
    printed = [step.printed for step in steps if step.printed and not step.is_load]
    if printed and all(map(_EMPTY.search, printed)):
        yield "The result is empty or missing. Check the code's filters and columns."
    limit = LEAST_LOGPROB * max(1, len(logprobs) / SHORT_CODE_TOKENS)
    if sum(sorted(logprobs)[:LEAST_LIKELY_TOKENS]) < limit:
        yield "The model was unsure of this code. Check that it computes what you asked for."
