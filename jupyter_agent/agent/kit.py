"""A kit adds a feature to the loop: its tools, its news, and what must be closed after it.

The kits that have begun a run, asked as one. Where only one can answer, the earliest does.
"""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Protocol

from ..base.settings import Settings
from .events import Event, Notice
from .messages import Briefing, Memory, ToolCall, joined
from .options import Options
from .tool import Tool, ToolContext

Reviewing = Generator[Event, None, str]


class Consult(Protocol):
    def __call__(
        self, brief: str, text: str, options: dict[str, Any] | None = None
    ) -> Generator[Event, None, str]:
        """Ask the run's model in a fresh context. `text` must suit the privacy level."""


@dataclass(frozen=True)
class Run:
    """What a kit is told of the run that begins."""

    id: str
    prompt: str
    options: Options
    settings: Settings
    memory: Memory
    #: The record, which goes on growing.
    events: Sequence[Event]
    context: ToolContext
    consult: Consult
    has_steps_left: Callable[[], bool]
    #: The model takes only short prompts, and calls no tool of its own accord.
    is_small: bool


class Kit:
    """It lives as long as its agent. Each method has a default that does nothing."""

    def begin(self, run: Run) -> Iterable[Tool]:
        """The tools for this run. It is called for every prompt, so it must be quick."""
        return ()

    def known_tools(self) -> Iterable[Tool]:
        """For `%agent tools`, between runs."""
        return ()

    def wanted(self) -> Iterable[str]:
        """The tools whose schemas the next request should carry."""
        return ()

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        """What the model should hear with the request or a result, and has not `known`."""
        return Briefing()

    def next_call(self) -> ToolCall | None:
        """A call to make in place of asking the model. It counts as no step."""
        return None

    def hold(self) -> str:
        """Why, for now, only tools that look may be called."""
        return ""

    def review(self, answer: str, *, may_go_on: bool) -> Reviewing:
        """What to tell the model, if its answer doesn't stand yet and it `may_go_on`."""
        yield from ()
        return ""

    def conclude(self, answer: str) -> str:
        """The answer stands. Returns it as the user is to get it."""
        return answer

    def end(self, *, stopped: bool) -> None:
        """The run is over. After Stop, nothing that it started may go on."""

    def close(self) -> None:
        """The agent is reset. The kit may be used again afterwards."""

    def for_sub_agent(self) -> "Kit | None":
        """One of its own, which is closed after it. Without one, it shares this kit's tools."""
        return None

    def for_rehearsal(self) -> "Kit":
        """For `%agent context`, whose run must leave no trace."""
        return self


class Begun:
    def __init__(self) -> None:
        self.kits: list[Kit] = []

    def begin(self, kits: Iterable[Kit], run: Run, own: Iterable[Tool]) -> list[Tool]:
        """The agent's `own` tools and the kits'. No other tool replaces a built-in one."""
        tools, brought = {held.name: held for held in own}, list[Tool]()
        for kit in kits:
            self.kits.append(kit)
            brought += kit.begin(run)
        for held in sorted(brought, key=lambda held: not held._is_ours):
            if tools.setdefault(held.name, held).function is not held.function:
                text = f"Two tools are named {held.name}, so the later one is left out. Rename it."
                run.context.emit(Notice(text=text))
        return list(tools.values())

    def wanted(self) -> list[str]:
        return [name for kit in self.kits for name in kit.wanted()]

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return joined(kit.news(known, focus) for kit in self.kits)

    def hold(self) -> str:
        return next(filter(None, (kit.hold() for kit in self.kits)), "")

    def next_call(self) -> ToolCall | None:
        calls = (kit.next_call() for kit in self.kits)
        return None if self.hold() else next(filter(None, calls), None)

    def review(self, answer: str, may_go_on: bool) -> Reviewing:
        for kit in self.kits:
            if advice := (yield from kit.review(answer, may_go_on=may_go_on)):
                return advice
        return ""

    def conclude(self, answer: str) -> str:
        for kit in self.kits:
            answer = kit.conclude(answer)
        return answer

    def end(self, *, stopped: bool) -> None:
        """Each of them, even if another fails."""
        kits, self.kits = self.kits, []
        with ExitStack() as endings:
            for kit in kits:
                endings.callback(kit.end, stopped=stopped)
