"""A real Dask cluster of two worker processes, and a local Spark."""

import pytest

from jupyter_agent.notebook.protocol import HOST_KEY, WIDGET_MIME

from support import ROOT
from support.kernel import text_of
from support.replies import Reply, call, chart, code

pytestmark = pytest.mark.heavy

DASK = """\
import os, dask.array, dask.dataframe, distributed, pandas as pd, xarray
client = distributed.Client(
    n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
)
def part(number):
    open(os.path.join({folder!r}, f"read-{{number}}-by-{{os.getpid()}}"), "w").close()
    return pd.DataFrame({{"zone": [number % 2] * 1000, "fare": float(number)}})
trips = dask.dataframe.from_map(part, range(8), meta={{"zone": "int64", "fare": "float64"}})
by_fare, fares, mean = trips.set_index("fare"), trips.fare, trips.fare.mean()
grid = dask.array.ones((4, 4), chunks=2)
cube = xarray.DataArray(grid, dims=("x", "y"), name="heat")
tasks = lambda: client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)"""

SPARK = """\
import os
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", False).getOrCreate()
trips = spark.range(1_000_000).selectExpr("id % 2 AS zone", "id AS fare", "array(id) AS stops")
jobs = lambda: spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs()"""


@pytest.fixture
def kernel(fresh_kernel):
    """Not the shared one, where worker processes can't start once `__main__` has been reset."""
    fresh_kernel.run("%load_ext jupyter_agent")
    return fresh_kernel


def check_in(kernel, frame):
    """The charts and the table of this frame, which is an expression of ORDERS."""
    ran = kernel.execute(
        f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n"
        "from support.lazy_frames import ORDERS, check_charts, check_table\n"
        f"check_charts({frame}, samples=True); check_table({frame})"
    )
    assert ran.ok, ran.text
    extension = {HOST_KEY: {"name": "extension"}, "jupyter_agent": {"role": "step"}}
    assert WIDGET_MIME in kernel.execute(frame, extension).outputs[-1].data


def test_dask_is_described_without_a_task_and_aggregates_on_its_workers(kernel, model, tmp_path):
    ran = kernel.run(DASK.format(folder=str(tmp_path)))
    try:
        assert ran.ok, ran.text
        model.script(Reply(calls=[call("inspect", name=n) for n in ("by_fare", "*")]), "Seen.")
        kernel.ask("What is there?")
        for said in (
            "trips: Dask DataFrame, lazy, 2 columns\n  'zone' int64\n  'fare' float64\n",
            "by_fare: Dask DataFrame, lazy, 1 column",
            "fares: Dask Series, lazy, float64",
            "grid: Dask Array, lazy, (4, 4) float64",
            "cube: xarray.DataArray 'heat' (x, y) float64, lazy",
        ):
            assert said in model.sent(0)
        assert model.sent(0).count("Filter and aggregate in Dask") == 1
        assert (kernel.value("tasks()"), list(tmp_path.glob("read-*"))) == ("0", [])

        model.script(code("trips.groupby('zone').fare.mean().compute().to_dict()"), "Zone 1.")
        kernel.ask("Which zone pays most?")
        assert "{0: 3.0, 1: 4.0}" in text_of(kernel.with_role("step")[0].outputs)
        readers = {int(path.name.rpartition("-")[2]) for path in tmp_path.glob("read-*")}
        assert kernel.value(f"{readers} <= set(client.run(os.getpid).values())") == "True"

        model.script(chart("trips", "bar", x="zone", y="fare", agg="mean"), "Drawn.")
        kernel.ask("Draw it.")
        assert kernel.value("chart_data.values.tolist()") == "[[0.0, 3.0], [1.0, 4.0]]"
        check_in(kernel, "dask.dataframe.from_pandas(ORDERS, npartitions=3)")
    finally:
        kernel.execute("client.shutdown()")


def test_spark_is_described_without_a_job_and_aggregates_there(kernel, model):
    ran = kernel.run(SPARK)
    try:
        assert ran.ok, ran.text
        model.script(Reply(calls=[call("inspect", name=n) for n in ("trips", "*")]), "Seen.")
        kernel.ask("What is there?")
        assert (
            "trips: Spark DataFrame, lazy, 3 columns\n"
            "  'zone' bigint\n  'fare' bigint\n  'stops' array<bigint>\n"
        ) in model.sent(0)
        assert "Filter and aggregate in Spark" in model.sent(0)
        assert kernel.value("jobs()") == "0"

        model.script(code("top = trips.groupBy('zone').max('fare')\ntop.toPandas()"), "Zone 1.")
        kernel.ask("Which zone has the highest fare?")
        assert "999999" in text_of(kernel.with_role("step")[0].outputs)
        assert "top: Spark DataFrame, lazy, 2 columns" in model.results()[-1]
        assert kernel.value("jobs() > 0") == "True"

        model.script(chart("trips", "bar", x="zone"), "Drawn.")
        kernel.ask("Draw it.")
        assert kernel.value("fetched.rows.tolist()") == "[500000, 500000]"
        check_in(kernel, "spark.createDataFrame(ORDERS)")
    finally:
        kernel.execute("spark.stop()")
