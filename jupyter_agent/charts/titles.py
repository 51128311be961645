"""A chart's title, where none was given. It names what is drawn, and so holds for newer data."""

from .fields import Field, capitalised, plain_text
from .roles import ADDITIVE, Roles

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


def title_of(roles: Roles, given: str) -> str:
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
