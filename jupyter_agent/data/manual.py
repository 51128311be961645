"""The signature, docs and source of a function, a class or a module, as it is installed."""

import inspect
import sys
from types import FunctionType, ModuleType
from typing import Any

from ..secrets import masked
from .values import listed, short

DOCS_BUDGET = 5000
SOURCE_BUDGET = 5000
MEMBERS_BUDGET = 2000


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


class _Shown(str):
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
            default=p.empty if p.default is p.empty else _Shown(short(p.default)),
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
