"""The data-analysis agent's side of `schema`: what it says of calls, and how it answers."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ...agent.events import Event
from ...agent.gate import visible
from ...agent.messages import Memory, ToolCall, said
from ...agent.model import Request
from ...agent.observations import plain
from ...agent.tool import ToolResult
from ...base.metadata import Cell
from .references import Filled, fill_in
from .screen import INSTRUCTIONS, Kernel, Screen

# The first such line, as a later one may be part of the message.
_ERROR_TYPE = re.compile(r"(?m)^[A-Z]\w*(?:Error|Exception)\b")


class Privacy:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel, self._screen, self._memory = kernel, Screen(kernel), Memory()
        #: Set during a run that may send no data value.
        self.screen: Screen | None = None
        #: What stands in the last answer for its references.
        self.filled: list[Filled] = []

    def copy(self) -> "Privacy":
        double = copy.copy(self)
        double._screen = self._screen.copy()
        return double

    def serving(self, memory: Memory) -> "Privacy":
        """For a sub-agent, in the same run and behind the same screen."""
        twin = copy.copy(self)
        twin._memory = memory
        return twin

    def begin(self, level: str, memory: Memory, cells: Sequence[Cell], prompt: str) -> None:
        self._memory, self.filled = memory, []
        self.screen = self._screen if level == "schema" else None
        if self.screen:
            self.screen.hear([said("user", prompt)])
            self.screen.begin_request(cells)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """The columns of the files that are read meanwhile are names."""
        before = self._kernel.variables()
        yield
        if self.screen:
            self.screen.after_load(before)

    def cells(self, cells: Sequence[Cell]) -> Sequence[Cell]:
        """The very same object where nothing has to be left out."""
        if not self.screen:
            return cells
        errors = {cell["id"]: _ERROR_TYPE.findall(plain(cell.get("error", ""))) for cell in cells}
        return [c | {"error": "".join(errors[c["id"]][:1])} for c in self.screen.cells(cells)]

    def instructed(self, request: Request) -> Request:
        if not self.screen:
            return request
        first, *rest = request.messages
        if first.role != "system":
            return replace(request, messages=[said("system", INSTRUCTIONS), first, *rest])
        return replace(
            request, messages=[said("system", f"{first.content}\n{INSTRUCTIONS}"), *rest]
        )

    def call(
        self, call: ToolCall, run: Callable[[], ToolResult], events: list[Event]
    ) -> ToolResult:
        """`events` is the run's record, which `run` adds to."""
        if not self.screen:
            return run()
        self.screen.hear(visible(self._memory.messages[-1:], "schema"))
        first, before = len(events), self._kernel.variables()
        result = run()
        # A skill's step was not written by a model that saw no value, so it can't be quoted.
        is_models = any(call in m.tool_calls and m.safe is not None for m in self._memory.messages)
        quotable = call if is_models else replace(call, arguments="{}")
        lines = self.screen.after_call(quotable, events[first:], before)
        if result.safe is None and not lines:
            return result
        return replace(result, safe="\n".join(filter(None, [*lines, result.safe])) or "(no output)")

    def bad_references(self, answer: str) -> str:
        """What to tell the model, if its answer can't be filled in."""
        faults = fill_in(answer, self._kernel.variables()).faults if self._fills(answer) else []
        advice = "These references can't be filled in. Mend them, and give the whole answer again."
        return "\n".join([advice, *faults]) if faults else ""

    def filled_in(self, answer: str) -> str:
        if not self._fills(answer):
            return answer
        found = fill_in(answer, self._kernel.variables())
        self.filled = found.filled
        return found.text

    def _fills(self, answer: str) -> bool:
        """After a change of level, a model goes on writing as it sees that it did."""
        if "{{" not in answer:
            return False
        earlier = (m for m in self._memory.messages if m.privacy == "schema")
        return bool(self.screen) or any("{{" in (message.safe or "") for message in earlier)
