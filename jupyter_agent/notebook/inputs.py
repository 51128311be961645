"""Noticing how a notebook's input tables differ from those of its last run.

The record goes into the notebook, so it holds no value: a category is kept as a short hash.
"""

import ast
import zlib
from collections.abc import Container, Iterator, Mapping
from typing import Any, NotRequired, TypedDict

from ..base.secrets import Masker, is_secret_column
from ..base.text import counted
from ..code.source import find_all, names_in, parse_cell
from ..data.values import is_a, listed

MAX_TABLES = 20
MAX_COLUMNS = 200
#: A text column with more different values has no categories.
MAX_CATEGORIES = 50
#: Enough to tell most columns of names or ids, without reading all of them.
FIRST_ROWS = 1000
LIST_CHARACTERS = 300
VALUE_CHARACTERS = 100

_TABLES = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "Table"}
_TEXT_TYPES = ("String", "Categorical", "Enum", "Object")


class Profile(TypedDict):
    rows: int
    width: int
    #: The type of each of the first columns.
    columns: dict[str, str]
    #: By column: the hashes of its values, separated by spaces.
    categories: NotRequired[dict[str, str]]


class Inputs:
    """Follows one run of a notebook, in its kernel.

    An input is a table that a cell makes from no other table, as by reading a file or a query.
    """

    def __init__(self, earlier: Mapping[str, Any]) -> None:
        self._earlier = {name: one for name, one in earlier.items() if _is_profile(one)}
        #: The variables that hold an input, or something that was made from one.
        self._downstream: set[str] = set()
        self.profiles: dict[str, Profile] = {}

    def after_cell(
        self, source: str, variables: Mapping[str, Any], but: Container[str] = ()
    ) -> list[str]:
        """Notes the tables that the cell has read, and says how they have changed."""
        lines: list[str] = []
        for name in self._read_by(source, variables):
            if name not in but and len(self.profiles) < MAX_TABLES:
                mask = Masker.of(variables)
                lines += map(mask, self._note(name, variables[name], mask))
        return lines

    def _read_by(self, source: str, variables: Mapping[str, Any]) -> list[str]:
        found = []
        for assignment in _assignments(parse_cell(source)):
            names = {
                node.id
                for node in find_all(assignment, ast.Name)
                if isinstance(node.ctx, ast.Store)
            }
            if names_in(assignment.value) & self._downstream:
                self._downstream |= names
            else:
                tables = sorted(name for name in names if _is_table(variables.get(name)))
                self._downstream = (self._downstream - names) | set(tables)
                found += tables
        return list(dict.fromkeys(found))

    def _note(self, name: str, table: Any, mask: Masker) -> list[str]:
        key, count = name, 1
        while key in self.profiles:  # One variable may hold several inputs in turn.
            count += 1
            key = f"{name} ({count})"
        before = self._earlier.get(key)
        try:
            profile, values = _profile(table, before, mask)
        except Exception:  # Such as two columns with one name. The run matters more.
            return []
        self.profiles[key] = profile
        changes = list(_changes(before, profile, values)) if before else []
        return [f"Input {key} changed: {change}." for change in changes]


def _assignments(tree: ast.AST | None) -> Iterator[ast.Assign | ast.AnnAssign]:
    """In their order, and without those in functions and classes."""
    for node in ast.iter_child_nodes(tree) if tree else ():
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield node
        elif not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from _assignments(node)


def _is_table(value: object) -> bool:
    return any(is_a(value, library, kind) for library, kind in _TABLES.items())


def _is_profile(stored: Any) -> bool:
    """Anyone may have edited the notebook."""
    if not isinstance(stored, dict):
        return False
    texts = [stored.get("columns"), stored.get("categories", {})]
    return all(isinstance(stored.get(key), int) for key in ("rows", "width")) and all(
        isinstance(part, dict) and all(isinstance(text, str) for text in part.values())
        for part in texts
    )


def _profile(
    table: Any, before: Profile | None, mask: Masker
) -> tuple[Profile, dict[str, list[str]]]:
    """Also gives the values of the columns that have categories, or had them."""
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    profile = Profile(rows=len(frame), width=len(frame.columns), columns={})
    had_categories = before.get("categories", {}) if before else {}
    values = {}
    for column in frame.columns[:MAX_COLUMNS]:
        series, name = frame.get_column(column), mask(str(column))
        profile["columns"][name] = kind = str(series.dtype).partition("(")[0]
        if kind not in _TEXT_TYPES:
            continue
        first = _different(series.head(FIRST_ROWS))
        is_few = len(first) <= MAX_CATEGORIES
        if (is_few or name in had_categories) and not is_secret_column(str(column), first):
            values[name] = _different(series)
    for name, texts in values.items():
        if 0 < len(texts) <= MAX_CATEGORIES:
            profile.setdefault("categories", {})[name] = " ".join(sorted(map(_hash, texts)))
    return profile, values


def _different(series: Any) -> list[str]:
    try:
        return sorted(map(str, series.drop_nulls().unique().to_list()))
    except TypeError:  # Lists can't be hashed.
        return []


def _hash(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"[:6]


def _changes(before: Profile, now: Profile, values: Mapping[str, list[str]]) -> Iterator[str]:
    if before["rows"] != now["rows"]:
        yield f"{counted(now['rows'], 'row')}, was {before['rows']:,}"
    old, new = before["columns"], now["columns"]
    if max(before["width"], now["width"]) > MAX_COLUMNS:
        if before["width"] != now["width"]:
            yield f"{counted(now['width'], 'column')}, was {before['width']:,}"
    else:
        if added := [name for name in new if name not in old]:
            yield f"new columns {_listed(added)}"
        if gone := [name for name in old if name not in new]:
            yield f"missing columns {_listed(gone)}"
    for name in new:
        if old.get(name, new[name]) != new[name]:
            yield f"column {name!r} has the type {new[name]}, was {old[name]}"
    for name, stored in before.get("categories", {}).items():
        if name not in values:
            continue
        hashes = set(stored.split())
        if added := [text for text in values[name] if _hash(text) not in hashes]:
            yield f"column {name!r} has new categories {_listed(added)}"
        if lost := len(hashes - set(map(_hash, values[name]))):
            yield f"column {name!r} lacks {lost} of its {counted(len(hashes), 'earlier value')}"


def _listed(texts: list[str]) -> str:
    # A value that is cut short might no longer be recognised as a secret.
    shown = [repr(text) if len(text) <= VALUE_CHARACTERS else "(a long text)" for text in texts]
    return listed(shown, LIST_CHARACTERS)
