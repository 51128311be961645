"""Which encoding a text file has."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from .wording import quoted

# Unicode, and what Windows and Excel save in. Offered all, a detector often picks an exotic one.
_USUAL = [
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
class Encoding:
    #: Empty for what is no text.
    name: str = "utf-8"
    notes: list[str] = field(default_factory=list)


def find_encoding(blocks: Iterable[bytes]) -> Encoding:
    """The detector is shown the fields with accents, since figures would drown them."""
    import chardet

    start, lines = b"", list[bytes]()
    for block in blocks:
        start = start or block[:_START_BYTES]
        if len(lines) < _SAMPLED_LINES and not block.isascii():
            lines += (line for line in block.splitlines() if not line.isascii())
    fields = dict.fromkeys(
        one for one in _FIELD.findall(b"\n".join(lines[:_SAMPLED_LINES])) if not one.isascii()
    )
    sample = b"\n".join(fields) if fields and b"\0" not in start else start
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_USUAL, compat_names=False
    )
    best = max(guesses, key=lambda one: one["confidence"] * _ODDS.get(one["encoding"] or "", 1))
    name = (best["encoding"] or "").replace("ascii", "utf-8")
    if not name or name.startswith("utf"):
        return Encoding(name)
    example = quoted(next(iter(fields), b"").decode(name, "replace").strip('"'))
    return Encoding(name, [f"The encoding is a guess: if {example} is misspelled, change it."])
