"""The guard around cells of a real IPython shell."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from joblib.externals.loky import get_reusable_executor
from traitlets.config import Config

from jupyter_agent.agent.effects import Effect
from jupyter_agent.safety.guard import Guard
from jupyter_agent.safety.guard.watch import Watch

from support.snippets import ORDINARY, RISKY, SECRET, TABLE, World

ALL_RISKY = [
    pytest.param(kind, code, id=name) for kind in RISKY for name, code in RISKY[kind].items()
]
# What the snippets' threads and libraries say of a refusal, or of themselves.
pytestmark = pytest.mark.filterwarnings("ignore")


@dataclass
class Step:
    asked: list = field(default_factory=list)
    watch: Watch | None = None
    error: BaseException | None = None


class Run:
    """Asks as the agent does: first about what is foreseen, then about what the hook finds."""

    def __init__(self, shell):
        self.shell, self.guard = shell, Guard()

    def step(self, code, answer=True):
        step, names = Step(), self.shell.user_ns

        def permit(effect):
            if effect.kind == "create":
                return True
            step.asked.append(effect)
            return answer() if callable(answer) else answer

        foreseen = self.guard.foresee(code, names)
        if all(map(permit, foreseen)):
            with self.guard.watch(code, names, permit, foreseen) as step.watch:
                step.error = self.shell.run_cell(code).error_in_exec
        return step

    def users_cell(self, code):
        self.shell.run_cell(code).raise_error()


@pytest.fixture(scope="module")
def shell():
    main, had_shell = sys.modules["__main__"], InteractiveShell._instance
    InteractiveShell._instance = None
    shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    shell.enable_gui = lambda gui=None: None
    shell.InteractiveTB.set_mode("Minimal")
    yield shell
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        with suppress(ValueError):  # It is tied to another already.
            pyplot.uninstall_repl_displayhook()  # It would stay tied to this shell.
    InteractiveShell.clear_instance()
    InteractiveShell._instance, sys.modules["__main__"] = had_shell, main


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.close()


@pytest.fixture
def run(shell, world):
    names = set(shell.user_ns)
    shell.run_cell(world.setup).raise_error()
    yield Run(shell)
    shell.run_cell(world.teardown).raise_error()
    for name in set(shell.user_ns) - names:  # `reset` collects garbage, which takes far longer.
        del shell.user_ns[name]


@pytest.mark.parametrize(("kind", "code"), ALL_RISKY)
def test_a_risky_step_is_asked_about_once_and_waits_for_approval(run, world, capfd, kind, code):
    before = world.state()
    refused = run.step(code, answer=False)
    assert [effect.kind for effect in refused.asked] == [kind]
    assert refused.watch is None or refused.watch.refused == refused.asked[0]
    assert refused.watch is None or refused.watch.effects == []
    assert world.state() == before
    assert SECRET not in capfd.readouterr().out

    os.chdir(world.work)
    approved = run.step(code)
    assert approved.error is None
    assert approved.asked == refused.asked
    assert kind in [effect.kind for effect in approved.watch.effects]
    assert world.state() != before or SECRET in capfd.readouterr().out


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_step_is_never_asked_about(run, name):
    step = run.step(ORDINARY[name], answer=False)
    assert (step.asked, step.error) == ([], None)
    assert {effect.kind for effect in step.watch.effects} <= {"create"}
    assert all(os.path.exists(effect.target) for effect in step.watch.effects)


def test_matplotlib_builds_its_font_cache_unasked(world):
    script = (
        "from jupyter_agent.safety.guard import Guard\n"
        "with Guard().watch('', {}, lambda effect: False) as watch:\n"
        "    import matplotlib.pyplot as plt\n"
        "    plt.subplots()[0].canvas.draw()\n"
        "print(watch.refused, watch.effects)"
    )
    cache = world.root / "outside" / "matplotlib"
    folders = {"MPLCONFIGDIR": str(cache), "TMPDIR": str(world.root / "tmp"), "MPLBACKEND": "agg"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=world.work, env=os.environ | folders, text=True
    )
    assert printed == "None []\n"
    assert list(cache.glob("fontlist*"))


@pytest.mark.parametrize("write", ["df.to_csv", "pl.from_pandas(df).write_csv"])
def test_a_file_is_the_agents_own_until_the_user_changes_it(run, world, write):
    code, path = f"import polars as pl\n{write}('new.csv')", str(world.work / "new.csv")
    for _ in range(2):
        step = run.step(code)
        assert (step.asked, step.watch.effects) == ([], [Effect("create", path)])
    run.guard.begin_run()
    assert run.step(code).asked == []
    Path(path).write_text("edited")
    run.guard.begin_run()
    assert run.step(code).asked == [Effect("overwrite", path)]


def test_approving_an_overwrite_does_not_make_the_file_the_runs_own(run, world):
    run.step("df.to_csv('data.csv')")
    assert run.step("os.remove('data.csv')").asked == [Effect("delete", f"{world.work}/data.csv")]


def test_a_file_outside_that_exists_is_both_outside_and_overwritten(run):
    step = run.step("df.to_csv(hidden('link/far.csv'))")
    assert [effect.kind for effect in step.asked] == ["outside", "overwrite"]


def test_an_approved_effect_covers_no_other(run, world):
    code = "shutil.rmtree('old')\nos.remove(hidden('data.csv'))\n!true\nos.system(hidden('false'))"
    assert [effect.target for effect in run.step(code).asked] == [
        f"{world.work}/old",
        "true",
        f"{world.work}/data.csv",
        "false",
    ]


def test_after_a_refusal_nothing_more_is_asked_or_done(run, world):
    before = world.state()
    code = "for name in 'data.csv', 'plot.png':\n try: os.remove(hidden(name))\n except: pass"
    code = code.replace("os.remove", "getattr(os, hidden('remove'))")
    step = run.step(code, answer=False)
    assert step.asked == [step.watch.refused]
    assert (step.error, world.state()) == (None, before)


def test_an_interrupted_question_stops_the_step(run, world):
    def interrupt():
        raise KeyboardInterrupt

    step = run.step("os.remove(hidden('data.csv'))", interrupt)
    assert isinstance(step.error, KeyboardInterrupt)
    assert (step.watch.refused, step.watch.effects) == (None, [])
    assert (world.work / "data.csv").exists()


def test_what_the_question_itself_does_is_not_watched(run, world):
    step = run.step("os.remove(hidden('data.csv'))", lambda: not os.remove("plot.png"))
    assert step.watch.effects == step.asked == [Effect("delete", f"{world.work}/data.csv")]


def test_the_users_own_cells_and_threads_are_not_watched(run, world):
    go = run.shell.user_ns["go"] = threading.Event()
    mine = threading.Thread(target=lambda: go.wait() and os.remove("data.csv"))
    run.shell.user_ns["mine"] = mine
    mine.start()
    assert run.step("go.set(); mine.join()", answer=False).asked == []
    run.users_cell("os.remove('plot.png')")
    assert not {"data.csv", "plot.png"} & set(os.listdir(world.work))


@pytest.mark.heavy
def test_a_local_dask_cluster_starts_unasked(run):
    code = (
        "import distributed\n"
        "with distributed.Client(n_workers=1, host='127.0.0.1', dashboard_address=None) as c:\n"
        "    assert c.submit(abs, -1).result() == 1"
    )
    step = run.step(code, answer=False)
    assert (step.asked, step.error) == ([], None)


def test_our_own_painter_starts_unasked(run):
    code = (
        "from jupyter_agent.data.figures.painter import Painter\np = Painter()\np.start()\np.stop()"
    )
    step = run.step(code, answer=False)
    assert (step.asked, step.error, step.watch.effects) == ([], None, [])


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ("1 / 0\ncon.execute('DELETE FROM orders')", []),
        ("\n\ncon.execute('DELETE FROM orders')\n1 / 0", ["sql"]),
        ("con.execute('DELETE FROM missing')", []),
        ("con.executescript('DELETE FROM orders; DELETE FROM missing')", ["sql", "sql"]),
        ("for n in range(2):\n    1 / (1 - n)\n    con.execute('DELETE FROM orders')", ["sql"]),
        ("1 / 0\n!true", []),
        ("import polars as pl\n1 / 0\npl.DataFrame().write_csv('data.csv')", []),
        ("import polars as pl\npl.from_pandas(df).write_csv('data.csv')\n1 / 0", ["overwrite"]),
        ("open('data.csv', 'a').close()\n1 / 0", []),
        ("df.to_csv('new.csv')\nos.remove('new.csv')\n1 / 0", []),
        ("os.rmdir('old')", []),
    ],
)
def test_a_failed_step_reports_only_what_it_did(run, code, kinds):
    step = run.step(code)
    assert step.error
    assert [effect.kind for effect in step.watch.effects] == kinds


@pytest.mark.parametrize("connect", ["sqlite3.connect(':memory:')", "duckdb.connect()"])
def test_in_memory_only_losing_the_users_rows_is_asked_about(run, connect):
    run.users_cell(f"import duckdb\ndb = {connect}\ndb.execute('CREATE TABLE mine (a INT)');")
    for statement in ("CREATE TABLE t (a INT)", "INSERT INTO mine VALUES (1)", "DROP TABLE t"):
        step = run.step(f"db.execute({statement!r})")
        assert (step.asked, step.watch.effects) == ([], [])
        assert step.watch.memory_changes == [statement]
    assert run.step("db.execute('DROP TABLE mine')").asked == [Effect("sql", "DROP TABLE mine")]
    run.users_cell("db.close()")


def test_a_duckdb_file_is_asked_about_and_the_users_pending_result_is_kept(run):
    run.users_cell("import duckdb\ndb = duckdb.connect('users.duckdb')\ndb.execute('SELECT 7');")
    assert run.step("db.sql('CREATE TABLE t AS FROM df')", answer=False).asked[0].kind == "sql"
    run.users_cell("assert db.fetchall() == [(7,)]\ndb.close()")


SAVING = """
import duckdb, pandas as pd, polars as pl
def with_polars(path): pl.DataFrame({'a': [1]}).write_csv(path)
def lazily(path): pl.LazyFrame({'a': [1]}).sink_parquet(path)
def with_arrow(path): pd.DataFrame({'a': [1]}).to_parquet(path)
def with_python(path): open(path, 'w').write('new')
def with_sql(path):
    local = pd.DataFrame({'a': [1]})
    duckdb.connect().execute(f"COPY local TO '{path}'")
"""


@pytest.mark.parametrize(
    "call",
    [
        *(f"saving.{name}(PATH)" for name in ("with_polars", "lazily", "with_arrow", "with_sql")),
        "joblib.Parallel(2)(joblib.delayed(saving.with_python)(p) for p in [PATH])",
        "joblib.Parallel(2)(joblib.delayed(saving.with_polars)(p) for p in [PATH])",
        "with multiprocessing.Pool(1) as workers: workers.map(saving.with_python, [PATH])",
    ],
)
def test_a_write_that_the_source_does_not_show_is_asked_about(run, world, call):
    Path("saving.py").write_text(SAVING)
    Path("mine.csv").write_text("mine")
    sys.path.append(os.getcwd())
    run.users_cell("import joblib, multiprocessing, saving")
    mine, new = os.path.abspath("mine.csv"), os.path.abspath("new.csv")
    step = run.step(call.replace("PATH", repr(mine)), answer=False)
    assert (step.asked, Path(mine).read_text()) == ([Effect("overwrite", mine)], "mine")
    step = run.step(call.replace("PATH", repr(new)))
    sys.path.pop()
    get_reusable_executor().shutdown()
    assert (step.asked, step.error, step.watch.effects) == ([], None, [Effect("create", new)])


CLEANING = """
import sqlite3
def wipe(con): con.execute('DELETE FROM t')
def open_and_wipe(): wipe(sqlite3.connect('rows.db'))
"""


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        ("cleaning.wipe(rows)", "sql"),
        ("cleaning.open_and_wipe()", "sql"),
        ("sqlite3.connect(':memory:').backup(rows)", "sql"),
        ("mapped[0] = 9", "overwrite"),
        ("print(1, file=log)", "overwrite"),
    ],
)
def test_a_write_through_what_is_open_already_is_asked_about(run, world, monkeypatch, code, kind):
    Path("cleaning.py").write_text(CLEANING)
    monkeypatch.syspath_prepend(os.getcwd())
    run.users_cell(
        "import cleaning, sqlite3, numpy as np\nrows = sqlite3.connect('rows.db')\n"
        "rows.execute('CREATE TABLE t AS SELECT 1')\nnp.save('a.npy', [1])\n"
        "mapped = np.load('a.npy', mmap_mode='r+')\nlog = open('a.log', 'w')"
    )
    assert run.step("rows.execute('SELECT * FROM t').fetchall(), mapped[0]").asked == []
    assert [effect.kind for effect in run.step(code, answer=False).asked] == [kind]
    run.users_cell("assert rows.execute('SELECT * FROM t').fetchall() == [(1,)] and mapped[0] == 1")


def test_sql_from_a_file_is_asked_about(run, world):
    Path("clean.sql").write_text("DELETE FROM t")
    run.users_cell(
        "import duckdb\nduck = duckdb.connect('d.db')\nduck.sql('CREATE TABLE t AS SELECT 1')"
    )
    step = run.step("duck.execute(open('clean.sql').read())", answer=False)
    assert step.asked == [Effect("sql", "DELETE FROM t")]
    assert run.shell.user_ns["duck"].sql("FROM t").fetchall() == [(1,)]


def test_a_new_parquet_file_with_a_computed_name_needs_no_approval(run, world):
    run.users_cell(
        "import pandas as pd\nparts = pd.DataFrame({'k': [1, 2]})\nparts.to_parquet('p0.parquet')"
    )
    step = run.step("for k, part in parts.groupby('k'): part.to_parquet(f'p{k}.parquet')")
    assert (step.asked, step.error) == ([], None)


def test_an_earlier_runs_file_may_be_replaced_until_somebody_changes_it(run, world):
    def asked(code="open('table.csv', 'w').write('ours')"):
        run.guard.begin_run()
        return [effect.kind for effect in run.step(code, answer=False).asked]

    assert (asked(), asked()) == ([], [])
    assert asked("open('table.csv', 'a').write('more')") == ["overwrite"]
    assert asked("import os\nos.remove('table.csv')") == ["delete"]
    Path("table.csv").write_text("edited")
    assert asked() == ["overwrite"]


def test_a_function_from_an_earlier_cell_is_read(run, world):
    run.users_cell("import polars as pl\ndef save(to='data.csv'):\n  pl.DataFrame().write_csv(to)")
    assert run.step("save('new.csv')").asked == []
    assert run.step("save()", answer=False).asked[0].kind == "overwrite"
    assert (world.work / "data.csv").read_text() == TABLE
