"""The numbers and dates that an answer states, and the ranges of values that would support each."""

import math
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

# Numbers that are only names, judged by the text before them, after them, or around #number#.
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
    """Each date or time, how an output may write it, and its hour. Matches can overlap."""
    for form in _FORMS:
        for match in form.finditer(prose):
            yield match, _date_forms(match), None
    for match in _TIME.finditer(prose):
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + (12 if match["half"] in "pP" else 0)
        rest = match["rest"] or ":00"
        yield match, [match[0], f"{hour:02}{rest}"], hour if rest == ":00" else None


def _date_forms(match: re.Match[str]) -> list[str]:
    name, year, day = match["month"], match["year"] or "", match.groupdict().get("day")
    month = int(name) if name.isdigit() else [name in names for names in _NAMES].index(True) + 1
    date_forms = [match[0], f"{year}-{month:02}" + (f"-{int(day):02}" if day else "")]
    if day and name.isdigit() and match.start("day") == match.start():
        date_forms.append(f"{year}-{int(day):02}-{month:02}")
    if not day and not name.isdigit():
        date_forms.append(f"{_NAMES[month - 1][-1]} {year}")
    return date_forms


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
    date_forms: tuple[str, ...] = ()
    """For a date or a time: the ways in which an output may write it."""
    left: str = ""
    """`before` as it is written; `right` is `after`."""
    right: str = ""


def find_claims(prose: str) -> list[Claim]:
    return [claim for claim in find_numbers(prose) if not _is_name(claim)]


def find_numbers(prose: str) -> list[Claim]:
    dates = []
    rest = list(prose)
    for match, date_forms, number in find_dates(prose):
        if BLANK not in rest[match.start() : match.end()]:
            rest[match.start() : match.end()] = BLANK * len(match[0])
            values = () if number is None else (Decimal(number),)
            dates.append(Claim(match[0], match.span(), values=values, date_forms=tuple(date_forms)))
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
    if claim.date_forms:
        return False
    around = f"{claim.before[-40:].replace('#', '')}#{claim.text}#{claim.after[:40]}"
    if _CONVENTION.search(around) or re.match(r"\.\d", claim.after):
        return True
    if not re.fullmatch(r"\d+(?:,\d{3})*", claim.text):
        return bool(re.search(r"\b(?:python|pandas|version|gpt)[ -]$", claim.before))
    labelled = len(claim.text) == 1 and _LABEL.search(claim.before)
    return bool(labelled or _NAME_BEFORE.search(claim.before) or _NAME_AFTER.match(claim.after))


def _ending(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{words})[ *_\0]*(?:an? )?$")


_ABOUT = _ending(
    r"[~≈]|\b(?:about|around|roughly|approx\w*\.?|circa|ca\.|some|near|close to|etwa|rund|environ)"
)
_NEARLY = _ending(r"\b(?:nearly|almost|just under|just below|fast|knapp|presque|casi)")
_OVER = _ending(
    r"\S ?>=?|≥|\b(?:over|above|exceed\w*|(?:more|greater) than|at least|über|mehr als)"
)
_UNDER = _ending(r"<=?|≤|\\leq?|\b(?:under|below|(?:less|fewer) than|at most|within|unter)")
_P_VALUE = re.compile(r"\bp\b|p-?val|\0<|^[ \0]*<|\| *<")
_AVERAGE = re.compile(r"averag|avg|mean|median|typical|deviation|\bper\b|schnitt|mittel|moyen|\|")
_UNIT = re.compile(
    r"[x×°]|[ *-]*(?:[€$]|(?:times|[kmc]?[gm]|ms|s|years?|months?|days?|hours?|min\w*|sec\w*)\b)"
)
_SIGN_IN_WORDS = re.compile(
    r"\b(?:f[ae]ll|drop|declin|decreas|reduc|lower|less|fewer|down|los[st]|negativ|minus|shr[aiu]nk"
    r"|below|under|cut|dip|slip|slump|contract|deficit|short|small|light|cheap|differ|gap|behind"
    r"|than|cost|subtract|refund|improv|sank|sink|gesunken|rückgang|weniger|niedriger|baiss"
    r"|moins|cay|menos)|[↓▼±]|下降|减少|減少"
)
_ROSE = _ending(r"\b(?:rose|grew|increased|gained|climbed|up|positive \w+ of)(?: by)?")

# What a step must mention before its numbers are read in another way.
_IN_PERCENT = r"\* ?100\b|100(?:\.0)? ?\*|mul\(100|(?<!25|50|75)%|pct|perc|prozent|rate|share"
_IN_SCALE = r"1e\+?0?[369]|1_?000|10 ?\*\* ?[369]|illion|thousand|\d ?(?:k|m|bn?)\b|[_($][kmb]n?\b"
_ROUNDED_TO_ZERO = r"(?<![\d.])0\.000|\bp\w{0,9}[ =:]{1,9}(?:np.float64\()?0\.0\b"
_A_TEST = r"\bp\b|p_?val|p-val|p>|pr\(|test|stats\."


@dataclass(frozen=True)
class Reading:
    """One way to read a claim. It counts only for a step that mentions the pattern `needs`."""

    value: float
    low: float
    high: float
    needs: str = ""
    #: How many of the output's units make one of the answer's.
    factor: float = 1
    #: It is only a bound, as in "p < 0.05".
    is_p_value: bool = False

    def times(self, factor: float, needs: str = "") -> "Reading":
        low, high = sorted((self.low * factor, self.high * factor))
        return Reading(
            self.value * factor, low, high, needs or self.needs, self.factor * abs(factor)
        )


def readings_of(claim: Claim) -> list[Reading]:
    found = []
    for value in claim.values:
        for reading in _in_other_units(claim, value):
            if claim.sign != "-":
                found.append(reading)
            if claim.sign == "-" or (not claim.sign and _may_be_negative(claim)):
                found.append(reading.times(-1))
    # A tie rounds either way, and floats are inexact.
    return [
        replace(r, low=r.low - abs(r.low) * 1e-12, high=r.high + abs(r.high) * 1e-12)
        for r in found
        if math.isfinite(r.high * 2 - r.low)
    ]


def _may_be_negative(claim: Claim) -> bool:
    is_enclosed = re.search(r"\(\W{0,20}$", claim.before) and re.match(r"\**\)", claim.after)
    is_the_value = claim.money or re.search(r"(^|[|:]|\b(was|is|of))[ *]*\(\W*$", claim.before)
    if is_enclosed and is_the_value:
        return True  # As accountants write a loss.
    if _ROSE.search(claim.before):
        return False
    return bool(_SIGN_IN_WORDS.search(f"{claim.before} {claim.after}"))


def _in_other_units(claim: Claim, value: Decimal) -> Iterator[Reading]:
    number = float(value)
    if not claim.percent and number < 1 and _P_VALUE.search(claim.before[-30:]):
        if _UNDER.search(claim.before):
            yield Reading(number, math.ulp(0), number, _A_TEST, is_p_value=True)
            yield Reading(number, 0, number, _ROUNDED_TO_ZERO, is_p_value=True)
            return
        if _OVER.search(claim.before):
            yield Reading(number, number, 0.9999, _A_TEST, is_p_value=True)
            return
    reading = Reading(number, *_bounds(claim, value))
    if claim.scale:
        yield reading.times(10**claim.scale)
        yield reading.times(1, _IN_SCALE)
    elif claim.percent:
        yield reading.times(0.01)
        # A column can be in percent without saying so, but then the sentence will name it.
        words = re.findall(r"[^\W\d]{5,}", f"{claim.before} {claim.after}")
        # The same float, alone on the last line, needs no hint. But 0.5 may well be a share.
        alone = rf"\n(?:np\.float\d+\()?-?{re.escape(str(number))}0*\)?\s*\Z"
        hints = [_IN_PERCENT, *(words if number % 1 else [])]
        if number > 1:
            hints.append(alone)
        plain = len(value.as_tuple().digits) > 2 or re.match(r" (?:points?|pts?)\b", claim.after)
        yield reading.times(1, "" if plain else "|".join(hints))
    else:
        yield reading
        if 0 < number < 1 and len(value.as_tuple().digits) > 1:
            yield reading.times(100, r"\.\d+ ?%")
        if re.match(r"m\b", claim.after):  # Metres, or millions.
            yield reading.times(10**6)
        if re.match(r" ?k[gm]\b", claim.after):
            yield reading.times(1000)
        if number > 1 and re.search(r"\b(?:1|one) (?:in|out of) $|\b1/$", claim.before):
            share = Reading(1 / number, 1 / (number + 0.5), 1 / (number - 0.5))
            yield from (share, share.times(100, r"\d%"))


def _bounds(claim: Claim, value: Decimal) -> tuple[float, float]:
    number = float(value)
    written = float(f"1e{value.as_tuple().exponent}")
    last_digit = written if written < 1 else float(f"1e{value.normalize().as_tuple().exponent}")
    # "About 100" isn't anything from 50 to 150.
    loose = max(min(last_digit / 2, number / 10), written / 2)
    if claim.date_forms or (not number and written == 1 and not claim.percent):
        return number, number
    if re.fullmatch(r"(19|20)\d\d", claim.text) and not _ABOUT.search(claim.before):
        return number, number + 0.5 if _UNIT.match(claim.after) else number
    if _ABOUT.search(claim.before):
        return number - loose, number + loose
    if _NEARLY.search(claim.before):
        return number - loose * 1.5, number + written / 2
    rounding = written / 2 if written < 1 else 0
    if _OVER.search(claim.before) or claim.after.startswith("+"):
        return number - rounding, number + loose * 2
    if _UNDER.search(claim.before):
        return number - loose * 2, number + rounding
    measured = claim.percent or claim.money or claim.scale or _UNIT.match(claim.after)
    measured = measured or re.match(r":1\b| to 1\b", claim.after)
    averaged = _AVERAGE.search(claim.before + claim.after)
    if written == 1 and number < 100 and not (measured or (averaged and number >= 10)):
        return number, number  # A count, and some value or other would round to it.
    if number >= 1000 and number / last_digit >= 10 and (measured or averaged):
        return number - last_digit / 2, number + last_digit / 2
    return number - written / 2, number + written / 2
