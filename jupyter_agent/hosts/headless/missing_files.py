"""Keeping a takeover from passing on an input file that it made up."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...analyst.tools.made_up import READS
from ...base.metadata import Cell
from ...code.source import called_name, constants_in, find_all, parse_cell
from ...code.writing import numbered_names

_UNPACKS = re.compile(r"extract(all)?|unpack_archive")
_WRITES = re.compile(r"to_(csv|excel|json|parquet|pickle|feather|hdf|file)|(write|save|dump)\w*")
# As Python, Polars and NumPy say it.
_NOT_FOUND = re.compile(
    r"No such file or directory(?:: '(.+?)'| \(os error 2\): (.+))"
    r"|FileNotFoundError: (.+) not found"
)


class MissingFiles:
    def __init__(self, folder: Path, cells: Sequence[Cell]) -> None:
        """`cells` are the inherited ones, before any has run."""
        self._folder = folder
        self._sources = {cell["id"]: cell["source"] for cell in cells}
        self._missing: set[Path] = set()
        #: Those that the notebook's own code writes, as it does an intermediate result.
        self._explained: set[Path] = set()
        self._by_agent: set[Path] = set()
        code = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
        written = {name for source in code for name in _files_in(source, _WRITES)}
        for name in {name for source in code for name in _files_in(source, READS)} - written:
            self._note_missing(name)

    def present(self) -> set[Path]:
        return {path for path in self._missing if os.path.isfile(path)}

    def after_cell(self, cell: Cell, error: str, made: set[Path]) -> None:
        """`made` are the files that the cell has just written."""
        if found := _NOT_FOUND.search(error):
            self._note_missing(found[1] or found[2] or found[3])
        before, now = self._sources.get(cell["id"]), cell["source"]
        if before == now or (before and 0 < _writes(now) <= _writes(before)):
            self._explained |= made

    def after_steps(self, sources: Sequence[str], made: set[Path]) -> None:
        """The agent's own steps have `made` these files."""
        if any(_calls(source, _UNPACKS) for source in sources) and not any(map(_writes, sources)):
            self._explained |= made | self.present()  # They come from the user's own archive.
        self._by_agent |= made

    def note_reads(self, source: str) -> None:
        """A cell may have been pointed at a file that the agent made under another name."""
        paths = (os.path.realpath(self._folder / name) for name in _files_in(source, READS))
        self._missing |= self._by_agent.intersection(map(Path, paths))

    def made_up(self) -> list[Path]:
        return sorted(self.present() - self._explained)

    def _note_missing(self, name: str) -> None:
        with suppress(OSError, ValueError):  # A text that is no file's name.
            if not os.path.lexists(path := os.path.realpath(self._folder / name)):
                self._missing.add(Path(path))


def set_aside(path: Path) -> Path:
    """Or the old notebook would read it too. It is not deleted, as it may be a real file, moved."""
    names = numbered_names(f"{path.name}.made-by-agent")
    return path.rename(next(new for new in map(path.with_name, names) if not new.exists()))


def _calls(source: str, names: re.Pattern[str]) -> list[ast.Call]:
    return [c for c in find_all(parse_cell(source), ast.Call) if names.fullmatch(called_name(c))]


def _writes(source: str) -> int:
    return len(_calls(source, _WRITES))


def _files_in(source: str, names: re.Pattern[str]) -> Iterator[str]:
    for call in _calls(source, names):
        yield from (v for one in call.args[:1] for v in constants_in(one) if isinstance(v, str))
