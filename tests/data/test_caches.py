"""What is remembered to save time never outlives what it was made from."""

import gc
import json
import weakref

import numpy as np
import pandas as pd
import pytest

from jupyter_agent import Memory, Message, ToolCallAgent
from jupyter_agent.data.columns import MAX_ROWS_READ, PandasColumn, summary
from jupyter_agent.data.frames import describe_frame

from support.briefings import Listener, described
from support.replies import Reply, call

DAYS = list(pd.date_range("2020-01-01", periods=3))
WORDS = ["a", "b", "c"]
#: Two values that a column holds, and one that it is given.
KINDS = {
    "float64": [1.5, -1.0, -2.0],
    "int64": [1, -1, -2],
    "Int64": [1, 0, None],
    "boolean": [True, False, None],
    "datetime64[ns]": DAYS,
    "datetime64[ns, UTC]": [day.tz_localize("UTC") for day in DAYS],
    "timedelta64[ns]": [day - DAYS[0] for day in DAYS],
    "period[D]": [day.to_period("D") for day in DAYS],
    "object": WORDS,
    "string[python]": WORDS,
    "string[pyarrow]": WORDS,
    pd.CategoricalDtype(WORDS): WORDS,
}


def said(frame):
    return describe_frame(frame).parts["'x'"](False)


def afresh(frame):
    return summary(PandasColumn(frame["x"]))


@pytest.mark.parametrize("rows", [2, MAX_ROWS_READ + 2])
@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_a_column_is_described_again_only_once_it_has_changed(kind, rows):
    *values, new = KINDS[kind]
    frame = pd.DataFrame({"x": pd.Series(values, dtype=kind).repeat(rows // 2)})
    before = said(frame)
    assert said(frame) is before
    frame.iloc[-1, 0] = new
    assert before != said(frame) == afresh(frame)


@pytest.mark.parametrize(
    ("this", "that"),
    [
        (np.zeros(2, "int64"), np.zeros(2, "float64")),
        (np.array(["a", -1], object), np.array(["a", -2], object)),
        (np.array([1, 0], object), np.array([True, False], object)),
        (np.array(["a", ""], object), np.array(["a", None], object)),
        (pd.DatetimeIndex(DAYS, tz="UTC"), pd.DatetimeIndex(DAYS, tz="UTC").tz_convert("CET")),
        (pd.Categorical(WORDS), pd.Categorical(WORDS, ordered=True)),
        (pd.Categorical(WORDS), pd.Categorical.from_codes([0, 1, 2], WORDS[::-1])),
        (pd.array([0, 1], "Int64"), pd.array([0, 1], "UInt64")),
    ],
)
def test_columns_with_the_same_bytes_or_hashes_are_told_apart(this, that):
    this, that = (pd.DataFrame({"x": pd.Series(v, dtype=v.dtype)}) for v in (this, that))
    assert said(this) != said(that) == afresh(that)


def test_changes_that_pandas_does_not_see_are_news():
    array, cell = np.array([1.0, 2.0]), [1]
    kernel = Listener(
        frame=pd.DataFrame({"x": array, "y": [cell, cell]}, copy=False),
        series=pd.Series(array, copy=False),
        spoil=lambda: (array.fill(7.5), cell.append(99)),
    )
    kernel.request()
    news = kernel.step("spoil()")
    assert news.count("float64: 7.5") == 2
    assert "[1, 99]" in news


def test_a_column_that_is_renamed_to_a_secret_is_masked():
    frame = pd.DataFrame({"word": ["hunter22"]})
    assert "hunter22" in described(frame) + described(frame["word"])
    frame.columns = ["password"]
    assert "hunter22" not in described(frame) + described(frame["password"])


def test_no_column_is_kept_alive():
    frame = pd.DataFrame({"x": pd.array(WORDS, "string[pyarrow]")})
    said(frame)
    column = weakref.ref(frame["x"].array.__arrow_array__())
    assert column() is not None
    del frame
    gc.collect()
    assert column() is None


def fetch(what: str) -> str:
    """Reads a record."""
    return what


@pytest.mark.parametrize("name", ["SHOP_TOKEN", "DB_PASS", "JUPYTER_AGENT_API_KEY"])
def test_what_was_sent_is_masked_while_it_is_a_secret(model, monkeypatch, name):
    def times_sent():
        model.script("Done.")
        agent.run("Again.")
        return json.dumps(model.requests[-1]).count("tok-12345")

    agent = ToolCallAgent(tools=[fetch])
    model.script(Reply(calls=(call("fetch", what="tok-12345"),)), "It is tok-12345")
    agent.run("Fetch tok-12345")
    assert times_sent() == 4
    monkeypatch.setenv(name, "tok-12345")
    assert times_sent() == 0
    monkeypatch.delenv(name)
    assert times_sent() == 4


def test_what_was_sent_is_withheld_at_a_tighter_level(model, monkeypatch):
    agent = ToolCallAgent(memory=Memory([Message("user", "ZQmine")]))
    model.script("One.", "Two.")
    agent.run("Go.")
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "schema")
    agent.run("Go.")
    assert ["ZQmine" in json.dumps(request) for request in model.requests] == [True, False]


def test_a_forgotten_message_is_freed_and_never_sent_for_another(model):
    class Text(str):  # Of a kind that can be referred to weakly.
        pass

    for number in range(5):
        text = Text(f"number {number}")
        agent = ToolCallAgent(memory=Memory([Message("user", text, safe=text)]))
        model.script("Done.")
        agent.run("Go.")
        assert f"number {number}" in json.dumps(model.requests[-1])
        text = weakref.ref(text)
        del agent
        gc.collect()
        assert text() is None
