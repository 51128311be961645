"""What the source check has found so far in a cell."""

import glob
import os
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from ...agent.effects import Effect
from ...code import sql
from .databases import Database, database_of
from .places import HOLE, Places, entry, fetching, is_within, reading
from .values import Live, Named, new_temporary

MAX_MATCHES = 1000
MAX_SCRIPT_CHARACTERS = 200_000


@dataclass(frozen=True)
class Finding:
    effect: Effect
    #: If the cell fails before this line, the effect didn't happen.
    line: int
    #: Whether the audit hook will see it happen.
    is_audited: bool
    #: False where the hook, which knows the real target, would ask a better question or none.
    is_sure: bool


@dataclass
class Findings:
    places: Places
    folder: str
    sightings: list[Finding] = field(default_factory=list)
    #: Changes to temporary tables and to databases in memory, with their lines.
    quiet_changes: list[tuple[str, int]] = field(default_factory=list)
    #: Patterns for the files that are written out of the hook's sight.
    unaudited_files: list[str] = field(default_factory=list)
    #: The files and tables that the cell makes.
    made: set[str] = field(default_factory=set)
    #: The first lines of loops, which stand for all the lines inside.
    loops: set[int] = field(default_factory=set)
    last_connection: Any = None
    #: The cell has joined a file to some database, which may have been in memory until then.
    has_attached: bool = False
    line: int = 0
    is_conditional: bool = False
    is_repeated: bool = False

    def __contains__(self, name: object) -> bool:
        """Whether the cell, or the run before it, makes this file or table."""
        return name in self.made or name in self.places.made

    def add(self, *effects: Effect, audited: bool = True, sure: bool = True) -> None:
        sure = sure and not self.is_conditional
        self.sightings += [Finding(effect, self.line, audited, sure) for effect in effects]

    def path(self, value: Any) -> str | None:
        if not isinstance(value, str) or "\0" in value:
            return None
        if value.startswith(HOLE) and (os.sep in value or not value.strip(HOLE)):
            return None  # Its folder could be any. A bare `f"{name}.csv"` is taken to be here.
        return os.path.join(self.folder, os.path.expanduser(value.removeprefix("file://")))

    def script(self, value: Any) -> str | None:
        """The code in a file that the cell runs."""
        if (path := self.path(value)) and os.path.isfile(path):  # Reading a pipe would wait.
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read(MAX_SCRIPT_CHARACTERS)
        return None

    def fetch(self, value: Any, audited: bool = False) -> bool:
        effect = fetching(value) if isinstance(value, str) else None
        if effect:
            self.add(effect, audited=audited, sure=bool(effect.target))
        return bool(effect)

    def read(self, value: Any, audited: bool = True) -> None:
        for one in value if isinstance(value, list) else [value]:
            if not self.fetch(one, audited) and (path := self.path(one)):
                found = [effect for effect in reading(path) if effect.target not in self]
                self.add(*found, audited=audited, sure=os.path.exists(path))

    def write(self, value: Any, audited: bool = True, sure: bool = True) -> None:
        is_buffer = isinstance(value, Named) and value.package in ("io", "sys", "gzip", "pyarrow")
        if is_buffer or isinstance(value, Live):
            return
        if self.fetch(value, audited):
            self.add(Effect("outside", value.partition("?")[0].rpartition("@")[2]), audited=False)
            return
        path = self.path(value)
        if path is None:
            self.add(Effect("overwrite"), audited=audited, sure=False)
        elif not is_within(path, new_temporary()):
            self._write(os.path.realpath(path), audited, sure)

    def _write(self, path: str, audited: bool, sure: bool) -> None:
        if not audited:
            self.unaudited_files.append(path)
        effects = self.places.writing(path)
        if HOLE in path:
            matched = [effect for name in matches(path) for effect in self.places.writing(name)]
            effects += [effect for effect in matched if effect.kind == "overwrite"]
            if not audited and any(effect.kind == "overwrite" for effect in effects):
                # Which of them it will write, if any, can't be told.
                effects = [e for e in effects if e.kind != "overwrite"] + [Effect("overwrite")]
            sure = False
        elif not os.path.lexists(path):
            self.made.add(path)
        self.add(*effects, audited=audited, sure=sure)

    def make_folder(self, value: Any) -> None:
        if (path := self.path(value)) and not os.path.exists(path):
            self.write(value, sure=False)

    def delete(self, value: Any, audited: bool = True) -> None:
        path = self.path(value)
        if path and is_within(path, new_temporary()):
            return
        if path is None or HOLE in path:
            if not (path and self.places.is_made(entry(path))):
                # One question for a loop, and not one for each of its files.
                self.add(Effect("delete"), audited=audited, sure=self.is_repeated)
        elif (path := entry(path)) not in self.made and not self.places.is_made(path):
            self.add(Effect("delete", path), audited=audited, sure=os.path.lexists(path))

    def copy(self, source: Any, destination: Any, into_folder: bool) -> None:
        path = self.path(destination)
        if into_folder and path and (os.path.isdir(path) or path.endswith(os.sep)):
            name = os.path.basename(source) if isinstance(source, str) else HOLE
            destination = os.path.join(path, name)
        self.write(destination, sure=os.path.realpath(path or ".") not in self.made)

    def run_sql(self, script: str, connection: Any) -> None:
        for text, tokens in sql.statements(script):
            for source in sql.sources(tokens):
                self.read(source, audited=False)
            if destination := sql.copied_to(tokens):
                self.write(destination, audited=tokens[0] != "vacuum")
            elif tokens[0] == "install" or tokens[:2] == ["force", "install"]:
                self.add(Effect("install", text), audited=False)
            elif tokens[0] == "attach":
                self.has_attached |= not ("read_only" in tokens or "':memory:'" in tokens)
            elif change := sql.change_of(text, tokens):
                self.change(change, connection)

    def change(self, change: sql.Change, connection: Any) -> None:
        if isinstance(connection, Live):
            connection = database_of(connection.value)
        database = connection if isinstance(connection, Database) else Database()
        database.in_memory &= not self.has_attached
        if database.needs_approval(change, self):
            self.add(Effect("sql", change.text), audited=False)
        else:
            self.quiet_changes.append((change.text, self.line))
        self.made.update(database.marks(change))


def matches(pattern: str) -> list[str]:
    if HOLE not in pattern:
        return [pattern]
    wild = glob.escape(pattern).replace(HOLE, "*")
    return list(islice(glob.iglob(wild), MAX_MATCHES))
