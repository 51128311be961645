"""Telling the user that a model's reply is late.

The run's own thread is blocked on the connection, so another thread reports the wait. It never
ends the request: a slow local model can't be told from a server that has hung.
"""

import threading
import time
from collections.abc import Callable
from contextvars import copy_context

from .events import Event, ModelCalled, Progress, TextDelta

#: The wait is reported after this many seconds, and again after each further period.
NOTICE_SECONDS = 10
_POLL_SECONDS = 0.25


class WaitReporter:
    """Reports on one request, for the length of a `with` block."""

    def __init__(self, model: str, emit: Callable[[Event], None]) -> None:
        self._model, self._emit = model, emit
        #: None while a `Progress` event explains the wait, as before a retry.
        self._silent_since: float | None = time.monotonic()
        self._ended = threading.Event()
        # The context holds the kernel request that the thread's messages belong to.
        self._thread = threading.Thread(target=copy_context().run, args=(self._watch,), daemon=True)

    def __enter__(self) -> "WaitReporter":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._thread.join()

    def hear(self, event: Event) -> None:
        if isinstance(event, ModelCalled | TextDelta):
            self._silent_since = time.monotonic()
        elif isinstance(event, Progress):
            self._silent_since = None

    def _watch(self) -> None:
        reported = 0.0
        while not self._ended.wait(_POLL_SECONDS):
            since = self._silent_since
            silence = 0 if since is None else time.monotonic() - since
            seconds = silence // NOTICE_SECONDS * NOTICE_SECONDS
            if seconds > reported:
                self._emit(Progress(text=self._message(seconds)))
            reported = seconds

    def _message(self, seconds: float) -> str:
        return (
            f"Still waiting for the model {self._model} after {seconds:.0f} s. It may be slow or "
            "stuck. You can keep waiting, or stop the run and choose another model"
        )
