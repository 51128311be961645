"""Describing a variable by its names, types and shapes alone. No value is ever read."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from ...base.text import counted
from ...data.databases import describe_connection
from ...data.databases.catalogue import Table, Wanted
from ...data.describe import is_frame
from ...data.description import MAX_PARTS, Description, Part
from ...data.lazy import describe_lazy
from ...data.lookups import Lookups
from ...data.values import CONTAINERS, function_in_short, is_a, label, listed, type_name

HIDDEN = "<hidden>"
MAX_INNER_FRAMES = 30

#: Whether a label may be shown.
Shows = Callable[[str], bool]

# What follows may list an enum's categories, or a struct's fields.
_TYPE = re.compile(r"(datetime|timedelta)64\[\w+|[A-Za-z_]\w*")


def structure(
    value: Any, lookups: Lookups, wanted: Wanted, shows: Shows, knows: Shows
) -> Description:
    """`knows` is for labels that are values as a rule: a dict's keys, and the name of a row."""
    try:
        return (
            _in_memory(value, shows, knows)
            or _elsewhere(value, lookups, wanted, shows)
            or _container(value, knows)
            or Description(_other(value))
        )
    except Exception:  # Any object can fail in any way, and its type is still worth knowing.
        return Description(type(value).__name__)


def _type_word(dtype: object) -> str:
    found = _TYPE.match(str(dtype).lstrip("<>|="))
    if not found:
        return ""
    return f"{found[0]}]" if found[1] else found[0]


def _in_memory(value: Any, shows: Shows, knows: Shows) -> Description | None:
    if is_frame(value):
        names = value.columns
        is_numbered = is_a(names, "pandas", "RangeIndex") and (names.start, names.step) == (0, 1)
        columns = zip(map(label, names), value.dtypes, strict=True)
        parts = _columns(columns, (lambda _: True) if is_numbered else shows)
        return Description(f"DataFrame, {_size(value)}{_index(value.index, shows)}", parts)
    if is_a(value, "pandas", "Series"):
        name = "" if value.name is None else f" {_shown(value.name, knows)}"
        index = _index(value.index, shows)
        return Description(f"Series{name} of {len(value):,} {_type_word(value.dtype)}{index}")
    if is_a(value, "polars", "DataFrame"):
        columns = zip(map(label, value.columns), value.dtypes, strict=True)
    elif is_a(value, "pyarrow", "Table", "RecordBatch"):
        columns = zip(map(label, value.schema.names), value.schema.types, strict=True)
    elif is_a(value, "xarray", "Dataset", "DataArray"):
        return _labelled(value, shows)
    else:
        return None
    return Description(f"{type_name(value)}, {_size(value)}", _columns(columns, shows))


def _labelled(value: Any, shows: Shows) -> Description:
    sizes = listed([f"{_shown(name, shows)}: {size:,}" for name, size in value.sizes.items()])
    arrays = value.variables if is_a(value, "xarray", "Dataset") else value.coords
    parts = _columns(((label(name), arrays[name].dtype) for name in arrays), shows, "variables")
    return Description(f"{type_name(value)}, sizes ({sizes})", parts)


def _elsewhere(value: Any, lookups: Lookups, wanted: Wanted, shows: Shows) -> Description | None:
    if found := describe_lazy(value, lookups):
        if not found.parts:  # Then its head may end in a type.
            return Description(f"{type_name(value)}, lazy", advice=found.advice)
        columns = ((name, part(False)) for name, part in found.parts.items())
        return replace(found, parts=_columns(columns, shows))

    def named(name: str) -> str:
        return name if shows(name) else HIDDEN

    def describe_table(table: Table) -> Part:
        return Table(
            table.is_view,
            {named(name): _type_word(kind) for name, kind in table.columns.items()},
            [*map(named, table.primary_key)],
            [([*map(named, a)], named(b), [*map(named, c)]) for a, b, c in table.foreign_keys],
            table.rows,
            unique_keys=[[*map(named, key)] for key in table.unique_keys],
        ).text

    if found := describe_connection(value, lookups, replace(wanted, preview=""), describe_table):
        parts = {name: part for name, part in found.parts.items() if shows(name)}
        return replace(found, parts=parts, definitions=list)
    return None


def _container(value: Any, knows: Shows) -> Description | None:
    kind = next((kind for kind in CONTAINERS if issubclass(type(value), kind)), None)
    if kind is None:
        return None
    base: Any = kind
    head = f"{type(value).__name__} of {base.__len__(value):,}"
    parts: dict[str, Part] = {}
    if kind is not dict:
        kinds = dict.fromkeys(map(type_name, islice(base.__iter__(value), 100)))
        return Description(f"{head} {' or '.join(islice(kinds, 3))}".strip())
    for position, (key, item) in enumerate(islice(dict.items(value), MAX_INNER_FRAMES)):
        # Its frames may have been put there one by one, where no lineage follows them.
        found = _in_memory(item, knows, knows)
        text = f"{found.head}: {listed([*found.parts], 400)}" if found else type_name(item)
        parts[label(key) if knows(label(key)) else f"key[{position}]"] = _fixed(text)
    return Description(head, parts)


def _other(value: Any) -> str:
    if is_a(value, "numpy", "ndarray") or is_a(value, "scipy.sparse", "sparray", "spmatrix"):
        return f"{type(value).__name__} {value.shape} {_type_word(value.dtype)}"
    if is_a(value, "pandas", "Index") or is_a(value, "polars", "Series"):
        return f"{type_name(value)} of {len(value):,} {_type_word(value.dtype)}"
    if issubclass(type(value), ModuleType):
        return f"module {object.__getattribute__(value, '__name__')}"
    if type(value) is FunctionType:
        return function_in_short(value)
    return "class" if issubclass(type(value), type) else type_name(value)


def _columns(
    columns: Iterable[tuple[str, object]], shows: Shows, holder: str = "columns"
) -> dict[str, Part]:
    """A hidden label goes by its position, which is how code can reach it."""
    parts: dict[str, Part] = {}
    for position, (name, dtype) in enumerate(islice(columns, MAX_PARTS)):
        is_shown = shows(name) and name not in parts
        parts[name if is_shown else f"{holder}[{position}]"] = _fixed(_type_word(dtype))
    return parts


def _fixed(text: str) -> Part:
    return lambda deep: text


def _size(frame: Any) -> str:
    return f"{counted(frame.shape[0], 'row')} x {counted(frame.shape[1], 'column')}"


def _index(index: Any, shows: Shows) -> str:
    if is_a(index, "pandas", "RangeIndex") and index.name is None:
        return ""
    names = ", ".join(_shown(name, shows) for name in index.names if name is not None)
    return f", index {names or _type_word(index.dtype)}"


def _shown(name: object, shows: Shows) -> str:
    return label(name) if shows(label(name)) else HIDDEN
