"""The appendix on method. It says only what the notebook, its files or a fresh run show."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

from ....base.metadata import Cell
from ....base.secrets import is_secret
from ....base.text import counted
from ....code.dataflow.graph import Graph
from ....code.source import parse_cell
from ....notebook.parameters import DEFAULTS_TAG, INJECTED_TAG
from ..record import Origin, Record, Verdict, tally
from .answers import Selection, has_tag

MAX_LISTED_FILES = 12
#: A copy or a checkout writes the data about as late as the notebook, which is no change.
COPYING_SECONDS = 60


@dataclass(frozen=True)
class Provenance:
    origin: Origin
    #: The export's record.
    record: Record
    #: Empty unless the cells were run again.
    verdicts: list[Verdict]
    #: The Python code of the export.
    cells: Sequence[Cell]

    @cached_property
    def _named(self) -> list[str]:
        """The files that the code reads and has not written. A `*` is an unknown part."""
        graph = Graph(self.cells)
        read: set[str] = set()
        written: set[str] = set()
        for traits in map(graph.traits, graph.ids):
            read |= traits.files_read - written
            written |= traits.files_written
        return sorted(name for name in read if Path(name).suffix and "://" not in name)

    @property
    def patterns(self) -> list[str]:
        """Only a fresh run can tell which of the files that fit these were read."""
        is_known = self.record["verified"]
        return [] if is_known else [name for name in self._named if "*" in name]

    @cached_property
    def _paths(self) -> dict[Path, int | None]:
        """Each file that was read, with its size if it is there."""
        sizes = {self._path(entry["path"]): entry["bytes"] for entry in self.record["files"]}
        if self.record["verified"]:
            return sizes
        paths = (self._path(name) for name in self._named if "*" not in name)
        return {path: sizes.get(path) for path in paths}

    def _path(self, name: str) -> Path:
        return Path(os.path.normpath(self.origin.folder / os.path.expanduser(name)))

    @property
    def files(self) -> dict[str, int | None]:
        return {self._name_of(path): size for path, size in self._paths.items()}

    @property
    def changed_files(self) -> list[str]:
        if self.record["verified"]:
            return []
        return [self._name_of(path) for path in self._paths if self._has_changed(path)]

    def _has_changed(self, path: Path) -> bool:
        origin = self.origin
        if not origin.has_changed(path):
            return False
        later = (origin.saved_at or 0) + COPYING_SECONDS
        return bool(origin.recorded(path)) or path.stat().st_mtime > later

    def _name_of(self, path: Path) -> str:
        """The reader has no use for the folders of the author's machine."""
        folder = self.origin.folder
        return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else path.name


def day(when: date) -> str:
    return f"{when.day} {when:%B %Y}"


def method(selection: Selection, provenance: Provenance) -> Iterator[tuple[str, str]]:
    """Each paragraph, with its label."""
    yield "Data", " ".join(_data(provenance))
    if parameters := _parameters(provenance.cells):
        yield "Parameters", f"{parameters}."
    if when := _when(selection.cells, provenance.origin):
        yield "When", when
    if models := [entry["model"] for entry in provenance.record["models"]]:
        yield "Authorship", f"Written with the help of AI ({', '.join(models)})."
    if selection.answers:
        yield "Numbers", " ".join(_numbers(selection))
    yield "Repeatability", _repeatability(provenance)
    if count := len(selection.superseded):
        yield "Left out", f"{counted(count, 'earlier answer')}, marked as superseded."


def _data(provenance: Provenance) -> Iterator[str]:
    described = [
        name if size is None else f"{name} ({counted(size, 'byte')})"
        for name, size in provenance.files.items()
    ]
    described += [f"files named like {Path(name).name}" for name in provenance.patterns]
    if (more := len(described) - MAX_LISTED_FILES) > 0:
        described[MAX_LISTED_FILES:] = [f"and {more:,} more"]
    if described:
        yield f"The notebook behind this report reads {', '.join(described)}."
        yield "Databases and web sources, if there are any, are not listed."
    else:
        yield "No data file was identified. The data may be from a database, the web or a package."


def _parameters(cells: Sequence[Cell]) -> str:
    """The plain values among them. Text with a slash is a path or an address."""
    values: dict[str, object] = {}
    for cell in cells:
        is_wanted = has_tag(cell, DEFAULTS_TAG) or has_tag(cell, INJECTED_TAG)
        tree = parse_cell(cell["source"]) if cell["cell_type"] == "code" else None
        for statement in tree.body if tree else ():
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    values[name] = None  # What another cell sets again is no longer the parameter.
                    with suppress(ValueError, TypeError):
                        values[name] = ast.literal_eval(value) if is_wanted else None
    texts = {name: str(value) for name, value in values.items() if value is not None}
    return "; ".join(
        f"{name.replace('_', ' ')}: {text}"
        for name, text in texts.items()
        if re.fullmatch(r"[^/\\\n]{1,60}", text) and not is_secret(name, text)
    )


def _when(cells: Sequence[Cell], origin: Origin) -> str:
    """Jupyter stores when a cell ran only if it is set up to."""
    ran = [cell for cell in cells if cell.get("outputs")]
    days = set()
    with suppress(KeyError, TypeError, ValueError):
        stamps = [cell["metadata"]["execution"]["iopub.status.idle"] for cell in ran]
        days = {datetime.fromisoformat(stamp).astimezone().date() for stamp in stamps}
    if len(days) > 1:
        return f"The analysis ran between {day(min(days))} and {day(max(days))}."
    if days:
        return f"The analysis ran on {day(min(days))}."
    if origin.saved_at:
        saved = day(date.fromtimestamp(origin.saved_at))
        return f"The results are those of a notebook that was saved on {saved}."
    return ""


def _numbers(selection: Selection) -> Iterator[str]:
    answers = selection.answers
    sound = [
        answer
        for answer in answers
        if answer.has_record and not (answer.is_stale or answer.was_edited or answer.lacks_outputs)
    ]
    traced = {text for answer in sound for text, _ in answer.links}
    traced |= {str(entry.get("text")) for answer in sound for entry in answer.entries("described")}
    untraced = {number for answer in answers for number in answer.untraced}
    if traced:
        yield f"Traced to a computed result: {counted(len(traced), 'number')} in the text."
    if untraced:
        yield f"Not traced, and marked so: {counted(len(untraced), 'number')}."
    if doubtful := len(answers) - len(sound):
        yield f"The numbers of {counted(doubtful, 'answer')} can't be confirmed from the notebook."
    if traced:
        yield "Tracing shows that a number was computed, and not that the method was right."
    yield "Dates, names and numbers in words may not be traced. Tables may be rounded."


def _repeatability(provenance: Provenance) -> str:
    if not provenance.verdicts:
        return "The analysis was not run again for this report."
    if provenance.record["verified"]:
        return "The analysis was run again from the start for this report, with the same results."
    return f"Run again, the analysis did not repeat its results ({tally(provenance.verdicts)})."
