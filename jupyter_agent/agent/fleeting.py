"""Dropping results that are long and soon out of date, such as the state of a web page."""

from collections.abc import Sequence
from dataclasses import replace

from .messages import Message

# The model may want to work on what it saw, and then come back to it.
KEPT_FOR_REPLIES = 2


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
