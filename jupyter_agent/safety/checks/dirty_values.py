"""Duplicate rows, placeholders such as -999, and mixed units, where they go into a figure."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...base.text import counted
from .report import Fact, Report, figure, named, percent, shown
from .tables import Table, counts_of, is_number, is_text

MIN_SHARE = 0.01
# With fewer different values than this share of its rows, a column tells no rows apart.
MIN_SHARE_DISTINCT = 0.6

_ID = re.compile(r"(?i:(^|[\W_])(id|no|number|num|ref|key|uuid))$|[a-z]I[dD]$")
_NINES = re.compile(r"-?9{2,}(\.9+)?|-?9{3,}[78]|-?8{3,}|-32768|32767|65535")
_UNIT = re.compile(r"(?i)(^|[\W_])(units?|uom|currency|curr|ccy)($|[\W_](code|name|of\w+))")
_NO_MEASURE = re.compile(r"(?i)(^|[\W_])(id|no|year|month|count|n|rate|fx|factor)($|[\W_])")
_QUANTITY = re.compile(r"(?i)qty|quantity|units")


def duplicates(table: Table, column: str, report: Report) -> Fact | None:
    """Rows can be equal by chance, so only those with an id or a precise value count."""
    sample = table.sample
    ids = [name for name in table.columns if _ID.search(name) and name != column]
    precise = [name for name in table.columns if sample[name].dtype.kind in "fM"]
    keys = [*ids[:3], *precise[:2]]
    block = table.block if keys and not table.is_sample_whole else sample
    shares = {key: block[key].dropna().duplicated().sum() / len(block) for key in keys}
    has_copies = all(share >= MIN_SHARE or block[key].hasnans for key, share in shares.items())
    for key in (key for key in keys if MIN_SHARE <= shares[key] <= 1 - MIN_SHARE_DISTINCT):
        candidates = [table.columns] if has_copies and len(table.columns) > 2 - (key in ids) else []
        # A row that was loaded twice may differ in its time of loading.
        if key in ids and column in sample and sample[column].nunique() > 10:
            candidates.append([key, column])
        for labels in candidates:
            if _are_copies(block, key, labels, is_id=key in ids):
                rows = table.all_rows(labels)
                return _duplicates_in(sample if rows is None else rows, key, labels, table)
    return None


def _are_copies(rows: pd.DataFrame, key: str, labels: Sequence[str], *, is_id: bool) -> bool:
    alike = rows.loc[rows[key].duplicated(keep=False) & rows[key].notna(), list(labels)]
    copies, repeats = alike.duplicated().sum(), alike[key].duplicated().sum()
    if is_id or copies < 0.8 * repeats:
        return bool(copies >= 0.5 * repeats) and is_id
    # An amount or a time may repeat by chance, and then so may columns that have few values.
    shares = rows[[name for name in labels if name != key]].value_counts(normalize=True)
    return bool(copies > 2 and (shares**2).sum() < 0.1)


def _duplicates_in(rows: pd.DataFrame, key: str, labels: Sequence[str], table: Table) -> Fact:
    count = int((rows.duplicated(list(labels)) & rows[key].notna()).sum())
    what = "every column" if labels == table.columns else named(*labels)
    first = "" if table.size == len(rows) else "the first "
    return Fact(
        f"{count:,} of {first}{len(rows):,} rows ({percent(count / len(rows))}) repeat an earlier "
        f"row in {what}, and each is counted again."
    )


def sentinels(table: Table, column: str, function: str, report: Report) -> Fact | None:
    def look(rows: pd.DataFrame) -> Fact | None:
        values = rows[column].dropna().to_numpy(float)
        found: list[float] = []
        rest = values
        while len(rest) and (value := _sentinel_in(rest)) is not None:
            found.append(value)
            rest = rest[rest != value]
        if not found:
            return None
        return Fact(
            f"{named(column)} has {counted(len(values) - len(rest), 'value')} that may stand for "
            f'"unknown", and the {function} takes them in.',
            f"They are {', '.join(f'{value:.10g}' for value in found)}, and the rest run from "
            f"{figure(rest.min())} to {figure(rest.max())}.",
        )

    return report.measure(table, [column], look)


def _sentinel_in(values: np.ndarray) -> float | None:
    """The least or the greatest value, if it is a usual code and stands apart from the rest."""
    for value in (values.min(), values.max()):
        is_code = _NINES.fullmatch(f"{value:.10g}")
        if not (is_code or value == -1) or len(rest := values[values != value]) < 2:
            continue
        count, low, high = len(values) - len(rest), rest.min(), rest.max()
        gap = low - value if value < low else value - high
        if value < 0 <= low and count > 1 and (is_code or low > 0 or np.any(rest % 1)):
            return float(value) if low < high else None
        # With several codes at one end, the next of them isn't part of the range.
        usual = np.quantile(rest, [0.25, 0.75])
        is_apart = gap > 0.5 * (high - low) or gap > 20 * (usual[1] - usual[0]) > 0
        if is_code and is_apart and (count > 1 or abs(value) > 900):
            return float(value)
    return None


def mixed_units(table: Table, column: str, by: list[str], report: Report) -> Fact | None:
    unit = _unit_of(table, column)
    if not unit:
        return report.measure(table, [column], lambda rows: _two_scales(rows, column, by))

    def look(rows: pd.DataFrame) -> Fact | None:
        labels = list(dict.fromkeys([*by, unit]))
        units = counts_of(rows[unit])
        pairs = rows[labels].dropna().drop_duplicates()
        if len(units) < 2 or unit in by or (by and not pairs.duplicated(by).any()):
            return None
        if any(str(name).lower() in re.split(r"[\W_]+", column.lower()) for name in units.index):
            return None  # As in `amount_usd`, which has been converted.
        # Code that names the unit has most likely converted, unless the values say otherwise.
        medians = rows[column].groupby(rows[unit], observed=True).median().abs()
        if report.mentions(unit) and medians.max() < 2 * medians.min():
            return None
        return Fact(
            f"{named(column)} is added up across {len(units):,} different values of {named(unit)}. "
            f"{units.iloc[1:].sum():,} of {len(rows):,} rows don't have the commonest.",
            f"They are {shown(units.index, 4)}.",
        )

    return report.measure(table, [column, unit, *by], look)


def _unit_of(table: Table, column: str) -> str:
    """The column that gives this one's unit: it is named after it, or stands nearest to it."""
    rows, names = table.sample, table.columns
    for unit in (name for name in names if _UNIT.search(name) and is_text(rows[name])):
        is_currency = "c" in _UNIT.findall(unit)[0][1].lower()
        numbers = [
            name
            for name in names
            if is_number(rows[name])
            and not (_NO_MEASURE.search(name) or (is_currency and _QUANTITY.search(name)))
        ]
        stem = _UNIT.sub("", unit).lower()
        of_stem = [name for name in numbers if stem and name.lower().startswith(stem)]
        nearest = sorted(numbers, key=lambda name: abs(names.index(name) - names.index(unit) + 0.1))
        if (of_stem or nearest)[:1] == [column]:
            return str(unit)
    return ""


def _two_scales(rows: pd.DataFrame, column: str, by: list[str]) -> Fact | None:
    """With no column for the unit: two bands of values that are 100 or 1,000 times apart."""
    values = rows[column].to_numpy(float, na_value=np.nan)
    logs = np.log10(np.sort(values[values > 0]))
    edge = max(5, len(logs) // 30)
    if len(np.unique(logs)) < 4 * edge or logs[-edge] - logs[edge] < 1.5:
        return None
    steps = np.diff(logs)[edge - 1 : -edge + 1]
    split = int(steps.argmax()) + edge
    low, high = 10 ** np.median(logs[:split]), 10 ** np.median(logs[split:])
    factor = next((f for f in (100, 1000) if 0.7 < high / low / f < 1.4), None)
    if not factor or steps.max() < 0.3:
        return None
    is_high = pd.Series(values >= 10 ** logs[split] * 0.999, index=rows.index)[values > 0]
    if by and is_high.groupby([rows[key] for key in by if key in rows]).nunique().max() < 2:
        return None
    return Fact(
        f"{named(column)} may have two units: {len(logs) - split:,} values are about {factor:,} "
        f"times the other {split:,}, with none between.",
        f"Their medians are {figure(high)} and {figure(low)}.",
    )
