"""Checking cells that have run already, by running them again on variables of their own.

A statement that would change anything outside those variables is passed over. The variables that
it makes, and any that no cell makes, are then taken from the kernel.
"""

import ast
import builtins
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from IPython.utils.capture import capture_output

from ...code.names import read_and_bound
from ...code.source import called_name, find_all, names_in, parse_cell
from ...data.databases import is_connection
from ...data.values import is_a
from ..guard import Guard
from ..guard.watch import Refused
from ..undo.step import StepWatch
from .history import Histories
from .report import Report
from .watch import Watcher

# These wait, or act in a way that the guard lets pass.
_NEVER_CALLED = {"get_ipython", "input", "getpass", "breakpoint", "exit", "quit", "sleep", "show"}
_NEVER_CALLED |= {"register", "unregister", "close", "commit", "rollback", "dispose", "start"}
_UNDO_BYTES = 100_000_000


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
        tree = parse_cell(source.strip().removeprefix("%%time\n"))
        with watcher.active(), capture_output(), _closing_new_figures():
            for statement in tree.body if tree else ():
                self._run(statement, watcher)
        return watcher.report

    def _run(self, statement: ast.stmt, watcher: Watcher) -> None:
        code = ast.unparse(statement)
        borrowed = self._borrow(names_in(statement))
        bound = read_and_bound(code)[1]
        calls = {called_name(call) for call in find_all(statement, ast.Call)}
        # The user's own connection has their tables already, so no other is opened.
        connects = any(is_connection(self._live.get(name)) for name in bound)
        if connects or calls & _NEVER_CALLED or self._guard.may_act(code, self._names):
            return self.pass_over(code)
        # It restores what is shared with the user: options, random numbers, borrowed objects.
        shared = {
            name: value
            for name, value in self._names.items()
            if name in borrowed or _is_module(value)
        }
        snapshot = StepWatch(code, shared, _UNDO_BYTES)
        try:
            with self._guard.watch(code, self._names, permit=lambda effect: False):
                exec(watcher.compiled(code), self._names)
        except (Exception, Refused, SystemExit) as error:
            self.pass_over(code)
            if not isinstance(error, Refused):
                cause = type(error).__name__
                watcher.report.unchecked.add(f"Line {statement.lineno} now fails ({cause}).")
        finally:
            snapshot.change(shared).undo(shared)

    def _borrow(self, names: set[str]) -> set[str]:
        """Returns those of the names that stand for the user's own objects."""
        for name in (names & self._live.keys()) - self._names.keys():
            value = self._live[name]
            self._names[name] = (
                value.copy() if is_a(value, "pandas", "DataFrame", "Series") else value
            )
        return {
            n for n in self._names.keys() & self._live.keys() if self._names[n] is self._live[n]
        }


def _is_module(value: object) -> bool:
    return isinstance(value, type(sys))


@contextmanager
def _closing_new_figures() -> Iterator[None]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    before = set(pyplot.get_fignums()) if pyplot else set()
    try:
        yield
    finally:
        with suppress(KeyError):
            pyplot = sys.modules["matplotlib.pyplot"]
            for number in set(pyplot.get_fignums()) - before:
                pyplot.close(number)
