"""A request's text, from which each phrase is taken once."""

import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import NamedTuple

MAX_CHARACTERS = 2000
#: In a longer request, the lines after the first are taken for details.
SHORT_REQUEST = 200

_WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\bNo\.)(?<!\bvs\.)(?<!\d\.)\s+(?=[A-Z])|\n")
_ON_METHOD = re.compile(
    r"(?i)^(?:use(?!.*\bonly\b)|round|assume|apply|treat|count an?|drop rows|include all)\b"
    r"|^(?:do not|don't) (?!include|count)"
    r"|^(?:count|include)\b.*\b(?:too|as well)\W*$"
    r"|^(?:ignore|skip)\b.*\b(?:missing|null|nan)s?\b"
    r"|^(?:report|give|run)\b.*\b(?:p-value|decimals?|test)\b(?!.*\bmean\b)"
)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_TAKEN = "\0"


class Word(NamedTuple):
    text: str
    start: int
    end: int


def parts_of(name: str) -> list[str]:
    return _WORD.findall(_HUMP.sub(" ", name).lower())


def singular(word: str) -> str:
    return re.sub(r"(?<=[^s]{2})s$|(?<=ch|sh|ss)es$", "", re.sub(r"(?<=..)ies$", "y", word))


def in_digits(text: str) -> str:
    """A "one" is mostly a pronoun."""
    pattern = (
        rf"(?i)\b(?:one(?=-(?!off|time|way)| decimal)|(?<=than )one|{'|'.join(_NUMBERS[1:])})\b"
    )
    text = re.sub(r"(?i)\bat least one\b", "a", text)
    text = re.sub(r"(?i)\bhalf an hour\b", "30 minutes", text)
    text = re.sub(r"(?i)\b(than|over|under|within|least) an hour\b", r"\1 1 hour", text)
    text = re.sub(r"(?i)\b(below|under|above|than) (?:zero|freezing)\b", r"\1 0", text)
    return re.sub(pattern, lambda found: str(_NUMBERS.index(found[0].lower()) + 1), text)


def without_slips(text: str, known: Collection[str]) -> str:
    """A long word that is one letter off a known one is taken for it."""

    def mended(found: re.Match[str]) -> str:
        word = found[0]
        alike = [
            k
            for k in known
            if k[0] == word[0] and k[-1] == word[-1] and abs(len(k) - len(word)) < 2
        ]
        is_known = word in known or singular(word) in known
        return word if is_known else next(iter(get_close_matches(word, alike, 1, 0.85)), word)

    return re.sub(r"\b[a-z]{6,30}\b", mended, text)


def what_is_asked(request: str) -> str:
    """Without the sentences on how to do it, whose numbers and names select no rows."""
    request = re.sub(r"^\s*\d+[.)]\s+", "", request.strip())
    lines = request.split("\n")
    first = lines[0] if len(request) > SHORT_REQUEST and len(lines[0]) > 20 else request
    head, *rest = _SENTENCE_END.split(first)
    later = _SENTENCE_END.split(request[len(first) :])
    narrowing = [sentence for sentence in later if re.match(r"(?i)only|just", sentence)]
    asked = " ".join([head, *(s for s in rest if not _ON_METHOD.search(s)), *narrowing])
    return re.sub(
        r"(?i)\b(?:instead of|rather than) [\w ]+|, including [\w ]+"
        r"|, not (?:an? |in |the )?(?:percent|count(?!ing)|total|mean|average|median)\w*",
        "",
        asked,
    )


class Words:
    def __init__(self, text: str) -> None:
        self.text = self._left = text.replace("’", "'").replace(_TAKEN, " ")

    def take(self, start: int, end: int) -> None:
        self._left = self._left[:start] + _TAKEN * (end - start) + self._left[end:]

    def is_left(self, start: int, end: int) -> bool:
        return _TAKEN not in self._left[start:end]

    def left(self) -> list[Word]:
        return [Word(found[0], *found.span()) for found in _WORD.finditer(self._left)]

    def find(self, pattern: str) -> re.Match[str] | None:
        return next(self.find_all(pattern), None)

    def find_all(self, pattern: str) -> Iterator[re.Match[str]]:
        """As whole words, in what is left."""
        return re.finditer(rf"(?<!\w)(?:{pattern})(?!\w)", self._left, re.I | re.X)

    def take_all(self, pattern: str) -> Iterator[re.Match[str]]:
        for found in self.find_all(pattern):
            self.take(*found.span())
            yield found

    def before(self, position: int, pattern: str) -> re.Match[str] | None:
        """Whether the whole text has this just before, but for spaces and quotes."""
        return re.search(rf"(?:{pattern})[\s\"'`(-]*$", self.text[:position], re.I | re.X)

    def after(self, position: int, pattern: str) -> re.Match[str] | None:
        return re.match(rf"[\s\"'`)-]*(?:{pattern})(?!\w)", self.text[position:], re.I | re.X)

    def holds_only(self, start: int, end: int, pattern: str) -> bool:
        """Whether the text there is at most three words that each match."""
        gap = rf"[\s\"'`()-]*(?:(?:{pattern or '(?!)'})(?!\w)[\s\"'`()-]*){{0,3}}"
        return bool(re.fullmatch(gap, self.text[start:end], re.I | re.X))
