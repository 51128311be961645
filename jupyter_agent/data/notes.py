"""The user's own notes on her data and her software, which last as long as the process."""

import glob
import os
import warnings
from enum import Enum
from typing import overload

from ..errors import UsageError
from .values import listed

MAX_NOTE_CHARACTERS = 2000
#: What the notes may take of a request.
BUDGET = 3000

#: Descriptions, by path and by name.
DATA: dict[str, str] = {}
SOFTWARE: dict[str, str] = {}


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
    """Whether they are more than this `share` of the budget holds."""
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
