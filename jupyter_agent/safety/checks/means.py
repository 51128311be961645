"""Means of means and of ratios, in which a small group counts as much as a large one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from .report import Fact, Report, figure, named
from .tables import Table, is_number

# The two figures must differ by this share, and the largest group be this many times the smallest.
MIN_DIFFERENCE_OF_MEANS = 0.02
MIN_DIFFERENCE_OF_RATIOS = 0.05
MIN_SIZE_RATIO = 1.5
MAX_COLUMNS = 15

_RATIO = re.compile(r"(?i)(^|[\W_])(rate|ratio|pct|percent\w*|share|per|avg|average|mean)($|[\W_])")
_AVERAGE = re.compile(r"(?i)(^|[\W_])(avg|average|mean)($|[\W_])")
_COUNT = re.compile(r"(?i)(^|[\W_])(n|num|\w*count|size)($|[\W_])")


@dataclass(frozen=True, eq=False)
class GroupMeans:
    #: The name of the means in their table, or "" if they fill all of it.
    output: str
    column: str
    keys: Sequence[str]
    #: The rows that they were computed from, or a sample.
    rows: pd.DataFrame
    is_exact: bool


def of_groups(table: Table, column: str, output: str, by: Sequence[str]) -> GroupMeans:
    rows = table.sample[list(dict.fromkeys([*by, column]))]
    return GroupMeans(output or column, column, by, rows, table.is_sample_whole)


def unequal_weights(table: Table, column: str, by: list[str], report: Report) -> Fact | None:
    for means in table.history.means:
        if means.output in (column, ""):
            return _mean_of_means(means, table.sample[column], [k for k in by if k in means.keys])
    parts = _ratio_parts(table.sample, column) or _weights(table.sample, column)
    if not parts:
        return None
    return report.measure(
        table, [column, parts, *by], lambda rows: _mean_of_ratios(rows, column, parts, by)
    )


def _mean_of_means(means: GroupMeans, averaged: pd.Series, by: list[str]) -> Fact | None:
    groups = means.rows.groupby(list(means.keys), observed=True)[means.column].agg(
        ["mean", "count"]
    )
    groups = groups[groups["count"] > 0].reset_index(by or None, drop=not by)
    # In a sample, a small group's mean is mostly chance.
    if not means.is_exact and groups["count"].min() < 30:
        return None
    if not _are_those(averaged.dropna().to_numpy(float), groups["mean"].to_numpy(float), means):
        return None
    found = _worst_gap(groups, "mean", "count", by, MIN_DIFFERENCE_OF_MEANS)
    if not found:
        return None
    plain, weighted, smallest, largest = found
    sample = "" if means.is_exact else f"In a sample of {len(means.rows):,} rows: "
    return Fact(
        f"{sample}The mean of {named(means.column)} is taken over the means of groups with "
        f"{smallest:,.0f} to {largest:,.0f} rows, and gives each the same weight.",
        f"{_where(by)} {figure(plain)}. Over all the groups' rows it is {figure(weighted)}.",
    )


def _are_those(averaged: np.ndarray, known: np.ndarray, means: GroupMeans) -> bool:
    """They may have been rounded or made percentages since, but not changed or joined to rows."""
    if not means.is_exact or not 0 < len(averaged) <= len(known):
        return 0 < len(averaged) <= len(known)
    near = (np.isclose(averaged[:20, None], known * scale, rtol=0.03) for scale in (1, 100))
    return any(pairs.any(axis=1).mean() > 0.7 for pairs in near)


def _mean_of_ratios(rows: pd.DataFrame, column: str, weight: str, by: list[str]) -> Fact | None:
    rows = rows[np.isfinite(rows[column].astype(float)) & (rows[weight] > 0)]
    if not (found := _worst_gap(rows, column, weight, by, MIN_DIFFERENCE_OF_RATIOS)):
        return None
    plain, weighted, *_ = found
    return Fact(
        f"The mean of {named(column)} gives each row's ratio the same weight, whatever its "
        f"{named(weight)}.",
        f"{_where(by)} {figure(plain)}. Weighted by {named(weight)} it is {figure(weighted)}.",
    )


def _where(by: list[str]) -> str:
    return "Where that matters most, it is" if by else "It is"


def _worst_gap(
    rows: pd.DataFrame, column: str, weight: str, by: list[str], least: float
) -> tuple[float, float, float, float] | None:
    """The plain and the weighted mean, and the range of the weights, where they differ most."""
    parts = pd.DataFrame({"value": rows[column], "weight": rows[weight]}).astype(float)
    parts["total"] = parts["value"] * parts["weight"]
    groups = parts.groupby([rows[key] for key in by] or np.zeros(len(rows)), observed=True)
    plain, sums = groups["value"].mean(), groups.sum()
    weighted = sums["total"] / sums["weight"]
    smallest, largest = groups["weight"].min(), groups["weight"].max()
    gaps = ((plain - weighted).abs() / np.maximum(plain.abs(), weighted.abs())).fillna(0)
    gaps = gaps.where(largest >= MIN_SIZE_RATIO * smallest, 0).to_numpy()
    # Among many small groups, one always differs.
    if not len(gaps) or np.quantile(gaps, 0.75) < least:
        return None
    at = gaps.argmax()
    return plain.iloc[at], weighted.iloc[at], smallest.iloc[at], largest.iloc[at]


def _ratio_parts(rows: pd.DataFrame, column: str) -> str:
    """The column by which another was divided to give this one, or ""."""
    rows = rows.iloc[:200]
    ratios = rows[column].to_numpy(float, na_value=np.nan)
    known = np.isfinite(ratios) & (ratios != 0)
    decimals = next((n for n in range(7) if np.all(ratios[known] == ratios[known].round(n))), 12)
    # A price is also an amount over a quantity, but nobody got it by dividing.
    if known.sum() < 2 or not decimals or (decimals < 3 and not _RATIO.search(column)):
        return ""
    names = [name for name in rows if name != column and is_number(rows[name])][:MAX_COLUMNS]
    values = {name: rows[name].to_numpy(float, na_value=np.nan)[known] for name in names}
    with np.errstate(all="ignore"):
        for above, below in permutations(names, 2):
            quotients = values[above] / values[below]
            for scale in (1, 100, 1000, 100_000):
                errors = np.abs(scale * quotients - ratios[known])
                if np.all(errors <= 0.51 * 10.0**-decimals + 1e-6 * np.abs(ratios[known])):
                    return str(below)
    return ""


def _weights(rows: pd.DataFrame, column: str) -> str:
    """In a table that came already summarised, the one column that counts each row's cases."""
    counts = [name for name in rows if _COUNT.search(name) and rows[name].dtype.kind in "iu"]
    return counts[0] if _AVERAGE.search(column) and len(counts) == 1 else ""
