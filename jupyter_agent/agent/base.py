"""The base classes of agents. An agent keeps the conversation, and starts a `Run` for a request."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from ..base.errors import AgentError
from ..base.metadata import Cell
from ..base.settings import load_settings
from .cells import cells_of
from .events import Event, RunFinished, StopReason, Usage
from .interrupts import Interrupts
from .messages import Memory
from .options import RunOptions
from .run import Listener, Run, Session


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


class BaseAgent(ABC):
    """Takes steps until one calls `finish` or the limit is reached.

    A limit that is left at None comes from the settings.
    """

    name = "agent"
    description = ""
    system_prompt = ""
    next_step_prompt = ""
    max_steps: int | None = None

    def __init__(self, *, memory: Memory | None = None, max_steps: int | None = None) -> None:
        self.memory = Memory() if memory is None else memory
        self._between_runs = Session()
        self.max_steps = self.max_steps if max_steps is None else max_steps
        self.state = AgentState.IDLE
        self._run: Run | None = None
        self._steps_of_last_run = 0
        self._busy = threading.Lock()

    @property
    def current_step(self) -> int:
        return self._run.steps if self._run else self._steps_of_last_run

    @abstractmethod
    def step(self) -> Iterator[Event]:
        """Do one step's work, and call `finish` if it was the last."""

    def run(
        self, prompt: str, *, images: Sequence[bytes] = (), on_event: Listener | None = None
    ) -> RunResult:
        """Work on `prompt` to the end. `on_event` hears each event at once, on any thread."""
        return self.run_with(self._options(), prompt, Interrupts(), images, on_event)

    def run_with(
        self,
        options: RunOptions,
        prompt: str,
        interrupts: Interrupts,
        images: Sequence[bytes] = (),
        on_event: Listener | None = None,
    ) -> RunResult:
        """For a host, which decides a run's options itself and may stop it before it starts."""
        with interrupts.listening():
            run = self._new_run(prompt, options, interrupts)
            return result_of(list(self._stream(run, images, on_event)))

    def stream(self, prompt: str, *, images: Sequence[bytes] = ()) -> Generator[Event, None, None]:
        """Yield the run's events. Closing the generator stops the run."""
        yield from self._stream(self._new_run(prompt, self._options(), Interrupts()), images, None)

    def finish(self, answer: str) -> None:
        """End the run after this step."""
        if self._run:
            self._run.end("answered", answer=answer)

    def stop(self) -> None:
        """Stop the run. Safe from any thread."""
        if run := self._run:
            run.interrupts.stop()

    def steer(self, text: str) -> bool:
        """Pass the user's words on at the next step. False if no run takes them. Any thread."""
        run = self._run
        return bool(run and run.steer(text))

    def reset(self) -> None:
        """Forget the conversation."""
        self._refuse_if(self._busy.locked())
        self.memory.clear()
        self._between_runs.windows.clear()
        self.state, self._steps_of_last_run = AgentState.IDLE, 0

    def _current_session(self) -> Session:
        self._between_runs.memory = self.memory  # A program may have replaced it.
        return self._between_runs

    def _options(self) -> RunOptions:
        return RunOptions(settings=load_settings(), max_steps=self.max_steps)

    def _new_run(self, prompt: str, options: RunOptions, interrupts: Interrupts) -> Run:
        return Run(prompt, options, self._current_session(), interrupts)

    def _stream(
        self, run: Run, images: Sequence[bytes], listener: Listener | None
    ) -> Generator[Event, None, None]:
        def hear(event: Event) -> None:
            if isinstance(event, RunFinished):
                failed = event.stop_reason == "error"
                self.state = AgentState.ERROR if failed else AgentState.FINISHED
                # Now, so that whoever gets the last event of a stream can start the next run.
                self._run, self._steps_of_last_run = None, run.steps
                self._busy.release()
            if listener:
                listener(event)

        self._refuse_if(not self._busy.acquire(blocking=False))
        self._run, self.state = run, AgentState.RUNNING
        try:
            with closing(run.stream(self.step, images, hear)) as events:
                yield from events
        finally:
            if self._run is run:  # A listener's error kept the last event from coming.
                self._run, self.state = None, AgentState.ERROR
                self._busy.release()

    def _refuse_if(self, busy: bool) -> None:
        if busy:
            raise AgentError(f"{self.name} is already running. Wait for it to end, or stop it.")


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
