"""The checks on an analysis: what they find, how often they cry wolf, and what they cost."""

import ast
import contextlib
import doctest
import gc
import importlib
import io
import os
import statistics
import sys
import tempfile
import time
import tracemalloc
import warnings
from collections import Counter
from pathlib import Path

from jupyter_agent.code.source import find_all

from support.checks import KINDS, Cells, planted

ROWS = 10_000_000
ROUNDS = 7
# Examples that download, start other programs, or take long.
SLOW_OR_OUTSIDE = ("fetch_", "http", "clipboard", "n_jobs", "test(", "show_versions", "plot")

DATA = """
import duckdb, numpy as np, pandas as pd, polars as pl
rng = np.random.default_rng(0)
sales = pd.DataFrame({{
    "sale_id": np.arange({rows}),
    "shop": rng.integers(0, 200, {rows}),
    "region": pd.Series(["North", "South", "East", "West"]).take(rng.integers(0, 4, {rows})).array,
    "day": pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 731, {rows}), "D"),
    "amount": rng.lognormal(3, 1, {rows}).round(2),
}})
shops = pd.DataFrame({{"shop": range(200), "city": [f"c{{n % 20}}" for n in range(200)]}})
fast, fast_shops = pl.from_pandas(sales), pl.from_pandas(shops)
database = duckdb.connect()
database.execute("CREATE TABLE s AS FROM sales; CREATE TABLE p AS FROM shops")
"""
STEPS = {
    "A sum by group": 'sales.groupby("region").amount.sum()',
    "A filter and a mean": 'sales[sales.region == "North"].amount.mean()',
    "A join and a sum by group": 'sales.merge(shops, on="shop").groupby("city").amount.sum()',
    "A sum by month": 'sales.groupby(sales.day.dt.to_period("M")).amount.sum()',
    "Polars: a join and a sum": (
        'fast.join(fast_shops, on="shop").group_by("city").agg(pl.col("amount").sum())'
    ),
    "DuckDB: a join and a sum": (
        'database.sql("SELECT city, sum(amount) FROM s JOIN p USING (shop) GROUP BY 1").df()'
    ),
}


def planted_mistakes(name):
    found = alarms = 0
    for case in (cases := planted(name)):
        wrong, right = (
            [f for step in steps for f in cells.run(step).findings()]
            for cells, steps in ((Cells(case["setup"]), case[key]) for key in ("wrong", "right"))
        )
        found += any(finding.kind in KINDS[case["row"]] for finding in wrong)
        alarms += bool(right)
    return found, alarms, len(cases)


def docstrings(package):
    """The examples of each docstring in the package's source."""
    for path in sorted(Path(package.__file__).parent.rglob("*.py")):
        tree = None if "tests" in path.parts else ast.parse(path.read_bytes())
        for node in find_all(tree, ast.FunctionDef, ast.ClassDef):
            with contextlib.suppress(ValueError):
                examples = doctest.DocTestParser().get_examples(ast.get_docstring(node) or "")
                sources = [e.source for e in examples if doctest.SKIP not in e.options]
                if not any(word in code for code in sources for word in SLOW_OR_OUTSIDE):
                    yield node.name, sources


def docstring_findings(package):
    """A step is what an example runs up to each output. Steps that raise an error don't count."""
    steps, found = 0, []
    for name, sources in docstrings(importlib.import_module(package)):
        cells = Cells("import datetime\nimport numpy as np\nimport pandas as pd")
        for code in _up_to_each_output(sources):
            with contextlib.suppress(Exception):
                report = cells.run(code)
                steps += 1
                found += [(name, code, finding) for finding in report.findings()[:1]]
    return steps, found


def _up_to_each_output(sources):
    step = ""
    for code in sources:
        step += code
        with contextlib.suppress(SyntaxError):
            compile(code, "", "eval")
            yield step
            step = ""
    yield from filter(None, [step])


def cost(rows):
    cells = Cells(DATA.format(rows=rows))
    for name, code in STEPS.items():
        runs = (lambda: exec(code, cells.names)), (lambda: cells.run(code))  # noqa: B023
        assert not runs[1]().findings(), name
        times = [[_seconds(run) for run in runs] for _ in range(ROUNDS)]
        plain, checked = map(statistics.median, zip(*times, strict=True))
        yield name, plain, checked, *map(_peak_memory, runs)


def _seconds(run):
    gc.collect()
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def _peak_memory(run):
    """What Python and NumPy allocate. Arrow's, Polars' and DuckDB's memory is not seen."""
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@contextlib.contextmanager
def quietly():
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def main():
    os.environ["MPLBACKEND"] = "agg"
    misses = 0
    for name in ("tuning", "held_out"):
        with quietly():
            found, alarms, total = planted_mistakes(name)
        print(f"Planted, {name}: {found} of {total} found; {alarms} sound versions got a finding")
        misses += found < 0.9 * total
    for package in ("pandas", "sklearn"):
        with quietly():
            steps, found = docstring_findings(package)
        kinds = dict(Counter(finding.kind for *_, finding in found))
        print(f"{package}: {len(found)} of {steps} steps ({len(found) / steps:.1%}): {kinds}")
        misses += len(found) > 0.02 * steps
    for rows in (1000, ROWS):
        for name, plain, checked, memory, checked_memory in cost(rows):
            print(
                f"{rows:,} rows. {name}: {plain * 1000:.0f} ms, {(checked - plain) * 1000:+.0f} ms "
                f"({checked / plain - 1:+.0%}); {memory:.0f} MB, then {checked_memory:.0f} MB"
            )
            misses += checked > 1.1 * plain if rows == ROWS else checked - plain > 0.02
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
