"""What a chart should show. The tool's arguments, the widget's controls and the cell share it."""

from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from typing import Any

KINDS = ("bar", "stacked_bar", "line", "area", "scatter", "histogram", "box", "heatmap", "pie")
AGGREGATIONS = ("sum", "mean", "median", "min", "max", "count", "nunique")
PERIODS = ("second", "minute", "hour", "day", "week", "month", "quarter", "year")
INSIGHTS = ("trend", "turn", "outliers", "correlation", "share", "volatility")
OTHER = ("show", "hide")
MAX_TOP = 100

_SYNONYMS = {
    **dict.fromkeys(["barh", "column", "grouped_bar"], "bar"),
    "stacked": "stacked_bar",
    "hist": "histogram",
    "boxplot": "box",
    "donut": "pie",
    "point": "scatter",
    "average": "mean",
    "avg": "mean",
    "total": "sum",
    "size": "count",
    **dict(zip("hdwmqy", PERIODS[2:], strict=True)),
    **dict.fromkeys(["me", "ms"], "month"),
    "annual": "year",
    "distinct": "nunique",
    "daily": "day",
    "none": "",
    "true": "show",
    "false": "hide",
    "turning_point": "turn",
    "dominant_share": "share",
}


class ChartError(Exception):
    """Says why there is no chart, and what to change."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """`data` names a variable. What is left empty is decided from the data."""

    data: str
    kind: str
    x: str = ""
    y: str = ""
    color: str = ""
    facet: str = ""
    agg: str = ""
    period: str = ""
    top: int = 0
    #: Whether the categories below the top are drawn together, as "Other".
    other: str = ""
    title: str = ""
    #: The insights to mark, separated by commas.
    mark: str = ""
    #: What was done to the data in its engine: in words, and as an aggregation.
    note: str = ""
    grouped: str = ""

    @classmethod
    def from_json(cls, values: Any) -> "Recipe":
        """Values may come from a page or a file, so those of the wrong type are left out."""
        given = values if isinstance(values, dict) else {}
        known = {f.name: given[f.name] for f in fields(cls) if type(given.get(f.name)) is f.type}
        return cls(**{"data": "", "kind": "", **known})

    def checked(self) -> "Recipe":
        """The same recipe, in our own words."""
        if not 0 <= self.top <= MAX_TOP:
            raise ChartError(f"top can't be {self.top}. Use a number from 1 to {MAX_TOP}.")
        words = INSIGHTS if self.mark == "all" else self.mark.split(",")
        marks = (_one_of(word, INSIGHTS, "mark") for word in words)
        return replace(
            self,
            kind=_one_of(self.kind or "?", KINDS, "kind"),
            agg=_one_of(self.agg, AGGREGATIONS, "agg"),
            period=_one_of(self.period, PERIODS, "period"),
            other=_one_of(self.other, OTHER, "other"),
            mark=",".join(filter(None, marks)),
        )


def _one_of(word: str, allowed: tuple[str, ...], argument: str) -> str:
    spelt = "_".join(word.lower().replace("-", " ").split())
    spelt = _SYNONYMS.get(spelt, spelt)
    if near := get_close_matches(spelt, ["", *allowed], n=1, cutoff=0.8):
        return near[0]
    raise ChartError(f"{argument} can't be {word!r}. Use one of: {', '.join(allowed)}.")
