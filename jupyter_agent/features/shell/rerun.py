"""Running a `%%bash` cell as the shell runs a command, but with no state before or after."""

import os
import re
import shutil
import sys

from ...agent.actions import ActionTaken
from ...agent.cell_edits import stream
from ...agent.effects import Effect
from ...agent.tool import ToolContext
from ...analyst.steps import Execution, OutputListener
from ...analyst.workspace import Workspace
from ...safety.guard.shell import effects_of
from .bash_cells import put_kernel_on_path
from .dialects import dialect_for
from .foreground import error_output, wait_for
from .jobs import FLOODED, masked
from .session import JobStart, Session
from .state import State


class Rerunner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.session = Session(dialect_for(sys.platform))

    def takes(self, code: str) -> bool:
        """Options such as `--out` need the kernel."""
        dialect, line = self.session.dialect, " ".join(code.lstrip().partition("\n")[0].split())
        is_plain = line in (dialect.magic, f"%%script {dialect.program}")
        return is_plain and bool(_script(code).strip() and shutil.which(dialect.program))

    def foresee(self, code: str) -> list[Effect]:
        """Leaves out what `cell_source` added, so that the user's rules match as they first did."""
        script = re.sub(r"(?ms)^\{\n(.*)\n\} </dev/null\Z", r"\1", _script(code).strip())
        script = re.sub(r"(?m)^(cd .*) \|\| exit$", r"\1", script)
        return effects_of(script, self.session.dialect.name, os.getcwd())

    def prepare(self, code: str, context: ToolContext) -> None:
        put_kernel_on_path(_script(code), context, self._workspace)

    def execute(self, code: str, show: OutputListener, context: ToolContext) -> Execution:
        session = self.session
        session.state = State()
        job = session.start(_script(code), in_background=False)
        status, error = wait_for(
            job, session, context, context.timeout, lambda fresh: show(fresh, replace=False)
        )
        context.interrupts.timed_out = status == "timeout"
        if not job.process.is_over():
            session.keep(job)
            context.emit(ActionTaken(action=JobStart(session, job)))
        outputs = masked(job.process.output.take(), session)
        if job.process.flooded:
            outputs.append(stream("stderr", f"\n{FLOODED}"))
        if status == "error":
            outputs.append(error_output(job.process.status or 1, code))
        show(outputs, replace=True)
        return Execution(outputs, error, None, list, lost=["what the command did"])


def _script(code: str) -> str:
    return code.lstrip().partition("\n")[2]
