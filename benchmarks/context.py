"""The time and the size of what the model is told of a crowded kernel.

Run by `make bench-speed`; it needs about 4 GB of memory. The status is 1 if a target is missed.
"""

import json
import os
import platform
import sys
import tempfile
import time
from contextlib import chdir
from statistics import median

import numpy as np
import pandas as pd

from jupyter_agent.analyst.briefing import Briefer
from jupyter_agent.data.variable_news import VARIABLES_BUDGET

ROWS, COLUMNS, VARIABLES = 50_000_000, 5000, 1000
TARGET_MILLISECONDS = 200
ROUNDS = 7
PROMPTS = {
    "naming both": "Compare the fares in trips with sensor_4321 in readings.",
    "naming neither": "What is there to look at?",
}


def table(rows, random):
    fare = random.random(rows) * 90
    fare[::50] = np.nan
    # In many pieces, as text is when it was read from Parquet.
    piece = pd.Series(random.choice(["cash", "card", "app"], min(rows, 500_000)))
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "fare": fare,
            "time": pd.date_range("2020", periods=rows, freq="s"),
            "zone": pd.Categorical.from_codes(random.integers(0, 4, rows, "int8"), [*"NESW"]),
            "paid": pd.concat([piece] * (rows // len(piece)), ignore_index=True),
            "shared": fare > 45,
        },
        copy=False,
    )


def crowded_kernel():
    random = np.random.default_rng(0)
    makers = [
        lambda: table(2000, random),
        lambda: random.random((300, 300)),
        lambda: pd.Series(random.random(5000)),
        lambda: list(range(10_000)),
        lambda: dict.fromkeys(range(1000)),
        lambda: "text " * 1000,
        random.random,
    ]
    variables = {f"value_{n}": makers[n % len(makers)]() for n in range(VARIABLES - 2)}
    names = [f"sensor_{n}" for n in range(COLUMNS)]
    variables["readings"] = pd.DataFrame(random.random((10_000, COLUMNS)), columns=names)
    variables["trips"] = table(ROWS, random)
    return variables


def timed(briefer, known, variables, focus):
    began = time.perf_counter()
    briefing = briefer.brief(known, variables, [], focus, 1, ())
    return briefing, (time.perf_counter() - began) * 1000


def measures(variables):
    step = json.dumps({"code": "trips.fare.mean() / readings.sensor_4321.mean()"})
    for name, prompt in PROMPTS.items():
        firsts, laters = [], []
        for _ in range(ROUNDS):
            briefer = Briefer()
            briefing, milliseconds = timed(briefer, {}, variables, prompt)
            firsts.append(milliseconds)
            laters.append(timed(briefer, briefing.facts, variables, step)[1])
        text = briefing.text.partition("Variables:")[2]
        assert "50,000,000 rows x 6 columns (figures from a sample" in text
        assert "5,000 columns" in text
        yield f"A request {name}, ms (median of {ROUNDS})", median(firsts), TARGET_MILLISECONDS
        yield "  the slowest, ms", max(firsts), TARGET_MILLISECONDS
        yield "  after a step, ms (median)", median(laters), TARGET_MILLISECONDS
        yield "  characters about variables", len(text), VARIABLES_BUDGET


def main():
    print(f"{platform.platform()}, {os.cpu_count()} cores, pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        results = list(measures(crowded_kernel()))
    for name, value, limit in results:
        print(f"{name:<58}{value:>7,.0f}  at most {limit:,}{'  MISSED' * (value > limit)}")
    return int(any(value > limit for _, value, limit in results))


if __name__ == "__main__":
    sys.exit(main())
