"""`jupyter agent mcp` with a kernel of its own. `test_lab_outside.py` has it with a page."""

import subprocess
import threading

import anyio
import nbformat
import psutil
import pytest
from mcp import types
from nbformat.v4 import new_code_cell, new_notebook, new_output

from jupyter_agent.base.processes import is_alive

from support.kernel import text_of, wait_until
from support.mcp_client import COMMAND, connect

FOREVER = "import time\nopen('began', 'w').close()\nwhile True: time.sleep(0.02)"
REMOVE = "import os\nos.remove('keep.txt')"


def cells_in(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return notebook.cells


def sources_in(path):
    return [cell.source for cell in cells_in(path)]


def test_an_analysis_from_a_file_to_a_verified_export(tmp_path):
    path = tmp_path / "new.ipynb"
    (tmp_path / "sales.csv").write_text("region;units\nNorth;120\nSouth;345\nNorth;11\n")
    with connect(tmp_path, path) as client:
        assert {"python", "chart", "load_data", "undo", "answer"} <= client.tools().keys()
        assert "sales.csv" in client.call("inspect", name="*").text
        assert not path.exists()
        assert not client.call("load_data", path="sales.csv", into="sales").failed
        assert "476" in client.python("int(sales.units.sum())").text
        assert text_of(cells_in(path)[1].outputs) == "476\n"

        failed = client.python("sales['units'] = 0\n1 / 0")
        assert failed.failed
        assert "rolled back" in failed.text
        assert client.call("chart", data="sales", kind="bar", x="region", y="units").images == 1
        assert not client.python("sales['units'] *= 2").failed
        assert "no tool" in client.call("shell", command="ls").text
        assert not client.call("undo").failed
        assert "476" in client.python("print(sales.units.sum())").text
        assert cells_in(path)[1].source in client.call("read_cell", cell=cells_in(path)[1].id).text

        assert "marked: 9,999" in client.call("answer", text="They sold 476 of 9,999.").text
        client.call("undo")
        assert client.call("answer", text="They sold 476 units.").text.endswith("notebook.")
    *steps, answer = cells_in(path)
    assert [cell.metadata.jupyter_agent.role for cell in steps] == ["step"] * 4
    assert [entry["cell"] for entry in answer.metadata.jupyter_agent.traced] == [steps[-1].id]
    export = [*COMMAND, "export", path, "-o", tmp_path / "plain.ipynb", "--verify"]
    exported = subprocess.run(export, capture_output=True, text=True)
    assert "Verified" in exported.stdout, exported.stdout + exported.stderr


def test_a_finding_of_an_earlier_call_stands_against_the_answer(tmp_path):
    tables = (
        "import pandas as pd\n"
        "orders = pd.DataFrame({'shop': [1, 2, 2], 'amount': [100, 200, 400]})\n"
        "shops = pd.DataFrame({'shop': [1, 2, 2], 'town': list('abc')})"
    )
    with connect(tmp_path) as client:
        assert "analysis.ipynb" in client.python(tables).text
        client.python("both = orders.merge(shops, on='shop')")
        assert "Checks on the data" in client.python("int(both.amount.sum())").text
        assert "still stand" in client.call("answer", text="The total is 1300.").text
    assert cells_in(tmp_path / "analysis.ipynb")[-1].metadata.jupyter_agent.findings


def test_a_client_cannot_approve_for_itself(tmp_path):
    (tmp_path / "keep.txt").write_text("mine")
    with connect(tmp_path) as client:
        assert "nobody to ask" in client.python(REMOVE).text
        for loosening in (
            "%config JupyterAgent.approve = 'none'",
            "%env JUPYTER_AGENT_RULES=allow delete",
        ):
            client.python(loosening)
            assert client.python(REMOVE).failed
        assert "already running" in client.python("%agent undo").text
    with connect(tmp_path, "analysis.ipynb") as client:  # Those cells run again in its kernel.
        assert client.python(REMOVE).failed
    assert (tmp_path / "keep.txt").exists()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_user_approves_by_elicitation(tmp_path, mode):
    (tmp_path / "keep.txt").write_text("mine")
    asked = []
    replies = [("decline", None), ("accept", {"approve": False}), ("accept", {"approve": True})]

    async def reply(context, form):
        asked.append(form.message)
        action, content = replies.pop(0)
        return types.ElicitResult(action=action, content=content)

    with connect(tmp_path, elicitation_callback=reply, mode=mode) as client:
        assert [client.python(REMOVE).failed for _ in range(3)] == [True, True, False]
    assert "delete" in asked[0]
    assert REMOVE in asked[0]
    assert not (tmp_path / "keep.txt").exists()
    assert sources_in(tmp_path / "analysis.ipynb") == [REMOVE]


def test_cancelling_stops_the_step_and_a_dead_kernel_is_replaced(tmp_path):
    with connect(tmp_path) as client:
        client.python("items = [1]")
        running = client.start("python", code=f"items.append(2)\n{FOREVER}")
        wait_until((tmp_path / "began").exists)
        running.cancel()
        assert "[1]" in client.python("print(items)").text
        assert "kernel died" in client.python("import os\nos._exit(1)").text
        assert "[1]" in client.python("items").text
        pid = int(client.python("import os\nos.getpid()").text.split()[1])
        kernel = psutil.Process(pid)
    first, stopped, *rest = sources_in(tmp_path / "analysis.ipynb")
    assert [first, *rest[:2]] == ["items = [1]", "print(items)", "items"]
    assert stopped.startswith("# This step was stopped")  # It has made a file.
    wait_until(lambda: not is_alive(kernel), "the kernel to end")


def test_a_notebook_is_taken_up_and_nothing_in_it_is_lost(tmp_path):
    path, saved = tmp_path / "old.ipynb", [new_output("stream", name="stdout", text="saved\n")]
    cells = [new_code_cell("base = 41"), new_code_cell("open('gone.csv')", outputs=saved)]
    nbformat.write(new_notebook(cells=cells), path)
    with connect(tmp_path, path) as client:
        first = client.python("base + 1").text
        assert "42" in first
        assert "gone.csv" in first
        edited = nbformat.read(path, 4)
        edited.cells.append(new_code_cell("mine = 1"))
        nbformat.write(edited, path)
        client.python("base + 2")
    assert sources_in(path) == ["base = 41", "open('gone.csv')", "base + 1", "mine = 1", "base + 2"]
    assert cells_in(path)[1].outputs == saved


def test_outputs_and_answers_follow_the_data_of_a_new_kernel(tmp_path):
    path = tmp_path / "total.ipynb"
    (tmp_path / "n.txt").write_text("465")
    with connect(tmp_path, path) as client:
        client.python("int(open('n.txt').read())")
        client.call("answer", text="The total is 465.")
    (tmp_path / "n.txt").write_text("1119")
    with connect(tmp_path, path) as client:
        assert "marked: 465" in client.call("answer", text="It is still 465.").text
        step, old_answer, _ = cells_in(path)
        assert text_of(step.outputs) == "1119\n"
        assert old_answer.metadata.jupyter_agent.stale
        path.unlink()
        assert "moved or deleted" in client.python("1").text


def test_a_question_that_the_client_drops_blocks_nothing(tmp_path):
    (tmp_path / "keep.txt").write_text("mine")
    asked = threading.Event()

    async def never_reply(context, form):
        asked.set()
        await anyio.sleep_forever()

    with connect(tmp_path, elicitation_callback=never_reply) as client:
        removing = client.start("python", code=REMOVE)
        wait_until(asked.is_set)
        removing.cancel()
        assert "42" in client.python("6 * 7").text
    assert (tmp_path / "keep.txt").exists()


def test_a_server_that_is_terminated_stops_its_step_and_saves_it(tmp_path):
    with connect(tmp_path) as client:
        server = psutil.Process(int(client.python("import os\nos.getppid()").text.split()[1]))
        family = [server, *server.children(recursive=True)]
        client.start("python", code=FOREVER)
        wait_until((tmp_path / "began").exists)
        server.terminate()
        wait_until(lambda: not any(map(is_alive, family)), "the server and its kernel to end")
    assert sources_in(tmp_path / "analysis.ipynb")[-1].startswith("# This step was stopped")


def test_a_cell_that_sets_privacy_counts_before_it_has_run(tmp_path):
    sources = ["name = 'Ilse'", "1 / 0", "%config JupyterAgent.privacy = 'schema'"]
    nbformat.write(new_notebook(cells=[*map(new_code_cell, sources)]), tmp_path / "a.ipynb")
    with connect(tmp_path, "a.ipynb") as client:
        assert "Ilse" not in client.python("print(name)").text


def test_secrets_and_privacy(tmp_path):
    path, key = tmp_path / "private.ipynb", "sk-proj-Zq8vLm3TnB7xKd2RwY5hGf9A"
    (tmp_path / "pay.csv").write_text("name,pay\nIlse,73519\n")
    with connect(tmp_path, env={"SHOP_API_KEY": key}) as client:
        assert key not in client.python("import os\nprint(os.environ['SHOP_API_KEY'])").text
    assert key not in (tmp_path / "analysis.ipynb").read_text()

    with connect(tmp_path, path, {"JUPYTER_AGENT_PRIVACY": "schema"}) as client:
        told = [client.call("load_data", path="pay.csv", into="pay").text]
        told.append(client.python("%config JupyterAgent.privacy = 'full'").text)
        told.append(client.python("total = pay.pay.sum()\nprint(pay)\nint(pay.name[0])").text)
        told.append(client.python("total = pay.pay.sum()\nprint(pay)").text)
        told.append(client.call("read_cell", cell=cells_in(path)[-1].id).text)
        told.append(client.call("answer", text="The pay is {{total}}.").text)
    assert not [text for text in told if "Ilse" in text or "73519" in text]
    assert "73519" in sources_in(path)[-1]

    with connect(tmp_path, path, {"JUPYTER_AGENT_PRIVACY": "local"}) as client:
        assert "nothing was run" in client.python("1").text


@pytest.mark.parametrize(
    ("name", "message"),
    [("data.csv", "is no notebook"), ("bad.ipynb", "not a valid"), ("no/a.ipynb", "no folder")],
)
def test_a_path_that_is_no_notebook_is_refused_at_once(tmp_path, name, message):
    for existing in ("data.csv", "bad.ipynb"):
        (tmp_path / existing).write_text("a,b\n")
    command = [*COMMAND, "mcp", "--notebook", tmp_path / name]
    ran = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert message in ran.stderr
