"""What one step did to the kernel's memory."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .bindings import Names, Rebinding
from .frames import Depth
from .keeper import Keeper
from .kinds import CODE
from .plain import Position
from .reading import read
from .settings import SettingsWatch
from .snapshot import Saved, Snapshot, global_generators
from .unreachable import unreachable_changes
from .walk import Walk

REFUSED = "it could not be changed back"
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
        walk = Walk(self._before, "arrays" if reading.writes_beneath_frames else depth)
        self._snapshot = Snapshot(walk, budget)
        self._snapshot.take_folder()
        if "rpy2" in sys.modules or "rpy2" in code:
            self._snapshot.take_r()
        self._snapshot.take(global_generators())
        self._snapshot.take(walk.variables(reading.names))
        self._snapshot.take((f"the module {name}", sys.modules[name]) for name in reading.modules)
        self._code, self._settings = code, SettingsWatch(code)

    def change(self, variables: Names) -> StepChange:
        snapshot = self._snapshot
        changed = [*snapshot.changed(), *self._settings.changed()]
        lost = dict(self._unseen_changes())
        for name, why in unreachable_changes(self._code, variables):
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
            if name in written or name in self._reading.handed_over or by_a_function:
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
