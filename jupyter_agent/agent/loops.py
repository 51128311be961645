"""Noticing that a run is going round in circles."""

import json
import re
from collections import Counter, deque

from .messages import Message, ToolCall

SAME_RESULT_LIMIT = 3
WINDOW = 10

# What differs between two runs of the same code.
_NOISE = re.compile(
    r"\b(?:In|Out) ?\[\d+\]|<ipython-input-[\w-]+>|ipykernel_\d+[/\\]\d+\.py"
    r"|\b0x[0-9a-fA-F]+"
    r"|(?<![\d.])\d+(?:\.\d+)? ?(?:ns|[µμu]s|ms|s|secs?|seconds?|min|it/s|s/it)\b"
    r"|\b\d\d:\d\d(?::\d\d(?:\.\d+)?|<\d\d:\d\d)"
)


def _signature(call: ToolCall) -> str:
    try:
        arguments = json.dumps(json.loads(call.arguments), sort_keys=True)
    except ValueError:
        arguments = call.arguments
    return f"{call.name}({arguments})"


class LoopWatch:
    """Watches one run."""

    def __init__(self, duplicate_threshold: int) -> None:
        self._threshold = duplicate_threshold
        self._replies: Counter[tuple[str, ...]] = Counter()
        self._nudged = False
        self.ignores_failures = False
        self._recent: deque[tuple[str, str]] = deque(maxlen=WINDOW)

    def needs_nudge(self, reply: Message) -> bool:
        """Whether this is the run's first reply to be repeated up to the threshold."""
        key = (_NOISE.sub("#", reply.content.strip()), *map(_signature, reply.tool_calls))
        self._replies[key] += 1
        if self._nudged or self._replies[key] < self._threshold:
            return False
        self._nudged = True
        return True

    def circling(self, call: ToolCall, result: str, *, failed: bool) -> str | None:
        """Describe the loop that this call completes, if any, and start counting afresh."""
        if failed and self.ignores_failures:
            return None
        latest = (_signature(call), _NOISE.sub("#", result))
        self._recent.append(latest)
        last, calls = list(self._recent)[-4:], [signature for signature, _ in self._recent][-6:]
        # Calls whose results change may be getting somewhere, so they have one more round.
        alternating = (len(last) == 4 and last[:2] == last[2:]) or (
            len(set(calls)) == 2 and calls == calls[:2] * 3
        )
        if self._recent.count(latest) >= SAME_RESULT_LIMIT:
            found = f"The model made the same call {SAME_RESULT_LIMIT} times, with the same result."
        elif alternating:
            found = "The model keeps alternating between the same two calls."
        else:
            return None
        self._recent.clear()
        return found
