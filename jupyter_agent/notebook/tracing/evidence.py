"""The numbers that a step computed, as against all the digits in its outputs."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from .labels import Page, Shown
from .literals import Literals
from .staleness import NUMBER, numbers_in

_WARNING = re.compile(r"(?m)^\S.{0,300}:\d+: \w*Warning: .*(?:\n  \S.*)?")
_TRACEBACK = re.compile(r"(?m)^(?:-*> \d+ | *(?:Cell In ?\[|File [\"~/<]).*(?:\n[ >-]+\d+\b.*)*).*")
_NOISE = re.compile(
    r"0x[0-9a-f]+|<U\d+|\[\.\.\. [\d,]+ characters cut|<Figure size.*"
    r"|(?m:^ *\[\d+\](?= +\S))"  # R numbers the lines of a vector.
    r"|(?:25|50|75)%(?:(?<=\n...)(?=   )|(?= +(?:50%|75%|max)))"
    r"|-(?<=[A-Za-z]-)(?<![\d.][eE]-)\d+(?![.\d])"
    r"|-(?<=\d{4}-)[01]\d(?:-\d\d(?:[ T]\d\d:[\d:.+]+)?)?(?!\d)"
)
_PACKED_LIST = re.compile(r"\[[-\d.]+,\d[-\d.,]*\]")
_ROW = re.compile(r" ?\d+(?=  )|\.\.+(?= )")
_DECORATION = re.compile("[$€£,]")
# As pandas and Python print one, and as Python spells one.
_DURATION = re.compile(
    r"(?<![\d.])(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)"
    r"|timedelta\((?:days=(-?\d+))?(?:(?:, )?seconds=(\d+))?[^()]*\)"
)
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1, "weeks": 7 * 86400}
_DIGITS = re.compile(r"\d")


@dataclass(frozen=True)
class Evidence:
    """A step's code and its outputs as text. `cell` is empty for a result that has no cell."""

    cell: str
    source: str
    text: str
    #: For a description, its variable; and for a value that was filled in, its reference too.
    variable: str = ""
    reference: str = ""


class Computed:
    """Outputs are read only when a claim gets as far as them."""

    def __init__(self, evidence: Evidence, literals: Literals) -> None:
        self.evidence = evidence
        self.literals = literals
        self._mentions: dict[str, bool] = {}

    def between(self, low: float, high: float) -> list[Shown]:
        numbers = self.numbers
        first, last = bisect_left(numbers, (low,)), bisect_right(numbers, (high, math.inf))
        return [Shown(*number[:3], self._page, number[3]) for number in numbers[first:last]]

    def mentions(self, pattern: str) -> bool:
        if pattern not in self._mentions:
            both = f"{self.evidence.source}\n{self.evidence.text}".lower()
            self._mentions[pattern] = bool(re.search(pattern, both))
        return self._mentions[pattern]

    @cached_property
    def text(self) -> str:
        """The outputs, less the digits of the strings that the code printed."""
        text = self.evidence.text
        for literal in self.literals.shown:
            if isinstance(literal, str):
                for piece in re.split(r"\n|\{[^{}]*\}|%[\d.]*[dfs]", literal):
                    text = _without(piece.strip(), text)
        return text

    @cached_property
    def all_numbers(self) -> list[float]:
        return numbers_in(self.evidence.text)

    @cached_property
    def table_lengths(self) -> set[int]:
        rows = (
            bool(re.match(r"\S.*  -?\d[\d.,e+%-]*$", line[-200:])) for line in self.text.split("\n")
        )
        dicts = (line.count("': ") for line in self.text.split("\n") if line.startswith("{"))
        return {*dicts, *(len(list(run)) for is_row, run in groupby(rows) if is_row)}

    @cached_property
    def _results(self) -> str:
        """`text` with blanks for all digits that are no result, so that places stay the same."""
        text = self.text.replace("−", "-")
        text = _WARNING.sub(_blank, text) if "Warning: " in text else text
        text = _TRACEBACK.sub(_blank, text) if "line " in text or "File " in text else text
        text = _PACKED_LIST.sub(lambda m: m[0].replace(",", " "), text)
        return _NOISE.sub(_blank, _without_row_labels(text))

    @cached_property
    def _page(self) -> Page:
        return Page(self.evidence.text, self._results)

    @cached_property
    def numbers(self) -> list[tuple[float, int, int, str]]:
        """In order, each with its start, its end and the unit that it is known to have."""
        durations = [one for found in _DURATION.finditer(self._results) for one in _in_units(found)]
        found = NUMBER.finditer(
            _DURATION.sub(_blank, self._results) if durations else self._results
        )
        numbers = [(float(_DECORATION.sub("", one[0])), *one.span(), "") for one in found]
        numbers = sorted(numbers + durations)
        # Each printed literal accounts for one number, so an equal result beside it still counts.
        for literal in self.literals.shown:
            if isinstance(literal, float):
                for form in _as_printed(literal):
                    at = bisect_left(numbers, (form,))
                    if at < len(numbers) and numbers[at][0] == form:
                        del numbers[at]
                        break
        return numbers


def _blank(found: re.Match[str]) -> str:
    return re.sub(".", " ", found[0])


def _in_units(duration: re.Match[str]) -> list[tuple[float, int, int, str]]:
    """A duration in each unit of time, and its parts as they are written."""
    parts = [float(part or 0) for part in duration.groups()]
    if "timedelta(" in duration[0]:
        parts = [parts[4], 0, 0, parts[5]]
    seconds = sum(part * size for part, size in zip(parts[:4], _SECONDS.values(), strict=False))
    whole = [(seconds / size, unit) for unit, size in _SECONDS.items()]
    written = [(part, unit) for part, unit in zip(parts[:4], _SECONDS, strict=False) if part]
    return [(value, *duration.span(), unit) for value, unit in dict.fromkeys(whole + written)]


def _as_printed(number: float) -> list[float]:
    return [round(n, places) for n in (number, number * 100) for places in (20, 6, 4, 3, 2, 1, 0)]


def _without(piece: str, text: str) -> str:
    if not _DIGITS.search(piece) or piece not in text:
        return text
    start = r"(?<![\d.])" if piece[0].isdigit() else ""
    end = r"(?!\.?\d)" if piece[-1].isdigit() else ""
    blanked = _DIGITS.sub("_", piece)
    times = 0 if any(map(str.isalpha, piece)) else 1
    return re.sub(start + re.escape(piece) + end, lambda _: blanked, text, count=times)


def _without_row_labels(text: str) -> str:
    """An index with a name holds values, such as a group's keys. One without only counts rows."""
    lines: list[str] = []
    for is_row, run in groupby(text.split("\n"), lambda line: bool(_ROW.match(line))):
        rows = list(run)
        if is_row and _only_counts(rows, above=lines[-1] if lines else ""):
            rows = [re.sub(r"\S+", _blank, row, count=1) for row in rows]
        lines += rows
    return "\n".join(lines)


def _only_counts(rows: list[str], above: str) -> bool:
    labels = [row.split()[0] for row in rows[:3]]
    if all(re.fullmatch(r"(19|20)\d\d", label) for label in labels):
        return False
    if above.startswith(" " * (len(labels[0]) + 2)) and not rows[0].startswith(" "):
        return True
    named = re.fullmatch(r"\w+ *|\w[\w ]*  ", above[:500])
    return labels == ["0", "1", "2"][: len(labels)] and not named
