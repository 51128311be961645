"""The signature, docs and source of a function, a class or a module, as it is installed.

The object is found by its dotted name. Nothing is evaluated on the way, and no property is run.
"""

import builtins
import inspect
import sys
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ..base.secrets import masked
from .describe import is_frame
from .values import listed, short

DOCS_BUDGET = 5000
SOURCE_BUDGET = 5000
MEMBERS_BUDGET = 2000

_USUAL_ALIASES = {"pd": "pandas", "np": "numpy", "plt": "matplotlib.pyplot", "sns": "seaborn"}
# Importing these does something.
_PROGRAMS = {"__main__", "antigravity", "this", "idlelib"}
_MISSING = object()


def is_code(value: object) -> bool:
    """By its type alone: `inspect`'s own tests read attributes of the object."""
    kind = type(value)
    if issubclass(kind, type | ModuleType | property):
        return True
    is_wrapper = inspect.getattr_static(value, "__wrapped__", None) is not None
    # An object of a Python class with `__call__`, such as a network, is data rather than code.
    is_compiled = type(inspect.getattr_static(kind, "__call__", None)) is not FunctionType
    return callable(value) and (is_compiled or is_wrapper)


def manual(name: str, value: Any) -> str:
    value = value.fget if isinstance(value, property) and value.fget else value
    is_module = isinstance(value, ModuleType)
    parts = [f"{name}{'' if is_module else _signature(value)}{_origin(value)}"]
    if docs := inspect.getdoc(value):
        parts.append(_start(docs, DOCS_BUDGET))
    if is_module or isinstance(value, type):
        members = [member for member in dir(value) if not member.startswith("_")]
        parts.append(f"Members: {listed(members, MEMBERS_BUDGET)}")
    if not is_module:
        parts.append(_source(value))
    return "\n\n".join(parts)


def is_installed(value: Any) -> bool:
    """Whether this code is a library's own, and not made from the user's, as a partial is."""
    is_plain = inspect.isroutine(value) or issubclass(type(value), type | ModuleType | property)
    value = value.fget if isinstance(value, property) else value
    if not is_plain or not _origin(value):
        return False
    if isinstance(value, ModuleType) or inspect.ismethoddescriptor(value):
        return True
    # A class or a function that a library made on request is not found under its name there.
    home = sys.modules.get(getattr(value, "__module__", None) or "")
    return hasattr(home, getattr(value, "__qualname__", "").partition(".")[0])


def version_of(module: str) -> str:
    """The library and its version, or "" for the user's own code."""
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return f"Python {sys.version_info.major}.{sys.version_info.minor}"
    found = getattr(sys.modules.get(top), "__version__", None)
    return f"{top} {found}" if isinstance(found, str) else ""


def _origin(value: Any) -> str:
    owner = getattr(value, "__objclass__", value)
    home = value.__name__ if isinstance(value, ModuleType) else getattr(owner, "__module__", None)
    version = version_of(home or type(value).__module__)
    return f"  # {version}" if version else ""


class _Verbatim(str):
    def __repr__(self) -> str:
        return self


def _signature(value: Any) -> str:
    """Without annotations, which the source has, and without calling a default's own `repr`."""
    try:
        signature = inspect.signature(value)
    except (TypeError, ValueError):
        return ""
    parameters = [
        p.replace(
            annotation=p.empty,
            default=p.empty if p.default is p.empty else _Verbatim(short(p.default)),
        )
        for p in signature.parameters.values()
    ]
    return str(inspect.Signature(parameters))


def _source(value: Any) -> str:
    try:
        source = inspect.getsource(value)
    except (OSError, TypeError):
        return "Its source isn't available."
    before, _, rest = source.partition('"""')
    docs, closed, after = rest.partition('"""')
    if closed and docs.strip()[:30] in (value.__doc__ or ""):  # They were given above.
        source = before.rstrip().removesuffix("r").rstrip() + after
    if not _origin(value):
        source = masked(source)
    return f"Source:\n{_start(source.rstrip(), SOURCE_BUDGET)}"


def _start(text: str, budget: int) -> str:
    if len(text) <= budget:
        return text
    kept = text[:budget].rpartition("\n")[0]
    return f"{kept}\n[... {len(text) - len(kept):,} more characters]"


class NotFoundError(Exception):
    """Its message suggests similar names."""


def near(name: str, names: Iterable[str]) -> str:
    found = get_close_matches(name, [other for other in names if not other.startswith("_")])
    return f" Did you mean {' or '.join(found)}?" if found else ""


def find(path: list[str], variables: Mapping[str, Any]) -> Any:
    first = path[0]
    value = variables.get(first, vars(builtins).get(first, _MISSING))
    if value is _MISSING:
        value = _module(_USUAL_ALIASES.get(first, first))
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
    is_from_class = found is inspect.getattr_static(type(owner), name, _MISSING)
    # The class gives a method or a property itself, and the class of an accessor such as `.str`.
    return getattr(type(owner), name, found) if is_from_class else found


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
    if any(_is_users_file(Path(place)) for place in places):
        raise NotFoundError(
            f"{name} is in the working folder, and importing it would run it. "
            "If that is wanted, import it in a cell first."
        )
    return import_module(name)


def _is_users_file(path: Path) -> bool:
    """The environment itself is often inside the working folder."""
    homes = (sys.prefix, sys.base_prefix)
    is_installed = "site-packages" in path.parts or any(map(path.is_relative_to, homes))
    return not is_installed and path.is_relative_to(Path.cwd())
