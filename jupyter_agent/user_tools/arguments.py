"""One argument of a user's tool: a value that the model writes, or a variable that it names."""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_type_hints

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError

from ..agent.tool import BadArgumentsError
from ..data.values import is_a, is_scalar, listed

_UNSUITED = (PydanticUserError, TypeError, NameError)


@dataclass(frozen=True)
class Variable:
    name: str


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
        self._hint, self._adapter = hint, _adapter_for(hint)
        self._label = re.sub(r"\b(\w+\.)+", "", inspect.formatannotation(hint))
        try:
            self.schema: dict[str, Any] = TypeAdapter(hint).json_schema()
            self._takes_json = True
        except _UNSUITED:
            self.schema, self._takes_json = {"type": "string"}, False
            description = f"The name of a variable: {self._label}. {description}".strip()
        self.schema |= {"description": description} if description else {}
        if parameter.default and type(parameter.default) in (bool, int, float, str):
            self.schema["default"] = parameter.default

    def read(self, given: Any, variables: Mapping[str, Any]) -> Any:
        """The checked value, or the `Variable` that holds one. Errors quote no variable's value."""
        name = given.removeprefix("$") if isinstance(given, str) else ""
        value = variables.get(name)
        is_table = self._hint is Any and not is_scalar(value)
        if name in variables and (name != given or is_table):
            return self._variable(name, value)
        fault = "name a variable"
        if self._takes_json or given is None:
            try:
                return self._adapter.validate_json(json.dumps(given))
            except ValidationError as error:
                faults = (" ".join([*map(str, e["loc"]), e["msg"]]) for e in error.errors()[:5])
                fault = "; ".join(faults)
        if name in variables:
            return self._variable(name, value)
        suited = [known for known, held in variables.items() if name and self._fits(held)]
        offer = f" (these would do: {listed(suited)})" if suited else ""
        raise BadArgumentsError(f"{self.name}: {fault}{offer}")

    def _variable(self, name: str, value: Any) -> Variable:
        if not self._fits(value):
            kind = type(value).__name__
            raise BadArgumentsError(f"{self.name} must be {self._label}, and {name} is {kind}")
        return Variable(name)

    def _fits(self, value: Any) -> bool:
        with suppress(Exception):
            value = value.item() if is_a(value, "numpy", "generic") else value
            self._adapter.validate_python(value, strict=True)
            return True
        return False


def _adapter_for(hint: Any) -> TypeAdapter[Any]:
    # Records have a config of their own, and refuse another.
    for config in (ConfigDict(arbitrary_types_allowed=True), None):
        with suppress(Exception):
            return TypeAdapter(hint, config=config)
    return TypeAdapter(Any)
