"""The record of a run: an append-only list of numbered events.

The memory, the run view, the notebook's cells and the result are all views of it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..base.metadata import Output
from .effects import Effect
from .findings import Finding, Topic, below_answer
from .messages import Message
from .plan import Plan

StopReason = Literal["answered", "step_limit", "stopped", "stuck", "budget", "error"]
StepStatus = Literal["ok", "error", "stopped", "timeout", "refused"]


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What requests used. `cached_tokens` are among the `input_tokens`; money is in US dollars."""

    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0.0
    unpriced_requests: int = 0
    #: Requests whose tokens the provider didn't report, and which were guessed from their length.
    estimated_requests: int = 0

    @property
    def cost(self) -> float | None:
        """None when a price is unknown."""
        return None if self.unpriced_requests else self.known_cost

    def __add__(self, other: "Usage") -> "Usage":
        return Usage.total([self, other])

    @staticmethod
    def total(usages: Iterable["Usage"]) -> "Usage":
        columns = zip(*(vars(usage).values() for usage in usages), strict=True)
        return Usage(**dict(zip(vars(Usage()), map(sum, columns), strict=False)))


@dataclass(frozen=True, kw_only=True)
class Event:
    """Something that happened in the run `run`. `number` counts from 0 within the run."""

    run: str = ""
    number: int = 0


@dataclass(frozen=True, kw_only=True)
class RunStarted(Event):
    prompt: str


@dataclass(frozen=True, kw_only=True)
class Notice(Event):
    """A line that the user should read. A warning is kept with the prompt."""

    text: str
    is_warning: bool = False
    #: The answer has it too, so a view that shows the answer need not.
    is_in_answer: bool = False


@dataclass(frozen=True, kw_only=True)
class Steered(Event):
    """The user said something in mid-run, and the model hears it next."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Progress(Event):
    """What the run is waiting for. `fraction` is from 0 to 1, where it is known."""

    text: str
    fraction: float | None = None


@dataclass(frozen=True, kw_only=True)
class ModelCalled(Event):
    """A request is on its way. Text from an earlier, unfinished reply is void."""

    model: str


@dataclass(frozen=True, kw_only=True)
class TextDelta(Event):
    """The next piece of the model's reply, or of its reasoning."""

    text: str
    reasoning: bool = False


@dataclass(frozen=True, kw_only=True)
class UsageReported(Event):
    usage: Usage


@dataclass(frozen=True, kw_only=True)
class MessageAdded(Event):
    """The conversation grew: by a request, a reply or a tool's result."""

    message: Message


@dataclass(frozen=True, kw_only=True)
class Compacted(Event):
    """The conversation was replaced by this shorter one."""

    messages: tuple[Message, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class StepStarted(Event):
    """`details` go into the cell's metadata. It `replaces` that earlier step, if it is kept.

    With `in_place`, it runs in a cell that the notebook already has.
    """

    cell_id: str
    code: str
    details: Mapping[str, Any] = field(default_factory=dict)
    replaces: str = ""
    in_place: bool = False


@dataclass(frozen=True, kw_only=True)
class CellEdited(Event):
    """The user accepted a change to a cell that was there before the run."""

    cell_id: str
    before: str
    after: str
    #: The cell as it was, with its outputs, for undo. None if the front end didn't send it.
    original: Mapping[str, Any] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class StepOutput(Event):
    """Outputs to append to a step's cell or, with `replace`, to put in place of all it has."""

    cell_id: str
    outputs: tuple[Output, ...]
    replace: bool = False

    def _after(self, earlier: Iterable[Output]) -> list[Output]:
        return [*(() if self.replace else earlier), *self.outputs]


@dataclass(frozen=True, kw_only=True)
class StepFinished(Event):
    """A step ended. One that isn't `kept` was rolled back, and leaves no cell."""

    cell_id: str
    status: StepStatus
    kept: bool
    execution_count: int | None = None
    error: str = ""
    #: What it did outside the kernel's memory, which no undo takes back.
    effects: tuple[Effect, ...] = ()
    #: Its cell is kept only as a record, and must not run again: its variables were rolled back.
    is_inert: bool = False
    #: The variables that it changed in place.
    changed: tuple[str, ...] = ()
    #: What the checks on the analysis found, and all that they looked for.
    findings: tuple[Finding, ...] = ()
    examined: frozenset[Topic] = frozenset()


@dataclass(frozen=True, kw_only=True)
class PlanChanged(Event):
    plan: Plan
    #: The earlier run whose plan this is, if it was taken up again.
    continues: str = ""


@dataclass(frozen=True, kw_only=True)
class HeadingAdded(Event):
    """The plan's `step` has begun, and the cells that follow are its work."""

    cell_id: str
    step: str
    text: str


@dataclass(frozen=True, kw_only=True)
class AnswerMarked(Event):
    """What the coming answer is to a report. It counts only if the run is answered."""

    is_write_up: bool = False
    #: The ids of the earlier answers that it replaces.
    supersedes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SubAgentChanged(Event):
    """`id` tells apart two that have the same name."""

    id: str
    name: str
    status: str
    task: str


@dataclass(frozen=True, kw_only=True)
class QuestionAsked(Event):
    """The run waits for the user. `options` are suggested replies to an open question."""

    kind: Literal["approval", "diff", "confirm", "open", "plan"]
    text: str
    code: str = ""
    options: tuple[str, ...] = ()
    id: str = ""


@dataclass(frozen=True, kw_only=True)
class QuestionAnswered(Event):
    """`choice` is "" when no answer came."""

    id: str
    choice: str
    #: For an open question that got a reply: the question, and that reply.
    question: str = ""
    reply: str = ""


@dataclass(frozen=True)
class CheckedAnswer:
    """An answer whose numbers were looked for in outputs. See docs/answers.md."""

    #: Sanitised, with a link or a mark on each number.
    markdown: str
    #: With the marks alone, for where there are no cells to link to.
    text: str
    traced: tuple[Mapping[str, Any], ...]
    untraced: tuple[str, ...]
    #: The numbers that came from a variable, and that no cell shows.
    described: tuple[Mapping[str, Any], ...] = ()


@dataclass(frozen=True, kw_only=True)
class RunFinished(Event):
    """The last event of every run. `error` says why there is no answer, if there is none."""

    stop_reason: StopReason
    answer: str = ""
    error: str = ""
    usage: Usage = Usage()
    seconds: float = 0.0
    checked: CheckedAnswer | None = None
    #: Those that still stood when the answer was given.
    findings: tuple[Finding, ...] = ()

    @property
    def marked_answer(self) -> str:
        return (self.checked.text if self.checked else self.answer) + below_answer(self.findings)

    @property
    def answered(self) -> bool:
        return self.stop_reason in ("answered", "step_limit") and not self.error
