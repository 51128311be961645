"""Redirecting the paths that cells use into the mirror.

`redirect_functions` wraps Python's own file functions. A library written in C or Rust bypasses
those, so `redirect_calls` rewrites the cells' calls: `frame.write_csv(path)` becomes
`frame.write_csv(check(path, "write"))`.
"""

from __future__ import annotations

import ast
import builtins
import io
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from pathlib import Path
from typing import Any

from .mirror import Mirror

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND

_CHECK = "_verifying_path"
# A function may be sent to a worker process, which has no check.
_FIND_CHECK = f"__import__('builtins').__dict__.get({_CHECK!r}, lambda value, use: value)"
_WRITER = re.compile(
    r"(?i)write|save|sink|dump|export|^to_(?!datetime|numeric)|^tofile|^create|output_str"
)
_READER = re.compile(r"(?i)read(?!line)|scan|load|^from_|parquetfile|^open_")
_SQL = re.compile(r"^(sql|execute|executescript|query)$")
_WRITING_SQL = re.compile(r"(?i)\b(to|attach|database|into|exists)\s*$")
_R_TEXT = re.compile(r"""#.*|(["'])((?:(?!\1)[^\\]|\\.)*)\1""")
_R_WRITER = re.compile(
    r"(?i)write|save|sink|dump|dput|unlink|\bfile\w*\s*[(=]|\bfile\.(?!path|exists)|download"
    r"|\b(png|jpeg|bmp|tiff|pdf|svg)\("
)
_NO_PATH = ("sep", "delimiter", "separator", "na_rep", "mode")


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


def _mapped(path: Any, move: Callable[[str], str]) -> Any:
    """The moved path, as text or bytes. A path that doesn't move is returned unchanged."""
    if not isinstance(path, (str, bytes, os.PathLike)) or not (text := os.fsdecode(path)):
        return path
    moved = move(text)
    if moved == text:
        return path
    return os.fsencode(moved) if isinstance(path, bytes) else moved


def redirect_functions(mirror: Mirror, shell: Any, note_read: Callable[[str], None]) -> None:
    folders: dict[int, str] = {}  # By descriptor.

    def wrap(owner: Any, name: str, rewrite: Callable[..., Any]) -> None:
        function = getattr(owner, name, None)
        if function is None:  # This system or this Python lacks it.
            return
        setattr(owner, name, _Redirected(function, mirror, rewrite))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if function in able:
                able.add(getattr(owner, name))

    def entry(path: str) -> str:
        return mirror.for_writing(path, entry_only=True)

    def on_paths(*moves: Callable[[str], str]) -> Callable[..., Any]:
        def rewrite(function: Any, *values: Any, **named: Any) -> Any:
            if values and named.get("dir_fd") in folders:
                values = (os.path.join(folders[named.pop("dir_fd")], values[0]), *values[1:])
            moved = [_mapped(path, moves[place]) for place, path in enumerate(values[: len(moves)])]
            for key in {"path", "src", "dst"} & named.keys():
                named[key] = _mapped(named[key], moves[-1 if key == "dst" else 0])
            return function(*moved, *values[len(moves) :], **named)

        return rewrite

    def opening(writes: bool, emptied: bool) -> Callable[[str], str]:
        return (lambda p: mirror.for_writing(p, emptied=emptied)) if writes else mirror.for_reading

    def open_file(function: Any, file: Any, mode: str = "r", *values: Any, **named: Any) -> Any:
        file = _mapped(file, opening(bool(set(mode) & set("wax+")), "w" in mode))
        return function(file, mode, *values, **named)

    def open_descriptor(function: Any, path: Any, flags: int, *values: Any, **named: Any) -> Any:
        if named.get("dir_fd") in folders:
            path = os.path.join(folders[named.pop("dir_fd")], os.fsdecode(path))
        path = _mapped(path, opening(bool(flags & WRITE_FLAGS), bool(flags & os.O_TRUNC)))
        descriptor = function(path, flags, *values, **named)
        folders[descriptor] = os.path.abspath(os.fsdecode(path))
        return descriptor

    def listing(function: Any, path: Any = ".") -> Any:
        """In the real folder's order, which decides that of a glob's files."""
        if not isinstance(path, (str, os.PathLike)):
            return function(_mapped(path, mirror.for_reading))
        real = mirror.real(os.fsdecode(path))
        found = mirror.entries(function, path)
        if found is None:
            found = function(_mapped(path, mirror.for_reading))
            if os.path.abspath(mirror.for_reading(os.fsdecode(path))) == real:
                return found
        places: dict[str, int] = {}
        with mirror, suppress(OSError):
            places = {name: place for place, name in enumerate(os.listdir(real))}
        entries = sorted(
            found, key=lambda one: places.get(str(getattr(one, "name", one)), len(places))
        )
        return entries if function.__name__ == "listdir" else _Entries(entries)

    def connect(function: Any, database: Any, *values: Any, **named: Any) -> Any:
        database = _mapped(database, lambda address: _database(mirror, address, note_read))
        return function(database, *values, **named)

    for owner in (builtins, io):
        wrap(owner, "open", open_file)
    for namespace in (shell.user_ns, shell.user_ns_hidden):
        if "open" in namespace:
            namespace["open"] = builtins.open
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
    if sys.platform == "win32":
        import _winapi

        # There, these call the system directly, and none of the functions above.
        wrap(_winapi, "CopyFile2", on_paths(mirror.for_reading, mirror.for_writing))
        for name in ("exists", "lexists", "isfile", "isdir"):
            wrap(os.path, name, on_paths(mirror.for_reading))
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
    if uri and os.path.splitdrive(path[1:])[0]:  # As in file:///C:/sales.db.
        path = path[1:]
    if not path or path.startswith(":memory:") or "mode=memory" in address:
        return address
    note_read(path)
    is_read_only = uri and re.search("mode=ro|immutable=1", uri[2]) and not _has_log(path)
    moved = mirror.for_reading(path) if is_read_only else _with_journals(mirror, path)
    return f"file:{quote(moved)}{uri[2]}" if uri else moved


def _has_log(path: str) -> bool:
    """Even to read a database with a write-ahead log, SQLite makes files beside it."""
    with suppress(OSError), open(path, "rb") as file:
        return file.read(19)[18:] == b"\x02"
    return False


def _with_journals(mirror: Mirror, path: str) -> str:
    for ending in ("-wal", "-shm", "-journal", ".wal"):
        if os.path.exists(path + ending):
            mirror.for_writing(path + ending)
    return mirror.for_writing(path)


def redirect_calls(mirror: Mirror, shell: Any, note_read: Callable[[str], None]) -> None:
    def place(text: str, use: str) -> str:
        if not 1 < len(text) < 1000 or re.search(r"[\n\0]|://|^:", text):
            return text
        path = os.path.expanduser(text)
        top = "/".join(path.split("/")[:2])
        if path.startswith("/") and not os.path.isdir(mirror.for_reading(top)):
            return text  # It only looks like a path.
        if use != "write":
            note_read(path)
        if use == "read":
            moved = mirror.for_reading(path)
        elif os.sep in path or re.search(r"/|\.\w+$", path) or os.path.lexists(path):
            moved = _with_journals(mirror, path)
        else:
            return text
        return text if moved == path else moved

    def in_sql(found: re.Match[str]) -> str:
        writes = _WRITING_SQL.search(found.string[max(found.start() - 30, 0) : found.start()])
        return f"'{place(found[1], 'open' if writes else 'read')}'"

    def in_r(found: re.Match[str]) -> str:
        """R's calls can't be rewritten, so a cell that writes may write to any path in it."""
        if not found[2] or "\\" in found[2]:
            return found[0]
        use = "open" if _R_WRITER.search(found.string) else "read"
        return found[1] + place(found[2], use).replace(os.sep, "/") + found[1]

    def check(value: Any, use: str) -> Any:
        if isinstance(value, list) and len(value) < 1000 and use in ("read", "command"):
            moved = [one if isinstance(one, list) else check(one, use) for one in value]
            return value if all(moved[at] is one for at, one in enumerate(value)) else moved
        if isinstance(value, str) and use == "sql":
            return re.sub(r"'([^'\n]*(?:/|:\\|\.[A-Za-z])[^'\n]*)'", in_sql, value)
        if isinstance(value, str) and use == "R":
            return _R_TEXT.sub(in_r, value)
        if isinstance(value, str) and use == "command":
            for word in re.findall(r"[^\s<>|;&'\"=]+", value):
                if not os.path.isabs(word) and os.path.isfile(word):
                    place(word, "open")
        elif isinstance(value, (str, os.PathLike)) and use != "sql":
            moved = _mapped(value, lambda text: place(text, use))
            return Path(moved) if moved is not value and isinstance(value, Path) else moved
        return value

    setattr(builtins, _CHECK, check)
    shell.ast_transformers.append(_CheckedPaths())


class _CheckedPaths(ast.NodeTransformer):
    """Wraps the arguments and not the function, because DuckDB looks into its caller's frame."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """A function that Numba or the like compiles can't call our check."""
        decorators = "".join(map(ast.dump, node.decorator_list))
        is_compiled = re.search(r"jit|vectorize|'script'", decorators)
        return node if is_compiled else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        use = _use(node)
        if use == "R":
            node.args[-1] = self._checked(node.args[-1], use)
        elif use:
            node.args[:2] = [self._checked(value, use) for value in node.args[:2]]
            for keyword in node.keywords:
                if keyword.arg and keyword.arg not in _NO_PATH:
                    keyword.value = self._checked(keyword.value, use)
        return node

    def _checked(self, value: ast.expr, use: str) -> ast.expr:
        if isinstance(value, ast.Starred):
            return value
        check: Any = ast.parse(_FIND_CHECK, mode="eval").body
        for part in ast.walk(check):
            ast.copy_location(part, value)
        call = ast.Call(check, [value, ast.Constant(use)], [])
        return ast.fix_missing_locations(ast.copy_location(call, value))


def _use(call: ast.Call) -> str:
    """What a call would do with a path, going by its name. "open" is to read or to write."""
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    constants = [value.value for value in values if isinstance(value, ast.Constant)]
    read_only = any(
        keyword.arg == "read_only" and getattr(keyword.value, "value", None) is True
        for keyword in call.keywords
    )
    if isinstance(call.func, ast.Name) and name == "open":
        return ""
    if name in ("run_cell_magic", "run_line_magic") and constants[:1] == ["R"]:
        return "R"
    if _SQL.match(name):
        return "sql"
    if re.match(r"(?i)(system|getoutput|run|call|check_call|check_output|popen)$", name):
        return "command"
    if re.match(r"(?i)(connect|open|(os)?file|dataset|memory_map|hdfstore)$", name):
        is_reading = read_only or "r" in constants or "rb" in constants
        has_no_mode = name in ("open", "dataset") and len(values) == 1
        return "read" if is_reading or has_no_mode else "open"
    if _WRITER.search(name):
        return "write"
    return "read" if _READER.search(name) else ""
