"""How a text file is written: its encoding, its separator and its quotes."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...code.writing import regex_code
from .rows import is_figure
from .wording import quoted

SPACES = r"\s+"
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_RARE_SEPARATORS = "~^\x1f"
_SAMPLE_LINES = 200
_DETECTOR_CHARACTERS = 8000
_NUMBER_WITH_COMMA = re.compile(r"-?\d{1,3}(\.?\d{3})*(,\d+)?")

# Unicode, and what Windows and Excel save in. Given all, a detector often picks an exotic one.
_USUAL_ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{number}" for number in (*range(1250, 1258), 850, 874, 932, 949)),
    *("gb18030", "big5hkscs", "mac-roman"),
]
# A few accents fit many code pages, and the first is by far the commonest. In lists of
# Western names another page led by up to 1.6 times; in Polish or Czech ones, theirs led by over 2.
_ODDS = {"cp1252": 1.63, "mac-roman": 0.7}
_FIELD = re.compile(rb"[^\n,;\t]+")
_START_BYTES, _SAMPLED_LINES = 4096, 2000


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    #: "" where quotes are only text.
    quote: str = '"'
    escape: str = ""
    spaced: bool = False
    #: Whether text after a closing quote is an error, which shows that the dialect is wrong.
    strict: bool = True

    @property
    def options(self) -> dict[str, object]:
        options = {
            "sep": self.separator != ","
            and (regex_code(SPACES) if self.separator == SPACES else self.separator),
            "quotechar": self.quote != '"' and self.quote,
            "quoting": not self.quote and csv.QUOTE_NONE,
            "escapechar": self.escape,
            "skipinitialspace": self.spaced,
        }
        return {name: value for name, value in options.items() if value}

    @property
    def facts(self) -> list[str]:
        name = (_SEPARATORS | {SPACES: "spaces"}).get(self.separator, repr(self.separator))
        return [] if self.separator == "," else [f"separated by {name}"]

    def records(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each record's fields, with the line that it starts on."""
        aligned = self.separator == SPACES
        if aligned:
            lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
        reader = csv.reader(
            lines,
            delimiter=" " if aligned else self.separator,
            quotechar=self.quote or None,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape or None,
            skipinitialspace=self.spaced or aligned,
            strict=self.strict,
        )
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise QuotingError(line, unclosed="expected after" not in str(error)) from None


class QuotingError(Exception):
    def __init__(self, line: int, *, unclosed: bool) -> None:
        self.line, self.unclosed = line, unclosed


def find_dialect(sample: str) -> Dialect:
    lines = list(io.StringIO(sample, newline=""))
    if stated := re.match(r'(?i)"?sep=(.)"?[,;\t]*\s*$', lines[0].rstrip("\r\n")):
        return _with_spacing(Dialect(stated[1]), lines[1:_SAMPLE_LINES])
    lines = ([line for line in lines if not line.startswith("#")] or lines)[:_SAMPLE_LINES]
    scores = {s: _evenness(Dialect(s), lines) for s in (*_SEPARATORS, *_RARE_SEPARATORS)}
    best = max(scores.values())
    if best < 0.5 and _is_aligned(lines):
        single = re.fullmatch(r"\s*('[^']*'\s+)+", lines[0])
        return Dialect(SPACES, "'" if single else '"')
    if best < 0.3 or _is_one_column_of_decimals(lines):
        # One column. Any separator that isn't in it will keep its values whole.
        unused = (s for s in _SEPARATORS if not _evenness(Dialect(s), lines))
        return Dialect(next(unused, ","))
    likely = [separator for separator, score in scores.items() if score >= best - 0.02]
    likely = ["\t"] if "\t" in likely else likely  # Hardly any value has a tab in it.
    text = "".join(lines)[:_DETECTOR_CHARACTERS]
    dialect = Dialect(likely[0])
    if len(likely) > 1 or re.search(r"(?m)(^|[,;\t|])'.*'([,;\t|]|\r?$)", text):
        dialect = _detected(text, likely)
    return _with_spacing(dialect, lines)


def _detected(text: str, separators: list[str]) -> Dialect:
    """Where the shape of the rows allows several dialects, the fields' content decides."""
    from clevercsv import Detector

    found = Detector().detect(text, delimiters=separators)
    if found is None or found.delimiter not in separators:
        # Commas are the likeliest to stand inside values.
        return Dialect(max(separators, key=lambda separator: separator != ","))
    return Dialect(found.delimiter, "'" if found.quotechar == "'" and '"' not in text else '"')


def _rows(dialect: Dialect, lines: list[str]) -> list[list[str]]:
    rows = []
    with suppress(QuotingError):
        for _, cells in replace(dialect, strict=False).records(lines):
            rows.append(cells)
    return [cells for cells in rows if len(cells) > 1 or "".join(cells).strip()]


def _evenness(dialect: Dialect, lines: list[str]) -> float:
    """The share of rows that have the usual number of fields. Titles and notes count little."""
    rows = _rows(replace(dialect, spaced=True), lines)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    usual = max(widths.values())
    others = widths.total() - usual
    split = [index for index, cells in enumerate(rows) if len(cells) > 1]
    inside = split[-1] - split[0] + 1
    outside = len(rows) - inside
    share = (usual + others * 0.7) / (inside + outside * (0.3 if usual > 2 else 1))
    # A tab that only ever pads the lines separates nothing.
    separates = any(sum(bool(cell.strip()) for cell in cells) > 1 for cells in rows)
    return share if separates else share / 2


def _is_aligned(lines: list[str]) -> bool:
    """Columns set apart by spaces. Unlike words in a sentence, some of them are all numbers."""
    rows = _rows(Dialect(SPACES), lines)
    later = rows[len(rows) // 2 :]
    later = later[:-1] if len(later) > 2 else later  # The last period may not be over.
    if len(rows) < 3 or len({len(cells) for cells in later}) > 1 or len(later[0]) < 2:
        return False
    named = any(len(cells) == len(later[0]) for cells in rows[: len(rows) // 2])
    single_name = len(rows[0]) == 1 and len(later[0]) <= 3
    figures = any(all(map(is_figure, column)) for column in zip(*later, strict=True))
    return named and figures and not single_name


def _is_one_column_of_decimals(lines: list[str]) -> bool:
    values = [line.strip() for line in lines if line.strip()]
    one_name = not re.search(r"[,;\t|]", values[0])
    return one_name and all(map(_NUMBER_WITH_COMMA.fullmatch, values[1:]))


def _with_spacing(dialect: Dialect, lines: list[str]) -> Dialect:
    later = [cell for cells in _rows(dialect, lines) for cell in cells[1:] if cell]
    padded = [cell for cell in later if cell.startswith(" ")]
    spaced = len(padded) > len(later) * 0.8 or any(cell.startswith(' "') for cell in padded)
    return replace(dialect, spaced=spaced)


@dataclass(frozen=True)
class Encoding:
    #: Empty if the bytes aren't text.
    name: str = "utf-8"
    notes: list[str] = field(default_factory=list)


def find_encoding(blocks: Iterable[bytes]) -> Encoding:
    """The detector is shown the fields with accents, since figures would drown them."""
    import chardet

    start = b""
    lines: list[bytes] = []
    for block in blocks:
        start = start or block[:_START_BYTES]
        if len(lines) < _SAMPLED_LINES and not block.isascii():
            lines += (line for line in block.splitlines() if not line.isascii())
    fields = dict.fromkeys(
        one for one in _FIELD.findall(b"\n".join(lines[:_SAMPLED_LINES])) if not one.isascii()
    )
    sample = b"\n".join(fields) if fields and b"\0" not in start else start
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_USUAL_ENCODINGS, compat_names=False
    )
    best = max(guesses, key=lambda one: one["confidence"] * _ODDS.get(one["encoding"] or "", 1))
    name = (best["encoding"] or "").replace("ascii", "utf-8")
    if not name or name.startswith("utf"):
        return Encoding(name)
    example = quoted(next(iter(fields), b"").decode(name, "replace").strip('"'))
    return Encoding(name, [f"The encoding is a guess: if {example} is misspelled, change it."])
