"""Which formats fit a column of dates, and which of them is the likeliest."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any

import pandas as pd

ISO = "ISO8601"
MONTHS = "%m.%Y"
#: Formats whose values are numbers too.
NUMERIC = {"%Y%m%d", "%Y.%m", MONTHS}

_TIME = (
    r"(?:(?P<gap>,? |T|:)\d\d?:\d\d(?P<seconds>:\d\d)?(?P<fraction>[.,]\d+)?"
    r"(?P<half> ?[AaPp][Mm])?(?P<zone> ?(?:Z|[-+]\d\d:?\d\d)| UTC| GMT)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?")
_ZONE = re.compile(r":\d\d.*(Z|[-+]\d\d(:?\d\d)?)$")
_NAME = r"[A-Za-z]{3,9}"
_FORMS = {
    r"\d{4}(?P<s>[-/.])\d\d?(?P=s)\d\d?": ["%Y_%m_%d"],
    r"\d\d?(?P<s>[-/.])\d\d?(?P=s)\d{4}": ["%d_%m_%Y", "%m_%d_%Y"],
    r"\d\d?(?P<s>[-/])\d\d?(?P=s)\d\d": ["%d_%m_%y", "%m_%d_%y", "%y_%m_%d"],
    # With fewer digits, it is more likely a version or a section.
    r"\d\d(?P<s>\.)\d\d\.\d\d": ["%d.%m.%y", "%y.%m.%d"],
    rf"\d\d?(?P<s>[-/ ]?){_NAME}(?P=s)\d{{4}}": ["%d_%b_%Y", "%d_%B_%Y"],
    rf"\d\d?(?P<s>[-/ ]){_NAME}(?P=s)\d\d": ["%d_%b_%y", "%d_%B_%y"],
    rf"{_NAME} \d\d?(?P<s>,? )\d{{4}}": ["%b %d_%Y", "%B %d_%Y"],
}
_DATE_NAME = re.compile(r"(?i)date|datum|fecha|\b(day|tag|jour)\b|日期|日付")
_MONTH_NAME = re.compile(r"(?i)\b(month|monat|mois|mese?|maand|periode?|zeitraum)\b")
_PAST_NAME = re.compile(r"(?i)birth|born|\bdob\b|geb|naiss|naci|nasci|founded|hired?")
_FUTURE_NAME = re.compile(r"(?i)expir|matur|due|until|valid|\bend|_end|deadline|retire|renew")
_YEARS_AHEAD = 15


def last_year(name: str, texts: Sequence[str], form: str) -> int:
    """pandas reads two digits as 1969 to 2068. Years after this one are a century earlier."""
    if "%y" not in form or _FUTURE_NAME.search(name):
        return 0
    if _PAST_NAME.search(name):
        return date.today().year
    return date.today().year + _YEARS_AHEAD if far_ahead(texts, form) else 0


def far_ahead(texts: Sequence[str], form: str) -> list[str]:
    is_far = parsed(texts, form).year > date.today().year + _YEARS_AHEAD
    return [text for text, far in zip(texts, is_far, strict=True) if far]


def is_named_as_date(name: str) -> bool:
    return _DATE_NAME.search(name) is not None


def formats_like(text: str, name: str) -> list[str]:
    """The formats that a value of this shape may have."""
    if _ISO.fullmatch(text):
        return [ISO]
    if re.fullmatch(r"(19|20)\d{6}", text) and is_named_as_date(name):
        return ["%Y%m%d"]
    is_named = is_named_as_date(name) or _MONTH_NAME.search(name)
    # As a number, 01.2020 would be 1.202.
    if re.fullmatch(r"\d\d?\.(19|20)\d\d", text) and (is_named or re.match(r"0\d", text)):
        return [MONTHS]
    if re.fullmatch(r"(19|20)\d\d\.[01]\d", text) and is_named:
        return ["%Y.%m"]
    for form, formats in _FORMS.items():
        if found := re.fullmatch(form + _TIME, text):
            return [each.replace("_", found["s"]) + _time_format(found) for each in formats]
    return []


def misfits(texts: Sequence[str], form: str) -> list[str]:
    unread = parsed(texts, form).isna()
    if form == ISO:  # pandas would also take a bare year.
        unread |= [not _ISO.fullmatch(text) for text in texts]
    return [text for text, wrong in zip(texts, unread, strict=True) if wrong]


def parsed(texts: Sequence[str], form: str) -> Any:
    return pd.to_datetime(list(texts), format=form, errors="coerce", utc=True)


def zones(texts: Collection[str]) -> set[str]:
    return {found[1] if (found := _ZONE.search(text)) else "" for text in texts}


def plausible(formats: list[str], texts: Sequence[str]) -> list[str]:
    """Days read as years scatter the dates over decades, which rules that reading out."""
    if len(formats) < 2:
        return formats
    spans = {form: (dates := parsed(texts, form)).max() - dates.min() for form in formats}
    others = [span for form, span in spans.items() if not form.startswith("%y")]
    return [form for form in formats if not form.startswith("%y") or spans[form] * 2 < min(others)]


def likeliest(
    formats: list[str], texts: Sequence[str], proven: Collection[str], *, european: bool
) -> str:
    """`proven` are the formats of the file's other columns, which allow no other."""

    def rank(form: str) -> tuple[bool, ...]:
        day_first = european or "/" not in form
        return (
            any(form[:2] == other[:2] for other in proven),
            len(texts) > 2 and bool((parsed(texts, form).day == 1).all()),  # Monthly figures.
            form.startswith("%d" if day_first else "%m"),
        )

    return max(formats, key=rank) if formats[1:] else formats[0]


def order(form: str) -> str:
    if form.startswith("%d"):
        return "day first"
    return "month first" if form.startswith(("%m", "%b", "%B")) else "year first"


def _time_format(found: re.Match[str]) -> str:
    if not found["gap"]:
        return ""
    zone, half, fraction = found["zone"] or "", found["half"] or "", found["fraction"] or ""
    return "".join(
        [
            found["gap"] + ("%I:%M" if half else "%H:%M"),
            ":%S" if found["seconds"] else "",
            fraction and f"{fraction[0]}%f",
            half and f"{half[:-2]}%p",
            zone if zone in ("", " UTC", " GMT") else " %z" if zone[0] == " " else "%z",
        ]
    )
