"""A recipe becomes a cell that runs by itself and draws the right figures."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from jupyter_agent.analyst.widgets.chart import ChartWidget
from jupyter_agent.data.charts.plan import plan_chart
from jupyter_agent.data.charts.recipe import KINDS, ChartError, Recipe
from jupyter_agent.data.charts.selection import selection_code

from support.charts import SALES, drawn, plan, run

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_with_colour_and_facets(kind):
    frame = SALES.assign(shop=["a", "b", "a", "b"])
    fields = {"x": "units", "y": "revenue", "color": "region", "facet": "shop"}
    fields |= {"y": "region", "color": "revenue"} if kind == "heatmap" else {}
    _, svg = drawn(frame, kind, **fields)
    assert ">Shop<" in svg


def test_the_cell_is_short_and_plain():
    assert plan(SALES, "bar", x="Region", y="revenue", agg="mean").code == (
        """import altair as alt

chart_data = (
    df
    .groupby("region")["revenue"]
    .mean()
    .reset_index()
    .sort_values("revenue", ascending=False)
)
alt.layer(
    alt.Chart().mark_bar(),
    alt.Chart().mark_text(dy=-7).encode(
        text=alt.value(
            alt.expr("format(datum['revenue'], abs(datum['revenue']) < 1e3 ? ',.3~r' : ',.0f')"),
        ),
    ),
    data=chart_data,
).encode(
    x=alt.X("region:N", title="Region", sort=None, axis=alt.Axis(labelAngle=0)),
    y=alt.Y("revenue:Q", title="Mean revenue"),
    tooltip=[
        alt.Tooltip("region:N", title="Region"),
        alt.Tooltip("revenue:Q", title="Mean revenue", format=",.2~f"),
    ],
).properties(
    title=alt.Title("Mean revenue by region", anchor="start"),
    width="container",
    height=300,
)"""
    )


DATES = {
    "naive": lambda dates: dates,
    "text": lambda dates: dates.astype(str),
    "objects": lambda dates: dates.dt.date,
    "periods": lambda dates: dates.dt.to_period("D"),
    "zoned": lambda dates: (dates + datetime.timedelta(hours=23)).dt.tz_localize("America/Lima"),
}


@pytest.mark.parametrize("form", DATES)
def test_dates_are_resampled_and_an_empty_month_is_zero(form):
    frame = SALES.assign(date=DATES[form](SALES.date))
    rows, svg = drawn(frame, "bar", x="date", y="revenue", period="month")
    assert rows == [("2024-01", 30), ("2024-02", 30), ("2024-03", 0), ("2024-04", 45)]
    assert "with no rows counts as 0" in svg
    assert ("America/Lima" in svg) == (form == "zoned")
    rows, _ = drawn(frame, "line", x="date", y="revenue", color="region", period="month", agg="sum")
    assert [value for *_, value in rows] == [10, 20, 30, 0, 0, 0, 45, 0]


def test_a_period_that_the_data_only_begins_is_said_and_is_no_fall():
    frame = pd.DataFrame({"day": pd.date_range("2023-01-01", "2024-06-02"), "sales": 100})
    planned = plan(frame, "line", x="day", y="sales", period="month")
    assert "to 2024-06-02; incomplete months are faint" in planned.chart().title.subtitle[0]
    assert planned.insights == []


@pytest.mark.parametrize("agg", ["sum", "mean", "count", "max"])
@pytest.mark.parametrize("kind", [str, int, "category"])
def test_ten_thousand_categories_become_the_top_and_other(agg, kind):
    ids = np.r_[np.arange(10_000), [9999] * 3, [9998] * 2]
    frame = pd.DataFrame({"shop id": pd.Series(ids).astype(kind), "v": ids * 1.0})
    rows, svg = drawn(frame, "bar", x="shop id", y="v", agg=agg, top=2, other="show")
    expected = frame.groupby(np.where(ids < 9998, "Other", ids.astype(str))).v.agg(agg)
    assert rows == [(name, expected[name]) for name in ("9999", "9998", "Other")]
    assert "the rest are in “Other”" in svg


def test_dropping_and_sampling_are_said_on_the_chart():
    frame = pd.DataFrame({"x": np.arange(6000.0), "y": 1.5})
    frame.loc[:2, "y"] = [np.nan, np.inf, -np.inf]
    rows, svg = drawn(frame, "scatter", x="x", y="y")
    assert len(rows) == 5000
    assert "Rows left out for missing or infinite values: 3 of 6,000" in svg
    assert "A random sample of 5,000 rows" in svg
    rows, svg = drawn(frame.iloc[3:], "box", y="x")
    assert rows[0][3:] == tuple(np.quantile(np.arange(3, 6000), [0, 0.25, 0.5, 0.75, 1]))


@pytest.mark.parametrize("scale", [1e-7, 0.1, 1, 1e12])
def test_a_histogram_counts_each_value_in_its_bin(scale):
    values = np.round(np.arange(-8, 8) * scale, 12)
    rows, _ = drawn(pd.DataFrame({"v": np.repeat(values, 30)}), "histogram", x="v")
    for start, count, end in rows:
        assert count == 30 * ((values >= start) & (values < end)).sum()
    assert sum(count for _, count, _ in rows) == 480


@pytest.mark.parametrize(
    ("frame", "kind", "options", "message"),
    [
        (SALES, "bar", {"x": "regoin"}, "The nearest: 'region'"),
        (SALES, "bar", {"x": "zzz"}, "There are: 'date', 'region'"),
        (SALES, "radar", {}, "Use one of: bar,"),
        (SALES[:0], "bar", {"x": "region"}, "is empty"),
        ([1], "bar", {}, "is a list"),
        (SALES.assign(revenue=np.nan), "bar", {"x": "region", "y": "revenue"}, "has no values"),
        (SALES.assign(revenue=None), "bar", {"x": "region", "y": "revenue"}, "no (values|numbers)"),
        (SALES.assign(revenue=np.inf), "histogram", {"x": "revenue"}, "finite"),
        (SALES.assign(revenue=-1), "pie", {"x": "region", "y": "revenue"}, "negative"),
        (SALES, "pie", {"x": "region", "y": "revenue", "agg": "mean"}, "don't add up"),
        (SALES, "line", {"x": "date", "y": "region"}, "holds no numbers"),
        (SALES, "line", {"x": "region", "period": "month"}, "needs a column of dates"),
        (SALES, "scatter", {"x": "units"}, "needs both"),
        (SALES[["units", "units"]], "histogram", {"x": "units"}, "2 columns are named"),
    ],
)
def test_what_cannot_be_drawn_says_why(frame, kind, options, message):
    with pytest.raises(ChartError, match=message):
        plan(frame, kind, **options)


HOSTILE = [
    *("a.b", "a[0]", "it's", 'say "hi"', "売上 高", "a:Q", "sum(x)", "back\\", "new\nline", "{0}"),
    *('");raise SystemExit#', "__proto__", "constructor", "self", "class", "count", "image", "d"),
    *("<img src=x onerror=alert(1)>", '\\"+1+"', "%time", "\u2028", "alt.X", "a_b", "2024"),
]
NAMES = st.sampled_from(HOSTILE) | st.text(min_size=1, max_size=8).filter(str.strip)


@settings(max_examples=25, phases=[Phase.generate])
@given(st.lists(NAMES, min_size=3, max_size=3, unique=True), st.sampled_from(KINDS))
def test_names_stay_text(names, kind):
    x, y, color = names
    frame = pd.DataFrame({x: [1, 2, 2], y: [4.0, 5.0, None], color: [x, y, color]})
    fields = {"y": color, "color": y} if kind == "heatmap" else {"y": y, "color": color}
    rows, svg = drawn(frame, kind, x=x, title=color, **fields)
    assert len(rows) == (3 if kind == "histogram" else 2)  # It has no y, which lacks a value.
    assert "<img" not in svg


def test_the_users_own_alt_and_pd_are_left_alone():
    variables = {"df": SALES.astype({"date": str}), "alt": 3000, "pd": 0.02}
    code = plan_chart(Recipe(data="df", kind="line", x="date"), variables, "chart_data").code
    _, after = run(code, **variables)
    assert (after["alt"], after["pd"]) == (3000, 0.02)


@pytest.mark.parametrize(
    ("kind", "options", "selected", "units"),
    [
        ("bar", {"x": "region"}, {"region": ["S"]}, [2]),
        ("bar", {"x": "region", "top": 1}, {"region": ["Other"]}, [2]),
        ("bar", {"x": "date", "period": "month"}, {"date": ["2024-01", "2024-03"]}, [1, 2]),
        ("bar", {"x": "date", "period": "week"}, {"date": ["2024-02-12"]}, [3]),
        (
            "line",
            {"x": "date", "period": "month"},
            {"date": ["2023-12-20", "2024-02-02"]},
            [1, 2, 3],
        ),
        ("histogram", {"x": "revenue"}, {"revenue": [21, 31]}, [2, 3]),
        (
            "scatter",
            {"x": "units", "y": "revenue", "color": "region"},
            {"units": [0.5, 3.51234567], "revenue": [50, 15], "region": ["N"]},
            [3],
        ),
    ],
)
def test_a_selection_gives_the_rows_behind_it(kind, options, selected, units):
    selected = json.loads(json.dumps(selected))
    code = selection_code(plan(SALES, kind, **options), selected, {"selection": "taken"})
    assert code.endswith("\nselection_2")
    assert run(code, df=SALES)[0].units.tolist() == units


@pytest.mark.parametrize("kind", ["line", "bar", "scatter"])
def test_marks_are_drawn_only_for_insights_that_were_found(kind):
    values = np.arange(24.0) + np.random.default_rng(0).normal(size=24)
    values[9] = 90
    frame = pd.DataFrame({"month": pd.date_range("2023", periods=24, freq="MS"), "v": values})
    marks = "trend,correlation,outliers,volatility"
    _, svg = drawn(frame, kind, x="month", y="v", mark=marks)
    assert (svg.count(">Outlier<"), svg.count('stroke-dasharray="6,4"')) == (1, 1)
    assert "volatility" in plan(frame, kind, x="month", y="v", mark=marks).unmarked


def test_the_controls_refuse_a_variable_that_was_replaced():
    planned, variables = plan(SALES, "bar", x="region"), {"df": SALES}
    widget = ChartWidget(planned.chart().to_dict(), planned, variables)
    request = {"action": "draw", "recipe": {"kind": "pie", "x": "region"}}
    assert "mark_arc" in widget.answer(request)["plan"]["code"]
    variables["df"] = SALES[:1]
    with pytest.raises(ChartError, match="has been replaced"):
        widget.answer(request)


@pytest.mark.parametrize(("agg", "expected"), [("sum", 3000), ("mean", 1)])
def test_a_large_frames_missing_values_are_skipped_without_a_copy(agg, expected):
    frame = pd.DataFrame({"k": ["a", "a", "b"] * 3000, "v": [1, np.nan, np.nan] * 3000})
    rows, svg = drawn(frame, "bar", x="k", y="v", agg=agg)
    assert rows == [("a", expected)]
    assert "Rows left out for missing values: 6,000" in svg
