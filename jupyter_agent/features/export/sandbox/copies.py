"""A mirror that is made of copies, for Windows, where making a link needs a privilege.

The working folder is copied at the start, up to a limit, for readers that we can't redirect. Any
other file is read where it is, and is copied before it is written to.
"""

from __future__ import annotations

import os
import shutil
from collections import deque
from contextlib import suppress
from typing import Any

from .mirror import Mirror, is_within

_MAX_COPIED_ENTRIES = 5000
_MAX_COPIED_BYTES = 500_000_000
_SHARES = "UNC"


def below_root(real: str, paths: Any = os.path) -> str:
    r"""`C:\a` becomes `C\a`, and `\\host\share\a` becomes `UNC\host\share\a`."""
    drive, rest = paths.splitdrive(real)
    if drive.startswith(("\\\\?\\", "\\\\.\\")):  # The long form of either.
        drive = drive[4:]
    elif drive.startswith("\\\\"):
        drive = _SHARES + drive[1:]
    return str(drive.rstrip(":") + rest).strip(paths.sep)


def from_below_root(relative: str, paths: Any = os.path) -> str:
    if paths.sep == "/":
        return f"/{relative}"
    drive, _, rest = relative.partition("\\")
    return f"\\\\{rest}" if drive == _SHARES else f"{drive}:\\{rest}"


class CopyMirror(Mirror):
    def __init__(self, scratch: str, folder: str) -> None:
        super().__init__(scratch, folder)
        #: The real paths that have been copied. One that the mirror now lacks was deleted.
        self._copied: set[str] = set()
        self.working_folder = self._copy(folder)
        self._copy_below(folder)

    def real(self, path: str) -> str:
        path = os.path.abspath(path)
        return from_below_root(path[len(self.root) + 1 :]) if is_within(path, self.root) else path

    def for_writing(self, path: str, *, entry_only: bool = False, emptied: bool = False) -> str:
        if self.is_free(path):
            return path
        with self:
            parent, name = os.path.split(self.real(path))
            real = os.path.join(self._target(parent), name) if entry_only else self._target(path)
            if self.is_free(real):
                return real
            inside = self._copy(real, emptied)
            if not os.path.isdir(inside):
                self.changed |= {real, self.real(path)}
            elif not entry_only:  # It may be moved, or become the working folder.
                self._copy_below(real)
        return path if os.path.abspath(path) == inside else inside

    def for_reading(self, path: str) -> str:
        if self.is_free(path):
            return path
        with self:
            real = self._target(path)
            inside = self._inside(real)
            has_copy = os.path.lexists(inside)
            if is_within(os.path.abspath(path), self.root):
                if not has_copy and not self._is_replaced(real):
                    return real
                return path if os.path.lexists(path) else inside
            if has_copy and os.path.isdir(real) and os.path.isdir(inside):
                return path  # `entries` adds what is new in it.
            is_untouched = has_copy and real not in self.changed and os.path.isfile(real)
            return inside if (has_copy or self._is_replaced(real)) and not is_untouched else path

    def entries(self, list_folder: Any, path: Any) -> list[Any] | None:
        text = os.fsdecode(path)
        with self:
            real = self._target(text)
            inside = self._inside(real)
            if self.is_free(text) or not (os.path.isdir(inside) and os.path.isdir(real)):
                return None
            is_inside = is_within(os.path.abspath(text), self.root)
            copies = {_name(one): one for one in list_folder(path if is_inside else inside)}
            for one in list_folder(real if is_inside else path):
                original = os.path.join(real, _name(one))
                if _name(one) not in copies:
                    if not self._is_replaced(original):
                        copies[_name(one)] = one
                elif not is_inside and original not in self.changed:
                    copies[_name(one)] = one
            return list(copies.values())

    def _target(self, path: str) -> str:
        """The real path, after the notebook's links and then the user's."""
        return self.real(os.path.realpath(self.real(os.path.realpath(path))))

    def _inside(self, real: str) -> str:
        return os.path.normpath(os.path.join(self.root, below_root(real)))

    def _is_replaced(self, real: str) -> bool:
        """Whether the mirror alone decides if this path exists."""
        if os.path.normcase(real) in self._copied:
            return True
        parent = os.path.dirname(real)
        if parent == real or os.path.isdir(self._inside(parent)):
            return False
        return self._is_replaced(parent)

    def _copy(self, real: str, emptied: bool = False) -> str:
        """Copies a file, or makes a folder, with the folders above it. Returns its new path."""
        inside, parent = self._inside(real), os.path.dirname(real)
        if os.path.lexists(inside) or self._is_replaced(real):
            return inside
        if parent != real:
            self._copy(parent)
        if os.path.isdir(real):
            os.makedirs(inside)
        elif os.path.isfile(real) and emptied:
            open(inside, "wb").close()
        elif os.path.isfile(real):
            # In one step, because half a copy would be read as if it were the file.
            draft = os.path.join(self.scratch, f"{os.getpid()}.part")
            shutil.copy2(real, draft)
            os.replace(draft, inside)
        self._copied.add(os.path.normcase(real))
        return inside

    def _copy_below(self, top: str) -> None:
        waiting, entries, room = deque([top]), _MAX_COPIED_ENTRIES, _MAX_COPIED_BYTES
        while waiting and entries > 0:
            folder = waiting.popleft()
            names = []
            with suppress(OSError):
                names = sorted(os.listdir(folder))[:entries]
            entries -= len(names)
            for name in names:
                real = os.path.join(folder, name)
                if name.startswith(".") or self.is_free(real) or os.path.realpath(real) != real:
                    continue
                with suppress(OSError):  # Such as a workbook that Excel has locked.
                    if os.path.isdir(real):
                        self._copy(real)
                        waiting.append(real)
                    elif (size := os.path.getsize(real)) <= room:
                        self._copy(real)
                        room -= size


def _name(entry: Any) -> str:
    return str(getattr(entry, "name", entry))
