"""Sub-agents: each is the same loop at one task, with its own memory and its parent's limits.

Side by side, all think at once and then each acts in turn, so their cells are in the order in
which they ran. Only the exchange with the provider runs on a thread of its own. All that touches
the kernel or the record stays on the main thread.
"""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from queue import SimpleQueue

from ...agent import events
from ...agent.approvals import Approvals
from ...agent.events import Event, StopReason
from ...agent.interrupts import Interrupts
from ...agent.model import Model, Reply, Replying, Request
from ...agent.options import RunOptions
from ...agent.run import Run, Session
from ...agent.tool import Tool, ToolContext
from ...agent.tool_loop import PlainProfile
from ...analyst.run import AnalystRun
from .declared import Declared

# These act for the whole run, or beyond it.
PARENTS_ONLY = ("delegate", "plan", "remember", "skill")
REPORT = (
    "Only your last reply is passed on: give your findings, their numbers, and the variables "
    "that hold your results."
)
NOT_ALONE = "Others work in this kernel meanwhile, so start your variables' names with {}_."


@dataclass(frozen=True, kw_only=True)
class Waiting(Event):
    """Nothing more has come yet, so another may have a turn."""


class Overlapping(Model):
    def __init__(self, model: Model, temperature: float | None, woken: threading.Event) -> None:
        """`woken` is set whenever there is something new."""
        self._model, self._temperature, self._woken = model, temperature, woken

    def prepare(self) -> Generator[Event, None, None]:
        yield from self._model.prepare()
        self.stand_for(self._model)

    def begin_run(self, approvals: Approvals) -> None:
        self._model.begin_run(approvals)

    def end_run(self) -> None:
        self._model.end_run()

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


@dataclass(frozen=True, kw_only=True)
class ReadyToAct(Event):
    """It has thought, and goes on once the others have too."""


class SubAgent(AnalystRun):
    def __init__(
        self, parent: AnalystRun, declared: Declared, task: str, woken: threading.Event, prefix: str
    ) -> None:
        """`prefix` is for its variables' names, if others run beside it."""
        session = Session(introduction=parent.session.introduction)
        workspace = parent.workspace.for_sub_agent(session.memory, parent.flags.mode)
        options = RunOptions(
            settings=parent.settings,
            id=parent.id,
            model=declared.model or parent.options.model,
            max_steps=min(declared.max_steps or parent.max_steps, parent.max_steps),
            timeout=parent.timeout,
            notebook=replace(parent.options.notebook, news=parent.cell_news, named=(), replay=()),
        )
        lines = [parent.profile.system_prompt, declared.instructions, REPORT]
        if prefix:
            lines.append(NOT_ALONE.format(prefix))
        prompt = "\n\n".join(filter(None, lines))
        profile = PlainProfile(prompt, workspace.tools, parent.profile.max_observe)
        super().__init__(task, options, session, parent.interrupts, profile, workspace)
        self.name = declared.name
        self.approvals = replace(parent.approvals)
        self.budget = parent.budget
        self._clock = Interrupts()  # The sub-agents' replies overlap, so each times its own.
        self._parents_tools, self._declared, self._woken = parent.tools, declared, woken

    def act(self, finish: Callable[[str], None]) -> Iterator[Event]:
        yield ReadyToAct()
        yield from super().act(finish)

    def end(self, reason: StopReason, *, answer: str = "", error: str = "") -> None:
        """References stay as they are: the parent's model must not see their values."""
        if answer and self._answer_is_output and self.privacy.screen:
            answer = "Its steps ran, and the user can see their outputs."  # Those hold values.
        Run.end(self, reason, answer=answer, error=error)

    def _choose_model(self) -> Model:
        return Overlapping(super()._choose_model(), self._declared.temperature, self._woken)

    def _take_up_kernel(self) -> None:
        """The parent has."""

    def _available_tools(self) -> list[Tool]:
        own = {held.name: held for held in super()._available_tools()}
        return [
            # Those with a state, such as the last chart or the open page, can't be shared.
            own.get(held.name, held) if held._is_ours else held
            for held in self._parents_tools
            if held.name not in PARENTS_ONLY and self._is_allowed(held.name)
        ]

    def _is_allowed(self, tool: str) -> bool:
        allowed = self._declared.tools
        if allowed is None or tool == self.workspace.more_tools.name:
            return True
        return any(fnmatchcase(tool, pattern) for pattern in allowed)

    def _pick_tools(self) -> Iterator[Event]:
        self._pick_by_words()
        yield from ()

    def _wanted(self) -> list[str]:
        return [*super()._wanted(), *(self._declared.tools or ())]

    def _clean_up(self) -> None:
        super()._clean_up()
        self.workspace.close()


# How often a silent model's time limit is looked at.
POLL_SECONDS = 0.2

_KEPT_TO_ITSELF = (
    events.RunStarted,
    events.MessageAdded,
    events.Compacted,
    events.TextDelta,
    Waiting,
    ReadyToAct,
)

Stream = Generator[events.Event, None, None]


def run_in_lockstep(
    team: Sequence[tuple[SubAgent, str]],
    context: ToolContext,
    woken: threading.Event,
) -> None:
    """`team` has each with its task, as the user is to see it.

    Stop raises KeyboardInterrupt, once all have ended.
    """
    with ExitStack() as stack:
        streams = []
        for agent, task in team:
            state = events.SubAgentChanged(
                id=f"{id(agent):x}", name=agent.name, status="running", task=task
            )
            listener = partial(_pass_on, context, state)
            streams.append(stack.enter_context(closing(agent.stream(agent.step, (), listener))))
        ready = _think(streams, context, woken)
        while ready:
            # Each goes through its calls, and stops short of its next request.
            acted = [stream for stream in ready if _advance(stream, (events.ModelCalled,))]
            ready = _think(acted, context, woken)
    if context.interrupts.stopped:
        raise KeyboardInterrupt


def _think(streams: list[Stream], context: ToolContext, woken: threading.Event) -> list[Stream]:
    """Returns those that have calls to make, in their order."""
    thinking, ready = list(streams), []
    while True:
        woken.clear()
        for stream in list(thinking):
            event = _advance(stream, (Waiting, ReadyToAct))
            if not isinstance(event, Waiting):
                thinking.remove(stream)
                if event:
                    ready.append(stream)
        if not thinking:
            return [stream for stream in streams if stream in ready]
        context.interrupts.timed_out = False  # Of some step, which has been told so.
        with context.interrupts.allowed():
            woken.wait(POLL_SECONDS)


def _advance(stream: Stream, until: tuple[type[events.Event], ...]) -> events.Event | None:
    return next((event for event in stream if isinstance(event, until)), None)


def _pass_on(context: ToolContext, state: events.SubAgentChanged, event: events.Event) -> None:
    if isinstance(event, events.RunStarted):
        context.emit(state)
    elif isinstance(event, events.RunFinished):
        ended = "stopped" if event.stop_reason == "stopped" else "failed"
        context.emit(replace(state, status="done" if event.answer else ended))
    elif isinstance(event, events.StepStarted):
        context.emit(replace(event, details={**event.details, "agent": state.name}))
    elif not isinstance(event, _KEPT_TO_ITSELF):
        context.emit(event)
