"""One edit of a file, which can be undone while the file is as the edit left it."""

import difflib
import importlib
import os
import re
import shutil
from contextlib import suppress
from importlib.util import cache_from_source
from itertools import takewhile
from pathlib import Path

from ...agent.actions import UndoableAction
from ...base.files import atomic_write
from ...base.secrets import masked
from ...safety.guard.places import reading
from .modules import Kernel, ModuleSnapshot
from .text import EditError, Text, lines_of

MAX_EDITED_BYTES = 5_000_000

CONTEXT_LINES = 2
#: Past this, difflib may take minutes, and the lines are shown as all removed and all added.
MAX_COMPARED_LINES = 2000
MAX_WIDTH = 200
_UNPRINTABLE = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def read_whole(path: Path) -> bytes | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    if not path.is_file():
        raise EditError("It is not a regular file.")
    with path.open("rb") as file:
        data = file.read(MAX_EDITED_BYTES + 1)
    if len(data) > MAX_EDITED_BYTES:
        raise EditError(
            f"It is over {MAX_EDITED_BYTES // 1_000_000} MB, too large to edit and undo. "
            "Write a changed copy with code."
        )
    return data


def write_whole(path: Path, data: bytes | None) -> None:
    """With None, removes the file. An error leaves it as it was."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise EditError("It is read-only.")  # Moving another file onto it would succeed.
    if data is None:
        path.unlink()
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(data)
    if path.suffix == ".py":
        # Python trusts its compiled copy if the size and the second are the same.
        with suppress(OSError):
            os.remove(cache_from_source(str(path)))
        importlib.invalidate_caches()


class Change(UndoableAction):
    """`before` or `after` is None where there is no file. `reverts` is the edit that it undoes."""

    def __init__(
        self,
        path: Path,
        before: bytes | None,
        after: bytes | None,
        kernel: Kernel,
        reverts: "Change | None" = None,
    ) -> None:
        self.path, self.before, self.after, self.reverts = path, before, after, reverts
        self.subject = str(path)
        self.is_applied = False
        is_inside = path.is_relative_to(here := Path.cwd())
        self.name = printable(str(path.relative_to(here) if is_inside else path))
        self._kernel, self._outcome = kernel, ""
        self._new_folders = [*takewhile(lambda folder: not folder.exists(), path.parents)]

    def make(self) -> None:
        self._snapshot = ModuleSnapshot(self.path)
        self._write(self.before, self.after)
        self._set_applied(is_applied=True)

    def take_back(self) -> bool:
        snapshot = ModuleSnapshot(self.path)
        try:
            self._write(self.after, self.before)
        except EditError:
            self._outcome = f"Not restored, because of changes made since: the file {self.name}."
            return False
        except OSError as error:
            self._outcome = f"Not restored: the file {self.name} ({error.strerror})."
            return False
        self._set_applied(is_applied=False)
        self._outcome = f"{'Removed' if self.before is None else 'Restored'} the file {self.name}."
        if failed := self._snapshot.restore(self._kernel):
            self._outcome += f" {', '.join(failed)} could not be loaded again."
        self._snapshot = snapshot
        return True

    def redo(self) -> None:
        with suppress(EditError, OSError):
            snapshot = self._snapshot
            self.make()
            snapshot.restore(self._kernel)

    def outcome(self) -> str:
        return self._outcome

    def diff(self) -> list[str]:
        if reading(str(self.path)):
            return ["(It holds credentials, so its lines are not shown.)"]
        old, new = (self._lines(data) for data in (self.before, self.after))
        lines = (printable(masked(line[: MAX_WIDTH * 10])) for line in _diff(old, new))
        return [f"{line[:MAX_WIDTH]}…" if len(line) > MAX_WIDTH else line for line in lines]

    def _lines(self, data: bytes | None) -> list[str]:
        return [line.rstrip("\r\n") for line in lines_of(Text.of(data or b"", self.name).body)]

    def _set_applied(self, *, is_applied: bool) -> None:
        self.is_applied = is_applied
        if self.reverts:
            self.reverts.is_applied = not is_applied

    def _write(self, expected: bytes | None, data: bytes | None) -> None:
        if self.path.resolve() != self.path or read_whole(self.path) != expected:
            raise EditError("It has changed since. View it again.")
        write_whole(self.path, data)
        if data is None:
            for folder in (self.reverts or self)._new_folders:
                with suppress(OSError):
                    if [entry.name for entry in folder.iterdir()] == ["__pycache__"]:
                        shutil.rmtree(folder / "__pycache__")
                    folder.rmdir()


def printable(text: str) -> str:
    """Replace the characters that could end a line, and with it a comment."""
    return _UNPRINTABLE.sub("\ufffd", text).replace("\n", "\ufffd")


def _diff(old: list[str], new: list[str]) -> list[str]:
    start = _common_length(old, new)
    end = _common_length(old[start:][::-1], new[start:][::-1])
    start, end = max(start - CONTEXT_LINES, 0), max(end - CONTEXT_LINES, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if len(old) + len(new) > MAX_COMPARED_LINES:
        some = MAX_COMPARED_LINES // 2
        removed, added = (f"-{line}" for line in old[:some]), (f"+{line}" for line in new[:some])
        return [f"@@ line {start + 1}", *removed, *added]
    lines = [*difflib.unified_diff(old, new, lineterm="", n=CONTEXT_LINES)][2:]
    return [
        f"@@ line {start + max(int(place[1]), 1)}"
        if (place := re.match(r"@@ \S+ \+(\d+)", line))
        else line
        for line in lines
    ]


def _common_length(one: list[str], other: list[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(one), len(other)))
