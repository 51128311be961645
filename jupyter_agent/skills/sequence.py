"""One pass through a skill's fixed steps."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from ..agent.messages import Message, ToolCall
from .steps import PREVIOUS, Steps


class Sequence:
    def __init__(
        self, steps: Steps, inputs: Mapping[str, Any], variables: Callable[[], Mapping[str, Any]]
    ) -> None:
        """`inputs` have been checked."""
        self._steps, self._inputs, self._variables = steps, inputs, variables
        self._due = deque(steps.due(inputs, variables()))
        self._call_id = ""
        self.size, self.made = len(self._due), 0

    @cached_property
    def _names(self) -> dict[str, str]:
        """Chosen only at the first step, as other calls may have made variables until then."""
        return self._steps.names(self._inputs, self._variables())

    def last_result(self, messages: Iterable[Message]) -> Message | None:
        return next((m for m in messages if m.tool_call_id == self._call_id != ""), None)

    def next_call(self, previous: str = "") -> ToolCall | None:
        if not self._due:
            return None
        step, self._call_id = self._due.popleft(), uuid.uuid4().hex[:9]
        self.made += 1
        values = {PREVIOUS: previous, **self._inputs}
        # Other tools take a column's name as text, even if it is a number.
        if step.tool != "python":
            columns = (name for name, one in self._steps.inputs.items() if one.kind == "column")
            values |= {name: str(values[name]) for name in columns if values[name] is not None}
        return ToolCall(self._call_id, step.tool, step.call(self._names, values))
