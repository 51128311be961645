"""Declaring the test servers, calling their tools, and finding their processes."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from jupyter_agent.features.mcp.config import user_file

from .replies import Reply, call

# -P, or this folder's modules would pass for libraries.
SERVER = [sys.executable, "-P", str(Path(__file__).with_name("mcp_server.py"))]


@contextmanager
def http_server(port=0):
    """Yields its address."""
    with subprocess.Popen([*SERVER, "http", str(port)], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def program(folder, **env):
    """The shop over stdio. `running(folder)` finds it and all that it starts."""
    return {"command": SERVER[0], "args": [*SERVER[1:], "stdio"], "env": env, "cwd": str(folder)}


def running(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder):
                found.append(process)
    return found


def declare(path=None, /, **servers):
    path = path or user_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"mcpServers": servers}))


def shop(tool, /, **arguments):
    return Reply(calls=(call(f"mcp__shop__{tool}", **arguments),))
