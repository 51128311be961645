"""Following a dotted name to its object. Nothing is evaluated, and no property is run."""

import builtins
import inspect
import sys
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from .describe import is_frame
from .manual import version_of

_HABITS = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot", "sns": "seaborn"}
# Importing these does something.
_PROGRAMS = {"__main__", "antigravity", "this", "idlelib"}
_MISSING = object()


class NotFoundError(Exception):
    """Says what there is instead."""


def near(name: str, names: Iterable[str]) -> str:
    found = get_close_matches(name, [other for other in names if not other.startswith("_")])
    return f" Did you mean {' or '.join(found)}?" if found else ""


def find(path: list[str], variables: Mapping[str, Any]) -> Any:
    first = path[0]
    value = variables.get(first, vars(builtins).get(first, _MISSING))
    if value is _MISSING:
        value = _module(_HABITS.get(first, first))
    if value is _MISSING:
        raise NotFoundError(
            f"There is no variable, file or installed module {first}.{near(first, variables)}"
        )
    for position, name in enumerate(path[1:], 1):
        owner, value = value, _member(value, name)
        if value is _MISSING:
            is_module = issubclass(type(owner), ModuleType)
            kind = owner if is_module or issubclass(type(owner), type) else type(owner)
            version = version_of(kind.__name__ if is_module else kind.__module__)
            raise NotFoundError(
                f"{'.'.join(path[:position])} has no {name}{f' in {version}' if version else ''}."
                f"{near(name, dir(kind))}"
            )
    return value


def _member(owner: Any, name: str) -> Any:
    if issubclass(type(owner), ModuleType):
        found = getattr(owner, name, _MISSING)
        return _module(f"{owner.__name__}.{name}") if found is _MISSING else found
    if issubclass(type(owner), type):
        return getattr(owner, name, _MISSING)
    if (type(owner) is dict or is_frame(owner)) and name in owner:
        return owner[name]
    found = inspect.getattr_static(owner, name, _MISSING)
    is_the_classes = found is inspect.getattr_static(type(owner), name, _MISSING)
    # The class gives a method or a property itself, and the class of an accessor such as `.str`.
    return getattr(type(owner), name, found) if is_the_classes else found


def _module(name: str) -> Any:
    if name in sys.modules and name != "__main__":
        return sys.modules[name]
    try:
        spec = None if _PROGRAMS & set(name.split(".")) else find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return _MISSING
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    if any(_is_the_users(Path(place)) for place in places):
        raise NotFoundError(
            f"{name} is in the working folder, and importing it would run it. "
            "If that is wanted, import it in a cell first."
        )
    return import_module(name)


def _is_the_users(path: Path) -> bool:
    """The environment itself is often inside the working folder."""
    homes = (sys.prefix, sys.base_prefix)
    is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, homes))
    return not is_installed and path.is_relative_to(Path.cwd())
