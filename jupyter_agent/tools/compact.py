"""The model's way to ask for room. The loop offers it once the window is crowded, and does it."""

from ..agent.tool import tool


@tool
def compact(summary: str) -> None:
    """Free up context. Earlier messages give way to your summary of what you still need."""
