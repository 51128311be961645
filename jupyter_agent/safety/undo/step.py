"""What one step did to the kernel's memory.

Some changes show in no snapshot, because a library keeps the state to itself. Those are found in
the source, and reported as not restorable.
"""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from ...code.source import called_name, constants_in, find_all, parse_cell
from ...code.sql import changes_session
from ...data.databases import is_connection
from .bindings import Names, Rebinding
from .frames import Depth
from .keepers import Keeper, Position
from .kinds import CODE, is_library
from .reading import read, root_of
from .settings import SettingsWatch
from .snapshot import Saved, Snapshot, Walk, global_generators

_CONNECTION_METHOD = re.compile(r"close|dispose|(un)?register\w*|create_function|load_extension")
_SETTER = re.compile(
    r"(re)?set_?[a-z]\w*|register\w*|enable\w*|disable\w*|manual_seed|\w*[cC]onfig\w*"
)
# A snapshot has these libraries' settings and random state.
_SAVED = {"pandas", "numpy", "matplotlib", "seaborn", "sklearn", "polars", "random", "os", "locale"}
_SAVED |= {"warnings", "decimal"}

REFUSED = "it could not be changed back"
_IN_A_CONNECTION = "its settings, its registered tables and its being open can't be saved"
_IN_A_LIBRARY = "a library's setting, which can't be saved"
_TOO_LARGE = "too large to copy in full"
_USED_UP = "an iterator or open file, which can't be wound back"
_OPAQUE = "an object whose inner state can't be saved"


@dataclass(frozen=True)
class StepChange:
    names: Rebinding
    #: The objects that were changed in place, as they were before.
    objects: list[Saved]
    #: The variables that can't be put back, each with the reason.
    lost: dict[str, str]
    #: The ids of the objects that the step could reach; None if there were too many to visit.
    reached: set[int] | None

    @property
    def changed_in_place(self) -> set[str]:
        names = {saved.name for saved in self.objects} | self.lost.keys()
        return {name for name in names if name.isidentifier()}

    def undo(self, namespace: Names) -> list[str]:
        """Returns the variables that turned out not to be restorable."""
        self.names.undo(namespace)
        return sorted({saved.name for saved in self.objects if not saved.restore()})


class StepWatch:
    """Made just before a step runs."""

    def __init__(self, code: str, variables: Mapping[str, Any], budget: int) -> None:
        self._before = dict(variables)
        self._reading = reading = read(code, variables)
        depth: Depth = "cells" if reading.writes_deep else "columns"
        walk = Walk(self._before, "arrays" if reading.writes_frame_arrays else depth)
        self._snapshot = Snapshot(walk, budget)
        self._snapshot.take_process_state(code)
        self._snapshot.take(global_generators())
        self._snapshot.take(walk.variables(reading.names))
        self._snapshot.take((f"the module {name}", sys.modules[name]) for name in reading.modules)
        self._code = code
        self._settings = SettingsWatch(code)

    def change(self, variables: Names) -> StepChange:
        snapshot = self._snapshot
        changed = [*snapshot.changed(), *self._settings.changed()]
        lost = dict(self._unseen_changes())
        for name, why in _library_changes(self._code, variables):
            if not name.isidentifier() or variables.get(name) is self._before.get(name):
                lost[name] = why
        for saved in changed:
            if saved.name in snapshot.incomplete:  # The part that wasn't saved may differ too.
                lost[saved.name] = _TOO_LARGE
            if not saved.keeper.restores:
                lost[saved.name] = _USED_UP if type(saved.keeper) is Position else _OPAQUE
        return StepChange(
            Rebinding.between(self._before, variables),
            [saved for saved in changed if saved.keeper.restores],
            lost,
            None if snapshot.incomplete else set(snapshot.walk.seen),
        )

    def _unseen_changes(self) -> Iterator[tuple[str, str]]:
        """Where there is nothing to compare with, the source has to decide."""
        snapshot, before, written = self._snapshot, self._before, self._reading.written
        for name in snapshot.incomplete:
            by_a_function = name not in self._reading.names and self._reading.writes_deep
            if name in written or name in self._reading.passed_on or by_a_function:
                yield name, _TOO_LARGE
        for name in written & before.keys():
            kind = type(before[name])
            hashes_by_value = any(vars(base).get("__hash__") for base in kind.__mro__[:-1])
            is_immutable = hashes_by_value or kind is type(None)
            keepers = snapshot.walk.keepers(kind)
            if name in self._reading.assigned:  # As in `index.name = "day"`.
                keepers = tuple(keeper for keeper in keepers if type(keeper) is not Keeper)
            is_saved = any(keeper.restores for keeper in keepers)
            if not (is_immutable or is_saved or issubclass(kind, CODE)):
                yield name, _OPAQUE
        for saved in snapshot.saved:
            is_named = saved.value is before.get(saved.name)
            if is_named and type(saved.keeper) is Position and saved.state is None:
                yield saved.name, _USED_UP


def _library_changes(code: str, variables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each with the reason. `variables` are those after the step, which has made its imports."""
    for node in find_all(parse_cell(code), ast.AST):
        if isinstance(node, ast.Call) and _changes_connection(node):
            name = root_of(node)
            owner = variables.get(name)
            if is_connection(owner) or type(owner).__name__ == "Cursor":
                yield name, _IN_A_CONNECTION
            elif _library_of(owner) == "duckdb":
                yield "DuckDB's default connection", _IN_A_CONNECTION
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            library = _library_of(variables.get(root_of(call)))
            if library not in ("", "duckdb", *_SAVED) and _SETTER.fullmatch(called_name(call)):
                yield ast.unparse(call.func), _IN_A_LIBRARY
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            is_saved = re.search(r"\.options\.|getcontext|sys\.path", target := ast.unparse(node))
            if _library_of(variables.get(root_of(node))) and not is_saved and "(" not in target:
                yield target, _IN_A_LIBRARY


def _changes_connection(call: ast.Call) -> bool:
    if _CONNECTION_METHOD.fullmatch(called_name(call)):
        return True
    text = next(iter(constants_in(call.args[0])), None) if call.args else None
    is_sql = called_name(call) in ("execute", "executescript", "sql", "query", "exec_driver_sql")
    return is_sql and isinstance(text, str) and changes_session(text)


def _library_of(value: object) -> str:
    """The installed package that this module is part of, or "" for anything else."""
    name = vars(value).get("__name__", "") if issubclass(type(value), ModuleType) else ""
    return str(name).partition(".")[0] if name and is_library(name) else ""
