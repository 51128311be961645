"""Several pages on one notebook, and hosts other than plain JupyterLab."""

import json
import os
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from support.kernel import users_environment
from support.lab import LabServer, Page, Panel
from support.replies import code

REMOVE = "import os\ngetattr(os, ''.join(reversed('evomer')))('mine.txt')"


def test_a_second_tab_follows_the_run_and_can_answer(open_notebook, model, lab):
    (lab.root / "mine.txt").touch()
    first = open_notebook()
    first.run()
    second = Page(open_notebook.context.new_page(), lab, first.name)
    for page in (first, second):  # Or each tab's save would ask about the other's.
        page.js("panel.context.save = async () => {}")
    in_thread = (
        f"import threading\nt = threading.Thread(target=exec, args=[{REMOVE!r}, {{}}])\n"
        "t.start()\nt.join()"
    )
    model.script(code("x = 1", in_thread), "Gone.")
    Panel(first).ask("Go.")
    Panel(second).press("Allow once")
    for page in (first, second):
        Panel(page, opened=True).see("Gone.")
        assert page.sources()[1:5] == ["%%agent\nGo.", "x = 1", in_thread, "Gone."]
    assert not (lab.root / "mine.txt").exists()


def test_without_the_extension_the_user_approves_and_refuses_by_typing(open_notebook, model, lab):
    open_notebook.context.route("**/extensions/jupyter-data-agent/**", lambda route: route.abort())
    (mine := lab.root / "mine.txt").touch()
    page = open_notebook("%%agent\nGo.", new_tab=True)
    model.script(code(REMOVE), code(f"again = 1\n{REMOVE}"), "Gone.")
    page.start()
    for shown, typed in [("This step would delete mine.txt", "Not yet."), ("again = 1", "y")]:
        page.page.locator(".jp-Stdin").get_by_text(shown).wait_for()
        assert mine.exists()
        page.photograph("typed-approval")
        page.page.locator(".jp-Stdin-input").last.fill(typed)
        page.page.keyboard.press("Enter")
    page.finish()
    assert not mine.exists()
    assert "The reason: Not yet." in model.results()[0]


def test_the_panel_in_notebook_7_and_on_a_kernel_of_another_language(
    open_notebook, model, tmp_path
):
    # A real kernel that calls its language by another name.
    script = (
        "from ipykernel.kernelapp import IPKernelApp as App\n"
        "from ipykernel.ipkernel import IPythonKernel as Base\n"
        "App.launch_instance(kernel_class=type('K', (Base,), {'language_info': {'name': 'R'}}))"
    )
    spec = {"argv": [sys.executable, "-c", script, "-f", "{connection_file}"], "language": "R"}
    (folder := tmp_path / "share/kernels/other").mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps(spec | {"display_name": "Other"}))
    environment = users_environment() | {"JUPYTER_PATH": str(tmp_path / "share")}
    with closing(LabServer(tmp_path, environment, app="notebook")) as server:
        page = open_notebook(server=server)
        page.run()
        model.script(code("6 * 7"), "It is 42.")
        panel = Panel(page)
        panel.ask("Go.")
        panel.see("It is 42.")
        page.photograph("notebook-7")
        assert panel.root.bounding_box()["width"] >= 400
        assert page.sources()[1:3] == ["%%agent\nGo.", "6 * 7"]
        page.js("await panel.sessionContext.changeKernel({name: 'other'})")
        panel.see("needs a Python kernel")


@pytest.mark.heavy
def test_pages_that_collaborate_write_each_cell_once(open_notebook, model, tmp_path):
    extra = Path(sys.prefix, "collaboration")
    assert extra.is_dir(), "Run: make .venv/collaboration"
    environment = users_environment() | {
        "PYTHONPATH": os.pathsep.join([str(extra), os.environ.get("PYTHONPATH", "")]),
        "JUPYTER_PATH": str(extra / "share/jupyter"),
        "JUPYTER_CONFIG_PATH": str(extra / "etc/jupyter"),
    }
    with closing(LabServer(tmp_path, environment)) as server:
        first = open_notebook(server=server)
        assert first.js("return panel.model.collaborative")
        second = Page(open_notebook.context.new_page(), server, first.name)
        first.run(0)
        hold = threading.Event()
        model.script(code("print('one')"), "Both.", code("print('two')", hold=hold), "Alone.")
        Panel(first).ask("Go.")
        for page in (first, second):
            page.wait_for_cell("Both.")
            assert page.sources()[1:4] == ["%%agent\nGo.", "print('one')", "Both."]

        # The page that asked goes away, and the other takes over.
        Panel(second).ask("Again.")
        Panel(second, opened=True).see("Stop")
        first.wait_for_cell("%%agent\nAgain.")
        second.page.close()
        hold.set()
        first.wait_for_cell("Alone.")
        assert [source for source in first.sources()[4:] if source] == (
            ["%%agent\nAgain.", "print('two')", "Alone."]
        )
        outputs = first.js("return [2, 5].map(n => panel.model.cells.get(n).toJSON().outputs)")
        assert [["".join(o["text"]) for o in each] for each in outputs] == [["one\n"], ["two\n"]]
