"""A shell command's overhead, and the memory for endless output and for a file of 5 GB.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import os
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

from jupyter_agent.agent.dispatch import dispatch
from jupyter_agent.agent.interrupts import Interrupts
from jupyter_agent.agent.messages import ToolCall
from jupyter_agent.agent.tool import ToolCollection, ToolContext
from jupyter_agent.features.editor.viewing import view_file
from jupyter_agent.features.shell.dialects import Bash
from jupyter_agent.features.shell.session import Session
from jupyter_agent.features.shell.tool import ShellTool

TARGET_MS, TARGET_MB = 100, 50


def seconds_of(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def peak_mb(name, work):
    tracemalloc.start()
    seconds = seconds_of(work)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    print(f"{name}: {seconds:.2f} s, {peak:.1f} MB at the peak (target {TARGET_MB})")
    return peak


def main():
    session = Session(Bash("bash"))
    tools = ToolCollection([ShellTool(session)])
    context = ToolContext(lambda event: None, Interrupts(), 600)

    def run(command):
        return dispatch(tools, ToolCall("", "shell", f'{{"command": "{command}"}}'), context)

    assert run("echo 1").text == "1"
    cost = median(seconds_of(lambda: run("echo 1")) for _ in range(30)) * 1000
    print(f"A command: {cost:.0f} ms (target {TARGET_MS})")
    peaks = [peak_mb("Endless output", lambda: run("yes"))]
    session.end_processes()
    with tempfile.TemporaryDirectory() as folder:
        # After its first lines the file is a hole, which reads as one line of 5 GB.
        (path := Path(folder, "big.csv")).write_bytes(b"a,b\n" * 1_000_000)
        os.truncate(path, 5_000_000_000)
        with path.open("ab") as file:
            file.write(b"\nlast\n")
        peaks.append(peak_mb("5 GB, first lines", lambda: view_file(path, 1, 0, 15_000)))
        peaks.append(peak_mb("5 GB, last line", lambda: view_file(path, 1_000_002, 0, 15_000)))
    return cost > TARGET_MS or max(peaks) > TARGET_MB


if __name__ == "__main__":
    sys.exit(main())
