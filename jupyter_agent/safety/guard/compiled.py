"""Watching the libraries that write from Rust or C++, where Python raises no audit event.

While a step runs, their writers are wrapped, so it doesn't matter where the call is written or how
its path was made.
"""

import os
import sys
from collections.abc import Callable, Iterator, Set
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial, wraps
from typing import Any

from ...base.patching import after_import, wrap
from ...code import sql
from . import audit
from .audit import WRITE
from .databases import STATEMENT, Database, database_of

_PATH_OPTIONS = ("file", "path", "where", "dest", "output_file", "target", "base_dir", "file_name")
_POLARS_FORMATS = ("csv", "parquet", "ipc", "ipc_stream", "json", "ndjson", "avro", "delta")
#: By module. In each, the path is the second argument.
WRITERS = {
    "polars": [
        *(f"DataFrame.write_{kind}" for kind in _POLARS_FORMATS),
        *(f"LazyFrame.sink_{kind}" for kind in _POLARS_FORMATS),
    ],
    "pandas": [f"DataFrame.to_{kind}" for kind in ("parquet", "feather", "orc")],
    "pyarrow.parquet": ["ParquetWriter.__init__"],
    "pyarrow.feather": ["write_feather"],
    "pyarrow.csv": ["write_csv"],
    "pyarrow.orc": ["write_table"],
    "pyarrow.dataset": ["write_dataset"],
    "duckdb": [
        f"DuckDBPyRelation.{v}_{kind}" for v in ("to", "write") for kind in ("csv", "parquet")
    ],
}
_DUCKDB_SQL = ("execute", "executemany", "sql", "query")
_CALL = compile("_guarded_call()", "<guard>", "eval")


@contextmanager
def patching(names: Set[str], patch: Callable[[str, ExitStack], None]) -> Iterator[None]:
    """Patches these modules for the block, whether they are imported before it or in it."""
    with ExitStack() as stack:
        for name in names & sys.modules.keys():
            patch(name, stack)
        with after_import(names, lambda name: patch(name, stack)):
            yield


def listening() -> AbstractContextManager[None]:
    return patching(WRITERS.keys(), _wrap_module)


def _wrap_module(name: str, stack: ExitStack) -> None:
    module = sys.modules[name]
    for dotted in WRITERS[name]:
        wrap(module, dotted, _reporting, stack)
    for method in _DUCKDB_SQL if name == "duckdb" else ():
        wrap(module, method, _reading_sql, stack)
        wrap(module, f"DuckDBPyConnection.{method}", _reading_sql, stack)


def _reporting(write: Any) -> Any:
    @wraps(write)
    def reported(*arguments: Any, **options: Any) -> Any:
        named = (options[name] for name in _PATH_OPTIONS if name in options)
        _report(arguments[1] if len(arguments) > 1 else next(named, None))
        return write(*arguments, **options)

    return reported


def _report(path: object) -> None:
    if isinstance(path, str | os.PathLike) and "://" not in os.fspath(path):
        sys.audit(WRITE, os.path.expanduser(path))


def _reading_sql(run: Any) -> Any:
    @wraps(run)
    def checked(*arguments: Any, **options: Any) -> Any:
        _check_sql([*arguments, *options.values()])
        # DuckDB looks for frames among its caller's variables, so the call is made among those.
        caller = sys._getframe(1)
        names = {**caller.f_locals, "_guarded_call": partial(run, *arguments, **options)}
        return eval(_CALL, caller.f_globals, names)

    return checked


def _check_sql(arguments: list[Any]) -> None:
    listener, duckdb = audit.current(), sys.modules["duckdb"]
    script = next((one for one in arguments if isinstance(one, str)), "")
    if not listener or not listener.is_listening():
        return
    for text, tokens in sql.statements(script):
        if destination := sql.copied_to(tokens):
            _report(destination)
        elif change := sql.change_of(text, tokens):
            given = (one for one in arguments if isinstance(one, duckdb.DuckDBPyConnection))
            with listener.set_listening(False):
                database = database_of(next(given, None) or duckdb.default_connection())
            listener.notice(STATEMENT, (change, database or Database()))
