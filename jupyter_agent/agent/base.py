"""The life of a run: its state, its record, its step limit and its end.

What a run returns.

A step in two halves.
"""

import threading
import time
import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

from ..base.errors import AgentError, UsageError
from ..base.metadata import Cell
from ..base.secrets import Masker
from ..base.settings import Settings, load_settings
from .budget import BudgetSpentError
from .cells import cells_of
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
from .recaps import without_run

MAX_PROMPT_CHARACTERS = 100_000


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """`error` says why there is no answer, if there is none."""

    answer: str
    stop_reason: StopReason
    error: str
    usage: Usage
    #: The numbers in the answer that no output shows.
    untraced: tuple[str, ...] = ()
    _cells: list[Cell] = field(repr=False)

    @cached_property
    def cells(self) -> list[Cell]:
        """nbformat cells: the steps that were kept, then the answer."""
        from nbformat import from_dict  # Importing it can take seconds.

        return [from_dict(cell) for cell in self._cells]


def result_of(events: Sequence[Event]) -> RunResult:
    end = events[-1]
    assert isinstance(end, RunFinished)
    return RunResult(
        answer=end.answer,
        stop_reason=end.stop_reason,
        error=end.error,
        usage=end.usage,
        untraced=end.checked.untraced if end.checked else (),
        _cells=cells_of(events),
    )


class AgentState(StrEnum):
    IDLE = "idle"
    RUNNING = "running"
    FINISHED = "finished"
    ERROR = "error"


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise UsageError("The request is empty. Write what you want to know or have done.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise UsageError(
            f"The request has {len(prompt):,} characters, and the limit is "
            f"{MAX_PROMPT_CHARACTERS:,}. Put long data in a variable or a file, and name it."
        )


class BaseAgent(ABC):
    """Takes steps until one calls `finish` or the limit is reached.

    Steps are generators of events, so the one loop serves both `run` and `stream`.
    A limit that is left at None comes from the settings.
    """

    name = "agent"
    description = ""
    system_prompt = ""
    next_step_prompt = ""
    max_steps: int | None = None

    def __init__(self, *, memory: Memory | None = None, max_steps: int | None = None) -> None:
        self.memory = Memory() if memory is None else memory
        self.max_steps = self.max_steps if max_steps is None else max_steps
        self.state = AgentState.IDLE
        self.current_step = 0
        self._load_settings: Callable[[], Settings] = load_settings
        self._events: list[Event] = []
        self._listener: Callable[[Event], None] | None = None
        self._interrupts = Interrupts()
        self._busy = threading.Lock()
        self._recording = threading.RLock()  # Outputs arrive on the kernel's I/O thread too.
        self._ending: RunFinished | None = None
        self._run_id = self._next_run_id = self._prompt = ""
        self._remarks: deque[str] = deque()

    @abstractmethod
    def step(self) -> Iterator[Event]:
        """Do one step's work, and call `finish` if it was the last."""

    def run(
        self,
        prompt: str,
        *,
        images: Sequence[bytes] = (),
        on_event: Callable[[Event], None] | None = None,
    ) -> RunResult:
        """Work on `prompt` to the end. `on_event` hears each event at once, on any thread."""
        with self._interrupts.listening():
            return result_of(list(self._stream(prompt, images, on_event)))

    def stream(self, prompt: str, *, images: Sequence[bytes] = ()) -> Generator[Event, None, None]:
        """Yield the run's events. Closing the generator stops the run."""
        return self._stream(prompt, images, None)

    def finish(self, answer: str) -> None:
        """End the run after this step."""
        self._end("answered", answer=answer)

    def stop(self) -> None:
        """Stop the run. Safe from any thread."""
        if self.state is AgentState.RUNNING:
            self._interrupts.stop()

    def _steer(self, text: str) -> bool:
        """Pass the user's words on at the next step. False if the run is over. Any thread."""
        check_prompt(text)
        with self._recording:
            if is_open := self.state is AgentState.RUNNING and self._takes_remarks:
                self._remarks.append(text)
                self._emit(Steered(text=text))
        return is_open

    def reset(self) -> None:
        """Forget the conversation."""
        self._refuse_if(self._busy.locked())
        self.memory.clear()
        self.state = AgentState.IDLE
        self.current_step = 0

    def _stream(
        self, prompt: str, images: Sequence[bytes], listener: Callable[[Event], None] | None
    ) -> Generator[Event, None, None]:
        check_prompt(prompt)
        settings = self._load_settings()
        self._refuse_if(not self._busy.acquire(blocking=False))
        self._settings, self._listener, self._prompt = settings, listener, prompt
        self._events, self._ending = [], None
        self._run_id, self._next_run_id = self._next_run_id or uuid.uuid4().hex[:12], ""
        self._forget_interrupts()
        self._remarks.clear()
        self._takes_remarks = True
        self.state, self.current_step = AgentState.RUNNING, 0
        events, seen, began = self._events, 0, time.monotonic()
        work = self._work(said("user", prompt, images=tuple(images)))
        try:
            while self._advance(work):
                fresh = events[seen:]
                seen += len(fresh)
                yield from fresh
        finally:
            try:
                with self._interrupts.listening():
                    work.close()
                    self._close(time.monotonic() - began)
            finally:
                self._listener = None
                self._busy.release()
        yield from events[seen:]

    def _forget_interrupts(self) -> None:
        self._interrupts.stopped = self._interrupts.timed_out = False

    def _work(self, request: Message) -> Generator[Event, None, None]:
        yield RunStarted(prompt=request.content)
        yield from self._prepare()
        yield MessageAdded(message=replace(request, briefing=self._brief(request.content)))
        while self._goes_on():
            if self._interrupts.stopped:
                raise KeyboardInterrupt
            while self._remarks:
                yield MessageAdded(message=said("user", self._remarks.popleft()))
            if not self._has_steps_left():
                yield from self._at_step_limit()
            else:
                self.current_step += 1
                yield from self.step()

    def _has_steps_left(self) -> bool:
        return self.current_step < (self.max_steps or self._settings.max_steps)

    def _goes_on(self) -> bool:
        """An answer that was written before her last remark is not the last word."""
        with self._recording:
            if self._remarks and self._ending and self._ending.stop_reason == "answered":
                self._ending = None
            self._takes_remarks = self._ending is None
        return self._takes_remarks

    def _advance(self, work: Iterator[Event]) -> bool:
        """Work up to the next event. Between events, Ctrl-C belongs to the caller of `stream`."""
        try:
            with self._interrupts.listening():
                event = next(work, None)
                if event is not None:
                    self._emit(event)
                return event is not None
        except KeyboardInterrupt:
            self._ending = None
        except AgentError as error:
            reason: StopReason = "budget" if isinstance(error, BudgetSpentError) else "error"
            self._end(reason, error=str(error))
        except Exception as error:
            self._end("error", error=f"{type(error).__name__}: {error}")
            raise
        return False

    def _close(self, seconds: float) -> None:
        ending = self._ending or RunFinished(stop_reason="stopped", error="Stopped.")
        self.state = AgentState.ERROR if ending.stop_reason == "error" else AgentState.FINISHED
        self._close_turn(ending)
        usages = (event.usage for event in self._events if isinstance(event, UsageReported))
        self._emit(replace(ending, usage=Usage.total(usages), seconds=seconds))

    def _close_turn(self, ending: RunFinished) -> None:
        """Leave a history that any provider accepts: every call answered, and the model last."""
        own = [message for message in self.memory.messages if message.run == self._run_id]
        if not own or (ending.stop_reason == "error" and len(own) == 1):
            self.memory.messages = without_run(self.memory.messages, self._run_id)
            return
        for call in unanswered_calls(own):
            skipped = said("tool", "Not run: the run ended.", tool_call_id=call.id, failed=True)
            self._emit(MessageAdded(message=skipped))
        if self.memory.messages[-1].role != "assistant":
            last = ending.answer or f"(This run ended with no answer: {ending.stop_reason}.)"
            self._emit(MessageAdded(message=Message("assistant", last, failed=not ending.answer)))

    def _emit(self, event: Event) -> None:
        with self._interrupts.deferred(), self._recording:
            event = masked_event(event, self._masker)
            event = replace(event, run=self._run_id, number=len(self._events))
            if isinstance(event, MessageAdded):
                message = replace(event.message, run=self._run_id, privacy=self._settings.privacy)
                event = replace(event, message=message)
                self.memory.add(event.message)
            elif isinstance(event, Compacted):
                self.memory.messages = list(event.messages)
            self._events.append(event)
            if self._listener:
                self._listener(event)

    def _masker(self) -> Masker:
        return Masker.of(keys=[self._settings.api_key])

    def _end(self, reason: StopReason, *, answer: str = "", error: str = "") -> None:
        self._ending = RunFinished(stop_reason=reason, answer=answer, error=error)

    def _refuse_if(self, busy: bool) -> None:
        if busy:
            raise AgentError(f"{self.name} is already running. Wait for it to end, or stop it.")

    def _prepare(self) -> Iterator[Event]:
        yield from ()

    def _brief(self, focus: str) -> Briefing:
        """What has changed since the model last heard. Subjects named in `focus` come first."""
        return self._news(known_facts(visible(self.memory.messages, self._settings.privacy)), focus)

    def _news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return Briefing()

    def _at_step_limit(self) -> Iterator[Event]:
        self._end("step_limit")
        yield from ()


class ReActAgent(BaseAgent):
    """Thinks, then acts on what it thought."""

    @abstractmethod
    def think(self) -> Generator[Event, None, bool]:
        """Decide what to do, and return whether there is anything to act on."""

    @abstractmethod
    def act(self) -> Iterator[Event]:
        """Do what `think` decided."""

    def step(self) -> Iterator[Event]:
        if (yield from self.think()):
            yield from self.act()
