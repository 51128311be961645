"""What snapshots cost with a 2 GB frame in a real kernel. Run by `make bench-speed`."""

import sys
import time
from statistics import median

import psutil
from overhead import report, session

from support.replies import code

FRAME = """import numpy as np, pandas as pd
big = pd.DataFrame({f"c{n}": np.full(10_000_000, float(n)) for n in range(25)})"""
READ = "big.c3.iloc[:1000].mean()"
# All that a step gains: the snapshot, the comparison and the guard, around code that does nothing.
AROUND = f"""import time
from jupyter_agent.safety.guard import Guard
from jupyter_agent.safety.undo.step import StepWatch
def once(guard=Guard()):
    guard.begin_run()
    began = time.perf_counter()
    allowed = guard.foresee({READ!r}, globals())
    with guard.watch({READ!r}, globals(), bool, allowed):
        StepWatch({READ!r}, globals(), 10**9).change(globals())
    return (time.perf_counter() - began) * 1000
print(sorted(once() for _ in range(21))[10])"""


def large_frame():
    with session() as (kernel, model, _):
        process = psutil.Process(kernel.manager.provisioner.pid)
        kernel.run("%load_ext jupyter_agent")
        model.script(code("import pandas"), "Warm.")
        kernel.ask("Warm up.")
        kernel.run(FRAME)
        yield "The frame, MB", float(kernel.value("int(big.memory_usage().sum())")) / 1e6, None
        yield "A reading step gains, ms (median of 21)", float(kernel.execute(AROUND).text), 10

        peak = "print(__import__('psutil').Process().memory_info().rss)"
        before = process.memory_info().rss
        model.script(code(f"{READ}\n{peak}"), "Read.")
        kernel.ask("Read it.")
        during = int(kernel.with_role("step")[-1].outputs[0].text)
        yield (
            "and, with its whole run, MB",
            (max(during, process.memory_info().rss) - before) / 1e6,
            20,
        )

        for change in ("big['c3'] = big.c3 * 2", "big.loc[0, 'c3'] = -1"):
            times = []
            for _ in range(5):
                model.script(code(change), "Changed.")
                kernel.ask("Change it.")
                began = time.perf_counter()
                assert "Restored: big." in kernel.execute("%agent undo").text
                times.append((time.perf_counter() - began) * 1000)
                assert kernel.value("big.c3[0].item()") == "3.0"
            yield f"Undoing {change}, ms (median of 5)", median(times), 100


if __name__ == "__main__":
    sys.exit(report(large_frame))
