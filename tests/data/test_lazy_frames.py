"""Charts and tables of the lazy frames that need no cluster. test_clusters.py has the others."""

import duckdb
import polars
import pytest

from jupyter_agent.data.charts.fetch import fetch_for
from jupyter_agent.data.charts.recipe import Recipe

from support.lazy_frames import ORDERS, check_charts, check_table
from support.replies import chart


@pytest.mark.parametrize("make", [lambda frame: polars.from_pandas(frame).lazy(), duckdb.from_df])
def test_they_are_reduced_and_paged_in_their_engine(make):
    check_charts(make(ORDERS), samples=False)
    check_table(make(ORDERS))


@pytest.mark.parametrize(("y", "expected"), [("coupon", 1), ("shop", 3), ("", 3)])
def test_a_count_of_a_column_leaves_out_its_missing_values(y, expected):
    variables = {"big": polars.LazyFrame({"shop": ["a"] * 3, "coupon": ["spring", None, None]})}
    recipe = Recipe(data="big", kind="bar", x="shop", y=y, agg="count")
    exec(fetch_for(recipe, variables["big"], "fetched").code, variables)
    assert variables["fetched"].rows.tolist() == [expected]


def test_the_chart_tool_fetches_in_a_cell_of_its_own(kernel, model):
    kernel.run("import polars\neager = polars.DataFrame({'k': ['a', 'a', 'b'], 'v': [1, 2, 4]})")
    model.script(chart("eager", "bar", x="k", y="v"), chart("eager.lazy()", "pie", x="k"), "Done.")
    kernel.ask("Draw.")
    assert kernel.sources("step")[0] == "fetched = eager.to_pandas()"
    assert kernel.value("[chart_data.v.tolist(), chart_data_2.rows.tolist()]") == "[[4, 3], [2, 1]]"
