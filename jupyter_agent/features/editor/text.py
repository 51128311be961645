"""A file's text, changed so that every other byte stays as it was."""

import codecs
import io
import re
import tokenize
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

from ...data.files.dialect import find_encoding

SAMPLE_BYTES = 1 << 20
MAX_LINES_COMPARED = 5000
MAX_CHARACTERS_COMPARED = 120
BOM = "\ufeff"
LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class EditError(Exception):
    """The message quotes nothing of the file, so every privacy level sends it."""


class NearMissError(EditError):
    """`old` is not in the file, but these lines are much like it."""

    def __init__(self, message: str, first: int, last: int) -> None:
        super().__init__(message)
        self.first, self.last = first, last


def encoding_of(data: bytes, name: str) -> str:
    """`data` may be only the file's beginning."""
    if name.endswith(".py"):
        with suppress(SyntaxError):  # Python reads it as it declares, or else as UTF-8.
            return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
    encoding = find_encoding([data]).name
    if not encoding or "\0" in data[:SAMPLE_BYTES].decode(encoding, "replace"):
        raise EditError("It is not a text file.")
    # Plain UTF-16 would be saved in this machine's byte order.
    return "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else encoding


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `str.splitlines`, it breaks at no form feed or the like."""
    return _LINE.findall(text)


def _outlines(text: str) -> list[str]:
    return [line.strip()[:MAX_CHARACTERS_COMPARED] for line in lines_of(text)]


def _like(wanted: str, lines: list[str]) -> list[str]:
    """A piece of a line is not much like the whole, and is found by its words."""
    if near := get_close_matches(wanted, lines, n=1, cutoff=0.7):
        return near
    words = re.findall(r"\w+", wanted)
    pattern = re.compile(r"\W+".join(words))
    return [line for line in lines if len(words) > 1 and pattern.search(line)]


@dataclass(frozen=True)
class Text:
    body: str
    encoding: str = "utf-8"
    mark: str = ""

    @classmethod
    def of(cls, data: bytes, name: str) -> "Text":
        encoding = encoding_of(data, name)
        with suppress(UnicodeError):
            whole = data.decode(encoding, "surrogateescape")
            if whole.encode(encoding, "surrogateescape") == data:
                return cls(whole.removeprefix(BOM), encoding, BOM if whole.startswith(BOM) else "")
        raise EditError(f"It is not plain {encoding}, so saving it would change other parts.")

    def replaced(self, old: str, new: str) -> bytes:
        if not old:
            raise EditError("Give the text to replace in `old`.")
        # The model sees, and writes, every line end as \n.
        pattern = re.compile(
            r"(?:\r\n|\r(?!\n)|(?<!\r)\n)".join(map(re.escape, LINE_END.split(old)))
        )
        if (found := pattern.search(self.body)) is None:
            raise self._miss(old)
        if other := pattern.search(self.body, found.start() + 1):
            first, second = (len(LINE_END.findall(self.body, 0, m.start())) for m in (found, other))
            raise EditError(
                f"`old` is there more than once, as in lines {first + 1} and {second + 1}. "
                "Give more of the text around it."
            )
        return self._spliced(found.start(), found.end(), new)

    def _miss(self, old: str) -> EditError:
        is_spaced = " ".join(old.split()) in " ".join(self.body.split())
        message = "`old` is not in the file."
        if is_spaced:
            message += " It is there with other spaces or indentation."
        wanted, lines = _outlines(old), _outlines(self.body)[:MAX_LINES_COMPARED]
        longest = max(wanted, key=len)
        if not longest or not (near := _like(longest, lines)):
            return EditError(message if is_spaced else f"{message} View it first.")
        first = lines.index(near[0]) - wanted.index(longest) + 1
        return NearMissError(message, max(first, 1), first + len(wanted) - 1)

    def inserted(self, after: int, new: str) -> bytes:
        lines = lines_of(self.body)
        if not 0 <= after <= len(lines):
            raise EditError(f"`line` must be from 0 to {len(lines)}, the number of its lines.")
        new = LINE_END.sub("\n", new).removesuffix("\n")
        place = sum(map(len, lines[:after]))
        is_open = after and not lines[after - 1].endswith(("\r", "\n"))
        return self._spliced(place, place, f"\n{new}" if is_open else f"{new}\n")

    def rewritten(self, new: str) -> bytes:
        return self._spliced(0, len(self.body), new)

    def _spliced(self, start: int, end: int, new: str) -> bytes:
        body = self.body
        # In a file of mixed line ends, those of the place that changes.
        ends = Counter(LINE_END.findall(body, start, end)).most_common(1)
        nearest = LINE_END.search(body, end) or LINE_END.search(body)
        if line_end := ends[0][0] if ends else nearest and nearest[0]:
            new = LINE_END.sub(line_end, new)
        try:
            new.encode(self.encoding)
        except UnicodeEncodeError as error:
            letter = ascii(new[error.start])
            raise EditError(f"Its encoding, {self.encoding}, has no {letter}.") from None
        return f"{self.mark}{body[:start]}{new}{body[end:]}".encode(
            self.encoding, "surrogateescape"
        )
