"""The user's frames: what each column holds, and which tables look up which."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

import pandas as pd

from ...charts.fields import read_field
from ...data.masking import is_secret_name
from ...data.sampling import positions
from ...spelling import text_code
from .query import Column, Facts, Holds
from .words import parts_of, singular

MAX_COLUMNS = 150
ROWS_READ = 100_000
MAX_VALUES = 20_000

_FLAGS = ({"0", "1"}, {"0.0", "1.0"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})
_TRUE = {"1", "1.0", "true", "yes", "y"}
_ID_WORDS = {"id", "no", "key", "code", "zip", "index", "unnamed", "cd", "ref", "nr", "num"}
#: Numbers that were read as text: what nearly all the values look like, and their conversion.
_DISGUISES = {
    r"\d\d:\d\d:\d\d": 'pd.to_timedelta({}, errors="coerce").dt.total_seconds()',
    r"\s*[$€£]?[-+]?\d+(,\d{3})*(\.\d+)?\s*%?": (
        '{}.str.replace(",", "").str.extract(r"(-?\\d+\\.?\\d*)")[0].astype(float)'
    ),
}


@dataclass(frozen=True)
class Lookup:
    """Each row of a table has at most one row in `target`."""

    key: str
    target: str
    target_key: str


@dataclass
class Table:
    name: str
    #: Code for the frame, with an index that means something among its columns.
    code: str
    frame: Any
    columns: list[Column]
    lookups: list[Lookup] = field(default_factory=list)


@dataclass
class Family:
    """Tables that keys connect. Those that look up the most come first."""

    tables: dict[str, Table]

    @property
    def columns(self) -> list[Column]:
        """A key that is looked up is there once, in the table that uses it."""
        keys = {(one.target, one.target_key) for t in self.tables.values() for one in t.lookups}
        every = (column for table in self.tables.values() for column in table.columns)
        return [c for c in every if (c.table, c.label) not in keys]

    def paths(self, start: str) -> dict[str, list[Lookup]]:
        """The shortest way to each table that can be reached."""
        paths: dict[str, list[Lookup]] = {start: []}
        for name in (queue := [start]):
            for lookup in self.tables[name].lookups:
                if lookup.target not in paths:
                    paths[lookup.target] = [*paths[name], lookup]
                    queue.append(lookup.target)
        return paths


def families(frames: Mapping[str, Any]) -> Iterator[Family]:
    tables = {name: _table(name, frame) for name, frame in frames.items() if len(frame)}
    related = {name: {name} for name in tables}
    for source, target in permutations(tables.values(), 2):
        if lookup := _lookup(source, target):
            source.lookups.append(lookup)
            source.columns = [_as_key(c) if c.label == lookup.key else c for c in source.columns]
            joined = related[source.name] | related[target.name]
            related |= dict.fromkeys(joined, joined)
    everyone = Family(tables)
    for names in dict.fromkeys(map(frozenset, related.values())):
        ordered = sorted((n for n in tables if n in names), key=lambda n: -len(everyone.paths(n)))
        family = Family({name: tables[name] for name in ordered})
        _tell_apart(family)
        yield family


def _table(name: str, frame: Any) -> Table:
    code, index = name, frame.index
    is_telling = any(index.names) or index.dtype.kind == "M" or index.inferred_type == "string"
    if (
        is_telling
        and len({*index.names}) == index.nlevels
        and not {*index.names, "index"} & set(frame.columns)
    ):
        code, frame = f"{name}.reset_index()", frame.reset_index()
    sample = frame.iloc[positions(len(frame), ROWS_READ)] if len(frame) > ROWS_READ else frame
    times, columns = Counter(frame.columns), []
    for label in frame.columns[:MAX_COLUMNS]:
        is_usable = isinstance(label, str) and times[label] == 1 and not is_secret_name(label)
        if is_usable and sample[label].notna().any():
            with suppress(TypeError, ValueError):  # Lists and the like can't be compared.
                columns.append(_column(name, label, sample[label]))
    return Table(name, code, frame, columns)


def _column(table: str, label: str, series: Any) -> Column:
    present = series.dropna()
    values = present.drop_duplicates()
    read = read_field(0, label, values, ())
    holds: Holds = read.holds
    formula = read.conversion
    is_two = len(values) == 2 and {str(value).lower() for value in values} in _FLAGS
    if is_two or series.dtype.kind == "b":
        holds, formula = "flag", "{}"
        values = values.sort_values(key=lambda v: v.astype(str).str.lower().isin(_TRUE))
    elif holds == "category" and formula == "{}" and (disguise := _disguise(present)):
        holds, formula = "number", disguise
    if series.dtype.kind == "b":
        values = pd.Series([False, True])
    converted = eval(formula.format("values"), {"values": values, "pd": pd})
    is_ordered = holds in ("number", "date")
    words = parts_of(label) or ["unnamed"]
    is_serial = (
        len(series) > 20 and series.dtype.kind == "i" and bool((series.diff()[1:] == 1).all())
    )
    is_serial = is_serial and "year" not in words
    facts = Facts(
        values=tuple(converted.iloc[:MAX_VALUES].tolist()) if not is_ordered else (),
        distinct=len(values),
        is_unique=len(values) > 0.9 * len(present),
        is_id=is_serial or words[-1] in _ID_WORDS or words[0] == "unnamed" or label.endswith("#"),
        is_whole=holds == "number" and bool((converted.dropna() % 1 == 0).all()),
        is_categorical=isinstance(series.dtype, pd.CategoricalDtype),
        has_gaps=len(present) < len(series),
        low=converted.min() if is_ordered else None,
        high=converted.max() if is_ordered else None,
    )
    return Column(table, label, holds, formula, name=label.strip(), facts=facts)


def _disguise(present: Any) -> str:
    texts = present.iloc[positions(len(present), 200)].tolist()
    if texts and all(isinstance(text, str) for text in texts):
        for form, formula in _DISGUISES.items():
            if sum(bool(re.fullmatch(form, text[:60])) for text in texts) > 0.9 * len(texts):
                return formula
    return ""


def _lookup(source: Table, target: Table) -> Lookup | None:
    shared = {c.label for c in source.columns} & {c.label for c in target.columns}
    if len(shared) > max(min(len(source.columns), len(target.columns)) / 2, 1):
        return None  # A copy or a part of the other.
    for key in target.columns:
        wanted = parts_of(key.label)
        if wanted == ["id"]:
            wanted = [*map(singular, parts_of(target.name.removesuffix("_df"))[-1:]), "id"]
        is_code = key.facts.is_id or key.holds != "number" or key.facts.is_whole
        # An index of plain values is mostly that of a summary of the source.
        is_summary = target.code != target.name and not key.facts.is_id
        if is_summary or not (wanted and key.facts.is_unique and is_code):
            continue
        for column in source.columns:
            parts = parts_of(column.label)
            is_like = parts[-len(wanted) :] == wanted or (key.facts.is_id and parts == wanted[:-1])
            is_like = is_like and not (key.is_measure and column.facts.is_unique)
            if is_like and target.frame[key.label].is_unique:
                used = source.frame[column.label].iloc[:ROWS_READ].dropna()
                if used.isin(target.frame[key.label]).mean() > 0.5:
                    return Lookup(column.label, target.name, key.label)
    return None if shared else _lookup_by_values(source, target)


def _lookup_by_values(source: Table, target: Table) -> Lookup | None:
    """Such as dest and an airport's code. With origin too, it can't be told which is meant."""
    keys = [key for key in target.columns[:1] if key.facts.is_unique and _is_text(key)]
    found = [
        Lookup(column.label, target.name, key.label)
        for key in keys
        if target.code == target.name and target.frame[key.label].is_unique
        for column in source.columns
        if _is_text(column) and column.facts.distinct > 2 and not column.facts.is_unique
        if {*column.facts.values} <= {*key.facts.values}
    ]
    return found[0] if len(found) == 1 else None


def _is_text(column: Column) -> bool:
    is_plain = column.holds == "category" and column.formula == "{}"
    return is_plain and all(isinstance(value, str) for value in column.facts.values)


def _as_key(column: Column) -> Column:
    is_id = column.facts.is_id or column.holds == "number"
    return replace(column, facts=replace(column.facts, is_id=is_id))


def _tell_apart(family: Family) -> None:
    times = Counter(column.name.lower() for column in family.columns)
    for table in family.tables.values():
        table.columns = [
            replace(column, name=f"{singular(table.name)} {column.name}")
            if len(family.tables) > 1
            and not column.name.lower().startswith(singular(table.name))
            and (times[column.name.lower()] > 1 or column.name == "name")
            else column
            for column in table.columns
        ]


def series_code(column: Column, base: str, family: Family) -> str:
    """Code for the column, with a value for each row of `base`. No join can multiply those."""
    if column.parts:
        return column.formula.format(*(series_code(part, base, family) for part in column.parts))
    path = family.paths(base)[column.table]
    labels = [text_code(label) for label in (*(lookup.key for lookup in path), column.label)]
    code = f"{family.tables[base].code}[{labels[0]}]"
    for lookup, label in zip(path, labels[1:], strict=True):
        indexed = f"{family.tables[lookup.target].code}.set_index({text_code(lookup.target_key)})"
        if lookup is not path[-1] or column.label != lookup.target_key:
            code += f".map({indexed}[{label}])"
    return column.formula.format(code)
