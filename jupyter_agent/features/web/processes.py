"""The browser's processes: what they take, and ending them."""

import time
from contextlib import suppress

import psutil

_PATIENCE_SECONDS = 2


def memory_of(root: psutil.Process) -> int:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)  # Or each counts the program.
    return total


def end_descendants(root: psutil.Process) -> None:
    """Not by process group, because Playwright gives Chromium one of its own."""
    found: set[psutil.Process] = set()
    with suppress(psutil.Error):
        # They are frozen first: one that started while its parent died could not be found.
        while new := set(root.children(recursive=True)) - found:
            found |= new
            for process in new:
                with suppress(psutil.Error):
                    process.suspend()
    for process in found:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(map(_is_alive, found)) and time.monotonic() < deadline:
        time.sleep(0.005)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
