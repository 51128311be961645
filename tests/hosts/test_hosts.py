"""Hosts that can't add cells: other front ends, batch tools, a terminal and a plain script."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from support.kernel import text_of
from support.replies import code

pytestmark = pytest.mark.kernel

PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, 2]);"


def python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def test_the_kernel_is_the_version_under_test(kernel):
    expected = os.environ.get("EXPECTED_IPYKERNEL", "7")
    assert kernel.value("__import__('ipykernel').__version__").startswith(f"'{expected}")


def test_another_front_end_gets_one_cell_that_runs_by_itself(kernel, model):
    model.script(code("x = 2\nx", "1 / 0", "%%capture\ny = x * 3", "y"), "Six.\nprint('no')")
    ran = kernel.execute("%%agent\nGo.\rprint('no')", {"cellId": "theirs"})
    (payload,) = ran.reply["payload"]
    assert payload["replace"]
    assert not [m for m in ran.messages if m["msg_type"] == "comm_open"]
    kernel.execute("del x, y")
    assert kernel.execute(payload["text"]).text == "2\n6\n"


def test_another_front_end_is_asked_through_input(kernel, model):
    model.script(*[code("1")] * 3, "Done.")
    ran = kernel.execute("%%agent\nGo.", {"cellId": "theirs"}, typed="y")
    assert ran.ok
    assert (
        "Go on?"
        in next(m for m in ran.messages if m["msg_type"] == "input_request")["content"]["prompt"]
    )


@pytest.mark.parametrize(
    "command",
    [
        ["nbconvert", "--execute", "--to=notebook", "in.ipynb", "--output=out.ipynb"],
        ["papermill", "--kernel=python3", "--language=python", "in.ipynb", "out.ipynb"],
    ],
    ids=lambda command: command[0],
)
def test_batch_tools_show_an_open_prompt_and_skip_an_answered_one(kernel, model, tmp_path, command):
    model.script(code("x = 6"), "Six.", code("print(x * 7)", PLOT), "Forty-two.")
    kernel.add("%load_ext jupyter_agent")
    kernel.ask("Answered.")
    cells = [*kernel.cells, new_code_cell("%%agent\nOpen.")]
    nbformat.write(new_notebook(cells=cells), tmp_path / "in.ipynb")
    python("-m", *command, folder=tmp_path)
    notebook = nbformat.read(tmp_path / "out.ipynb", 4)
    nbformat.validate(notebook)
    assert len(model.requests) == 4
    assert [cell.source for cell in notebook.cells] == [cell.source for cell in cells]
    prompt = notebook.cells[-1]
    assert text_of(prompt.outputs).startswith("print(x * 7)\n42\n")
    assert "Forty-two." in text_of(prompt.outputs)
    assert "image/png" in json.dumps(prompt.outputs)
    assert "jupyter_agent" not in prompt.metadata
    assert "widget" not in json.dumps(notebook)


def test_terminal_ipython(model, tmp_path):
    model.script(code("x = 6\nprint(x * 7)\nx", "!echo from the shell", "1 / 0"), "Forty-two.")
    (tmp_path / "session.ipy").write_text(
        "%load_ext jupyter_agent\nget_ipython().run_cell('%%agent --approve none\\nGo.')\n"
        "print('x is', x)"
    )
    done = python("-m", "IPython", "session.ipy", folder=tmp_path)
    assert "print(x * 7)\nx\n42\n6\n" in done.stdout
    assert "Forty-two." in done.stdout
    assert done.stdout.endswith("x is 6\n")
    assert "Rolled back: ZeroDivisionError" in done.stderr
    assert model.results()[1].startswith("from the shell")


def test_a_plain_script_lends_its_variables_and_gets_cells(model, tmp_path):
    model.script(code("total = sum(prices)\ntotal", PLOT, "lost = 1 / 0"), "Six.")
    (tmp_path / "script.py").write_text(
        "import json, sys\n"
        "from jupyter_agent import DataAnalysisAgent\n"
        "prices = [1, 2, 3]\n"
        "result = DataAnalysisAgent().run('Total?')\n"
        "assert sys.modules['__main__'].total == 6 and 'In' not in dir()\n"
        "print(json.dumps([result.answer, result.usage.requests, result.cells]))"
    )
    answer, requests, cells = json.loads(python("script.py", folder=tmp_path).stdout)
    assert (answer, requests) == ("Six.", 2)
    assert "prices: list of 3" in model.sent(0)
    assert text_of(cells[0]["outputs"]) == "6\n"
    assert "image/png" in cells[1]["outputs"][0]["data"]
    nbformat.validate(new_notebook(cells=nbformat.from_dict(cells)))


def test_the_python_api_in_a_kernel(kernel, model):
    model.script(code("y = x + 1\nprint(y)"), "Two.")
    ran = kernel.execute(
        "from jupyter_agent import DataAnalysisAgent\nx = 1\n"
        "result = DataAnalysisAgent().run('Go.')\nresult.answer, result.cells[0].outputs[0].text, y"
    )
    assert ran.text == "('Two.', '2\\n', 2)\n"


def test_a_client_that_is_not_ours_gets_no_message_that_it_does_not_know(fresh_kernel, model):
    model.script(code("x = 1"), "Done.")
    ran = [fresh_kernel.execute(s) for s in ("%load_ext jupyter_agent", "%%agent\nGo.")]
    assert not [m for one in ran for m in one.messages if "agent" in m["msg_type"]]
