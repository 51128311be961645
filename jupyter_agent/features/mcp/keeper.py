"""Runs a server, and ends its process group once the server or the client is gone.

The SDK starts a server in a session of its own, which no signal to the kernel reaches. So a
killed kernel would leave a busy server behind, and a crashed server its children. This script
leads that session instead, and hands the pipes on. It needs only the standard library.

Usage: keeper.py CLIENT_PID PROGRAM [ARGUMENT]...
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

POLL_SECONDS = 0.05
GRACE_SECONDS = 0.7


def keep(client: int, command: list[str]) -> None:
    # Handlers, as the server would inherit SIG_IGN.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"{command[0]} can't be run: {error.strerror}.")
    os.close(sys.stdout.fileno())
    try:
        hang_up = select.poll()
        hang_up.register(sys.stdin, select.POLLHUP)
        # A fork of the client may hold the pipe open, so the parent is watched too.
        while server.poll() is None and os.getppid() == client:
            if hang_up.poll(POLL_SECONDS * 1000):
                break
        _wait_for(server)
        os.killpg(0, signal.SIGTERM)
        _wait_for(server)
        time.sleep(POLL_SECONDS)  # For its children to act on that signal.
    finally:
        os.killpg(0, signal.SIGKILL)


def _wait_for(server: "subprocess.Popen[bytes]") -> None:
    with suppress(subprocess.TimeoutExpired):
        server.wait(GRACE_SECONDS)


if __name__ == "__main__":
    if os.getpgrp() != os.getpid():
        os.setsid()  # It must never signal the client's group.
    keep(int(sys.argv[1]), sys.argv[2:])
