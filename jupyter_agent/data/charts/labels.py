"""A chart's title, and its numbers and dates on axes, in tooltips and beside bars."""

import math

from ...code.writing import call, literal
from .fields import Column, Field, are_whole, capitalised, plain_text
from .roles import ADDITIVE, Roles

_BILLIONS = "replace({}, 'G', 'B')"

MAX_TITLE_CHARACTERS = 120
#: The names that stand in where the data has none.
UNNAMED = ("index", "series")
_ADJECTIVES = {
    "hour": "hourly",
    "day": "daily",
    "week": "weekly",
    "month": "monthly",
    "quarter": "quarterly",
    "year": "yearly",
}


def are_years(values: Column) -> bool:
    return are_whole(values) and bool(values.between(1800, 2200).all())


def number_format(values: Column) -> str:
    return ",.2~f" if values.abs().max() >= 1 else ".3~r"


def number_axis(values: Column, *, may_be_years: bool = False) -> str:
    """Whole numbers get no ticks between them, and large ones are shortened."""
    largest = values.abs().max()
    if may_be_years and are_years(values):
        return _whole_axis("d")
    if largest >= 1e6:
        billions = literal(_BILLIONS.format("datum.label")) if largest >= 5e8 else ""
        return call("alt.Axis", format='"~s"', labelExpr=billions)
    if are_whole(values) and largest - values.abs().min() < 30:
        return _whole_axis(",d")
    return ""


def _whole_axis(spelling: str) -> str:
    # Vega may still put a tick at a half, whose label would be rounded.
    only_whole = literal("datum.value % 1 ? '' : datum.label")
    return call("alt.Axis", format=literal(spelling), tickMinStep="1", labelExpr=only_whole)


def date_axis(dates: Column, period: str, ticks: int) -> str:
    """Whole months have their year in each label. Vega-Lite does well with finer dates."""
    if not (dates.dt.is_month_start | dates.dt.is_month_end).all() or dates.nunique() < 2:
        return ""
    months = (dates.max() - dates.min()).days / 30 / ticks
    shortest = {"quarter": 3, "year": 12}.get(period, 1)
    step = next((n for n in (1, 2, 3, 6, 12) if n >= max(months, shortest)), None)
    if step is None:
        return ""
    labels = "%Y" if step == 12 else "%Y-Q%q" if period == "quarter" else "%b %Y"
    interval = f'{{"interval": "month", "step": {step}}}'
    return call("alt.Axis", format=literal(labels), tickCount=interval)


def value_label(values: Column) -> tuple[str, int]:
    """Code for the text beside each bar, and how many characters it takes at most."""
    sizes = values.abs()
    largest, smallest = sizes.max(), sizes[sizes > 0].min()
    spread = values.max() - values.min()
    # Enough digits to tell the longest bar from the shortest.
    digits = min(math.ceil(math.log10(largest / spread)) + 1, 8) if spread else 0
    if largest >= 1e6 and smallest >= 1 and digits <= 3:  # Below 1, "m" would mean thousandths.
        spelling, length = ".3~s", 5
    else:
        digits = max(digits, len(f"{largest:.0f}"), 3)
        spelling, length = f",.{digits}~r", max(len(f"{value:,.{digits}g}") for value in values)
    if largest >= 9.995e8 and spelling.endswith("s"):
        text = _BILLIONS.format(f"format(datum['{values.name}'], '{spelling}')")
        return f"alt.value(alt.expr({literal(text)}))", length
    if spelling.endswith("r"):  # Or newer data's 1,234 would read 1,230.
        value = f"datum['{values.name}']"
        text = f"format({value}, abs({value}) < 1e{digits} ? '{spelling}' : ',.0f')"
        return call("alt.value", f"alt.expr({literal(text)})"), length
    return call("alt.Text", literal(f"{values.name}:Q"), format=literal(spelling)), length


def title_of(roles: Roles, given: str) -> str:
    """A title that we make names only what is drawn, so it holds for newer data too."""
    if title := plain_text(given, MAX_TITLE_CHARACTERS):
        return title
    x, title = roles.x, _subject(roles)
    keys = roles.keys[1:] if title else roles.keys
    title = title or roles.value_words
    names = [key.period or key.words for key in keys if key.period or key.words not in UNNAMED]
    if roles.kind == "box":
        title = f"spread of {title}"
    if names:
        title += f" by {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f" by {names[0]}"
    if x and x.top and not x.other:
        title += f": top {x.top}"
    return plain_text(capitalised(title), MAX_TITLE_CHARACTERS)


def _subject(roles: Roles) -> str:
    """The start of a title that has x in it. Empty where x is one more thing to group by."""
    x = roles.x
    if x is None or roles.kind in ("pie", "heatmap", "box"):
        return ""
    if roles.kind == "histogram":
        return f"distribution of {x.words}"
    if x.holds == "date":
        return _over_time(roles, x)
    return f"{roles.value_words} vs. {x.words}" if roles.kind == "scatter" else ""


def _over_time(roles: Roles, x: Field) -> str:
    words = roles.value_words
    if not x.period or not roles.agg:
        return f"{words} over time"
    if roles.agg in ADDITIVE or x.period not in _ADJECTIVES:
        return f"{words} per {x.period}"
    return f"{_ADJECTIVES[x.period]} {words}"
