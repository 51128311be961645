"""The effects of the calls that libraries offer, and of IPython's magics and `!` lines."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...agent.effects import Effect
from ...code import sql
from ...code.source import timed_code
from .. import feature_hooks
from .databases import Database, is_in_memory
from .findings import Findings
from .places import HOLE, connecting, running
from .values import Live, Named, PathText, text

_PATH_OPTIONS = ["path", "path_or_buf", "path_or_buffer", "file", "fname", "filename", "file_name"]
_PATH_OPTIONS += ["excel_writer", "buf", "fp", "where", "workbook", "root_path", "base_dir", "dest"]
_SOURCE_OPTIONS = ("filepath_or_buffer", "source", "url", "io", "uri", *_PATH_OPTIONS)
_SQL_OPTIONS = ("sql", "query", "statement", "operation")

_WRITER = re.compile(
    r"to_(csv|excel|json|parquet|pickle|feather|hdf|stata|html|latex|markdown|xml|orc|netcdf|zarr"
    r"|file)|(write|sink)_(csv|parquet|ipc|ipc_stream|json|ndjson|excel|avro|delta|html|image)"
    r"|savefig|tofile|save_model"
)
_UNAUDITED_WRITER = re.compile(
    r"to_(parquet|hdf|netcdf|zarr|file)|(write|sink)_(?!html|image).*|save_m.*"
)
# `compiled.py` reports these as they happen.
_WRAPPED = re.compile(
    r"to_parquet|(write|sink)_(csv|parquet|ipc|ipc_stream|json|ndjson|avro|delta)"
    r"|write_(table|feather|dataset|to_dataset)|ParquetWriter"
)
_UNAUDITED_PACKAGES = {"duckdb", "polars", "pyarrow", "pyspark", "h5py", "xarray", "geopandas"}
#: Where the path is among the arguments.
_WRITING_FUNCTIONS = {
    "numpy": {"save": 0, "savez": 0, "savez_compressed": 0, "savetxt": 0},
    "pandas": {"ExcelWriter": 0},
    "joblib": {"dump": 1},
    "torch": {"save": 1},
    "cv2": {"imwrite": 0},
    "os": {"truncate": 0},
    "pyarrow": {
        **dict.fromkeys(("write_table", "write_feather", "write_csv"), 1),
        **dict.fromkeys(("write_dataset", "write_to_dataset"), 1),
        **dict.fromkeys(("ParquetWriter", "CSVWriter", "new_file", "output_stream"), 0),
    },
}
_OPENERS = {"io", "gzip", "bz2", "lzma", "codecs", "tarfile", "zipfile", "h5py", "pyarrow"}
_DELETER = re.compile(r"os\.(remove|unlink|rmdir|removedirs)|shutil\.rmtree|send2trash\.send2trash")
_PROCESS = re.compile(
    r"subprocess\.(run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
    r"|os\.(system|popen|startfile)|asyncio\.create_subprocess_shell"
)
_FETCHER = re.compile(
    r"(requests|httpx2?)\.(get|post|put|patch|delete|head)|urllib\.(urlopen|urlretrieve)"
)
_SERVERS = {"psycopg": 5432, "psycopg2": 5432, "asyncpg": 5432, "adbc_driver_postgresql": 5432}
_SERVERS |= {"pymysql": 3306, "MySQLdb": 3306, "mysql": 3306, "pyodbc": 1433, "oracledb": 1521}
_SQL_METHODS = {"execute", "executemany", "executescript", "exec_driver_sql", "sql", "query"}
_SQL_METHODS |= {"raw_sql", "read_sql", "read_sql_query", "read_database"}

_PROGRAM_MAGICS = {"pip", "uv", "conda", "mamba", "micromamba", "rm", "rmdir", "mv", "cp", "mkdir"}
_PROGRAM_MAGICS |= {"cat", "ls", "ll", "less", "more", "man"}
_SHELL_MAGICS = {"sx", "system", "sc", "!", "bash", "sh"}
_INTERPRETER_MAGICS = {"script", "perl", "ruby", "python", "python2", "python3", "pypy"}
_PYTHON_MAGICS = {"time", "timeit", "capture", "prun", "debug"}
_VARIABLE = re.compile(r"\{([^{}]+)\}|\$(\w+)")


@dataclass(frozen=True)
class Call:
    #: The library that the function, or the method's object, comes from; "" if unknown.
    package: str
    name: str
    owner: Any
    arguments: list[Any]
    options: dict[str, Any]

    def has(self, position: int, *names: str) -> bool:
        return position < len(self.arguments) or any(name in self.options for name in names)

    def get(self, position: int, *names: str) -> Any:
        if position < len(self.arguments):
            return self.arguments[position]
        return next((self.options[name] for name in names if name in self.options), None)


def check_call(call: Call, found: Findings) -> Database | None:
    """Notes the call's effects. Returns the database that it opens, if it does."""
    if isinstance(call.owner, PathText):
        _path_method(call, found)
    elif not isinstance(call.owner, str | list | dict):
        for family in (_files, _tables, _spark, _programs, _statements, _relations):
            family(call, found)
        return _connections(call, found)
    return None


def _path_method(call: Call, found: Findings) -> None:
    path = call.owner
    if call.name in ("unlink", "rmdir", "rename", "replace"):
        found.delete(path)
    if call.name in ("rename", "replace"):
        found.write(call.get(0, "target"))
    elif call.name in ("write_text", "write_bytes"):
        found.write(path)
    elif call.name in ("read_text", "read_bytes"):
        found.read(path)
    elif call.name == "mkdir":
        found.make_folder(path)
    elif call.name == "open":
        _open(path, call.get(0, "mode"), found)


def _open(path: Any, mode: Any, found: Findings, audited: bool = True) -> None:
    if isinstance(mode, str) and set(mode.partition(":")[0]) & set("wax+"):
        found.write(path, audited, sure="x" not in mode)
    else:
        found.read(path, audited)


def _files(call: Call, found: Findings) -> None:
    package, name, first = call.package, call.name, call.get(0, "src", "name", *_PATH_OPTIONS)
    if _DELETER.fullmatch(f"{package}.{name}"):
        found.delete(first)
    elif package == "pyarrow" and name in ("delete_file", "delete_dir", "delete_dir_contents"):
        found.delete(first, audited=False)
    elif name == "unlink" and not call.arguments:
        found.delete(None)
    elif package == "os" and name in ("mkdir", "makedirs"):
        found.make_folder(first)
    elif package == "os" and name == "chdir":
        found.folder = found.path(first) or found.folder
    elif (package, name) in (("os", "rename"), ("os", "replace"), ("shutil", "move")):
        found.delete(first)
        found.copy(first, call.get(1, "dst"), into_folder=name == "move")
    elif package == "shutil" and name in ("copy", "copy2", "copyfile"):
        found.read(first)
        found.copy(first, call.get(1, "dst"), into_folder=name != "copyfile")
    elif package in _OPENERS and name in ("open", "ZipFile", "File", "OSFile"):
        _open(first, call.get(1, "mode"), found, audited=package not in _UNAUDITED_PACKAGES)


def _tables(call: Call, found: Findings) -> None:
    package, name = call.package, call.name
    audited = package not in _UNAUDITED_PACKAGES
    position = _WRITING_FUNCTIONS.get(package, {}).get(name)
    if position is None and _WRITER.fullmatch(name):
        position = 0
        audited &= not _UNAUDITED_WRITER.fullmatch(name)
    if position is not None and call.has(position, *_PATH_OPTIONS):
        audited |= bool(_WRAPPED.fullmatch(name)) and package not in ("dask", "pyspark")
        path = call.get(position, *_PATH_OPTIONS)
        if name in ("to_json", "to_html") and not isinstance(path, str):
            return  # In many libraries these take options and return text.
        # NumPy and Matplotlib add a missing suffix.
        is_whole = isinstance(path, str) and bool(os.path.splitext(path)[1])
        found.write(path, audited and package not in ("torch", "cv2"), sure=is_whole)
    elif name.startswith(("read_", "scan_")) or (not audited and name in ("dataset", "from_uri")):
        source = None if name in _SQL_METHODS else call.get(0, *_SOURCE_OPTIONS)
        found.read(source, audited and package == "pandas")


def _spark(call: Call, found: Findings) -> None:
    """Its writers have common names, so they are known by the `.write` that they come from."""
    if not (isinstance(call.owner, Named) and ".write." in f"{call.owner.dotted}."):
        return
    if call.name in ("csv", "parquet", "json", "orc", "text", "save"):
        found.write(call.get(0, "path"), audited=False)
    elif call.name in ("saveAsTable", "insertInto"):
        found.add(Effect("sql", f"write to the table {text(call.get(0, 'name'))}"), audited=False)


def _programs(call: Call, found: Findings) -> None:
    dotted = f"{call.package}.{call.name}"
    command = call.get(0, "args", "cmd", "command")
    if _PROCESS.fullmatch(dotted):
        effect = running([*map(text, command)] if isinstance(command, list) else text(command))
        found.add(effect, sure=bool(effect.target))
    elif dotted == "pip.main":
        words = map(text, command) if isinstance(command, list) else [HOLE]
        found.add(running(["pip", *words]), audited=False)
    elif _FETCHER.fullmatch(dotted):
        found.fetch(call.get(0, "url"), audited=True)


def _statements(call: Call, found: Findings) -> None:
    if call.name in ("to_sql", "write_database"):
        table = text(call.get(0, "name", "table_name"))
        mode = call.options.get("if_exists", call.options.get("if_table_exists", "fail"))
        only_adds = mode in ("fail", "append")
        wording = f"{'write to' if only_adds else 'replace'} the table {table}"
        connection = call.get(1, "con", "connection")
        if isinstance(connection, str):
            found.fetch(connection)
            connection = Database(is_in_memory(connection))
        found.change(sql.Change(wording, "write", table.lower(), False, only_adds), connection)
    elif call.name in _SQL_METHODS and call.has(0, *_SQL_OPTIONS):
        connection = call.owner
        if call.name.startswith("read_"):
            connection = call.get(1, "con", "connection")
        elif connection == Named("duckdb"):
            connection = call.options.get("connection") or _default_duckdb()
        elif call.name == "query" and call.package != "duckdb":
            return  # A frame's query, in which `update > 0` is about a column.
        script = text(call.get(0, *_SQL_OPTIONS))
        if call.package in _SERVERS and script.lstrip().startswith(HOLE):
            found.add(Effect("sql"), audited=False)  # These drivers are not watched.
        found.run_sql(script, connection)


def _relations(call: Call, found: Findings) -> None:
    """DuckDB's writers that take no SQL. A relation is of the connection that was used last."""
    owner = _default_duckdb() if call.owner == Named("duckdb") else call.owner
    is_live = isinstance(owner, Live) and type(owner.value).__name__ == "DuckDBPyConnection"
    if is_live or isinstance(owner, Database):
        found.last_connection = owner
    elif call.package != "duckdb":
        return
    if call.name in ("append", "insert", "insert_into", "create", "to_table", "update"):
        table = HOLE if call.name in ("insert", "update") else text(call.get(0, "table_name"))
        only_adds = call.name != "update"
        wording = f"{'write to' if only_adds else 'update'} the table {table}"
        change = sql.Change(wording, "write", table.lower(), False, only_adds)
        found.change(change, found.last_connection)


def _default_duckdb() -> Live | Database:
    default = getattr(sys.modules.get("duckdb"), "default_connection", None)
    if default is None:
        return Database(in_memory=True)
    return Live(default() if callable(default) else default)


def _connections(call: Call, found: Findings) -> Database | None:
    package, name = call.package, call.name
    address = call.get(0, "database", "url", "conninfo", "dsn", "address")
    if name == "connect" and package in ("sqlite3", "duckdb"):
        in_memory = not call.has(0, "database") or is_in_memory(text(address))
        path = found.path(address)
        if package == "duckdb" and path and not in_memory and not os.path.exists(path):
            found.write(address, audited=False)
        return Database(in_memory)
    if name == "create_engine":
        found.fetch(address)  # It connects later, in a driver that the hook may not see.
        return Database(is_in_memory(text(address)))
    if name == "connect" and package in _SERVERS and not found.fetch(address):
        settings = dict(re.findall(r"(\w+)=([^\s;]+)", text(address))) | call.options
        port = text(settings.get("port", _SERVERS[package]))
        found.add(connecting(text(settings.get("host")), port), audited=False)
    elif name == "read_database_uri":
        found.fetch(call.get(1, "uri"))
    elif name == "Client" and package in ("dask", "distributed") and isinstance(address, str):
        found.fetch(address if "://" in address else f"tcp://{address}")
    return None


def check_magic(
    name: str, line: str, body: str, found: Findings, look_up: Callable[[str], Any]
) -> str | None:
    """Notes the magic's own effects. Returns the Python that it would run, if any."""
    if name in _PYTHON_MAGICS:
        return body or timed_code(line)
    if any(hook(name, line, body, found, look_up) for hook in feature_hooks.named("check_magic")):
        return None

    def expand(field: re.Match[str]) -> str:
        value = look_up(field[1] or field[2])
        return text(value) if isinstance(value, str | int) else field[0]

    line = _VARIABLE.sub(expand, line)
    if name in _SHELL_MAGICS:
        found.add(running(body or line), audited=False)
    elif name in _PROGRAM_MAGICS or name in _INTERPRETER_MAGICS:
        found.add(running(f"{name} {line}".strip() + f"\n{body}"), audited=False)
    elif name == "sql":
        found.run_sql(body or line, None)
    elif name in ("writefile", "file", "save"):
        found.write(_first_word(line))
    elif name == "cd":
        found.folder = found.path(_first_word(line)) or found.folder
    elif name == "run":
        return found.script(_first_word(line))
    return None


def _first_word(line: str) -> str | None:
    try:
        return next((word for word in shlex.split(line) if not word.startswith("-")), None)
    except ValueError:
        return None
