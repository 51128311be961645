"""What a run says of its input tables, and what it keeps of them."""

import json

import pandas as pd
import polars as pl
import pytest

from jupyter_agent.notebook.inputs import Inputs

JANUARY = {"city": ["Oslo", "Lima", "Oslo"], "units": [1, 2, 3], "note": ["a", "b", "c"]}


def run(source, table, earlier=None):
    inputs, variables = Inputs(earlier or {}), {"read": lambda: table}
    exec(source, variables)
    return inputs.after_cell(source, variables), json.loads(json.dumps(inputs.profiles))


@pytest.mark.parametrize("library", [pd, pl])
def test_rows_columns_types_and_categories(library):
    lines, january = run("df = read()", library.DataFrame(JANUARY))
    assert (lines, "Oslo" in str(january)) == ([], False)
    assert run("df = read()", library.DataFrame(JANUARY), january)[0] == []
    february = library.DataFrame({"city": ["Oslo", "Pune"], "units": ["1", "n/a"], "tax": [1, 2]})
    assert run("df = read()", february, january)[0] == [
        "Input df changed: 2 rows, was 3.",
        "Input df changed: new columns 'tax'.",
        "Input df changed: missing columns 'note'.",
        "Input df changed: column 'units' has the type String, was Int64.",
        "Input df changed: column 'city' has new categories 'Pune'.",
        "Input df changed: column 'city' lacks 1 of its 2 earlier values.",
    ]


def test_what_is_made_from_an_input_is_none():
    source = "if True:\n    df = read()\ngroups = df.groupby('city')\ntotals = groups.sum()"
    assert list(run(source, pd.DataFrame(JANUARY))[1]) == ["df"]


def test_a_category_in_the_last_row_is_found_and_ids_are_none():
    table = pd.DataFrame({"city": ["Oslo"] * 5000, "id": [f"n{n}" for n in range(5000)]})
    earlier = run("df = read()", table)[1]
    table.loc[4999] = ["Pune", "new"]
    assert run("df = read()", table, earlier)[0] == [
        "Input df changed: column 'city' has new categories 'Pune'."
    ]


def test_secrets_are_neither_kept_nor_said():
    key = "sk-proj-" + "aB3dE5fG7h" * 4
    earlier = run("df = read()", pd.DataFrame({"password": ["hunter2!x"], "note": ["a"]}))[1]
    assert list(earlier["df"]["categories"]) == ["note"]
    now = pd.DataFrame({"password": ["other2!xy"], "note": [key]})
    assert "***" in (said := str(run("df = read()", now, earlier)[0]))
    assert key not in said
    assert "other2" not in said


@pytest.mark.parametrize("junk", [None, [], {"rows": "3"}, {"rows": 1, "width": 1, "columns": 7}])
def test_an_odd_record_or_table_does_no_harm(junk):
    assert run("df = read()", pd.DataFrame({"a": [[1], [2]]}), {"df": junk})[0] == []
    assert run("df = read()", pd.DataFrame([[1, 2]], columns=["a", "a"]), {"df": junk})[0] == []
