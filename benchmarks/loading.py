"""`%agent load` of a clean 500 MB CSV against plain `pd.read_csv`, each in a fresh kernel.

Run with PYTHONPATH=tests. It needs 4 GB of memory. The status is 1 if the target is missed.
"""

import os
import platform
import sys
import tempfile
import time
from contextlib import closing
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from support.kernel import Kernel

BYTES = 500_000_000
ROUNDS = 3
TARGET = 1.5
BLOCK_ROWS = 200_000
CELLS = {"pandas": 'df = pd.read_csv("data.csv")', "ours": "%agent load data.csv"}


def orders(random):
    """Ids, times, categories, free text, counts and prices."""
    seconds = random.integers(0, 10**8, BLOCK_ROWS).astype("timedelta64[s]")
    return {
        "order": random.integers(1, 10**9, BLOCK_ROWS),
        "time": np.datetime64("2020-01-01") + seconds,
        "region": random.choice(["North", "South", "East", "West"], BLOCK_ROWS),
        "customer": [f"customer {n}" for n in random.integers(0, 50_000, BLOCK_ROWS)],
        "units": random.integers(1, 100, BLOCK_ROWS),
        "price": random.uniform(1, 500, BLOCK_ROWS).round(2),
    }


def measurements(random):
    """Nothing but numbers, which pandas reads fastest."""
    return {f"x{n}": random.normal(size=BLOCK_ROWS).round(6) for n in range(10)}


def write(path, columns, size):
    frame = pd.DataFrame(columns(np.random.default_rng(0)))
    block = frame.to_csv(index=False, header=False).encode()
    with path.open("wb") as file:
        file.write(",".join(frame).encode() + b"\n")
        while file.tell() < size:
            file.write(block)


def cost_of(source, folder):
    """The seconds, and the kernel's peak memory in MB."""
    with closing(Kernel(folder, dict(os.environ))) as kernel:
        kernel.run("%load_ext jupyter_agent\nimport pandas as pd")
        began = time.perf_counter()
        ran = kernel.run(source)
        seconds = time.perf_counter() - began
        assert ran.ok, ran.text
        assert kernel.value("isinstance(df, pd.DataFrame)") == "True", "Too little free memory."
        peak = "__import__('resource').getrusage(0).ru_maxrss"
        return seconds, int(kernel.value(peak)) / 1000


def main():
    print(f"{platform.platform()}, {os.cpu_count()} cores, pandas {pd.__version__}\n")
    print(f"| File (median of {ROUNDS}) | MB | pandas: s, MB | Ours: s, MB | Ratios |")
    print("|---|---|---|---|---|")
    ratios = []
    for columns, size in product((orders, measurements), (BYTES // 4, BYTES)):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "data.csv"), columns, size)
            # In turns, so that other work on the machine slows both alike.
            rounds = [[cost_of(c, folder) for c in CELLS.values()] for _ in range(ROUNDS)]
        plain, ours = np.median(rounds, axis=0)
        ratios += list(ours / plain) if size == BYTES else []
        figures = ["{:.1f}, {:.0f}".format(*plain), "{:.1f}, {:.0f}".format(*ours)]
        figures.append("{:.2f}, {:.2f}".format(*(ours / plain)))
        print(f"| {columns.__name__} | {size / 1e6:.0f} | {' | '.join(figures)} |", flush=True)
    return max(ratios) > TARGET


if __name__ == "__main__":
    sys.exit(main())
