"""The state of the objects that some variables lead to, at one moment."""

import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from .arrays import Array
from .keeper import Keeper
from .walk import Walk

# For each variable: about two seconds' work if the code seems to write to it, and else 50 ms.
MAX_OBJECTS, MAX_OBJECTS_READ = 200_000, 5000
RANDOM_STATE, WORKING_FOLDER = "the random state", "the working folder"
R_STATE = "R's variables"


@dataclass(frozen=True, slots=True)
class Saved:
    """`name` is the first variable that led to `value`."""

    name: str
    value: Any
    keeper: Keeper
    state: Any
    size: int

    def is_same(self) -> bool:
        try:
            return self.keeper.is_same(self.value, self.state)
        except Exception:  # It was closed or broken, which is a change.
            return False

    def restore(self) -> bool:
        try:
            self.keeper.restore(self.value, self.state)
        except Exception:
            return False
        return self.keeper.restores

    def anew(self) -> "Saved":
        try:
            return replace(self, state=self.keeper.save(self.value))
        except Exception:
            return replace(self, keeper=Keeper())


class Snapshot:
    def __init__(self, walk: Walk, budget: int) -> None:
        self.saved: list[Saved] = []
        #: The variables that were too large, or that hold something that couldn't be read.
        self.incomplete: set[str] = set()
        self.walk, self._room = walk, budget

    def take(
        self,
        roots: Iterable[tuple[str, object]],
        is_written: Callable[[str], bool] = lambda _: False,
    ) -> None:
        for name, root in roots:
            limit = len(self.saved) + (MAX_OBJECTS if is_written(name) else MAX_OBJECTS_READ)
            try:
                for value, keeper in self.walk.objects(root):
                    size = keeper.cost(value)
                    if size > self._room or len(self.saved) >= limit:
                        self.incomplete.add(name)
                        break
                    self._room -= size
                    self.saved.append(Saved(name, value, keeper, keeper.save(value), size))
            except Exception:  # Any object may be in the kernel, and none may fail the step.
                self.incomplete.add(name)

    def take_folder(self) -> None:
        keeper = _Folder()
        self.saved.append(Saved(WORKING_FOLDER, os, keeper, keeper.save(os), 0))

    def take_r(self) -> None:
        from .r import RState

        with suppress(Exception):  # Nor may R's state fail the step.
            self.saved.append(Saved(R_STATE, RState, RState(), RState().save(None), 0))

    def changed(self) -> list[Saved]:
        differing = {id(saved) for saved in self.saved if not saved.is_same()}
        arrays = (s for s in self.saved if id(s) in differing and type(s.keeper) is Array)
        rewritten = {saved.name for saved in arrays}
        return [
            saved
            for saved in self.saved
            if id(saved) in differing
            or (saved.name in rewritten and saved.keeper.has_moved(saved.value, saved.state))
        ]


def global_generators() -> Iterator[tuple[str, object]]:
    yield RANDOM_STATE, random.random
    if numpys := sys.modules.get("numpy.random"):
        yield RANDOM_STATE, getattr(numpys, "mtrand", numpys)._rand


class _Folder(Keeper):
    def save(self, value: Any) -> str:
        try:
            return os.getcwd()
        except OSError:  # It was deleted.
            return ""

    def is_same(self, value: Any, state: str) -> bool:
        return self.save(value) == state

    def restore(self, value: Any, state: str) -> None:
        os.chdir(state)
