"""The shipped skills: their form, and their steps against figures worked out in another way."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from statsmodels.stats.weightstats import CompareMeans

from jupyter_agent.features.skills.inputs import labels_of, sorts_of
from jupyter_agent.features.skills.library import SHIPPED

from support.loading import load
from support.replies import Reply, call
from support.skills import SHARED, run_steps, shipped

NAMES = sorted(folder.name for folder in SHIPPED.iterdir())
_EXPECTED = SHARED / "tables/expected.json"
TABLES = json.loads(_EXPECTED.read_text("utf-8")) if _EXPECTED.exists() else {}
needs_tables = pytest.mark.skipif(
    not TABLES, reason="There is no ../shared/data; SHARED_DATA can name it."
)


def orders(rows=240):
    chance = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "order_id": range(rows),
            "day": pd.date_range("2024-01-01", periods=rows),
            "arm": chance.choice(["old", "new"], rows),
            "région": chance.choice(["north", "south", "west"], rows),
            "size": chance.normal(10, 2, rows),
        }
    )
    frame["amount"] = 3 * frame["size"] + 5 * (frame["arm"] == "old") + chance.normal(0, 2, rows)
    frame["paid"] = chance.random(rows) < np.where(frame["arm"] == "old", 0.6, 0.3)
    return frame


def awkward():
    """What loaded files have: gaps, nullable and empty columns, codes, labels that are numbers."""
    frame = orders().rename(columns={"size": 2007, "amount": 'it\'s "net"\n'})
    frame[2007] = frame[2007].round().astype("Int64").mask(frame.index % 9 == 0)
    frame["région"] = pd.Categorical(frame["région"], ["north", "south", "west", "unused"])
    frame["arm"] = frame["arm"].mask(frame.index % 17 == 0)
    frame = frame.assign(
        empty=np.nan,
        same="x",
        code=[f"{n:04}" for n in frame.index],
        tags=[[n % 2] for n in frame.index],
        wait=pd.to_timedelta(frame.index, "h"),
        day=frame["day"].dt.tz_localize("Europe/Oslo").mask(frame.index == 5),
    )
    return frame.sample(frac=1, random_state=0).set_axis([n // 2 for n in frame.index])


def real(file):
    return load(SHARED / "tables" / file, TABLES[file].get("sheet", "")).frame


def uses(frame):
    """For each skill with steps, inputs from the table's own columns, or two that are added."""
    frame = frame.copy()

    def first(*sorts, besides=None):
        fitting = (c for c in labels_of(frame).values() if sorts_of(frame[c]) & {*sorts})
        return next((c for c in fitting if c != besides), None)

    value = [c for c in labels_of(frame).values() if "number" in sorts_of(frame[c])][-1]
    frame["half"] = np.arange(len(frame)) % 2 == 0
    if first("date", "year") is None:
        frame["month"] = pd.date_range("1950-01-01", periods=len(frame), freq="MS")
    groups = {"half", first("category", besides=value) or "half"}
    return frame, [
        ("profile-data", {}),
        ("clean-data", {}),
        *(("compare-groups", {"outcome": value, "group": group}) for group in sorted(groups)),
        ("time-series", {"time": first("date") or first("year"), "value": value}),
        ("baseline-model", {"target": value}),
    ]


def run_all(table):
    frame, calls = uses(table)
    before = frame.copy()
    for name, given in calls:
        skill = shipped(name)
        own = dict.fromkeys(skill.steps.makes, "own")
        variables = {"df": frame, **own}
        shown = run_steps(skill, variables, data="df", **given)
        pd.testing.assert_frame_equal(variables["df"], before)
        assert {name: variables[name] for name in own} == own
        # Anything else that the steps bind is an import.
        others = {n: v for n, v in variables.items() if not re.search(r"_2$|^df$|^__", n)}
        assert all(v == "own" or callable(v) or n in ("pd", "np") for n, v in others.items())
        assert re.search(r"\d", shown)
        yield name, shown


@pytest.mark.parametrize("name", NAMES)
def test_it_has_only_what_the_common_format_allows(name):
    _, head, body = (SHIPPED / name / "SKILL.md").read_text("utf-8").split("---", 2)
    fields = yaml.safe_load(head)
    assert fields.keys() <= {"name", "description", "license", "compatibility", "metadata"}
    assert fields["name"] == name
    assert len(fields["description"]) <= 1024
    assert all(isinstance(value, str) for value in fields["metadata"].values())
    assert len(body) < 1500
    assert set(re.findall(r"`(references/\S+)`", body)) == set(shipped(name).resources())


@pytest.mark.parametrize("table", [orders, awkward])
def test_the_steps_run_and_leave_the_users_variables_alone(table):
    assert {name for name, _ in run_all(table())} == set(NAMES) - {"write-report"}


@needs_tables
@pytest.mark.parametrize("file", TABLES)
@pytest.mark.heavy
def test_the_steps_run_on_real_tables(file):
    shown = dict(run_all(real(file)))
    assert f"{TABLES[file]['rows']:,} rows and" in shown["profile-data"]
    assert "nan" not in shown["baseline-model"].partition("dummy")[2].lower()


@pytest.mark.heavy
@pytest.mark.parametrize("file", ["", *TABLES])
def test_the_steps_run_in_a_kernel(file, kernel, model, tmp_path):
    frame, calls = uses(real(file) if file else awkward().drop(columns='it\'s "net"\n'))
    frame.to_pickle(tmp_path / "table.pickle")
    kernel.run("import pandas as pd\ndf = pd.read_pickle('table.pickle')")
    for name, given in calls:
        model.script(Reply(calls=[call("skill", name=name, inputs={"data": "df", **given})]), "Ok.")
        steps, ran = len(kernel.sources("step")), kernel.ask("Go on.")
        assert ran.ok
        assert "ended at step" not in ran.text
        assert len(kernel.sources("step")) >= steps + 3
    assert kernel.value("df.equals(pd.read_pickle('table.pickle'))") == "True"


def after(name, frame, prompt="", **given):
    variables = {"df": frame}
    return variables, run_steps(shipped(name), variables, prompt, **given)


@pytest.mark.parametrize(
    "frame",
    [
        orders().head(0),
        orders().head(1),
        orders()[["arm"]],
        orders()[["size", "amount"]],
        orders().set_axis([*"aabbccd"], axis="columns"),
    ],
    ids=["no rows", "one row", "no numbers", "no text", "repeated names"],
)
def test_any_table_can_be_profiled(frame):
    assert f"{len(frame)} rows and {frame.shape[1]} columns" in after("profile-data", frame)[1]


def test_cleaning_converts_only_what_is_certain():
    messy = {
        "units": [" 3", "4.5 ", "n/a", None],
        "zip": ["0150", "1000", "2000", None],
        "day": ["2024-01-31", "2024-02-01", "", None],
        "us_day": ["01/02/2024", "03/04/2024", "05/06/2024", None],
        "country": ["NA", "no ", "No", " "],
        "mixed": [1, "two", 3.0, None],
        "blank": ["", " ", None, None],
    }
    made, _ = after("clean-data", pd.DataFrame(messy))
    cleaned = made["cleaned"]
    assert (len(cleaned), "blank" in cleaned) == (3, False)
    assert cleaned["units"].sum() == 7.5
    assert cleaned["day"].max() == pd.Timestamp("2024-02-01")
    assert cleaned[["zip", "us_day", "country", "mixed"]].iloc[0].tolist() == [
        *("0150", "01/02/2024", "NA", 1)
    ]
    assert made["open_points"].loc["country", "other spellings"] == 1
    assert made["open_points"].loc["us_day", "like a number or date"] == 3


def test_two_means_get_welchs_test():
    frame = orders()
    effect = after("compare-groups", frame, "amount by arm")[0]["effect_sizes"]
    old, new = (frame["amount"][frame["arm"] == arm] for arm in ("old", "new"))
    other = CompareMeans.from_data(old, new)
    assert effect[["95% low", "95% high"]].tolist() == pytest.approx(
        other.tconfint_diff(usevar="unequal")
    )
    assert effect["p-value"] == pytest.approx(other.ttest_ind(usevar="unequal")[1])
    d = other.ttest_ind()[0] * np.sqrt(1 / len(old) + 1 / len(new))
    assert d * 0.99 < effect["Hedges' g"] < d


def test_several_means_get_intervals_that_allow_for_their_number():
    frame = orders()
    row = after("compare-groups", frame, "amount by région")[0]["effect_sizes"].iloc[0]
    pair = (frame["amount"][frame["région"] == row[side]] for side in ("group", "minus"))
    wanted = CompareMeans.from_data(*pair).tconfint_diff(0.05 / 3, usevar="unequal")
    assert (row["95% low"], row["95% high"]) == pytest.approx(wanted)


def test_rates_get_wilsons_and_newcombes_intervals():
    frame = orders()
    made, _ = after("compare-groups", frame, "paid by arm")
    new, old = frame.groupby("arm")["paid"].agg(["sum", "count"]).to_numpy()
    ends = ["95% low", "95% high"]
    assert made["group_rates"].loc["new", ends].tolist() == pytest.approx(
        proportion_confint(*new, method="wilson")
    )
    assert made["effect_sizes"][ends].tolist() == pytest.approx(
        confint_proportions_2indep(*old, *new, method="newcomb")
    )


@pytest.mark.parametrize("prompt", ["paid by région", "région by arm"])
def test_other_counts_get_chi_square_and_an_effect_size(prompt):
    assert "Cramér's V" in after("compare-groups", orders(), prompt)[1]


def test_a_series_season_gap_and_spike_are_found():
    days = pd.date_range("2024-01-01", periods=140)
    sales = pd.Series(100.0 + np.arange(140) + 70 * (days.day_of_week == 5), days)
    sales["2024-02-14"] += 300
    halves = pd.concat([sales / 2] * 2).drop(pd.Timestamp("2024-01-20"))
    frame = pd.DataFrame({"day": halves.index.strftime("%Y-%m-%d"), "sales": halves.to_numpy()})
    made, shown = after("time-series", frame, "total sales")
    assert "1 have no rows" in shown
    assert made["effects"]["6 Sat"] == pytest.approx(60)
    assert made["rest"].abs().idxmax() == pd.Timestamp("2024-02-14")
    assert made["abs_errors"]["one cycle ago"].mean() == pytest.approx(7)


@pytest.mark.parametrize(("step", "period"), [("h", "h"), ("B", "D"), ("W", "W"), ("QS", "QS")])
def test_a_series_period_follows_its_dates(step, period):
    frame = pd.DataFrame({"at": pd.date_range("2000", periods=200, freq=step), "v": range(200)})
    assert after("time-series", frame)[0]["period"] == period


def test_a_baseline_beats_the_dummy_only_where_there_is_something_to_learn():
    frame = orders().drop(columns="day").assign(noise=np.random.default_rng(1).normal(size=240))
    real, _ = after("baseline-model", frame, "predict amount")
    assert "order_id" not in real["X_all"]
    assert real["cv_scores"].loc[("test_r2", "mean")].tolist() == pytest.approx([0, 0.9], abs=0.1)
    assert after("baseline-model", frame, "predict noise")[0]["cv_scores"]["ridge"].iloc[2] < 0.05


def test_a_baseline_points_at_a_leak_and_can_do_without_it():
    frame = orders().drop(columns="day")
    frame["receipt"] = frame["paid"].map({True: "sent", False: "none"})
    assert after("baseline-model", frame, "predict paid")[0]["closeness"].idxmax()[:7] == "receipt"
    made, _ = after("baseline-model", frame, target="paid", without=["receipt"])
    dummy, logistic = made["cv_scores"].loc[("test_roc_auc", "mean")]
    assert dummy == 0.5 < logistic < 0.8


def test_a_baseline_of_dated_rows_never_learns_from_the_future():
    made, _ = after("baseline-model", orders().sample(frac=1, random_state=0), "predict amount")
    days = made["used_rows"]["day"]
    for earlier, later in made["folds"].split(days):
        assert days.iloc[earlier].max() < days.iloc[later].min()


def test_a_baseline_leaves_out_classes_too_rare_to_score():
    frame = orders().drop(columns="day")
    frame.loc[:1, "région"] = "moon"
    assert "2 rows left out" in after("baseline-model", frame, "predict région")[1]
