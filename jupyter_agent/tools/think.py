"""Room to reason, for a model that has none of its own."""

from typing import Any

from ..agent.events import TextDelta
from ..agent.tool import Tool, ToolContext, ToolResult


def think(thought: str) -> None:
    """Reason about what you found and what to do next. Nothing runs."""


class ThinkTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self) -> None:
        super().__init__(think)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        context.emit(TextDelta(text=arguments["thought"], reasoning=True))
        return ToolResult.said("Noted.")
