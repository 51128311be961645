"""Single values, in a few characters. Imports no library, and calls no unknown `repr`."""

import datetime
import decimal
import inspect
import re
import reprlib
import sys
import uuid
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import PurePath
from types import FunctionType
from typing import Any

from ..base.secrets import Masker

FEW_VALUES = 3
NAMES_BUDGET = 600

SCALARS = (bool, int, float, complex, str, bytes, type(None))
CONTAINERS = (list, tuple, set, frozenset, dict)
_PRINTABLE = (
    datetime.date,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    PurePath,
    uuid.UUID,
)
_MIDNIGHT = re.compile(r"[ T]00:00:00(\.0+)?$")
_MAX_CHARACTERS = 40
_MAX_PARAMETERS = 8


def is_a(value: object, module: str, *classes: str) -> bool:
    # A library that isn't imported has no instances. `isinstance` could wake a lazy proxy.
    if library := sys.modules.get(module):
        for name in classes:
            kind = getattr(library, name, None)
            if isinstance(kind, type) and issubclass(type(value), kind):
                return True
    return False


def is_scalar(value: object) -> bool:
    return type(value) in SCALARS or _is_printable(value) or is_a(value, "numpy", "generic")


def _is_printable(value: object) -> bool:
    """A subclass from elsewhere may print itself in any way."""
    home = type(value).__module__.partition(".")[0]
    is_trusted = home == "pandas" or home in sys.stdlib_module_names
    return is_trusted and issubclass(type(value), _PRINTABLE)


def type_name(value: object) -> str:
    kind = type(value)
    home = kind.__module__.partition(".")[0].lstrip("_")
    return kind.__name__ if home in ("main__", "builtins") else f"{home}.{kind.__name__}"


class _Short(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 2
        self.maxlong = 30

    def repr1(self, x: Any, level: int) -> str:
        if is_a(x, "numpy", "datetime64", "timedelta64"):
            return _MIDNIGHT.sub("", str(x))
        if is_a(x, "numpy", "float32", "float16"):
            x = float(str(x))  # Widening would add digits that were never there.
        elif is_a(x, "numpy", "generic"):
            x = x.item()
        if issubclass(type(x), float):
            return f"{float.__float__(x):.8g}"
        if type(x) is str:
            # Masked first: a password that is cut in two would no longer be recognised.
            text = Masker()(x[:2000])
            return repr(text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS]}...")
        if type(x) is bytes:
            return repr(x[:20]) + ("..." if len(x) > 20 else "")
        if _is_printable(x):
            return _MIDNIGHT.sub("", str(x))[: 2 * _MAX_CHARACTERS]
        if type(x) is dict:  # Its values are often settings, and some of those are passwords.
            return "{" + ", ".join(f"{self.repr1(k, 0)}: ..." for k in islice(x, FEW_VALUES)) + "}"
        if type(x) in (set, frozenset) and x:  # reprlib would sort all of it.
            items = (self.repr1(item, 0) for item in islice(x, FEW_VALUES))
            return "{" + ", ".join(items) + more(len(x)) + "}"
        if type(x) in SCALARS + CONTAINERS:
            return super().repr1(x, level)
        return str(x) if is_a(x, "pandas", "Interval", "Period") else f"<{type(x).__name__}>"


short = _Short().repr


def label(name: object) -> str:
    """A column's name as code would write it, so it is cut much later than a value."""
    if type(name) is tuple:
        return f"({', '.join(map(label, name))})"
    return repr(name[:200]) if type(name) is str else short(name)


def few(values: Iterable[Any], count: int, shown: int = FEW_VALUES) -> str:
    return ", ".join(map(short, islice(values, shown))) + more(count, shown)


def more(count: int, shown: int = FEW_VALUES) -> str:
    return ", ..." if count > shown else ""


def function_in_short(function: FunctionType) -> str:
    """A library's function may have dozens of parameters, which `inspect` gives."""
    parameters = list(inspect.signature(function).parameters)
    first = ", ".join(parameters[:_MAX_PARAMETERS])
    return f"function({first}{more(len(parameters), _MAX_PARAMETERS)})"


def listed(names: Sequence[str], budget: int = NAMES_BUDGET) -> str:
    text = ", ".join(names[:budget])
    if len(text) <= budget:
        return text
    return f"{text[:budget].rpartition(', ')[0]}, ... ({len(names):,} in all)".lstrip(", ")
