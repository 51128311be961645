"""How a column writes its numbers: decimal and thousands marks, signs, currencies."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from .rows import Typed

_CURRENCY = (
    r"[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪₫฿₴₦₱]|zł|Kč|kr\.?|Fr\.|Rs\.?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|INR|BRL|MXN|ZAR"
)
_NUMBER = re.compile(
    rf"""(?x) (?P<before>[-+−–(]?) \s? (?P<prefix>{_CURRENCY})? \s* (?P<inside>[-+−–(]?)
    (?P<digits>[0-9]([0-9.,'’\ \xa0\u202f\u2009]*[0-9])?\.?|[.,][0-9]+) (?P<power>[eE][-+]?[0-9]+)?
    (?P<closing>\)?) \s? (?P<suffix>%|{_CURRENCY})? (?P<after>[-)]?)"""
)
_NINES = str.maketrans("012345678", "9" * 9)
_NINES_AND_ZEROS = str.maketrans("12345678", "9" * 8)
#: How Python writes a number that the file stores as one.
STORED_NUMBER = re.compile(r"-?[\d.]+(e[-+]\d+)?")
_INFINITY = re.compile(r"(?i)[-+]?inf(inity)?")
# Groups of three, or of two as in India.
_GROUPED = r"[1-9]\d{{0,2}}(([{0}]\d{{3}})+|(,\d\d)+,\d{{3}})"
_SPACING = "'’ \xa0\u202f\u2009"
_WITH_DECIMAL = {
    ".": re.compile(rf"(\d*|{_GROUPED.format(',' + _SPACING)})(\.\d*)?"),
    ",": re.compile(rf"(\d*|[1-9]\d{{0,2}}([.{_SPACING}]\d{{3}})+)(,\d+)?"),
}


@dataclass(frozen=True)
class Number:
    digits: str
    unit: str = ""
    #: "", a plus, some kind of minus, "(" for brackets, or "after" for a minus behind the digits.
    sign: str = ""

    def value(self, decimal: str) -> float | None:
        if not _WITH_DECIMAL[decimal].fullmatch(self.digits):
            return None
        plain = re.sub(rf"[^\d{decimal}]", "", self.digits).replace(",", ".")
        return float(plain) * (1 if self.sign in ("", "+") else -1)


@dataclass(frozen=True)
class NumberStyle:
    #: The decimal marks that fit every value. Both fit whole numbers, and 1.234.
    decimals: frozenset[str]
    marks: frozenset[str]
    units: frozenset[str]
    signs: frozenset[str]

    @property
    def ambiguous(self) -> bool:
        return len(self.decimals) == 2 and bool(self.marks & {".", ","})

    def thousands(self, decimal: str) -> list[str]:
        return sorted(self.marks - {decimal})

    @property
    def decorated(self) -> bool:
        """Whether there is more to take off than read_csv's options can."""
        return bool(self.units or self.signs - {"", "+", "-"})


@lru_cache(maxsize=4096, typed=True)
def parse_number(text: str) -> Number | None:
    if isinstance(text, Typed):
        return None
    if _INFINITY.fullmatch(text):
        return Number("0")
    found = _NUMBER.fullmatch(text) if len(text) < 200 else None
    if not found or (found["prefix"] and found["suffix"]):
        return None
    signs = found["before"] + found["inside"] + "|" + found["closing"] + found["after"]
    sign = {"(|)": "(", "|-": "after"}.get(signs, signs.removesuffix("|"))
    if sign != "after" and (len(sign) > 1 or signs == "(|"):
        return None
    return Number(found["digits"], found["prefix"] or found["suffix"] or "", sign)


def shapes_of(texts: Iterable[str]) -> set[str]:
    """Thousands of numbers are written in a few ways. Only near the start does a zero matter."""
    return {text[:4].translate(_NINES_AND_ZEROS) + text[4:].translate(_NINES) for text in texts}


def number_style(numbers: Iterable[Number]) -> NumberStyle:
    numbers = list(numbers)
    digits = {number.digits for number in numbers}
    return NumberStyle(
        frozenset(mark for mark, form in _WITH_DECIMAL.items() if all(map(form.fullmatch, digits))),
        frozenset("".join(digits)) - set("0123456789"),
        frozenset(number.unit for number in numbers) - {""},
        frozenset(number.sign for number in numbers),
    )


def replacements(style: NumberStyle, decimal: str) -> list[tuple[str, str]]:
    """The regular expressions, each with its substitute, that leave a plain number."""
    extras = [*sorted(style.units), *style.thousands(decimal)]
    single = "".join(extra for extra in extras if len(extra) == 1 and not extra.isspace())
    # Listed one by one, because not every regex engine counts no-break spaces as spaces.
    spaces = " \xa0\u202f\u2009" if style.marks & set("\xa0\u202f\u2009") else " \xa0"
    longer = [re.escape(extra) for extra in extras if len(extra) > 1]
    steps = [("|".join([*longer, f"[{single}{spaces}]"]), "")] if extras or style.decorated else []
    if style.signs & {"−", "–"}:
        steps.append(("[−–]", "-"))
    if "(" in style.signs:
        steps.append((r"^\((.*)\)$", r"-\1"))
    if "after" in style.signs:
        steps.append((r"^(.*)-$", r"-\1"))
    if decimal == "," and "," in style.marks:
        steps.append((",", "."))
    return steps


def possible_values(text: str) -> dict[str, float]:
    """What a cell is worth, by decimal mark."""
    if isinstance(text, Typed) and STORED_NUMBER.fullmatch(text):
        return dict.fromkeys(".,", float(text))
    number = parse_number(text.strip())
    values = {mark: number.value(mark) for mark in ".,"} if number else {}
    return {mark: value for mark, value in values.items() if value is not None}
