"""Dates and times in an answer, and how an output would write them."""

import re
from collections.abc import Iterator

_MONTHS = (
    "January|Januar|janvier|enero|Jan February|Februar|février|febrero|Feb "
    "March|März|mars|marzo|Mar April|avril|abril|Apr May|Mai|mai|mayo June|Juni|juin|junio|Jun "
    "July|Juli|juillet|julio|Jul August|août|agosto|Aug September|septembre|septiembre|Sept|Sep "
    "October|Oktober|octobre|octubre|Oct November|novembre|noviembre|Nov "
    "December|Dezember|décembre|diciembre|Dec"
)
_NAMES = [names.split("|") for names in _MONTHS.split()]
_MONTH = rf"(?P<month>{_MONTHS.replace(' ', '|')})\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_END = r"(?![\d%A-Za-z]|[.,]\d)"
_FORMS = [
    re.compile(rf"(?<![0-9A-Za-z_.,$]){form}{_END}")
    for form in (
        rf"{_YEAR}[-/](?P<month>0\d|1[0-2])(?:[-/](?P<day>\d\d))?",
        rf"{_YEAR}年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
        rf"(?P<day>\d\d?)[./](?P<month>\d\d?)[./]{_YEAR}",
        rf"{_DAY}(?:\.| of| de)? {_MONTH}(?:(?:,| de)? {_YEAR})?",
        rf"{_MONTH}\.? {_DAY}(?:,? {_YEAR})?",
        rf"{_MONTH} {_YEAR}",
    )
]
_TIME = re.compile(
    r"(?<![\w.:,])(?P<hour>[0-2]?\d)(?=:[0-5]\d| ?[ap]\.?m\b)(?P<rest>(?::[0-5]\d){0,2})"
    r"(?: ?(?P<half>[ap])\.?m\b)?(?!\d)",
    re.IGNORECASE,
)

Found = tuple[re.Match[str], list[str], int | None]


def find_dates(prose: str) -> Iterator[Found]:
    """Each date or time, its spellings, and a number that may stand for it. They can overlap."""
    for form in _FORMS:
        for match in form.finditer(prose):
            yield match, _spellings(match), None
    for match in _TIME.finditer(prose):
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"] in "pP")
        rest = match["rest"] or ":00"
        yield match, [match[0], f"{hour:02}{rest}"], hour if rest == ":00" else None


def _spellings(match: re.Match[str]) -> list[str]:
    name, year, day = match["month"], match["year"] or "", match.groupdict().get("day")
    month = int(name) if name.isdigit() else [name in names for names in _NAMES].index(True) + 1
    spellings = [match[0], f"{year}-{month:02}" + (f"-{int(day):02}" if day else "")]
    if day and name.isdigit() and match.start("day") == match.start():
        spellings.append(f"{year}-{int(day):02}-{month:02}")
    if not day and not name.isdigit():
        spellings.append(f"{_NAMES[month - 1][-1]} {year}")
    return spellings
