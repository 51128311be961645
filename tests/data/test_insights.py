"""Insights find what was planted, with its figures, and next to nothing in noise."""

import numpy as np
import pandas as pd
import pytest

from jupyter_agent.data.charts.plan import plan_chart
from jupyter_agent.data.charts.recipe import Recipe

SEEDS = range(10)


def insights(kind, **columns):
    fields = {name: name for name in columns}
    recipe = Recipe(data="df", kind=kind, **fields)
    return plan_chart(recipe, {"df": pd.DataFrame(columns)}, "chart_data").insights


def series(y):
    found = insights("line", x=pd.date_range("2020", periods=len(y), freq="MS"), y=y)
    return {insight.kind: insight for insight in found}


def noise(seed, size):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize("seed", SEEDS)
def test_planted_effects_are_found(seed):
    steps = np.arange(60.0)
    assert "falls" in series(noise(seed, 60) - steps / 10)["trend"].text
    (peak,) = series(noise(seed, 60) - abs(steps - 35))["turn"].rows
    assert abs(peak - 35) <= 3
    assert series(noise(seed, 60) + steps + 15 * (steps == 20))["outliers"].rows == [20]
    (change,) = series(noise(seed, 120) * np.repeat([1, 8], 60))["volatility"].rows
    assert abs(change - 60) <= 25
    (related,) = insights("scatter", x=(x := noise(seed, 200)), y=x + noise(seed + 99, 200))
    assert f"r = {np.corrcoef(x, x + noise(seed + 99, 200))[0, 1]:.2f}" in related.text


def test_the_figures_are_the_datas():
    assert series(100 + 10 * np.arange(11))["trend"].text.endswith("from 100 to 200 (+100%).")
    (share,) = insights("pie", x=list("abc"), y=[10, 70, 20])
    assert share.text == "b makes up 70% of the y: 70 of 100."
    (far,) = insights("histogram", x=[*noise(0, 300), 25])
    assert far.text.startswith("1 of 301 values")
    assert "peaks at 6 in 2020-07" in series(6 - abs(np.arange(13) - 6))["turn"].text


def test_flat_even_and_short_data_show_nothing():
    assert series([5.0] * 30) == series([1, 2, 3]) == {}
    assert insights("pie", x=list("abc"), y=[30, 36, 34]) == []
    assert insights("scatter", x=np.ones(50), y=noise(0, 50)) == []


def test_there_are_six_at_most():
    x, color = np.tile(np.arange(30), 8), np.repeat(list("abcdefgh"), 30)
    assert len(insights("line", x=x, y=x + noise(0, 240), color=color)) == 6


def test_noise_has_a_trend_or_a_correlation_under_five_times_in_a_hundred():
    alarms, others, tries = 0, 0, 0
    for seed in range(200):
        size, random = (6, 12, 24, 60, 200)[seed % 5], np.random.default_rng(seed)
        draw = (random.normal, random.random, random.exponential)[seed % 3]
        kinds = {*series(draw(size=size))}
        kinds |= {one.kind for one in insights("scatter", x=draw(size=size), y=draw(size=size))}
        alarms += bool(kinds & {"trend", "correlation"})
        others += bool(kinds & {"turn", "volatility"})
        tries += 1
    assert alarms < 0.05 * tries
    assert others < 0.05 * tries
