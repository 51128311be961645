"""A kit adds a feature to the analyst's loop: its tools, its news, its command and its clean-up."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Protocol

from ..agent.events import Notice
from ..agent.messages import Briefing, ToolCall, joined
from ..agent.tool import Tool
from ..agent.tool_loop import Reviewing
from ..base.settings import Settings

if TYPE_CHECKING:
    from .run import AnalystRun


class CommandHost(Protocol):
    """What a kit's `%agent` command can ask of the notebook that it was run from."""

    def settings(self) -> Settings:
        """Those that the next prompt would have."""

    def refuse_if_running(self) -> None: ...

    def once(self, verb: str, work: Callable[[], list[str]]) -> None:
        """Do `work` and print its lines, unless the cell has done so before, as on Run All."""

    def last_run(self) -> tuple[str, list[str]] | None:
        """The request of the last run and the code of its steps, if it was answered."""


class Kit:
    """It lives as long as its agent. Each method has a default that does nothing."""

    #: The `%agent` command that `run_command` serves, if there is one.
    command = ""

    def begin(self, run: "AnalystRun") -> Iterable[Tool]:
        """The tools for this run. It is called for every prompt, so it must be quick."""
        return ()

    def known_tools(self) -> Iterable[Tool]:
        """For `%agent tools`, between runs."""
        return ()

    def known_faults(self) -> Iterable[str]:
        """For `%agent tools`: why some tools are missing."""
        return ()

    def catalogue(self, settings: Settings) -> dict[str, str]:
        """What it offers beside tools, for the model to choose from: descriptions by name."""
        return {}

    def choose(self, names: Sequence[str]) -> None:
        """The model has chosen these for the request, from all catalogues and tools."""

    def match(self, *, is_crowded: bool) -> None:
        """The model wasn't asked to choose, so go by the request's words."""

    def search(self, words: str, settings: Settings) -> Iterable[str]:
        """Lines on what in its catalogue suits these words."""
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
        """Why, for now, only tools that change nothing may be called."""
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

    def run_command(self, arguments: str, host: CommandHost) -> None:
        raise NotImplementedError

    def for_sub_agent(self) -> "Kit | None":
        """One of its own, which is closed after it. Without one, it shares this kit's tools."""
        return None

    def for_preview(self) -> "Kit":
        """For `%agent context`, whose run must leave no trace."""
        return self


class ActiveKits:
    """The kits that have begun a run, asked as one. Where one answer is needed, the first wins."""

    def __init__(self) -> None:
        self.kits: list[Kit] = []

    def begin(self, kits: Iterable[Kit], run: "AnalystRun", own: Iterable[Tool]) -> list[Tool]:
        """The agent's `own` tools and the kits'. No other tool replaces a built-in one."""
        tools, brought = {held.name: held for held in own}, list[Tool]()
        for kit in kits:
            self.kits.append(kit)
            brought += kit.begin(run)
        for held in sorted(brought, key=lambda held: not held._is_ours):
            if tools.setdefault(held.name, held).function is not held.function:
                text = f"Two tools are named {held.name}, so the later one is left out. Rename it."
                run.emit(Notice(text=text))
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

    def end(self, *, stopped: bool, also: Iterable[Kit]) -> None:
        """Each of them, even if another fails."""
        kits, self.kits = dict.fromkeys([*self.kits, *also]), []
        with ExitStack() as endings:
            for kit in kits:
                endings.callback(kit.end, stopped=stopped)
