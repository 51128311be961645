"""JupyterLab in Chromium, with its kernel behind a gateway, in another environment and folder."""

import subprocess
import sys
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from support.gateway import Gateway, lab_environment
from support.kernel import text_of, users_environment
from support.lab import LabServer, Page, launch_browser
from support.replies import Reply, code

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    with closing(Gateway(tmp_path_factory.mktemp("kernel"), users_environment())) as started:
        yield started


@pytest.fixture(scope="module")
def lab(gateway, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    python = lab_environment(folder / "env")
    for package in ("jupyter_agent", "pandas"):
        assert subprocess.run([python, "-Ic", f"import {package}"], capture_output=True).returncode
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        patch.chdir(folder)
        server = LabServer(folder, users_environment() | gateway.variables)
    with closing(server):
        yield server


@pytest.fixture
def open_notebook(lab, model, request):
    settings = (
        f"c = get_ipython().config.JupyterAgent\nc.base_url, c.model = {model.url!r}, 'scripted'"
    )
    with sync_playwright() as playwright:
        tab = launch_browser(playwright).new_page(viewport={"width": 1200, "height": 1300})
        yield lambda *cells: Page(
            tab, lab, lab.write(f"%load_ext jupyter_agent\n{settings}", *cells)
        )
    lab.end_sessions()


def test_data_that_only_the_kernel_has_becomes_cells_and_run_all_is_safe(
    open_notebook, gateway, lab, model
):
    (gateway.folder / "fares.csv").write_text("zone,fare\nnorth,90\nsouth,20\nnorth,70\n")
    (lab.root / "beside_the_notebook.csv").write_text("a\n1\n")
    page = open_notebook("%%agent --data fares.csv\nWhich zone pays most? Plot it.")
    table, chart = "by_zone = df.groupby('zone').fare.mean()\nby_zone", "by_zone.plot.bar();"
    hold = threading.Event()
    model.script(
        code("df.Fare"), code(table), code(chart, text="A chart.", hold=hold), "**North**."
    )
    page.start()
    page.see("A chart.")
    page.wait_for_cell(table)
    hold.set()
    page.finish()
    page.see("Answered")
    expect(page.page.locator(".jp-OutputArea img")).to_be_visible()
    page.photograph("gateway")
    _, _, loading, *cells = [cell for cell in page.saved() if cell.source]
    assert "fares.csv" in loading.source
    assert [cell.source for cell in cells] == [table, chart, "**North**."]
    assert "80.0" in text_of(cells[0].outputs)
    assert "Files: fares.csv" in model.sent(0)
    assert "beside_the_notebook" not in model.sent(0)

    sources, asked = page.sources(), len(model.requests)
    # Not a restart, after which the gateway at times leaves the page deaf, even without us.
    page.js("await panel.sessionContext.changeKernel({name: 'python3'})")
    page.wait_idle()
    page.run()
    assert ([*filter(None, page.sources())], len(model.requests)) == (
        [*filter(None, sources)],
        asked,
    )
    assert "error" not in [o.output_type for cell in page.saved() for o in cell.get("outputs", ())]

    page.run(page.append("%%agent --data beside_the_notebook.csv\nAnd this?"))
    page.see(f"looking from {gateway.folder}")


def test_stop_reaches_a_busy_remote_kernel(open_notebook, model):
    page = open_notebook("%%agent\nGo.")
    model.script(code("kept = 1"), code("lost = 1\nprint('spinning')\nwhile True: pass"))
    page.start()
    page.wait("panel.model.cells.length > 3 && panel.model.cells.get(3).outputs?.length")
    page.press("Stop")
    page.finish()
    page.see("Stopped")
    assert [*filter(None, page.sources())][2:] == ["kept = 1"]

    model.script(Reply("Thinking aloud", hold=threading.Event()))
    page.start(page.append("%%agent\nAnother."))
    page.see("Thinking aloud")
    page.command("notebook:interrupt-kernel")
    page.finish()
    page.run(page.append("print('kept' in globals(), 'lost' in globals())"))
    page.see("True False")


def test_a_run_goes_on_through_a_reload_of_the_page(open_notebook, model):
    page = open_notebook("%%agent\nGo.")
    hold = threading.Event()
    model.script(code("first = 1"), code("second = 2", text="Next.", hold=hold), "All done.")
    page.start()
    page.see("Next.")
    page.saved()
    page.reload()
    hold.set()
    page.wait_for_cell("All done.")
    assert [*filter(None, page.sources())][2:] == ["first = 1", "second = 2", "All done."]
