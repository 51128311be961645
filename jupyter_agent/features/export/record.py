"""The record that an export stores (versions, data files, models), and the report for the user.

See docs/export.md.
"""

import glob
import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import indent
from typing import Any, Literal

from nbformat.v4 import new_markdown_cell

from ...base.metadata import KEY, Cell
from ...base.text import counted
from ...code.dataflow.graph import Graph
from .plain import RECORD_TAG

Status = Literal["same", "different", "failed", "not run"]

VERSION = 1
_MAX_LISTED_FILES = 12

Record = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    cell_id: str
    #: The cell's place in the input, from 1.
    number: int
    status: Status
    #: The diff, the error, or why it wasn't run.
    detail: str = ""
    #: The likeliest first.
    causes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [self.detail, *(f"Likely cause: {cause}" for cause in self.causes)]
        heading = f"Cell {self.number} ({self.cell_id}): {self.status}"
        return "\n".join([heading, *(indent(line, "    ") for line in lines if line)])


@dataclass(frozen=True)
class ExportReport:
    output: str
    #: False if it was verified, and some cell was not the same.
    ok: bool
    verified: bool
    #: The ids of the code cells that pruning dropped.
    dropped: list[str]
    #: Pruning changed a result, so the whole notebook was exported.
    fell_back: bool
    warnings: list[str]
    verdicts: list[Verdict]
    #: For a report: what it has, and what was left out.
    contents: str = ""

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in asdict(self).items() if name != "contents"}
        return fields | {"text": self.text()}

    def text(self, *, with_warnings: bool = True) -> str:
        lines = [f"Warning: {warning}" for warning in self.warnings if with_warnings]
        lines += map(str, self.verdicts)
        if self.fell_back:
            lines.append("Pruning changed a result, so the whole notebook was exported.")
        elif self.dropped:
            lines.append(f"Pruning dropped {len(self.dropped):,} of the code cells.")
        if self.contents:
            lines.append(self.contents)
        if self.verified:
            lines.append(f"{'Verified' if self.ok else 'Not verified'}: {tally(self.verdicts)}.")
        return "\n".join([*lines, f"Saved {self.output}"])

    def __str__(self) -> str:
        return self.text()


def tally(verdicts: list[Verdict]) -> str:
    counts = Counter(verdict.status for verdict in verdicts)
    return ", ".join(f"{count:,} {status}" for status, count in counts.items()) or "no code to run"


def earlier_record(metadata: dict[str, Any]) -> Record:
    """The record of an export that is exported again, as far as it can be read."""
    ours = metadata.get(KEY)
    record = ours.get("export") if isinstance(ours, dict) else None
    if not isinstance(record, dict) or record.get("version") != VERSION:
        return {"files": [], "models": []}

    def entries(name: str, **types: type) -> list[Record]:
        found = record.get(name)
        return [
            entry
            for entry in (found if isinstance(found, list) else ())
            if isinstance(entry, dict)
            and all(isinstance(entry.get(key), kind) for key, kind in types.items())
        ]

    return {
        "files": entries("files", path=str, sha256=str, bytes=int),
        "models": entries("models", model=str, cells=list, edited=list),
    }


@dataclass
class Origin:
    """Where the input came from, and what is known of its files when it was run."""

    folder: Path
    earlier: Record
    #: When the input was last written, if it is a file.
    saved_at: float | None
    _entries: dict[Path, Record | None] = field(default_factory=dict)

    def entry(self, path: Path) -> Record | None:
        if path not in self._entries:
            try:
                with path.open("rb") as file:
                    checksum, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
                name = name_of(path, self.folder)
                self._entries[path] = {"path": name, "sha256": checksum, "bytes": size}
            except OSError:
                self._entries[path] = None
        return self._entries[path]

    def recorded(self, path: Path) -> Record | None:
        name = name_of(path, self.folder)
        return next((entry for entry in self.earlier["files"] if entry["path"] == name), None)

    def has_changed(self, path: Path) -> str | None:
        """How we know that the file changed. Empty if it didn't, and None if we can't know."""
        if recorded := self.recorded(path):
            is_same = (self.entry(path) or {}).get("sha256") == recorded["sha256"]
            return "" if is_same else "no longer has the checksum that was recorded"
        if self.saved_at and path.exists() and path.stat().st_mtime > self.saved_at:
            return "was modified after the notebook was saved"
        return None


def name_of(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def files_named(graph: Graph, cell_ids: Iterable[str], folder: Path) -> set[Path]:
    """The files that these cells' code reads, except those that a cell above has written."""
    wanted = set(cell_ids)
    written: set[str] = set()
    found: set[Path] = set()
    for cell_id in graph.ids:
        traits = graph.traits(cell_id)
        for name in traits.files_read - written if cell_id in wanted else ():
            path = os.path.normpath(folder / os.path.expanduser(name))
            pattern = "*".join(map(glob.escape, path.split("*")))
            # A name of which too little is known would match files that were never read.
            if "*" not in name or (Path(name).suffix and not re.match(r"\*[^.]|\*$", name)):
                found.update(filter(Path.is_file, map(Path, glob.glob(pattern))))
        written |= traits.files_written
    return found


def file_entries(paths: set[Path], origin: Origin, *, verified: bool) -> list[Record]:
    """A checksum from an earlier export belongs to the outputs, until a run shows otherwise."""
    if not verified:
        paths = paths | {origin.folder / entry["path"] for entry in origin.earlier["files"]}
    found = (
        (not verified and origin.recorded(path)) or origin.entry(path) for path in sorted(paths)
    )
    return [entry for entry in found if entry]


def model_entries(
    cells: list[Cell], authors: dict[str, tuple[str, bool]], earlier: Record
) -> list[Record]:
    authors = dict(authors)
    for entry in earlier["models"]:
        for cell_id in map(str, entry["cells"]):
            is_edited = cell_id in entry["edited"] or authors.get(cell_id, ("", False))[1]
            authors[cell_id] = entry["model"], is_edited
    entries: dict[str, Record] = {}
    for cell_id in (cell["id"] for cell in cells if cell["id"] in authors):
        model, is_edited = authors[cell_id]
        entry = entries.setdefault(model, {"model": model, "cells": [], "edited": []})
        entry["cells"].append(cell_id)
        if is_edited:
            entry["edited"].append(cell_id)
    return list(entries.values())


def closing_cell(record: Record, cells: list[Cell], verdicts: list[Verdict] | None) -> Cell:
    lines = ["---", "", "**About this notebook**", "", *_facts(record, cells, verdicts)]
    cell: Cell = new_markdown_cell("\n".join(lines), metadata={"tags": [RECORD_TAG]})
    taken = {other["id"] for other in cells}
    cell["id"] = RECORD_TAG if RECORD_TAG not in taken else cell["id"]
    return cell


def _facts(record: Record, cells: list[Cell], verdicts: list[Verdict] | None) -> Iterator[str]:
    if not verdicts:
        yield "- It was not run again for this export."
    else:
        is_same = record["verified"]
        outcome = "gave the same outputs" if is_same else "did **not** repeat its outputs"
        yield f"- Run again in a fresh kernel, it {outcome} (cells: {tally(verdicts)})."
    if record["python"]:
        packages = (f"{name} {number}" for name, number in record["packages"].items() if number)
        listed = ", ".join([f"Python {record['python']}", *packages])
        if record["versions_of"] == "kernel":
            yield f"- That kernel had {listed}."
        else:
            yield f"- It was exported with {listed}; it may have been run with other versions."
    for entry in record["files"][:_MAX_LISTED_FILES]:
        checksum = _code(entry["sha256"][:16])
        yield f"- Data: {_code(entry['path'])}, {entry['bytes']:,} bytes, SHA-256 {checksum}…"
    if (more := len(record["files"]) - _MAX_LISTED_FILES) > 0:
        yield f"- Data: {counted(more, 'more file')}."
    places = {cell["id"]: place for place, cell in enumerate(cells, 1)}
    for entry in record["models"]:
        edited = f" Edited since: {_ranges(places, entry['edited'])}." if entry["edited"] else ""
        which = _ranges(places, entry["cells"])
        yield f"- Written by {_code(entry['model'])}: {which}, counting from the top.{edited}"


def _code(text: str) -> str:
    return "`" + " ".join(text.replace("`", "'").split()) + "`"


def _ranges(places: dict[str, int], cell_ids: list[str]) -> str:
    spans: list[list[int]] = []
    for place in (places[cell_id] for cell_id in cell_ids):
        if spans and spans[-1][1] == place - 1:
            spans[-1][1] = place
        else:
            spans.append([place, place])
    listed = ", ".join(str(a) if a == b else f"{a}–{b}" for a, b in spans)
    return f"cells {listed}" if len(cell_ids) > 1 else f"cell {listed}"
