"""Finding and ending all that a command started.

A command leads a session of its own, and has a mark in its environment. A daemon leaves the
session but keeps the mark, and `env -i` drops the mark but stays in the session.

Run as a script, this file waits for the kernel to die, and then ends what is left. So it imports
nothing of this package.
"""

import os
import shutil
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

MARK = "AGENT_SHELL_JOB"
GRACE_SECONDS = 1.0
PATIENCE_SECONDS = 5.0


def members(mark: str, leaders: Collection[int]) -> list["psutil.Process"]:
    """The living processes whose mark starts with `mark`, or that come from one of `leaders`."""
    import psutil

    found: dict[int, psutil.Process] = {}
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            is_ours = _session(pid) in leaders or process.environ().get(MARK, "").startswith(mark)
            if is_ours and pid not in found:
                found[pid] = process
                found |= {child.pid: child for child in process.children(recursive=True)}
    return [process for process in found.values() if _is_alive(process)]


def send(processes: Collection["psutil.Process"], number: int) -> None:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def end(mark: str, leaders: Collection[int]) -> None:
    """They get a moment to clear up. It looks again each time, as one may have started another."""
    began, left = time.monotonic(), members(mark, leaders)
    send(left, signal.SIGTERM)
    while left and (waited := time.monotonic() - began) < PATIENCE_SECONDS:
        if waited > GRACE_SECONDS:
            send(left, getattr(signal, "SIGKILL", signal.SIGTERM))
        time.sleep(0.01)
        left = [*{*filter(_is_alive, left), *members(mark, leaders)}]


def _session(pid: int) -> int | None:
    if sys.platform == "win32":
        return None
    return os.getsid(pid)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _outlive_the_kernel(mark: str, folder: str) -> None:
    """Each line of the input lists the leaders anew. The input ends when the kernel does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    leaders: list[int] = []
    for line in sys.stdin:
        leaders = [int(word) for word in line.split()]
    try:
        end(mark, leaders)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _outlive_the_kernel(*sys.argv[1:])
