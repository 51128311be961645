"""Keepers, which save and restore one kind of object each, and those for Python's own objects.

These call the built-in type's methods, so that a subclass's own code doesn't run.
"""

import inspect
import io
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from operator import is_, length_hint
from types import CellType, FunctionType, GeneratorType, MemberDescriptorType
from typing import Any

_UNSET = object()


class Keeper:
    """Saves one level of an object, and puts it back in place, so that aliases follow.

    What the object holds is named by `parts`, and saved by its own keeper.
    """

    #: False for a keeper that can only notice a change.
    restores = True

    def parts(self, value: Any) -> Iterable[object]:
        return ()

    def cost(self, value: Any) -> int:
        """The bytes that `save` would take."""
        return 0

    def save(self, value: Any) -> Any:
        return None

    def is_same(self, value: Any, state: Any) -> bool:
        return bool(self.save(value) == state)

    def has_moved(self, value: Any, state: Any) -> bool:
        """Whether it now has equal parts, but other ones, which restoring the old won't reach."""
        return False

    def restore(self, value: Any, state: Any) -> None:
        """Leaves `state` fit to be restored again."""


def identical(these: list[Any], those: list[Any]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class Holder(Keeper):
    """For an object that can't change, but holds objects that can."""

    def __init__(self, parts: Callable[[Any], Iterable[object]]) -> None:
        self._parts = parts

    def parts(self, value: Any) -> Iterable[object]:
        return self._parts(value)


class Items(Keeper):
    """Lists, sets and deques."""

    def __init__(self, base: Any) -> None:
        self._base = base

    def parts(self, value: Any) -> list[Any]:
        return list(self._base.__iter__(value))

    def cost(self, value: Any) -> int:
        return 8 * int(self._base.__len__(value))

    def save(self, value: Any) -> list[Any]:
        return self.parts(value)

    def is_same(self, value: Any, state: list[Any]) -> bool:
        if self._base is set:  # Restoring one may change its order.
            return set.__eq__(value, set(state))
        return identical(self.parts(value), state)

    def restore(self, value: Any, state: list[Any]) -> None:
        self._base.clear(value)
        (set.update if self._base is set else self._base.extend)(value, state)


class Entries(Keeper):
    def __init__(self, base: Any) -> None:
        self._base = base

    def parts(self, value: Any) -> list[Any]:
        return list(self._base.values(value))

    def cost(self, value: Any) -> int:
        return 16 * dict.__len__(value)

    def save(self, value: Any) -> tuple[list[Any], list[Any]]:
        return list(self._base.keys(value)), self.parts(value)

    def is_same(self, value: Any, state: Any) -> bool:
        return all(map(identical, self.save(value), state))

    def restore(self, value: Any, state: Any) -> None:
        self._base.clear(value)
        for key, item in zip(*state, strict=True):
            self._base.__setitem__(value, key, item)


@dataclass(eq=False)
class Batch:
    """Many plain dicts or lists, such as the records of a JSON file."""

    kind: type
    members: list[Any]


class Batches(Keeper):
    """Saves and compares them all in a few calls, which is ten times as quick as one by one."""

    def parts(self, value: Batch) -> Iterable[object]:
        return _contents(value.kind, value.members)

    def cost(self, value: Batch) -> int:
        return sum(map(sys.getsizeof, value.members))

    def save(self, value: Batch) -> list[Any]:
        return list(map(value.kind, value.members))

    def is_same(self, value: Batch, state: list[Any]) -> bool:
        now, kind = value.members, value.kind
        return (
            list(map(len, now)) == list(map(len, state))
            and all(map(is_, chain.from_iterable(now), chain.from_iterable(state)))
            and all(map(is_, _contents(kind, now), _contents(kind, state)))
        )

    def one_by_one(self, value: Batch, state: list[Any]) -> Iterator[tuple[Any, Keeper, Any]]:
        keeper = Entries(dict) if value.kind is dict else Items(list)
        for member, copy in zip(value.members, state, strict=True):
            yield member, keeper, keeper.save(copy)


def _contents(kind: type, members: list[Any]) -> Iterable[object]:
    return chain.from_iterable(map(dict.values, members) if kind is dict else members)


class Buffer(Keeper):
    """`bytearray` and `array.array`."""

    def cost(self, value: Any) -> int:
        return sys.getsizeof(value)

    def save(self, value: Any) -> Any:
        return value[:]

    def is_same(self, value: Any, state: Any) -> bool:
        return bytes(value) == bytes(state)

    def restore(self, value: Any, state: Any) -> None:
        value[:] = state


class Pickled(Keeper):
    """Random generators and in-memory files, which hand out their whole state."""

    def cost(self, value: Any) -> int:
        return sys.getsizeof(value)

    def save(self, value: Any) -> bytes:
        # Without its memo, equal states give equal bytes.
        pickler = pickle.Pickler(buffer := io.BytesIO())
        pickler.fast = True
        pickler.dump(value.__getstate__())
        return buffer.getvalue()

    def restore(self, value: Any, state: bytes) -> None:
        value.__setstate__(pickle.loads(state))


class Attributes(Keeper):
    """An object's `__dict__` and slots."""

    def __init__(self, kind: type) -> None:
        declared = (vars(base) for base in kind.__mro__ if "__slots__" in vars(base))
        self._slots = [s for d in declared for s in d.values() if type(s) is MemberDescriptorType]
        self._kind = kind

    def parts(self, value: Any) -> Iterable[object]:
        return [self._kind, *self._compared(self.save(value)).values()]

    def save(self, value: Any) -> dict[Any, Any]:
        state = dict(_own_dict(value))
        for slot in self._slots:
            with suppress(AttributeError):
                state[slot] = slot.__get__(value)
        return state

    def is_same(self, value: Any, state: dict[Any, Any]) -> bool:
        now, then = self._compared(self.save(value)), self._compared(state)
        added = (key for key in now.keys() - then.keys() if not self._is_cached(key))
        return not any(added) and all(now.get(key, _UNSET) is then[key] for key in then)

    def restore(self, value: Any, state: dict[Any, Any]) -> None:
        own = _own_dict(value)
        for key in own.keys() - state.keys():
            del own[key]
        own.update({key: item for key, item in state.items() if key not in self._slots})
        for slot in self._slots:
            if slot in state:
                slot.__set__(value, state[slot])
            else:
                with suppress(AttributeError):
                    slot.__delete__(value)

    def _compared(self, state: dict[Any, Any]) -> dict[Any, Any]:
        # Merely reading a pandas or statsmodels object fills `_cache`. A warning fills the other.
        return {k: v for k, v in state.items() if k not in ("_cache", "__warningregistry__")}

    def _is_cached(self, key: Any) -> bool:
        found = inspect.getattr_static(self._kind, key, None) if isinstance(key, str) else None
        return hasattr(type(found), "__get__") and type(found) is not FunctionType


class Watched(Attributes):
    """A library's object, which may stand for a socket or a pool: it is watched, not restored."""

    restores = False

    def parts(self, value: Any) -> Iterable[object]:
        return ()

    def _compared(self, state: dict[Any, Any]) -> dict[Any, Any]:
        return {k: v for k, v in state.items() if isinstance(k, str) and not k.startswith("_")}


def _own_dict(value: object) -> dict[Any, Any]:
    own: dict[Any, Any] = {}
    with suppress(AttributeError):
        own = object.__getattribute__(value, "__dict__")
    return own


class ClassAttributes(Keeper):
    def parts(self, value: type) -> Iterable[object]:
        return [*value.__bases__, *self.save(value).values()]

    def save(self, value: type) -> dict[str, Any]:
        return {key: item for key, item in vars(value).items() if key != "__slotnames__"}

    def is_same(self, value: type, state: dict[str, Any]) -> bool:
        now = self.save(value)
        return now.keys() == state.keys() and all(now[key] is state[key] for key in now)

    def restore(self, value: type, state: dict[str, Any]) -> None:
        now = self.save(value)
        for key in now.keys() - state.keys():
            type.__delattr__(value, key)
        for key, item in state.items():
            if now.get(key, _UNSET) is not item:
                type.__setattr__(value, key, item)


class Closure(Keeper):
    def parts(self, value: CellType) -> list[Any]:
        try:
            return [value.cell_contents]
        except ValueError:  # It is empty.
            return []

    def save(self, value: CellType) -> list[Any]:
        return self.parts(value)

    def is_same(self, value: CellType, state: list[Any]) -> bool:
        return identical(self.parts(value), state)

    def restore(self, value: CellType, state: list[Any]) -> None:
        if state:
            value.cell_contents = state[0]
        else:
            del value.cell_contents


class Position(Keeper):
    """Iterators and open files, which can't be wound back."""

    restores = False

    def save(self, value: Any) -> object:
        """None where the object doesn't tell how far it has got."""
        if type(value) is GeneratorType:
            state = inspect.getgeneratorstate(value)
            return None if state == inspect.GEN_SUSPENDED else state
        with suppress(OSError, ValueError):
            if isinstance(value, io.IOBase):
                return "closed" if value.closed else value.tell()
        return left if (left := length_hint(value, -1)) >= 0 else None


def function_parts(function: FunctionType) -> Iterable[object]:
    cells = function.__closure__ or ()
    home = sys.modules.get(function.__module__)  # It may change that module's own variables.
    return [function.__defaults__, function.__kwdefaults__, *cells, home]
