"""Making the history smaller, by dropping pictures and page states, and by summarising.

Messages go in whole batches, so a call stays with its result.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from .messages import Briefing, Message, Recap, ToolCall, said
from .model import BYTES_PER_TOKEN, message_tokens
from .observations import DATA_END, DATA_START, shorten, without_markers
from .recaps import fitted, is_summary, recaps_in, summary_messages
from .tool import tool

# The model may want to work on what it saw, and then come back to it.
KEPT_FOR_REPLIES = 2

OLD_OUTPUT_CHARACTERS = 300
STEP_CHARACTERS = 200
STEPS_HEADING = "My earlier steps for this request, in brief:"


# The loop offers this tool once the window is crowded, and does the work itself.
@tool
def compact(summary: str) -> None:
    """Free up context. Earlier messages give way to your summary of what you still need."""


def without_old_state(messages: Sequence[Message], run: str) -> list[Message] | None:
    """Only the newest one stays, and not for long. None if nothing has to go."""
    kept, replies, is_newest = list(messages), 0, True
    for position in reversed(range(len(messages))):
        message = messages[position]
        replies += message.role == "assistant"
        if message.afterwards is None:
            continue
        is_seen = replies > 0
        if is_seen and (not is_newest or message.run != run or replies >= KEPT_FOR_REPLIES):
            safe = message.afterwards if message.safe == message.content else message.safe
            kept[position] = replace(
                message, content=message.afterwards, safe=safe, afterwards=None
            )
        is_newest = False
    return kept if any(old is not new for old, new in zip(messages, kept, strict=True)) else None


def without_old_images(messages: Sequence[Message], limit: int) -> list[Message] | None:
    """None while they are within `limit`.

    Past it, half go at once: each change to the history costs a provider's cache.
    """
    results = [i for i, m in enumerate(messages) if m.role == "tool" and m.images]
    if sum(len(messages[i].images) for i in results) <= limit:
        return None
    replies = (i for i in reversed(range(len(messages))) if messages[i].role == "assistant")
    last_reply = next(replies, 0)
    unseen = sum(len(messages[i].images) for i in results if i > last_reply)
    room, kept = min(max(limit // 2, unseen), limit), list(messages)
    for position in reversed(results):
        images = messages[position].images
        kept[position] = replace(messages[position], images=images[-room:] if room else ())
        room -= len(kept[position].images)
    return kept


@dataclass(frozen=True)
class Sizes:
    """In tokens."""

    #: What to aim for.
    target: int
    #: Past this, even the latest results are cut.
    limit: int
    #: For the summary of earlier turns. That of this turn's steps gets half as much.
    summary: int


def compacted(messages: Sequence[Message], briefing: Briefing, sizes: Sizes) -> list[Message]:
    """The last turn is the one in progress. `briefing` replaces all the earlier ones."""
    system = [message for message in messages if message.role == "system"]
    sizes = replace(sizes, target=sizes.target - _size(system), limit=sizes.limit - _size(system))
    history = [replace(m, briefing=Briefing()) for m in messages if m.role != "system"]
    history[-1] = replace(history[-1], briefing=briefing)
    for reduce in (_shorten_outputs, _summarise_turns, _summarise_steps):
        if _size(history) > sizes.target:
            history = reduce(history, sizes)
    if _size(history) > sizes.limit:
        history = _cut_latest_results(history, sizes)
    return system + history


def _saying(message: Message, shorter: str) -> Message:
    safe = shorter if message.safe == message.content else message.safe
    return replace(message, content=shorter, safe=safe)


def _are_safe(messages: Sequence[Message]) -> bool:
    return all(message.safe == message.content for message in messages)


def _size(messages: Sequence[Message]) -> int:
    return sum(map(message_tokens, messages))


def _task_position(history: Sequence[Message]) -> int:
    return next(i for i, message in enumerate(history) if message.run == history[-1].run)


def _latest_position(history: Sequence[Message]) -> int:
    """Where the turn's latest reply is. The model has yet to see what follows it."""
    task = _task_position(history)
    replies = (i for i in range(len(history) - 1, task, -1) if history[i].role == "assistant")
    return next(replies, task + 1)


def _shorten_outputs(history: list[Message], sizes: Sizes) -> list[Message]:
    excess, task = _size(history) - sizes.target, _task_position(history)
    for position, message in enumerate(history[: _latest_position(history)]):
        if excess > 0 and position != task and (message.role == "tool" or message.images):
            text = message.content
            text = shorten(text, OLD_OUTPUT_CHARACTERS) if message.role == "tool" else text
            text += "\n[An image is no longer shown.]" if message.images else ""
            history[position] = replace(_saying(message, text), images=())
            excess -= message_tokens(message) - message_tokens(history[position])
    return history


def _summarise_turns(history: list[Message], sizes: Sizes) -> list[Message]:
    task, recaps = _task_position(history), recaps_in(history)
    earlier = [message for message in history[:task] if not is_summary(message)]
    excess = _size(earlier) + _size(history[task:]) + sizes.summary - sizes.target
    kept: list[Message] = []
    for turn in _turns(earlier):
        if excess > 0:
            recaps.append(_recap(turn))
            excess -= _size(turn)
        else:
            kept += turn
    return [*summary_messages(fitted(recaps, sizes.summary)), *kept, *history[task:]]


def _turns(messages: Sequence[Message]) -> list[list[Message]]:
    """A program may have added messages of its own, which belong to no run."""
    turns: list[list[Message]] = []
    for run, group in groupby(messages, lambda message: message.run):
        for index, message in enumerate(group):
            if index == 0 or (not run and message.role == "user"):
                turns.append([])
            turns[-1].append(message)
    return turns


def _remarks(messages: Sequence[Message]) -> list[Message]:
    """What the user said while the run went on. It is as binding as the request."""
    return [message for message in messages if message.role == "user" and not message.is_advice]


def _recap(turn: Sequence[Message]) -> Recap:
    notes = [_gist(c) for m in turn for c in m.tool_calls if c.name == compact.name]
    answer = turn[-1].content if turn[-1].role == "assistant" else ""
    asked = [turn[0], *_remarks(turn[1:])]
    return Recap(
        turn[0].run,
        "\n".join(message.content for message in asked),
        answer,
        notes[-1] if notes else "",
        privacy=turn[0].privacy,
        request_is_safe=_are_safe(asked),
        is_safe=_are_safe(turn),
        used_tools=any(message.tool_calls for message in turn),
    )


def _summarise_steps(history: list[Message], sizes: Sizes) -> list[Message]:
    first, latest = _task_position(history) + 1, _latest_position(history)
    excess = _size(history) + sizes.summary // 2 - sizes.target
    end = first
    while end < latest and (excess > 0 or history[end].role != "assistant"):
        excess -= message_tokens(history[end])
        end += 1
    steps = history[first:end]
    room, run, privacy = sizes.summary // 2 * BYTES_PER_TOKEN, history[-1].run, history[-1].privacy
    # It quotes outputs, which must not come to read as the model's own words.
    quoted = without_markers(shorten(_steps_in_brief(steps), room))
    text = f"{STEPS_HEADING}\n{DATA_START}{quoted}{DATA_END}"
    remarks = shorten("\n".join(message.content for message in _remarks(steps)), room)
    safe = text if _are_safe(steps) else None
    summary = [
        Message("assistant", text, run=run, privacy=privacy, safe=safe),
        said("user", remarks or "Go on.", run=run, privacy=privacy, is_advice=not remarks),
    ]
    return [*history[:first], *min(steps, summary, key=_size), *history[end:]]


def _steps_in_brief(steps: Sequence[Message]) -> str:
    lines = []
    results = {m.tool_call_id: m.content for m in steps if m.role == "tool"}
    for message in steps:
        if message.content.startswith(STEPS_HEADING):
            earlier = message.content.removeprefix(f"{STEPS_HEADING}\n{DATA_START}")
            lines.append(earlier.removesuffix(DATA_END))
        for call in message.tool_calls:
            if call.name == compact.name:
                lines = [_gist(call)]  # The model's own account of all that came before.
            else:
                given, result = (
                    shorten(t, STEP_CHARACTERS) for t in (_gist(call), results[call.id])
                )
                lines.append(f"{call.name}: {given}\n-> {result}")
    return "\n".join(lines)


def _gist(call: ToolCall) -> str:
    """A lone argument's value, or else all the arguments."""
    try:
        (value,) = json.loads(call.arguments, strict=False).values()
    except (ValueError, AttributeError):
        return call.arguments
    return str(value)


def _cut_latest_results(history: list[Message], sizes: Sizes) -> list[Message]:
    results = [
        i for i in range(_latest_position(history), len(history)) if history[i].role == "tool"
    ]
    excess = _size(history) - sizes.limit
    total = sum(len(history[i].content.encode("utf-8", "replace")) for i in results) or 1
    share = max(1 - excess * BYTES_PER_TOKEN / total, 0)
    for position in results:
        text = history[position].content
        length = max(int(len(text) * share), OLD_OUTPUT_CHARACTERS)
        history[position] = _saying(history[position], shorten(text, length))
    return history
