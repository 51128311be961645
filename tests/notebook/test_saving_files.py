"""The commands replace only what they wrote, and lose nothing that is saved meanwhile."""

import subprocess
import sys
import threading

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from jupyter_agent.hosts.cli import main

from support.exports import ran
from support.kernel import text_of, users_environment, wait_until
from support.replies import Reply, code, error

pytestmark = pytest.mark.kernel


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*cells, name="in.ipynb"):
    cells = [new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    nbformat.write(new_notebook(cells=cells), name)


def sources(name="in.ipynb"):
    return [cell.source for cell in nbformat.read(name, 4).cells]


def start(*arguments):
    command = [sys.executable, "-m", "jupyter_agent", *arguments]
    return subprocess.Popen(command, env=users_environment(), stderr=subprocess.PIPE, text=True)


def test_edits_that_are_saved_meanwhile_stay_and_a_second_run_waits(model):
    write("a = 1", "gone = 2", "%%agent\nFirst.", "%%agent\nSecond.")
    stale = nbformat.read("in.ipynb", 4)
    model.script(code("b = 2"), "One.", Reply("Two.", hold=(release := threading.Event())))
    with start("run", "in.ipynb") as first:
        wait_until(model.waiting.is_set)
        assert "One." in sources()
        stale.cells[0].source = "a = 5"
        stale.cells[1] = new_markdown_cell("My note.")
        nbformat.write(stale, "in.ipynb")
        with start("run", "in.ipynb") as second:
            assert "Waiting" in second.stderr.readline()
            release.set()
            assert "with the edits made meanwhile" in first.communicate()[1]
            second.communicate()
    assert (first.returncode, second.returncode, len(model.requests)) == (0, 0, 3)
    expected = ["a = 5", "My note.", "%%agent\nFirst.", "b = 2", "One.", "%%agent\nSecond.", "Two."]
    assert sources() == expected


@pytest.mark.parametrize("output", ["in.ipynb", "out.ipynb"])
def test_a_failure_leaves_the_outputs_of_later_cells(model, tmp_path, output):
    write("print(open('n.txt').read())", "print('later')", "%%agent\nGo.")
    (tmp_path / "n.txt").write_text("1")
    model.script(code("print('step')"), "Done.")
    assert main(["run", "in.ipynb", "-o", output]) == 0
    (tmp_path / "n.txt").unlink()
    assert main(["run", "in.ipynb", "-o", output]) == 1
    failed, later, _, step, answer = nbformat.read(output, 4).cells
    assert failed.outputs[0].ename == "FileNotFoundError"
    assert (text_of(later.outputs + step.outputs), answer.source) == ("later\nstep\n", "Done.")


def test_a_step_that_killed_the_kernel_is_not_left_runnable(model):
    write("%%agent\nGo.")
    model.script(code("a = 1", "import os, time\ntime.sleep(0.3)\nos._exit(1)"))
    assert main(["run", "in.ipynb"]) == 1
    assert sources()[1] == "a = 1"
    assert sources()[2].startswith("# The kernel died while this step ran.\n# import os")


def test_a_refresh_in_a_run_makes_its_change_once(model):
    write("items = []", "%%agent\nGo.", "print(items)")
    model.script(code("items.append(1)"), "Done.", "Done again.")
    assert main(["run", "in.ipynb"]) == 0
    notebook = nbformat.read("in.ipynb", 4)
    notebook.cells[1].source = "%%agent --refresh\nGo."
    nbformat.write(notebook, "in.ipynb")
    assert main(["run", "in.ipynb"]) == 0
    assert text_of(nbformat.read("in.ipynb", 4).cells[-1].outputs) == "[1]\n"


def test_run_all_leaves_an_answer_about_a_figure_as_it_is(model):
    write("%%agent\nGo.")
    model.script(
        code("import matplotlib.pyplot as plt\nplt.bar(['a'], [617 * 7]);"), "It is 4,319."
    )
    for _ in range(2):
        assert main(["run", "in.ipynb"]) == 0
    assert sources()[-1].startswith("It is [4,319](#cell-id=")


def test_ask_replaces_only_its_own_notebook_and_only_with_an_answer(model, capsys):
    write("mine = 1", name="out.ipynb")
    assert main(["ask", "Hi.", "-o", "out.ipynb"]) == 2
    assert "--force" in capsys.readouterr().err
    model.script(error(401, "Bad key."), "One.", "Two.")
    assert main(["ask", "Hi.", "-o", "out.ipynb", "--force"]) == 1
    assert sources("out.ipynb") == ["mine = 1"]
    assert main(["ask", "Hi.", "-o", "out.ipynb", "--force"]) == 0
    assert main(["ask", "Hi.", "-o", "out.ipynb"]) == 0
    assert sources("out.ipynb")[-1] == "Two."


@pytest.mark.parametrize("name", ["utils.py", "README.md", "page.html"])
def test_export_replaces_only_an_export_that_is_unchanged(tmp_path, name):
    write(ran("print(1)", "1"))
    export, path = ["export", "in.ipynb", "-o", name], tmp_path / name
    path.write_text("Mine.")
    assert (main(export), path.read_text()) == (2, "Mine.")
    assert (main([*export, "--force"]), main(export)) == (0, 0)
    path.write_text(edited := path.read_text() + "Mine too.")
    assert (main(export), path.read_text()) == (2, edited)
