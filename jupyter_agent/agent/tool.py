"""Tools: plain functions whose signatures tell the model how to call them."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

from ..base.errors import UsageError
from .approvals import Approvals
from .events import Event
from .interrupts import Interrupts
from .model import ToolSchema
from .options import NotebookContext

if TYPE_CHECKING:
    from pydantic import BaseModel

Kind = Literal["acts", "steps", "looks"]
_PLAIN = {str: "string", int: "integer", bool: "boolean"}


class Switches:
    """The tools that the user has switched off, by patterns that hold for later tools too."""

    def __init__(self) -> None:
        self._is_on: dict[str, bool] = {}

    def set(self, pattern: str, *, on: bool) -> None:
        self._is_on.pop(pattern, None)  # The last one that fits decides.
        self._is_on[pattern] = on

    def is_on(self, name: str) -> bool:
        return next((on for p, on in reversed(self._is_on.items()) if fnmatchcase(name, p)), True)


class BadArgumentsError(Exception):
    """A mistake in a call, which the model can correct."""


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool = False
    images: tuple[bytes, ...] = ()
    ends_run: bool = False
    #: What may be sent in place of `text` where no data value may. With None, nothing is.
    safe: str | None = None
    #: What ran was the user's version of the code.
    was_edited: bool = False
    #: What takes the place of `text` once that is out of date. See `compaction.py`.
    afterwards: str | None = None
    #: The call named no tool, or its arguments were unusable.
    is_malformed: bool = False

    @classmethod
    def said(cls, text: str, *, failed: bool = False) -> "ToolResult":
        """In our own words or the user's, which every privacy level sends."""
        return cls(text, failed=failed, safe=text)

    @classmethod
    def malformed(cls, text: str) -> "ToolResult":
        return cls(text, failed=True, safe=text, is_malformed=True)

    def as_edited(self, edited: str) -> "ToolResult":
        """The user edited the call. The edit may hold values, so `safe` doesn't quote it."""
        text = f"The user changed it to:\n{edited}\n\n{self.text}"
        safe = "The result is withheld." if self.safe is None else self.safe
        return replace(self, text=text, safe=f"The user changed it.\n{safe}", was_edited=True)


@dataclass(frozen=True)
class ToolContext:
    """What a built-in tool needs from the run that calls it."""

    emit: Callable[[Event], None]
    interrupts: Interrupts
    timeout: float
    #: None for the user's own commands, which need no approval.
    approvals: Approvals | None = None
    #: The name that the model called.
    tool: str = ""
    notebook: NotebookContext = field(default_factory=NotebookContext)
    #: Whether steps are checked for the silent mistakes of an analysis.
    checks: bool = False
    #: Set where no data value may be sent. It says whether a column's name may be.
    may_name: Callable[[str], bool] | None = None


class Tool:
    """A function that the model can call.

    The name, description and schema come from the function's name, docstring and signature.
    `cleanup` is called when an agent that holds the tool is reset.
    """

    # For approvals: it "acts" as a whole, asks about each of its own "steps", or only "looks".
    _kind: Kind = "acts"
    # Whether numbers in its results were computed, and aren't in its steps' outputs already.
    _is_evidence = True
    # Whether every request carries its schema. Others are sent once the task calls for them.
    _is_everyday = False
    # Whether the model is to hear nothing of its steps but its result.
    _hides_steps = False

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        description: str | None = None,
        cleanup: Callable[[], None] | None = None,
    ) -> None:
        self.function = function
        self.name = name or str(getattr(function, "__name__", ""))
        self.description = description or inspect.getdoc(function) or ""
        self._cleanup = cleanup
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise UsageError(
                f"{self.name!r} can't name a tool. "
                "Pass a name of up to 64 letters, digits, '_' and '-'."
            )
        if inspect.iscoroutinefunction(function):
            raise UsageError(f"The tool {self.name} is async. Wrap it in a plain function.")
        self._parameters = inspect.signature(function).parameters.values()
        if any(p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in self._parameters):
            raise UsageError(
                f"The model passes arguments by name, so {self.name} can't take *args, "
                "**kwargs or positional-only ones. Wrap it in a function that names each."
            )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    @property
    def _is_ours(self) -> bool:
        return str(getattr(self.function, "__module__", "")).startswith("jupyter_agent.")

    def cleanup(self) -> None:
        if self._cleanup:
            self._cleanup()

    @cached_property
    def schema(self) -> ToolSchema:
        parameters = self._plain_parameters() or self._parameters_by_pydantic()
        # Empty defaults say nothing, and each request pays for every character.
        for part in parameters["properties"].values():
            if "default" in part and not part["default"]:
                del part["default"]
        return ToolSchema(self.name, self.description, parameters)

    def _plain_parameters(self) -> dict[str, Any] | None:
        """The everyday tools have these, so the first request needn't wait for pydantic to load."""
        if not (self._is_ours and all(p.annotation in _PLAIN for p in self._parameters)):
            return None
        properties = {
            p.name: ({} if p.default is p.empty else {"default": p.default})
            | {"type": _PLAIN[p.annotation]}
            for p in self._parameters
        }
        required = [p.name for p in self._parameters if p.default is p.empty]
        listed = {"required": required} if required else {}
        return {"properties": properties, **listed, "type": "object"}

    def _parameters_by_pydantic(self) -> dict[str, Any]:
        from pydantic import PydanticUserError

        try:
            parameters = self._arguments.model_json_schema()
        except (PydanticUserError, NameError) as error:
            raise UsageError(
                f"The tool {self.name} has an argument that JSON can't carry: "
                f"{str(error).splitlines()[0].split('. ')[0]}. "
                "Use str, int, float, bool, lists, dicts, enums or dataclasses."
            ) from None
        for part in (parameters, *parameters["properties"].values()):
            part.pop("title", None)
        parameters.pop("additionalProperties", None)
        return parameters

    @cached_property
    def _arguments(self) -> type["BaseModel"]:
        from pydantic import Field, create_model

        hints = get_type_hints(self.function, include_extras=True)
        # Aliases, because pydantic reserves names such as "schema", "json" and "_private".
        fields: dict[str, Any] = {
            f"argument_{index}": (
                hints.get(p.name, Any),
                Field(... if p.default is p.empty else p.default, alias=p.name),
            )
            for index, p in enumerate(self._parameters)
        }
        return create_model(self.name, __config__={"extra": "forbid"}, **fields)

    def _parse(self, arguments: str) -> dict[str, Any]:
        from pydantic import ValidationError

        given = parse_object(arguments)
        try:
            parsed = self._arguments.model_validate(given)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise BadArgumentsError("; ".join(faults)) from None
        return {p.name: value for p, (_, value) in zip(self._parameters, parsed, strict=True)}

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            return _as_result(self.function(**arguments))


def parse_object(arguments: str) -> dict[str, Any]:
    try:
        # Not strict: models put raw line breaks inside strings.
        given = json.loads(arguments or "{}", strict=False)
    except ValueError as error:
        raise BadArgumentsError(f"they are not valid JSON ({error})") from None
    if not isinstance(given, dict):
        raise BadArgumentsError("they must be a JSON object")
    return given


def _as_result(value: object) -> ToolResult:
    if isinstance(value, ToolResult):
        return value
    if png := getattr(value, "_repr_png_", lambda: None)():
        return ToolResult("[image]", images=(png[0] if isinstance(png, tuple) else png,))
    return ToolResult("Done." if value is None else str(value))


def tool(function: Callable[..., Any]) -> Tool:
    """Make a function a tool. It can still be called as before."""
    return Tool(function)


def built_in(
    method: Callable[..., ToolResult], name: str, kind: Kind, *, is_evidence: bool
) -> Tool:
    made = Tool(method, name=name)
    made._kind, made._is_evidence = kind, is_evidence
    return made


def as_tool(item: Tool | Callable[..., Any]) -> Tool:
    return item if isinstance(item, Tool) else Tool(item)


class ToolCollection:
    """An agent's tools, by name. Adding one with a name in use replaces the earlier one."""

    def __init__(self, tools: Iterable[Tool | Callable[..., Any]] = ()) -> None:
        self._tools: dict[str, Tool] = {}
        for item in tools:
            self.add(item)

    def add(self, item: Tool | Callable[..., Any]) -> None:
        added = as_tool(item)
        self._tools[added.name] = added

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __len__(self) -> int:
        return len(self._tools)
