"""The inspect tool."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support.briefings import Listener


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({f"c{n}": np.arange(30) for n in range(60)})
    frame["Town [old]"] = [f"town {n}" for n in range(30)]
    return Listener(df=frame, years={"2024": frame[["c1"]]}, total=5, os=os)


def test_a_frame_has_all_its_columns(model):
    assert len(model.inspect("df").split("\n")) == 62
    assert model.inspect("df.c5*").count(" int64: 0 to 29") == 11
    assert model.inspect("years['2024']").endswith("1 column\n    'c1' int64: 0 to 29")


def test_a_list_has_more_of_its_items():
    assert Listener(x=[*range(500)]).inspect("x").endswith("98, 99, ...")


@pytest.mark.parametrize("name", ["df['Town [old]']", 'df["Town [old]"]', "df.town [old]"])
def test_one_column_has_more_of_its_values(model, name):
    assert model.inspect(name).endswith("'town 28', 'town 29'")


def test_a_very_wide_frame_stays_bounded():
    text = Listener(df=pd.DataFrame(np.zeros((1, 5000)))).inspect("df")
    assert len(text) < 13_000
    assert " more: " in text


def test_a_star_lists_variables_and_files(model):
    Path("totals.csv").touch()
    assert model.inspect("tot*") == "total: int 5\nFiles: totals.csv (0 B)"
    assert model.inspect("totals.csv") == "totals.csv: a file of 0 B"
    assert "sklearn" in model.inspect("*")


@pytest.mark.parametrize("name", ["pandas.merge", "pd.merge", "df.merge", "pd.DataFrame.merge()"])
def test_a_function_has_its_signature_docs_and_source_as_installed(model, name):
    text = model.inspect(name)
    first = text.partition("\n")[0]
    assert "how='inner'" in first
    assert first.endswith(f"# pandas {pd.__version__}")
    assert text.count("Merge DataFrame or named Series objects") == 1
    assert "def merge(" in text.partition("Source:")[2]
    assert len(text) < 12_000


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("np.add", "Add arguments element-wise"),
        ("np.linalg.norm", "def norm("),
        ("len", "Its source isn't available."),
        ("df.plot.bar", "def bar("),
        ("df['c1'].nlargest", "Return the largest"),
        ("df.shape", "dimensionality of the DataFrame"),
        ("wave.open", "def open(f, mode=None)"),
        ("json", "Members: JSONDecodeError"),
        ("df.c100", "df has no c100. Did you mean c10"),
        ("pd.read_cvs", f"pd has no read_cvs in pandas {pd.__version__}. Did you mean read_csv"),
        ("totl", "no variable, file or installed module totl. Did you mean total?"),
        ("zz*", "Nothing matches"),
        (" ", "name is empty"),
    ],
)
def test_what_is_found_and_what_is_not(model, name, said):
    assert said in model.inspect(name)


def test_nothing_of_the_users_is_run(model, monkeypatch):
    class Job:
        @property
        def result(self):
            """Takes an hour."""
            raise SystemExit

        __repr__ = result.fget

    def work(job=Job()):  # noqa: B008
        return {"password": "Zq7"}

    Path("train.py").write_text("open('ran', 'w')")
    monkeypatch.syspath_prepend(".")
    model.variables |= {"job": Job(), "work": work}
    assert "Takes an hour." in model.inspect("job.result")
    assert model.inspect("work").startswith("work(job=<Job>)")
    assert "Zq7" not in model.inspect("work")
    assert "importing it would run it" in model.inspect("train.fit")
    assert "To run code, use python" in model.inspect("os.mkdir('ran')")
    assert "no variable" in model.inspect("this")
    assert (os.path.exists("ran"), "this" in sys.modules) == (False, False)
