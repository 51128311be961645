"""What the chart tool and the table must do with a frame in any engine."""

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.analyst.widgets.lazy_table import LazyTableWidget
from jupyter_agent.data.charts.fetch import fetch_for
from jupyter_agent.data.charts.plan import plan_chart
from jupyter_agent.data.charts.recipe import ChartError, Recipe

ROWS = 6000
ORDERS = pd.DataFrame(
    {
        "date": pd.Timestamp("2024") + pd.to_timedelta(np.arange(ROWS) % 91, "D"),
        "shop": [f"Shop {n % 30}" for n in range(ROWS)],
        "price": np.arange(ROWS) / 10,
        "profit": np.arange(ROWS) / 10 - 300,
        "note": ["gift", None, "rush"] * (ROWS // 3),
    }
)


def _drawn(frame, kind, **options):
    """The chart's plan, and how many rows left the engine."""
    variables = {"big": frame}
    fetch = fetch_for(Recipe(data="big", kind=kind, **options), frame, "fetched")
    exec(fetch.code, variables)
    return plan_chart(fetch.recipe, variables, "chart_data"), len(variables["fetched"])


def check_charts(frame, *, samples):
    plan, fetched = _drawn(frame, "line", x="date", y="price", agg="mean", period="month")
    means = plan.table.frame.sort_values("date").mean_price.tolist()
    assert means == pytest.approx(ORDERS.groupby(ORDERS.date.dt.month).price.mean().tolist())
    assert fetched == 3
    plan, fetched = _drawn(frame, "bar", x="shop", y="price", agg="sum", top=2, other="show")
    assert plan.table.frame.shop.tolist() == ["Shop 29", "Shop 28", "Other"]
    assert (plan.table.frame.total_price.sum(), fetched) == (pytest.approx(ORDERS.price.sum()), 30)
    plan, fetched = _drawn(frame, "histogram", x="profit")
    assert (plan.table.frame.rows.tolist(), fetched) == ([500] * 12, 60)
    plan, _ = _drawn(frame, "histogram", y="profit")
    assert plan.table.frame.rows.tolist() == [500] * 12
    with pytest.raises(ChartError, match="Name a column as x"):
        _drawn(frame, "bar", y="price")
    plan, _ = _drawn(frame, "bar", x="date", y="shop", agg="nunique", period="quarter")
    assert plan.table.frame.distinct_shop.tolist() == [30]
    with pytest.raises(ChartError, match="already the mean"):
        _drawn(frame, "bar", x="shop", y="price", agg="mean", other="show")
    if samples:
        plan, fetched = _drawn(frame, "scatter", x="date", y="price")
        assert "A random sample of the rows" in plan.code
        assert 4000 < fetched < 5000


def check_table(frame):
    table = LazyTableWidget(frame)
    assert table.content["rows"] == []
    dearest = {"sort": {"column": 2, "descending": True}}
    page = table.answer({"start": 10, **dearest})
    assert (page["rows"][0][2], page["count"]) == ("598.9", None)
    filters = {"0": "2024-01", "1": "=shop 1", "2": "<10"}
    page = table.answer({"start": 0, "filters": filters, **dearest})
    assert ([row[2] for row in page["rows"]], page["count"]) == (["9.1", "0.1"], 2)
    page = table.answer({"start": 0, "filters": {"4": "!=gift"}})
    assert {row[4] for row in page["rows"]} == {"rush"}
