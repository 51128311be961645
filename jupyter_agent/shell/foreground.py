"""Running a command to its end, and writing its cell."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from ..agent.deeds import Acted
from ..agent.effects import Effect
from ..agent.events import Output, Progress, StepStatus
from ..agent.tool import ToolContext, ToolResult
from ..notebook.cells import commented
from ..tools.written import WrittenStep
from .cell import cell_source, shown_folder
from .jobs import announce, masked, result_of
from .line_ends import with_whole_lines
from .reading import only_looks, simple_commands
from .session import Job, Session, StateChange
from .waiting import as_raised, wait_for

NOT_FOUND = 127
ELSEWHERE = "Paths for the editor and Python still start at the working folder."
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
        if only_looks(self._command):
            context.emit(Progress(text="Looking around in the shell"))
        else:
            self._step = WrittenStep(source, context)
        try:
            job = session.start(self._command, in_background=False)
        except OSError as fault:
            if self._step:
                self._step.finish("error", str(fault), kept=False)
            raise
        show = self._step.show if self._step else None
        status, error = wait_for(job, session, context, timeout, show)
        if session.state != before:
            context.emit(Acted(deed=StateChange(session, before)))
        remarks = [error]
        if not job.process.is_over():
            announce(job, session, context, ())
            remarks.append(f"It left a program running, which is now job {job.number}.")
        outputs = masked(job.process.spool.take(), session)
        self._finish(job, status, error, outputs)
        result = result_of(outputs, remarks, failed=status != "ok")
        result = with_whole_lines(result, self._command, before.folder)
        if not session.state.folder:
            return result
        # Once for each move, as every later request pays for it.
        advice = f" {ELSEWHERE}" * (session.state.folder != before.folder)
        place = f"(The shell is in {shown_folder(session.folder)}.{advice})"
        return replace(result, text=f"{result.text}\n{place}", safe=f"{result.safe}{advice}")

    def _finish(self, job: Job, status: StepStatus, error: str, outputs: list[Output]) -> None:
        step, code = self._step, job.process.status
        if step is None:
            return
        if status == "error":
            outputs = [*outputs, as_raised(code or 1, step.code)]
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
