"""A call of a user's tool as a cell, which leaves its result in a variable."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...agent.events import Notice
from ...agent.model import FunctionSchema, ToolSchema
from ...agent.observations import shorten
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult, parse_object
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import Steps
from ...code.writing import NoCodeError, ValueWriter, call_code, free_name
from .registry import from_packages, users_tools

if TYPE_CHECKING:
    from .arguments import Argument

# A result is for the next tool or step, so the model sees only enough to know what it is.
SHOWN_CHARACTERS = 2000

Namespace = Callable[[], Mapping[str, Any]]


class UsersTools(Kit):
    def __init__(self, steps: Steps, namespace: Namespace) -> None:
        self._steps, self._namespace = steps, namespace
        self._known: dict[Tool, CellCall] = {}
        self._is_screened = False
        self._reported: set[str] = set()

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        for fault in set(from_packages()[1]) - self._reported:
            self._reported.add(fault)
            run.emit(Notice(text=fault))
        if self._is_screened != (run.settings.privacy == "schema"):
            self._known, self._is_screened = {}, not self._is_screened
        return self.known_tools()

    def known_faults(self) -> Iterable[str]:
        return from_packages()[1]

    def close(self) -> None:
        with ExitStack() as cleanups:
            for call in self._known.values():
                cleanups.callback(call.cleanup)

    def known_tools(self) -> list[Tool]:
        self._known = {
            found: self._known.get(found)
            or CellCall(found, self._steps, self._namespace, self._is_screened)
            for found in users_tools(self._namespace())
        }
        return list({call.name: call for call in self._known.values()}.values())


class CellCall(Tool):
    _kind, _is_evidence = "steps", False

    def __init__(self, tool: Tool, steps: Steps, namespace: Namespace, is_screened: bool) -> None:
        """If it `is_screened`, defaults aren't sent: one may have been taken from the data."""
        super().__init__(
            tool.function, name=tool.name, description=tool.description, cleanup=tool.cleanup
        )
        self._tool, self._steps, self._namespace = tool, steps, namespace
        self._is_screened = is_screened

    @cached_property
    def _documented(self) -> tuple[str, dict[str, str]]:
        """The description without its section on the arguments, and what that says of each."""
        from docstring_parser import ParseError, parse

        try:
            found = parse(self.description)
        except (ParseError, IndexError):
            return self.description, {}
        about = {p.arg_name: " ".join((p.description or "").split()) for p in found.params}
        returns = found.returns and found.returns.description
        parts = [found.description or "", f"Returns: {returns}" if returns else ""]
        return "\n".join(filter(None, map(str.strip, parts))) if about else self.description, about

    @cached_property
    def _takes(self) -> dict[str, "Argument"]:
        from .arguments import Argument, hint_of

        about = self._documented[1]
        return {
            p.name: Argument(p, hint_of(self.function, p.annotation), about.get(p.name, ""))
            for p in self._parameters
        }

    @cached_property
    def schema(self) -> ToolSchema:
        properties = {name: dict(argument.schema) for name, argument in self._takes.items()}
        for name, argument in () if self._is_screened else self._takes.items():
            properties[name] |= {"default": argument.default} if argument.default else {}
        shared = {k: v for part in properties.values() for k, v in part.pop("$defs", {}).items()}
        required = [name for name, argument in self._takes.items() if argument.is_required]
        parameters = {"type": "object", "properties": properties}
        parameters |= {k: v for k, v in (("required", required), ("$defs", shared)) if v}
        return FunctionSchema(self.name, self._documented[0], parameters)

    def _parse(self, arguments: str) -> dict[str, Any]:
        given, takes = parse_object(arguments), self._takes
        if unknown := [name for name in given if name not in takes]:
            raise BadArgumentsError(
                f"it has no {unknown[0]}; it takes {', '.join(takes) or 'none'}"
            )
        if missing := [name for name in takes if takes[name].is_required and name not in given]:
            raise BadArgumentsError(f"{', '.join(missing)} must be given")
        variables = {n: v for n, v in self._namespace().items() if not n.startswith("_")}
        return {name: takes[name].read(given[name], variables) for name in takes if name in given}

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        try:
            code, name = self._code(arguments)
        except NoCodeError:
            return self._without_cell(arguments, context)
        _, result = self._steps.run(code, context)
        if result.failed or result.was_edited or not name:
            return result
        is_text = isinstance(self._namespace().get(name), str)
        shown = result.text if is_text else shorten(result.text, SHOWN_CHARACTERS)
        kept = f'The result is in {name}. Pass "${name}" to a tool, or use it in code.'
        return replace(result, text=f"{shown}\n{kept}", safe=kept)

    def _code(self, arguments: dict[str, Any]) -> tuple[str, str]:
        """The cell, and the variable that it makes, if any."""
        from .arguments import Variable

        namespace = self._namespace()
        writer = ValueWriter(namespace)
        try:
            function = writer.name(self.function)
        except NoCodeError:
            function = writer.name(self._tool)
        words = [
            f"{name}={value.code}" if isinstance(value, Variable) else writer.argument(name, value)
            for name, value in arguments.items()
        ]
        if getattr(self.function, "__annotations__", {}).get("return", "") in (None, "None"):
            return writer.cell(call_code(function, words)), ""
        stem = re.sub(r"^(?=\d)|^_+", "x", self.name.replace("-", "_")) + "_result"
        name = free_name(stem, namespace)
        return writer.cell(call_code(f"{name} = {function}", words), name), name

    def _without_cell(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        from .arguments import Variable

        if context.approvals:
            decision = context.approvals.of_call(self.name, repr(arguments), is_step=True)
            if decision.refusal:
                return ToolResult.said(f"{decision.refusal} Nothing ran.", failed=True)
            if decision.edited:
                told = ToolResult.said("Nothing ran. Call it again in that way.", failed=True)
                return told.as_edited(decision.edited)
        notice = (
            f"No cell can name the tool {self.name}, so its call leaves none and can't be undone. "
            "Define its function at the top level of a cell or a module."
        )
        context.emit(Notice(text=notice))
        values = {
            name: value.value if isinstance(value, Variable) else value
            for name, value in arguments.items()
        }
        return super()._invoke(values, context)
