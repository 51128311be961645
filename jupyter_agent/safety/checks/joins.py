"""Joins that lose rows, and joins that repeat rows which are then summed or averaged."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ...base.text import counted
from .report import Fact, Report, named, percent, rows_have, shown
from .tables import OUTCOME, Table, counts_of, loosely

# An inner join that drops a larger share than this is most likely meant as a filter.
MAX_SHARE_OF_ORPHANS = 0.35
MIN_SHARE = 0.01
# A looked-up value of this sort belongs to each row that it is copied to.
_PER_ITEM = re.compile(r"(?i)price|cost|unit|rate|fee|fare|weight|margin|points|duration|length")


@dataclass(frozen=True)
class Side:
    table: Table
    keys: Sequence[str]
    #: Its columns, as the join's result names them. The keys come first.
    in_result: Sequence[str]
    #: A database has its own rules on types and letter case. This has its verdict on each row.
    with_outcome: Table | None = None


@dataclass(frozen=True)
class Join:
    left: Side
    right: Side
    #: inner, left, right, outer, semi or anti.
    how: str
    #: The number of rows in the result, if that can be known.
    size: Callable[[], int | None]


@dataclass(frozen=True, eq=False)
class Repeats:
    """A join has put some rows of one table into its result more than once."""

    #: The first sentence of the finding.
    cause: str
    keys: Sequence[str]
    own: Sequence[str]
    others: Sequence[str]
    #: Its own keys repeat too, so every column is suspect.
    is_many_to_many: bool
    #: The rows are those of a table that was looked up, where repeating is the purpose.
    is_looked_up: bool
    #: With equal rows in the table before the join, only the number of rows shows a repeat.
    size_if_ambiguous: int | None
    size_after: int | None
    #: How many rows the repeats added, if all rows were seen.
    extra_rows: int


def check_join(join: Join, report: Report) -> tuple[Repeats, ...]:
    """Repeats are only returned, as they do no harm until the rows are added up."""
    left, right = (join.right, join.left) if join.how == "right" else (join.left, join.right)
    counts = _counts(left.table.sample, left), _counts(right.table.sample, right)
    lost = _lost(left, right, counts, report) or _lost(right, left, counts[::-1], report)
    if not lost and join.how == "inner":
        lost = _orphans(left, right, counts, report)
    report.add("join_loses_rows", " ".join(left.keys), lost)
    if join.how in ("semi", "anti"):
        return ()
    both = [(left, right, counts), (right, left, counts[::-1])]
    is_many_to_many = all(_repeating(*one[2]) for one in both)
    if is_many_to_many and counts[1].sum() > counts[0].sum():
        both.reverse()  # The larger table has the facts.
    return tuple(
        _repeats(side, other, pair, join, is_many_to_many, is_looked_up=bool(place))
        for place, (side, other, pair) in enumerate(both)
        if _repeating(*pair) or (not place and _has_grown(side, join))
    )


def _counts(rows: pd.DataFrame, side: Side) -> pd.Series:
    keys = list(side.keys)
    return counts_of(rows[keys] if len(keys) > 1 else rows[keys[0]])


def _repeating(own: pd.Series, other: pd.Series) -> int:
    """How many of its own keys are there more than once in the other table."""
    return int(other.index[other > 1].isin(own.index).sum())


def _has_grown(side: Side, join: Join) -> bool:
    """A sample of a large table may have none of its repeated keys."""
    size = None if side.table.is_sample_whole else side.table.size
    return bool(size and join.how != "outer" and (join.size() or 0) > size)


def _repeats(
    side: Side,
    other: Side,
    counts: Sequence[pd.Series],
    join: Join,
    is_many: bool,
    *,
    is_looked_up: bool,
) -> Repeats:
    own, others = counts
    before, after, repeating = (
        side.table.size,
        None if is_looked_up else join.size(),
        _repeating(own, others),
    )
    has_grown = before and after and after > before
    effect = f"turned {before:,} rows into {after:,}" if has_grown else "repeats rows"
    is_counted = repeating and side.table.is_sample_whole and other.table.is_sample_whole
    values = f"{repeating:,} values" if is_counted else "values"
    subject = f"1 value of {named(*other.keys)} repeats" if values == "1 values" else ""
    why = subject or f"{values} of {named(*other.keys)} repeat"
    is_ambiguous = is_many and not is_looked_up and side.table.sample.duplicated().any()
    return Repeats(
        f"The join with {other.table.name} {effect}: {why} there.",
        side.in_result[: len(side.keys)],
        side.in_result,
        other.in_result,
        is_many,
        is_looked_up,
        before if is_ambiguous else None,
        after,
        int((own * (others.reindex(own.index).fillna(1) - 1)).sum()) if after and is_counted else 0,
    )


def double_counting(table: Table, column: str, function: str, by: Sequence[str]) -> Fact | None:
    for join in table.history.repeats:
        if _may_repeat(join, table, column, function) and (count := _extra_rows(join, table, by)):
            effect = f"The {function} of {named(column)} takes in {counted(count, 'repeated row')}."
            return Fact(f"{join.cause} {effect}")
    return None


def _may_repeat(join: Repeats, table: Table, column: str, function: str) -> bool:
    is_own = column in join.own and column not in join.keys
    if join.is_looked_up:
        return is_own and function == "sum" and not _PER_ITEM.search(column)
    if column in join.others or column in join.keys:
        return False
    if is_own or join.is_many_to_many:
        return True
    # It was made or renamed after the join. It is this table's if the key alone decides it.
    rows, keys = table.sample, _present(join.keys, table)
    if not keys or rows[column].nunique() < 2 or not (repeats := rows.duplicated(keys).sum()):
        return False
    return bool(rows.duplicated([*keys, column]).sum() == repeats)


def _extra_rows(join: Repeats, table: Table, by: Sequence[str]) -> int:
    """A filter since the join may have taken the repeats out, or groups may keep them apart."""
    if join.size_if_ambiguous and (table.size or 0) <= join.size_if_ambiguous:
        return 0
    if len(_present(join.keys, table)) < len(join.keys):  # Only the number of rows can tell.
        is_as_joined = table.size == join.size_after and not set(by) & set(join.others)
        return join.extra_rows if is_as_joined else 0
    own = _present(join.own if join.is_many_to_many else join.keys, table)
    labels = list(dict.fromkeys([*own, *by]))
    rows = table.all_rows(labels)
    return int((table.sample if rows is None else rows).duplicated(labels).sum())


def _present(labels: Sequence[str], table: Table) -> list[str]:
    """Outside its own SELECT, a column no longer has its table's name before it."""
    names = (
        label if label in table.columns else label.rpartition(".")[2].strip() for label in labels
    )
    return [name for name in names if name in table.columns]


def _lost(side: Side, other: Side, counts: Sequence[pd.Series], report: Report) -> Fact | None:
    """The rows that would have matched, but for the spelling of their keys."""
    own, others = counts
    if not _near_matches(own[~own.index.isin(others.index)], others):
        return None
    rows, others_rows = side.table.all_rows(side.keys), other.table.all_rows(other.keys)
    if side.with_outcome:
        rows = side.with_outcome.sample
    elif rows is None or others_rows is None:
        return None
    else:
        others = _counts(others_rows, other)
    unmatched = _unmatched(rows, side, others)
    if not (near := _near_matches(unmatched, others)):
        return None
    causes = dict.fromkeys(cause for pair in near.items() for cause in _differences(*pair))
    first = "" if side.table.size == len(rows) else "the first "
    key, match = next(iter(near.items()))
    return Fact(
        f"{unmatched.sum():,} of {first}{len(rows):,} rows of {side.table.name} found no match in "
        f"{other.table.name} by {named(*side.keys)}. {unmatched[list(near)].sum():,} would match "
        f"but for {' and '.join(causes) or 'spelling'}.",
        f"One has {shown([key])} where the other has {shown([match])}.",
    )


def _unmatched(rows: pd.DataFrame, side: Side, others: pd.Series) -> pd.Series:
    if OUTCOME in rows:
        return _counts(rows[~rows[OUTCOME].fillna(False).astype(bool)], side)
    own = _counts(rows, side)
    return own[~own.index.isin(others.index)]


def _near_matches(unmatched: pd.Series, others: pd.Series) -> dict[Any, Any]:
    are_numbers = all(counts.index.dtype.kind in "iufM" for counts in (unmatched, others))
    if unmatched.empty or are_numbers:
        return {}
    spellings = {_loose_key(key): key for key in others.index.tolist()}
    pairs = ((key, spellings.get(_loose_key(key))) for key in unmatched.index.tolist())
    return {key: match for key, match in pairs if match is not None and match != key}


def _loose_key(key: Any) -> Any:
    return tuple(map(loosely, key)) if isinstance(key, tuple) else loosely(key)


def _differences(key: Any, match: Any) -> Iterator[str]:
    for one, other in zip(key, match, strict=True) if isinstance(key, tuple) else [(key, match)]:
        texts = [str(one), str(other)]
        if isinstance(one, str) != isinstance(other, str):
            yield "their type"
        if len({len(text) - len("".join(text.split())) for text in texts}) > 1:
            yield "spaces"
        texts = ["".join(text.split()) for text in texts]
        if texts[0] != texts[1] and texts[0].casefold() == texts[1].casefold():
            yield "letter case"
        if len({len(text) - len(text.lstrip("0")) for text in texts}) > 1:
            yield "leading zeros"
        if len({text.endswith(".0") for text in texts}) > 1:
            yield "a decimal point"


def _orphans(side: Side, other: Side, counts: Sequence[pd.Series], report: Report) -> Fact | None:
    """The rows that an inner join drops because a look-up table is incomplete."""
    own, others = counts
    is_look_up = other.table.is_sample_whole and others.max() == 1 and own.max() > 1
    all_match = own[own.index.isin(others.index)].sum() == len(side.table.sample)
    if all_match or not is_look_up or other.table.history.is_subset:
        return None

    def look(rows: pd.DataFrame) -> Fact | None:
        unmatched = _unmatched(rows, side, others)
        blank = int(rows[list(side.keys)].isna().any(axis="columns").sum())
        lost = int(unmatched.sum()) + blank
        if not MIN_SHARE <= lost / len(rows) <= MAX_SHARE_OF_ORPHANS:
            return None
        return Fact(
            f"The inner join drops {lost:,} of {len(rows):,} rows ({percent(lost / len(rows))}), "
            f"whose {named(*side.keys)} is not in {other.table.name}."
            + (f" {rows_have(blank)} none." if blank else ""),
            f"They have {shown(unmatched.nlargest(3).index)}." if len(unmatched) else "",
        )

    return report.measure(side.with_outcome or side.table, side.keys, look)
