"""A small model's answer, which is what its code printed, and the reasons to doubt it."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...agent.cell_edits import append_outputs
from ...agent.events import Event, MessageAdded, StepFinished, StepOutput, StepStarted
from ...agent.observations import is_figure, outputs_as_text, shorten
from ...base.markdown import as_text, fenced
from ...base.metadata import Output
from ...code.source import UNPARSABLE
from ...data.describe import is_frame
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
            steps.append(begun[event.cell_id])
    return steps or earlier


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


def absent_values(code: str, variables: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each column with a text that the code looks for there in vain."""
    with suppress(*UNPARSABLE):
        return list(dict.fromkeys(_unmatched(ast.parse(code), variables)))
    return []


def _unmatched(tree: ast.AST, variables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for column, literal in _comparisons(tree):
        # The frame in the code may be one that it has yet to make, so each with that column counts.
        frames = [v for v in variables.values() if is_frame(v) and column in list(v.columns)]
        with suppress(TypeError, AttributeError):  # Lists in cells, or a repeated column name.
            if not frames or any(frame[column].dtype.kind in "mM" for frame in frames):
                continue
            if not any(frame[column].isin([literal]).any() for frame in frames):
                yield column, literal


def _comparisons(tree: ast.AST) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], others):
                pass
            case ast.Call(ast.Attribute(left, "isin"), [ast.List(others)]):
                pass
            case _:
                continue
        match left:
            case ast.Subscript(slice=ast.Constant(str(column))) | ast.Attribute(attr=column):
                for other in others:
                    if isinstance(other, ast.Constant) and isinstance(other.value, str):
                        yield column, other.value


def doubts_about(
    steps: Sequence[Step], logprobs: Sequence[float], variables: Mapping[str, Any]
) -> Iterator[str]:
    """`logprobs` are those of the model's last code, or empty if its server gives none."""
    printed = [step.printed for step in steps if step.printed and not step.is_load]
    if printed and all(map(_EMPTY.search, printed)):
        yield "The result is empty or missing. Check the code's filters and columns."
    for step in steps:
        for column, value in absent_values(step.code, variables):
            yield f"The code looks for {value!r} in the column {column!r}, and no row has that."
    limit = LEAST_LOGPROB * max(1, len(logprobs) / SHORT_CODE_TOKENS)
    if sum(sorted(logprobs)[:LEAST_LIKELY_TOKENS]) < limit:
        yield "The model was unsure of this code. Check that it computes what you asked for."
