"""Starting a command's process, keeping its output, and ending all that it starts."""

import atexit
import codecs
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO

from ...agent.cell_edits import append_outputs, stream
from ...base import processes
from ...base.metadata import Output

HEAD_CHARACTERS = 200_000
TAIL_CHARACTERS = 10_000
#: A program that prints more than this, with nobody reading, is ended.
FLOOD_CHARACTERS = 50_000_000

# A secret that was cut in two would not be recognised, so cuts are made between words.
_LONGEST_WORD = 500
_FIRST_WORD = re.compile(rf"\A\S{{0,{_LONGEST_WORD}}}(?!\S)")

DRAIN_SECONDS = 0.3


class OutputBuffer:
    """Keeps the beginning and the end of a program's output. Each stream's thread writes to it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clear()

    def _clear(self) -> None:
        self._head: list[tuple[str, str]] = []
        self._tail = ""
        self._shown = 0
        #: The characters that were written since the last `take`.
        self.size = 0

    def write(self, name: str, text: str) -> None:
        with self._lock:
            room = max(HEAD_CHARACTERS - self.size, 0)
            self.size += len(text)
            if text[:room]:
                self._head.append((name, text[:room]))
            self._tail = (self._tail + text[room:])[-TAIL_CHARACTERS:]

    def fresh(self) -> list[Output]:
        """What has come since the last call, for showing it live."""
        with self._lock:
            pieces, self._shown = self._head[self._shown :], len(self._head)
        return _joined(pieces)

    def take(self) -> list[Output]:
        with self._lock:
            outputs, tail, size = _joined(self._head), self._tail, self.size
            self._clear()
        if size > HEAD_CHARACTERS + len(tail):
            last = outputs[-1]["text"]
            outputs[-1]["text"] = _FIRST_WORD.sub("", last[::-1])[::-1]
            tail = f"\n[{size:,} characters were printed. The last:]\n{_FIRST_WORD.sub('', tail)}"
        if tail:
            append_outputs(outputs, [stream(outputs[-1]["name"], tail)])
        return outputs


def _joined(pieces: list[tuple[str, str]]) -> list[Output]:
    outputs: list[Output] = []
    append_outputs(outputs, (stream(*piece) for piece in pieces))
    return outputs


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
        self.output = OutputBuffer()
        self.flooded = self._is_over = False
        self._popen = popen = subprocess.Popen(
            arguments,
            cwd=folder,
            env={**environment, processes.MARK: mark},
            stdin=subprocess.PIPE if takes_input else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            **processes.detached(),
        )
        self.pid, self.takes_input = popen.pid, takes_input
        self._find = partial(processes.find_marked, mark, [popen.pid])
        self._input: SimpleQueue[bytes | None] = SimpleQueue()
        pipes = {"stdout": popen.stdout, "stderr": popen.stderr}
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True) for pair in pipes.items()
        ]
        for reader in self._readers:
            reader.start()
        if takes_input:
            threading.Thread(target=self._write, daemon=True).start()

    @property
    def status(self) -> int | None:
        """The command's own exit status. It may have left programs running."""
        return self._popen.poll()

    @property
    def has_open_output(self) -> bool:
        return any(reader.is_alive() for reader in self._readers)

    def is_over(self) -> bool:
        """Whether the command and all that it started have ended."""
        if not self._is_over and self.status is not None:
            self._is_over = not self._find()
            if self._is_over:
                self.close_input()
                self.drain(processes.GIVE_UP_SECONDS)
        return self._is_over

    def drain(self, seconds: float = DRAIN_SECONDS) -> None:
        for reader in self._readers:
            reader.join(seconds / len(self._readers))

    def pause(self, seconds: float) -> None:
        """Wait for `seconds`, or until the command closes its output or ends."""
        if self.has_open_output:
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
            with suppress(OSError):  # The kernel has no console. `end` follows anyway.
                self._popen.send_signal(signal.CTRL_BREAK_EVENT)
        else:
            processes.send_signal(self._find(), signal.SIGINT)

    def end(self) -> None:
        if not self._is_over:  # Otherwise another process may have its number by now.
            processes.end(self._find)
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(processes.GRACE_SECONDS)
            self.is_over()

    def _read(self, name: str, pipe: IO[bytes]) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with pipe:
            while block := os.read(pipe.fileno(), 65536):
                self.output.write(name, decoder.decode(block))
                if self.output.size > FLOOD_CHARACTERS:
                    self.flooded = True
                    return processes.end(self._find)
        return self.output.write(name, decoder.decode(b"", final=True))

    def _write(self) -> None:
        """On a thread, because a program that doesn't read would hold the run up."""
        assert self._popen.stdin
        with suppress(OSError), self._popen.stdin as pipe:
            while (data := self._input.get()) is not None:
                while data:
                    data = data[os.write(pipe.fileno(), data) :]


class Launcher:
    """Starts processes. A killed kernel runs no `atexit`, so a watchdog ends them in that case."""

    def __init__(self) -> None:
        self._mark = uuid.uuid4().hex
        self._count = 0
        self._processes: list[Process] = []
        self._folder = tempfile.mkdtemp(prefix="jupyter-agent-shell-")
        self._watchdog = subprocess.Popen(
            processes.watchdog_command(self._mark, self._folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
            bufsize=0,
            **processes.detached(),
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
        self._update_watchdog()
        return process

    def forget_ended(self) -> None:
        """The numbers of ended processes will be given to other processes."""
        self._processes = [process for process in self._processes if not process.is_over()]
        self._update_watchdog()

    def is_idle(self) -> bool:
        self.forget_ended()
        return not self._processes

    def close(self) -> None:
        atexit.unregister(self.close)
        if not self.is_idle():
            sessions = [process.pid for process in self._processes]
            processes.end(lambda: processes.find_marked(self._mark, sessions))
            self.forget_ended()
        self._watchdog.kill()
        self._watchdog.communicate()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _update_watchdog(self) -> None:
        assert self._watchdog.stdin
        with suppress(OSError):
            line = " ".join(str(process.pid) for process in self._processes)
            self._watchdog.stdin.write(f"{line}\n".encode())
