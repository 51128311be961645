"""Which news the model gets: what comes first, what is left out, and what is said only once."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jupyter_agent import AgentError, add_data, add_software
from jupyter_agent.data.variable_news import VARIABLES_BUDGET

from support.briefings import Listener
from support.replies import Reply, call, code


@pytest.fixture(autouse=True)
def _no_files_or_notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for add in (add_data, add_software):
        for name in add():
            add(name, None)


def wide(columns=2000, prefix="sensor"):
    return pd.DataFrame(np.eye(2, columns), columns=[f"{prefix}_{n}" for n in range(columns)])


def test_a_step_brings_news_of_the_changed_columns_only():
    model = Listener(df=pd.DataFrame({"a": [1, None], "b": [3, 4], "c": [5, 6], "d": [7, 8]}))
    model.request()
    assert model.step("df.a.sum()") == ""
    assert model.step("df.loc[1, 'a'] = 2; df['e'] = 0; del df['c']").split("\n") == [
        "New or changed variables:",
        "df: DataFrame, 2 rows x 4 columns",
        "  gone: 'c'",
        "  'a' float64: 1, 2",
        "  'e' int64: 0",
        "  the others as before",
    ]
    assert model.step("df = df[['e']].add_prefix('n')").endswith("1 column\n  'ne' int64: 0")
    assert model.request() == ""


def test_a_change_through_another_name_is_noticed():
    frame = pd.DataFrame({"a": [1]})
    model = Listener(df=frame, frames=[frame])
    model.request()
    assert "'a' int64: 5" in model.step("frames[0]['a'] = 5")


@pytest.mark.parametrize(
    ("label", "prompt"),
    [
        ("body_mass_g", "Plot the body mass."),
        ("Unit Price ($)", "What are the unit prices?"),
        ("OrderDate", "Sort by order date"),
        ("体重", "体重の平均は?"),
        ("sensor_9999", "Is SENSOR_9999 broken?"),
    ],
)
def test_the_columns_that_a_request_names_come_first_and_once(label, prompt):
    model = Listener(df=wide().assign(**{label: 7}))
    news = model.request(prompt)
    assert f"  {label!r} int64: 7" in news
    assert "more: 'sensor_3' to " in news
    assert model.request("And now?") == ""
    assert model.step("df['sensor_1500'].sum()").split("\n")[2:] == [
        "  'sensor_1500' float64: 0",
        "  described only now; the others as before",
    ]


def test_a_crowd_stays_in_its_budget_and_the_named_all_get_room():
    crowd = {f"frame_{n}": wide(30) for n in range(100)}
    named = {name: wide(prefix=name * 20) for name in ("a1", "b1", "c1")}
    model = Listener(**named, limit=5, **crowd)
    news = model.request("Compare a1, b1 and c1 with the limit.").partition("Variables:")[2]
    assert len(news) <= VARIABLES_BUDGET
    for name in named:
        assert f"{name}: DataFrame, 2 rows x 2,000 columns\n  '{name * 20}_0' float64" in news
    assert "limit: int 5" in news
    assert "frame_3:" not in news
    assert model.request("Go on.") == ""
    assert "frame_3: DataFrame" in model.request("And frame_3?")


def test_a_frame_that_was_cut_short_is_not_sent_bit_by_bit():
    model = Listener(df=wide(30, "long" * 40))
    assert " more: " in model.request()
    assert model.step("len(df)") == ""


def test_data_files_are_listed_and_then_only_their_changes():
    for name in ("sales.csv", "data/raw/2024.parquet", "private/diary.csv", "credentials.json"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(b"x" * 2000)
    Path("script.py").touch()
    Path("broken.csv").symlink_to("nowhere")
    model = Listener()
    assert model.request().endswith("\n\nFiles: data/raw/2024.parquet (2 kB), sales.csv (2 kB)")
    assert model.step("open('sales.csv', 'w').close()") == ""
    news = model.step("import os; os.rename('sales.csv', 'old.csv'); del os")
    assert news == "More files: old.csv (0 B)\nFiles that are gone: sales.csv"


def test_among_many_files_those_that_a_request_names_come_first():
    for number in range(300):
        Path(f"day_{number}.csv").touch()
    model = Listener()
    news = model.request("Open day_250.")
    assert "Files: day_250.csv (0 B), " in news
    assert len(news) < 700
    assert model.request("And day_99.csv?") == "More files: day_99.csv (0 B)"
    assert model.request("Thanks.") == ""


def test_libraries_are_found_without_importing_them(tmp_path, monkeypatch):
    model = Listener()
    assert model.request().startswith(f"Installed: pandas {pd.__version__[:3]}, scipy, sklearn")
    (tmp_path / "lifelines.py").write_text("raise SystemExit")
    (tmp_path / "prophet").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    assert model.request() == "Also installed: lifelines"
    assert model.request() == ""


def test_notes_are_listed_changed_and_removed():
    Path("sales.txt").touch()
    model = Listener()
    assert "notes" not in model.request()
    add_data(Path("sales.txt"), "Amounts are in cents.")
    add_software("samtools", "Reads BAM files.")
    assert add_data() == {"sales.txt": "Amounts are in cents."}
    assert add_software() == {"samtools": "Reads BAM files."}
    assert model.request().split("\n") == [
        "The user's notes:",
        "- data sales.txt: Amounts are in cents.",
        "- software samtools: Reads BAM files.",
    ]
    add_data("sales.txt", "In euros.")
    add_software("samtools", None)
    assert model.request().split("\n")[1:] == [
        "- data sales.txt: In euros.",
        "Notes that the user removed: software samtools",
    ]
    assert (model.request(), add_software()) == ("", {})


def test_notes_that_do_not_fit_are_named_and_can_be_inspected():
    for name in ("alpha", "beta", "gamma"):
        add_software(name, f"{name} " * 300)
    model = Listener()
    news = model.request("Use gamma.")
    assert "- software gamma: gamma" in news
    assert "inspect gives those on: alpha, beta" in news
    assert model.inspect("beta").startswith("beta beta")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("a.csv",), "needs a description.*pass None"),
        (("a.csv", " "), "needs a description"),
        ((pd.DataFrame(), "Sales."), "needs a path as text"),
        (("a.csv", None), "no note on a.csv to remove. There are none"),
        (("a.csv", "x" * 2001), "the limit is 2,000"),
    ],
)
def test_a_bad_note_is_refused(arguments, message):
    with pytest.raises(AgentError, match=message):
        add_data(*arguments)
    assert add_data() == {}


def test_a_note_on_a_file_that_is_not_there_warns(recwarn):
    add_data("s3://bucket/sales", "Remote.")
    assert not recwarn
    with pytest.warns(UserWarning, match="There is no slaes.csv"):
        add_data("slaes.csv", "Sales.")


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://a_long_name_of_a_user_of_ours:Zq7@db.example/sales",
        "postgresql://me:a@b/Zq7@db.example/sales",
        "host=db password=Zq7 user=me",
        "DRIVER={x};UID=me;PWD={a;Zq7}",
        'connect(password="a b!Zq7")',
        "{'passwd': 'Zq7'}",
    ],
)
def test_a_password_in_a_cell_or_a_variable_is_masked(text):
    model = Listener(source=text, nested=[{"key": "Zq7"}, text])
    model.cells = [{"id": "1", "cell_type": "code", "source": text, "output": text}]
    news = model.request()
    assert "Zq7" not in news
    assert "***" in news.partition("[output]")[2]


def test_describing_imports_no_library_that_the_user_has_not():
    program = (
        "import sys; from jupyter_agent.analyst.briefing import Briefer\n"
        "Briefer().brief({}, {'n': 1, 'o': object()}, [], 'hi', 1, [])\n"
        "print({'numpy', 'pandas', 'narwhals', 'sqlalchemy', 'duckdb'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.kernel
def test_in_a_kernel_the_model_reads_notes_inspects_and_sees_no_password(kernel, model):
    kernel.run(
        "import pandas, jupyter_agent, sqlite3\n"
        "jupyter_agent.add_software('abacus', 'Counts beads.')\n"
        "url = 'postgresql://me:Zq7-secret@db/sales'\n"
        "def double(n=1):\n    return 2 * n\n"
        "con = sqlite3.connect(':memory:')"
    )
    model.script(
        Reply(calls=[call("inspect", name="double")]),
        code("print(url.split(':')[2])\ncon.execute('CREATE TABLE t (a INT)');"),
        "Done.",
    )
    kernel.ask("Look around.")
    kernel.execute("jupyter_agent.add_software('abacus', None)")
    source, printed = model.results()
    assert "software abacus: Counts beads." in model.sent(0)
    assert source == "double(n=1)\n\nSource:\ndef double(n=1):\n    return 2 * n"
    assert printed.startswith("***@db/sales")
    assert printed.endswith("con: sqlite3 connection, 1 table\n  t (table): a INT")
    assert "Zq7" not in json.dumps(model.requests)
    assert len(kernel.sources("step")) == 1
