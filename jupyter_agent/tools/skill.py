"""The tool that lists skills, starts one, and reads its files. `skills/kit.py` does the work."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..agent.model import ToolSchema
from ..agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult

Answer = Callable[[str, dict[str, Any] | None, str, int], ToolResult]


def skill(
    name: str = "", inputs: dict[str, Any] | str | None = None, file: str = "", part: int = 1
) -> None:
    """Follow a skill (a saved procedure), or read its bundled file. No name lists the skills."""


class SkillTool(Tool):
    # Each of a skill's steps is a call of its own, and is approved as that.
    _kind, _is_evidence = "looks", False

    def __init__(self, answer: Answer) -> None:
        super().__init__(skill)
        self._answer = answer

    @cached_property
    def schema(self) -> ToolSchema:
        """Not every provider lets a schema have an object with any keys, so it asks for text."""
        schema = super().schema
        inputs = {"inputs": {"type": "string", "description": "A JSON object."}}
        properties = schema.parameters["properties"] | inputs
        return replace(schema, parameters={**schema.parameters, "properties": properties})

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        name, file = arguments["name"].strip(), arguments["file"].strip()
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            return self._answer(name, _as_object(arguments["inputs"]), file, arguments["part"])


def _as_object(inputs: dict[str, Any] | str | None) -> dict[str, Any] | None:
    try:
        given = json.loads(inputs or "null", strict=False) if isinstance(inputs, str) else inputs
    except ValueError:
        given = inputs
    if given is not None and not isinstance(given, dict):
        raise BadArgumentsError('inputs must be a JSON object, such as {"data": "df"}')
    return given
