"""The numbers that a text asserts, with the words around them.

Dates and times in an answer, and how an output would write them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from .markdown import BLANK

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

_SCALES = {
    3: r"[kK]| thousand| Tsd| Tausend| mil(?! millones)| mila| тыс(?:яч[аи]?)?",
    4: "万",
    6: r" ?M|MM|mn|[ -][Mm]illion(?:s|en|er)?| Mio| mill(?:ón|ones)| milh(?:ão|ões)"
    r"| milion(?:[eiy]|ów)?| miljoen| miljoner| milyon| mln"
    r"| млн| мил+ион(?:а|ов)?| мільйон(?:и|ів)?| juta",
    8: "[亿億]",
    9: r" ?B| ?bn|[ -][Bb]illions?| Mrd| Milliarden?| milliards?| bilh(?:ão|ões)| mil millones"
    r"| miliard[oiy]?| miljard| milyar| mld| млрд| миллиард(?:а|ов)?",
    12: r"T|tn| [Tt]rillions?",
}
_SPACE = "[ \u00a0\u202f\u2009]"
_LETTER = "A-Za-zÀ-ÖØ-öø-ӿ"
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−", "-0123456789-")
_NUMBER = re.compile(
    rf"(?:(?<![0-9{_LETTER}%)\]-])(?P<sign>[-−+]|(?<!\d )–))?"
    r"(?P<currency>(?:\\?\$|[€£¥₹])(?P<late_sign>[-−])?)?"
    rf"(?:(?<=USD|EUR|GBP|CHF)|(?<![0-9{_LETTER}^]))(?<![0-9{_LETTER}][._])"
    r"(?P<digits>[1-9]\d{0,2}(?:(?:,\d\d)*(?:(?:,|\{,\})\d{3})+(?:\.\d+)?"
    rf"|(?:(?:{_SPACE}|['’])\d{{3}})+(?:[.,]\d+)?|(?:\.\d{{3}})+,\d+|(?:\.\d{{3}}){{2,}})(?!\d)"
    r"|(?<!\d,)\d+,\d++(?![.,]\d)|\d+(?:\.\d+)?|(?<!\.)\.\d+)"
    r"(?P<power>[eE][-−+]?\d{1,3}"
    r"| ?(?:[×x*·]|\\times) ?10(?:\^\{?[-−]?\d{1,3}\}?|⁻?[⁰¹²³⁴-⁹]{1,3}))?"
    rf"(?:(?P<percent>{_SPACE}?\\?[%％])|(?P<scale>{'|'.join(_SCALES.values())})(?![{_LETTER}]))?",
    re.ASCII,
)
_PERCENT_WORD = re.compile(
    r"[ *-]*(?:per ?cent|pp\b|pct|p\.p\.|pts?\b|points?\b|prozent|por ciento)"
)
_RANGE = re.compile(r" ?[-–—] ?| to | and | bis | ?± ?")
_FOREIGN = re.compile(
    r"\b(?:und|der|die|das|ist|sind|mit|von|bei|im|wurden?|rund|etwa|beträgt|liegt|insgesamt"
    r"|les?|est|des|los|las|del|el|una?|het|een|não|della|sono)\b",
    re.IGNORECASE,
)

# These go by the text before a number, by that after it, and by both with # in its place.
_NAME_BEFORE = re.compile(
    rf"(?:[{_LETTER}]-|#|\b(?:step|fig\.|cell|row|line|version|seed|no\.|lag|per|pro|s&p|iso) "
    r"|\b(?:top|bottom) \**)$"
)
# Before one digit only, since "in this group 41 people" has a count.
_LABEL = re.compile(
    r"\b(?:figure|table|section|column|option|phase|part|python|pandas|model|cluster|class|group"
    r"|segment|tier|type|level|fold|component|quarter|rank|grade|category|label) $"
)
_NAME_AFTER = re.compile(
    r"(?:st|nd|rd|th|er|ème|d)\b|[º°ª](?![cf])\w|[a-z]+\d|_[^\W_]|[a-z]{5}|\.\d|-stars?\b|-sample|-way"
)
_CONVENTION = re.compile(
    r"#(?:8[05]|9[059]|99\.9) ?%#[ *-]*(?:\w+ )?(?:ci|confid|credib|konfid|prediction int|interv)"
    r"|(?:\bci|confidence(?: level| interval)?|confiance)(?: of| at| à)? \(?#9[059] ?%#"
    r"|#(?:0?\.(?:05|01|10?)|(?:1|5|10|95|99) ?%)#[ *]*(?:signif|level|threshold|alpha|cut-?off)"
    r"|(?:α|alpha|significance(?: level)?|threshold)(?: of| ?=)? ?#0?\.(?:05|01|10?)#"
    r"|(?:above|below|than|at|exceeds) #0?\.05#"
    r"|(?:\.\d+\** ?(?:/|out of |of ))#(?:5|10|100)#|#1\.5# ?[×x*] ?(?:the )?iqr"
    r"|#[01]#(?:-| to |–)(?:5|7|10|100) (?:scale|rating)|#(?:5|7|10|100)#(?:-point)? scale"
    r"|scale (?:of|from) (?:#[01]#|[01](?:-| to |–)#\d+#)|\d:#1#|#1#(?:[:/]\d| in \d| out of \d)"
    r"|(?:each|every|per) (?:additional |extra )?#\$?1#|#1#[- ]unit|#1[89]\d0#s|#20\d0#s"
    r"|\(#\d#\) [a-z]|#24#/7|24/#7#|(?:top|bottom) #(?:1|5|10|20|25|50)%#"
)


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


@dataclass(frozen=True)
class Claim:
    text: str
    span: tuple[int, int]
    before: str = ""
    """The sentence up to the number, in lower case; `after` is the rest."""
    after: str = ""
    values: tuple[Decimal, ...] = ()
    """Unsigned, with the digits as written. A German 1.234 has two, as models mix conventions."""
    sign: str = ""
    scale: int = 0
    percent: bool = False
    money: bool = False
    spellings: tuple[str, ...] = ()
    """For a date or a time."""
    left: str = ""
    """`before` as it is written; `right` is `after`."""
    right: str = ""


def find_claims(prose: str) -> list[Claim]:
    return [claim for claim in find_numbers(prose) if not _is_name(claim)]


def find_numbers(prose: str) -> list[Claim]:
    dates = []
    rest = list(prose)
    for match, spellings, number in find_dates(prose):
        if BLANK not in rest[match.start() : match.end()]:
            rest[match.start() : match.end()] = BLANK * len(match[0])
            values = () if number is None else (Decimal(number),)
            dates.append(Claim(match[0], match.span(), values=values, spellings=tuple(spellings)))
    prose = "".join(rest)
    foreign = len(_FOREIGN.findall(prose)) > 1 or bool(re.search(r"\d,\d\d?\b(?!,)", prose))
    numbers = [_claim(m, foreign) for m in _NUMBER.finditer(prose) if len(m["digits"]) < 40]
    for at in range(len(numbers) - 1):
        first, last = numbers[at : at + 2]
        between = prose[first.span[1] : last.span[0]]
        if _RANGE.fullmatch(between) and not (first.percent or first.scale or _is_year(first)):
            # "10-15%" and "1.2 to 1.5 million" name their unit once.
            scale = last.scale if first.values[0] <= last.values[0] else 0
            percent = last.percent and not first.money and first.values[0] <= 100
            numbers[at] = replace(first, percent=percent, scale=scale)
    return sorted(dates + numbers, key=lambda claim: claim.span)


def _claim(match: re.Match[str], foreign: bool) -> Claim:
    start, end = match.span()
    ending = r"[.!?;]\s|\n"
    left = re.split(ending, match.string[max(start - 120, 0) : start])[-1]
    right = re.split(ending, match.string[end : end + 80])[0]
    before, after = left.lower(), right.lower()
    power = re.sub(r"^(?:[eE]|.*?10\^?)|[{}]", "", match["power"] or "0").translate(_SUPERSCRIPTS)
    scale = next((n for n, word in _SCALES.items() if re.fullmatch(word, match["scale"] or "")), 0)
    if match["currency"] and not scale and re.match(r"m\b", after):
        scale, end, after = 6, end + 1, after[1:]
    sign = match["sign"] or match["late_sign"] or ""
    return Claim(
        match.string[start:end],
        (start, end),
        before,
        after,
        tuple(Decimal(f"{digits}e{power}") for digits in _plain(match["digits"], foreign)),
        sign if sign in ("", "+") else "-",
        scale,
        percent=bool(match["percent"] or _PERCENT_WORD.match(after)),
        money=bool(match["currency"]),
        left=left,
        right=right,
    )


def _plain(digits: str, foreign: bool) -> list[str]:
    digits = re.sub(r"[^\d.,]", "", digits)
    english, german = digits.replace(",", ""), digits.replace(".", "").replace(",", ".")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        return [german, english] if foreign else [english]
    comma_is_decimal = digits.count(",") == 1 and digits.rfind(",") > digits.rfind(".")
    return [german if comma_is_decimal or digits.count(".") > 1 else english]


def _is_year(claim: Claim) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", claim.text))


def _is_name(claim: Claim) -> bool:
    if claim.spellings:
        return False
    around = f"{claim.before[-40:].replace('#', '')}#{claim.text}#{claim.after[:40]}"
    if _CONVENTION.search(around) or re.match(r"\.\d", claim.after):
        return True
    if not re.fullmatch(r"\d+(?:,\d{3})*", claim.text):
        return bool(re.search(r"\b(?:python|pandas|version|gpt)[ -]$", claim.before))
    labelled = len(claim.text) == 1 and _LABEL.search(claim.before)
    return bool(labelled or _NAME_BEFORE.search(claim.before) or _NAME_AFTER.match(claim.after))
