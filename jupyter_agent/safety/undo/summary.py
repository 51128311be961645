"""A run's changes to variables, and an undo's, in words."""

from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ...data.values import listed
from .bindings import UNBOUND, Names
from .frames import SavedFrame, is_frame, overwritten_columns
from .journal import Journal, Undone

_ADVICE = "To match the notebook again, run the cells that make them."


def variables_line(journal: Journal) -> str:
    pairs = {n: pair for n, pair in journal.names.changes.items() if _is_reported(n, pair[1])}
    created = [name for name, (before, _) in pairs.items() if before is UNBOUND]
    deleted = [name for name, (_, after) in pairs.items() if after is UNBOUND]
    in_place = {name for name in journal.changed | journal.lost.keys() if name.isidentifier()}
    changed = sorted((pairs.keys() | in_place) - {*created, *deleted})
    created = [name for name in created if not _is_imported(pairs[name][1])]
    groups = {"Created": created, "Changed": changed, "Deleted": deleted}
    return " · ".join(f"{verb}: {listed(names)}" for verb, names in groups.items() if names)


def warnings(
    journal: Journal, variables: Names, is_users: Callable[[str, object], bool]
) -> Iterator[str]:
    """`is_users` tells by a variable's name and old value whether the user made it."""
    overwritten = []
    for name, (before, after) in journal.names.changes.items():
        if before is not UNBOUND and _is_reported(name, before):
            if loss := _rows_lost(name, before, after):
                yield loss
            elif is_users(name, before):
                overwritten.append(name)
    if overwritten:
        yield f"This run overwrote or deleted your {listed(overwritten)}."
    older = [name for name in variables if name not in journal.names.changes]
    holders = {id(variables[name]): name for name in reversed(older)}
    for saved in journal.objects.values():
        name = holders.get(id(saved.value), saved.name)
        if isinstance(saved.state, SavedFrame) and name not in overwritten:
            old, new = saved.state.copy, saved.value
            if loss := _rows_lost(name, old, new):
                yield loss
            elif (columns := overwritten_columns(old, new)) and is_users(name, new):
                yield f"This run overwrote or dropped columns of your {name}: {listed(columns)}."


def _is_reported(name: str, value: object) -> bool:
    return not name.startswith("_") and not issubclass(type(value), ModuleType)


def _is_imported(value: Any) -> bool:
    is_code = issubclass(type(value), type | FunctionType | BuiltinFunctionType)
    return is_code and value.__module__ != "__main__"


def _rows_lost(name: str, old: Any, new: Any) -> str:
    is_table = is_frame(old) or str(type(old).__module__).startswith("polars.dataframe")
    if not is_table or type(new) is not type(old) or len(new) >= len(old):
        return ""
    return f"This run dropped {len(old) - len(new):,} of the {len(old):,} rows of {name}."


def done_lines(undone: Undone) -> list[str]:
    groups = {"Removed": undone.removed, "Restored": undone.restored}
    return [f"{verb}: {listed(names)}." for verb, names in groups.items() if names]


def left_lines(undone: Undone) -> list[str]:
    lines = [f"Not restored: {name} ({reason})." for name, reason in undone.lost.items()]
    if changed := sorted(undone.obstacles.changed):
        lines.append(f"Not restored, because of changes made since: {listed(changed)}. {_ADVICE}")
    if used := sorted(undone.obstacles.used):
        lines.append(
            f"Code that ran since has used {listed(used)}. Its results were kept, and may "
            "differ when it is run again."
        )
    return lines
