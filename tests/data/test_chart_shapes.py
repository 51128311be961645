"""What is drawn where the request leaves it to the shape of the data."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.data.charts.recipe import ChartError

from support.charts import SALES, drawn, plan

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    ("frame", "options", "expected"),
    [
        (SALES.groupby("region").revenue.sum(), {}, [("N", 85), ("S", 20)]),
        (SALES.region.value_counts(), {}, [("N", 3), ("S", 1)]),
        (SALES.region, {}, [("N", 3), ("S", 1)]),
        (SALES, {"x": "revenue", "y": "region"}, [("N", 85), ("S", 20)]),
        (SALES, {"x": "region", "color": "region", "y": "count"}, [("N", 3), ("S", 1)]),
        (pd.DataFrame([["a", 2], ["b", 1]]), {"x": "0", "y": "1"}, [("a", 2), ("b", 1)]),
        (pd.DataFrame({"a": [1], "b": [2]}, ["r"]), {}, [("r", "a", 1), ("r", "b", 2)]),
        (
            SALES[:1],
            {"x": "region", "y": "revenue, units"},
            [("N", "revenue", 10), ("N", "units", 1)],
        ),
        (SALES.groupby("region").agg({"units": ["max"]}), {"y": "units max"}, [("N", 4), ("S", 2)]),
        (pd.DataFrame({"k": [[1], [1]], "v": [Decimal("1.5")] * 2}), {}, [("[1]", 3)]),
        (
            pd.DataFrame({"k": [True], "v": pd.to_timedelta(["1min"])}),
            {"x": "k", "y": "v"},
            [(True, 60)],
        ),
        (pd.cut(SALES.units, [0, 3, 9]).to_frame(), {}, [("(0, 3]", 3), ("(3, 9]", 1)]),
        (pd.DataFrame([[1, "a", 2]], columns=["d", "k", "d"]), {"x": "k"}, [("a", 1)]),
    ],
)
def test_frames_of_every_shape(frame, options, expected):
    options = (
        {"x": "k", "y": "v"} if "k" in getattr(frame, "columns", ()) and not options else options
    )
    assert drawn(frame, "bar", **options)[0] == expected


def test_months_by_name_are_in_calendar_order():
    frame = pd.DataFrame({"month": ["Mar", "Jan", "Feb"], "v": [1, 2, 3]})
    order = plan(frame, "bar").chart().to_dict()["encoding"]["x"]["sort"]
    assert order[:4] == ["Jan", "Feb", "Mar", "Apr"]


@pytest.mark.parametrize(
    ("kind", "x"),
    [
        ("line", pd.date_range("2000", periods=6000)),
        ("bar", range(1000, 2000)),
    ],
)
def test_one_value_for_each_key_is_not_added_up_to_fit(kind, x):
    planned = plan(pd.DataFrame({"x": x, "rate": 0.5}), kind, x="x", y="rate")
    assert set(planned.table.frame.rate) == {0.5}
    assert len(planned.table.frame) < len(x)
    assert "mean rate" in planned.code.lower()


@pytest.mark.parametrize("spelling", ["%d-%b-%y", "%m/%d/%Y", "%d.%m.%Y", "%b %Y"])
def test_dates_in_common_spellings_are_read(spelling):
    dates = pd.date_range("2022-01-01", periods=70, freq="MS") + pd.Timedelta(days=20)
    frame = pd.DataFrame({"when": dates.strftime(spelling), "v": 1})
    drawn_dates = plan(frame, "line", x="when", y="v").table.frame.when
    assert drawn_dates.dt.to_period("M").tolist() == dates.to_period("M").tolist()


@pytest.mark.parametrize("labels", [["02/01/2024", "01/02/2024"], ["2009-10", "2008-09"]])
def test_what_may_not_be_dates_stays_text_in_its_order(labels):
    code = plan(pd.DataFrame({"when": labels, "v": [1, 2]}), "line", x="when", y="v").code
    assert '"when:N"' in code
    assert "sort=None" in code


def test_a_line_never_lumps_its_x():
    with pytest.raises(ChartError, match="to_datetime"):
        plan(pd.DataFrame({"x": [f"day {n}" for n in range(99)], "v": 1}), "line", x="x", y="v")


TOTALS = SALES.groupby("region", as_index=False).revenue.sum()
COUNTS = SALES.region.value_counts().reset_index()
PAIR = SALES[["revenue"]].assign(cost=[1.0, 2.0, 3.0, 4.0])[:2]
MELTED = [("revenue", 10), ("revenue", 20), ("cost", 1), ("cost", 2)]


@pytest.mark.parametrize(
    ("frame", "kind", "options", "expected"),
    [
        (TOTALS, "bar", {"x": "region"}, [("N", 85), ("S", 20)]),
        (COUNTS, "bar", {"x": "region", "y": "count", "agg": "count"}, [("N", 3), ("S", 1)]),
        (
            SALES.groupby("region").units.agg(["max", "count"]),
            "bar",
            {"y": "max"},
            [("N", 4), ("S", 2)],
        ),
        (PAIR, "box", {}, MELTED),
        (PAIR, "line", {}, [(n % 2, *pair) for n, pair in enumerate(MELTED)]),
        (SALES[:2], "line", {"y": "revenue"}, [(0, 10), (1, 20)]),
        (
            SALES.assign(big=SALES.units > 2),
            "bar",
            {"x": "region", "y": "big", "agg": "mean"},
            [("N", 2 / 3), ("S", 0)],
        ),
        (SALES, "bar", {"x": "region", "y": "date", "agg": "nunique"}, [("N", 3), ("S", 1)]),
        (
            pd.DataFrame({"year": [2020, 2021], "v": [1, 2]}),
            "line",
            {"period": "Y"},
            [(2020, 1), (2021, 2)],
        ),
        (pd.DataFrame({"k": [2**53 + 1], "v": [1]}), "bar", {}, [(str(2**53 + 1), 1)]),
        (pd.crosstab(SALES.region[:1], SALES.units[:1], margins=True), "bar", {}, [("N", 1)]),
    ],
)
def test_results_and_measures_are_told_from_rows_and_keys(frame, kind, options, expected):
    assert [*plan(frame, kind, **options).table.frame.itertuples(index=False)] == expected


def test_a_month_of_missing_values_is_not_zero():
    frame = SALES.assign(revenue=[1, 2, np.nan, 4])
    planned = plan(frame, "line", x="date", y="revenue", period="month")
    assert planned.table.frame.revenue.tolist() == [3, 4]


def test_a_correlation_matrix_has_its_whole_scale():
    matrix = SALES.assign(loss=-SALES.units).corr(numeric_only=True)
    spec = plan(matrix, "heatmap").chart().to_dict()
    assert spec["encoding"]["color"]["scale"]["domain"] == [-1, 1]
    assert spec["title"]["text"] == "Correlation"
