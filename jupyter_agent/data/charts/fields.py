"""A column as a chart uses it: what it holds, and how it is converted and grouped."""

import calendar
import math
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd
from pandas.api.types import infer_dtype

from ...base.figure_text import number
from ...base.text import clipped
from ...code.writing import literal
from ..figures.painter import drawable

Column = Any  # A Series of any dtype.
Holds = Literal["number", "date", "category"]

SAMPLE_ROWS = 1000
MAX_TITLE_CHARACTERS = 60
#: pandas' name for each period and for its start, its length in seconds, and its label.
PERIOD_RULES = {
    "second": ("s", "s", 1, "%Y-%m-%d %H:%M:%S"),
    "minute": ("min", "min", 60, "%Y-%m-%d %H:%M"),
    "hour": ("h", "h", 3600, "%Y-%m-%d %H:00"),
    "day": ("D", "D", 86_400, "%Y-%m-%d"),
    "week": ("W", "W-MON", 604_800, "%Y-%m-%d"),
    "month": ("M", "MS", 2_629_800, "%Y-%m"),
    "quarter": ("Q", "QS", 7_889_400, "%Y-Q%q"),
    "year": ("Y", "YS", 31_557_600, "%Y"),
}

# Vega takes these for parts of every object, and pandas' `assign` takes "self" for its own.
RESERVED = re.compile(
    r"__.*|self|constructor|hasOwnProperty|to(Locale)?String|valueOf|isPrototypeOf"
    r"|propertyIsEnumerable"
)
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d[\d:.]*(?P<zone>Z|[+-][\d:]{2,5})?)?)?")
_DATE_FORMATS = [
    day + time
    for day in (
        *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y", "%m-%d-%Y", "%d-%m-%Y", "%d.%m.%Y"),
        *("%Y/%m/%d", "%d-%b-%y", "%d-%b-%Y", "%b %Y", "%B %Y", "%b %d, %Y", "%B %d, %Y"),
        *("%d %b %Y", "%d %B %Y"),
    )
    for time in ("", " %H:%M", " %H:%M:%S")
]
_CALENDARS = (calendar.month_name, calendar.month_abbr, calendar.day_name, calendar.day_abbr)


@dataclass
class Field:
    position: int
    #: Its name in the chart's table, which Vega can't mistake for a path or an expression.
    name: str
    #: Its name in titles.
    words: str
    holds: Holds = "category"
    #: Code that makes it a plain number, date or text, with {} for the column.
    conversion: str = "{}"
    unit: str = ""
    #: The order of its categories, where they have one.
    order: list[Any] = field(default_factory=list)
    #: Whether its values are drawn side by side, and not along a scale.
    discrete: bool = False
    period: str = ""
    bin_width: float = 0
    #: The limits that a histogram's far values are moved to, so that they fall in its end bins.
    lower: float | None = None
    upper: float | None = None
    #: How many categories are kept, and what the rest are called. With no name, they aren't drawn.
    top: int = 0
    other: str = ""

    @property
    def title(self) -> str:
        return capitalised(self.words) + self.remark

    @property
    def remark(self) -> str:
        """Its unit and its bins, in brackets."""
        parts = [self.unit] if self.unit else []
        if self.bin_width and self.discrete:
            parts.append(f"from, in steps of {number(self.bin_width)}")
        return f" ({', '.join(parts)})" if parts else ""

    @property
    def is_clipped(self) -> bool:
        return self.lower is not None or self.upper is not None

    def key(self, column: str) -> str:
        """Code for the values that are grouped by, given code for the column."""
        code = self.conversion.format(column)
        if self.period:
            code += f".dt.to_period({literal(PERIOD_RULES[self.period][0])})"
            # A week prints as a span, which is too long for a label.
            return code if self.discrete and self.period != "week" else f"{code}.dt.start_time"
        if self.is_clipped:
            code += f".clip({literal(self.lower)}, {literal(self.upper)})"
        if self.bin_width >= 1:
            return f"{code} // {literal(self.bin_width)} * {literal(self.bin_width)}"
        if self.bin_width:  # 0.3 // 0.1 is 2.
            bins = literal(float(round(1 / self.bin_width)))
            return f"({code} * {bins}).round(9) // 1 / {bins}"
        return code

    def keys(self, column: Column) -> Column:
        return eval(self.key("column"), {"column": column, "pd": pd})


def read_field(position: int, label: str, column: Column, taken: Container[str]) -> Field:
    name = label if re.fullmatch(r"\w[\w -]*", label) else re.sub(r"\W+", "_", label).strip("_")
    name = name[:MAX_TITLE_CHARACTERS] or "column"
    while name in taken or RESERVED.fullmatch(name):
        name = f"{name.lstrip('_')}_"
    found = Field(position, name, plain_text(in_words(label), MAX_TITLE_CHARACTERS) or name)
    _read_type(found, column)
    return found


def in_words(label: str) -> str:
    """`unit_price` and `unitPrice` become "unit price"."""
    if " " not in label:
        label = re.sub(r"(?<=[a-z]{2})[A-Z](?=[a-z])", lambda found: f" {found[0].lower()}", label)
    return label.replace("_", " ")


def plain_text(text: str, limit: int) -> str:
    """Vega-Lite pastes titles into expressions, where a backslash would escape the next quote."""
    text = " ".join(drawable(text).replace("\\", "∖").split())
    if RESERVED.fullmatch(text):
        text += " "
    return clipped(text, limit)


def capitalised(words: str) -> str:
    return words[0].upper() + words[1:] if words.partition(" ")[0].islower() else words


def _read_type(found: Field, column: Column) -> None:
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        _read_categories(found, dtype)
    elif isinstance(dtype, pd.PeriodDtype):
        found.holds, found.conversion = "date", "{}.dt.start_time"
    elif dtype.kind in "iuf":
        found.holds = "number"
        if dtype.kind != "f" and dtype.itemsize < 4:  # Its bins could overflow.
            found.conversion = "{}.astype(int)"
    elif dtype.kind == "M":
        found.holds = "date"
        if isinstance(dtype, pd.ArrowDtype):
            found.conversion = '{}.astype("datetime64[us]")'
        elif column.dt.tz:  # A browser would show its own zone's times.
            found.conversion, found.unit = "{}.dt.tz_localize(None)", str(column.dt.tz)
    elif dtype.kind == "m":
        found.holds, found.unit, found.conversion = "number", "seconds", "{}.dt.total_seconds()"
    elif dtype.kind != "b":
        _read_objects(found, column)


def _read_categories(found: Field, dtype: pd.CategoricalDtype) -> None:
    categories = dtype.categories
    if infer_dtype(categories) not in ("string", "integer", "floating", "boolean"):
        found.conversion, categories = "{}.astype(str)", categories.astype(str)
    found.order = categories.tolist() if dtype.ordered else _calendar_order(categories)


def _read_objects(found: Field, column: Column) -> None:
    inferred = infer_dtype(column)
    if inferred in ("decimal", "integer", "floating", "mixed-integer-float"):
        found.holds, found.conversion = "number", "{}.astype(float)"
    elif inferred in ("date", "datetime"):
        _read_dates(found, column, "", zoned=bool(getattr(_first(column), "tzinfo", None)))
    elif inferred != "string":
        found.conversion = "{}" if inferred == "boolean" else "{}.map(str)"
    elif (iso := _ISO_DATE.fullmatch(_first(column) or "")) and not _are_seasons(column):
        _read_dates(found, column, ', format="ISO8601"', zoned=bool(iso["zone"]))
    elif spelling := _date_format(column):
        _read_dates(found, column, f", format={literal(spelling)}", zoned=False)
    else:
        found.order = _calendar_order(column.iloc[:SAMPLE_ROWS].dropna().unique())


def _first(column: Column) -> Any:
    start = column.iloc[:SAMPLE_ROWS].dropna()
    return next(iter(start if len(start) else column.dropna()), None)


def _are_seasons(column: Column) -> bool:
    """Such as 2008-09 and 2009-10."""
    years = (text.partition("-") for text in column.iloc[:SAMPLE_ROWS].dropna())
    return all(a.isdecimal() and b == f"{(int(a) + 1) % 100:02}" for a, _, b in years)


def _date_format(column: Column) -> str:
    """The one format that reads every value. Where days could be months, there is none."""
    first = _first(column) or ""
    if not re.search(r"\d\d", first) or len(first) > 30:
        return ""
    fitting = [f for f in _DATE_FORMATS if _reads([first], f)]
    fitting = [f for f in fitting if _reads(column.dropna().unique(), f)]
    is_may = len(fitting) == 2 and fitting[0] == fitting[1].replace("%B", "%b")
    return fitting[0] if len(fitting) == 1 or is_may else ""


def _reads(texts: Any, spelling: str) -> bool:
    return not pd.to_datetime(texts, format=spelling, errors="coerce").hasnans


def _read_dates(found: Field, column: Column, options: str, *, zoned: bool) -> None:
    ending = ", utc=True).dt.tz_localize(None)" if zoned else ")"
    conversion = f"pd.to_datetime({{}}{options}{ending}"
    try:
        eval(conversion.format("values"), {"values": column.drop_duplicates(), "pd": pd})
    except (ValueError, TypeError):  # Some are no dates, so all stay text.
        found.conversion = "{}" if options else "{}.map(str)"
        return
    found.holds, found.conversion, found.unit = "date", conversion, "UTC" if zoned else ""


def _calendar_order(values: Any) -> list[Any]:
    return next(([*filter(None, c)] for c in _CALENDARS if set(values) <= set(c)), [])


def are_whole(values: Column) -> bool:
    return bool((values.astype(float) % 1 == 0).all())


def round_step(span: float, steps: int) -> float:
    """The smallest of 1, 2, 5, 10 and so on that covers `span` in this many steps."""
    rough = span / steps or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    return next(
        float(f"{power * factor:.0e}") for factor in (1, 2, 5, 10) if power * factor >= rough
    )
