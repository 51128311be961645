"""Which cells made a variable, and which depend on it. It runs no cell."""

from collections.abc import Callable, Sequence
from typing import Any

from ..agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ..data.masking import masked
from ..dataflow.cells import source_of
from ..dataflow.why import explain
from ..notebook.metadata import Cell


def why(name: str) -> None:
    """Which cells made or changed a variable, and which depend on it."""


class WhyTool(Tool):
    def __init__(
        self, cells: Callable[[], Sequence[Cell]], with_source: Callable[[], bool]
    ) -> None:
        super().__init__(why)
        self._cells = cells
        self._with_source = with_source

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if not arguments["name"].strip():
            raise BadArgumentsError("name is empty")
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            # Masked first, as a line that is cut short may no longer look like a secret.
            cells = [{**cell, "source": masked(source_of(cell), {})} for cell in self._cells()]
            return ToolResult(explain(cells, arguments["name"], self._with_source()))
