"""Typing, the pickers and waiting, key by key in a real browser."""

import re
import threading

from playwright.sync_api import expect

from support.kernel import wait_until
from support.lab import Panel, first_cell, text_in
from support.replies import call, calls, code, plan

UNTIL = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.02)\n"


def check_typing(page, editor, new_line="Enter"):
    """Type after the first character, with an input method too. Then undo it all."""
    keys, before = page.page.keyboard, text_in(editor)
    expect(editor).to_be_focused()
    keys.press("Control+Home")
    keys.press("ArrowRight")
    keys.type("add")  # In the notebook, these letters would add a cell and delete one.
    keys.press(new_line)
    devtools = page.page.context.new_cdp_session(page.page)
    for typed in ("n", "に", "にほ"):
        end = len(typed)
        devtools.send(
            "Input.imeSetComposition", {"text": typed, "selectionStart": end, "selectionEnd": end}
        )
    # The Enter that picks the word neither sends nor starts a line.
    picking = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    devtools.send("Input.dispatchKeyEvent", picking)
    devtools.send("Input.insertText", {"text": "日本"})
    keys.type("xy")
    after = f"{before[0]}add\n日本xy{before[1:]}"
    wait_until(lambda: text_in(editor) == after, repr(after))
    keys.press("Control+z")
    assert "xy" not in text_in(editor)
    keys.press("Control+Shift+Z")
    assert text_in(editor) == after
    return after


def test_the_prompt_box_and_the_editors_take_typing_anywhere(open_notebook, model):
    page = open_notebook("rate = 2")
    page.run()
    keys = page.page.keyboard
    keys.press("Control+Shift+A")
    panel = Panel(page, opened=True)
    expect(panel.box).to_be_focused()
    keys.type("Plan")
    request = check_typing(page, panel.box, "Shift+Enter")
    page.tab_to(panel.root.get_by_label("Mode", exact=True))
    keys.press("p")
    model.script(calls(plan("Total")), code("import os\nos.system('true')"), "Done.")
    page.tab_to(panel.button("Send"))
    keys.press("Enter")

    panel.see("Follow this plan?")
    page.tab_to(panel.button("Edit"), "Shift+Tab")
    keys.press("Enter")
    editor = panel.root.get_by_label("The plan")
    proposed = text_in(editor)
    edited = check_typing(page, editor)
    page.js("jupyterapp.shell.activateById('jp-property-inspector')")
    editor.wait_for(state="detached")
    page.command("jupyter-agent:open")
    assert text_in(editor) == edited
    editor.fill(proposed.replace("Total", "Sum"))
    page.tab_to(panel.button("Run my version"))
    keys.press("Enter")
    expect(panel.box).to_be_focused()

    view = page.page.locator(".jp-agent-run")
    page.see("This step would run")
    view.get_by_role("button", name="Edit").press("Enter")
    editor = view.get_by_label("The code to run instead")
    check_typing(page, editor)
    keys.press("Control+a")
    keys.type("if rate:\nmine = 1")
    page.tab_to(view.get_by_role("button", name="Run my version"))
    keys.press("Enter")
    panel.see("Ask again")
    sources = page.sources()
    assert sources[1:3] == ["rate = 2", f"%%agent --mode plan\n{request}"]
    assert "if rate:\n    mine = 1" in sources
    assert "Sum" in sources[3]

    # The arrows move the caret in a wrapped line, and no way through the history loses the draft.
    draft = "A draft that is long enough to take two rows in the prompt box, or even three."
    panel.box.click()
    keys.type(draft)
    keys.press("ArrowUp")
    assert text_in(panel.box) == draft
    for key in ("Control+Home", "ArrowUp"):
        keys.press(key)
    assert text_in(panel.box) == request
    keys.type("!")
    keys.press("ArrowDown")
    assert text_in(panel.box) == draft
    for key in ("Control+Home", "ArrowUp"):
        keys.press(key)
    model.script("Again.")
    keys.press("Enter")
    page.wait_for_cell(f"%%agent --mode plan\n{request}!")
    assert text_in(panel.box) == draft


def test_a_request_runs_with_what_the_pickers_showed(open_notebook, model, lab, tmp_path):
    page = open_notebook()
    page.run()
    panel = Panel(page)
    mode, chosen = (panel.root.get_by_label(name, exact=True) for name in ("Mode", "Model"))
    mode.select_option("chat")
    chosen.select_option("embedded")
    panel.box.press_sequentially("Kept.")
    page.js("jupyterapp.shell.activateById('jp-property-inspector')")
    mode.wait_for(state="detached")
    page.command("jupyter-agent:open")
    page.command("docmanager:open", path=(other := lab.write(first_cell(model))))
    panel.see(other)
    assert (mode.input_value(), chosen.input_value()) == ("chat", "embedded")
    assert text_in(panel.box) == ""
    page.command("docmanager:open", path=page.name)
    panel.wait_for_draft("Kept.")
    panel.press("Send")
    page.wait_for_cell("%%agent --mode chat --model embedded\nKept.")
    panel.see("Ask again")  # The tests have no embedded model.
    assert model.requests == []

    # The default model changes while the request waits.
    chosen.select_option("")
    expect(chosen.locator("option:checked")).to_have_text("scripted")
    change = UNTIL.format(str(tmp_path / "go")) + "%config JupyterAgent.model = 'another'"
    page.start(page.append(change))
    panel.ask("For the first model only.")
    panel.see("Waiting for the kernel")
    (tmp_path / "go").touch()
    panel.see("the model has changed")
    assert (text_in(panel.box), model.requests) == ("For the first model only.", [])
    expect(chosen.locator("option:checked")).to_have_text("another")
    model.script("Hello.")
    panel.press("Send")
    panel.see("Hello.")
    assert model.requests[0]["model"] == "another"
    assert "tools" not in model.requests[0]


def test_the_prompt_box_answers_questions_and_the_shortcut_stops(open_notebook, model, lab):
    (target := lab.root / "mine.txt").touch()
    page = open_notebook()
    page.run()
    panel, keys = Panel(page), page.page.keyboard
    model.script(
        calls(call("ask_user", question="Which year?")),
        code("import os\nos.remove('mine.txt')"),
        code("import os\nos.unlink('mine.txt')"),
        code("1", hold=threading.Event()),
    )
    panel.ask("Go.")
    panel.see("Which year?")
    keys.type("The last one.\n")
    panel.see("os.remove")
    assert panel.box.get_attribute("aria-placeholder").startswith("Type yes")
    keys.type("Yes, but not yet.\n")
    panel.root.locator(".jp-agent-question").get_by_text("unlink").wait_for()
    assert target.exists()
    keys.type("yes\n")
    wait_until(model.waiting.is_set)
    assert not target.exists()
    assert model.results()[0] == "The user answers: The last one."
    assert "Yes, but not yet." in model.results()[1]
    page.wait_for_cell("> **Remark:** “Which year?” The last one.")
    keys.press("Control+Shift+.")
    panel.see("Stopped")


def test_nothing_is_approved_that_the_user_has_not_seen(open_notebook, model, lab):
    for name in "abc":
        (lab.root / f"{name}.txt").touch()
    page = open_notebook()
    page.run()
    panel, keys, hold = Panel(page), page.page.keyboard, threading.Event()
    card = panel.root.locator(".jp-agent-question")
    model.script(code(*(f"import os\nos.remove('{name}.txt')" for name in "abc"), hold=hold), "Ok.")
    panel.ask("Go.")
    wait_until(model.waiting.is_set)
    keys.type("ok")
    hold.set()
    card.get_by_text("'a.txt'").wait_for()
    panel.box.press("Enter")
    panel.see("before the question came")
    assert (lab.root / "a.txt").exists()
    panel.box.press("Enter")

    card.get_by_text("'b.txt'").wait_for()
    panel.button("Allow once").dispatch_event("click", {"detail": 2})
    panel.press("Edit")
    card.get_by_label("The code to run instead").fill("print('kept')")
    panel.box.press_sequentially("yes\n")
    card.get_by_text("'c.txt'").wait_for()
    panel.press("Refuse")
    page.wait_for_cell("Ok.")
    assert [(lab.root / f"{name}.txt").exists() for name in "abc"] == [False, True, True]
    assert "print('kept')" in page.sources()


def test_a_waiting_request_is_never_lost(open_notebook, model, tmp_path):
    page = open_notebook()
    page.run()
    panel = Panel(page)
    page.append(UNTIL.format(str(tmp_path / "go")) + "1 / 0")
    page.append("print('never')")
    page.start()
    for request in ("First.", "Second thoughts.", "Last."):
        panel.ask(request)
    panel.root.get_by_role("button", name="Cancel").nth(1).click()
    panel.wait_for_draft("Second thoughts.")
    page.js("panel.content.activeCellIndex = 2")
    page.js("void jupyterapp.commands.execute('jupyter-agent:explain')")
    page.wait("panel.model.cells.get(3)?.executionState === 'running'")
    model.script("One.", "Two.", "It fails.")
    (tmp_path / "go").touch()
    page.wait_for_cell("It fails.")
    asked = [source for source in page.sources() if source][5:]
    assert asked == ["%%agent\nFirst.", "One.", "%%agent\nLast.", "Two."]
    page.finish()

    page.wait_idle()
    page.start(page.append(UNTIL.format(str(tmp_path / "again")) + "1 / 0"))
    panel.press("Undo")
    (tmp_path / "again").touch()
    panel.see("Undone")
    page.finish()

    page.wait_idle()
    forever = page.append(UNTIL.format(str(tmp_path / "never")))
    page.start(forever)
    panel.ask("Through a restart.")
    panel.see("Waiting for the kernel")
    page.js("panel.content.activeCellIndex = arg", forever)
    page.js("void jupyterapp.commands.execute('jupyter-agent:explain')")
    expect(panel.root.get_by_text("Waiting for the kernel")).to_have_count(2)
    panel.box.press("ArrowUp")  # The request must come back to the draft, and not to this.
    expect(panel.box).not_to_have_text(re.compile("^$|^Ask about"))
    page.js("await panel.sessionContext.restartKernel()")
    panel.see("This was not sent")
    panel.wait_for_draft("Through a restart.")

    # A button's request that the restart dropped is one press away.
    page.wait_idle()
    page.run(0)
    model.script("It waits.")
    panel.press("Ask")
    page.wait_for_cell("It waits.")
    page.finish()

    page.start(forever)
    panel.root.get_by_label("Mode", exact=True).select_option("chat")
    panel.press("Send")
    panel.see("Waiting for the kernel")
    page.reload()
    Panel(page).wait_for_draft("Through a restart.")
    assert panel.root.get_by_label("Mode", exact=True).input_value() == "chat"
