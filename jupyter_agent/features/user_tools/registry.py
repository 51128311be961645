"""Where the user's tools come from: `add_tool`, their variables, and packages."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, TypeVar

from ...agent.tool import Tool, as_tool
from ...base.errors import UsageError

ENTRY_POINTS = "jupyter_agent.tools"

F = TypeVar("F", bound=Callable[..., Any])

_added: dict[str, Tool] = {}


def add_tool(function: F, *, name: str | None = None, description: str | None = None) -> F:
    """Let the agent call a function, for as long as the kernel lives. Returns it unchanged.

    The name, description and arguments come from its name, docstring and signature.
    """
    if not callable(function):
        raise UsageError(f"add_tool needs a function, and got a {type(function).__name__}.")
    added = as_tool(function) if not (name or description) else None
    if isinstance(function, Tool) and not added:
        name, description = name or function.name, description or function.description
    inner = function.function if isinstance(function, Tool) else function
    added = added or Tool(inner, name=name, description=description)
    _added[added.name] = added
    return function


def users_tools(namespace: Mapping[str, Any]) -> Iterator[Tool]:
    """Of two with one name, the later counts."""
    yield from from_packages()[0]
    for name, added in _added.items():
        _added[name] = _as_last_defined(added, namespace)
    yield from _added.values()
    # By type, as asking an object for its class may run its code.
    yield from (value for value in namespace.values() if issubclass(type(value), Tool))


def _as_last_defined(added: Tool, namespace: Mapping[str, Any]) -> Tool:
    """The user may have run a changed definition without adding it again."""
    old = added.function
    new = namespace.get(getattr(old, "__qualname__", ""))
    is_anew = inspect.isfunction(old) and inspect.isfunction(new) and new is not old
    if not is_anew or (new.__module__, new.__name__) != (old.__module__, old.__name__):  # type: ignore[union-attr]
        return added
    description = None if added.description == (inspect.getdoc(old) or "") else added.description
    try:
        return Tool(new, name=added.name, description=description)  # type: ignore[arg-type]
    except UsageError:
        return added


@cache
def from_packages() -> tuple[list[Tool], list[str]]:
    """Their tools, and a line on each entry point that is broken."""
    from importlib.metadata import entry_points

    tools, faults = list[Tool](), []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            found = point.load()
            tools += [as_tool(one) for one in (found if isinstance(found, Iterable) else [found])]
        except Exception as error:
            faults.append(
                f"The tools of {point.value} can't be loaded ({type(error).__name__}: {error}). "
                "Upgrade or remove that package."
            )
    return tools, faults
