"""The way out for an agent that must call a tool in every reply."""

from ..agent.tool import ToolResult, tool


@tool
def terminate(answer: str) -> ToolResult:
    """End the work and give the user your answer."""
    return ToolResult(answer, ends_run=True)


terminate._kind = "looks"
