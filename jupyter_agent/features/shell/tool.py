"""The shell tool and its kit: commands in the foreground, and jobs in the background."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

from ...agent.actions import ActionTaken
from ...agent.approvals import Decision
from ...agent.effects import Effect
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import NO_WORKAROUND, WrittenStep
from ...analyst.workspace import Workspace
from ...safety.guard.shell import effects_of, possible_effects, without_ampersand
from .bash_cells import is_in_kernel_environment, put_kernel_on_path
from .cell import shown_folder
from .dialects import dialect_for
from .foreground import Foreground
from .jobs import announce, read_job
from .session import MAX_JOBS, Job, Session

#: How long a call waits for a job to print, unless it says otherwise.
WAIT_SECONDS = {"start": 1.0, "read": 10.0}
OTHER_WAIT_SECONDS = 3.0

Action = Literal["run", "start", "read", "send", "close", "interrupt", "kill"]


def shell(command: str = "", action: Action = "run", job: int = 0, timeout: float = 0) -> None:
    """Run a {} command; the folder and variables last. start: in the background, as a job. \
A job you can read, send `command` as a line of input, close its input, interrupt or kill."""


class ShellTool(Tool):
    # Only what a cell shows is evidence: not a command that only looks, nor a job.
    _kind, _is_evidence, _is_everyday = "steps", False, True

    def __init__(self, session: Session, workspace: Workspace | None = None) -> None:
        description = (shell.__doc__ or "").format(session.dialect.name)
        super().__init__(shell, name=session.dialect.tool, description=description)
        self._session, self._workspace = session, workspace

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        action, command = arguments["action"], arguments["command"].replace("\r\n", "\n")
        timeout = min(arguments["timeout"], context.timeout) if arguments["timeout"] > 0 else 0
        if "\0" in command:
            raise BadArgumentsError("a command can't hold a NUL character")
        if action == "run" and arguments["job"]:
            action = "send" if command else "read"
        if action not in ("run", "start"):
            return self._control(self._job(arguments["job"]), action, command, timeout, context)
        if not without_ampersand(command := command.strip()):
            raise BadArgumentsError("command is empty")
        if obstacle := self._obstacle():
            return ToolResult.said(f"{obstacle} Nothing ran.", failed=True)
        decision = self._approve(command, context)
        if decision.refusal:
            step = WrittenStep(f"{self._session.dialect.magic}\n{command}", context)
            step.finish("refused", decision.refusal, kept=False)
            return _refused(decision.refusal)
        command = decision.edited or command
        if self._workspace:
            put_kernel_on_path(command, context, self._workspace)
        if context.interrupts.stopped:
            return ToolResult.said("Stopped by the user. Nothing ran.", failed=True)
        result = self._run(command, action, timeout, context)
        if warning := _warning_about_python(command):
            result = replace(result, text=result.text + warning, safe=f"{result.safe}{warning}")
        return result.as_edited(decision.edited) if decision.edited else result

    def _obstacle(self) -> str:
        session, dialect = self._session, self._session.dialect
        if not shutil.which(dialect.program):
            return f"There is no {dialect.program} on the kernel's PATH. Use python instead."
        if session.state.folder and not os.path.isdir(session.folder):
            # The command was meant for another folder, and might do harm in this one.
            session.state = replace(session.state, folder="")
            return "The shell's folder is gone, so it is back in the working folder."
        return ""

    def _run(self, command: str, action: str, timeout: float, context: ToolContext) -> ToolResult:
        session, effects = self._session, self._effects(command)
        if action == "run" and without_ampersand(command) == command:
            return Foreground(session, command, effects, context).run(timeout or context.timeout)
        if len(session.running()) >= MAX_JOBS:
            return ToolResult.said(f"{MAX_JOBS} jobs are running. Kill one first.", failed=True)
        job = session.start(without_ampersand(command), in_background=True)
        announce(job, session, context, effects)
        return self._read(job, "start", timeout, context)

    def _job(self, number: int) -> Job:
        """Without a number, the latest."""
        jobs = self._session.jobs
        if (number := number or max(jobs, default=0)) not in jobs:
            running = ", ".join(str(job.number) for job in self._session.running()) or "none"
            raise BadArgumentsError(f"there is no such job (running: {running})")
        return jobs[number]

    def _control(
        self, job: Job, action: str, line: str, timeout: float, context: ToolContext
    ) -> ToolResult:
        process, decision = job.process, Decision()
        if action == "send":
            if process.is_over() or not process.takes_input:
                return ToolResult.said(f"Job {job.number} takes no more input.", failed=True)
            decision = self._approve(line, context, job)
            if decision.refusal:
                return _refused(decision.refusal)
            process.send((decision.edited or line).removesuffix("\n") + "\n")
            context.emit(
                ActionTaken(effects=tuple(e for e in self._effects(job.command) if e.lasts))
            )
        elif action != "read" and not process.is_over():
            controls = {"close": process.close_input, "interrupt": process.interrupt}
            controls.get(action, process.end)()
        result = self._read(job, action, timeout, context)
        return result.as_edited(decision.edited) if decision.edited else result

    def _read(self, job: Job, action: str, timeout: float, context: ToolContext) -> ToolResult:
        seconds = timeout or min(WAIT_SECONDS.get(action, OTHER_WAIT_SECONDS), context.timeout)
        # The timeout that comes with a server's start doesn't mean "wait this long".
        until_quiet = not timeout or action in ("start", "send")
        return read_job(job, self._session, context, seconds, until_quiet=until_quiet)

    def _effects(self, command: str) -> list[Effect]:
        return effects_of(command, self._session.dialect.name, self._session.folder)

    def _approve(self, text: str, context: ToolContext, job: Job | None = None) -> Decision:
        """Input for a job is asked about as the job was, since that may be a shell itself."""
        approvals, folder = context.approvals, self._session.state.folder
        if approvals is None:
            return Decision()
        if denial := approvals.denial(possible_effects(text)):
            return denial
        heading = f"# In {shown_folder(folder)}\n" if folder else ""
        heading = f"# Input for job {job.number}\n" if job else heading
        effects = self._effects(job.command if job else text)
        decision = approvals.of_step(context.tool, heading + text, effects, risky=False)
        if not decision.edited:
            return decision
        edited = decision.edited.removeprefix(heading.rstrip()).strip()
        denial = approvals.denial([*self._effects(edited), *possible_effects(edited)])
        return denial or Decision("" if edited else "The user removed the command.", edited)


def _warning_about_python(command: str) -> str:
    """The kernel's environment may lack one of these names, as one made by uv lacks `pip`."""
    names = dict.fromkeys(re.findall(r"(?m)(?:^|[;&|(])\s*(pip3?|python3?)(?!\S)", command))
    others = [name for name in names if shutil.which(name) and not is_in_kernel_environment(name)]
    return f"\nThis {' and '.join(others)} may not be the kernel's." if others else ""


def _refused(refusal: str) -> ToolResult:
    return ToolResult.said(f"{refusal} {NO_WORKAROUND} Nothing ran.", failed=True)


class ShellKit(Kit):
    def __init__(self, workspace: Workspace) -> None:
        self._session, self._workspace = Session(dialect_for(sys.platform)), workspace
        self._tool = ShellTool(self._session, workspace)

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._session.api_key = run.settings.api_key
        return [self._tool] if run.settings.shell and not run.is_small else []

    def end(self, *, stopped: bool) -> None:
        self._session.end_run(stopped=stopped)

    def close(self) -> None:
        self._session.end_processes()
        self._session = Session(self._session.dialect)
        self._tool = ShellTool(self._session, self._workspace)

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]

    def for_sub_agent(self) -> Kit:
        """Each agent has its own shell, so that its `cd` doesn't move the others."""
        return ShellKit(self._workspace)
