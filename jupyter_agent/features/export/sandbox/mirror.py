"""A copy-on-write view of the file system. `links.py` and `copies.py` each make one."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from typing import Any

#: Before `nul` or a pipe. Before a drive's letter, it is another way to name a file.
_WINDOWS_DEVICE = "\\\\.\\"


def is_within(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


class Mirror(ABC):
    #: Where the kernel works.
    working_folder: str

    def __init__(self, scratch: str, folder: str) -> None:
        self.scratch, self.root = scratch, os.path.join(scratch, "root")
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        #: Written to directly: devices, and caches, which may hold a model of gigabytes.
        self.open_places = [
            os.path.realpath(place)
            for place in ("/dev", "/proc", cache, os.path.expanduser("~/Library/Caches"))
            if not is_within(folder, os.path.realpath(place))
        ]
        #: The real paths that the notebook has written to, made or deleted.
        self.changed: set[str] = set()
        self._lock, self._thread = threading.RLock(), threading.local()

    @property
    def is_busy(self) -> bool:
        """Whether this thread's file operations are the mirror's own."""
        return bool(getattr(self._thread, "depth", 0))

    def __enter__(self) -> None:
        self._lock.acquire()
        self._thread.depth = getattr(self._thread, "depth", 0) + 1

    def __exit__(self, *_: object) -> None:
        self._thread.depth -= 1
        self._lock.release()

    def is_free(self, path: str) -> bool:
        """Whether it is outside the mirror, and needs no protection."""
        path = os.path.abspath(path)
        if path.startswith(_WINDOWS_DEVICE) and path[5:6] != ":":
            return True
        places = (self.scratch, *self.open_places)
        return not is_within(path, self.root) and any(is_within(path, one) for one in places)

    def was_written(self, real: str) -> bool:
        return real in self.changed and not os.path.isdir(real)

    def entries(self, list_folder: Any, path: Any) -> list[Any] | None:
        """What `os.listdir` or `os.scandir` should give, if no single folder holds all of it."""
        return None

    @abstractmethod
    def real(self, path: str) -> str:
        """The absolute path that this one stands for."""

    @abstractmethod
    def for_writing(self, path: str, *, entry_only: bool = False, emptied: bool = False) -> str:
        """Where to write instead. `entry_only` is for making or deleting the name itself."""

    @abstractmethod
    def for_reading(self, path: str) -> str:
        """Where to read instead."""
