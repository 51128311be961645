"""A chart and a table of ten million rows, beside bare pandas. Run by `make bench-speed`."""

import json
import sys
from statistics import median

from overhead import report, session

from support.replies import chart

FRAME = """\
import numpy as np, pandas as pd, time
random, rows = np.random.default_rng(0), 10_000_000
shops = pd.Series([f"Shop {n}" for n in range(10_000)])
df = pd.DataFrame({
    "date": pd.Timestamp("2020") + pd.to_timedelta(random.integers(0, 1461 * 24, rows), "h"),
    "region": pd.Series(["North", "South", "East", "West"]).take(random.integers(0, 4, rows)).array,
    "shop": shops.take(random.integers(0, 10_000, rows)).array,
    "revenue": random.gamma(2, 50, rows),
    "margin": np.where(random.random(rows) < 0.01, np.nan, random.normal(size=rows)),
})
def timed(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000"""

# Each chart, and the least pandas that gives its figures.
CASES = {
    "bars": ({"kind": "bar", "x": "region", "y": "revenue"}, "df.groupby('region').revenue.sum()"),
    "months": (
        {"kind": "line", "x": "date", "y": "revenue", "period": "month"},
        "df.groupby(df.date.dt.to_period('M')).revenue.sum()",
    ),
    "10,000 shops": (
        {"kind": "bar", "x": "shop", "y": "revenue"},
        "df.groupby('shop').revenue.sum().nlargest(19)",
    ),
    "missing values": (
        {"kind": "bar", "x": "region", "y": "margin", "agg": "mean"},
        "df.groupby('region').margin.mean()",
    ),
    "histogram": ({"kind": "histogram", "x": "revenue"}, "df.revenue.value_counts(bins=40)"),
    "scatter": ({"kind": "scatter", "x": "revenue", "y": "margin"}, "df.sample(5000)"),
}
ROUNDS = 3


def ten_million_rows():
    with session() as (kernel, model, _):
        kernel.run("%load_ext jupyter_agent")
        assert kernel.run(FRAME).ok
        model.script("Hello.")
        kernel.ask("hi")

        def draw(arguments):
            model.script(chart("df", **arguments), "Drawn.")
            assert kernel.ask("Draw.").ok
            prompt, step, _ = kernel.cells[-3:]
            assert "image/png" in step.outputs[0].data
            return prompt.metadata.jupyter_agent.summary.seconds * 1000, len(json.dumps(step))

        yield "The kernel's first chart (bars), ms", draw(CASES["bars"][0])[0], None
        for name, (arguments, pandas) in CASES.items():
            bare = median(float(kernel.value(f"timed(lambda: {pandas})")) for _ in range(ROUNDS))
            times, sizes = zip(*(draw(arguments) for _ in range(ROUNDS)), strict=True)
            yield f"Chart of {name}, ms (pandas {bare:,.0f})", median(times), 3 * bare + 1000
            yield f"Chart of {name}, KB in the file", max(sizes) / 1000, 300

        kernel.execute(
            "from jupyter_agent.analyst.widgets.table import TableWidget\ntable = TableWidget(df)"
        )
        yield "Table, showing it, ms", float(kernel.value("timed(lambda: TableWidget(df))")), None
        queries = {
            "": {},
            ", filtered": {"filters": {"4": ">100"}},
            ", sorted": {"sort": {"column": 4, "descending": True}},
        }
        for name, query in queries.items():
            first, *later = (
                float(kernel.value(f"timed(lambda: table.answer({query | {'start': start}}))"))
                for start in (0, 10, 2_000_000, 9_999_990)
            )
            if query:
                yield f"Table{name}, first page, ms", first, None
            yield f"Table{name}, a page, ms (worst of 3)", max(later), 100


if __name__ == "__main__":
    sys.exit(report(ten_million_rows))
