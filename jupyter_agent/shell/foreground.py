"""Running a command to its end, and writing its cell."""

import shutil
import subprocess
from collections.abc import Sequence

from ..agent.deeds import Acted
from ..agent.effects import Effect
from ..agent.events import Output, Progress, StepStatus
from ..agent.tool import ToolContext, ToolResult
from ..notebook.cells import commented
from ..tools.written import WrittenStep
from .cell import cell_source, shown_folder
from .jobs import FLOODED, POLL_SECONDS, announce, masked, result_of
from .reading import only_looks, simple_commands
from .session import Job, Session, StateChange

NOT_FOUND = 127
_WOULD_HANG = "This left a program running, so as a cell it would never end."


class Foreground:
    def __init__(
        self, session: Session, command: str, effects: Sequence[Effect], context: ToolContext
    ) -> None:
        self._session, self._command, self._context = session, command, context
        self._effects = [effect for effect in effects if effect.lasts]
        self._step: WrittenStep | None = None

    def run(self, timeout: float) -> ToolResult:
        session, context, before = self._session, self._context, self._session.state
        source = cell_source(self._command, before, session.dialect)
        job = session.start(self._command, in_background=False)
        status: StepStatus = "stopped"
        try:
            if only_looks(self._command):
                context.emit(Progress(text="Looking around in the shell"))
            else:
                self._step = WrittenStep(source, context)
            status, error = self._wait(job, timeout)
        finally:
            if status in ("ok", "error"):
                session.adopt_state(job)
            else:
                job.process.end()
        if session.state != before:
            context.emit(Acted(deed=StateChange(session, before)))
        remarks = [error]
        if not job.process.is_over():
            job.process.drain()
        if not job.process.is_over():
            announce(job, session, context, ())
            remarks.append(f"It left a program running, which is now job {job.number}.")
        outputs = masked(job.process.spool.take(), session)
        self._finish(job, status, error, outputs)
        place = f"(The shell is in {shown_folder(session.folder)}.)" * bool(session.state.folder)
        return result_of(outputs, remarks, failed=status != "ok", place=place)

    def _wait(self, job: Job, timeout: float) -> tuple[StepStatus, str]:
        process, interrupts = job.process, self._context.interrupts
        # Only the flags are read, so that an interrupt can't fall between a start and its record.
        with interrupts.limited(timeout):
            while process.status is None and not interrupts.is_due():
                process.pause(POLL_SECONDS)
                if self._step and (fresh := process.spool.fresh()):
                    self._step.show(masked(fresh, self._session))
        timed_out, interrupts.timed_out = interrupts.timed_out, False
        if process.status is None and interrupts.stopped:
            return "stopped", "Stopped by the user."
        if process.status is None and timed_out:
            return "timeout", f"Timed out after {timeout:g} s, and was ended."
        if process.flooded:
            return "stopped", FLOODED
        return ("error", f"Exit status {process.status}.") if process.status else ("ok", "")

    def _finish(self, job: Job, status: StepStatus, error: str, outputs: list[Output]) -> None:
        step, code = self._step, job.process.status
        if step is None:
            return
        if status == "error":
            outputs = [*outputs, _as_raised(code or 1, step.code)]
        step.show(outputs, replace=True)
        did_nothing = code == NOT_FOUND and _is_a_lone_program(self._command)
        step.finish(status, error, self._effects, kept=not did_nothing)
        if job.number and job.process.holds_its_output:
            source = commented(f"{_WOULD_HANG}\n{step.code}")
            WrittenStep(source, self._context, replaces=step.id).finish()


def _is_a_lone_program(command: str) -> bool:
    """One that bash looked for and didn't find. A script may fail so after it has done much."""
    program = command.split()[0]
    is_alone = len(simple_commands(command) or ()) == 1 and ">" not in command
    return is_alone and program.replace("-", "").isalnum() and not shutil.which(program)


def _as_raised(status: int, source: str) -> Output:
    """What running the cell raises."""
    error = subprocess.CalledProcessError(status, source.partition("\n")[2].encode() + b"\n")
    line = f"{type(error).__name__}: exit status {status}"
    named = {"ename": type(error).__name__, "evalue": str(error)}
    return {"output_type": "error", **named, "traceback": [line]}
