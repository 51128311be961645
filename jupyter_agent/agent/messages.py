"""The messages that the model sees, and the conversation that holds them."""

import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class ToolCall:
    """A call that the model asked for. `arguments` is its JSON text, which may be invalid."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Briefing:
    """News about the kernel and the notebook that travels with a message.

    `facts` maps each subject to what was said of it, or to None when it is gone. Because
    the facts live in the history, dropping a message makes the agent say them again.
    """

    text: str = ""
    facts: Mapping[str, str | None] = field(default_factory=dict)
    #: It holds no data value.
    is_safe: bool = False


def joined(parts: Iterable[Briefing]) -> Briefing:
    news = [part for part in parts if part.text or part.facts]
    return Briefing(
        "\n\n".join(part.text for part in news if part.text),
        {subject: fact for part in news for subject, fact in part.facts.items()},
        is_safe=all(part.is_safe for part in news),
    )


@dataclass(frozen=True)
class Opaque:
    """Parts of a reply, such as signed reasoning, that only their `origin` may get back."""

    origin: str = ""
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Recap:
    """What is left of a run after compaction."""

    run: str
    request: str
    answer: str
    notes: str = ""
    privacy: str = ""
    #: No data value is in the request, or in any of it.
    request_is_safe: bool = False
    is_safe: bool = False
    #: A request that called for no tool, and was no question, was probably an instruction.
    used_tools: bool = True


@dataclass(frozen=True)
class Message:
    """One turn of the conversation. `images` are PNG or JPEG files as bytes."""

    role: Role
    content: str = ""
    images: tuple[bytes, ...] = field(default=(), kw_only=True, repr=False)
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    tool_call_id: str = field(default="", kw_only=True)
    failed: bool = field(default=False, kw_only=True)
    run: str = field(default="", kw_only=True)
    briefing: Briefing = field(default=Briefing(), kw_only=True, repr=False)
    opaque: Opaque = field(default=Opaque(), kw_only=True, repr=False)
    #: Set on the messages that stand in for compacted runs.
    recaps: tuple[Recap, ...] | None = field(default=None, kw_only=True, repr=False)
    #: What may be sent in place of `content` where no data value may. With None, nothing is.
    #: On a reply it vouches for the calls and the reasoning too.
    safe: str | None = field(default=None, kw_only=True, repr=False)
    #: It has the user's role, but a check or the critic wrote it.
    is_advice: bool = field(default=False, kw_only=True, repr=False)
    #: What takes the place of `content` once that is out of date.
    afterwards: str | None = field(default=None, kw_only=True, repr=False)
    #: The privacy level at which it was made.
    privacy: str = field(default="", kw_only=True, repr=False)

    @property
    def text(self) -> str:
        """The content with its briefing: before a request, after a tool's result."""
        parts = [self.briefing.text, self.content]
        return "\n\n".join(filter(None, parts if self.role == "user" else reversed(parts)))


def said(role: Role, text: str, **more: Any) -> Message:
    """A message in our own words, the user's or the model's, which every privacy level sends."""
    return Message(role, text, safe=text, **more)


class Memory:
    """The conversation so far, oldest message first."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages = list(messages)

    def add(self, message: Message) -> None:
        self.messages.append(message)

    def clear(self) -> None:
        self.messages.clear()


def code_in(call: ToolCall) -> str:
    """A call's `code` argument, or ""."""
    try:
        code = json.loads(call.arguments, strict=False)["code"]
    except (ValueError, LookupError, TypeError):
        return ""
    return code.strip("\r\n") if isinstance(code, str) else ""


def with_one_system_message(prompt: str, messages: list[Message]) -> list[Message]:
    """Some servers take one only, and only at the top."""
    texts = [prompt, *(message.content for message in messages if message.role == "system")]
    system = Message("system", "\n\n".join(filter(None, texts)))
    others = [message for message in messages if message.role != "system"]
    return [system, *others] if any(texts) else others


def with_unique_ids(calls: Iterable[ToolCall], earlier: Iterable[Message]) -> tuple[ToolCall, ...]:
    """Results are paired with calls by id, which some servers omit or use again."""
    used = {"", *(message.tool_call_id for message in earlier)}
    unique = []
    for call in calls:
        unique.append(replace(call, id=uuid.uuid4().hex[:9]) if call.id in used else call)
        used.add(call.id)
    return tuple(unique)


def unanswered_calls(messages: list[Message]) -> list[ToolCall]:
    """The calls of the last reply that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if message.role != "tool":
            return [call for call in message.tool_calls if call.id not in answered]
        answered.add(message.tool_call_id)
    return []


def known_facts(messages: Iterable[Message]) -> dict[str, str]:
    """What the briefings in `messages` have told the model, and not taken back."""
    facts: dict[str, str | None] = {}
    for message in messages:
        facts.update(message.briefing.facts)
    return {subject: fact for subject, fact in facts.items() if fact is not None}
