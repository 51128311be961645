"""Ending a program together with all that it started.

`end` does the ending. Its callers differ only in how they find the processes.

A kernel that is killed can't end anything, so this file is also a script that outlives the kernel:
see `watchdog_command` and `supervised`. For that reason it imports nothing from this package.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

if __name__ == "__main__":  # The script may be started without site-packages.
    sys.path.append(sys.argv.pop(1))

import psutil

#: The environment variable by which `find_marked` recognises a command's processes.
MARK = "AGENT_SHELL_JOB"
GRACE_SECONDS = 1.0
GIVE_UP_SECONDS = 5.0
# A server gets this twice, and both must fit into the 2 s for which the MCP SDK waits.
_SERVER_GRACE_SECONDS = 0.7
_MAX_SEARCHES = 20

Finder = Callable[[], set[psutil.Process]]


def end(find: Finder, grace: float = GRACE_SECONDS) -> None:
    """Send SIGTERM, and SIGKILL after `grace` seconds. Without a grace, kill at once."""
    began = time.monotonic()
    left = find()
    if grace:
        send_signal(left, signal.SIGTERM)
    while left and (waited := time.monotonic() - began) < GIVE_UP_SECONDS:
        if waited >= grace:
            _kill(left, find)
        time.sleep(0.01)
        left = _alive(left | find())  # A process may have started another meanwhile.


def _kill(processes: set[psutil.Process], find: Finder) -> None:
    """Suspend them all first, because a child that starts while its parent dies can't be found."""
    suspended: set[psutil.Process] = set()
    for _ in range(_MAX_SEARCHES):
        for process in processes - suspended:
            with suppress(psutil.Error):
                process.suspend()
        suspended = processes
        processes = processes | find()
        if processes == suspended:
            break
    send_signal(processes, getattr(signal, "SIGKILL", signal.SIGTERM))


def send_signal(processes: Iterable[psutil.Process], number: int) -> None:
    """Parents first: a shell that outlived its child would go on to its next command."""
    for process in sorted(processes, key=lambda process: process.pid):
        with suppress(psutil.Error):
            process.send_signal(number)


def find_descendants(pid: int) -> set[psutil.Process]:
    with suppress(psutil.Error):
        return set(psutil.Process(pid).children(recursive=True))
    return set()


def find_marked(mark: str, sessions: Collection[int]) -> set[psutil.Process]:
    """The processes in `sessions` or whose MARK starts with `mark`, and their descendants.

    A daemon leaves its session but keeps the mark, and `env -i` does the opposite.
    """

    def belongs(process: psutil.Process) -> bool:
        if sys.platform != "win32" and os.getsid(process.pid) in sessions:
            return True
        return process.environ().get(MARK, "").startswith(mark)

    found: set[psutil.Process] = set()
    for process in _find(belongs):
        if process not in found:
            found |= {process, *find_descendants(process.pid)}
    return _alive(found)


def _find(belongs: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid != os.getpid() and belongs(process := psutil.Process(pid)):
                found.append(process)
    return found


def _alive(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    alive = set()
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.add(process)
    return alive


def detached() -> dict[str, Any]:
    """Popen's options for a process that gets none of the kernel's signals."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def start_orphan(command: Iterable[str], log: Path, **options: Any) -> psutil.Process:
    """Start a program that is nobody's descendant, through a process that exits at once.

    On Windows, a kernel that shuts down ends all of its descendants, whatever their group.
    """
    starter = [sys.executable, "-P", *_script("orphan"), *command]
    with log.open("wb") as errors:
        pid = subprocess.check_output(
            starter, stdin=subprocess.DEVNULL, stderr=errors, **detached(), **options
        )
    return psutil.Process(int(pid))


def is_alive(process: psutil.Process) -> bool:
    return bool(_alive([process]))


def watchdog_command(mark: str, folder: str) -> list[str]:
    """A program that waits for its input to close, as it does when the kernel dies.

    It then ends what `find_marked` finds, and removes `folder`. Each line of its input replaces
    the list of sessions.
    """
    return [sys.executable, "-P", *_script("watch"), mark, folder]


def supervised(command: Iterable[str]) -> list[str]:
    """Wrap a server on stdio, so that its process group ends once it or this process is gone.

    A server in a session of its own gets none of the kernel's signals. So a killed kernel would
    leave a busy server behind, and a crashed server its children. POSIX only.
    """
    # Isolated, because the environment and the working folder are the server's.
    return [sys.executable, "-I", "-S", *_script("supervise"), str(os.getpid()), *command]


def _script(job: str) -> list[str]:
    return [__file__, str(Path(psutil.__file__).parents[1]), job]


def _watch(mark: str, folder: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sessions: list[int] = []
    for line in sys.stdin:
        sessions = [int(word) for word in line.split()]
    try:
        end(lambda: find_marked(mark, sessions))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _orphan(*command: str) -> None:
    start = partial(subprocess.Popen, command, stdout=sys.stderr, stderr=sys.stderr)
    if sys.platform == "win32":
        # A console of its own, unseen, so that it outlives the window of Jupyter's.
        flags = subprocess.CREATE_NO_WINDOW
        try:
            process = start(creationflags=flags | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # The kernel's job object lets no process leave.
            process = start(creationflags=flags)
    else:
        process = start()
    print(process.pid)


def _supervise(client: str, *command: str) -> None:
    if sys.platform == "win32":
        sys.exit("Windows has no process groups to supervise.")
    group = os.getpid()
    if os.getpgrp() != group:
        os.setsid()  # The client's group must never be ended.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)  # The server would inherit SIG_IGN.
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]} can't be run: {error.strerror}.")
    os.close(sys.stdout.fileno())
    try:
        hang_up = select.poll()
        hang_up.register(sys.stdin, select.POLLHUP)
        # A fork of the client may hold the pipe open, so the parent is watched too.
        while server.poll() is None and os.getppid() == int(client):
            if hang_up.poll(50):  # In milliseconds.
                break
        with suppress(subprocess.TimeoutExpired):
            server.wait(_SERVER_GRACE_SECONDS)
    finally:
        end(lambda: _alive(_find(lambda one: os.getpgid(one.pid) == group)), _SERVER_GRACE_SECONDS)


if __name__ == "__main__":
    if sys.argv[1] == "watch":
        _watch(*sys.argv[2:])
    elif sys.argv[1] == "orphan":
        _orphan(*sys.argv[2:])
    else:
        _supervise(*sys.argv[2:])
