"""The ranges of values that would bear a claim out."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal

from .claims import Claim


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
_A_TEST = r"\bp\b|p_?val|p-val|p>|pr\(|test|stats\."


@dataclass(frozen=True)
class Reading:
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
            yield Reading(
                number,
                0,
                number,
                r"(?<![\d.])0\.000|\bp\w{0,9}[ =:]{1,9}(?:np.float64\()?0\.0\b",
                is_p_value=True,
            )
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
        # That very float, alone on the last line, needs no hint. But 0.5 may well be a share.
        alone = rf"\n(?:np\.float\d+\()?-?{re.escape(str(number))}0*\)?\s*\Z"
        hints = "|".join([_IN_PERCENT, *(words if number % 1 else []), *[alone] * (number > 1)])
        plain = len(value.as_tuple().digits) > 2 or re.match(r" (?:points?|pts?)\b", claim.after)
        yield reading.times(1, "" if plain else hints)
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
    if claim.spellings or (not number and written == 1 and not claim.percent):
        return number, number
    if re.fullmatch(r"(19|20)\d\d", claim.text) and not _ABOUT.search(claim.before):
        return number, number + 0.5 * bool(_UNIT.match(claim.after))
    if _ABOUT.search(claim.before):
        return number - loose, number + loose
    if _NEARLY.search(claim.before):
        return number - loose * 1.5, number + written / 2
    if _OVER.search(claim.before) or claim.after.startswith("+"):
        return number - written / 2 * (written < 1), number + loose * 2
    if _UNDER.search(claim.before):
        return number - loose * 2, number + written / 2 * (written < 1)
    measured = claim.percent or claim.money or claim.scale or _UNIT.match(claim.after)
    measured = measured or re.match(r":1\b| to 1\b", claim.after)
    averaged = _AVERAGE.search(claim.before + claim.after)
    if written == 1 and number < 100 and not (measured or (averaged and number >= 10)):
        return number, number  # A count, and some value or other would round to it.
    if number >= 1000 and number / last_digit >= 10 and (measured or averaged):
        return number - last_digit / 2, number + last_digit / 2
    return number - written / 2, number + written / 2
