"""Sending the history to the model: within its window, its time limit and the run's budget."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass, replace
from typing import Any

from ..base.errors import AgentError
from .budget import Budget
from .compaction import compact, compacted
from .context_window import CROWDED, ContextWindow
from .events import Compacted, Event, ModelCalled, Notice, Progress, TextDelta, UsageReported
from .gate import visible
from .interrupts import Interrupts
from .messages import Briefing, Memory, said
from .model import (
    BYTES_PER_TOKEN,
    ContextOverflowError,
    Model,
    Reply,
    Replying,
    Request,
    message_tokens,
    request_tokens,
)
from .observations import shorten

#: The wait is reported after this many seconds, and again after each further period.
NOTICE_SECONDS = 10
_POLL_SECONDS = 0.25

MAX_OVERFLOWS = 4
COMPACTED = "Earlier outputs and turns were shortened for the model. The notebook has them whole."


class WaitReporter:
    """Tells the user that a reply is late, for the length of a `with` block.

    The run's own thread is blocked on the connection, so another thread reports the wait. It never
    ends the request: a slow local model can't be told from a server that has hung.
    """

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


@dataclass
class Asker:
    """Serves one run."""

    model: Model
    memory: Memory
    window: ContextWindow
    budget: Budget
    interrupts: Interrupts
    timeout: float
    #: Describes the kernel and the notebook from scratch.
    brief_anew: Callable[[], Briefing]
    privacy: str
    #: Records an event at once, from any thread.
    emit: Callable[[Event], None]
    #: The model has called the `compact` tool.
    wants_room: bool = False

    def ask(self, write: Callable[[], Request]) -> Replying:
        """`write` makes the request from the memory, which may be compacted more than once."""
        self.budget.check()
        self.window.state(self.model.context_window)
        size = self._tokens(request := write())
        if self.wants_room or self.window.is_full(size):
            yield from self._compact(request)
            size = self._tokens(request := write())
        overflows = 0
        while True:
            request, size = self._offering_compaction(request, size)
            try:
                return (yield from self._send(request, size))
            except ContextOverflowError:
                overflows += 1
                self.window.state(self.model.context_window)
                if overflows < MAX_OVERFLOWS and (yield from self._compact(request, size)):
                    self.window.refused(size)
                elif overflows > 1:  # Once is tried anyway: a shared server may be full for now.
                    raise
            size = self._tokens(request := write())

    def consult(
        self, brief: str, text: str, options: dict[str, Any] | None = None
    ) -> Generator[Event, None, str]:
        """A question on the side, with no history. The reply is shown as reasoning."""
        self.budget.check()
        text = shorten(text, int(self.window.size * CROWDED) * BYTES_PER_TOKEN)
        request = Request([said("system", brief), said("user", text)], options=options)
        with closing(self._send(request, self._tokens(request))) as events:
            while True:
                try:
                    event = next(events)
                except StopIteration as done:
                    return str(done.value.message.content).strip()
                yield replace(event, reasoning=True) if isinstance(event, TextDelta) else event

    def _tokens(self, request: Request) -> int:
        return request_tokens(replace(request, messages=visible(request.messages, self.privacy)))

    def _offering_compaction(self, request: Request, size: int) -> tuple[Request, int]:
        names = [tool.name for tool in request.tools]
        if names and compact.name not in names and self.window.is_crowded(size):
            request = replace(request, tools=[*request.tools, compact.schema])
            return request, self._tokens(request)
        return request, size

    def _compact(
        self, request: Request, refused: int | None = None
    ) -> Generator[Event, None, bool]:
        """Returns whether the history got smaller."""
        # A summary must not be made of what the privacy level keeps back.
        history = visible(self.memory.messages, self.privacy)
        size = sum(map(message_tokens, history))
        sizes = self.window.sizes(self._tokens(request) - size, within=refused)
        if self.wants_room:
            sizes, self.wants_room = replace(sizes, target=0), False
        messages = compacted(history, self.brief_anew(), sizes)
        if sum(map(message_tokens, messages)) >= size:
            return False
        yield Compacted(messages=tuple(messages))
        yield Notice(text=COMPACTED)
        return True

    def _send(self, request: Request, size: int) -> Replying:
        yield ModelCalled(model=self.model.name)
        with (
            WaitReporter(self.model.name, self.emit) as waiting,
            closing(self.interrupts.relay(self.model.reply(request), self.timeout)) as events,
        ):
            while True:
                try:
                    event = next(events)
                except StopIteration as done:
                    reply: Reply = done.value
                    return reply
                except KeyboardInterrupt:
                    if self.interrupts.stopped or not self.interrupts.timed_out:
                        raise
                    raise AgentError(
                        f"The request to {self.model.name} timed out after {self.timeout:g} s: "
                        "its reply stalled or is too slow. Try again, or allow more with --timeout."
                    ) from None
                waiting.hear(event)
                if isinstance(event, ModelCalled):  # A retry.
                    self.budget.check()
                yield event
                if isinstance(event, UsageReported):
                    self.window.measure(size, event.usage.input_tokens)
                    yield from self.budget.spend(event.usage, self.model.name)
