"""Telling the model of the user's notes: all if they are few, or else those that are relevant."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from ..agent.messages import Briefing
from ..ranking import Index
from ..secrets import masked
from . import notes
from .focus import Focus
from .surroundings import told_under
from .values import listed

MAX_RELEVANT = 5
NAMES_BUDGET = 300

_NOTE, _ONLY_COUNTED = "note ", ""


def note_news(
    known: Mapping[str, str], focus: Focus, share: float, chosen: Sequence[str] = ()
) -> Briefing:
    """`chosen` are the names of those that the model has asked for."""
    told, current = told_under(known, _NOTE), _all_notes()
    facts: dict[str, str | None] = {}
    lines, left_out, room = [], [], notes.BUDGET * share
    relevant = [
        s for s in current if _name(s) in chosen or focus.mentioned([_name(s).partition(".")[0]])
    ]
    if notes.are_many(share):
        relevant += _ranked(current, focus.text)
    else:
        relevant += current
    for subject in dict.fromkeys([*relevant, *current]):
        text, is_relevant = current[subject], subject in relevant
        if told.get(subject) == text or (told.get(subject) == _ONLY_COUNTED and not is_relevant):
            continue
        is_sent = is_relevant and len(line := _line(subject, text)) < room
        facts[_NOTE + subject] = text if is_sent else _ONLY_COUNTED
        if is_sent:
            lines.append(line)
            room -= len(line) + 1
        else:
            left_out.append(_name(subject))
    if left_out:
        lines.append(f"- inspect gives those on: {listed(left_out, NAMES_BUDGET)}")
    if lines:
        lines.insert(0, "The user's notes:")
    if gone := [subject for subject in told if subject not in current]:
        lines.append(f"Notes that she took back: {listed(gone)}")
    return Briefing("\n".join(lines), facts | {_NOTE + subject: None for subject in gone})


def notes_on(words: str) -> list[str]:
    current = _all_notes()
    return [_line(subject, current[subject]) for subject in _ranked(current, words)]


def _all_notes() -> dict[str, str]:
    return {
        **{f"data {path}": text for path, text in notes.DATA.items()},
        **{f"software {name}": text for name, text in notes.SOFTWARE.items()},
    }


def _name(subject: str) -> str:
    return subject.partition(" ")[2]


def _line(subject: str, text: str) -> str:
    return f"- {subject}: {masked(text)}"


def _ranked(current: Mapping[str, str], words: str) -> list[str]:
    return [
        hit.key for hit in _index(tuple(current.items())).search(words, loosely=True)[:MAX_RELEVANT]
    ]


@lru_cache(maxsize=1)
def _index(current: tuple[tuple[str, str], ...]) -> Index:
    return Index({subject: f"{_name(subject)} {text}" for subject, text in current})
