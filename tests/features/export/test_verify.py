"""`--verify`, with real kernels. A notebook holds many cases, as a kernel starts slowly."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import nbformat
import psutil
import pytest
from nbformat.v4 import new_notebook, new_output

from jupyter_agent.features.export import fresh_kernel
from jupyter_agent.features.export.exporting import export_notebook
from jupyter_agent.hosts.cli import main

from support.exports import exported, ran
from support.kernel import wait_until


def outcomes(report):
    return {one.cell_id: (one.status, *one.causes[:1]) for one in report.verdicts}


def assert_all_same(report):
    assert report.ok, str(report)
    assert {one.status for one in report.verdicts} == {"same"}


def contents(folder):
    files = (path for path in folder.rglob("*") if path.name not in ("in.ipynb", "out.ipynb"))
    return {p: p.is_file() and (p.read_bytes(), p.stat().st_mtime_ns) for p in files}


def test_faults_fail_with_their_causes_and_fixed_versions_pass(tmp_path, capsys):
    data = tmp_path / "n.txt"
    data.write_text("3")
    error = new_output("error", ename="KeyError", evalue="'k'", traceback=[])
    common = [
        ran("text = open('n.txt').read()", id="read"),
        ran("print(text)", "3", id="file"),
        ran("{}['k']", "", error, id="expected", metadata={"tags": ["raises-exception"]}),
        ran("print(object(), 0.1 + 0.2)", "<object object at 0x7f0000000001> 0.3", id="noise"),
        ran("import sys\nprint(sys.modules['jupyter_agent'])", "None", id="without"),
    ]
    draw = "import random\n{}print(random.random())"
    fixed = [
        ran(draw.format("random.seed(1)\n"), "0.13436424411240122", id="draw"),
        ran("rate = 2\nprint(rate * 2)", "4", id="hidden"),
    ]
    report, first = exported(tmp_path, [*common, *fixed], verify=True)
    assert_all_same(report)
    record = nbformat.read(first, 4).metadata.jupyter_agent.export
    assert (record.verified, record.versions_of) == (True, "kernel")
    assert [one.path for one in record.files] == ["n.txt"]

    notebook = nbformat.read(first, 4)
    notebook.cells[5].source = draw.format("")
    notebook.cells[6].source = "doubled = rate * 2"
    notebook.cells += [
        ran("print(doubled)", "4", id="after"),
        ran("import time\nprint(time.time())", "1700000000.25", id="clock"),
        ran("input()", id="typing"),
        ran("import os\nos._exit(1)", id="dies"),
        ran("1", id="never"),
    ]
    data.write_text("4")
    nbformat.write(notebook, first)
    assert main(["export", str(first), "-o", str(tmp_path / "again.ipynb"), "--verify"]) == 1
    printed = capsys.readouterr()
    assert "Running cell 2 (2 of 12)" in printed.err
    assert "(file): different\n    --- saved\n    +++ now\n    -3\n    +4\n" in printed.out
    for words in (
        "a changed file: n.txt no longer has the checksum",
        "no seed: cell 6",
        "a variable from a deleted cell: no cell above makes rate",
        "it needs cell 7, which failed",
        "the clock: cell 10",
        "it waits for someone to type",
        "(never): not run",
        "Not verified: 4 same, 3 different, 4 failed, 1 not run.",
    ):
        assert words in printed.out
    assert "did **not** repeat" in nbformat.read(tmp_path / "again.ipynb", 4).cells[-1].source


@pytest.mark.parametrize("use_links", [True, False], ids=["links", "copies, as on Windows"])
def test_no_write_reaches_the_users_files_and_each_can_be_read_back(
    tmp_path, monkeypatch, use_links
):
    monkeypatch.setattr(fresh_kernel, "USE_LINKS", use_links)
    folder, other = tmp_path / "work", tmp_path / "other"
    for place in (folder / "deep/er", folder / "junk", other / "junk"):
        place.mkdir(parents=True)
        (place / "old.txt").write_text("old")
    for place in (folder, other):
        for name in ("a.txt", "b.csv", "c.parquet", "d.csv", "e.txt", "f.txt", "g.csv"):
            (place / name).write_text("old")
        with closing(sqlite3.connect(place / "h.db")) as database:
            database.executescript("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    (folder / "link").symlink_to(other / "junk")
    (folder / "link.txt").symlink_to("deep/er/old.txt")
    cells = [
        ran("import os, glob, shutil, sqlite3, tempfile, duckdb\nfrom pathlib import Path"),
        ran("import polars as pl, pandas as pd, pyarrow as pa, pyarrow.parquet as pq"),
        ran(
            "print(os.getcwd(), glob.glob('*.csv'))",
            f"{folder} {[p.name for p in folder.glob('*.csv')]}",
        ),
        ran("print(sorted(map(str, Path().rglob('er/*'))))", "['deep/er/old.txt']"),
        ran("print(sorted(os.listdir('..')))", "['other', 'work']"),
        ran("print(pl.read_csv('../other/b.csv').columns)", "['old']"),
        ran("Path('link.txt').write_text('new')\nprint(open('deep/er/old.txt').read())", "new"),
        ran(
            f"open('link/old.txt', 'a').write('er')\nprint(open('{other}/junk/old.txt').read())",
            "older",
        ),
        ran("with tempfile.TemporaryDirectory() as name:\n    Path(name, 'x').touch()"),
    ]
    for at in ("", f"{other}/"):
        cells += [
            ran(
                f"print('er', file=open('{at}a.txt', 'a'))\nprint(open('{at}a.txt').read())",
                "older",
            ),
            ran(
                f"pd.Series([1]).to_csv('{at}new.csv')\nprint(len(pd.read_csv('{at}new.csv')))", "1"
            ),
            ran(
                f"p = Path('{at}b.csv')\n"
                "pl.DataFrame([[5]]).write_csv(p)\nprint(pl.read_csv(p).item())",
                "5",
            ),
            ran(
                f"p = '{at}c.parquet'\n"
                "pq.write_table(pa.table({'n': [6]}), p)\nprint(pd.read_parquet(p).n[0])",
                "6",
            ),
            ran("pd.DataFrame({'n': [7]}).to_parquet(p)\nprint(pq.read_table(p)['n'][0])", "7"),
            ran(
                f"duckdb.execute(\"COPY (SELECT 8) TO '{at}d.csv'\")\n"
                f"print(open('{at}d.csv').read())",
                "8\n8",
            ),
            ran(
                f"os.replace('{at}e.txt', '{at}f.txt')\nprint(os.path.exists('{at}e.txt'))", "False"
            ),
            ran(
                f"shutil.rmtree('{at}junk')\nos.makedirs('{at}junk/new')\n"
                f"print(os.listdir('{at}junk'))",
                "['new']",
            ),
            ran(f"shutil.copy('{at}a.txt', '{at}junk')\nos.remove('{at}g.csv')"),
            ran(f"print(len(glob.glob('{at}*.csv')), os.path.exists('{at}g.csv'))", "3 False"),
            ran(
                f"db = sqlite3.connect('{at}h.db')\n"
                "db.execute('INSERT INTO t VALUES (2)')\ndb.commit()"
            ),
            ran("print(db.execute('SELECT sum(n) FROM t').fetchone())", "(3,)"),
        ]
    cells += [
        ran(
            "open('../other/a.txt', 'w').write('up')\nprint(Path('../other/a.txt').read_text())",
            "up",
        ),
        ran("%%writefile b.csv\nmagic", "Overwriting b.csv"),
        ran("!cat b.csv", "magic"),
    ]
    before = contents(tmp_path)
    report, _ = exported(folder, cells, verify=True)
    assert contents(tmp_path) == before
    assert_all_same(report)


def test_a_risky_effect_is_repeated_only_if_approved(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        cells = [
            ran("import socket, subprocess, sys"),
            ran(f"socket.create_connection({server.getsockname()}).close()", id="connects"),
            ran(
                "print(subprocess.check_output([sys.executable, '-c', 'print(1)']))",
                r"b'1\n'",
                id="runs",
            ),
            ran("!touch made", id="shell"),
            ran("%pip install --no-index nothing", id="installs"),
            ran("engine = None\nif engine: engine.execute('DROP TABLE sales')", id="drops"),
        ]
        unasked, _ = exported(tmp_path, cells, verify=True)
        assert [one.status for one in unasked.verdicts] == ["same", *["not run"] * 5]
        assert "nobody could be asked" in unasked.verdicts[1].detail
        with pytest.raises(BlockingIOError):
            server.accept()

        questions = []

        def confirm(question):
            questions.append(question)
            return "pip" not in question and "DROP" not in question

        with ThreadPoolExecutor(1) as worker:  # As the server calls it.
            asked, _ = worker.submit(
                exported, tmp_path, None, verify=True, confirm=confirm
            ).result()
        server.accept()[0].close()
    assert [one.status for one in asked.verdicts] == [*["same"] * 4, *["not run"] * 2], str(asked)
    assert len(questions) == 5
    assert not (tmp_path / "made").exists()


def test_the_whole_notebook_is_exported_if_pruning_changed_a_result(tmp_path):
    # Reading the cells can't tell that this module changes how decimals are rounded.
    (tmp_path / "house.py").write_text(
        "import decimal\ndef style():\n    decimal.getcontext().prec = 2"
    )
    last = ran("from decimal import Decimal\nprint(Decimal(1) / 3)", "0.33", id="last")
    cells = [ran("import house"), ran("house.style()"), last]
    report, path = exported(tmp_path, cells, verify=True, keep=["last"])
    assert_all_same(report)
    assert "the whole notebook was exported" in str(report)
    assert len(nbformat.read(path, 4).cells) == 4


def test_charts_that_we_displayed_are_compared_and_a_kernel_can_verify(kernel, tmp_path):
    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,4\n")
    sources = [
        "import altair as alt, pandas as pd\ndf = pd.read_csv('sales.csv')\ndf",
        "alt.Chart(df).mark_bar().encode(x='city', y='units')",
        "alt.Chart(df).mark_bar().encode(y='sum(units)')",
        "df.plot.bar();",
    ]
    cells = [kernel.add(source) for source in sources]
    assert all(kernel.run(cell).ok for cell in cells)
    nbformat.write(new_notebook(cells=cells), tmp_path / "in.ipynb")
    inside = kernel.execute(
        "from pathlib import Path\n"
        "from jupyter_agent.features.export.exporting import export_notebook\n"
        "print(export_notebook(Path('in.ipynb'), Path('out.html'), folder=Path(), verify=True))"
    )
    assert "Verified: 4 same." in inside.text, inside.text
    assert (tmp_path / "out.html").read_text().count('<figure data-library="vega">') == 2

    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,5\n")
    report, _ = exported(tmp_path, None, verify=True)
    cause = "a changed file: sales.csv was modified after the notebook was saved"
    assert [*outcomes(report).values()] == [("different", cause)] * 4
    assert "units was 4, and now is 5" in report.verdicts[1].detail


def test_the_kernel_needs_no_port_and_a_lost_message_is_not_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(fresh_kernel, "_PROGRESS_SECONDS", 0.02)
    lose_idle = """
import asyncio
kernel = get_ipython().kernel
publish = kernel._publish_status
def lose(status, *arguments, **options):
    if status == "idle":
        kernel._publish_status = publish
    else:
        publish(status, *arguments, **options)
await asyncio.sleep(0.1)  # The later requests must not end a cell that is still running.
kernel._publish_status = lose
print(kernel.parent.transport)
"""
    report, _ = exported(tmp_path, [ran(lose_idle, "ipc")], verify=True)
    assert_all_same(report)


def test_an_interrupt_ends_the_kernel_and_writes_nothing(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    cells = [ran("open('began', 'w')\nwhile True:\n    try: pass\n    except BaseException: pass")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "in.ipynb")
    command = [
        sys.executable,
        "-m",
        "jupyter_agent",
        "export",
        "in.ipynb",
        "-o",
        "o.py",
        "--verify",
    ]
    environment = os.environ | {"TMPDIR": str(scratch)}
    # Tests that a script starts in the background inherit a SIGINT that is ignored.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=tmp_path, env=environment, preexec_fn=heeding) as process:
        wait_until(lambda: [*scratch.glob(f"*/root{tmp_path}/began")])
        (child,) = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
    assert (process.returncode, child.is_running()) == (1, False)
    assert sorted(os.listdir(tmp_path)) + os.listdir(scratch) == ["in.ipynb", "scratch"]


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
def test_a_write_that_nothing_foresaw_is_refused_by_the_system(tmp_path):
    import ctypes

    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 2:
        pytest.skip("This Linux has no Landlock")
    (tmp_path / "a.txt").write_text("old")
    cells = [ran("import ctypes\nprint(ctypes.CDLL(None).creat(b'a.txt', 0o644))", "-1")]
    report = export_notebook(
        new_notebook(cells=cells), tmp_path / "o.py", folder=tmp_path, verify=True
    )
    assert (report.ok, (tmp_path / "a.txt").read_text()) == (True, "old")
