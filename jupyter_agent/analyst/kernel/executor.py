"""Running a step as a cell of the user's own shell.

Keeping matplotlib's figures showing after a step that chose a backend for files.

The guard, given the kernel's variables.
"""

import builtins
import getpass
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, NoReturn

from IPython.core.getipython import get_ipython

from ...agent.approvals import Watch
from ...agent.effects import Effect
from ...agent.interrupts import Interrupts
from ...agent.observations import shorten
from ...base.secrets import Masker
from ...base.waiting import sleep_in_slices
from ...data.figures.step_code import FILE_BACKENDS
from ...safety import feature_hooks
from ...safety.checks.history import Histories
from ...safety.checks.watch import Watcher
from ...safety.guard import Guard
from ...safety.undo.bindings import Names, users_names
from ...safety.undo.journal import Journal
from ...safety.undo.step import REFUSED, StepChange, StepWatch
from ..steps import Execution, OutputListener
from . import internals
from .capture import StepCapture
from .displays import displays_of
from .script_shell import ScriptShell

MAX_ERROR_CHARACTERS = 1000


@contextmanager
def kept_backend() -> Iterator[None]:
    before = _backend()
    try:
        yield
    finally:
        if before and _backend() != before and _backend().lower() in FILE_BACKENDS:
            with suppress(ImportError, ValueError):  # The old one has never been usable.
                # The inline backend sets itself up only if it is chosen before it is imported.
                sys.modules["matplotlib"].rcParams["backend"] = before
                if pyplot := sys.modules.get("matplotlib.pyplot"):
                    pyplot.switch_backend(before)


def _backend() -> str:
    if library := sys.modules.get("matplotlib"):
        # Reading it in the usual way would import pyplot, to choose one.
        chosen = dict.get(library.rcParams, "backend")
        return chosen if isinstance(chosen, str) else ""
    return os.environ.get("MPLBACKEND", "")


class KernelGuard:
    """Serves one run."""

    def __init__(self, variables: Callable[[], Mapping[str, Any]]) -> None:
        self._variables, self._guard = variables, Guard()

    def foresee(self, code: str) -> list[Effect]:
        return self._guard.foresee(code, self._variables())

    def watch(
        self, code: str, permit: Callable[[Effect], bool], allowed: Sequence[Effect]
    ) -> AbstractContextManager[Watch]:
        return self._guard.watch(code, self._variables(), permit, allowed)


class ShellExecutor:
    def __init__(self) -> None:
        self._shell: internals.Shell = get_ipython() or ScriptShell.start()
        self.drawing = displays_of(self._shell).drawing
        self.redrawing = displays_of(self._shell).redrawing
        self._displays: dict[str, StepCapture] = {}
        #: The execution counts of the steps, which tell them from the user's own cells.
        self.counts: set[int] = set()
        #: Those of the steps that were rolled back or undone.
        self.void_counts: set[int | None] = set()
        #: The bytes that a step's snapshot may take.
        self.budget = 0
        self._histories = Histories()
        self._journal: Journal | None = None
        self._last_change: StepChange | None = None

    @property
    def namespace(self) -> Names:
        shell = self._shell
        return shell.scripts_names if isinstance(shell, ScriptShell) else shell.user_ns

    def bindings(self) -> Names:
        return users_names(self.namespace, self._shell.user_ns_hidden)

    def variables(self) -> Names:
        return {
            name: value
            for name, value in self.bindings().items()
            if not name.startswith("_") and not _is_ours(value)
        }

    def inputs(self) -> list[str]:
        return list(self._shell.history_manager.input_hist_raw)

    def result(self, execution_count: int | None) -> object:
        return self._shell.history_manager.output_hist.get(execution_count)

    def forget_displays(self) -> None:
        """A run's record ends with the run, so its outputs can't be updated afterwards."""
        self._displays.clear()

    def void(self, counts: Iterable[int | None]) -> None:
        for count in counts:
            self.void_counts.add(count)
            internals.forget_result(self._shell, count)

    @property
    def is_recording(self) -> bool:
        return self._journal is not None

    @contextmanager
    def recording(self, journal: Journal) -> Iterator[None]:
        """Enter in `journal` what the steps in this block change."""
        self._journal = journal
        try:
            yield
        finally:
            self._enter_last_change()
            self._journal = None
            journal.close(self.bindings())

    def _enter_last_change(self) -> None:
        """Not at the step's end, because it may yet be rolled back."""
        change, self._last_change = self._last_change, None
        if change and self._journal:
            self._journal.add(change, self.bindings())

    def execute(
        self,
        code: str,
        listener: OutputListener,
        interrupts: Interrupts,
        timeout: float,
        *,
        checks: bool = False,
    ) -> Execution:
        self._enter_last_change()
        copied = self._journal.copied if self._journal else 0
        shell, watch = self._shell, StepWatch(code, self.bindings(), self.budget - copied)
        capture = StepCapture(listener, self._displays, Masker.of(self.bindings()))
        watcher = Watcher(code, shell.user_global_ns, self._histories) if checks else None
        count: int | None = None
        error: BaseException | None
        with ExitStack() as stack:
            if isinstance(shell, ScriptShell):
                stack.enter_context(shell.lent_to_script())
            # An input box outlives Stop, and would hold up every later Run All.
            stack.enter_context(internals.patched(builtins, input=_refuse_input))
            stack.enter_context(internals.patched(getpass, getpass=_refuse_input))
            if threading.current_thread() is not threading.main_thread():
                stack.enter_context(internals.patched(time, sleep=sleep_in_slices(time.sleep)))
            stack.enter_context(kept_backend())
            stack.enter_context(displays_of(shell).in_step())
            stack.enter_context(capture.active(shell))
            for around_step in feature_hooks.named("around_step"):
                stack.enter_context(around_step(code, interrupts))
            if watcher:
                stack.enter_context(watcher.active(shell.ast_transformers))
            run_cell = stack.enter_context(internals.nested_cells(shell, interrupts.is_due))
            try:
                with interrupts.limited(timeout), interrupts.allowed():
                    result = run_cell(code)
                count = result.execution_count
                error = result.error_before_exec or result.error_in_exec
            except KeyboardInterrupt as interrupt:
                error = interrupt
        if count is not None:
            self.counts.add(count)
        capture.hide_secrets(Masker.of(self.bindings() | {"_": self.result(count)}))
        change = watch.change(self.bindings())
        self._last_change = change if self._journal else None

        def roll_back() -> list[str]:
            self._last_change = None
            self.void([count])
            refused = dict.fromkeys(change.undo(self.namespace), REFUSED)
            if self._journal:
                self._journal.lost |= change.lost | refused
            return change.names.created

        return Execution(
            capture.outputs,
            _error_line(error, capture),
            count,
            roll_back,
            lost=sorted(change.lost),
            changed=sorted(change.changed_in_place),
            rebound=sorted(change.names.changes.keys() - change.names.created),
            report=watcher.report if watcher else None,
        )


def _error_line(error: BaseException | None, capture: StepCapture) -> str:
    shown = [output for output in capture.outputs if output["output_type"] == "error"]
    # A value that can't be displayed, such as a chart of a missing column, raises nothing.
    if error is None and not shown:
        return ""
    line = f"{shown[-1]['ename']}: {shown[-1]['evalue']}" if shown else repr(error)
    return shorten(line.strip().removesuffix(":"), MAX_ERROR_CHARACTERS)


def _is_ours(value: object) -> bool:
    kind = value if issubclass(type(value), type) else type(value)
    return str(getattr(kind, "__module__", "")).startswith("jupyter_agent.")


def _refuse_input(*arguments: object, **options: object) -> NoReturn:
    raise RuntimeError("A step can't ask for input. Put your question in your reply.")
