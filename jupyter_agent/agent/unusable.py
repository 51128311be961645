"""Replies that can be neither run nor taken as the answer, and asking for another."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import AgentError
from .events import Event, MessageAdded, Notice
from .messages import Message, said
from .model import Reply, ToolChoice

MAX_IN_A_ROW = 3


@dataclass(frozen=True)
class Flaw:
    #: What the model is told.
    advice: str
    #: Words that finish "The last replies ..." or, of an answer, "The model ...".
    fault: str


CUT_OFF = Flaw(
    "Your reply was cut off, so nothing in it ran. Try again, with less in one reply.",
    "were cut off",
)
EMPTY = Flaw("Your reply was empty. Go on with the task, or give your answer.", "were empty")
NO_CALL = Flaw(
    "Reply with a tool call. When you have the answer, call terminate.", "called no tool"
)


def flaw_of(reply: Reply, tool_choice: ToolChoice) -> Flaw | None:
    if reply.cut_off:
        return CUT_OFF
    if reply.message.tool_calls:
        return None
    if not reply.message.content.strip():
        return EMPTY
    return NO_CALL if tool_choice == "required" else None


@dataclass
class UnusableReplies:
    """Counts those of one run."""

    model: str
    in_a_row: int = 0

    def ask_again(self, reply: Message, flaw: Flaw) -> Iterator[Event]:
        if flaw is CUT_OFF:
            yield Notice(text="The model's reply was cut off, so none of it ran.")
        self.count(flaw.fault)
        yield from send_back(reply, flaw.advice)

    def count(self, fault: str) -> None:
        self.in_a_row += 1
        if self.in_a_row >= MAX_IN_A_ROW:
            raise AgentError(
                f"The last {MAX_IN_A_ROW} replies of {self.model} {fault}. "
                "Ask for less at a time, or try another model."
            )


def send_back(reply: Message, advice: str) -> Iterator[Event]:
    kept = Message("assistant", reply.content or "...", failed=True, safe=reply.safe or None)
    yield MessageAdded(message=kept)
    yield MessageAdded(message=said("user", advice, is_advice=True))
