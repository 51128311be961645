"""Checking cells that have run already, by running them again on variables of their own.

A statement that would change anything outside those variables is passed over. The variables that
it makes, and any that no cell makes, are then copied from the kernel.
"""

import ast
import builtins
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from types import ModuleType
from typing import Any

from IPython.utils.capture import capture_output

from ...code.names import read_and_bound
from ...code.source import called_name, find_all, names_in, parse_cell
from ...data.databases import is_connection
from ..guard import Guard
from ..guard.watch import Refused
from ..undo.step import StepWatch
from .history import Histories
from .report import Report
from .watch import Watcher

# These wait, or act in a way that the guard lets pass.
_NEVER_CALLED = {"get_ipython", "input", "getpass", "breakpoint", "exit", "quit", "sleep", "show"}
_NEVER_CALLED |= {"register", "unregister", "close", "commit", "rollback", "dispose", "start"}
_OUTPUT_METHOD = re.compile(r"show|savefig|save|sleep|(to|write|sink)_\w+")
# A statement that makes no variable is run only if it uses one of these.
_LIBRARIES = {"pandas", "polars", "numpy", "sklearn", "duckdb", "_duckdb", "sqlite3", "sqlalchemy"}
_LIBRARIES |= {"psycopg", "psycopg2", "random", "builtins", "collections", "__main__"}
_UNDO_BYTES = 10_000_000


class _WithoutOutput(ast.NodeTransformer):
    """`totals().to_csv(path)` becomes `totals()`, which can be checked and writes nothing."""

    def visit_Expr(self, node: ast.Expr) -> ast.Expr:
        match node.value:
            case ast.Call(ast.Attribute(written, method)) if _OUTPUT_METHOD.fullmatch(method):
                node.value = written
        return node


class Rerun:
    def __init__(self, live: Mapping[str, Any]) -> None:
        self._live = live
        self._names: dict[str, Any] = {"__name__": "__main__", "__builtins__": builtins}
        self._histories, self._guard = Histories(), Guard()

    def pass_over(self, code: str) -> None:
        for name in read_and_bound(code)[1]:
            self._names.pop(name, None)

    def check(self, source: str) -> Report:
        watcher = Watcher(source, self._names, self._histories)
        tree = parse_cell(re.sub(r"(?m)^%%time$|^%time +", "", source))
        with watcher.active(), capture_output(), _closing_new_figures():
            for statement in _WithoutOutput().visit(tree).body if tree else ():
                if reason := self._run(statement, watcher):
                    self.pass_over(ast.unparse(statement))
                    watcher.report.unchecked.add(f"Line {statement.lineno} {reason}.")
        return watcher.report

    def _run(self, statement: ast.stmt, watcher: Watcher) -> str:
        """Returns why it was not checked, or ""."""
        code, names = ast.unparse(statement), names_in(statement)
        self._copy_from_kernel(names)
        libraries = {_library_of(self._names[name]) for name in names & self._names.keys()}
        if isinstance(statement, ast.Expr) and not libraries & _LIBRARIES:
            return ""
        # The user's own connection has their tables already, so no other is opened.
        if any(is_connection(self._live.get(name)) for name in read_and_bound(code)[1]):
            self.pass_over(code)
            return ""
        calls = {called_name(call) for call in find_all(statement, ast.Call)}
        if calls & _NEVER_CALLED or self._guard.may_act(code, self._names):
            return "was not checked, as running it again would have effects"
        # Modules are shared with the user, and so are their options and random numbers.
        modules = {name: one for name, one in self._names.items() if isinstance(one, ModuleType)}
        snapshot = StepWatch(code, modules, _UNDO_BYTES)
        try:
            with self._guard.watch(code, self._names, permit=lambda effect: False):
                exec(watcher.compiled(code), self._names)
        except Refused:
            return "was not checked to its end, as that would have effects"
        except (Exception, SystemExit) as error:
            return f"was not checked, as it fails when it is run again ({type(error).__name__})"
        finally:
            snapshot.change(modules).undo(modules)
        return ""

    def _copy_from_kernel(self, names: set[str]) -> None:
        """What can't be copied is left out, and so is code that would use the user's variables."""
        for name in (names & self._live.keys()) - self._names.keys():
            value = self._live[name]
            if isinstance(value, ModuleType) or is_connection(value):
                self._names[name] = value
            elif _library_of(value) != "__main__":
                with suppress(Exception):
                    self._names[name] = deepcopy(value)


def _library_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    return str(getattr(value, "__module__", None) or type(value).__module__).partition(".")[0]


@contextmanager
def _closing_new_figures() -> Iterator[None]:
    """In a figure of its own, so that nothing is drawn on the user's."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    before = set(pyplot.get_fignums()) if pyplot else set()
    if pyplot and before:
        pyplot.figure()
    try:
        yield
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
