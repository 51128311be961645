"""Starts the shell's processes, and sees that none of them outlives the kernel."""

import atexit
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from . import reaping
from .process import Process, on_its_own


class Keeper:
    """A kernel that is killed runs no `atexit`. For that, a watchman waits on a pipe from it."""

    def __init__(self) -> None:
        self._mark, self._count = uuid.uuid4().hex, 0
        self._processes: list[Process] = []
        self._folder = tempfile.mkdtemp(prefix="jupyter-agent-shell-")
        self._watchman = subprocess.Popen(
            [sys.executable, "-P", reaping.__file__, self._mark, self._folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
            bufsize=0,
            **on_its_own(),
        )
        atexit.register(self.close)

    def new_folder(self) -> Path:
        """For a command's scripts. Only the user can read it."""
        Path(self._folder).mkdir(mode=0o700, exist_ok=True)  # A command may have cleared it away.
        return Path(tempfile.mkdtemp(dir=self._folder))

    def start(
        self,
        arguments: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        *,
        takes_input: bool,
    ) -> Process:
        self._count += 1
        mark = f"{self._mark}-{self._count}."
        process = Process(arguments, folder, environment, mark, takes_input=takes_input)
        self._processes.append(process)
        self._tell_watchman()
        return process

    def forget_the_ended(self) -> None:
        """Their numbers will be given to other processes."""
        self._processes = [process for process in self._processes if not process.is_over()]
        self._tell_watchman()

    def is_idle(self) -> bool:
        self.forget_the_ended()
        return not self._processes

    def close(self) -> None:
        atexit.unregister(self.close)
        if not self.is_idle():
            reaping.end(self._mark, [process.pid for process in self._processes])
            self.forget_the_ended()
        self._watchman.kill()
        self._watchman.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _tell_watchman(self) -> None:
        assert self._watchman.stdin
        with suppress(OSError):
            line = " ".join(str(process.pid) for process in self._processes)
            self._watchman.stdin.write(f"{line}\n".encode())
