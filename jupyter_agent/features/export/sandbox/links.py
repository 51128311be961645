"""A mirror that is made of links.

At first each file and folder is a stand-in: a link to the real one. Before a write, the
folders on the way become real folders of links, and the file itself becomes a copy.
"""

from __future__ import annotations

import os
import shutil
from collections import deque
from contextlib import suppress

from .mirror import Mirror, is_within

#: How a stand-in's target starts, to distinguish it from the user's and the notebook's links.
_STAND_IN = "/./"
#: Walking a tree follows no link, so the working folder's own folders are made real, up to this.
_MAX_UNFOLDED_ENTRIES = 5000
_MAX_LINK_DEPTH = 40


class LinkMirror(Mirror):
    def __init__(self, scratch: str, folder: str) -> None:
        super().__init__(scratch, folder)
        self._changed_folders: set[str] = set()
        os.symlink(_STAND_IN, self.root)
        self.working_folder = self._own(folder)
        self._unfold_below(self.working_folder)

    def real(self, path: str) -> str:
        path = os.path.abspath(path)
        return (path[len(self.root) :] or "/") if is_within(path, self.root) else path

    def for_writing(self, path: str, *, entry_only: bool = False, emptied: bool = False) -> str:
        if self.is_free(path):
            return path
        with self:
            real = self.real(path)
            parent, name = os.path.split(real)
            inside = (
                os.path.join(self._own(parent), name) if entry_only else self._own(real, emptied)
            )
            if not (os.path.isdir(real) and os.path.isdir(inside)) or not entry_only:
                self.changed |= {real, self.real(inside)}
            self._changed_folders.add(parent)
        return inside if os.path.isabs(path) else path

    def for_reading(self, path: str) -> str:
        """An absolute path leads to the mirror once the notebook has changed what is there."""
        if not self._changed_folders or not os.path.isabs(path) or is_within(path, self.scratch):
            return path
        real = above = os.path.normpath(path)
        while above not in self.changed and above != os.path.dirname(above):
            above = os.path.dirname(above)
        if above not in self.changed and real not in self._changed_folders:
            return path
        with self:
            is_untouched = os.path.realpath(self.root + real) == os.path.realpath(real)
        return path if is_untouched else self.root + path

    def _own(self, real: str, emptied: bool = False, depth: int = 0) -> str:
        """The path in the mirror, with no stand-in left on the way or at its end."""
        if depth > _MAX_LINK_DEPTH:
            raise OSError(f"Too many levels of symbolic links: {real}")
        here, parts = self.root, [part for part in real.split("/") if part]
        for count, part in enumerate(["", *parts]):
            here = os.path.join(here, part) if part else here
            is_emptied = emptied and count == len(parts)
            if self._stands_in(here):
                self._replace(here, is_emptied)
            if os.path.islink(here):  # The user's own link must lead to the mirror too.
                target = self.real(os.path.join(os.path.dirname(here), os.readlink(here)))
                if self.is_free(target):
                    return os.path.join(target, *parts[count:])
                owned = self._own(target, is_emptied, depth + 1)
                os.unlink(here)
                os.symlink(owned, here)
                here = owned
        return here

    def _stands_in(self, path: str) -> bool:
        return os.path.islink(path) and os.readlink(path).startswith(_STAND_IN)

    def _replace(self, stand_in: str, emptied: bool) -> None:
        source = "/" + os.readlink(stand_in)[len(_STAND_IN) :]
        if os.path.islink(source):
            os.unlink(stand_in)
            os.symlink(os.path.realpath(source), stand_in)
        elif os.path.isdir(source):
            os.unlink(stand_in)
            os.mkdir(stand_in)
            with suppress(PermissionError):
                for name in os.listdir(source):
                    real = os.path.join(source, name)
                    if real != self.scratch:
                        os.symlink(_STAND_IN + real[1:], os.path.join(stand_in, name))
        else:
            os.unlink(stand_in)
            if os.path.isfile(source) and emptied:
                open(stand_in, "wb").close()
            elif os.path.isfile(source):
                shutil.copy2(source, stand_in)

    def _unfold_below(self, top: str) -> None:
        waiting, room = deque([top]), _MAX_UNFOLDED_ENTRIES
        while waiting:
            folder = waiting.popleft()
            for name in sorted(os.listdir(folder)):
                path = os.path.join(folder, name)
                real = self.real(path)
                if name.startswith(".") or os.path.islink(real) or not os.path.isdir(real):
                    continue
                with suppress(OSError):
                    room -= 1 + len(os.listdir(real))
                    if room < 0:
                        return
                    self._replace(path, emptied=False)
                    waiting.append(path)
