"""Which cells made a variable, and which depend on it. It runs no cell."""

from collections.abc import Callable
from typing import Any

from ..agent.tool import BadArgumentsError, ToolContext, ToolResult
from ..secrets import masked
from .cells import CellTool, Notebook


def why(name: str) -> None:
    """Which cells made or changed a variable, and which depend on it."""


class WhyTool(CellTool):
    _kind, _is_evidence = "looks", False

    def __init__(self, notebook: Callable[[], Notebook]) -> None:
        super().__init__(why, notebook)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from ..dataflow.why import explain

        if not arguments["name"].strip():
            raise BadArgumentsError("name is empty")
        # Masked first, as a line that is cut short may no longer look like a secret.
        cells = [cell | {"source": masked(cell["source"])} for cell in self._cells(context)]
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            text, safe = (explain(cells, arguments["name"], shown) for shown in (True, False))
        return ToolResult(text, safe=safe)
