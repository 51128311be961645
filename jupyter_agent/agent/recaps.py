"""Earlier turns in a line or two each.

No model writes these: one may drop an instruction or change a number, and would be asked just
when its window is full. The user's own words are what is given up last.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Any

from .messages import Message, Recap
from .model import text_tokens
from .observations import shorten

REQUEST_CHARACTERS = 600
ANSWER_CHARACTERS = 400
OPENING_TURNS = RECENT_TURNS = 3
TOKENS_PER_RECAP = 6

HEADING = "Earlier in this conversation, in brief. The user's instructions still hold."

_SENTENCE_END = re.compile(r"(?<=[.!?;؟।])\s+|(?<=[。！？])|\n")
_QUESTION = re.compile(r"[?？؟]\W*$")
# Scripts that have no spaces go by their characters.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+")
# "Always", "never" and "from now on". This only helps: no sentence needs them to be kept.
_STANDING = re.compile(
    r"(?i)\b(always|never|whenever|remember|throughout|from (now|here) on|going forward"
    r"|by default|s[ei]e?mpre|nunca|a partir de a|de ahora en|daqui (em|para)|toujours|jamais"
    r"|désormais|immer\b|niemals|ab (jetzt|sofort)|d'ora in poi|altijd|nooit|alltid|aldri|zawsze"
    r"|nigdy|her zaman|asla|selalu|luôn|всегда|никогда|завжди|ніколи|πάντα)"
    r"|总是|總是|始终|一律|以后|今后|常に|必ず|今後|항상|앞으로|دائم|תמיד|हमेशा|เสมอ"
)


class _Rank(IntEnum):
    """In the order in which sentences are given up."""

    REPEATED = 0
    QUESTION = 1
    REQUEST = 2
    RECENT = 3
    NOTES = 4
    INSTRUCTION = 5
    TASK = 6


def is_summary(message: Message) -> bool:
    return message.recaps is not None


def summary_messages(recaps: Sequence[Recap]) -> list[Message]:
    """A pair, because some chat templates want the roles to alternate."""
    lines = [HEADING]
    for recap in recaps:
        parts = {"User": recap.request, "Your notes": recap.notes, "You": recap.answer}
        lines += [f"{speaker}: {text}" for speaker, text in parts.items() if text]
    pair = [
        Message("user", "\n".join(lines), recaps=tuple(recaps)),
        Message("assistant", "Noted.", recaps=()),
    ]
    return pair if recaps else []


def recaps_in(messages: Iterable[Message]) -> list[Recap]:
    return [recap for message in messages for recap in message.recaps or ()]


def without_run(messages: Sequence[Message], run: str) -> list[Message]:
    recaps = [recap for recap in recaps_in(messages) if recap.run != run]
    return summary_messages(recaps) + [m for m in messages if m.run != run and not is_summary(m)]


def fitted(recaps: Sequence[Recap], tokens: int) -> list[Recap]:
    """Give up the least useful words until the rest fit in `tokens`: old answers go first."""
    kept = [replace(recap, answer=shorten(recap.answer, ANSWER_CHARACTERS)) for recap in recaps]
    excess = sum(map(_tokens, kept)) - tokens

    def change(turn: int, **fields: Any) -> None:
        nonlocal excess
        if excess > 0:
            before, kept[turn] = kept[turn], replace(kept[turn], **fields)
            excess -= _tokens(before) - _tokens(kept[turn])

    for turn in range(len(kept) - RECENT_TURNS):
        change(turn, answer="")
    sentences = [dict(enumerate(_sentences(recap.request))) for recap in kept]
    for turn, own in enumerate(sentences):
        change(turn, request="\n".join(own.values()))
    for turn, place in _least_useful_first(kept, sentences):
        if place is None:
            change(turn, notes="", answer="")
        elif turn or len(sentences[0]) > 1:
            del sentences[turn][place]
            change(turn, request="\n".join(sentences[turn].values()))
    if kept:
        change(0, request=shorten(kept[0].request, tokens * 2))
    return [recap for recap in kept if _tokens(recap)]


def _least_useful_first(
    recaps: Sequence[Recap], sentences: Sequence[dict[int, str]]
) -> list[tuple[int, int | None]]:
    """Each sentence by its turn and its place there, where None stands for the turn's notes.

    In any language, requests resemble each other and an instruction stands out. So within a rank,
    a sentence is worth as much as its words are rare, for the room that it takes.
    """
    every = [(turn, *item) for turn, own in enumerate(sentences) for item in own.items()]
    words = {text: set(_WORD.findall(text.lower())) for _, _, text in every}
    counts = Counter(word for own in words.values() for word in own)
    last = {text: (turn, place) for turn, place, text in every if turn}
    ranked: list[tuple[_Rank, float, int, int | None]] = [
        (_Rank.NOTES, 0, turn, None) for turn in range(len(recaps))
    ]
    for turn, place, text in every:
        rarity = sum(1 / counts[word] for word in words[text]) / max(len(words[text]), 1)
        is_repeated = turn > 0 and last[text] != (turn, place)
        is_alone = not recaps[turn].used_tools and rarity > 0.5
        rank = _Rank.REPEATED if is_repeated else _rank(text, turn, len(recaps), is_alone)
        worth = rarity / text_tokens(text) ** 0.5 + bool(_STANDING.search(text))
        ranked.append((rank, worth, turn, place))
    return [(turn, place) for *_, turn, place in sorted(ranked, key=lambda entry: entry[:3])]


def _rank(sentence: str, turn: int, turns: int, is_alone: bool) -> _Rank:
    """`is_alone` is for an unusual sentence of a request that called for no work."""
    is_question = _QUESTION.search(sentence)
    if turn == 0 and not is_question:
        return _Rank.TASK
    if _STANDING.search(sentence) and not is_question:
        return _Rank.INSTRUCTION
    if not OPENING_TURNS <= turn < turns - RECENT_TURNS or (is_alone and not is_question):
        return _Rank.RECENT
    return _Rank.QUESTION if is_question else _Rank.REQUEST


def _tokens(recap: Recap) -> int:
    text = recap.request + recap.notes + recap.answer
    return text_tokens(text) + TOKENS_PER_RECAP if text else 0


def _sentences(text: str) -> list[str]:
    found = dict.fromkeys(sentence.strip() for sentence in _SENTENCE_END.split(text))
    return [shorten(sentence, REQUEST_CHARACTERS) for sentence in found if sentence]
