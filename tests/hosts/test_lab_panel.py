"""The side panel, approvals and the cells' buttons, in a real browser."""

import json
import threading

import docx
import pytest
from playwright.sync_api import expect

from support.kernel import users_environment, wait_until
from support.lab import LabServer, Page, Panel, text_in
from support.replies import Reply, call, calls, code, edit_of_named_cell, finished, plan, python

FARES = (
    "import pandas as pd\n"
    "fares = pd.DataFrame({'deck': ['A', 'B', 'A'], 'fare': [10.5, 20.0, 30.0], 'age': [5, 6, 7]})"
)


@pytest.fixture
def newcomer(browser, model, tmp_path, monkeypatch):
    """A page on a server with a prefix, where nothing is set up."""
    for name in ("JUPYTER_AGENT_BASE_URL", "JUPYTER_AGENT_MODEL"):
        monkeypatch.delenv(name)
    for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    server = LabServer(tmp_path, users_environment(), base_url="/team/a/")
    context = browser.new_context(viewport={"width": 1300, "height": 900})
    (server.root / "old.txt").write_text("old")
    yield Page(context.new_page(), server, server.write(FARES))
    context.close()
    server.close()


def test_a_newcomers_whole_path(newcomer, model):
    page, key, traffic = newcomer, "sk-a-key-that-stays-on-the-server", []
    page.page.on("response", lambda r: "jupyter-agent/api" in r.url and traffic.append(r))
    page.run(0)
    panel = Panel(page)
    panel.see("3 × 3")
    panel.root.get_by_label("Provider").select_option("custom")
    for label, text in {"Address": model.url, "Model name": "scripted", "API key": key}.items():
        panel.root.get_by_label(label).fill(text)
    model.script("OK")
    panel.press_by_keyboard("Test", "Tab")
    panel.root.get_by_role("status").get_by_text("scripted").wait_for()
    expect(panel.button("Test")).to_be_focused()
    page.photograph("panel-setup")
    assert page.serious_findings() == []
    panel.press_by_keyboard("Save")
    expect(panel.box).to_be_focused()

    model.script(
        code("total = fares.fare.sum()\ntotal", reasoning="Add them up."),
        code("import os\nos.remove('old.txt')"),
        "The fares add up to **60.5**.",
    )
    panel.press("Chart the mean fare by deck in fares.")
    panel.ask("Total the fares, and delete old.txt.")
    panel.see("This step would delete")
    page.photograph("panel-approval")
    assert page.serious_findings() == []
    panel.press("Allow once")
    panel.root.get_by_role("link", name="60.5").click()
    page.wait("panel.content.activeCell.model.sharedModel.getSource().startsWith('total')")
    assert not (page.server.root / "old.txt").exists()
    assert model.headers[-1]["Authorization"] == f"Bearer {key}"

    broken, fixed = "fares.far.max()", "fares.fare.max()"
    index = page.append(broken)
    page.run(index)
    model.script(edit_of_named_cell(fixed), "It was a typing mistake.")
    page.press("Fix")
    panel.see(f"+{fixed}")
    page.photograph("panel-diff")
    panel.press("Accept")
    panel.see("It was a typing mistake.")
    assert "has no attribute 'far'" in model.sent(-2)
    assert page.saved()[index].outputs[0].data["text/plain"] == "np.float64(30.0)"
    panel.press_by_keyboard("Undo")
    page.wait_for_cell(broken)
    expect(panel.box).to_be_focused()

    cells, replies = page.saved(), [response.text() for response in traffic]
    page.reload()
    panel = Panel(page)
    panel.see("The fares add up to")
    panel.press("Undo")
    panel.see("Removed: ")
    assert [cell.source for cell in cells[:2]] == [FARES, "%load_ext jupyter_agent"]
    assert key not in json.dumps([cells, *replies]) + page.page.content()
    assert any('"has_key": true' in reply for reply in replies)
    assert not [error for error in page.errors if "jupyter-data-agent" in error]


def test_the_keyboard_does_it_all(open_notebook, model):
    page = open_notebook(FARES)
    page.run()
    page.page.keyboard.press("Control+Shift+A")
    panel, keys = Panel(page, opened=True), page.page.keyboard
    panel.see("3 × 3")
    hold = threading.Event()
    model.script(code("1", hold=hold), "By deck, then.")
    keys.type("Describe @fa")
    panel.root.get_by_role("option", name="@fares").first.wait_for()
    keys.press("Tab")
    keys.press("Enter")
    wait_until(model.waiting.is_set)
    keys.type("Split it by deck.\n")
    panel.root.get_by_role("button", name="Split it by deck.").wait_for()
    hold.set()
    panel.see("Ask again")
    assert model.requests[-1]["messages"][-1]["content"] == "Split it by deck."
    assert "%%agent\nDescribe @fares" in page.sources()
    keys.press("ArrowUp")
    assert text_in(panel.box) == "Describe @fares"


HOLD_NEXT_SAVE = """
const { contents } = jupyterapp.serviceManager;
contents.save = async (...given) => {
    delete contents.save;
    await new Promise(release => (window.releaseSave = release));
    return contents.save(...given);
};"""


def test_a_run_follows_its_notebook_through_a_switch_and_a_rename(open_notebook, model, lab):
    page = open_notebook()
    page.run()
    panel, hold, other = Panel(page), threading.Event(), lab.write("other = 1")
    model.script(code("first = 1", hold=hold), "![x](http://127.0.0.1:9/x.png) Done here.")
    page.js(HOLD_NEXT_SAVE)
    panel.ask("Begin.")
    page.wait("window.releaseSave")
    page.js("const done = panel.context.rename('renamed.ipynb'); releaseSave(); await done")
    assert not (lab.root / page.name).exists()
    page.command("docmanager:open", path=other)
    panel.see("Ask in your own words")
    hold.set()
    page.command("docmanager:open", path="renamed.ipynb")
    panel.see("Done here.")
    assert page.sources()[1:3] == ["%%agent\nBegin.", "first = 1"]
    assert panel.root.locator("img").count() == 0
    page.command("docmanager:open", path=other)
    assert page.sources() == ["other = 1"]


def test_a_restart_in_mid_run_and_the_kernels_other_states(open_notebook, model, request):
    page = open_notebook()
    page.run()
    panel = Panel(page)
    model.script(code("import threading\nthreading.Event().wait()"), "Back.")
    panel.ask("Wait.")
    panel.see("Running step 1")
    page.js("await panel.sessionContext.restartKernel()")
    panel.root.get_by_role("button", name="Stop").wait_for(state="detached")
    page.run(0)
    panel.ask("Are you there?")
    panel.see("Back.")
    page.js("await panel.sessionContext.shutdown()")
    panel.see("has no kernel")
    shadow = page.server.root / "jupyter_agent.py"
    shadow.write_text("raise ModuleNotFoundError('not here')")
    request.addfinalizer(shadow.unlink)
    page.js("await panel.sessionContext.changeKernel({name: 'python3'})")
    panel.see('%pip install "jupyter-data-agent @ file://')
    page.photograph("panel-missing")
    page.js("panel.context.model.dirty = false; panel.dispose()")
    panel.see("Open a notebook")


def test_under_the_prompt_the_user_can_edit_refuse_and_answer(open_notebook, model, lab):
    (mine := lab.root / "mine.txt").write_text("precious")
    remove = code("import os\nos.remove('mine.txt')")
    question = call("ask_user", question="Which year?", choices=["This", "Last"])
    model.script(remove, remove, Reply(calls=(question,)), "Done.")
    page = open_notebook("%%agent\nGo.")
    view = page.page.locator(".jp-agent-run")
    page.start()
    page.page.get_by_text("The agent is waiting for you").wait_for()
    view.get_by_label("Reason (optional)").press_sequentially("I add data to it.")
    page.photograph("approval")
    page.press("Refuse")
    page.see("The reason")
    page.press("Edit")
    view.get_by_label("The code to run instead").fill("kept = True")
    page.press("Run my version")
    page.press("Last")
    page.finish()
    assert mine.exists()
    assert page.sources()[2:] == ["kept = True", "> **Remark:** “Which year?” Last", "Done."]
    assert "I add data to it." in model.results()[0]
    assert model.results()[2] == "The user answers: Last"
    prompt = page.page.locator(".jp-agent-prompt-cell")
    prompt.focus()
    page.tab_to(page.button("Undo"))
    page.page.keyboard.press("Enter")
    page.see("Removed: kept.")
    expect(prompt).to_be_focused()
    assert len(page.sources()) == 2


def test_an_answer_goes_stale_and_is_refreshed(open_notebook, model):
    model.script(code("rate * 100"), "It is 250.", "It is 400.")
    page = open_notebook("rate = 2.5", "%%agent\nGo.")
    page.run()
    page.page.locator(".jp-Notebook").get_by_role("link", name="250").click()
    page.wait("panel.content.activeCellIndex === 3")
    page.run(3)
    assert "Stale" not in page.sources()[4]
    page.set_source(1, "rate = 4")
    page.run()
    page.see("no longer shows a number")
    page.photograph("stale")
    page.press("Refresh")
    page.see("It is 400.")
    page.finish()
    assert page.sources()[2:4] == ["%%agent\nGo.", "rate * 100"]
    assert len(page.sources()) == 5


def test_explain_and_edit_from_the_cells_toolbar(open_notebook, model):
    page = open_notebook("n = 1")
    page.run()
    model.script("It sets n.", edit_of_named_cell("n = 2"), "Changed.")
    for button in ("Explain This Cell", "Edit This Cell"):
        page.page.locator(".jp-CodeCell .cm-content").nth(1).click()
        page.page.locator(".jp-cell-toolbar").get_by_title(button).first.click()
        page.see("It sets n.")
    assert "tools" not in model.requests[0]
    page.page.locator(".jp-Dialog input").fill("Make it two.")
    page.page.keyboard.press("Enter")
    page.press("Accept")
    page.see("Changed.")
    assert page.sources()[1] == "n = 2"
    page.page.locator(".jp-CodeCell .cm-content").nth(1).click()
    page.page.keyboard.press("Control+z")
    page.wait_for_cell("n = 1")


def test_export_from_the_panel(open_notebook, lab):
    page = open_notebook("print(6 * 7)")
    page.run()
    Panel(page).root.get_by_title("Export…").first.click()
    dialog = page.page.locator(".jp-Dialog")
    dialog.get_by_label("Format").select_option("py")
    page.photograph("export")
    dialog.get_by_role("button", name="Export").click()
    dialog.get_by_text("Exported", exact=True).wait_for()
    page.photograph("exported")
    (script,) = lab.root.glob(f"{page.name[:8]}*.py")
    assert "print(6 * 7)" in script.read_text()


def test_a_report_from_the_panel_leaves_out_what_the_user_superseded(open_notebook, model):
    model.script(code("253 / 3"), "The mean is 84.33.", code("253 / 4"), "The mean is 63.25.")
    page = open_notebook("%%agent\nOf three?", "%%agent\nOf four?")
    page.run()
    answers = page.page.locator(".jp-agent-answer-cell")
    answers.filter(has_text="63.25").wait_for()
    answers.first.get_by_role("button", name="Supersede").click()
    answers.first.get_by_role("button", name="Superseded: put back").wait_for()

    Panel(page).root.get_by_title("Export…").first.click()
    dialog = page.page.locator(".jp-Dialog")
    dialog.get_by_label("A report to send").check()
    dialog.get_by_label("Leave out exploration").wait_for(state="detached")
    dialog.get_by_label("Prove that it runs again").uncheck()
    page.photograph("report")
    dialog.get_by_role("button", name="Export").click()
    dialog.get_by_text("Left out: 1 superseded answer").wait_for()
    with page.page.expect_download() as download:
        dialog.get_by_role("button", name="Download").click()
    assert download.value.suggested_filename.endswith("-report.docx")
    with open(download.value.path(), "rb") as file:
        text = "\n".join(paragraph.text for paragraph in docx.Document(file).paragraphs)
    assert ("84.33" in text, "The mean is 63.25" in text) == (False, True)


def test_the_magic_exports_what_is_not_saved_yet(open_notebook, lab):
    page = open_notebook()
    page.append("print('\\N{PENGUIN}' * 400_000)")
    page.append("%agent export unsaved.ipynb")
    page.run()
    page.see("Saved unsaved.ipynb")
    (cell, *_) = json.loads((lab.root / "unsaved.ipynb").read_bytes())["cells"]
    assert "".join(cell["outputs"][0]["text"]).count("\N{PENGUIN}") == 400_000
    page.run(page.append(f"%agent export {page.name}"))
    page.see("is the input, which an export never changes")


def test_a_command_is_approved_and_the_undo_button_restores_a_file(open_notebook, model, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("tea\n")
    page = open_notebook(f"import os; os.chdir({str(tmp_path)!r})", "%%agent --mode general\nGo.")
    edit = call("editor", action="replace", path="notes.txt", old="tea", text="coffee")
    model.script(Reply(calls=(edit, call("shell", command="sort notes.txt"))), "Changed.")
    page.start()
    page.see("would run the program sort notes.txt")
    page.press("Allow once")
    page.finish()
    diff, command = page.saved()[3:5]
    assert diff.source.endswith("# -tea\n# +coffee")
    page.page.locator(".jp-Notebook .jp-agent-added", has_text="+coffee").wait_for()
    assert (command.source, command.outputs[0].text) == ("%%bash\nsort notes.txt", "coffee\n")
    assert page.js("return panel.model.cells.get(4).executionState") == "idle"
    page.press("Undo")
    wait_until(lambda: notes.read_text() == "tea\n", "the file to be restored")
    page.see("Restored the file notes.txt.")
    page.page.locator(".jp-agent-offers").get_by_role("button", name="Undo").wait_for(
        state="detached"
    )


def test_a_plan_is_edited_followed_stopped_and_continued(open_notebook, model):
    page = open_notebook(FARES)
    page.run()
    panel = Panel(page)
    model.script(
        calls(plan("Total the fares", "Compare the decks", "Write it up"), python("total = 60.5")),
        calls(finished(1, "The fares are totalled.")),
        Reply("Next I compare", hold=threading.Event()),
    )
    panel.root.get_by_label("Mode", exact=True).select_option("plan")
    panel.ask("Why do fares differ?")
    panel.see("Follow this plan?")
    page.photograph("plan-question")
    panel.press("Edit")
    draft = panel.root.get_by_label("The plan")
    draft.fill(text_in(draft).replace("the decks", "<b>decks</b> A_1 and B"))
    panel.press("Run my version")
    progress = panel.root.get_by_role("list", name="Plan").last
    progress.locator("[data-status=running]").get_by_text("<b>decks</b> A_1").wait_for()
    page.see("The fares are totalled.")
    page.photograph("plan-running")
    assert page.serious_findings() == []

    panel.press("Stop")
    model.script(calls(python("by_deck = 2"), finished(2)), "Deck B costs as much.")
    panel.root.get_by_role("button", name="Continue", exact=True).wait_for()
    page.photograph("plan-stopped")
    expect(panel.box).to_be_focused()
    panel.press_by_keyboard("Continue")
    panel.see("Deck B costs as much.")
    expect(panel.box).to_be_focused()
    panel.see("plan: 3 of 3 done")
    assert progress.locator("[data-status=done]").count() == 3
    page.page.locator(".jp-Notebook h3").get_by_text("Write it up").wait_for()
    assert "%%agent --mode plan\nContinue the plan" in page.sources()
    panel.root.locator(".jp-agent-action", has_text="Continue").wait_for(state="detached")
