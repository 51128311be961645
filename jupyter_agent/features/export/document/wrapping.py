"""Estimating where lines break, since a slide's text doesn't flow onto the next by itself."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .blocks import Spans, text_of
from .tables import width_of


def line_starts(text: str, width: float) -> list[int]:
    """The place in the text where each line starts. `width` is in digits."""
    starts, used = [0], 0.0
    for start, word in _words(text, width):
        if word == "\n":
            starts.append(start + 1)
            used = 0
            continue
        if used and used + width_of(word.rstrip()) > width:
            starts.append(start)
            used = 0
        used += width_of(word)
    return starts


def _words(text: str, width: float) -> Iterator[tuple[int, str]]:
    """A word that is longer than a line can break anywhere."""
    for word in re.finditer(r"\n|[^ \n]+ *| +", text):
        if width_of(word[0].rstrip()) > width:
            yield from enumerate(word[0], word.start())
        else:
            yield word.start(), word[0]


def split_at(spans: Spans, place: int) -> tuple[Spans, Spans]:
    before: Spans = []
    after: Spans = []
    for span in spans:
        cut = max(place, 0)
        if head := span.text[:cut]:
            before.append(replace(span, text=head))
        if tail := span.text[cut:]:
            after.append(replace(span, text=tail))
        place -= len(span.text)
    return before, after


def line_count(spans: Spans, width: float) -> int:
    return len(line_starts(text_of(spans), width))
