"""Finding the objects that some variables lead to, and saving their state at one moment."""

import builtins
import os
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from types import FunctionType
from typing import Any

from .. import feature_hooks
from .frames import Array, Depth
from .keepers import Batch, Batches, Keeper
from .kinds import CODE, keepers_of, keepers_of_code
from .reading import globals_of

MIN_BATCH = 200

#: What it takes to note one object, beside the copy of its contents.
OVERHEAD_BYTES = 250
RANDOM_STATE = "the random state"


class Walk:
    """Visits each object once, however many variables lead to it."""

    def __init__(self, variables: Mapping[str, Any], depth: Depth = "columns") -> None:
        self.seen: dict[int, object] = {}
        #: The variables that the functions met so far read.
        self.globals: list[str] = []
        self._variables = variables
        self._depth = depth
        self._keepers: dict[type, tuple[Keeper, ...]] = {Batch: (Batches(),)}

    def variables(self, names: Iterable[str]) -> Iterator[tuple[str, object]]:
        """These, and then those that functions turn out to use."""
        self.globals += names
        for name in self.globals:  # It grows.
            yield name, self._variables[name]

    def objects(self, root: object) -> Iterator[tuple[Any, Keeper]]:
        pending = [root]
        while pending:
            value = pending.pop()
            if id(value) in self.seen or _is_namespace(value):
                continue
            self.seen[id(value)] = value
            is_code = issubclass(type(value), CODE)
            keepers = keepers_of_code(value) if is_code else self.keepers(type(value))
            if keepers and type(value) is FunctionType:
                used = dict.fromkeys(globals_of(value.__code__, self._variables))
                self.globals += [name for name in used if name not in self.globals]
            for keeper in keepers:
                yield value, keeper
                parts = list(keeper.parts(value))
                # A million numbers are passed over without a look at each.
                kinds = {k for k in set(map(type, parts)) if issubclass(k, CODE) or self.keepers(k)}
                if len(parts) >= MIN_BATCH:
                    pending += (self._batch(kind, parts) for kind in kinds & {dict, list})
                    kinds -= {dict, list}
                pending += [part for part in parts if type(part) in kinds] if kinds else ()

    def _batch(self, kind: type, parts: list[Any]) -> Batch:
        unseen = {
            id(part): part for part in parts if type(part) is kind and id(part) not in self.seen
        }
        members = [part for part in unseen.values() if not _is_namespace(part)]
        self.seen |= unseen
        return Batch(kind, members)

    def visit(self, roots: Iterable[object], limit: int) -> None:
        """Only fills `seen`, with up to `limit` objects for each root."""
        for root in roots:
            with suppress(Exception):
                for _ in islice(self.objects(root), limit):
                    pass

    def keepers(self, kind: type) -> tuple[Keeper, ...]:
        if kind not in self._keepers:
            self._keepers[kind] = keepers_of(kind, self._depth)
        return self._keepers[kind]


def _is_namespace(value: object) -> bool:
    # Each module holds the built-in names, which lead to the shell.
    return type(value) is dict and ("__builtins__" in value or value is vars(builtins))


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

    def retaken(self) -> "Saved":
        try:
            return replace(self, state=self.keeper.save(self.value))
        except Exception:
            return replace(self, keeper=Keeper(), state=None)


class Snapshot:
    def __init__(self, walk: Walk, budget: int) -> None:
        self.saved: list[Saved] = []
        #: The variables that were too large, or that hold something that couldn't be read.
        self.incomplete: set[str] = set()
        self.walk = walk
        self._bytes_left = budget

    def take(self, roots: Iterable[tuple[str, object]]) -> None:
        for name, root in roots:
            try:
                for value, keeper in self.walk.objects(root):
                    size = keeper.cost(value)
                    if size + OVERHEAD_BYTES > self._bytes_left:
                        self.incomplete.add(name)
                        break
                    self._bytes_left -= size + OVERHEAD_BYTES
                    self.saved.append(Saved(name, value, keeper, keeper.save(value), size))
            except Exception:  # Any object may be in the kernel, and none may fail the step.
                self.incomplete.add(name)

    def take_process_state(self, code: str) -> None:
        """What no variable leads to: the working folder, and the state that features keep."""
        keepers: dict[str, Keeper] = {"the working folder": _Folder()}
        for hook in feature_hooks.named("keepers_for"):
            keepers |= hook(code)
        for name, keeper in keepers.items():
            with suppress(Exception):  # This may not fail the step either.
                # A run's journal knows an entry by the identity of its value, so that is the class.
                self.saved.append(Saved(name, type(keeper), keeper, keeper.save(None), 0))

    def changed(self) -> list[Saved]:
        differing = {id(saved) for saved in self.saved if not saved.is_same()}
        arrays = (s for s in self.saved if id(s) in differing and type(s.keeper) is Array)
        rewritten = {saved.name for saved in arrays}
        return [
            one
            for saved in self.saved
            if id(saved) in differing
            or (saved.name in rewritten and saved.keeper.has_moved(saved.value, saved.state))
            for one in _changed_members(saved)
        ]


def _changed_members(saved: Saved) -> Iterator[Saved]:
    if not isinstance(saved.keeper, Batches):
        yield saved
        return
    for value, keeper, state in saved.keeper.one_by_one(saved.value, saved.state):
        if not keeper.is_same(value, state):
            yield Saved(saved.name, value, keeper, state, keeper.cost(value) + OVERHEAD_BYTES)


def global_generators() -> Iterator[tuple[str, object]]:
    yield RANDOM_STATE, random.random
    if numpy_random := sys.modules.get("numpy.random"):
        yield RANDOM_STATE, getattr(numpy_random, "mtrand", numpy_random)._rand


class _Folder(Keeper):
    def save(self, value: Any) -> str:
        try:
            return os.getcwd()
        except OSError:  # It was deleted.
            return ""

    def restore(self, value: Any, state: str) -> None:
        os.chdir(state)
