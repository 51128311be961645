"""The shell between commands: its state and its background jobs."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.actions import Deed
from ...base.secrets import Masker
from ...safety.guard.places import reading
from ...safety.guard.shell import credentials_in, files_in
from .cell import environment, secrets_in, secrets_of
from .dialect import Dialect
from .process import Keeper, Process
from .state import Origin, State

MAX_JOBS = 16


@dataclass
class Job:
    command: str
    process: Process
    #: Where its scripts are.
    files: Path
    #: It has none in the foreground.
    number: int = 0


class Session:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.state, self.api_key = dialect, State(), ""
        self.jobs: dict[int, Job] = {}
        self._keeper: Keeper | None = None
        self._secrets: set[str] = set()

    @property
    def folder(self) -> str:
        return self.state.folder or os.getcwd()

    def start(self, command: str, *, in_background: bool) -> Job:
        self._keeper = keeper = self._keeper or Keeper()
        files, variables = keeper.new_folder(), environment(self.api_key)
        arguments = self.dialect.prepare(command, self.state, files)
        variables["PWD"] = self.folder
        if in_background:  # Into a pipe, Python would print only at its end.
            variables.setdefault("PYTHONUNBUFFERED", "1")
        for path in filter(reading, files_in(command, self.folder)):
            self._secrets.update(secrets_in(path))  # A job, or `exec`, leaves no state to tell.
        process = keeper.start(arguments, self.folder, variables, takes_input=in_background)
        return Job(command, process, files)

    def keep(self, job: Job) -> None:
        """As a background job."""
        job.number = max(self.jobs, default=0) + 1
        self.jobs[job.number] = job

    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if not job.process.is_over()]

    def masker(self) -> Callable[[str], str]:
        return Masker.of(keys=[self.api_key, *self._secrets, *secrets_of(self.state)])

    def learn_secrets(self, job: Job) -> None:
        """Also from a command that was ended, whose state is not adopted."""
        self._secrets.update(secrets_of(self.dialect.state_in(job.files) or State()))

    def adopt_state(self, job: Job) -> None:
        """Go on from where this command left the folder and the variables."""
        if later := self.dialect.state_in(job.files):
            reads = bool(credentials_in(job.command, self.folder))
            is_home = os.path.realpath(later.folder) == os.getcwd()
            later = replace(later, folder="" if is_home else later.folder)
            self.state = self.state.then(later, Origin(job.command, self.folder, reads))
        shutil.rmtree(job.files, ignore_errors=True)
        if self._keeper:
            self._keeper.forget_the_ended()

    def rest(self) -> None:
        """With no job running, the shell needs no process."""
        if self._keeper and self._keeper.is_idle():
            self.end_processes()

    def end_processes(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.close()


class StateChange(Deed):
    subject = "the shell"

    def __init__(self, session: Session, before: State) -> None:
        self._session, self._before, self._after = session, before, session.state

    def take_back(self) -> bool:
        if is_untouched := self._session.state == self._after:
            self._session.state = self._before
        self._is_undone = is_untouched
        return is_untouched

    def redo(self) -> None:
        self._session.state = self._after

    def outcome(self) -> str:
        if self._is_undone:
            return "Restored the shell's folder and variables."
        return "Not restored, because of changes made since: the shell's folder and variables."


class JobStart(Deed):
    def __init__(self, session: Session, job: Job) -> None:
        self.subject, self._session, self._job = f"job {job.number}", session, job

    def take_back(self) -> bool:
        self._was_running = not self._job.process.is_over()
        self._job.process.end()
        self._session.rest()
        return True

    def outcome(self) -> str:
        return f"Ended the background {self.subject}." * self._was_running
