"""The kits that have begun a run, asked as one. Where only one can answer, the earliest does."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from .events import Notice
from .kit import Kit, Reviewing, Run
from .messages import Briefing, ToolCall, joined
from .tool import Tool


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
