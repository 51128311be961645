"""Which field does what in a chart, and whether its values add up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .fields import Field, capitalised, in_words, read_field
from .recipe import ChartError, Recipe
from .source import Source

# Only a name can tell: a day's price and a day's sales look alike. The title says what was done.
_LEVEL = re.compile(
    r"(?i)%|per_?cap|\b(per|rates?|ratios?|percent(age)?|pct|share|avg|average|mean|median"
    r"|(?<!total )prices?|(open|close|high|low)$|index|balance|level|cumulative|market cap"
    r"|temp(erature)?s?|humidity|pressure|speed|age|height|bmi|scores?|ratings?|rank"
    r"|lat(itude)?|lon(gitude)?)\b"
)
_AMOUNT = re.compile(
    r"(?i)\b(total|sum|counts?|number|num|n|rows|amounts?|quantity|qty|units|volume|sales|sold"
    r"|revenues?|turnover|income|profits?|costs?|spend(ing)?|expenses?|payments?|orders"
    r"|transactions|tickets|visits|views|clicks|downloads|trips|cases|deaths|births|rain(fall)?)\b"
)

#: Altair refuses a larger table.
MAX_POINTS = 5000
#: The most that are fetched from an engine.
MAX_GROUPS = 200_000

ADDITIVE = ("sum", "count")
#: How the results of groups combine into that of a larger group. The others don't.
REAGGREGATIONS = {"sum": "sum", "count": "sum", "min": "min", "max": "max"}
_COUNTS = ("count", "nunique")
AGGREGATION_WORDS = {"sum": "total", "min": "lowest", "max": "highest", "nunique": "distinct"}
IDENTIFIER = re.compile(r"(?i:(^| )(id|code|zip|key|no)$)|[a-z]I[dD]$")


def is_level(names: Sequence[str]) -> bool:
    """Whether any of the columns is a price, a rate or the like, whose total means nothing."""
    return any(_LEVEL.search(in_words(name)) for name in names)


def usual_aggregation(names: Sequence[str], *, has_one_each: bool = False) -> str:
    """A series of one value for each date is averaged, unless it is known to be an amount."""
    is_amount = all(_AMOUNT.search(in_words(name)) for name in names)
    if is_level(names) or (has_one_each and not is_amount):
        return "mean"
    return "sum"


@dataclass
class Roles:
    kind: str
    #: What `value` is grouped by. A scatter plot's points aren't grouped, but are placed by it.
    x: Field | None
    #: What is measured. None counts rows.
    value: Field | None
    color: Field | None = None
    facet: Field | None = None
    #: A heatmap's second axis.
    row: Field | None = None
    #: "" where the rows are drawn as they are.
    agg: str = ""
    #: No two rows have the same keys, as in a series of prices or a finished result.
    has_one_each: bool = False
    #: An engine has aggregated the rows already, and named the value after that.
    is_reduced: bool = False
    #: The names of the measured columns, of which there are several if they were melted into one.
    measured: tuple[str, ...] = ()

    @property
    def keys(self) -> list[Field]:
        """Each once, though it may have two roles."""
        return [*{f.name: f for f in (self.x, self.row, self.color, self.facet) if f}.values()]

    @property
    def fields(self) -> list[Field]:
        return self.keys + ([self.value] if self.value and self.value not in self.keys else [])

    @property
    def value_name(self) -> str:
        if self.value and self.agg != "count":
            return self.value.name
        names = [field.name for field in self.fields]
        return next(name for n in range(6) if (name := "count" + "_" * n) not in names)

    @property
    def value_words(self) -> str:
        """What is drawn, as it stands within a sentence."""
        if self.value is None:
            return "number of rows"
        word = "count of" if self.agg == "count" else AGGREGATION_WORDS.get(self.agg, self.agg)
        words = self.value.words + self.value.remark
        if not words.lower().startswith(word):
            return f"{word} {words}"
        # "Total cases" would hide that a column of that name has been summed.
        return words if self.is_reduced or not word else f"{self.agg} of {words}"

    @property
    def value_title(self) -> str:
        return "Count" if self.agg == "count" else capitalised(self.value_words)

    @property
    def has_a_scale(self) -> bool:
        """Whether x runs along a scale, and isn't a row of separate values."""
        is_continuous = self.kind in ("line", "area", "scatter", "histogram")
        return bool(self.x and self.x.holds != "category" and is_continuous)

    @property
    def main(self) -> Field | None:
        """The key that a recipe's `top` applies to."""
        return self.color if self.has_a_scale else self.x

    @property
    def stacks(self) -> bool:
        """Whether the colours are drawn as parts of a whole."""
        if self.kind == "area":
            return self.agg in ADDITIVE or not (self.agg or is_level(self.measured))
        return self.kind in ("stacked_bar", "histogram", "pie")

    @property
    def is_ranked(self) -> bool:
        """Whether the table is sorted from the largest value down, for the x axis to follow."""
        x = self.x
        if x is None or self.kind not in ("bar", "stacked_bar", "pie"):
            return False
        return x.top > 0 or (x.holds == "category" and not x.order and len(self.keys) == 1)

    @property
    def series(self) -> Field | None:
        """The colour, where it tells apart more than the x axis does."""
        return self.color if self.color is not self.x else None


def assign_roles(recipe: Recipe, source: Source) -> Roles:
    known: dict[int, Field] = {}

    def field(name: str) -> Field | None:
        if not name:
            return None
        position = source.position(name)
        if position not in known:
            column, taken = source.frame.iloc[:, position], [f.name for f in known.values()]
            known[position] = read_field(position, source.names[position], column, taken)
        return known[position]

    counts = recipe.y.lower() == "count" and recipe.y not in source.names
    # A histogram's y is used only where an engine has counted the rows already.
    counts |= recipe.kind == "histogram" and not recipe.grouped
    x, y = field(recipe.x), None if counts else field(recipe.y)
    color, facet = field(recipe.color), field(recipe.facet)
    roles = Roles(recipe.kind, x, y, color, facet, agg=recipe.agg, is_reduced=bool(recipe.grouped))
    if roles.kind == "heatmap":
        roles.row, roles.value, roles.color = y, color, None
        if _only_first_is_number(y, color):  # As it is after a switch from another kind.
            roles.row, roles.value = color, y
    elif roles.kind == "histogram" and x and x.holds != "number":
        roles.kind = "stacked_bar" if color else "bar"
    elif roles.kind == "box" and not (x and y):
        roles.x, roles.value = color, x or y
    elif _is_sideways(roles, source):
        roles.x, roles.value = y, x  # Whoever asked had horizontal bars in mind.
    if roles.kind == "pie":
        roles.facet, roles.color = facet or roles.series, roles.x
    if roles.kind in ("scatter", "box"):
        roles.agg = ""
    elif roles.value is None:
        roles.agg = "count"
    value = roles.value
    if value and roles.agg not in _COUNTS and value not in roles.keys and _is_flag(value, source):
        value.holds, value.conversion = "number", "{}.astype(int)"  # Its mean is a rate.
    if value:
        roles.measured = tuple(source.melted or [source.names[value.position]])
    _check(roles)
    return roles


def _is_flag(field: Field, source: Source) -> bool:
    return bool(source.frame.dtypes.iloc[field.position].kind == "b")


def _is_sideways(roles: Roles, source: Source) -> bool:
    x, y = roles.x, roles.value
    if not (x and y and _only_first_is_number(x, y)) or roles.agg in _COUNTS:
        return False
    return not (_is_flag(y, source) or IDENTIFIER.search(x.words) or "year" in x.words.lower())


def _only_first_is_number(first: Field | None, second: Field | None) -> bool:
    return bool(first and second and first.holds == "number" != second.holds)


def _check(roles: Roles) -> None:
    value = roles.value
    if (roles.kind == "heatmap" and not roles.row) or (roles.kind == "scatter" and not value):
        raise ChartError(f"A {roles.kind} needs both x and y.")
    if value and roles.agg != "count":
        if value.holds != "number" and roles.agg != "nunique":
            raise ChartError(
                f"{value.words} holds no numbers, so it can't be measured. Choose a column of "
                "numbers, convert this one with pd.to_numeric, or use agg='count'."
            )
        if value in roles.keys and roles.kind != "scatter":
            raise ChartError(
                f"{value.words} can't be both grouped by and measured. Use two columns."
            )
    if roles.kind in ("pie", "stacked_bar") and roles.agg not in ("", *ADDITIVE):
        raise ChartError(f"With agg={roles.agg!r}, groups don't add up to a whole. Use kind='bar'.")
