"""What one cell's text looks like."""

import re
from functools import lru_cache


class Typed(str):
    """The text of a value that its file stores as a number, a date or a truth value."""

    in_full: str


def _in_any_case(words: str) -> set[str]:
    cases = (str, str.lower, str.upper, str.title, str.capitalize)
    return {case(word) for word in words.split("|") for case in cases}


#: What pandas takes for missing unless it is told otherwise.
DEFAULT_MISSING = frozenset(
    {"", "NA", "N/A", "n/a", "<NA>", "#NA", "#N/A", "#N/A N/A", "NULL", "null", "None"}
    | {sign + word for sign in ("", "-") for word in ("NaN", "nan", "1.#IND", "1.#QNAN")}
)
#: What stands for missing among numbers or dates. Among words, it may be a word.
MISSING = frozenset(
    DEFAULT_MISSING
    | {mark * count for mark in "-–—.*?#_/:…" for count in range(1, 13)}
    | _in_any_case("na|n/a|n.a.|n.a|n/d|nd|n.d.|k.a.|s/d|nan|nat|null|(null)|nil|none|missing")
    | _in_any_case("unknown|not available|not applicable|no data|suppressed|(blank)|x|\\N")
    | {f"[{mark}]" for mark in "cuwxz"}
    | {f"({mark})" for mark in ("D", "NA", "S", "X", "Z")}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#NV", "#WERT!"}
    # Excel's accounting formats.
    | {form.format(sign) for sign in "$€£" for form in ("{}-", "{} -", "- {}", "-   {}")}
    | {"0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000"}
)

_TOTAL_WORDS = (
    "total|totals|grand total|subtotal|sub-total|sum|overall|summe|gesamt|insgesamt|gesamtsumme"
    "|zwischensumme|gesamtergebnis|totale|totaal|totalt|totaux|sous-total|ensemble|summa|suma"
    "|i alt|yhteensä|razem|ogółem|celkem|összesen|toplam|итого|всего|合计|总计|合計|総計|합계"
)
TOTALS = frozenset(_in_any_case(_TOTAL_WORDS))
_TOTAL = re.compile(rf"(?i)\W*({_TOTAL_WORDS})\W*")
_WITH_TOTAL = re.compile(
    rf"(?i)\W*(({_TOTAL_WORDS}|all(?! other))\b.{{0,60}}|.{{0,60}}\b({_TOTAL_WORDS})\W*)"
)
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_FIGURE = re.compile(
    rf"""(?ix) \W{{0,4}} ([a-z]{{1,3}}\$|usd|eur|gbp|chf)? \s? \d [\d\W]* (e[-+]?\d+)?
        (\s?(usd|eur|gbp|chf|kr|zł|kč)\.?)?
    | \d[\d\W]+ t?[\d:.]+ \s? (z|utc|[ap]m|[-+][\d:]+)?
    | \d{{4}} \W? (q[1-4]|m\d\d|w\d\d|{_MONTH})
    | (\d{{1,2}}\W?)? ({_MONTH})[a-z]{{0,6}} \W{{0,2}} \d [\d\W]* ([ap]m)?"""
)


@lru_cache(maxsize=4096)
def is_figure(cell: str) -> bool:
    """A number, a date or a time, however it is written."""
    return len(cell) < 200 and _FIGURE.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    return cell.strip() not in MISSING and not is_figure(cell)


def is_total(cell: str) -> bool:
    return _TOTAL.fullmatch(cell) is not None


def mentions_total(cell: str) -> bool:
    """Also "Total exports" and "North total", which may or may not be sums of other rows."""
    return _WITH_TOTAL.fullmatch(cell) is not None
