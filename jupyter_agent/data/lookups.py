"""Asking a database or a cluster about itself: once, and without ever waiting long."""

import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")

PATIENCE_SECONDS = 2.0
# How long each further source is waited for, once the others have used up `PATIENCE_SECONDS`.
LEAST_SECONDS = 0.2


class UnavailableError(Exception):
    """Says why in our own words: a driver's message can quote a password."""


class _Lookup:
    def __init__(self, source: object, lasting: bool) -> None:
        # Never a strong reference, which would keep a deleted connection and its locks alive.
        self._source: Callable[[], object] | None = None
        with suppress(TypeError):
            self._source = weakref.ref(source)
        self.lasting = lasting
        self.is_stale = True
        self.was_slow = False
        self.answer: Any = None
        self.error_text = "no answer yet"
        self.idle = threading.Event()
        self.idle.set()

    def is_of(self, source: object) -> bool:
        return self._source is None or self._source() is source

    def read(self, read: Callable[[], Any]) -> None:
        began = time.monotonic()
        try:
            self.answer = read()
            self.error_text = ""
        except UnavailableError as error:
            self.error_text = str(error)
        except Exception as error:
            self.error_text = type(error).__name__
        finally:
            self.was_slow = time.monotonic() - began > PATIENCE_SECONDS
            self.idle.set()


class Lookups:
    """Keeps each source's answer until `expire`. A late answer is kept for the next call."""

    def __init__(self, patience: float = PATIENCE_SECONDS) -> None:
        self._patience = self._patience_left = patience
        self._lookups: dict[int, _Lookup] = {}

    def begin_round(self, sources: Iterable[object]) -> None:
        """Reset the time to wait, and forget all sources but these."""
        self._patience_left = self._patience
        alive = set(map(id, sources))
        self._lookups = {key: found for key, found in self._lookups.items() if key in alive}

    def expire(self) -> None:
        for lookup in self._lookups.values():
            lookup.is_stale |= not lookup.lasting or bool(lookup.error_text)

    def get(
        self, source: object, read: Callable[[], T], *, lasting: bool = False, here: bool = False
    ) -> T:
        """A `lasting` answer never changes. `here` is for a source that is tied to its thread."""
        lookup = self._lookups.get(id(source))
        if lookup is None or not lookup.is_of(source):
            lookup = self._lookups[id(source)] = _Lookup(source, lasting)
        if lookup.is_stale and lookup.idle.is_set():
            lookup.is_stale = False
            lookup.idle.clear()
            if here:
                lookup.read(read)
            else:
                self._read_in_thread(lookup, read)
        if lookup.error_text:
            raise UnavailableError(lookup.error_text)
        return cast(T, lookup.answer)

    def _read_in_thread(self, lookup: _Lookup, read: Callable[[], Any]) -> None:
        seconds = 0 if lookup.was_slow else max(self._patience_left, LEAST_SECONDS)
        began = time.monotonic()
        threading.Thread(target=lookup.read, args=(read,), daemon=True).start()
        lookup.idle.wait(seconds)
        self._patience_left -= time.monotonic() - began
