"""The user's own notes on data and software, which last as long as the process.

The model gets all of the notes if they are few, and else those that are relevant.
"""

import glob
import os
import warnings
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import overload

from ..agent.messages import Briefing
from ..base.errors import UsageError
from ..base.ranking import Index
from ..base.secrets import masked
from .focus import Focus
from .surroundings import facts_under
from .values import listed

MAX_NOTE_CHARACTERS = 2000
#: What the notes may take of a request.
BUDGET = 3000
MAX_RELEVANT = 5
NAMES_BUDGET = 300

#: Descriptions, by path and by name.
DATA: dict[str, str] = {}
SOFTWARE: dict[str, str] = {}

_NOTE, _ONLY_COUNTED = "note ", ""


class _LeftOut(Enum):
    """None has a meaning of its own, so an argument that wasn't given needs another mark."""

    ARGUMENT = "..."

    def __repr__(self) -> str:
        return self.value


@overload
def add_data() -> dict[str, str]: ...
@overload
def add_data(path: str | os.PathLike[str], description: str | None) -> None: ...
def add_data(
    path: str | os.PathLike[str] | _LeftOut = _LeftOut.ARGUMENT,
    description: str | _LeftOut | None = _LeftOut.ARGUMENT,
) -> dict[str, str] | None:
    """Tell the agent what a file, a folder, a glob or a URL holds. Nothing is read.

    A description of None removes the note. With no arguments, returns the notes by path.
    """
    name = os.fspath(path) if isinstance(path, os.PathLike) else path
    notes = _change(DATA, "add_data", "path", name, description)
    if isinstance(name, str) and description and not _may_exist(name):
        warnings.warn(
            f"There is no {name} (looking from {os.getcwd()}). The note was kept; "
            f"add_data({name!r}, None) removes it.",
            stacklevel=2,
        )
    return notes


@overload
def add_software() -> dict[str, str]: ...
@overload
def add_software(name: str, description: str | None) -> None: ...
def add_software(
    name: str | _LeftOut = _LeftOut.ARGUMENT,
    description: str | _LeftOut | None = _LeftOut.ARGUMENT,
) -> dict[str, str] | None:
    """Tell the agent what a library or a program is for. Nothing is installed.

    A description of None removes the note. With no arguments, returns the notes by name.
    """
    return _change(SOFTWARE, "add_software", "name", name, description)


def are_many(share: float = 1) -> bool:
    """Whether the notes take more than this `share` of the budget."""
    sizes = (
        len(f"- software {name}: {text}\n") for name, text in [*DATA.items(), *SOFTWARE.items()]
    )
    return sum(sizes) >= BUDGET * share


def _change(
    notes: dict[str, str], function: str, argument: str, name: object, description: object
) -> dict[str, str] | None:
    if name is description is _LeftOut.ARGUMENT:
        return dict(notes)
    if not isinstance(name, str) or not name.strip():
        raise UsageError(
            f'{function} needs a {argument} as text: {function}({argument}, "what it is"). '
            f"To list the notes, call {function}()."
        )
    if description is None:
        if notes.pop(name, None) is None:
            others = f"There are notes on: {listed([*notes])}." if notes else "There are none."
            raise UsageError(f"There is no note on {name} to remove. {others}")
    elif not isinstance(description, str) or not description.strip():
        raise UsageError(
            f'{function} needs a description as text: {function}({name!r}, "what it is"). '
            "To remove the note, pass None."
        )
    elif len(description) > MAX_NOTE_CHARACTERS:
        raise UsageError(
            f"The description has {len(description):,} characters, and the limit is "
            f"{MAX_NOTE_CHARACTERS:,}. Put the rest in a file, and name that in the note."
        )
    else:
        notes[name] = description.strip()
    return None


def _may_exist(path: str) -> bool:
    path = os.path.expanduser(path)
    return "://" in path or os.path.exists(path) or any(glob.iglob(path, recursive=True))


def note_news(
    known: Mapping[str, str], focus: Focus, share: float, chosen: Sequence[str] = ()
) -> Briefing:
    """`chosen` are the names of the notes that the model has asked for."""
    sent = facts_under(known, _NOTE)
    current = _all_notes()
    facts: dict[str, str | None] = {}
    lines, left_out = [], []
    room = BUDGET * share
    relevant = [
        s for s in current if _name(s) in chosen or focus.mentioned([_name(s).partition(".")[0]])
    ]
    relevant += _ranked(current, focus.text) if are_many(share) else current
    for subject in dict.fromkeys([*relevant, *current]):
        text = current[subject]
        is_relevant = subject in relevant
        if sent.get(subject) == text or (sent.get(subject) == _ONLY_COUNTED and not is_relevant):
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
    if gone := [subject for subject in sent if subject not in current]:
        lines.append(f"Notes that the user removed: {listed(gone)}")
    return Briefing("\n".join(lines), facts | {_NOTE + subject: None for subject in gone})


def notes_on(words: str) -> list[str]:
    current = _all_notes()
    return [_line(subject, current[subject]) for subject in _ranked(current, words)]


def _all_notes() -> dict[str, str]:
    return {
        **{f"data {path}": text for path, text in DATA.items()},
        **{f"software {name}": text for name, text in SOFTWARE.items()},
    }


def _name(subject: str) -> str:
    return subject.partition(" ")[2]


def _line(subject: str, text: str) -> str:
    return f"- {subject}: {masked(text)}"


def _ranked(current: Mapping[str, str], words: str) -> list[str]:
    hits = _index(tuple(current.items())).search(words, loosely=True)
    return [hit.key for hit in hits[:MAX_RELEVANT]]


@lru_cache(maxsize=1)
def _index(current: tuple[tuple[str, str], ...]) -> Index:
    return Index({subject: f"{_name(subject)} {text}" for subject, text in current})
