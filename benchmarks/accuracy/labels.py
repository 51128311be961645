"""Whether an answer's text holds a labelled value. README.md lists the rules."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

# Below this, a whole label is taken for a count, which no rounding may yield.
SMALL = 100

_NO_VALUE = re.compile(
    r"""(?mx)
    \b\d{4}-\d\d(?:-\d\d)?\b(?![.,]\d) | \b\d+/\d+/\d+\b | \b\d\d?:\d\d(?::[\d.]+)?  # Dates, times.
    | \b\d+(?:\.\d+){2,}                            # Versions.
    | ^[ ]*\d+[.)][ ](?=\S) | ^\d+[ ]{2,}(?=\S)     # A list's markers and a frame's index.
    | \b(?:Length|Name):[ ]\d+ | \[\d+[ ]rows[ ]x[ ]\d+[ ]columns\]
    """
)
_INDEXED_TABLE = re.compile(r"(?m)^\| *\|.*(?:\n\|.*)+")
_NUMBER = re.compile(
    r"""(?x)
    (?<![\w.]) (?<![^\W\d]-)
    (?P<minus>(?<![%)])-[$€£]?)?
    (?P<digits>(?>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?+)
    (?!_|(?:st|nd|rd|th|k|K|M|bn)\b|[ ](?:thousand|million|billion))
    (?P<percent>[ ]?%)?
    """
)
_EMPTY = re.compile(r"\[\]")
_NEGATION = r"(?P<negation>(?:\bnot|\bnon|\bno|n't)[-\s]+(?:an?\s|the\s)?)?"


class Written(NamedTuple):
    value: float
    decimals: int
    is_percent: bool


def numbers_in(text: str) -> list[Written]:
    text = _INDEXED_TABLE.sub(lambda table: re.sub(r"(?m)^\|[^|]*", "", table[0]), text)
    found = []
    for match in _NUMBER.finditer(_NO_VALUE.sub(" ", text.replace("−", "-"))):
        value = float(match["digits"].replace(",", "")) * (-1 if match["minus"] else 1)
        found.append(Written(value, len(match["digits"].partition(".")[2]), bool(match["percent"])))
    return found


@dataclass(frozen=True)
class Number:
    value: float
    decimals: int = 0

    def __str__(self) -> str:
        return f"{self.value:.{self.decimals}f}"

    def is_in(self, text: str) -> bool:
        return any(map(self._is, numbers_in(text)))

    def _is(self, written: Written) -> bool:
        if not self.decimals and abs(self.value) < SMALL:
            return written.value == self.value and not written.is_percent
        return self._is_near(written.value)

    def _is_near(self, value: float) -> bool:
        return abs(value - round(self.value, self.decimals)) <= 0.5000001 * 10**-self.decimals


@dataclass(frozen=True)
class Word:
    #: The ways to write it.
    forms: tuple[str, ...]
    #: The other candidates. It must come before them all, so that listing them is no answer.
    rivals: tuple[str, ...] = ()
    #: Whether they may not even come later, as with "normal" and "not normal".
    is_exclusive: bool = False

    def __str__(self) -> str:
        return self.forms[0]

    def is_in(self, text: str) -> bool:
        right = set(map(_plain, self.forms))
        named = [name in right for name in names_in(text, [*self.forms, *self.rivals])]
        return bool(named) and (all(named) if self.is_exclusive else named[0])


@dataclass(frozen=True)
class Truth:
    value: bool

    def __str__(self) -> str:
        return str(self.value)

    def is_in(self, text: str) -> bool:
        said = re.findall(r"(?m)\b(?:true|false)\b|^\W*(?:yes|no)\b", text.casefold())
        # A column of truth values is no answer.
        return len(said) == 1 and said[0].endswith(("true", "yes")) == self.value


@dataclass(frozen=True)
class Numbers:
    """A set, as DataBench compares lists. Each agrees to two decimals, cut or rounded."""

    values: frozenset[float]
    #: The question's own numbers, which an answer may repeat.
    asked: frozenset[float] = frozenset()
    is_list: bool = False

    def __str__(self) -> str:
        return str(sorted(self.values))

    def is_in(self, text: str) -> bool:
        if not self.values:
            return bool(_EMPTY.search(text))
        said = {number.value for number in numbers_in(text)}
        others = {n for n in said - self.asked if not any(_agree(n, v) for v in self.values)}
        # A table gives a label or a count beside each value. A plain list may have no more.
        spare = 0 if self.is_list and "\n" not in text.strip() else len(self.values)
        return len(others) <= spare and all(any(_agree(n, v) for n in said) for v in self.values)


@dataclass(frozen=True)
class Names:
    """All of these, and none of their rivals."""

    names: tuple[str, ...]
    rivals: tuple[str, ...] = ()

    def __str__(self) -> str:
        return str(list(self.names))

    def is_in(self, text: str) -> bool:
        if not self.names:
            return bool(_EMPTY.search(text))
        return set(names_in(text, [*self.names, *self.rivals])) == set(map(_plain, self.names))


Label = Number | Word | Truth | Numbers | Names


def _agree(one: float, other: float) -> bool:
    return any(cut(one * 100 + 1e-6) == cut(other * 100 + 1e-6) for cut in (int, round))


def names_in(text: str, names: Iterable[str]) -> list[str]:
    """Those that stand in it as whole words, in order. One that is denied starts with "not"."""
    longest_first = sorted({*map(_plain, names)} - {""}, key=len, reverse=True)
    parts = (re.sub("^non", "non ", name).split() for name in longest_first)
    choice = "|".join(r"[-_\s]*".join(map(re.escape, words)) for words in parts)
    spelt = {name.replace(" ", ""): name for name in longest_first}
    # Tried without a negation first, because a name may begin with one.
    pattern = rf"{_NEGATION}?(?<!\w)(?P<name>{choice})(?!\w)"
    return [
        "not " * bool(match["negation"]) + spelt[_plain(match["name"]).replace(" ", "")]
        for match in re.finditer(pattern, text.replace("*", "").casefold())
    ]


def _plain(name: str) -> str:
    return re.sub(r"[-_\s]+", " ", name.replace("*", "").casefold()).strip()
