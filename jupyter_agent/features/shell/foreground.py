"""Running a command in the foreground: its timeout, Stop, its live output and its cell."""

import shutil
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...agent.actions import ActionTaken
from ...agent.cells import commented
from ...agent.effects import Effect
from ...agent.events import Progress, StepStatus
from ...agent.tool import ToolContext, ToolResult
from ...analyst.steps import WrittenStep
from ...base.metadata import Output
from ...safety.guard.shell import may_fetch_secrets, only_looks, simple_commands
from .cell import cell_source, shown_folder
from .jobs import FLOODED, POLL_SECONDS, announce, masked, result_of, with_whole_lines
from .session import Job, Session, StateChange

Show = Callable[[list[Output]], None]

NOT_FOUND = 127
ELSEWHERE = "Paths for the editor and Python still start at the working folder."
_WOULD_HANG = "This left a program running, so as a cell it would never end."


def wait_for(
    job: Job, session: Session, context: ToolContext, timeout: float, show: Show | None
) -> tuple[StepStatus, str]:
    """A command that ends by itself passes its state on. Any other is ended, with its children."""
    status: StepStatus = "stopped"
    try:
        # A secret that the command fetches is known, and can be masked, only once it has ended.
        show = None if may_fetch_secrets(job.command) else show
        status, error = _wait(job, session, context, timeout, show)
    finally:
        if status not in ("ok", "error"):
            job.process.end()
        session.learn_secrets(job)
        if status in ("ok", "error"):
            session.adopt_state(job)
    if not job.process.is_over():
        job.process.drain()
    return status, error


def _wait(
    job: Job, session: Session, context: ToolContext, timeout: float, show: Show | None
) -> tuple[StepStatus, str]:
    process, interrupts = job.process, context.interrupts
    # Only the flags are read, so that an interrupt can't fall between a start and its record.
    with interrupts.limited(timeout):
        while process.status is None and not interrupts.is_due():
            process.pause(POLL_SECONDS)
            if show and (fresh := process.output.fresh()):
                show(masked(fresh, session))
    timed_out, interrupts.timed_out = interrupts.timed_out, False
    if process.status is None and interrupts.stopped:
        return "stopped", "Stopped by the user."
    if process.status is None and timed_out:
        return "timeout", f"Timed out after {timeout:g} s, and was ended."
    if process.flooded:
        return "stopped", FLOODED
    return ("error", f"Exit status {process.status}.") if process.status else ("ok", "")


def error_output(status: int, source: str) -> Output:
    """What running the cell raises."""
    error = subprocess.CalledProcessError(status, source.partition("\n")[2].encode() + b"\n")
    line = f"{type(error).__name__}: exit status {status}"
    fields = {"ename": type(error).__name__, "evalue": str(error), "traceback": [line]}
    return {"output_type": "error", **fields}


class Foreground:
    def __init__(
        self, session: Session, command: str, effects: Sequence[Effect], context: ToolContext
    ) -> None:
        self._session, self._command, self._context = session, command, context
        self._effects = [effect for effect in effects if effect.lasts]
        self._step: WrittenStep | None = None

    def run(self, timeout: float) -> ToolResult:
        session, context = self._session, self._context
        before = session.state
        source = cell_source(self._command, before, session.dialect)
        if only_looks(self._command):
            context.emit(Progress(text="Looking around in the shell"))
        else:
            self._step = WrittenStep(source, context)
        try:
            job = session.start(self._command, in_background=False)
        except OSError as start_error:
            if self._step:
                self._step.finish("error", str(start_error), kept=False)
            raise
        show = self._step.show if self._step else None
        status, error = wait_for(job, session, context, timeout, show)
        if session.state != before:
            context.emit(ActionTaken(action=StateChange(session, before)))
        remarks = [error]
        if not job.process.is_over():
            announce(job, session, context, ())
            remarks.append(f"It left a program running, which is now job {job.number}.")
        outputs = masked(job.process.output.take(), session)
        self._finish(job, status, error, outputs)
        result = result_of(outputs, remarks, failed=status != "ok")
        result = with_whole_lines(result, self._command, before.folder)
        if not session.state.folder:
            return result
        # Once for each move, as every later request pays for it.
        advice = f" {ELSEWHERE}" if session.state.folder != before.folder else ""
        place = f"(The shell is in {shown_folder(session.folder)}.{advice})"
        return replace(result, text=f"{result.text}\n{place}", safe=f"{result.safe}{advice}")

    def _finish(self, job: Job, status: StepStatus, error: str, outputs: list[Output]) -> None:
        step, code = self._step, job.process.status
        if step is None:
            return
        if status == "error":
            outputs = [*outputs, error_output(code or 1, step.code)]
        step.show(outputs, replace=True)
        did_nothing = code == NOT_FOUND and _is_a_lone_program(self._command)
        step.finish(status, error, self._effects, kept=not did_nothing)
        if job.number and job.process.has_open_output:
            source = commented(f"{_WOULD_HANG}\n{step.code}")
            WrittenStep(source, self._context, replaces=step.id).finish()


def _is_a_lone_program(command: str) -> bool:
    """Whether bash found nothing to run. A script may give that status after doing much."""
    program = command.split()[0]
    is_alone = len(simple_commands(command) or ()) == 1 and ">" not in command
    return is_alone and program.replace("-", "").isalnum() and not shutil.which(program)
