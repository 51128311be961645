"""Whether a number's labels in an output agree with the words around it in the answer.

Only a contradiction counts: the answer gives the number to another label of the same output, or
has another sign or unit. Where either has no label, the digits decide.
"""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from .claims import Claim, Reading
from .evidence import OutputNumber
from .staleness import NUMBER

#: In an output with more numbers than this, a single digit is likely to be there by chance.
FEW_NUMBERS = 3
#: A label that appears in the code may name a measure, which a sentence mentions for other reasons.
#: So it counts only this many words from the number.
NEAR_WORDS = 4

_WORD = re.compile(r"50%|\b(?:19|20)\d\d\b|[A-Z]?[^\W\d_A-Z]+\d*|[A-Z]+\d*(?![a-z])")
_OTHER_NUMBER = re.compile(r"(?<![\w.,])(?!(?:19|20)\d\d\b)\d[\d.,]*(?<=\d)")
_CLAUSE_END = re.compile(
    r"(?i)[,;)]|\s[-–—]\s|\b(?:and|but|while|whereas|than|vs|versus|against|compared|between|und|et|y|e)\b"
)
# After these, a number is not the value of what was named.
_INDIRECT = re.compile(
    r"(?i)\b(?:by|to|from|than|of the|on|over|across|among|per|up|down|for|in|which"
    r"|gr[eo]w\w*|r[io]s\w+"
    r"|f[ae]ll\w*|drop\w*|\w+creas\w+|declin\w+|chang\w+|differ\w*|lead\w*|trail\w*)\b"
)
_FILLERS = {"the", "of", "in", "is", "and", "no", "yes", "all", "other", "total", "value", "a"}
_FILLERS |= {"name", "dtype", "nan", "none", "true", "false", "array", "row", "top", "first"}
_SAME = {"average": "mean", "avg": "mean", "50%": "median", "t": "statistic", "stat": "statistic"}
_SAME |= {"dof": "df", "maximum": "max", "minimum": "min", "deviation": "std"}
_MONTHS = "january february march april june july august september october november december"
_SAME |= {month: month[:3] for month in _MONTHS.split()}
# These words support their own labels, but are too common to contradict another.
_ALSO = {"highest": "max", "largest": "max", "lowest": "min", "smallest": "min", "number": "count"}

_MEASURES = {"mean", "count", "min", "max", "median"}

_P_LABEL = re.compile(r"(?i)(?<![a-z])(p|p[_ .-]?val\w*|padj|prob\w*|pr|sig\w*)(?![a-z])")
_SAYS_P = re.compile(r"\bp(?:[- ]?values?)?[ *_\0]*(?:of |is |was |[=:<>≤≥≈] ?=?)[ *\0]*$")
_CHANGE = re.compile(r"(?i)chang|growth|delta|slope|coef")
_FELL = re.compile(r"\b(?:fell|dropped|declined|decreased|shrank|down)(?: by)?[ *]+$")
_NEGATIVE = re.compile(r"\b(?:negative (?:\w+ )?(?:of|at)|minus)[ *]+$")
_UNITS = {
    "$": r"\$|usd|dollars?",
    "€": "€|eur|euros?",
    "£": "£|gbp",
    "%": "%",
    "s": "secs?|seconds?",
    "ms": "ms|milliseconds?",
    "min": "mins?|minutes?",
    "h": "hrs?|hours?",
    "d": "days?",
    "week": "weeks?",
    "month": "months?",
    "year": "years?",
    "kg": "kg|kilograms?",
    "g": "g|grams?",
    "lb": "lbs?",
    "km": "km|kilomet(?:er|re)s?",
    "mile": "miles?",
    "mm": "mm",
    "cm": "cm",
    "row": "rows",
    "column": "columns",
}
_CONVERTED = {("kg", "g")}


def agrees(claim: Claim, reading: Reading, shown: OutputNumber, source: str, numbers: int) -> bool:
    """`numbers` is how many the output has, and `source` the code that made it."""
    if claim.date_forms:
        return True
    if reading.is_p_value or _SAYS_P.search(claim.before):
        is_likely = _may_be_p_value(shown, is_bound=reading.is_p_value)
    else:
        is_digit = re.fullmatch("[1-9]", claim.text) and math.isclose(reading.low, reading.high)
        is_likely = not is_digit or numbers <= FEW_NUMBERS or _is_mentioned(claim, shown, source)
    return (
        is_likely
        and _same_unit(claim, reading, shown)
        and _same_sign(claim, shown)
        and not any(_is_given_to(claim, *rivalry) for rivalry in _rivals(claim, shown, source))
    )


def _may_be_p_value(shown: OutputNumber, *, is_bound: bool) -> bool:
    """A bound, as in "p < 0.05", has no digits to match, so any small number would do."""
    own, others = shown.columns
    if _P_LABEL.search(own) or (not own and _P_LABEL.search(" ".join(shown.row.labels))):
        return True
    elsewhere = [*others, *(label for row in shown.other_rows for label in row.labels)]
    if _P_LABEL.search(" ".join(elsewhere)) and not _P_LABEL.search(shown.name):
        return False
    # A test gives its statistic, and then its p-value.
    places = [found.start() for found in NUMBER.finditer(shown.row.text)]
    is_first_of_two = len(places) == 2 and places[0] == shown.start - shown.row.start
    return not (is_bound and (is_first_of_two or "statistic" in _words(shown.name)))


def _is_mentioned(claim: Claim, shown: OutputNumber, source: str) -> bool:
    """Whether the sentence mentions one of the number's labels, or something that the code used."""
    claimed = _stems(f"{claim.left} {claim.right}", lenient=True)
    if any(word.startswith(own) for own in _stems(shown.name) for word in claimed if own[1:]):
        return True
    in_row = len(re.findall("\0+", shown.row.blanked))
    return (not shown.name and in_row <= FEW_NUMBERS and not shown.other_rows[FEW_NUMBERS:]) or (
        not shown.columns[0] and bool(claimed & _stems(source))
    )


def _same_unit(claim: Claim, reading: Reading, shown: OutputNumber) -> bool:
    sign = re.search("[$€£]", claim.text) or re.match(r"[ *-]*([$€£]|[^\W\d]+)", claim.after)
    claimed = "%" if claim.percent else _unit(sign[sign.lastindex or 0] if sign else "")
    suffix = re.search(r"(?:_|\(|\bin )([^\W_]+|[$€£])\)?$", shown.columns[0] or shown.name)
    has = _unit(shown.unit) or _unit(suffix[1] if suffix else "")
    if has == "%" and claimed == "%":
        return reading.factor == 1
    # "Per month" or "over 3 years" may follow an amount, and a duration has every unit of time.
    is_money = {claimed in "$€£", has in "$€£"}
    if not (claimed and has) or (len(is_money) > 1 and not _unit(shown.unit)):
        return True
    if claimed == "%" and not _unit(shown.unit):
        return True
    return claimed == has or ((claimed, has) in _CONVERTED and reading.factor != 1)


def _unit(word: str) -> str:
    return next((unit for unit, form in _UNITS.items() if re.fullmatch(form, word.lower())), "")


def _same_sign(claim: Claim, shown: OutputNumber) -> bool:
    if shown.value <= 0:
        return True
    is_fall = _FELL.search(claim.before) and _CHANGE.search(shown.name)
    return not (is_fall or _NEGATIVE.search(claim.before))


def _rivals(claim: Claim, shown: OutputNumber, source: str) -> Iterator[tuple[str, str, bool]]:
    """Each label of the number with another in its place, and whether those are data values."""
    if "\0" not in shown.row.blanked[shown.start - shown.row.start : shown.end - shown.row.start]:
        return  # It is a label itself, such as a year.
    for row in shown.other_rows:
        for own, rival in zip(reversed(shown.row.levels), reversed(row.levels), strict=False):
            is_measure = rival in source or _words(rival) & _MEASURES
            if rival != shown.columns[0]:  # As in a table of correlations.
                yield own, rival, not is_measure
    own, others = shown.columns
    # A share is of what another column counts.
    if own and not (claim.percent and not shown.row.keys):
        yield from ((own, rival, False) for rival in others if rival not in shown.row.labels)


def _is_given_to(claim: Claim, own: str, rival: str, is_loose: bool) -> bool:
    only_rival, only_own = _words(rival) - _words(own) - _FILLERS, _stems(own) - _stems(rival)
    if not only_rival or not only_rival <= _words(f"{claim.left} {claim.right}"):
        return False
    if " than " in claim.left and re.match(r"[ *]*(vs|versus|against)\b", claim.right):
        return False  # "More than B: 7 vs 2" names B for the second number.
    # What opens a bracket with another number is that number's.
    right = _CLAUSE_END.split(_OTHER_NUMBER.split(re.split(r"\([^()]*\d", claim.right)[0])[0])[0]
    if only_own & _stems(right, lenient=True):
        return False
    for left in _clauses_before(claim):
        if only_own & _stems(left, lenient=True):
            return False
        if only_rival <= _words(left):
            return is_loose or _is_near(left, only_rival)
        if not is_loose:
            break
    if not is_loose:
        right = " ".join(right.split()[:2])
    return only_rival <= _words(right)


def _clauses_before(claim: Claim) -> Iterator[str]:
    """The words up to the number before it, and those before that one if they share a clause."""
    first, *between = _OTHER_NUMBER.split(claim.left)
    for text in reversed(between):
        if end := _CLAUSE_END.search(text):
            yield text[end.end() :]
            return
        yield text
    yield first


def _is_near(left: str, rival: frozenset[str]) -> bool:
    last = max(found.end() for found in _WORD.finditer(left) if _words(found[0]) & rival)
    gap = left[last:]
    is_argument = gap == "("  # As in t(58) = 2.1.
    return not is_argument and len(_WORD.findall(gap)) <= NEAR_WORDS and not _INDIRECT.search(gap)


@lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    """In lower case and singular. A lone letter keeps its case, as "B" is a name and "a" is not."""
    text = re.sub(r"\bA (?=[a-z]+ of\b)", "", text)
    words = (word if len(word) == 1 else word.lower() for word in _WORD.findall(text))
    return frozenset(_SAME.get(w, w[:-1] if len(w) > 3 and w.endswith("s") else w) for w in words)


def _stems(text: str, *, lenient: bool = False) -> set[str]:
    words = _words(text)
    also = {_ALSO[word] for word in words if word in _ALSO} if lenient else set()
    return {word[:5] for word in (words | also) - {"the", "of", "in", "is", "and", "a"}}
