"""Set-up, waiting, remarks, Fix, Edit, Explain and Verify, in a real browser."""

import threading
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from support.exports import a_run
from support.kernel import users_environment, wait_until
from support.lab import LabServer, Panel
from support.replies import code, edit_of_named_cell, error

KEY = "sk-a-key-for-the-first-address"


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """With a config folder of its own, because a model is saved there."""
    folder = tmp_path_factory.mktemp("lab")
    server = LabServer(folder, users_environment() | {"JUPYTER_CONFIG_DIR": str(folder / "config")})
    server.store = folder / "config/jupyter_agent/credentials.json"
    yield server
    server.close()


def test_a_tested_model_is_used_and_its_key_is_not_lost_unawares(open_notebook, lab, servers):
    first, second = servers(), servers()
    first.otherwise = second.otherwise = "Hello from here."
    page = open_notebook()  # Its cell, which names a model, is not run.
    panel = Panel(page)
    panel.root.get_by_label("Provider").select_option("custom")
    for label, text in {"Address": first.url, "Model name": "scripted", "API key": KEY}.items():
        panel.root.get_by_label(label).fill(text)
    panel.press("Test")
    panel.see("Saved as your model.")
    panel.press("Close")
    panel.ask("Say hello.")
    page.wait_for_cell("Hello from here.")
    assert first.headers[-1]["Authorization"] == f"Bearer {KEY}"

    page.command("jupyter-agent:setup")
    panel.root.get_by_label("Address").fill(second.url)
    panel.see("Saving a new address removes the key.")
    panel.press("Test")
    panel.see("Not saved yet")
    page.photograph("setup-new-address")
    assert KEY in lab.store.read_text()
    panel.press("Save")
    wait_until(lambda: KEY not in lab.store.read_text())
    expect(panel.root.get_by_label("Provider")).to_have_count(0)
    assert KEY not in str([dict(headers) for headers in second.headers])

    page.command("jupyter-agent:setup")
    panel.root.get_by_label("API key").fill(KEY)
    panel.press("Save")
    wait_until(lambda: KEY in lab.store.read_text())
    expect(panel.root.get_by_label("Provider")).to_have_count(0)
    page.command("jupyter-agent:setup")
    panel.root.get_by_label("Provider").select_option("embedded")
    panel.press("Save")
    wait_until(lambda: '"provider": "embedded"' in lab.store.read_text())
    expect(panel.root.get_by_label("Provider")).to_have_count(0)
    page.command("jupyter-agent:setup")
    panel.root.get_by_label("Provider").select_option("custom")
    panel.press("Forget the key")
    wait_until(lambda: KEY not in lab.store.read_text())
    assert '"provider": "embedded"' in lab.store.read_text()
    lab.store.unlink()


def test_actions_on_a_cell_start_once_stay_in_view_and_are_undone(open_notebook, model):
    page = open_notebook("print('mine')\n6 * 7", "1 / 0")
    turns = [cell for n in range(6) for cell in a_run(f"Ask {n}.", answer="So.", run=str(n))]
    page.js("panel.model.sharedModel.insertCells(3, arg)", turns)
    for index in range(3):
        page.run(index)
    panel, (_, mine, failed, *_) = Panel(page), page.saved()
    # As if its output came with the file.
    page.js("const c = panel.model.cells.get(1); c.trusted = false; c.deleteMetadata('trusted')")

    def start_twice(action, cell):
        page.js(
            "panel.content.activeCellIndex = Array.from(panel.model.cells)"
            ".findIndex(cell => cell.id === arg[1]);"
            "const index = panel.content.activeCellIndex;"
            "const first = jupyterapp.commands.execute(arg[0]);"
            "panel.content.activeCellIndex = index;"
            "window.running = Promise.all([first, jupyterapp.commands.execute(arg[0])])",
            [f"jupyter-agent:{action}", cell.id],
        )

    model.script("It multiplies.")
    start_twice("explain", mine)
    page.finish()
    panel.see("It multiplies.")
    assert len(model.requests) == 1

    model.script(edit_of_named_cell("1 / 1"), "Fixed.")
    start_twice("fix", failed)
    panel.press("Accept")
    page.finish()
    assert page.sources().count("%agent fix") == 1
    panel.press("Undo")
    page.wait_for_cell(failed.source)

    model.script(edit_of_named_cell("6 * 8"), "Changed.")
    panel.ask(f"Edit @cell:{mine.id}: by eight.")
    panel.press("Accept")
    panel.see("Changed.")
    panel.press("Undo")
    page.wait_for_cell(mine.source)
    now = {cell.id: cell for cell in page.saved()}
    for cell in (mine, failed):
        assert cell.outputs
        assert now[cell.id].outputs == cell.outputs
        assert now[cell.id].execution_count == cell.execution_count
    trust = page.js(
        "return Array.from(panel.model.cells).filter(cell => arg.includes(cell.id))"
        ".map(cell => [cell.trusted, !!cell.getMetadata('trusted')])",
        [mine.id, failed.id],
    )
    assert trust == [[False, False], [True, True]]


def test_verifying_asks_in_the_page(open_notebook):
    page = open_notebook(*(f"import os\nos.system('echo {word} > /dev/null');" for word in "AB"))
    page.run()
    page.js("void jupyterapp.commands.execute('jupyter-agent:export')")
    dialog = page.page.locator(".jp-Dialog")
    dialog.get_by_role("button", name="Export").click()
    dialog.get_by_text("cell 2 must run").wait_for()
    page.photograph("verify-approval")
    dialog.get_by_role("button", name="Allow").click()
    dialog.get_by_text("cell 3 must run").wait_for()
    page.page.keyboard.press("Enter")
    dialog.get_by_text("Exported, but not proven").wait_for()
    (skipped,) = [line for line in dialog.inner_text().splitlines() if "not approved" in line]
    assert "echo B" in skipped


def test_a_buttons_request_outlives_a_failing_cell(open_notebook, model, tmp_path):
    model.script("First answer.")
    page = open_notebook("%%agent\nGo.", "n = 1", "n / 0")
    page.run()
    panel, (_, prompt, _, assigning, failed, *_) = Panel(page), page.saved()
    go = tmp_path / "go"
    busy = f"import os, time\nwhile not os.path.exists({str(go)!r}): time.sleep(0.02)\n1 / 0"
    page.start(page.append(busy))

    def start(action, cell):
        page.js(
            "panel.content.activeCellIndex = Array.from(panel.model.cells)"
            ".findIndex(cell => cell.id === arg[1]);"
            "void jupyterapp.commands.execute(arg[0])",
            [f"jupyter-agent:{action}", cell.id],
        )

    panel.press("Ask again")
    start("explain", assigning)
    start("edit", assigning)
    page.page.locator(".jp-Dialog input").fill("Make it two.")
    page.page.keyboard.press("Enter")
    expect(panel.root.get_by_text("Waiting for the kernel")).to_have_count(3)
    start("fix", failed)
    expect(panel.root.get_by_text("Waiting for the kernel")).to_have_count(4)
    assert page.sources()[1] == prompt.source  # A restart now would leave no --again behind.
    page.start(page.append("raise ValueError('This fails after the requests were made.')"))

    answers = ["Second answer.", "It sets n.", "No need to edit.", "No need to fix."]
    model.script(*answers)
    go.touch()
    page.wait_for_cell(answers[-1])
    assert set(answers) <= set(page.sources())
    assert "First answer." not in page.sources()


def test_waits_are_explained_and_a_remark_is_kept(open_notebook, model):
    page = open_notebook("from jupyter_agent.agent import waiting\nwaiting.NOTICE_SECONDS = 1")
    page.run()
    panel, release = Panel(page), threading.Event()
    model.script(error(429, "Three a minute.", retry_after="100"))
    panel.ask("Hello.")
    for place in (panel, page):
        place.see("Three a minute). Retry 1 in 1")
    page.photograph("waiting-to-retry")
    panel.press("Stop")

    model.script(lambda request: release.wait(90) and code("total = 1"), "Added.")
    panel.ask("Add them.")
    for place in (panel, page):
        place.see("Still waiting for the model scripted after")
    page.photograph("waiting-for-the-model")
    panel.box.fill("Use euros.")
    panel.press("Send")
    page.see("Remark: Use euros.")
    release.set()
    panel.see("Added.")
    page.finish()
    page.saved()

    page.reload()
    panel = Panel(page)
    panel.see("Use euros.")
    model.script(code("total = 2"), "Added anew.")
    panel.press("Ask again")
    panel.see("Added anew.")
    panel.see("Use euros.")
    assert "Use euros." in model.sent(-2)
    assert page.sources()[-3:] == ["> **Remark:** Use euros.", "total = 2", "Added anew."]
    page.js("await panel.sessionContext.shutdown()")  # No other test may get the short wait.


def test_jupyterlabs_menu_exports(open_notebook):
    tab = open_notebook("%%agent\nHow many?", "6 * 7").page
    entry = tab.locator(".lm-Menu").get_by_text("Plain_script")

    def is_offered():
        """Lab fetches the formats late, and an open menu doesn't get them."""
        tab.keyboard.press("Escape")
        tab.keyboard.press("Escape")
        with suppress(PlaywrightTimeoutError):
            tab.get_by_role("menuitem", name="File").click(timeout=5000)
            tab.get_by_text("Save and Export Notebook As").click(timeout=5000)
            entry.wait_for(timeout=5000)
        return entry.is_visible()

    wait_until(is_offered)
    with tab.expect_download() as download:
        entry.click()
    script = Path(download.value.path()).read_text()
    assert "show_value(6 * 7)" in script
    assert "jupyter_agent" not in script
