"""One sub-agent at one task: the same loop, with a memory of its own and its parent's limits.

A model whose replies don't block, so that one thread can wait for several.

Only the exchange with the provider runs on a thread of its own. All that touches the kernel or
the record stays on the main thread.
"""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from queue import SimpleQueue

from ...agent.events import Event, StopReason
from ...agent.interrupts import Interrupts
from ...agent.messages import Memory
from ...agent.model import Model, Reply, Replying, Request
from ...agent.tool import Tool
from ...agent.toolcall import ToolCallAgent
from ...analyst.agent import Analyst, Scene
from ...models.choose import choose_model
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


@dataclass(frozen=True, kw_only=True)
class ReadyToAct(Event):
    """It has thought, and goes on once the others have too."""


class SubAgent(Analyst):
    def __init__(
        self, parent: Analyst, declared: Declared, woken: threading.Event, prefix: str = ""
    ) -> None:
        """`prefix` is for its variables, if others run beside it."""
        limit, memory = parent.max_steps or parent._settings.max_steps, Memory()
        super().__init__(
            parent._executor,
            parent._privacy.serving(memory),
            memory=memory,
            max_steps=min(declared.max_steps or limit, limit),
            timeout=parent.timeout,
        )
        self._parent, self._declared, self._woken = parent, declared, woken
        self.name, self.max_observe = declared.name, parent.max_observe
        lines = [
            parent.system_prompt,
            declared.instructions,
            REPORT,
            prefix and NOT_ALONE.format(prefix),
        ]
        self.system_prompt = "\n\n".join(filter(None, lines))
        self._load_settings = lambda: parent._settings
        self._interrupts, self._next_run_id = parent._interrupts, parent._run_id
        self._introduced = parent._introduced
        self._python.shell_cells = parent._python.shell_cells  # Or reset would miss its programs.
        scene = parent._scene
        self._scene = Scene(above=scene.above, news=scene.news, notebook=scene.notebook)
        self._kits += [shared for kit in parent._kits if (shared := kit.for_sub_agent())]

    def act(self) -> Iterator[Event]:
        yield ReadyToAct()
        yield from super().act()

    def _forget_interrupts(self) -> None:
        """They are the parent's, and Stop may have come already."""

    def _choose_model(self) -> Model:
        model = choose_model(self._settings, self._declared.model or self._parent.model)
        return Overlapping(model, self._declared.temperature, self._woken)

    def _connect(self) -> Iterator[Event]:
        yield from super()._connect()
        self._approvals = replace(self._parent._approvals)
        # Each has a clock of its own for its replies, as they overlap.
        budget, clock = self._parent._asker.budget, Interrupts()
        self._asker = replace(self._asker, budget=budget, interrupts=clock)

    def _take_up_kernel(self) -> None:
        """The parent has."""

    def _tools_for_run(self) -> list[Tool]:
        own = {held.name: held for held in super()._tools_for_run()}
        allowed = self._declared.tools
        return [
            # Those with a state, such as the last chart or the open page, can't be shared.
            own.get(held.name, held) if held._is_ours else held
            for held in self._parent._tools
            if held.name not in PARENTS_ONLY
            and (
                allowed is None
                or held.name == self._more.name
                or any(fnmatchcase(held.name, pattern) for pattern in allowed)
            )
        ]

    def _wanted(self) -> list[str]:
        return [*super()._wanted(), *(self._declared.tools or ())]

    def _close(self, seconds: float) -> None:
        super()._close(seconds)
        for kit in self._kits:
            kit.close()

    def _end(self, reason: StopReason, *, answer: str = "", error: str = "") -> None:
        """References stay as they are: the parent's model must not see their values."""
        if answer and self._answer_is_output and self._privacy.screen:
            answer = "Its steps ran, and the user can see their outputs."  # Those hold values.
        ToolCallAgent._end(self, reason, answer=answer, error=error)
