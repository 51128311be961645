"""The keeper of pandas' frames and series. It uses pandas' private parts.

With copy-on-write, a shallow copy is a snapshot that costs nothing until the frame is written to.
Without it, or when code writes to the arrays beneath, those are saved as arrays in their own right.
"""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .keeper import Keeper, identical

#: Whether the lists and dicts in a frame's cells are saved too, or also its arrays.
Depth = Literal["columns", "cells", "arrays"]

_SAMPLED_CELLS = 200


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


class ExtensionData(Keeper):
    """The part of an extension array that isn't among its attributes."""

    def parts(self, value: Any) -> Iterable[object]:
        return [getattr(value, "_ndarray", None)]


def is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return bool(pandas and issubclass(type(value), (pandas.DataFrame, pandas.Series)))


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
