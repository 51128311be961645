"""Putting the history to the model: within its window, its time limit and the run's budget."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from ..errors import AgentError
from ..privacy.history import visible
from ..tools.compact import compact
from .budget import Budget
from .compaction import compacted
from .events import Compacted, Event, ModelCalled, Notice, TextDelta, UsageReported
from .interrupts import Interrupts
from .messages import Briefing, Memory, said
from .model import ContextOverflowError, Model, Reply, Replying, Request
from .observations import shorten
from .room import CROWDED, Room
from .tokens import BYTES_PER_TOKEN, message_tokens, request_tokens
from .waiting import WaitReporter

MAX_OVERFLOWS = 4
COMPACTED = "Earlier outputs and turns were shortened for the model. The notebook has them whole."


@dataclass
class Asker:
    """Serves one run."""

    model: Model
    memory: Memory
    room: Room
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
        self.room.state(self.model.context_window)
        size = self._tokens(request := write())
        if self.wants_room or self.room.is_full(size):
            yield from self._compact(request)
            size = self._tokens(request := write())
        overflows = 0
        while True:
            request, size = self._offering_compaction(request, size)
            try:
                return (yield from self._send(request, size))
            except ContextOverflowError:
                overflows += 1
                self.room.state(self.model.context_window)
                if overflows < MAX_OVERFLOWS and (yield from self._compact(request, size)):
                    self.room.refused(size)
                elif overflows > 1:  # Once is tried anyway: a shared server may be full for now.
                    raise
            size = self._tokens(request := write())

    def consult(
        self, brief: str, text: str, options: dict[str, Any] | None = None
    ) -> Generator[Event, None, str]:
        """A question on the side, with no history. The reply is shown as reasoning."""
        self.budget.check()
        text = shorten(text, int(self.room.window * CROWDED) * BYTES_PER_TOKEN)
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
        if names and compact.name not in names and self.room.is_crowded(size):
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
        sizes = self.room.sizes(self._tokens(request) - size, within=refused)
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
                    self.room.measure(size, event.usage.input_tokens)
                    yield from self.budget.spend(event.usage, self.model.name)
