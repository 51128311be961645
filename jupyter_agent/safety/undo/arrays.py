"""Keepers for NumPy's arrays and Polars' frames. Neither library is imported for their sake."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from .keeper import Keeper, identical

_COMPARED_AT_A_TIME = 1 << 20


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


def is_view(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return bool(numpy and issubclass(type(value), numpy.ndarray) and _base(value) is not None)


def memory_of(value: object) -> int:
    """An id that an array shares with its views."""
    while is_view(value):
        value = _base(value)
    return id(value)


def _base(array: Any) -> object:
    return array.base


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
