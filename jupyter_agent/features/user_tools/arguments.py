"""One argument of a user's tool: a value that the model writes, or a variable that it names."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from ...agent.tool import BadArgumentsError
from ...data.values import is_a, listed

_UNSUITED = (PydanticUserError, TypeError, NameError)
_UNTYPED = 'A value, or "$name" for a variable.'


@dataclass(frozen=True)
class Variable:
    """Or a list of them."""

    code: str
    value: Any


def hint_of(function: Callable[..., Any], annotation: object) -> Any:
    """One at a time, so that a name that only type checkers know doesn't spoil the others."""
    if annotation is inspect.Parameter.empty:
        return Any
    holder = type("Holder", (), {"__annotations__": {"it": annotation}})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return get_type_hints(holder, names, {}, include_extras=True)["it"]
    except Exception:
        return Any


class Argument:
    def __init__(self, parameter: inspect.Parameter, hint: Any, description: str) -> None:
        self.name, self.is_required = parameter.name, parameter.default is parameter.empty
        self._adapter = _adapter_for(hint)
        self._label = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(hint))
        # Such as pandas' Timestamp, which pydantic doesn't know.
        moments = [kind for kind in (hint, *get_args(hint)) if _is_moment(kind)]
        self._moment = next(iter(moments), None) if get_origin(hint) is not list else None
        try:
            self.schema: dict[str, Any] = TypeAdapter(hint).json_schema()
            self._takes_json, how = True, _UNTYPED if hint is Any else ""
        except _UNSUITED:
            text = {"type": "string"}
            self.schema = {"type": "array", "items": text} if get_origin(hint) is list else text
            self._takes_json = False
            how = "An ISO date." if self._moment else f"The name of a variable: {self._label}."
        if words := f"{how} {description}".strip():
            self.schema["description"] = words
        is_plain = type(parameter.default) in (bool, int, float, str)
        self.default = parameter.default if is_plain else None

    def read(self, given: Any, variables: Mapping[str, Any]) -> Any:
        """The checked value, or the `Variable` that holds one. Errors quote no variable's value."""
        named = _named(given, variables)
        if named and all(word.startswith("$") for word in _as_list(given)):
            return self._checked(named)
        fault = "name a variable"
        if self._takes_json or given is None:
            try:
                return self._adapter.validate_json(json.dumps(given))
            except ValidationError as error:
                faults = (" ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:5])
                fault = "; ".join(faults)
        if named:
            return self._checked(named)
        if self._moment:
            with suppress(ValueError, TypeError):
                return self._moment.fromisoformat(given)
        suited = [name for name, held in variables.items() if self._fits(held)]
        offer = f" (these would do: {listed(suited)})" if suited and isinstance(given, str) else ""
        raise BadArgumentsError(f"{self.name}: {fault}{offer}")

    def _checked(self, named: Variable) -> Variable:
        if not self._fits(named.value):
            kind = type(named.value).__name__
            raise BadArgumentsError(
                f"{self.name} must be {self._label}, and {named.code} is {kind}"
            )
        return named

    def _fits(self, value: Any) -> bool:
        with suppress(Exception):
            value = value.item() if is_a(value, "numpy", "generic") else value
            self._adapter.validate_python(value, strict=True)
            return True
        return False


def _as_list(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _named(given: Any, variables: Mapping[str, Any]) -> Variable | None:
    names = [word.removeprefix("$") if isinstance(word, str) else "" for word in _as_list(given)]
    if not names or not all(name in variables for name in names):
        return None
    if isinstance(given, list):
        return Variable(f"[{', '.join(names)}]", [variables[name] for name in names])
    return Variable(names[0], variables[names[0]])


def _is_moment(kind: Any) -> bool:
    return type(kind) is type and issubclass(kind, datetime) and kind is not datetime


def _adapter_for(hint: Any) -> TypeAdapter[Any]:
    # Records have a config of their own, and refuse another.
    for config in (ConfigDict(arbitrary_types_allowed=True), None):
        with suppress(Exception):
            return TypeAdapter(hint, config=config)
    return TypeAdapter(Any)
