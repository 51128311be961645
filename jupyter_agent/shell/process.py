"""One command's process, with all that it starts."""

import codecs
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from . import reaping
from .spool import FLOOD_CHARACTERS, Spool

DRAIN_SECONDS = 0.3


def on_its_own() -> dict[str, Any]:
    """Popen's options for a process that gets none of the kernel's signals, and no terminal."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


class Process:
    def __init__(
        self,
        arguments: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        mark: str,
        *,
        takes_input: bool,
    ) -> None:
        self.spool, self.flooded = Spool(), False
        self._mark, self._is_over = mark, False
        self._popen = popen = subprocess.Popen(
            arguments,
            cwd=folder,
            env={**environment, reaping.MARK: mark},
            stdin=subprocess.PIPE if takes_input else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            **on_its_own(),
        )
        self.pid, self.takes_input = popen.pid, takes_input
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        pipes = {"stdout": popen.stdout, "stderr": popen.stderr}
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True) for pair in pipes.items()
        ]
        writers = [threading.Thread(target=self._write, daemon=True)] * takes_input
        for thread in (*self._readers, *writers):
            thread.start()

    @property
    def status(self) -> int | None:
        """That of the command itself, which may have left programs running."""
        return self._popen.poll()

    @property
    def holds_its_output(self) -> bool:
        return any(reader.is_alive() for reader in self._readers)

    def is_over(self) -> bool:
        """Whether nothing that it started is left."""
        if not self._is_over and self.status is not None:
            self._is_over = not reaping.members(self._mark, [self.pid])
            if self._is_over:
                self.close_input()
                self.drain(reaping.PATIENCE_SECONDS)
        return self._is_over

    def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        for reader in self._readers:
            reader.join(seconds / len(self._readers))

    def pause(self, seconds: float) -> None:
        """Until it prints no more, if that comes sooner."""
        if self.holds_its_output:
            self.drain(seconds)
        else:
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(seconds)

    def send(self, text: str) -> None:
        self._input.put(text.encode(errors="replace"))

    def close_input(self) -> None:
        self.takes_input = False
        self._input.put(None)

    def interrupt(self) -> None:
        if sys.platform == "win32":
            self._popen.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            reaping.send(reaping.members(self._mark, [self.pid]), signal.SIGINT)

    def end(self) -> None:
        if not self._is_over:  # Or its number may be another's by now.
            reaping.end(self._mark, [self.pid])
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(reaping.GRACE_SECONDS)
            self.is_over()

    def _read(self, name: str, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with pipe:
            while block := os.read(pipe.fileno(), 65536):
                self.spool.write(name, decoder.decode(block))
                if self.spool.size > FLOOD_CHARACTERS:
                    self.flooded = True
                    return reaping.end(self._mark, [self.pid])
        return self.spool.write(name, decoder.decode(b"", final=True))

    def _write(self) -> None:
        """On a thread, because a program that doesn't read would hold the run up."""
        assert self._popen.stdin
        with suppress(OSError), self._popen.stdin as pipe:
            while (data := self._input.get()) is not None:
                while data:
                    data = data[os.write(pipe.fileno(), data) :]
