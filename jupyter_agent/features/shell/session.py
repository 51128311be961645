"""The shell between commands: its state, its background jobs and the secrets it has seen."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ...agent.actions import UndoableAction
from ...base import secrets
from ...base.settings import ENV_PREFIX
from ...models.providers import PROVIDERS
from ...safety.guard.places import reading
from ...safety.guard.shell import credentials_in, files_in
from .dialects import Dialect
from .process import Launcher, Process
from .state import Origin, State, secrets_of

MAX_JOBS = 16
MAX_FILE_CHARACTERS = 100_000


@dataclass
class Job:
    command: str
    process: Process
    #: The folder of the command's scripts.
    files: Path
    #: 0 in the foreground.
    number: int = 0


class Session:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect, self.state, self.api_key = dialect, State(), ""
        self.jobs: dict[int, Job] = {}
        self._launcher: Launcher | None = None
        self._secrets: set[str] = set()

    @property
    def folder(self) -> str:
        return self.state.folder or os.getcwd()

    def start(self, command: str, *, in_background: bool) -> Job:
        self._launcher = launcher = self._launcher or Launcher()
        files = launcher.new_folder()
        variables = _environment(self.api_key)
        arguments = self.dialect.prepare(command, self.state, files)
        variables["PWD"] = self.folder
        if in_background:  # Into a pipe, Python would print only at its end.
            variables.setdefault("PYTHONUNBUFFERED", "1")
        for path in filter(reading, files_in(command, self.folder)):
            self._secrets.update(_secrets_in_file(path))  # A job or `exec` saves no state.
        process = launcher.start(arguments, self.folder, variables, takes_input=in_background)
        return Job(command, process, files)

    def keep(self, job: Job) -> None:
        """Make it a background job."""
        job.number = max(self.jobs, default=0) + 1
        self.jobs[job.number] = job

    def running(self) -> list[Job]:
        return [job for job in self.jobs.values() if not job.process.is_over()]

    def masker(self) -> Callable[[str], str]:
        return secrets.Masker.of(keys=[self.api_key, *self._secrets, *secrets_of(self.state)])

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
        if self._launcher:
            self._launcher.forget_ended()

    def end_run(self, *, stopped: bool) -> None:
        """Jobs outlast a run that wasn't stopped. Without any, the shell needs no process."""
        if stopped or (self._launcher and self._launcher.is_idle()):
            self.end_processes()

    def end_processes(self) -> None:
        launcher, self._launcher = self._launcher, None
        if launcher:
            launcher.close()


def _environment(api_key: str) -> dict[str, str]:
    """The kernel's variables, less models' keys. Masking can't stop `echo $KEY | base64`."""
    names = {f"{ENV_PREFIX}API_KEY", *(provider.key_variable for provider in PROVIDERS.values())}
    names.add(f"{ENV_PREFIX}HEADERS")
    keys = {api_key, *secrets.remembered, *(os.environ.get(name, "").strip() for name in names)}
    keys = {key for key in keys if len(key) >= secrets.MIN_CHARACTERS}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in names and not any(key in value for key in keys)
    }


def _secrets_in_file(path: str) -> Iterator[str]:
    """The secrets that a file such as `.env` sets."""
    with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(MAX_FILE_CHARACTERS)
        yield from (text[start:end] for start, end in secrets.find_secrets(text))


class StateChange(UndoableAction):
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


class JobStart(UndoableAction):
    def __init__(self, session: Session, job: Job) -> None:
        self.subject, self._session, self._job = f"job {job.number}", session, job

    def take_back(self) -> bool:
        self._was_running = not self._job.process.is_over()
        self._job.process.end()
        self._session.end_run(stopped=False)
        return True

    def outcome(self) -> str:
        return f"Ended the background {self.subject}." if self._was_running else ""
