"""One pass through a skill's fixed steps."""

import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

from ..agent.messages import Message, ToolCall
from .steps import PREVIOUS, Steps


class Sequence:
    def __init__(self, steps: Steps, inputs: Mapping[str, Any], taken: Mapping[str, Any]) -> None:
        """`inputs` are checked, and `taken` are the kernel's variables."""
        self._due = deque(steps.due(inputs, taken))
        self._names = steps.names(inputs, taken)
        self._values = {n: v for n, v in inputs.items() if n not in self._names}
        self._call_id = ""
        self.size, self.made = len(self._due), 0

    def last_result(self, messages: Iterable[Message]) -> Message | None:
        return next((m for m in messages if m.tool_call_id == self._call_id != ""), None)

    def next_call(self, previous: str = "") -> ToolCall | None:
        if not self._due:
            return None
        step, self._call_id = self._due.popleft(), uuid.uuid4().hex[:9]
        self.made += 1
        values = {PREVIOUS: previous} | self._values
        return ToolCall(self._call_id, step.tool, step.call(self._names, values))
