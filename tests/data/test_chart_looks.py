"""Defaults that keep a chart from misleading, and from looking unfinished."""

import re

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.analyst.widgets.chart import ChartWidget
from jupyter_agent.data.charts.recipe import ChartError
from jupyter_agent.data.charts.selection import selection_size
from jupyter_agent.data.figures.vega import stored_spec

from support.charts import SALES, drawn, plan, run

pytestmark = pytest.mark.filterwarnings("error")

SHOPS = pd.DataFrame({"shop": [f"s{n}" for n in range(30)] * 2, "v": [*range(1, 31)] * 2})
DAYS = pd.date_range("2023-01-01", "2023-06-10")


def ticks(svg, title):
    axis = re.search(rf"axis titled '{title}'.*?role-axis-label.*?</g>", svg)[0]
    return re.findall(r">([^<>]+)</text>", axis)


def insights(frame, kind, **options):
    return " ".join(insight.text for insight in plan(frame, kind, **options).insights)


def test_other_is_left_out_where_it_would_dwarf_the_rest_and_can_be_chosen():
    fields = {"x": "shop", "y": "v", "top": 2}
    rows, svg = drawn(SHOPS, "bar", **fields)
    assert rows == [("s29", 60), ("s28", 58)]
    assert "the rest are not shown" in svg
    assert "The top 2 of 30 hold 13% of the total v: 118 of 930" in insights(SHOPS, "bar", **fields)
    assert drawn(SHOPS, "bar", other="show", **fields)[0][-1] == ("Other", 812)
    assert drawn(SHOPS, "pie", **fields)[0][-1][:2] == ("Other", 812)
    assert len(drawn(SHOPS, "bar", agg="mean", other="hide", **fields)[0]) == 2


def test_a_finished_result_keeps_its_figures_and_its_name():
    totals = SHOPS.groupby("shop").v.sum()
    rows, svg = drawn(totals, "bar")
    assert (len(rows), rows[0]) == (20, ("s29", 60))
    assert ">V by shop: top 20<" in svg
    rows, svg = drawn(totals, "bar", other="show")
    assert rows[-1] == ("Other (mean)", 12)
    assert ">V by shop<" in svg
    assert ">V by shop<" in drawn(totals, "pie")[1]
    assert len(drawn(pd.Series(1.5, range(1900, 2000)).rename_axis("year"), "bar")[0]) == 100


@pytest.mark.parametrize("agg", ["mean", "median", "min", "sum"])
def test_a_large_loss_is_among_the_top(agg):
    frame = SHOPS.assign(v=SHOPS.v.mask(SHOPS.shop == "s3", -900))
    assert "s3" in dict(drawn(frame, "bar", x="shop", y="v", agg=agg, top=3)[0])


@pytest.mark.parametrize(
    ("name", "repeats", "title", "january"),
    [
        ("unitPrice", 2, "Monthly mean unit price", 10),
        ("Adj Close", 1, "Monthly mean Adj Close", 10),
        ("Kurs", 1, "Monthly mean Kurs", 10),
        ("sales", 1, "Total sales per month", 310),
        ("total_price", 2, "Sum of total price per month", 620),
        ("open_tickets", 2, "Total open tickets per month", 620),
    ],
)
def test_only_amounts_are_added_up_unless_the_recipe_says(name, repeats, title, january):
    frame = pd.DataFrame({"day": DAYS.repeat(repeats), name: 10})
    rows, svg = drawn(frame, "line", x="day", y=name, period="month")
    assert rows[0][1] == january
    assert f">{title}<" in svg


def test_prices_are_not_stacked_into_a_whole():
    frame = pd.DataFrame({"day": DAYS, "price": 10})
    with pytest.raises(ChartError, match="add up"):
        plan(frame, "stacked_bar", x="day", y="price", period="month")


def test_a_spike_above_the_turn_keeps_the_turn_from_being_the_peak():
    y = 40.0 - abs(np.arange(41) - 20)
    y[4] = 300
    text = insights(pd.DataFrame({"x": range(41), "y": y}), "line", x="x", y="y")
    assert "turns from rising to falling around x 20, where it is 40" in text
    assert "peaks" not in text


@pytest.mark.parametrize(
    ("kind", "faint"),
    [("bar", 'fill-opacity="0.35"'), ("line", 'dasharray="3,4"'), ("area", 'opacity="0.25"')],
)
def test_an_incomplete_period_is_faint_and_follows_the_data(kind, faint):
    frame = pd.DataFrame({"day": DAYS, "sales": 1})
    rows, svg = drawn(frame, kind, x="day", y="sales", period="month")
    assert [row[-1] for row in rows] == [False] * 5 + [True]
    assert faint in svg
    code = plan(frame, kind, x="day", y="sales", period="month").code
    for last, flags in (("2023-06-30", [False] * 6), ("2023-07-20", [False] * 6 + [True])):
        newer = pd.DataFrame({"day": pd.date_range("2023", last), "sales": 1})
        chart, variables = run(code, df=newer)
        assert variables["chart_data"].incomplete.tolist() == flags
        assert (last in str(chart.title.subtitle)) == any(flags)
        assert stored_spec(chart.to_dict())


@pytest.mark.parametrize("rows_a_day", [1, 40])
def test_days_with_no_values_leave_a_month_incomplete(rows_a_day):
    days = pd.date_range("2023-01-01", "2023-06-30").repeat(rows_a_day)
    frame = pd.DataFrame({"day": days, "sales": np.where(days < "2023-06-05", 1, np.nan)})
    table = plan(frame, "bar", x="day", y="sales", period="month").table.frame
    assert table.incomplete.tolist() == [False] * 5 + [True]


@pytest.mark.parametrize("spacing", ["MS", "ME"])
def test_a_quarter_with_one_of_its_months_is_incomplete(spacing):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=7, freq=spacing), "sales": 1})
    table = plan(frame, "line", x="day", y="sales", period="quarter").table.frame
    assert table.incomplete.tolist() == [False, False, True]


def test_a_far_value_among_mostly_zeros_has_its_own_bar():
    frame = pd.DataFrame({"v": [0] * 960 + [*range(1, 79, 2)] + [10**6]})
    planned = plan(frame, "histogram", x="v")
    assert len(planned.table.frame) > 10
    assert selection_size(planned, {"v": [0, 2]}, {"df": frame}).startswith("961 of")


def test_a_month_that_ends_on_a_weekend_is_complete():
    frame = pd.DataFrame({"day": pd.bdate_range("2023-01-02", "2023-12-29"), "sales": 1})
    assert not plan(frame, "bar", x="day", y="sales", period="month").table.frame.incomplete.any()


@pytest.mark.parametrize("far", [[1e6], [-1e6], [1e6, -1e6, 2e6]])
def test_far_values_go_into_end_bars_and_leave_the_histogram_its_shape(far):
    frame = pd.DataFrame({"v": [*np.random.default_rng(0).normal(50, 10, 300), *far]})
    table = plan(frame, "histogram", x="v").table.frame
    assert len(table) > 10
    assert table["count"][table.open_ended].sum() == len(far)
    assert table["count"].sum() == len(frame)
    assert "bar holds every value" in drawn(frame, "histogram", x="v")[1]
    assert insights(frame, "histogram", x="v").startswith(f"{len(far)} of {len(frame)} values")


def test_axes_have_only_values_that_can_occur():
    frame = pd.DataFrame({"age": [0, 30, 80], "rooms": [1, 2, 3], "price": [1010, 1020, 1015]})
    svg = drawn(frame, "scatter", x="age", y="rooms")[1]
    assert (ticks(svg, "Age")[0], ticks(svg, "Rooms")) == ("0", ["1", "2", "3"])
    assert ticks(drawn(frame, "histogram", x="rooms")[1], "Rooms") == ["1", "2", "3"]
    assert ticks(drawn(frame, "line", x="age", y="price")[1], "Price")[0] == "1,010"


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([890_000, 1234], ["890,000", "1,234"]),
        ([2.5e9, -4_142_886], ["2.5B", "−4.14M"]),
        ([0.004, 5.2], ["0.004", "5.2"]),
        ([1_000_400, 1_003_000], ["1,000,400", "1,003,000"]),
    ],
)
def test_bars_have_their_values_beside_them(values, labels):
    svg = drawn(pd.DataFrame({"k": ["a", "b"], "v": values}), "bar")[1]
    marks = re.search(r"mark-text role-mark.*?</g>", svg)[0]
    assert {*re.findall(r">([^<>]+)</text>", marks)} == {*labels}


def widget_of(frame, kind, **options):
    planned = plan(frame, kind, **options)
    widget = ChartWidget(planned.chart().to_dict(), planned, {"df": frame})
    return widget, widget.content["plan"]["recipe"]


@pytest.mark.parametrize("action", ["draw", "count", "select", "keep"])
@pytest.mark.parametrize(
    "change", ["df.loc[0, 'revenue'] = 99", "df.loc[9] = df.loc[0]", "del df['region']"]
)
def test_nothing_mixes_the_chart_with_data_that_has_changed_in_place(action, change):
    frame = SALES.copy()
    widget, recipe = widget_of(frame, "bar", x="region", y="revenue")
    request = {"action": action, "recipe": recipe, "selected": {"region": ["N"]}}
    widget.answer(request)
    exec(change, {"df": frame})
    with pytest.raises(ChartError, match="has changed"):
        widget.answer(request)


def test_a_period_is_dropped_with_the_last_field_of_dates():
    widget, recipe = widget_of(SALES, "bar", x="region", y="units", color="date", period="month")
    controls = widget.answer({"action": "draw", "recipe": recipe | {"color": ""}})["plan"]
    assert "period" not in controls["choices"]
