"""A chart's cell that runs on newer data says only what is true of that data."""

import json

import numpy as np
import pandas as pd
import pytest
import vl_convert

from jupyter_agent.data.charts.plan import plan_of_cell

from support.charts import plan, run
from support.replies import chart

MONTHLY = {"x": "day", "y": "sales", "period": "month"}


def daily(last, days=pd.date_range):
    dates = days("2025-01-01", last)
    return pd.DataFrame({"day": dates, "sales": 10.0 + np.arange(len(dates))})


def again(first, newer, kind, **options):
    """The cell's chart and table, in plain Python, and the plan that its display would find."""
    planned = plan(first, kind, **options)
    assert "jupyter_agent" not in planned.code
    drawn, variables = run(planned.code, df=newer)
    stored = json.loads(json.dumps(planned.stored()))
    return drawn.to_dict(), variables["chart_data"], plan_of_cell(stored, variables)


@pytest.mark.parametrize("kind", ["line", "bar"])
@pytest.mark.parametrize(
    ("first", "newer", "flags"),
    [
        (daily("2025-03-31"), daily("2025-04-10"), [False] * 3 + [True]),
        (daily("2025-01-20"), daily("2025-02-10"), [False, True]),
        # May ends on a Saturday, and only the newer data shows that weekends have no rows.
        (daily("2025-01-03", pd.bdate_range), daily("2025-05-30", pd.bdate_range), [False] * 5),
    ],
)
def test_the_incomplete_period_is_that_of_the_newer_data(kind, first, newer, flags):
    spec, table, planned = again(first, newer, kind, **MONTHLY)
    assert table.incomplete.tolist() == flags
    assert ("incomplete months" in str(spec["title"])) == any(flags)
    assert planned.chart().to_dict()["title"] == spec["title"]


@pytest.mark.parametrize(("y", "word", "value"), [("sales", "summed", 4), ("price", "averaged", 2)])
def test_rows_that_now_repeat_a_key_are_combined_and_the_chart_says_so(y, word, value):
    first = pd.DataFrame({"shop": ["a", "b"], y: [3, 1]})
    assert not again(first, first, "bar")[0]["title"]["subtitle"]
    newer = pd.DataFrame({"shop": ["a", "b", "a", "c"], y: [3, 1, 1, None]})
    spec, table, planned = again(first, newer, "bar", x="shop", y=y)
    assert table.dropna().to_numpy().tolist() == [["a", value], ["b", 1]]
    assert spec["title"]["subtitle"] == f"Rows with the same shop are {word}"
    assert "Rows left out for missing values: 1 of 4" in planned.table.remarks


@pytest.mark.parametrize(
    ("title", "lasts"),
    [
        ("Monthly sales", True),
        ("Sales over time", True),
        ("Sales are up", False),
        ("Sales, 2025", False),
        ("Sales ↑", False),
        ("売上が増加", False),
    ],
)
def test_a_title_that_may_claim_something_lasts_only_as_long_as_the_figures(title, lasts):
    first = daily("2025-08-31")
    assert again(first, first, "line", title=title, **MONTHLY)[0]["title"]["text"] == title
    spec, _, planned = again(
        first, first.assign(sales=-first.sales), "line", title=title, **MONTHLY
    )
    assert spec["title"]["text"] == (title if lasts else "Total sales per month")
    assert planned.chart().to_dict()["title"] == spec["title"]


def test_days_that_have_no_values_yet_leave_their_month_incomplete():
    newer = daily("2025-04-30")
    newer.loc[newer.day > "2025-04-10", "sales"] = None
    spec, table, planned = again(daily("2025-03-31"), newer, "line", **MONTHLY)
    assert table.incomplete.tolist() == [False] * 3 + [True]
    assert "Rows left out for missing values: 20 of 120" in spec["title"]["subtitle"]
    assert planned


def test_a_bars_label_keeps_its_digits_as_the_values_grow():
    first = pd.DataFrame({"shop": ["a", "b"], "sales": [757, 1.5]})
    spec = again(first, first.assign(sales=[1234, 2.5]), "bar")[0]
    assert ">1,234<" in vl_convert.vegalite_to_svg(spec)


def test_a_mark_does_not_outlast_its_figures():
    first = pd.DataFrame({"shop": [*"abcd"], "sales": [90, 5, 3, 2]})
    options = {"agg": "sum", "mark": "share"}
    assert "Largest share" in str(again(first, first, "bar", **options)[0])
    spec, _, planned = again(first, first.assign(shop=[*"dcba"]), "bar", **options)
    assert "Largest share" not in str(spec)
    assert planned.insights[0].text.startswith("d makes up 90%")


def test_a_new_category_has_its_own_colour_and_the_insights_stay():
    first = pd.concat(daily("2025-08-31").assign(shop=shop) for shop in "ab")
    newer = pd.concat([first, daily("2025-08-31").tail(31).assign(shop="c")])
    spec, _, planned = again(first, newer, "line", color="shop", **MONTHLY)
    assert len(set(spec["encoding"]["color"]["scale"]["range"][:3])) == 3
    assert planned.insights[0].text.startswith("a: Total sales rises")


@pytest.mark.parametrize(
    ("kind", "options"),
    [("histogram", {"x": "v"}), ("bar", {"x": "k", "y": "v"}), ("scatter", {"x": "w", "y": "v"})],
)
@pytest.mark.parametrize("sizes", [(2000, 9000), (9000, 300)])
def test_bins_tops_and_samples_hold_for_more_or_fewer_rows(kind, options, sizes):
    dice = np.random.default_rng(0)
    first, newer = (
        pd.DataFrame(
            {
                "k": (dice.zipf(1.2, n) % (n // 20)).astype(str),
                "v": dice.gamma(2, n, n),
                "w": range(n),
            }
        )
        for n in sizes
    )
    spec, _, planned = again(first, newer, kind, **options)
    assert planned
    assert ("sample" in str(spec["title"])) == (kind == "scatter" and len(newer) > 5000)


def test_metadata_from_elsewhere_runs_no_code():
    planned = plan(daily("2025-03-31"), "bar", **MONTHLY)
    variables = run(planned.code, df=daily("2025-03-31"))[1]
    stored = planned.stored()
    for choices in (stored["choices"] | {"agg": "sum().pipe(print).sum"}, {"keys": 5}, None):
        assert plan_of_cell(stored | {"choices": choices}, variables).roles.agg == "sum"


def test_the_saved_picture_has_the_new_insights_or_a_warning(kernel, model):
    kernel.run(
        "import pandas as pd\n"
        "df = pd.DataFrame({'day': pd.date_range('2025', periods=8, freq='MS'), 'sales': range(8)})"
    )
    model.script(chart("df", "line", title="Sales rise", mark="trend", **MONTHLY), "They rise.")
    kernel.ask("Go.")
    (prompt,) = kernel.with_role("prompt")
    prompt.source = prompt.source.replace("%%agent", "%%agent --refresh")
    model.script("They still rise.")
    kernel.run(prompt)
    assert "Sales rises from" in model.results()[-1]
    (cell,) = kernel.with_role("step")

    def picture():
        return kernel.run(cell).outputs[0].data["text/html"]

    assert "“Sales rise”" in picture()
    kernel.run("df = pd.concat([df, df]).assign(sales=lambda d: -d.sales)")
    page = picture()
    assert "“Sales over time”. Rows with the same month are summed" in page
    assert "<li>Sales falls" in page
    kernel.run(
        "df = pd.DataFrame({'day': pd.date_range('2025', periods=200), 'sales': range(200)})"
    )
    page = picture()
    assert "this chart may no longer suit it" in page
    assert "<li>" not in page
