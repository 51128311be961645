"""What a question asks for, in the terms of the data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from .words import parts_of

Holds = Literal["number", "date", "category", "flag"]

MOST_GROUPS = 60
MAX_KEYS = 2
#: The functions that take one column of numbers, and their words in an answer.
SUMMARIES = {
    "mean": "Mean",
    "median": "Median",
    "sum": "Total",
    "min": "Lowest",
    "max": "Highest",
    "std": "Standard deviation",
    "var": "Variance",
    "skew": "Skewness",
    "kurt": "Excess kurtosis",
    "range": "Range",
    "iqr": "Interquartile range",
    "percentile": "Percentile",
}


@dataclass(frozen=True)
class Facts:
    """What the rows that were read hold."""

    values: tuple[Any, ...] = ()
    distinct: int = 0
    #: Nearly every row has a value of its own.
    is_unique: bool = False
    is_id: bool = False
    is_whole: bool = False
    is_categorical: bool = False
    has_gaps: bool = False
    low: Any = None
    high: Any = None


@dataclass(frozen=True)
class Column:
    table: str
    label: str
    holds: Holds
    #: Code that gives it, with {} for the table's column, or {0} and {1} for its `parts`.
    formula: str = "{}"
    parts: tuple["Column", ...] = ()
    #: Its name in the cell and the answer, which no other column of related tables has.
    name: str = field(default="", compare=False)
    facts: Facts = field(default=Facts(), compare=False, repr=False)

    @property
    def tables(self) -> set[str]:
        return {table for part in self.parts for table in part.tables} or {self.table}

    @property
    def is_measure(self) -> bool:
        return self.holds == "number" and not self.facts.is_id

    @property
    def is_year(self) -> bool:
        is_named = self.is_measure and {"year", "yr"} & {*parts_of(self.label)}
        return bool(
            is_named and self.facts.is_whole and 1800 < self.facts.low <= self.facts.high < 2200
        )

    @property
    def is_grouping(self) -> bool:
        few = self.facts.is_whole and self.facts.distinct <= MOST_GROUPS
        return self.holds != "number" or self.facts.is_id or few


@dataclass(frozen=True)
class Condition:
    column: Column
    #: A comparison as Python writes it, or in, not in, between, missing, present or contains.
    test: str
    #: A tuple for several. A column, or the name of a summary of this one, may stand for a number.
    value: Any = None
    #: It picks the part of which a share is asked, and not the whole.
    is_part: bool = field(default=False, compare=False)

    @property
    def columns(self) -> list[Column]:
        return [self.column, *([self.value] if isinstance(self.value, Column) else [])]


@dataclass(frozen=True)
class Measure:
    #: One of SUMMARIES; count, distinct, share, ratio, missing or show; or a test.
    function: str
    columns: tuple[Column, ...] = ()


@dataclass(frozen=True)
class Ranking:
    is_descending: bool = True
    #: How many were asked for. With 0 the first is named, beside the next few.
    size: int = 0
    #: 1 for "the second highest".
    skip: int = 0


@dataclass(frozen=True, kw_only=True)
class Query:
    measure: Measure = Measure("count")
    #: The table whose rows are counted, where that is known.
    table: str = ""
    keys: tuple[Column, ...] = ()
    conditions: tuple[Condition, ...] = ()
    #: More functions of the measure's column, and more columns for its function.
    also: tuple[str, ...] = ()
    others: tuple[Column, ...] = ()
    ranking: Ranking | None = None
    #: A summary of the groups' results, as in "the mean number of orders per day".
    over_groups: str = ""
    #: Two groups to set against each other: the first less the second.
    pair: tuple[Any, ...] = ()
    chart: str = ""
    #: The name under which a derived column is to be added to its table.
    new_column: str = ""
    #: What may say how to test and round: the request, and those that it follows up.
    text: str = ""
    #: Its answer came with a warning, which holds for a follow-up too.
    is_doubted: bool = field(default=False, compare=False)

    @property
    def columns(self) -> list[Column]:
        tested = (column for condition in self.conditions for column in condition.columns)
        return [*dict.fromkeys([*self.keys, *self.measure.columns, *self.others, *tested])]
