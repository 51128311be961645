"""Keepers for the arrays and frames of NumPy, Polars and pandas, without importing any of them.

The one for pandas uses private parts. With copy-on-write, a shallow copy is a snapshot that costs
nothing until the frame is written to. Without it, or when code writes to a frame's arrays, those
are saved as arrays in their own right.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from ...data.values import is_a
from .keepers import Keeper, identical

_COMPARED_AT_A_TIME = 1 << 20

#: Whether the lists and dicts in a frame's cells are saved too, or also its arrays.
Depth = Literal["columns", "cells", "arrays"]

_SAMPLED_CELLS = 200


class Array(Keeper):
    def parts(self, value: Any) -> Iterable[object]:
        return _bare(value).ravel().tolist() if value.dtype == object else ()

    def cost(self, value: Any) -> int:
        return int(value.nbytes)

    def save(self, value: Any) -> Any:
        return _bare(value).copy(order="K")

    def is_same(self, value: Any, state: Any) -> bool:
        now = _bare(value)
        if (now.shape, now.dtype) != (state.shape, state.dtype):
            return False
        if now.dtype == object:
            return identical(now.ravel().tolist(), state.ravel().tolist())
        if now.dtype.hasobject:
            return repr(now.tolist()) == repr(state.tolist())
        # As bytes, so that NaN equals itself, and in pieces, so that it takes no memory.
        flags = ["external_loop", "buffered", "zerosize_ok"]
        pieces = sys.modules["numpy"].nditer([now, state], flags, buffersize=_COMPARED_AT_A_TIME)
        return all(
            this[start : start + _COMPARED_AT_A_TIME].tobytes()
            == that[start : start + _COMPARED_AT_A_TIME].tobytes()
            for this, that in pieces
            for start in range(0, len(this), _COMPARED_AT_A_TIME)
        )

    def restore(self, value: Any, state: Any) -> None:
        if value.dtype != state.dtype:
            value.dtype = state.dtype
        if value.size != state.size:
            raise ValueError("resizing it back would leave its views pointing at freed memory")
        if value.shape != state.shape:
            value.resize(state.shape, refcheck=False)
        if value.flags.writeable:
            _bare(value)[...] = state
        elif not self.is_same(value, state):
            with suppress(ValueError):  # A view of read-only memory is restored by its owner.
                value.flags.writeable = True
                _bare(value)[...] = state


def _bare(array: Any) -> Any:
    return sys.modules["numpy"].asarray(array)


def is_view(value: Any) -> bool:
    return is_a(value, "numpy", "ndarray") and value.base is not None


def memory_of(value: Any) -> int:
    """An id that an array shares with its views."""
    while is_view(value):
        value = value.base
    return id(value)


class PolarsData(Keeper):
    """A clone shares its buffers, and a write copies them first."""

    def __init__(self, core: str) -> None:
        self._core = core

    def save(self, value: Any) -> Any:
        return value.clone()

    def is_same(self, value: Any, state: Any) -> bool:
        if self._core == "_s":
            value, state = value.to_frame(), state.to_frame()
        return bool(value.schema == state.schema and value.equals(state))

    def restore(self, value: Any, state: Any) -> None:
        setattr(value, self._core, getattr(state.clone(), self._core))


@dataclass(frozen=True)
class SavedFrame:
    copy: Any
    #: While the frame has these very arrays, its values need no comparing.
    blocks: list[Any]
    attributes: dict[str, Any]


class Frame(Keeper):
    def __init__(self, depth: Depth) -> None:
        self._depth = depth

    def parts(self, value: Any) -> Iterator[object]:
        yield from _attributes(value).values()
        for array in _blocks(value):
            if self._depth == "arrays" or not _copies_on_write():
                yield array
            elif self._depth == "cells" and array.dtype == object and _holds_containers(array):
                yield from array.ravel("K").tolist()

    def save(self, value: Any) -> SavedFrame:
        copy = value.copy(deep=False)
        # Before pandas 3 a shallow copy may share its axes, whose names can be set in place.
        copy._mgr.axes = [axis.view() for axis in copy._mgr.axes]
        return SavedFrame(copy, _blocks(value), _attributes(value))

    def is_same(self, value: Any, state: SavedFrame) -> bool:
        now, then = _attributes(value), state.attributes
        if now.keys() != then.keys() or not identical([*now.values()], [then[k] for k in now]):
            return False
        if not all(map(_same_axis, value.axes, state.copy.axes)):
            return False
        # pandas also rearranges its arrays when a frame is only read.
        return identical(_blocks(value), state.blocks) or all(
            map(_same_column, _columns(value), _columns(state.copy))
        )

    def has_moved(self, value: Any, state: SavedFrame) -> bool:
        # Without copy-on-write, `df["a"] *= 2` changes the saved array and then takes a copy.
        return not identical(_blocks(value), state.blocks)

    def restore(self, value: Any, state: SavedFrame) -> None:
        value._update_inplace(self.save(state.copy).copy)
        for key in _attributes(value):
            del vars(value)[key]
        vars(value).update(state.attributes)


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame", "Series")


def bytes_apart(old: Any, new: object) -> int:
    """The size of the columns of `old` that `new` doesn't share."""
    shared = set(map(_address, _columns(new))) if is_frame(new) else set()
    return sum(int(column.nbytes) for column in _columns(old) if _address(column) not in shared)


def overwritten_columns(old: Any, new: Any) -> list[str]:
    """The columns that were changed or dropped, if the frames have the same rows."""
    if old.ndim != 2 or not old.index.equals(new.index):
        return []
    now: dict[str, list[Any]] = {}  # A label may stand twice, or be NaN, which equals nothing.
    for label, column in zip(map(str, new.columns), _columns(new), strict=True):
        now.setdefault(label, []).append(column)
    return [
        label
        for label, column in zip(map(str, old.columns), _columns(old), strict=True)
        if not any(_same_column(column, other) for other in now.get(label, ()))
    ]


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return not pandas.__version__.startswith("2.") or pandas.options.mode.copy_on_write is True


def _blocks(frame: Any) -> list[Any]:
    return [block.values for block in frame._mgr.blocks]


def _columns(frame: Any) -> Iterable[Any]:
    columns: Iterable[Any] = frame._iter_column_arrays() if frame.ndim == 2 else [frame._values]
    return columns


def _attributes(frame: Any) -> dict[str, Any]:
    """`attrs`, a series' name, a subclass's metadata, and whatever the user has set."""
    kind = type(frame)
    return {
        key: item
        for key, item in vars(frame).items()
        if key in ("_attrs", *kind._metadata) or not (key.startswith("_") or hasattr(kind, key))
    }


def _holds_containers(array: Any) -> bool:
    kinds = set(map(type, array.ravel("K")))
    return any(kind.__hash__ is None or kind.__module__ == "__main__" for kind in kinds)


def _same_axis(this: Any, that: Any) -> bool:
    if list(this.names) != list(that.names):
        return False
    if getattr(this, "freq", None) != getattr(that, "freq", None):
        return False
    return bool(this.is_(that) or (this.dtype == that.dtype and this.equals(that)))


def _same_column(this: Any, that: Any) -> bool:
    if this.dtype != that.dtype or len(this) != len(that):
        return False
    if _address(this) == _address(that):
        return True
    series = sys.modules["pandas"].Series
    # A changed column mostly shows it in a sample, which spares reading all of it.
    return all(
        series(this[::step], dtype=this.dtype, copy=False).equals(
            series(that[::step], dtype=that.dtype, copy=False)
        )
        for step in {max(len(this) // _SAMPLED_CELLS, 1): 0, 1: 0}
    )


def _address(column: Any) -> object:
    """The same for two columns that are the same memory."""
    if hasattr(column, "_pa_array"):
        chunks = column._pa_array.chunks
        return tuple((c.offset, len(c), *(b and b.address for b in c.buffers())) for c in chunks)
    if hasattr(column, "_mask"):
        return _address(column._data), _address(column._mask)
    array = getattr(column, "_ndarray", column)
    interface = getattr(array, "__array_interface__", None)
    return (interface["data"][0], array.shape, array.strides) if interface else id(column)
