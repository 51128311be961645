"""Which encoding a text file has, judged by all of its bytes."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from .wording import quoted

# What Windows saves in. Offered every encoding, a detector often picks an exotic one.
_CODE_PAGES = [
    *(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949)),
    *("gb18030", "big5hkscs", "cp850", "mac-roman"),
]
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_FOREIGN_FIELD = re.compile(rb"[^\r\n,;\t]{0,40}[\x80-\xff][^\r\n,;\t]{0,80}")
_SAMPLE_FIELDS = 2000


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    errors: str = "strict"
    notes: list[str] = field(default_factory=list)

    @property
    def options(self) -> dict[str, object]:
        options: dict[str, object] = {} if self.name == "utf-8" else {"encoding": self.name}
        return options | ({} if self.errors == "strict" else {"encoding_errors": self.errors})


def unicode_form(start: bytes) -> str:
    """The encoding that a byte-order mark names, or that a NUL in every other byte betrays."""
    for mark, name in _MARKS.items():
        if start.startswith(mark):
            return name
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return ""


def find_encoding(blocks: Iterable[bytes]) -> Encoding:
    form, odd_fields = None, dict[bytes, None]()
    has_utf8 = has_nul = False
    high_bytes: set[int] = set()
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    for block in blocks:
        form = unicode_form(block[:4096]) if form is None else form
        if form not in ("", "utf-8-sig"):
            return Encoding(form)
        has_nul |= b"\0" in block
        if block.isascii() and not decoder.getstate()[0]:
            continue
        text = decoder.decode(block)
        try:
            text.encode()
            has_utf8 |= not text.isascii()
        except UnicodeEncodeError:
            high_bytes |= set(block.translate(None, bytes(range(128))))
            if len(odd_fields) < _SAMPLE_FIELDS:
                lines = b"\n".join(line for line in block.splitlines() if not line.isascii())
                odd_fields |= dict.fromkeys(_FOREIGN_FIELD.findall(lines[:200_000]))
    notes = ["The file has NUL bytes, at which a value may be cut off."] * has_nul
    if not odd_fields:
        return Encoding(form or "utf-8", notes=notes)
    fields = list(odd_fields)[:_SAMPLE_FIELDS]
    broken = [piece for piece in fields if "\ufffd" in piece.decode(errors="replace")]
    if form or has_utf8 or len(broken) <= len(fields) / 2:
        example = quoted((broken or fields)[0].decode(errors="replace"))
        notes.append(f"The file is UTF-8 but for some bytes, which became \ufffd, as in {example}.")
        return Encoding(form or "utf-8", "replace", notes)
    name = _code_page(b"\n".join(fields), bytes(high_bytes))
    example = quoted(fields[0].decode(name, "replace").strip('"'))
    notes.append(
        f"The encoding is a guess: if {example} is misspelled, change the encoding option."
    )
    return Encoding(name, notes=notes)


def _code_page(sample: bytes, high_bytes: bytes) -> str:
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {codecs.lookup(g["encoding"]).name: g["confidence"] for g in guesses if g["encoding"]}
    best = max(scores, key=scores.__getitem__, default="cp1252")
    # A few accents fit many code pages. Then the commonest is the best guess.
    if _looks_western(sample) and not (best in ("cp1250", "cp1254", "cp1257") and _leads(scores)):
        best = "cp1252"
    if best == "cp1252" and "\ufffd" in high_bytes.decode(best, "replace"):
        return "latin-1"  # The same letters, and no byte is left undefined.
    return best


def _looks_western(sample: bytes) -> bool:
    """Accents stand alone among plain letters, and no sign stands inside a word."""
    text = sample.decode("cp1252", "replace")
    odd = r"[^\x00-\x7f]{3}|\ufffd|[a-z][^\x00-\x7fß-ÿœšž’´–—…·\xa0][a-z]|[¹³¥£¯Ÿ][a-zß-ÿ]{2}"
    return len(re.findall(odd, text)) <= sample.count(b"\n") / 50


def _leads(scores: dict[str, float]) -> bool:
    return max(scores.values()) > max(1.3 * scores.get("cp1252", 0), 0.02)
