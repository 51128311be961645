"""Three sub-agents against a slow model, in series and in parallel, in a real kernel.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from support.kernel import Kernel
from support.model_server import ModelServer
from support.replies import call, calls, code

REPLY_SECONDS, STEPS, TARGET_RATIO = 1.0, 3, 0.5
TASKS = ("north", "south", "west")


def slow_model(parallel):
    def reply(request):
        time.sleep(REPLY_SECONDS)
        messages = request["messages"]
        done = sum(message["role"] == "tool" for message in messages)
        if "Only your last reply" not in messages[0]["content"]:
            tasks = [{"agent": "worker", "task": task} for task in TASKS]
            return "Done." if done else calls(call("delegate", tasks=tasks, parallel=parallel))
        task = messages[1]["content"].split()[-1]
        # Each step rests on all that ran before it, so another order gives another trail.
        return code(f"trail = trail + [({task!r}, {done})]") if done < STEPS else "Finished."

    return reply


def timed(kernel, server, parallel):
    """The whole prompt's seconds, and whether its cells give the same state when run again."""
    kernel.cells.clear()
    kernel.execute("%agent reset")
    kernel.run("trail = []")
    server.otherwise, began = slow_model(parallel), time.monotonic()
    assert kernel.ask("Delegate the regions.").ok
    seconds, trail = time.monotonic() - began, kernel.value("trail")
    assert len(kernel.sources("step")) == STEPS * len(TASKS)
    for source in ["trail = []", *kernel.sources("step")]:
        kernel.execute(source)
    return seconds, kernel.value("trail") == trail


def main():
    server = ModelServer()
    settings = {"BASE_URL": server.url, "MODEL": "scripted", "TRUST_PROJECT": "true"}
    environment = os.environ | {f"JUPYTER_AGENT_{name}": text for name, text in settings.items()}
    with tempfile.TemporaryDirectory() as folder:
        (agents := Path(folder, ".agents/agents")).mkdir(parents=True)
        (agents / "worker.md").write_text("---\ndescription: Sums up a region.\n---\n")
        kernel = Kernel(folder, environment)
        try:
            kernel.execute("%load_ext jupyter_agent")
            server.script("Warm.")
            kernel.ask("Hello.")
            (serial, _), (parallel, reruns) = (timed(kernel, server, p) for p in (False, True))
        finally:
            kernel.close()
    ratio = parallel / serial
    print(f"In series {serial:.1f} s, in parallel {parallel:.1f} s")
    print(f"Ratio: {ratio:.2f} (target under {TARGET_RATIO})")
    print(f"The cells give the same state when run again: {reruns}")
    return ratio >= TARGET_RATIO or not reruns


if __name__ == "__main__":
    sys.exit(main())
