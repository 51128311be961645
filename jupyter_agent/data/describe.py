"""Describing a variable of any kind, without computing, consuming or changing it."""

from collections.abc import Iterator
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from ..base.secrets import is_secret_name, secrets_in
from .arrays import describe_array
from .databases import describe_connection, is_connection
from .databases.catalogue import Wanted
from .description import MAX_PARTS, Description, Part, column_parts, rest_line
from .estimators import describe_estimator
from .frames import describe_frame
from .lazy import describe_lazy
from .lookups import Lookups
from .values import (
    CONTAINERS,
    FEW_VALUES,
    few,
    function_in_short,
    is_a,
    is_scalar,
    listed,
    short,
    type_name,
)

INNER_FRAME_BUDGET = 6000

_TABLES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table",),
    "xarray": ("Dataset",),
    "duckdb": ("DuckDBPyRelation",),
    "dask.dataframe": ("DataFrame",),
    "pyspark.sql": ("DataFrame",),
}


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def holds_tables(value: object) -> bool:
    if type(value).__module__ == "builtins":
        return False
    return is_connection(value) or any(is_a(value, home, *kinds) for home, kinds in _TABLES.items())


def describe(
    name: str, value: Any, lookups: Lookups, wanted: Wanted, items: int = FEW_VALUES
) -> Description:
    """`items` is how many to show of a list, or of a dict's keys."""
    try:
        if head := _plain(name, value, items):
            return Description(head, _frames_in(value))
        return (
            describe_frame(value)
            or describe_array(value)
            or describe_lazy(value, lookups)
            or describe_connection(value, lookups, wanted)
            or describe_estimator(value)
            or Description(type_name(value) + ", an iterator" * issubclass(type(value), Iterator))
        )
    except Exception:  # Any object can fail in any way, and its type is still worth knowing.
        return Description(type(value).__name__)


def _frames_in(value: Any) -> dict[str, Part]:
    """A dict of frames is what a workbook is read into."""
    if type(value) is not dict or not is_frame(next(iter(value.values()), None)):
        return {}
    frames = list(islice(value.values(), MAX_PARTS))

    def say(position: int, deep: bool) -> str:
        found = describe_frame(frames[position])
        if found is None:
            return type_name(frames[position])
        if not deep:
            return f"{found.head}: {listed([*found.parts], 200)}"
        lines = found.lines(found.parts, INNER_FRAME_BUDGET)
        rest = rest_line([name for name in found.parts if name not in lines])
        return "\n  ".join([found.head, *lines.values(), *rest])

    return column_parts(value, say)


def _is_secret(name: str, value: Any) -> bool:
    """Of a text that only has a secret in it, such as an address, the rest is worth showing."""
    if type(value) is int:
        return is_secret_name(name) and value > 999  # A PIN.
    found = secrets_in({name: value})
    return value.strip() in found if type(value) is str else bool(found)


def _plain(name: str, value: Any, items: int) -> str | None:
    kind = type(value).__name__
    if is_scalar(value):
        return kind if _is_secret(name, value) else f"{kind} {short(value)}"
    if type(value) is dict or is_a(value, "collections", "defaultdict", "Counter", "OrderedDict"):
        # Its values are often settings, and some of those are passwords.
        size = dict.__len__(value)
        return f"{kind} of {size:,}" + f", keys {few(dict.keys(value), size, items)}" * bool(size)
    if type(value) in CONTAINERS:
        shown = "" if _is_secret(name, value) or not value else f": {few(value, len(value), items)}"
        return f"{kind} of {len(value):,}{shown}"
    if type(value) is range:
        return repr(value)
    if issubclass(type(value), ModuleType):
        return f"module {object.__getattribute__(value, '__name__')}"
    if issubclass(type(value), type):
        return "class"
    if type(value) is FunctionType:
        return function_in_short(value)
    return None
