"""Python's own file functions, wrapped so that they lead into the mirror."""

from __future__ import annotations

import builtins
import io
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Any

from .mirror import Mirror

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


class _Redirected:
    """Not a function, so that it doesn't become a method where a class keeps it."""

    def __init__(self, function: Any, mirror: Mirror, rewrite: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function, self._mirror, self._rewrite = function, mirror, rewrite

    def __call__(self, *values: Any, **named: Any) -> Any:
        if self._mirror.is_busy:
            return self._function(*values, **named)
        return self._rewrite(self._function, *values, **named)

    def __reduce__(self) -> Any:
        return self._function.__name__


def mapped(path: Any, move: Callable[[str], str]) -> Any:
    """Of the same type, and the very same object if it stays."""
    if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
        return path
    moved = move(text)
    if moved == text:
        return path
    return os.fsencode(moved) if isinstance(path, bytes) else moved


def redirect_functions(mirror: Mirror, shell: Any, note_read: Callable[[str], None]) -> None:
    folders: dict[int, str] = {}  # By descriptor.

    def wrap(owner: Any, name: str, rewrite: Callable[..., Any]) -> None:
        function = getattr(owner, name)
        setattr(owner, name, _Redirected(function, mirror, rewrite))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([getattr(owner, name)] if function in able else [])

    def entry(path: str) -> str:
        return mirror.for_writing(path, entry_only=True)

    def on_paths(*moves: Callable[[str], str]) -> Callable[..., Any]:
        def rewrite(function: Any, *values: Any, **named: Any) -> Any:
            if values and named.get("dir_fd") in folders:
                values = (os.path.join(folders[named.pop("dir_fd")], values[0]), *values[1:])
            moved = [mapped(path, moves[place]) for place, path in enumerate(values[: len(moves)])]
            for key in {"path", "src", "dst"} & named.keys():
                named[key] = mapped(named[key], moves[-1 if key == "dst" else 0])
            return function(*moved, *values[len(moves) :], **named)

        return rewrite

    def opening(writes: bool, emptied: bool) -> Callable[[str], str]:
        return (lambda p: mirror.for_writing(p, emptied=emptied)) if writes else mirror.for_reading

    def open_file(function: Any, file: Any, mode: str = "r", *values: Any, **named: Any) -> Any:
        file = mapped(file, opening(bool(set(mode) & set("wax+")), "w" in mode))
        return function(file, mode, *values, **named)

    def open_descriptor(function: Any, path: Any, flags: int, *values: Any, **named: Any) -> Any:
        if named.get("dir_fd") in folders:
            path = os.path.join(folders[named.pop("dir_fd")], os.fsdecode(path))
        path = mapped(path, opening(bool(flags & WRITE_FLAGS), bool(flags & os.O_TRUNC)))
        descriptor = function(path, flags, *values, **named)
        folders[descriptor] = os.path.abspath(os.fsdecode(path))
        return descriptor

    def listing(function: Any, path: Any = ".") -> Any:
        """In the real folder's order, which decides that of a glob's files."""
        found = function(mapped(path, mirror.for_reading))
        if not isinstance(path, (str, os.PathLike)):
            return found
        real = mirror.real(os.fsdecode(path))
        if os.path.abspath(mirror.for_reading(os.fsdecode(path))) == real:
            return found
        places: dict[str, int] = {}
        with mirror, suppress(OSError):
            places = {name: place for place, name in enumerate(os.listdir(real))}
        entries = sorted(
            found, key=lambda one: places.get(str(getattr(one, "name", one)), len(places))
        )
        return entries if isinstance(found, list) else _Entries(entries)

    def connect(function: Any, database: Any, *values: Any, **named: Any) -> Any:
        return function(
            mapped(database, lambda p: _database(mirror, p, note_read)), *values, **named
        )

    for owner in (builtins, io):
        wrap(owner, "open", open_file)
    for namespace in (shell.user_ns, shell.user_ns_hidden):
        namespace.update({"open": builtins.open} if "open" in namespace else {})
    wrap(os, "open", open_descriptor)
    for name in ("stat", "lstat", "access", "readlink"):
        wrap(os, name, on_paths(mirror.for_reading))
    for name in ("listdir", "scandir"):
        wrap(os, name, listing)
    for name in ("mkdir", "remove", "unlink"):
        wrap(os, name, on_paths(entry))
    for name in ("rmdir", "chmod", "chown", "utime", "truncate"):
        wrap(os, name, on_paths(mirror.for_writing))
    for name in ("rename", "replace", "link"):
        wrap(os, name, on_paths(mirror.for_writing, entry))
    wrap(os, "symlink", on_paths(str, entry))
    wrap(os, "chdir", on_paths(mirror.for_writing))
    wrap(shutil, "rmtree", on_paths(mirror.for_writing))
    with suppress(ImportError):
        import sqlite3

        for module in (sqlite3, sqlite3.dbapi2):
            wrap(module, "connect", connect)


class _Entries:
    """What `os.scandir` gives."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    __enter__ = __iter__

    def close(self, *_: object) -> None:
        """The folder has been read to its end already."""

    __exit__ = close


def _database(mirror: Mirror, address: str, note_read: Callable[[str], None]) -> str:
    from urllib.parse import quote, unquote

    uri = re.fullmatch(r"file:(?://(?:localhost)?(?=/))?([^?]*)(.*)", address)
    path = unquote(uri[1]) if uri else address
    if not path or path.startswith(":memory:") or "mode=memory" in address:
        return address
    note_read(path)
    is_read_only = uri and re.search("mode=ro|immutable=1", uri[2]) and not _has_log(path)
    moved = mirror.for_reading(path) if is_read_only else with_journals(mirror, path)
    return f"file:{quote(moved)}{uri[2]}" if uri else moved


def _has_log(path: str) -> bool:
    """Even to read a database with a write-ahead log, SQLite makes files beside it."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(19)[18:] == b"\x02"
    return False


def with_journals(mirror: Mirror, path: str) -> str:
    for ending in ("-wal", "-shm", "-journal", ".wal"):
        if os.path.exists(path + ending):
            mirror.for_writing(path + ending)
    return mirror.for_writing(path)
