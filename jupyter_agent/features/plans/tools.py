"""The tools with which the model makes and revises a plan, and reasons if it has no other way."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from ...agent.events import TextDelta
from ...agent.model import ToolSchema
from ...agent.observations import shorten
from ...agent.plan import ID, MAX_CHARACTERS, Plan, PlanError, Step
from ...agent.tool import Tool, ToolContext, ToolResult

_STATUSES = ("pending", "running", "done", "failed", "skipped")


@dataclass(frozen=True)
class Change:
    """What is left at None stays as it is."""

    id: str | int
    description: str | None = None
    depends_on: list[str | int] | None = None
    tools: list[str] | None = None
    expected: str | None = None
    status: Literal["pending", "running", "done", "failed", "skipped"] | None = None
    result: str | None = None


def plan(steps: list[Change] | None = None, resume: bool = False) -> None:
    """Plan a long task in a few steps, which become headings. The next ready step starts by \
itself. Later, send only what changes: as a step ends, its id, status and result, in the same \
reply as the next step's call. resume takes up an unfinished plan."""


class PlanTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self, revise: Callable[[Sequence[Change], bool], ToolResult]) -> None:
        super().__init__(plan)
        self._revise = revise

    @cached_property
    def schema(self) -> ToolSchema:
        """Written out, because the derived one is thrice as long and has references."""
        text = {"type": "string"}
        texts = {"type": "array", "items": text}
        fields = {"id": text, "description": text, "depends_on": texts, "tools": texts}
        fields |= {"expected": text, "status": text | {"enum": [*_STATUSES]}, "result": text}
        step = {"type": "object", "properties": fields, "required": ["id"]}
        properties = {"steps": {"type": "array", "items": step}, "resume": {"type": "boolean"}}
        return ToolSchema(self.name, self.description, {"type": "object", "properties": properties})

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        try:
            return self._revise(arguments["steps"] or (), arguments["resume"])
        except PlanError as error:
            return ToolResult.said(f"{error} The plan was not changed.", failed=True)


def revised(before: Plan, changes: Sequence[Change]) -> Plan:
    known = {step.id: step for step in before.steps}
    steps = [_changed(known.get(str(c.id), Step(str(c.id))), c) for c in changes]
    if len({step.id for step in steps}) < len(steps):
        raise PlanError("Two steps have the same id.")
    after = before.with_steps(steps)
    for step, change in zip(steps, changes, strict=True):
        if change.status in ("running", "done") and (waiting := after.waits_for(step)):
            raise PlanError(f"Step {step.id} waits for {', '.join(waiting)}, which is not done.")
    return after


def _changed(step: Step, change: Change) -> Step:
    if not re.fullmatch(ID, step.id):
        raise PlanError("An id is a number or one word.")
    if _line(change.description) not in ("", step.description) and change.status is None:
        step = replace(step, status="pending", result="", seconds=0)  # It is another task now.
    depends_on = step.depends_on if change.depends_on is None else map(str, change.depends_on)
    return replace(
        step,
        description=_line(change.description) or step.description,
        depends_on=tuple(depends_on),
        tools=step.tools if change.tools is None else tuple(map(_line, change.tools)),
        expected=_line(change.expected) or step.expected,
        status=change.status or step.status,
        result=_line(shorten(change.result or "", MAX_CHARACTERS)) or step.result,
    )


def _line(text: str | None) -> str:
    return " ".join((text or "").split())


def think(thought: str) -> None:
    """Reason about what you found and what to do next. Nothing runs."""


class ThinkTool(Tool):
    _kind, _is_evidence = "looks", False

    def __init__(self) -> None:
        super().__init__(think)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        context.emit(TextDelta(text=arguments["thought"], reasoning=True))
        return ToolResult.said("Noted.")
