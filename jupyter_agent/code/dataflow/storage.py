"""Files and databases that one cell writes and another reads.

A file is known by the last part of its path, as its folder may be written in many ways. A file
whose name isn't known stands for all files with its suffix, or for all files.
"""

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from ..sql import only_queries
from . import libraries
from .state import State
from .values import HOLE, NOTHING, Call, Value, new, reach

if TYPE_CHECKING:
    from .cells import Reader

_PATH_KEYWORDS = ("path", "path_or_buf", "filepath_or_buffer", "file", "fname", "filename", "io")
_LOOKS_LIKE_A_FILE = re.compile(r"[^\n]{0,250}[\w\0]\.[A-Za-z][A-Za-z0-9]{0,7}")

SQL_CALLS = ("sql", "query", "execute", "executemany", "executescript", "sqldf", "from_query")

_READING = ("cursor", "connect", "df", "pl", "arrow", "show", "table", "to_df")


def _name_and_suffix(path: str | None) -> tuple[str, str]:
    last = PurePosixPath((path or "").replace("\\", "/").replace("*", HOLE))
    suffix = "" if HOLE in last.suffix else last.suffix
    return ("" if HOLE in last.name or not suffix else last.name), suffix


def _keys_written(path: str | None) -> list[str]:
    name, suffix = _name_and_suffix(path)
    return [f"file {name}" if name else f"some file {suffix}", f"all files {suffix}", "all files "]


def _note(paths: set[str], path: str | None) -> None:
    if path and path.strip(f"{HOLE}/") and "://" not in path and "\n" not in path:
        paths.add(path.replace(HOLE, "*"))


def look(state: State, path: str | None) -> None:
    name, suffix = _name_and_suffix(path)
    if name:
        state.read_hidden(f"file {name}", f"some file {suffix}", "some file ")
    else:
        state.read_hidden(f"all files {suffix}", "some file ")
    for folder in (path or "").split("/")[:-1]:  # A data set may be a folder with a suffix.
        state.read_hidden(f"file {folder}")


def read(state: State, path: str | None) -> None:
    look(state, path)
    _note(state.facts.traits.files_read, path)


def write(state: State, path: str | None) -> None:
    state.read_hidden("some file ")  # Such as its folder.
    folders = (f"file {folder}" for folder in (path or "").split("/")[:-1] if "." in folder[1:])
    state.change_hidden(*_keys_written(path), *folders)
    _note(state.facts.traits.files_written, path)


def kept_open(state: State, opened: Value, path: str | None) -> Value:
    """From now on, a change to `opened` is a change to the file."""
    for thing in opened.things:
        thing.writes_to = frozenset(_keys_written(path))
    return opened


def read_module(state: State, module: str) -> None:
    for part in module.split("."):
        state.read_hidden(f"file {part}.py", "some file .py")
    if module.partition(".")[0] not in libraries.STATELESS_PACKAGES:
        state.read_hidden("some file ", "all files .py")


def mentioned(call: Call) -> list[str]:
    texts = (value.text for value in call.values)
    return [text for text in texts if text and _LOOKS_LIKE_A_FILE.fullmatch(text)]


def effects(state: State, call: Call, package: str, owner: Value = NOTHING) -> Value | None:
    """Notes what a call does to files. Returns the open file, if it opens one."""
    name = call.name
    # A Path never changes, so it is no object.
    on_path = not package and (not owner.things or name in libraries.PATH_METHODS)
    target = owner if on_path else call.argument(0, *_PATH_KEYWORDS)
    named = mentioned(call)
    if name in libraries.FILE_OPENERS:
        return _open(state, target or NOTHING, call.argument(0 if on_path else 1, "mode"))
    if name in libraries.FILE_WRITERS:
        if name in ("dump", "urlretrieve") or package in ("torch", "pyarrow"):
            target = call.argument(1, *_PATH_KEYWORDS)
        if target is not None and not any(thing.used_up for thing in reach(target)):
            path = target.text
            if path and package == "numpy" and name != "savetxt" and "." not in path:
                path += ".npy" if name == "save" else ".npz"
            write(state, path)
            if name == "ExcelWriter":
                return kept_open(state, new("any", used_up=True), path)
    elif name in libraries.FILE_READERS or name.startswith(("read_", "scan_")):
        is_open = target is not None and any(thing.used_up for thing in target.now())
        if target is not None and not is_open and not name.startswith("read_sql"):
            read(state, target.text)
    elif _moves_files(call, package, on_path):
        look(state, None)
        write(state, None)
        for path in [owner.text, *named[-1:]] if on_path else named[-1:]:
            _note(state.facts.traits.files_written, path)
    elif name in libraries.FILE_LOOKERS or name in libraries.FOLDER_LOOKERS:
        look(state, target.text if target and name in libraries.FILE_LOOKERS else None)
    elif package not in ("builtins", "os", "pathlib"):
        for path in named:
            look(state, path)
    return None


def _moves_files(call: Call, package: str, on_path: bool) -> bool:
    if package == "subprocess" or call.name == "extractall":
        return True
    if on_path and call.name == "replace":  # A string's takes two arguments.
        return len(call.values) == 1
    return call.name in libraries.FILE_MOVERS and (on_path or package in ("os", "shutil"))


def _open(state: State, file: Value, mode: Value | None) -> Value:
    letters = "r" if mode is None else mode.text or "r+"
    if "r" in letters:
        read(state, file.text)
    if not set(letters) & set("wax+"):
        return new("container", used_up=True)
    write(state, file.text)
    return kept_open(state, new("container", used_up=True), file.text)


def connect(state: State, call: Call) -> Value:
    connection = new("database")
    path = HOLE if call.values and call.first.text is None else call.first.text
    if path and ":memory:" not in path and not path.endswith("://"):
        path = path.rpartition(":///")[2]
        read(state, path)
        kept_open(state, connection, path)
        for thing in connection.things:  # Another connection may write to the same file.
            shared = state.objects[f"database {path.rpartition('/')[2]}"]
            shared.kind = "database"
            thing.holds.add(shared)
    return connection


def method(reader: "Reader", owner: Value, call: Call) -> Value:
    state, name = reader.state, call.name
    sql = call.first.text if name in SQL_CALLS else None
    named = _duckdb_sources(reader, sql) if name in SQL_CALLS else NOTHING
    reads = name in _READING or name.startswith(("fetch", "read_")) or only_queries(sql)
    if not reads:
        state.change(thing for thing in reach(owner) if thing.kind == "database")
    if name in ("register", "create_function"):
        state.store(owner, call.any)
    elif re.match(r"(?is)\s*create\b.*?\bview\b", sql or ""):
        state.store(owner, named)
    reader.run_given(owner, NOTHING)
    if name in ("df", "pl", "to_df", "fetchdf", "fetch_df"):
        return new("table")
    if name.startswith("fetch"):
        return new("container")
    return new("database", owner, named, used_up=name in ("cursor", "execute"))


def _duckdb_sources(reader: "Reader", sql: str | None) -> Value:
    """DuckDB finds frames and files by their names."""
    if "duckdb" not in reader.state.packages:
        return NOTHING
    for path in re.findall(r"'([^'\n]+\.[A-Za-z]\w*)'", sql or ""):
        copies = re.search(rf"(?i)\bto\s+'{re.escape(path)}'", sql or "")
        (write if copies else read)(reader.state, path)
    hidden = sql is None or re.search(rf"(?i)\b(from|join)\s+\w*{HOLE}", sql)
    return reader.load_words(None if hidden else sql)
