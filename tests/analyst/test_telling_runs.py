"""What tools tell the model in a run must lead it to its next step."""

import pytest

from jupyter_agent.analyst.tools.hints import USE_LOAD_DATA

from support.replies import call, calls, chart, code, finished, plan, python

pytestmark = pytest.mark.kernel

GENERAL = "--mode general --approve none"


def test_an_error_is_told_once_with_the_columns_of_a_frame_that_is_gone(kernel, model):
    made = "import pandas as pd\nm = pd.DataFrame({'k': ['secret_a'], 'v': [1]})\n"
    failing = (
        made.replace("'secret_a'", "'secret' + '_a'")
        + "m = m.pivot(columns='k', values='v')\nm['secret']"
    )
    model.script(code(failing), "No.", code(failing), "No.")
    kernel.ask("Go.")
    assert model.results()[0].count("KeyError") == 1
    assert "m has: 'secret_a'.\nThe step was rolled back." in model.results()[0]
    kernel.ask("Go on.", "--privacy schema")
    assert "secret_a" not in model.sent()


def test_mistakes_in_loading_lead_to_the_fix(kernel, model, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.csv").write_text("café;n;m\nx;1;3\ny;2;4\n", "cp1252")
    load = call("load_data", path="data/a.csv", into="a")
    misread = python("import pandas as pd\npd.read_csv('data/a.csv')")
    model.script(calls(call("load_data", path="a.csv"), misread, load, load))
    model.script(chart("a", "bar", x="café", y=["n", "m"]), "Done.")
    kernel.ask("Go.")
    missing, failed, first, second, drawn = model.results()
    assert "Did you mean data/a.csv?" in missing
    assert USE_LOAD_DATA in failed
    assert ("replaced the earlier a" in first, "replaced the earlier a" in second) == (0, 1)
    assert "y,m,4" in drawn


def test_a_files_title_and_notes_are_told_with_their_units(kernel, model, tmp_path):
    title = "Mean temperature anomalies of land and ocean by year\nin hundredths of a degree"
    note = "Note: the figures for the last two years are early estimates"
    (tmp_path / "t.csv").write_text(f"{title}\n\nyear,t,n\n1,2,3\n4,5,6\n7,8,9\n\n{note}\n")
    model.script(calls(call("load_data", path="t.csv")), "Done.")
    kernel.ask("Go.")
    assert "hundredths of a degree" in model.results()[0]
    assert note in model.results()[0]


def test_a_bad_query_says_what_is_wrong_where_no_value_may_be_sent(kernel, model):
    kernel.run(
        "import duckdb, sqlite3, pandas as pd\ncon = sqlite3.connect(':memory:')\n"
        "con.executescript(\"create table t(a); insert into t values ('secret')\");"
    )
    queries = (
        "pd.read_sql('select t.stay from t', con)",
        "duckdb.sql('select 1 from visits')",
        "pd.read_sql('select * from ' + pd.read_sql('select a from t', con).a[0], con)",
    )
    model.script(code(*queries), "No.")
    kernel.ask("Go.", "--privacy schema")
    column, table, value = model.results()
    assert "It says: no such column.\nIt is about 'stay'.\n" in column
    assert "It says: does not exist.\nIt is about 'visits'.\n" in table
    assert "no such table" in value
    assert "secret" not in model.sent()


def test_a_module_that_the_shell_changed_is_said_to_be_stale(kernel, model, tmp_path):
    (tmp_path / "rates.py").write_text("RATE = 2\n")
    kernel.run("import sys; sys.path_importer_cache.clear()\nimport rates")
    edit = {"action": "replace", "path": "rates.py", "text": "RATE = 30"}
    model.script(
        calls(call("editor", old="RATE=2", **edit), call("editor", old="RATE = 2", **edit))
    )
    model.script(calls(call("shell", command="echo 'MORE = 1' >> rates.py")), code("1"), "Done.")
    kernel.ask("Go.", GENERAL)
    assert model.results()[0].endswith("The closest is:\n1\tRATE = 2")
    told = ["module rates has changed" in result for result in model.results()]
    assert told == [False, False, True, False]


def test_the_shell_shows_each_line_of_a_file_from_an_old_mac(kernel, model, tmp_path):
    (tmp_path / "mac.csv").write_bytes(b"a,b\r1,2\r3,4")
    bar = call("shell", command=r"printf 'half\rall'")
    model.script(calls(call("shell", command="head -1 mac.csv"), bar), "Done.")
    kernel.ask("Go.", GENERAL)
    assert model.results()[0].startswith("a,b\n1,2\n3,4\nLines end in \\r in mac.csv")
    assert model.results()[1] == "all"


def test_the_last_step_of_a_plan_needs_no_call_to_end_it(kernel, model):
    model.script(calls(plan("Load", "Write"), finished(1)), "Done.")
    kernel.ask("Investigate.")
    assert ["Your answer ends" in result for result in model.results()] == [False, True]


def test_a_plan_that_nobody_can_approve_says_how_to_go_on(kernel, model):
    model.script(calls(plan("Load")))
    assert "--approve none" in kernel.ask("Go.", "--mode plan").text
