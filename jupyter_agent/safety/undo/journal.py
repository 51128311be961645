"""What a run did to the kernel's memory, and taking that back."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from .bindings import Names, Rebinding, users_names
from .frames import SavedFrame, bytes_apart, is_frame, is_view, memory_of
from .reading import read
from .snapshot import Saved, Snapshot, Walk
from .step import REFUSED, StepChange

# For the copies that show whether the user has changed a result. Beyond it, the source decides.
WATCH_BYTES = 50_000_000
# For each variable, where a walk only looks for aliases or sizes: about 50 ms.
MAX_OBJECTS_READ = 5000
_DROPPED = "its old value was let go to stay within the undo_memory setting"


@dataclass
class Obstacles:
    """What later work has done with a run's variables."""

    changed: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


@dataclass
class Undone:
    removed: list[str]
    restored: list[str]
    obstacles: Obstacles
    lost: dict[str, str]
    #: Puts the run's work back.
    redo: Callable[[], None]


class Journal:
    def __init__(self) -> None:
        self.names = Rebinding({})
        #: The first saved state of each object that the run changed and didn't make.
        self.objects: dict[tuple[int, type], Saved] = {}
        self.lost: dict[str, str] = {}
        #: The variables that hold an object that was changed in place.
        self.changed: set[str] = set()
        self._made: set[int] = set()
        self._released: set[str] = set()
        #: The id of the value that each variable in `changed` had at the run's end.
        self._holders: dict[str, int] = {}
        self._end = Snapshot(Walk({}), 0)

    def add(self, step: StepChange, variables: Names) -> None:
        self.lost |= {
            name: why
            for name, why in step.lost.items()
            if id(variables.get(name)) not in self._made
        }
        self.names = self.names.then(step.names)
        for saved in step.objects:
            # Writing to a new view writes to the old array.
            if id(saved.value) not in self._made or is_view(saved.value):
                self.objects.setdefault((id(saved.value), type(saved.keeper)), saved)
                self.changed.add(saved.name)
        self.changed |= _aliases(self.objects.values(), variables)
        if step.reached is not None:
            walk = Walk({})
            walk.visit((after for _, after in step.names.changes.values()), MAX_OBJECTS_READ)
            self._made |= walk.seen.keys() - step.reached

    def close(self, variables: Names) -> None:
        """Note how the run left things, to tell later whether the user has changed them."""
        self._end = end = Snapshot(Walk({}), WATCH_BYTES)
        end.saved += [s.retaken() for s in self.objects.values() if not _is_variable(s)]
        end.take((s.name, s.value) for s in self.objects.values() if _is_variable(s))
        end.take((name, after) for name, (_, after) in self.names.changes.items())
        end.walk.seen.clear()
        self._made.clear()
        self._holders = {name: id(variables[name]) for name in self.changed & variables.keys()}

    def release(self, variables: Names, rebound_later: set[str]) -> None:
        """Drop the variables that the user has rebound or deleted, so that they can be freed."""
        gone = {
            name for name, value_id in self._holders.items() if id(variables.get(name)) != value_id
        }
        if gone := (gone | self.names.rebound_since(variables)) - rebound_later:
            self._released |= gone
            self._reassign(gone, variables)
            self._forget(gone)

    def _reassign(self, gone: set[str], variables: Names) -> None:
        """A changed object that another variable still leads to now belongs to that variable."""
        orphans = {key: saved for key, saved in self.objects.items() if saved.name in gone}
        walk = Walk({}, "cells")
        # Those that hold one themselves come first.
        for name in sorted(variables.keys() - gone, key=lambda n: n not in self._holders):
            if not orphans:
                break
            walk.visit([variables[name]], MAX_OBJECTS_READ)
            # With the rest of that variable, such as the old arrays that a saved frame shares.
            reached = {saved.name for key, saved in orphans.items() if key[0] in walk.seen}
            for key in [key for key, saved in orphans.items() if saved.name in reached]:
                self.objects[key] = replace(orphans.pop(key), name=name)
                self.changed.add(name)
                self._holders[name] = id(variables[name])

    def give_up(self) -> None:
        """Let go of all old values. Only the variables that the run made can still be removed."""
        names = (self.names.changes.keys() | self.changed) - {*self.names.created}
        self._end.incomplete |= {saved.name for saved in self._end.saved if saved.size}
        self._end.saved = [saved for saved in self._end.saved if not saved.size]
        self.lost |= dict.fromkeys(sorted(names), _DROPPED)
        self._forget(names)

    def _forget(self, names: set[str]) -> None:
        self.names, self.changed = self.names.without(names), self.changed - names
        self._holders = {
            name: value_id for name, value_id in self._holders.items() if name not in names
        }
        self.objects = {key: s for key, s in self.objects.items() if s.name not in names}
        kept = {key for key, _ in self.objects}
        ends = (s for s in self._end.saved if s.name not in names or id(s.value) in kept)
        self._end.saved = list(ends)
        vars(self).pop("size", None)

    @property
    def copied(self) -> int:
        return sum(saved.size for saved in self.objects.values())

    @cached_property
    def size(self) -> int:
        """About how many bytes are alive only for the sake of undo."""
        olds = [_size(before, after) for before, after in self.names.changes.values()]
        copies = [
            _size(s.state.copy, s.value) if isinstance(s.state, SavedFrame) else s.size
            for s in self.objects.values()
        ]
        return sum(olds) + sum(copies) + sum(saved.size for saved in self._end.saved)

    def obstacles(self, variables: Names, later: Sequence[str], bound: set[str]) -> Obstacles:
        """`later` is the code that has run since, and `bound` the names that it binds."""
        ours = self.names.changes.keys() | self.changed | self._released
        found = Obstacles(self._released | (bound & self.names.changes.keys()))
        found.changed |= self.names.rebound_since(variables)
        differing = self._end.changed()
        ids = {id(saved.value) for saved in differing}
        found.changed |= {saved.name for saved in differing}
        found.changed |= {saved.name for saved in self.objects.values() if id(saved.value) in ids}
        owners = {memory_of(saved.value): saved.name for saved in self.objects.values()}
        known = dict.fromkeys(ours) | variables
        for code in dict.fromkeys(later):
            reading, walk = read(code, known), Walk(known)
            walk.visit((value for _, value in walk.variables(reading.names)), MAX_OBJECTS_READ)
            reached = {owners.get(memory_of(value), "") for value in walk.seen.values()}
            used = (reached | set(walk.globals)) & ours
            found.used |= used
            if reading.written:
                found.changed |= used & self._end.incomplete
        found.used -= found.changed
        return found

    def undo(self, namespace: Names, obstacles: Obstacles) -> Undone:
        """Variables that were changed since are left whole, as they are."""
        names = self.names.without(obstacles.changed)
        objects = [s for s in self.objects.values() if s.name not in obstacles.changed]
        now = [saved.retaken() for saved in objects]
        names.undo(namespace)
        lost = self.lost | {s.name: REFUSED for s in reversed(objects) if not s.restore()}

        def redo() -> None:
            names.reversed().undo(namespace)
            for saved in now:
                saved.restore()

        left = [s for s in self.objects.values() if s.name in obstacles.changed]
        obstacles.changed |= _aliases(left, namespace)
        back = {*names.changes, *(saved.name for saved in objects), *_aliases(objects, namespace)}
        back -= {*obstacles.changed, *lost, *names.created}
        return Undone(names.created, sorted(back), obstacles, lost, redo)


def _is_variable(saved: Saved) -> bool:
    """Otherwise it is a setting, the working folder or the like, and has a name in words."""
    return saved.name.isidentifier()


def _aliases(objects: Iterable[Saved], namespace: Names) -> set[str]:
    ids = {id(saved.value) for saved in objects if _is_variable(saved)}
    if not ids:
        return set()
    return {name for name, value in users_names(namespace, {}).items() if id(value) in ids}


def _size(old: object, new: object) -> int:
    if is_frame(old):
        return bytes_apart(old, new)
    walk, size = Walk({}), 0
    with suppress(Exception):
        for value, keeper in islice(walk.objects(old), MAX_OBJECTS_READ):
            if is_frame(value):
                size += bytes_apart(value, None)
            else:
                size += int(getattr(type(value), "estimated_size", keeper.cost)(value))
        return max(size, sys.getsizeof(old))
    return size
