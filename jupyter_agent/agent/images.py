"""Keeping only the latest of the pictures that tools returned."""

from collections.abc import Sequence
from dataclasses import replace

from .messages import Message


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
