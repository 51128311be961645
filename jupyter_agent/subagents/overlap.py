"""A model whose replies don't block, so that one thread can wait for several.

Only the exchange with the provider runs on a thread of its own. All that touches the kernel or
the record stays on the main thread.
"""

import threading
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from queue import SimpleQueue

from ..agent.events import Event
from ..agent.model import Model, Reply, Replying, Request


@dataclass(frozen=True, kw_only=True)
class Waiting(Event):
    """Nothing more has come yet, so another may have a turn."""


class Overlapping(Model):
    def __init__(self, model: Model, temperature: float | None, woken: threading.Event) -> None:
        """`woken` is set whenever there is something new."""
        self._model, self._temperature, self._woken = model, temperature, woken

    def prepare(self) -> Generator[Event, None, None]:
        model = self._model
        yield from model.prepare()
        self.name, self.destination, self.small = model.name, model.destination, model.small
        self.context_window = model.context_window

    def reply(self, request: Request) -> Replying:
        if self._temperature is not None:
            options = (request.options or {}) | {"temperature": self._temperature}
            request = replace(request, options=options)
        pieces, given_up = SimpleQueue[Event | Reply | Exception](), threading.Event()
        threading.Thread(target=self._fetch, args=(request, pieces, given_up), daemon=True).start()
        try:
            while True:
                piece = Waiting() if pieces.empty() else pieces.get()
                if isinstance(piece, Exception):
                    raise piece
                if isinstance(piece, Reply):
                    return piece
                yield piece
        finally:
            given_up.set()
            self.context_window = self._model.context_window

    def _fetch(
        self,
        request: Request,
        pieces: "SimpleQueue[Event | Reply | Exception]",
        given_up: threading.Event,
    ) -> None:
        try:
            with closing(self._model.reply(request)) as events:
                while not given_up.is_set():
                    pieces.put(next(events))
                    self._woken.set()
        except StopIteration as done:
            pieces.put(done.value)
        except Exception as error:
            pieces.put(error)
        self._woken.set()
