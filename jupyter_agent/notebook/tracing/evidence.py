"""The numbers that a step computed, each with its row, its column or key, and its unit."""

import math
import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby, takewhile

from .literals import Literals
from .staleness import DECORATION, NUMBER, numbers_in

#: Rows further away than this are not taken for part of the same table.
NEARBY_ROWS = 100

# A list of records on one line has a row for each.
_ROW = re.compile(r"(?:(?!\}, |\), \().)*+[})]?")
_BETWEEN_CELLS = re.compile(r"\s{2,}|[\t|│┆,;:={}\[\]\0]|np\.\w+\(|\w+Result\(")
_KEY = re.compile(
    r"""([^\s,;:={}()\[\]'"\0][^,;:={}\[\]'"\0]*)['"]?\s*[:=]\s*(np\.\w+\()?[$€£]?\Z"""
)
_YEAR = re.compile(r"(19|20)\d\d")
_UNIT_AFTER = re.compile(r" ?(%|[€$£]|[^\W\d]+)")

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
_ROW_LABEL = re.compile(r" ?\d+(?=  )|\.\.+(?= )")
# As pandas and Python print one, and as Python's repr shows one.
_DURATION = re.compile(
    r"(?<![\d.])(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)"
    r"|timedelta\((?:days=(-?\d+))?(?:(?:, )?seconds=(\d+))?[^()]*\)"
)
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1, "weeks": 7 * 86400}
_DIGITS = re.compile(r"\d")


@dataclass(frozen=True)
class Row:
    start: int
    text: str
    #: The same with a NUL for each character of its numbers.
    blanked: str
    #: The labels of the outer levels of an index, which pandas prints only on their first row.
    outer: tuple[str, ...] = ()

    @property
    def levels(self) -> list[str]:
        return [*self.outer, *self.labels]

    @cached_property
    def keys(self) -> dict[int, str]:
        """By the place of its number, as in `pvalue=0.98` and `{'North': 4320}`."""
        starts = (found.start() for found in re.finditer("\0+", self.blanked[:5000]))
        keys = {at: _KEY.search(self.blanked, max(at - 80, 0), at) for at in starts}
        found = {at: key[1].rpartition("Result(")[2].strip() for at, key in keys.items() if key}
        return found if len(keys) > 1 else {}

    @cached_property
    def labels(self) -> list[str]:
        cells = (cell.strip(" '\"()") for cell in _BETWEEN_CELLS.split(self.blanked[:1000]))
        return [cell for cell in cells if re.search(r"\w", cell) and cell not in self.keys.values()]


class OutputText:
    """An output. In `numbers`, which is just as long, digits that are not results are blank."""

    def __init__(self, text: str, numbers: str) -> None:
        self.text, self._numbers = text, numbers

    @cached_property
    def rows(self) -> list[Row]:
        spans = (found.span() for found in _ROW.finditer(self.text) if found[0])
        rows: list[Row] = []
        for start, end in spans:
            row = Row(start, self.text[start:end], self._blanked(start, end))
            if rows and row.text.startswith("  ") and "\0" in rows[-1].blanked and row.labels:
                row = replace(row, outer=tuple(rows[-1].levels[: -len(row.labels)]))
            rows.append(row)
        return rows

    def _blanked(self, start: int, end: int) -> str:
        text = self.text[start:end]
        letters = list(text)
        for found in NUMBER.finditer(self._numbers[start:end]):
            is_label = _YEAR.fullmatch(found[0]) and not text[: found.start()].strip(" 0123456789")
            if not (is_label and text[found.end() :].strip()):
                letters[found.start() : found.end()] = "\0" * len(found[0])
        return "".join(letters)


@dataclass(frozen=True)
class OutputNumber:
    value: float
    start: int
    end: int
    output: OutputText
    #: The unit of a part of a duration, whatever text is around it.
    known_unit: str = ""

    @cached_property
    def _index(self) -> int:
        return max(at for at, row in enumerate(self.output.rows) if row.start <= self.start)

    @property
    def row(self) -> Row:
        return self.output.rows[self._index]

    @cached_property
    def other_rows(self) -> list[Row]:
        """The rows of the same table, which ends at a line that has words and no number."""
        rows, at = self.output.rows, self._index
        above, below = rows[max(at - NEARBY_ROWS, 0) : at][::-1], rows[at + 1 : at + NEARBY_ROWS]
        near = (
            takewhile(lambda row: "\0" in row.blanked or not row.labels, one)
            for one in (above, below)
        )
        return [row for row in chain(*near) if "\0" in row.blanked]

    @cached_property
    def columns(self) -> tuple[str, list[str]]:
        """The number's key or column, and the others of its row."""
        row, place = self.row, self.start - self.row.start
        if row.keys:
            return row.keys.get(place, ""), [key for at, key in row.keys.items() if at != place]
        for above in reversed(self.output.rows[max(self._index - NEARBY_ROWS, 0) : self._index]):
            cells = list(re.finditer(r"[^\s│┆]+( [^\s│┆|]+)*", above.text))
            is_header = "\0" not in above.blanked or above.text.startswith("    ")
            own = [cell for cell in cells if cell.start() <= self.end - row.start - 1 < cell.end()]
            own += [cell for cell in cells if cell.start() == place]
            # Polars has a column's type, and a rule, under its name.
            if is_header and own and not re.fullmatch(r"[\W\d]+|[iuf]\d+", own[0][0]):
                numeric = (cell for cell in cells if "\0" in row.blanked[slice(*cell.span())])
                return own[0][0], [cell[0] for cell in numeric if cell is not own[0]]
        return "", []

    @property
    def name(self) -> str:
        """All of the number's labels, with the name of its series."""
        footer = re.search(
            r"(?m)^(?:Freq: \S+ )?Name: ([^,\n]*)", self.output.text[self.end :][:5000]
        )
        return " ".join([*self.row.levels, self.columns[0], footer[1] if footer else ""]).strip()

    @property
    def unit(self) -> str:
        """The sign or the word beside the number, which may not be a unit at all."""
        text = self.output.text
        if sign := re.search(r"[$€£]", text[max(self.start - 1, 0) : self.start + 2]):
            return sign[0]
        after = _UNIT_AFTER.match(text, self.end)
        return self.known_unit or (after[1] if after else "")

    @property
    def place(self) -> dict[str, object]:
        """For `staleness`: `skip` this many numbers `after` a label or the start of a line."""
        text = self.output.text
        before = text[text.rfind("\n", 0, self.start) + 1 : self.start]
        own = [self.row.keys.get(self.start - self.row.start, ""), *reversed(self.row.labels)]
        # A key that each record has can't tell them apart.
        after = next((one for one in own if one and before.count(one) == 1), "")
        rest = before.partition(after)[2] if after else before
        return {"after": after, "skip": len(NUMBER.findall(rest))}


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

    def between(self, low: float, high: float) -> list[OutputNumber]:
        numbers = self.numbers
        first, last = bisect_left(numbers, (low,)), bisect_right(numbers, (high, math.inf))
        return [
            OutputNumber(*number[:3], self._output, number[3]) for number in numbers[first:last]
        ]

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
        lines = self.text.split("\n")
        rows = (bool(re.match(r"\S.*  -?\d[\d.,e+%-]*$", line[-200:])) for line in lines)
        dicts = (line.count("': ") for line in lines if line.startswith("{"))
        return {*dicts, *(len(list(run)) for is_row, run in groupby(rows) if is_row)}

    @cached_property
    def _results(self) -> str:
        """`text` with blanks for all digits that are not results, so that places stay the same."""
        text = self.text.replace("−", "-")
        text = _WARNING.sub(_blank, text) if "Warning: " in text else text
        text = _TRACEBACK.sub(_blank, text) if "line " in text or "File " in text else text
        text = _PACKED_LIST.sub(lambda m: m[0].replace(",", " "), text)
        return _NOISE.sub(_blank, _without_row_labels(text))

    @cached_property
    def _output(self) -> OutputText:
        return OutputText(self.evidence.text, self._results)

    @cached_property
    def numbers(self) -> list[tuple[float, int, int, str]]:
        """In order, each with its start, its end and the unit that it is known to have."""
        durations = [one for found in _DURATION.finditer(self._results) for one in _in_units(found)]
        rest = _DURATION.sub(_blank, self._results) if durations else self._results
        found = NUMBER.finditer(rest)
        numbers = [(float(DECORATION.sub("", one[0])), *one.span(), "") for one in found]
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
    total = [(seconds / size, unit) for unit, size in _SECONDS.items()]
    written = [(part, unit) for part, unit in zip(parts[:4], _SECONDS, strict=False) if part]
    return [(value, *duration.span(), unit) for value, unit in dict.fromkeys(total + written)]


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
    for is_row, run in groupby(text.split("\n"), lambda line: bool(_ROW_LABEL.match(line))):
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
