"""Earlier turns in a line or two each.

No model writes these: one may drop an instruction or change a number, and would be asked just
when its window is full. The user's own words are what is given up last.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from .messages import Message, Recap
from .observations import shorten
from .tokens import text_tokens

REQUEST_CHARACTERS = 600
ANSWER_CHARACTERS = 400
OPENING_TURNS = RECENT_TURNS = 3
TOKENS_PER_RECAP = 6

HEADING = "Earlier in this conversation, in brief. The user's instructions still hold."

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_STANDING = re.compile(
    r"(?i)\b(always|never|whenever|remember|throughout|from (now|here) on|going forward"
    r"|in (the )?future|for the rest of|by default|as a rule|keep in mind)"
)
_LIKELY_STANDING = re.compile(
    r"(?i)\b(all|every|each|any)( \w+){0,2} (answer|repl|response|chart|plot|figure|table|number)"
)
_PERHAPS_STANDING = re.compile(
    r"(?i)\b(don'?t|do not|must|should|prefer|use|assume|treat|ignore|exclude|round|note that"
    r"|means|(is|are) in|answer in|reply in)\b"
)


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
    """Give up the least useful words, oldest first, until the rest fit in `tokens`."""
    kept = [replace(recap, answer=shorten(recap.answer, ANSWER_CHARACTERS)) for recap in recaps]
    every = range(len(kept))
    first, opening, later = every[:1], every[1:OPENING_TURNS], every[OPENING_TURNS:]
    middle = later[:-RECENT_TURNS]
    said: set[str] = set()

    def only(*patterns: re.Pattern[str]) -> Callable[[Recap], Recap]:
        return lambda recap: replace(recap, request=_sentences(recap.request, patterns), answer="")

    def unless_repeated(recap: Recap) -> Recap:
        repeated = recap.request in said
        said.add(recap.request)
        return replace(recap, request="") if repeated else recap

    # The first requests set the task, so most of these pass over them.
    steps: list[tuple[Iterable[int], Callable[[Recap], Recap]]] = [
        (every[:-RECENT_TURNS], lambda recap: replace(recap, answer="")),
        (every[1:], _abridged),
        (middle, only(_STANDING, _LIKELY_STANDING, _PERHAPS_STANDING)),
        (reversed(later), unless_repeated),
        (middle, only(_STANDING, _LIKELY_STANDING)),
        (middle, only(_STANDING)),
        (every, lambda recap: replace(recap, notes="")),
        (later, only(_STANDING)),
        (first, lambda recap: _abridged(recap, tokens * 3 // 2)),
        (later, lambda recap: replace(recap, request="")),
        (opening, only(_STANDING, _LIKELY_STANDING)),
        (first, _abridged),
        (opening, lambda recap: replace(recap, request="")),
        (first, lambda recap: replace(recap, request=shorten(recap.request, tokens * 2))),
    ]
    excess = sum(map(_tokens, kept)) - tokens
    for positions, reduce in steps:
        for position in positions:
            if excess > 0:
                before, kept[position] = kept[position], reduce(kept[position])
                excess -= _tokens(before) - _tokens(kept[position])
    return [recap for recap in kept if _tokens(recap)]


def _tokens(recap: Recap) -> int:
    text = recap.request + recap.notes + recap.answer
    return text_tokens(text) + TOKENS_PER_RECAP if text else 0


def _sentences(text: str, patterns: Sequence[re.Pattern[str]]) -> str:
    found = (s for s in _SENTENCE_END.split(text) if any(p.search(s) for p in patterns))
    return "\n".join(shorten(sentence, REQUEST_CHARACTERS) for sentence in dict.fromkeys(found))


def _abridged(recap: Recap, characters: int = REQUEST_CHARACTERS) -> Recap:
    """A long request's two ends, and the instructions between them."""
    short = shorten(recap.request, characters)
    standing = _sentences(recap.request, [_STANDING, _LIKELY_STANDING]).splitlines()
    lost = [sentence for sentence in standing if sentence not in short]
    return replace(recap, request=min("\n".join([short, *lost]), recap.request, key=len))
