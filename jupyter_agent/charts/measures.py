"""Whether a column's values add up, for a chart whose aggregation was left out.

Only its name can tell: a day's price and a day's sales look alike. The title says which was chosen.
"""

import re
from collections.abc import Sequence

from .fields import in_words

_LEVEL = re.compile(
    r"(?i)%|\b(per|rates?|ratios?|percent(age)?|pct|share|avg|average|mean|median"
    r"|(?<!total )prices?|open|close|closing|high|low|index|balance|level|cumulative|market cap"
    r"|temp(erature)?s?|humidity|pressure|speed|age|height|bmi|scores?|ratings?|rank"
    r"|lat(itude)?|lon(gitude)?)\b"
)
_AMOUNT = re.compile(
    r"(?i)\b(total|sum|counts?|number|num|n|rows|amounts?|quantity|qty|units|volume|sales|sold"
    r"|revenues?|turnover|income|profits?|costs?|spend(ing)?|expenses?|payments?|orders"
    r"|transactions|visits|views|clicks|downloads|trips|cases|deaths|births|rain(fall)?)\b"
)


def is_level(names: Sequence[str]) -> bool:
    """Whether any of the columns is a price, a rate or the like, whose total means nothing."""
    return any(_LEVEL.search(in_words(name)) for name in names)


def usual_aggregation(names: Sequence[str], *, has_one_each: bool = False) -> str:
    """A series of one value for each date is averaged, unless it is known to be an amount."""
    is_amount = all(_AMOUNT.search(in_words(name)) for name in names)
    if is_level(names) or (has_one_each and not is_amount):
        return "mean"
    return "sum"
