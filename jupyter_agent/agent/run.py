"""One run: its record, its step limit and its end. Whatever outlasts it is in the `Session`."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace

from ..base.errors import AgentError, UsageError
from ..base.secrets import Masker
from .approvals import Grant
from .budget import BudgetSpentError
from .context_window import ContextWindow
from .events import (
    Compacted,
    Event,
    MessageAdded,
    RunFinished,
    RunStarted,
    Steered,
    StopReason,
    Usage,
    UsageReported,
)
from .gate import masked_event, visible
from .interrupts import Interrupts
from .messages import Briefing, Memory, Message, known_facts, said, unanswered_calls
from .options import RunOptions
from .recaps import without_run
from .tool import Switches

MAX_PROMPT_CHARACTERS = 100_000

Listener = Callable[[Event], None]
Step = Callable[[], Iterator[Event]]


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise UsageError("The request is empty. Write what you want to know or have done.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise UsageError(
            f"The request has {len(prompt):,} characters, and the limit is "
            f"{MAX_PROMPT_CHARACTERS:,}. Put long data in a variable or a file, and name it."
        )


@dataclass
class Session:
    """What an agent keeps from one run to the next."""

    memory: Memory = field(default_factory=Memory)
    #: By the model's name.
    windows: dict[str, ContextWindow] = field(default_factory=dict)
    #: What the user has allowed for as long as the kernel lives.
    grants: set[Grant] = field(default_factory=set)
    switches: Switches = field(default_factory=Switches)
    #: The last notice of which model is used, so that it isn't repeated.
    introduction: str = ""

    def for_preview(self, more_messages: Sequence[Message]) -> "Session":
        memory = Memory([*self.memory.messages, *more_messages])
        return replace(self, memory=memory, windows=deepcopy(self.windows))


class Run:
    """Takes steps until one ends the run or the limit is reached.

    Steps are generators of events, so one loop serves both an agent's `run` and its `stream`.
    """

    def __init__(
        self, prompt: str, options: RunOptions, session: Session, interrupts: Interrupts
    ) -> None:
        check_prompt(prompt)
        self.prompt = prompt
        self.options = options
        self.session = session
        self.interrupts = interrupts
        self.id = options.id
        self.settings = options.settings
        self.max_steps = options.max_steps or self.settings.max_steps
        self.timeout = options.timeout or self.settings.timeout
        #: The record, which only grows.
        self.events: list[Event] = []
        self.steps = 0
        self._ending: RunFinished | None = None
        self._listener: Listener | None = None
        self._recording = threading.RLock()  # Outputs arrive on the kernel's I/O thread too.
        self._remarks: deque[str] = deque()
        self._takes_remarks = True

    @property
    def memory(self) -> Memory:
        return self.session.memory

    def stream(
        self, step: Step, images: Sequence[bytes] = (), listener: Listener | None = None
    ) -> Generator[Event, None, None]:
        """Yield the events. `listener` hears each at once. Closing the generator stops the run."""
        self._listener = listener
        seen, began = 0, time.monotonic()
        work = self._work(step, said("user", self.prompt, images=tuple(images)))
        try:
            while self._advance(work):
                fresh = self.events[seen:]
                seen += len(fresh)
                yield from fresh
        finally:
            try:
                with self.interrupts.listening():
                    work.close()
                    self._close(time.monotonic() - began)
            finally:
                self._listener = None
        yield from self.events[seen:]

    def end(self, reason: StopReason, *, answer: str = "", error: str = "") -> None:
        """End the run after this step."""
        self._ending = RunFinished(stop_reason=reason, answer=answer, error=error)

    def steer(self, text: str) -> bool:
        """Pass the user's words on at the next step. False if the run is over. Any thread."""
        check_prompt(text)
        with self._recording:
            if self._takes_remarks:
                self._remarks.append(text)
                self.emit(Steered(text=text))
            return self._takes_remarks

    def has_steps_left(self) -> bool:
        return self.steps < self.max_steps

    def emit(self, event: Event) -> None:
        """Add an event to the record. Any thread."""
        with self.interrupts.deferred(), self._recording:
            event = masked_event(event, self._masker)
            event = replace(event, run=self.id, number=len(self.events))
            if isinstance(event, MessageAdded):
                message = replace(event.message, run=self.id, privacy=self.settings.privacy)
                event = replace(event, message=message)
                self.memory.add(event.message)
            elif isinstance(event, Compacted):
                self.memory.messages = list(event.messages)
            self.events.append(event)
            if self._listener:
                self._listener(event)

    def _work(self, step: Step, request: Message) -> Generator[Event, None, None]:
        yield RunStarted(prompt=request.content)
        yield from self._prepare()
        yield MessageAdded(message=replace(request, briefing=self._briefing(request.content)))
        while self._goes_on():
            if self.interrupts.stopped:
                raise KeyboardInterrupt
            while self._remarks:
                yield MessageAdded(message=said("user", self._remarks.popleft()))
            if self.has_steps_left():
                self.steps += 1
                yield from step()
            else:
                yield from self._at_step_limit()

    def _goes_on(self) -> bool:
        """An answer that was written before the user's last remark doesn't end the run."""
        with self._recording:
            if self._remarks and self._ending and self._ending.stop_reason == "answered":
                self._ending = None
            self._takes_remarks = self._ending is None
        return self._takes_remarks

    def _advance(self, work: Iterator[Event]) -> bool:
        """Work up to the next event. Between events, Ctrl-C belongs to the caller of `stream`."""
        try:
            with self.interrupts.listening():
                event = next(work, None)
                if event is not None:
                    self.emit(event)
                return event is not None
        except KeyboardInterrupt:
            self._ending = None
        except AgentError as error:
            reason: StopReason = "budget" if isinstance(error, BudgetSpentError) else "error"
            self.end(reason, error=str(error))
        except Exception as error:
            self.end("error", error=f"{type(error).__name__}: {error}")
            raise
        return False

    def _close(self, seconds: float) -> None:
        self._takes_remarks = False
        try:
            self._clean_up()
        finally:
            ending = self._ending or RunFinished(stop_reason="stopped", error="Stopped.")
            self._close_turn(ending)
            usages = (event.usage for event in self.events if isinstance(event, UsageReported))
            self.emit(replace(ending, usage=Usage.total(usages), seconds=seconds))

    def _close_turn(self, ending: RunFinished) -> None:
        """Leave a history that any provider accepts: every call answered, and the model last."""
        own = [message for message in self.memory.messages if message.run == self.id]
        if not own or (ending.stop_reason == "error" and len(own) == 1):
            self.memory.messages = without_run(self.memory.messages, self.id)
            return
        for call in unanswered_calls(own):
            skipped = said("tool", "Not run: the run ended.", tool_call_id=call.id, failed=True)
            self.emit(MessageAdded(message=skipped))
        while self._remarks:  # The notebook shows them, so the next run must know of them.
            self.emit(MessageAdded(message=said("user", self._remarks.popleft())))
        if self.memory.messages[-1].role != "assistant":
            last = ending.answer or f"(This run ended with no answer: {ending.stop_reason}.)"
            self.emit(MessageAdded(message=Message("assistant", last, failed=not ending.answer)))

    def _briefing(self, focus: str) -> Briefing:
        """What has changed since the model last heard. Subjects named in `focus` come first."""
        known = known_facts(visible(self.memory.messages, self.settings.privacy))
        return self._news(known, focus)

    # What a kind of run may add:

    def _prepare(self) -> Iterator[Event]:
        yield from ()

    def _news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return Briefing()

    def _masker(self) -> Masker:
        return Masker.of(keys=[self.settings.api_key])

    def _at_step_limit(self) -> Iterator[Event]:
        self.end("step_limit")
        yield from ()

    def _clean_up(self) -> None:
        """The run is over, and its last event is still to come."""
