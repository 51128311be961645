"""The tool that fetches the others, so that a request carries only the schemas in use."""

from collections.abc import Iterable

from ..agent.model import ToolSchema
from ..agent.tool import Tool, ToolResult


class MoreTools(Tool):
    _kind, _is_evidence, _is_everyday = "looks", False, True

    def __init__(self, names: Iterable[str]) -> None:
        self._held = list(names)
        self._fetched: set[str] = set()
        self._offer = f"Get one of: {', '.join(self._held)}."
        super().__init__(self._fetch, name="more_tools", description=self._offer)

    def hold(self, names: Iterable[str]) -> None:
        self._held = list(names)
        self.description = self._offer = f"Get one of: {', '.join(self._held)}."
        self.__dict__.pop("schema", None)

    def offered(self, tools: Iterable[Tool], called: Iterable[str]) -> list[ToolSchema]:
        """A tool also counts as fetched once it was `called` by its name alone."""
        self._fetched.update(called)
        return [t.schema for t in tools if t.name not in self._held or t.name in self._fetched]

    def copy(self) -> "MoreTools":
        double = MoreTools(self._held)
        double._fetched = set(self._fetched)
        return double

    def cleanup(self) -> None:
        self._fetched.clear()

    def _fetch(self, name: str) -> ToolResult:
        found = [held for held in self._held if held in name]
        if not found:
            return ToolResult.said(self._offer, failed=True)
        self._fetched.update(found)
        return ToolResult.said(f"You can now call {', '.join(found)}.")
