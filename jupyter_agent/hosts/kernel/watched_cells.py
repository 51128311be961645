"""Checking the cells that the runner runs, so that a reworded answer has this month's findings."""

from contextlib import ExitStack
from typing import Any

from ...analyst.kernel.internals import Shell
from ...base.metadata import is_prompt
from ...safety.checks.history import Histories
from ...safety.checks.report import Report
from ...safety.checks.watch import Watcher


class WatchedCells:
    def __init__(self, shell: Shell) -> None:
        #: Of each cell's latest run, by its source.
        self.reports: dict[str, Report] = {}
        self._shell, self._histories = shell, Histories()
        self._running: list[ExitStack] = []
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)

    def _begin(self, info: Any) -> None:
        self._running.append(stack := ExitStack())
        # A prompt's steps run inside it, and are checked as steps.
        if len(self._running) == 1 and not is_prompt(source := info.raw_cell):
            watcher = Watcher(source, self._shell.user_global_ns, self._histories)
            stack.enter_context(watcher.active(self._shell.ast_transformers))
            self.reports[source] = watcher.report

    def _end(self, result: object) -> None:
        if self._running:
            self._running.pop().close()
