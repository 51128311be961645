"""What a chart says, against the same figures worked out row by row without pandas.

It runs on generated tables, and on real ones where the folder of outside data is present.
"""

import math
import random
import re
import statistics
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.data.charts.recipe import ChartError
from jupyter_agent.data.charts.selection import selection_code, selection_size

from support.charts import plan, run
from support.skills import SHARED

REAL_TABLES = [
    *("country_vaccinations", "titanic", "gapminder_cleaned", "YAHOO-BTC_USD_D", "insurance"),
    *("estimated_numbers", "hotel_data", "auto-mpg", "baseball_data", "election2016"),
]
CHARTS_PER_TABLE = 30
MEASURES = {
    "total": sum,
    "sum of": sum,
    "mean": statistics.fmean,
    "median": statistics.median,
    "highest": max,
    "lowest": min,
    "count of": len,
}
NUMBER = r"(-?[\d,]*\.?\d+(?:e[-+]\d+)?)"


def generated(seed):
    dice, size = np.random.default_rng(seed), 1500
    days = np.sort(dice.integers(9, 560, size))
    frame = pd.DataFrame(
        {
            "day": (pd.Timestamp("2022") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d"),
            "shop": [f"shop {n}" for n in dice.zipf(1.4, size) % 45],
            "region": dice.choice(["north", "south", "east"], size, p=[0.75, 0.15, 0.1]),
            "revenue": dice.lognormal(3, 0.3, size) * (400 - abs(days - 280)),
            "profit": dice.normal(5, 20, size),
            "price": 100 + np.cumsum(dice.normal(size=size)),
        }
    )
    frame.loc[frame.shop == "shop 30", "profit"] -= 5000
    frame.loc[dice.integers(0, size), "revenue"] *= 90
    frame.loc[dice.integers(0, size), "price"] = np.inf
    return frame.mask(dice.random(frame.shape) < 0.03)


def table(name):
    if isinstance(name, int):
        return generated(name)
    path = SHARED / f"dabench/da-dev-tables/{name}.csv"
    if not path.exists():
        pytest.skip(f"{path} is absent.")
    return pd.read_csv(path)


def some_recipe(frame, dice):
    numbers = [*frame.select_dtypes("number")]
    texts = [name for name in frame if name not in numbers and frame[name].dtype.kind != "b"]
    dates = [name for name in texts if frame[name].str.fullmatch(r"\d{4}-\d\d-\d\d").mean() > 0.9]
    texts = [name for name in texts if name not in dates and "date" not in name.lower()]
    y, x = dice.sample(numbers, 2)
    agg = dice.choice(["", "", "sum", "mean", "median", "max", "count"])
    recipes = [{"kind": "scatter", "x": x, "y": y}, {"kind": "histogram", "x": x}]
    if texts:
        bars = {"x": dice.choice(texts), "y": y, "agg": agg, "top": dice.choice([0, 0, 5])}
        recipes += [{"kind": "bar", **bars, "other": dice.choice(["", "show", "hide"])}] * 3
    for kind in ("line", "bar") if dates else ():
        period = dice.choice(["week", "month"])
        recipes.append({"kind": kind, "x": dates[0], "y": y, "agg": agg, "period": period})
    recipe = dice.choice(recipes)
    colors = [name for name in texts if name != recipe["x"]]
    return recipe | {"color": dice.choice(colors)} if colors and dice.random() < 0.4 else recipe


class Truth:
    """The rows that have every field, by the label that each has on the chart."""

    def __init__(self, frame, recipe, planned):
        self.recipe, self.planned, self.drawn = recipe, planned, planned.table.frame
        self.roles = [role for role in ("x", "color", "y") if role in recipe]
        names = {"x": planned.roles.x, "color": planned.roles.color}
        self.names = {role: key.name for role, key in names.items() if key}
        self.rows = {}
        for label, *values in frame[[recipe[role] for role in self.roles]].itertuples():
            if all(isinstance(value, str) or math.isfinite(value) for value in values):
                self.rows[label] = dict(zip(self.roles, values, strict=True))
        for row in self.rows.values() if "period" in recipe else ():
            day = pd.Timestamp(row["x"])
            monday = day - pd.Timedelta(days=day.weekday())
            row["x"] = row["x"][:7] if recipe["period"] == "month" else f"{monday:%Y-%m-%d}"
        self.labels = {role: {*self.shown(role)} for role in self.names}

    def shown(self, role):
        values = self.drawn[self.names[role]]
        if values.dtype.kind == "M":
            return values.dt.strftime("%Y-%m" if self.recipe["period"] == "month" else "%Y-%m-%d")
        return values

    def place(self, row, role):
        """None if the row isn't drawn."""
        other = getattr(self.planned.roles, role).other
        return row[role] if row[role] in self.labels[role] else other or None

    def measure(self):
        """The one that the title names."""
        title = re.search(r'alt.Title\(\s*"(.*?)"', self.planned.code)[1].lower()
        title = re.sub("^(week|month)ly ", "", title)
        own = self.planned.roles.value.words.lower()
        named = [how for word, how in MEASURES.items() if title.startswith(f"{word} {own}")]
        return named[0] if named else None

    def groups(self, key):
        values = defaultdict(list)
        for row in self.rows.values():
            values[key(row)].append(row["y"])
        return values


def close(written, value):
    return float(written.replace(",", "")) == pytest.approx(value, rel=0.006, abs=0.0051)


def check_bars_and_lines(truth, checked):
    measure, keys = truth.measure(), [*truth.names]
    groups = truth.groups(lambda row: tuple(truth.place(row, role) for role in keys))
    places = zip(*map(truth.shown, keys), strict=True)
    for place, value in zip(places, truth.drawn[truth.planned.roles.value_name], strict=True):
        if named := re.search(r"Other \((\w+)\)", str(place)):
            expected = MEASURES[named[1]](groups[place])
        elif measure:
            expected = measure(groups[place])
        else:  # The title names no aggregation, so there must have been none.
            (expected,) = groups[place]
        assert value == pytest.approx(expected), place
    checked["titles"] += 1
    measure = measure or max
    if keys == ["x"] and "period" not in truth.recipe:
        sizes = {x: abs(measure(ys)) for x, ys in truth.groups(lambda row: row["x"]).items()}
        if max(sizes.values()) > min(sizes.values()):
            assert max(sizes[x] for x in truth.labels["x"] if x in sizes) == max(sizes.values())
    for insight in truth.planned.insights:
        if insight.kind == "share":
            check_share(truth, measure, insight.text)
            checked["shares"] += 1
        else:
            checked.update(check_series(truth, measure, insight.text))


def check_share(truth, measure, text):
    percent, part, whole = re.search(rf"(\d+)% of the .*: {NUMBER} of {NUMBER}\.$", text).groups()
    total = measure([row["y"] for row in truth.rows.values()])
    assert close(whole, total)
    possible = []
    for role in truth.names:
        sizes = {k: measure(ys) for k, ys in truth.groups(lambda row, r=role: row[r]).items()}
        if top := re.match(rf"The top (\d+) of {len(sizes):,} ", text):
            possible.append(sum(sorted(sizes.values())[-int(top[1]) :]))
        possible += [size for key, size in sizes.items() if text.startswith(str(key)[:30])]
    assert any(close(part, size) for size in possible)
    assert abs(int(percent) - 100 * float(part.replace(",", "")) / total) <= 1


def check_series(truth, measure, text):
    def color(row):
        return truth.place(row, "color") if "color" in row else ""

    named = [c for c in truth.labels.get("color", [""]) if text.startswith(c and f"{c}: ")]
    if not named or "Other (" in text:  # A long label is shortened.
        return
    groups = truth.groups(lambda row: (color(row), row["x"]))
    values = {x: measure(ys) for (c, x), ys in groups.items() if c == named[0]}
    if "with no rows counts as 0" in truth.planned.code:
        values = dict.fromkeys(truth.labels["x"], 0) | values
    if found := re.search(rf"(peaks|bottoms out) at {NUMBER} [io]n (\S+),", text):
        extreme = (max if found[1] == "peaks" else min)(values.values())
        assert close(found[2], extreme)
        assert values[found[3]] == pytest.approx(extreme)
        yield "peaks"
    if found := re.search(rf"median of (all|the) ([\d,]+).* is {NUMBER}\.$", text):
        if found[1] == "the":
            partial = truth.shown("x")[truth.drawn.incomplete]
            assert {*partial} <= {min(truth.labels["x"]), max(truth.labels["x"])}
            values = {x: value for x, value in values.items() if x not in {*partial}}
        assert found[2] == f"{len(values):,}"
        assert close(found[3], statistics.median(values.values()))
        yield "medians"


def check_points(truth, checked):
    for insight in truth.planned.insights:
        found = re.search(r"r = (\S+), ([\d,]+) points", insight.text)
        if found and "color" not in truth.recipe:
            xs, ys = ([row[role] for row in truth.rows.values()] for role in "xy")
            assert close(found[1], statistics.correlation(xs, ys))
            assert found[2] == f"{len(xs):,}"
            checked["correlations"] += 1


def check_selection(truth, frame, dice, checked):
    planned, drawn, kind = truth.planned, truth.drawn, truth.planned.roles.kind
    role = dice.choice([*truth.names])
    name, key = truth.names[role], getattr(planned.roles, role)
    if key.discrete:
        chosen = dice.sample(drawn[name].tolist(), 1)
        inside = drawn[name].isin(chosen)
    else:
        chosen = sorted(dice.sample(drawn[name].tolist(), 2))
        inside = drawn[name].between(*chosen)
    selected = {name: [str(v) if isinstance(v, pd.Timestamp) else v for v in chosen]}
    if kind == "histogram" and not key.discrete:  # From within the first bin to within the last.
        selected[name] = [edge + key.bin_width / 2 for edge in chosen]
    taken = run(selection_code(planned, selected, {}), df=frame)[0]
    assert selection_size(planned, selected, {"df": frame}).startswith(f"{len(taken):,} of ")
    assert {*taken.index} <= {*truth.rows}
    if kind == "scatter":
        assert len(taken) == inside.sum()
    elif "y" not in truth.recipe:
        assert len(taken) == drawn[planned.roles.value_name][inside].sum()
    else:
        wanted = {*truth.shown(role)[inside]}
        assert [*taken.index] == [
            label
            for label, row in truth.rows.items()
            if truth.place(row, role) in wanted
            and None not in (truth.place(row, one) for one in truth.names)
        ]
    checked["selections"] += 1


def check_charts(name, count):
    frame, dice, checked = table(name), random.Random(str(name)), Counter()
    for _ in range(count):
        recipe = some_recipe(frame, dice)
        try:
            planned = plan(frame, **recipe)
        except ChartError:
            continue
        truth = Truth(frame, recipe, planned)
        try:
            assert run(planned.code, df=frame)[1]["chart_data"].equals(truth.drawn)
            if recipe["kind"] in ("bar", "line"):
                check_bars_and_lines(truth, checked)
            elif recipe["kind"] == "scatter":
                check_points(truth, checked)
            check_selection(truth, frame, dice, checked)
        except Exception as error:
            error.add_note(f"{recipe}\n{[insight.text for insight in planned.insights]}")
            raise
    return checked


def test_generated_tables():
    checked = sum((check_charts(seed, CHARTS_PER_TABLE) for seed in range(3)), Counter())
    assert {*checked} >= {"titles", "shares", "peaks", "medians", "selections"}


@pytest.mark.parametrize("name", REAL_TABLES)
def test_real_tables(name):
    assert check_charts(name, CHARTS_PER_TABLE // 2)["selections"] >= 10
