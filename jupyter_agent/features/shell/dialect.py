"""What differs between bash and PowerShell."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from .state import State, Variable

#: A piece of text, or the name of a variable whose value goes there.
Piece = tuple[str, bool]


class Dialect(ABC):
    """A command's process makes the variables again, runs it, and writes down how it left them.

    So a command that is killed, or that exits, can't take the shell's state with it.
    """

    name: str
    tool: str
    #: A cell's first line.
    magic: str
    suffix: str
    encoding: str
    #: The variables that the shell itself changes.
    volatile: re.Pattern[str]

    def __init__(self, program: str) -> None:
        self.program = program

    def prepare(self, command: str, state: State, folder: Path) -> list[str]:
        """Writes the scripts into `folder`, and returns the command line that runs them."""
        definitions = "\n".join(variable.definition for variable in state.variables.values())
        for name, text in {"state": definitions, "command": command}.items():
            (folder / f"{name}{self.suffix}").write_bytes(
                f"{text}\n".encode(self.encoding, "surrogateescape")
            )
        return self._arguments(folder)

    def state_in(self, folder: Path) -> State | None:
        """None if the command left no word, as after `exec`."""
        try:
            before, after = (self._read(folder / name) for name in ("before", "after"))
        except (OSError, ValueError):
            return None
        old, new = before.variables, after.variables
        changed = {name: one for name, one in new.items() if old.get(name) != one}
        changed |= {name: self._unset(name) for name in old if name not in new}
        kept = {name: one for name, one in changed.items() if not self.volatile.fullmatch(name)}
        return State(after.folder, kept)

    @abstractmethod
    def _arguments(self, folder: Path) -> list[str]: ...

    @abstractmethod
    def _read(self, path: Path) -> State: ...

    @abstractmethod
    def _unset(self, name: str) -> Variable: ...

    @abstractmethod
    def assignment(self, name: str, value: Sequence[Piece], *, exported: bool) -> str: ...

    @abstractmethod
    def change_folder(self, path: str) -> str: ...

    @abstractmethod
    def requirement(self, name: str, message: str) -> str:
        """Fails unless the variable is set."""

    def without_input(self, command: str) -> str:
        """For a cell, whose script comes by standard input."""
        return command
