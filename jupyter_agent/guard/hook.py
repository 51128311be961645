"""The audit hook, and which threads it listens to."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial, wraps
from typing import Any

from .callers import caller_of
from .events import EVENTS

# A hook can't be removed, and Python calls it for each `id()` in the user's own cells. So it is
# a `partial`, whose function can be swapped: between steps that is a C function that does nothing.
_IDLE = dict[str, Any]().get
_hook = partial(_IDLE)
_listeners: list["Listener"] = []


class Listener:
    """Hears the thread that it was made on, the threads that this starts, and its pool work."""

    def __init__(self, hear: Callable[[str, tuple[Any, ...]], None]) -> None:
        self._hear = hear
        self._threads: list[threading.Thread] = []
        self._local = threading.local()
        self._local.is_step = True

    def is_listening(self) -> bool:
        local = self._local
        if not hasattr(local, "is_step"):
            ident = threading.get_ident()
            local.is_step = any(one.ident == ident and one.is_alive() for one in self._threads)
        return bool(local.is_step)

    @contextmanager
    def set_listening(self, is_step: bool) -> Iterator[None]:
        before, self._local.is_step = self.is_listening(), is_step
        try:
            yield
        finally:
            self._local.is_step = before

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_listening():
            with self.set_listening(False):
                self._hear(event, arguments)

    @contextmanager
    def active(self) -> Iterator[None]:
        _install()
        thread: Any = threading.Thread
        pool: Any = ThreadPoolExecutor
        start, submit = thread.start, pool.submit
        try:
            _listeners.append(self)
            thread.start, pool.submit = self._noting(start), self._marking(submit)
            _point_at(_dispatch)
            yield
        finally:
            thread.start, pool.submit = start, submit
            _listeners[:] = [listener for listener in _listeners if listener is not self]
            _point_at(_dispatch if _listeners else _IDLE)

    def _is_steps_work(self) -> bool:
        return self.is_listening() and not caller_of("thread").is_own_business

    def _noting(self, start: Any) -> Any:
        """Not every release of Python raises an audit event for a new thread."""

        @wraps(start)
        def noted_start(thread: threading.Thread) -> None:
            if self._is_steps_work():
                self._threads.append(thread)
            start(thread)

        return noted_start

    def _marking(self, submit: Any) -> Any:
        """A pool's threads may be older than the step, so the work itself carries the mark."""

        @wraps(submit)
        def marked_submit(pool: Any, work: Any, /, *arguments: Any, **options: Any) -> Any:
            is_step = self._is_steps_work()

            def marked() -> Any:
                with self.set_listening(is_step):
                    return work(*arguments, **options)

            return submit(pool, marked)

        return marked_submit


def current() -> Listener | None:
    return next(reversed(_listeners), None)


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in EVENTS and (listener := current()):
        listener.notice(event, arguments)


def _point_at(function: Callable[..., Any]) -> None:
    _hook.__setstate__((function, (), None, None))  # type: ignore[attr-defined]


@cache
def _install() -> None:
    sys.addaudithook(_hook)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_listeners.clear)  # A child has nobody to ask.
