"""What the server extension adds to the server's start, and a long reply through its API.

Run with PYTHONPATH=tests. The status is 1 if a target is missed.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from support.model_server import ModelServer
from support.replies import Reply
from support.server import Server, events_in

ROUNDS = 5
TOKENS = 20_000
LOAD_TARGET_MS = 50
LOAD = """
import time, jupyter_server.serverapp
began = time.perf_counter()
import jupyter_agent.hosts.server
print((time.perf_counter() - began) * 1000)
"""


def long_reply():
    """The seconds that it takes, and how many of its words didn't arrive in their place."""
    words = [f"{number:06}" for number in range(TOKENS)]
    # A model that is named there would beat the scripted one.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JUPYTER_AGENT_")}
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(ModelServer()) as model,
        closing(Server(Path(folder), environment)) as server,
        closing(server.start_kernel()) as kernel,
    ):
        model.script("Ready.", Reply(" ".join(words)))
        server.ok("PUT", "settings", {"provider": "custom", "base_url": model.url})
        for _ in range(2):  # The first loads the agent.
            began = time.perf_counter()
            reply = server.call("POST", "runs", {"kernel": kernel.id, "prompt": "Go."}, stream=True)
            text = "".join(e["text"] for e in events_in(reply) if e["type"] == "text_delta")
        seconds = time.perf_counter() - began
    return seconds, TOKENS - sum(map(str.__eq__, words, text.split()))


def main():
    command = [sys.executable, "-c", LOAD]
    load = median(float(subprocess.check_output(command)) for _ in range(ROUNDS))
    seconds, lost = long_reply()
    print(f"{platform.platform()}, {os.cpu_count()} cores\n")
    print("| Measure | Result | Target |\n|---|---|---|")
    print(f"| Importing the extension (median of {ROUNDS}) | {load:.0f} ms | {LOAD_TARGET_MS} ms |")
    print(f"| A reply of {TOKENS:,} tokens | {seconds:.1f} s, {lost} lost | 0 lost |")
    return load > LOAD_TARGET_MS or lost > 0


if __name__ == "__main__":
    sys.exit(main())
