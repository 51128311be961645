"""The time that pruning takes, and how many more cells it keeps than are needed.

Run by `make bench-speed`. The status is 1 if a target is missed.
"""

import sys
import time
from pathlib import Path
from statistics import mean

from jupyter_agent.code.dataflow.prune import prune

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.notebooks import cells_needed, code_cells, final_output, random_notebook

NOTEBOOKS = 100
START = "import pandas as pd\nv0 = pd.read_csv('a.csv')"
SHAPES = {
    "one frame, changed in each cell": lambda n: f"v0['c{n}'] = v0.x + {n}",
    "a chain of aliases": lambda n: f"v{n} = v{n - 1}\nv{n}['c'] = {n}",
    "a chain of nested lists": lambda n: f"v{n} = [v{n - 1}]\nv{n}.append({n})",
}


def seconds(cells):
    began = time.process_time()
    prune(cells)
    return time.process_time() - began


def shaped(shape, length):
    return code_cells([START, *map(shape, range(1, length - 1)), f"print(v0, v{length - 2})"])


def times():
    notebooks = {name: [shaped(one, n) for n in (1000, 10_000)] for name, one in SHAPES.items()}
    notebooks["random"] = [random_notebook(0, n) for n in (1000, 10_000)]
    for name, (short, long) in notebooks.items():
        first = seconds(short)
        yield f"1,000 cells, {name}, s", first, 1
        yield "  10,000 cells, times as long", seconds(long) / first, 15


def sizes():
    ratios, wrong = [], 0
    for cells in map(random_notebook, range(NOTEBOOKS)):
        pruned = prune(cells)
        wrong += final_output(pruned) != final_output(cells)
        ratios.append(len(pruned) / len(cells_needed(cells)))
    yield f"Of {NOTEBOOKS} random notebooks, those that differ when pruned", wrong, 0
    yield "  cells kept for each one needed, mean", mean(ratios), 1.3


def main():
    results = [*times(), *sizes()]
    for name, value, limit in results:
        print(f"{name:<58}{value:>7.2f}  at most {limit}{'  MISSED' * (value > limit)}")
    return int(any(value > limit for _, value, limit in results))


if __name__ == "__main__":
    sys.exit(main())
