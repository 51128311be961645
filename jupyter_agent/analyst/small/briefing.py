"""What a small model is told of the kernel. Each line costs it time, and may distract it."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any

from ...agent.messages import Message, code_in
from ...agent.model import ToolSchema
from ...agent.observations import plain, shorten
from ...base.markdown import fenced
from ...base.metadata import Cell
from ...code.source import UNPARSABLE, find_all
from ...data.describe import is_frame
from ...data.variable_news import was_described

OUTPUT_CHARACTERS = 300
_MADE_BY_A_CHART = re.compile(r"(chart_(data|rows|span)|prepared|fetched)(_\d+)?")


def names_made_by(messages: Iterable[Message]) -> set[str]:
    """The variables that the model's own code has set."""
    names = set()
    for call in (call for message in messages for call in message.tool_calls):
        with suppress(*UNPARSABLE):
            found = find_all(ast.parse(code_in(call)), ast.Name)
            names |= {name.id for name in found if isinstance(name.ctx, ast.Store)}
    return names


def worth_describing(
    variables: Mapping[str, Any], messages: Iterable[Message], known: Mapping[str, str]
) -> set[str]:
    """The user's variables, and those of the model's own frames that have new columns."""
    own = names_made_by(messages)
    chosen = {
        name: value
        for name, value in variables.items()
        if was_described(name, known)
        or not (name in own or _is_imported(value) or _MADE_BY_A_CHART.fullmatch(name))
    }
    columns = {column for value in chosen.values() if is_frame(value) for column in value.columns}
    for name, value in variables.items():
        if name in own and is_frame(value) and not columns.issuperset(value.columns):
            chosen[name] = value
    return set(chosen)


def _is_imported(value: object) -> bool:
    is_definition = isinstance(value, FunctionType | type)
    return isinstance(value, ModuleType) or (is_definition and value.__module__ != "__main__")


def cell_in_full(cell: Cell) -> str:
    """In a fence and with no heading, or the model copies the heading into its code."""
    code = fenced(cell["source"], "python")
    if error := plain(cell.get("error", "")).strip().rpartition("\n")[2]:
        return f"{code}\nIt fails with {shorten(error, OUTPUT_CHARACTERS)}"
    output = shorten(cell.get("output", ""), OUTPUT_CHARACTERS).strip()
    return f"{code}\nIts output:\n{output}" if output else code


def functions(tools: Iterable[ToolSchema]) -> list[str]:
    """The user's tools. They go with each request, as the model overlooks them further up."""
    lines = [
        f"{tool.name}({', '.join(_parameters(tool))}): {' '.join(tool.description.split())}"
        for tool in tools
    ]
    return ["\n".join(["Call these functions where they fit:", *lines])] if lines else []


def _parameters(tool: ToolSchema) -> list[str]:
    return [
        f"{name}={'|'.join(map(repr, schema['enum']))}" if "enum" in schema else name
        for name, schema in tool.parameters.get("properties", {}).items()
    ]
