"""A heading for a finding. Its request can't serve, since a report shows none."""

import re

from ..document.blocks import Block, Heading, Paragraph, Spans, text_of
from ..document.wrapping import split_at

MAX_CHARACTERS = 150
MIN_WORDS = 3

_SENTENCE_END = re.compile(r"(\S*)[.!?](?: +(?=[^a-z ])|$)|[。！？]|\n")
# A full stop after one of these may not end the sentence.
_ABBREVIATION = re.compile(
    r"\W*([A-Z]|(?i:vs|approx|incl|ca|cf|st|mt|dr|mrs?|ms|prof|co|corp|inc|ltd|dept|nr)|.*[^\W\d]\.\w)"
)


def first_sentence(spans: Spans) -> tuple[Spans, Spans]:
    text = text_of(spans)
    for end in _SENTENCE_END.finditer(text):
        if not _ABBREVIATION.fullmatch(end[1] or ""):
            sentence, rest = split_at(spans, end.end())
            return split_at(sentence, len(text[: end.end()].rstrip()))[0], rest
    return spans, []


def take_headline(blocks: list[Block]) -> tuple[Spans, list[Block]]:
    """The answer's own heading or its first sentence, if that can be one, and what is left."""
    first = blocks[0] if blocks else None
    if isinstance(first, Heading):
        return first.spans, blocks[1:]
    if not isinstance(first, Paragraph) or first.kind != "text":
        return [], blocks
    sentence, rest = first_sentence(first.spans)
    text = text_of(span for span in sentence if "warning" not in span.styles)
    # Scripts that have no spaces go by their characters.
    words = len(text.split()) + len(re.findall("[\u3040-\u9fff]", text)) // 2
    if len(text) > MAX_CHARACTERS or words < MIN_WORDS:
        return [], blocks
    headline = split_at(sentence, len(text_of(sentence).rstrip(".:。")))[0]
    return headline, [Paragraph(rest), *blocks[1:]] if rest else blocks[1:]
