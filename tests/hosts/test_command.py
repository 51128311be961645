"""`jupyter agent`, as a process."""

import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from jupyter_agent.hosts.cli import main

from support import ROOT
from support.kernel import text_of, wait_until
from support.replies import Reply, call, calls, code, error

COMMAND = [sys.executable, "-m", "jupyter", "agent"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,4\n")
    monkeypatch.chdir(tmp_path)


def agent(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def write(path, *sources):
    nbformat.write(new_notebook(cells=[*map(new_code_cell, sources)]), path)


def read(path):
    nbformat.validate(json.loads(Path(path).read_text("utf-8")))
    return nbformat.read(path, 4).cells


def test_ask_prints_the_answer_and_saves_a_notebook_that_runs_again(model):
    model.script(
        code("import os; os.system('echo noise')\nint(df.units.sum())"), "Seven \x1b[2Junits."
    )
    Path("deep").mkdir()
    flags = "--data", "sales.csv", "--approve", "none"
    done = agent("ask", "How many units?", *flags, "-o", "deep/out.ipynb")
    assert (done.returncode, done.stdout) == (0, "Seven units.\n")
    assert "df.units.sum()" in done.stderr
    cells = read("deep/out.ipynb")
    assert [cell.cell_type for cell in cells] == ["code"] * 4 + ["markdown"]
    assert text_of(cells[3].outputs).endswith("7\n")

    again = agent("run", "deep/out.ipynb", "-o", "again.ipynb")
    assert (again.returncode, len(model.requests)) == (0, 2)
    assert [cell.source for cell in read("again.ipynb")] == [cell.source for cell in cells]


def test_a_pattern_is_found_again_from_the_saved_notebooks_folder(model, monkeypatch):
    Path("data [old]").mkdir()
    monkeypatch.chdir("data [old]")
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("city;units\nOslo;1,5\n")
    model.script("Three.")
    done = agent("ask", "How many?", "--data", "*.csv", "-o", "../out.ipynb")
    assert done.returncode == 0, done.stderr
    assert "as df: 2 rows, 3 columns; 2 files" in done.stderr


def test_the_example_notebook_runs(model):
    model.script(calls(call("load_data", path="sales.csv", into="df")), code("print(len(df))"))
    model.script("One.", "Two.", "Three.", "Four.")
    done = agent("run", ROOT / "examples/quickstart.ipynb", "-o", "demo.ipynb")
    assert (done.returncode, done.stdout) == (0, "One.\nTwo.\nThree.\nFour.\n")
    assert "90\n" in [text_of(cell.get("outputs", ())) for cell in read("demo.ipynb")]


def test_run_works_in_the_notebooks_folder_and_keeps_what_was_done_before_a_failure(model):
    Path("deep").mkdir()
    Path("deep/here.txt").write_text("found")
    write("deep/in.ipynb", "%%agent\nOne.", "%%agent\nTwo.", "print('never')")
    model.script(code("print(open('here.txt').read())"), "Found.", error(401, "No."))
    done = agent("run", "deep/in.ipynb")
    assert done.returncode == 1
    assert "wants an API key" in done.stderr
    assert "Traceback" not in done.stderr
    _, step, _, failed, last = read("deep/in.ipynb")
    assert text_of(step.outputs) == "found\n"
    assert (failed.metadata, last.outputs) == ({}, [])


def test_ctrl_c_stops_the_run_and_saves_its_steps(model):
    model.script(code("kept = 1"), Reply("Hmm", hold=threading.Event()))
    with subprocess.Popen(
        [*COMMAND, "ask", "Go.", "-o", "out.ipynb"], stderr=subprocess.PIPE, text=True
    ) as process:
        wait_until(model.waiting.is_set)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 1
    assert read("out.ipynb")[-1].source == "kept = 1"


def test_a_loop_is_a_failure_because_nobody_can_be_asked(model):
    model.otherwise = code("1")
    done = agent("ask", "Go.")
    assert (done.returncode, done.stdout, len(model.requests)) == (1, "", 3)
    assert "same call 3 times" in done.stderr


def test_a_kernel_that_dies_is_reported(model):
    model.script(code("import os; os._exit(1)"))
    done = agent("ask", "Go.")
    assert done.returncode == 1
    assert done.stderr.endswith("The kernel died, perhaps for lack of memory.\n")


def test_an_old_notebook_gets_cell_ids(model):
    old = new_notebook(cells=[new_markdown_cell("Hi."), new_code_cell("%%agent\nGo.")])
    old.nbformat_minor = 2
    for cell in old.cells:
        del cell["id"]
    Path("old.ipynb").write_text(json.dumps(old))
    model.script("Done.")
    assert agent("run", "old.ipynb").returncode == 0
    prompt = read("old.ipynb")[1]
    assert prompt.metadata.jupyter_agent.cell == prompt.id


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ask", " "], "The request is empty"),
        (["ask", "Go.", "--data", "sale.csv"], "Did you mean sales.csv?"),
        (["ask", "Go.", "--max-steps", "0"], "--max-steps can't be 0"),
        (["ask", "Go.", "-o", "no/such.ipynb"], "There is no folder no"),
        (["ask", "Go.", "--data", "sales.csv", "-o", "sales.csv"], "is no notebook"),
        (["run", "missing.ipynb"], "can't be read"),
        (["run", "sales.csv"], "is not a valid notebook"),
    ],
)
def test_a_wrong_call_has_status_2(model, capsys, arguments, message):
    assert main(arguments) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, model.requests) == ("", [])


def test_doctor_lists_the_models_and_tries_a_tool_call(model, capsys):
    model.pages["/v1/models"] = {"data": [{"id": "scripted"}, {"id": "other"}]}
    model.script(code("print(6 * 7)"))
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert "offers: other, scripted" in printed
    assert "scripted made a tool call" in printed
    assert "The JupyterLab extension is installed" in printed


def test_doctor_names_a_refused_key_and_a_clashing_package(model, capsys, tmp_path, monkeypatch):
    (tmp_path / "jupyter_agent-1.0.dist-info").mkdir()
    (tmp_path / "jupyter_agent-1.0.dist-info/METADATA").write_text(
        "Name: jupyter-agent\nVersion: 1.0"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "wrong-key")
    model.pages["/v1/models"] = model.otherwise = error(401, "No.")
    assert main(["doctor"]) == 1
    printed = capsys.readouterr().out
    assert "FAIL  jupyter-agent, another project" in printed
    assert "refused the API key" in printed


def test_doctor_passes_a_key_that_may_not_list_the_models(model, capsys):
    model.pages["/v1/models"] = error(403, "Missing scopes: api.model.read.")
    model.script(code("print(6 * 7)"))
    assert main(["doctor"]) == 0
    assert "scripted made a tool call" in capsys.readouterr().out


def test_doctor_downloads_nothing(capsys):
    assert main(["doctor"]) == 0
    assert "The first prompt will download" in capsys.readouterr().out
