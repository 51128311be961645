"""Every state of the panel and the run view. Set SCREENSHOTS to a folder to look at them."""

import os
import threading

import pytest
from playwright.sync_api import expect

from support.kernel import wait_until
from support.lab import Panel
from support.replies import Reply, call, calls, code, edit_of_named_cell, error, finished, plan

FARES = (
    "import pandas as pd\n"
    "fares = pd.DataFrame({'deck': ['A', 'B', 'A'], 'fare': [10.5, 20.0, 30.0], 'age': [5, 6, 7]})"
)
ANSWER = (
    "Deck A paid **20.25** on average.\n\n| deck | fare |\n|---|---|\n| A | 20.25 |\n\n"
    "That is 7% more than last year."
)


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_every_state_fits_and_is_accessible(open_notebook, model, theme):
    open_notebook.context.grant_permissions(["clipboard-read"])
    page = open_notebook(FARES, new_tab=True)  # The panel widens only when it is first shown.
    page.page.set_viewport_size({"width": 1300, "height": 720})
    page.command("apputils:change-theme", theme=f"JupyterLab {theme}")
    page.run()
    panel, keys = Panel(page), page.page.keyboard
    notebook, card = page.page.locator(".jp-Notebook"), panel.root.locator(".jp-agent-question")
    wait_until(lambda: panel.root.bounding_box()["width"] >= 400, "the panel to be wide")
    findings = {}

    def check(state):
        # The wide panel is quick to check, so it is left out unless it is photographed.
        for width in (420, 250) if os.environ.get("SCREENSHOTS") else (250,):
            panel.resize(width)
            page.photograph(f"{state}-{theme}-{width}")
            assert panel.root.evaluate("node => node.scrollWidth <= node.clientWidth")
            for part in card.locator("p, button, input, .cm-editor").all():
                expect(part).to_be_in_viewport(ratio=0.99)
        if found := page.serious_findings():
            findings[state] = found

    panel.see("Summarise fares")
    check("empty")
    page.command("jupyter-agent:setup")
    expect(panel.root.get_by_label("Provider")).to_be_focused()
    check("setup")
    panel.press("Close")

    hold = threading.Event()
    model.script(code("fares.groupby('deck').fare.mean()"), Reply(ANSWER, hold=hold), ANSWER)
    panel.ask("Which deck paid most, and is it not in 'A'?")
    panel.see("more than last year")
    check("running")
    hold.set()
    panel.see("Undo")
    for part in (panel.root, notebook):
        expect(part.locator(".jp-agent-untraced")).to_have_text("(not traced to code)")
        expect(part.get_by_text("cost unknown")).to_be_hidden()
        assert "tokens" not in part.inner_text()
    words = notebook.locator(".jp-agent-prompt-cell .cm-line").last
    colours = "node => [node, ...node.querySelectorAll('*')].map(n => getComputedStyle(n).color)"
    assert len(set(words.evaluate(colours))) == 1
    check("answer")
    panel.box.focus()
    page.tab_to(panel.button("Copy"), "Shift+Tab")
    keys.press("Enter")
    copied = page.js("return await navigator.clipboard.readText()")
    assert copied == ANSWER.replace("7%", "7% (not traced to code)")
    notebook.locator("summary", has_text="Answered").press("Enter")
    page.see("cost unknown")

    fares = FARES.replace("30.0", "50.0")
    page.set_source(1, fares)
    page.run(1)
    page.run(3)
    panel.see("no longer shows a number")
    check("stale")

    model.script(code("fares = (\n    fares.head(2)\n)\nfares.plot.bar()"), "Dropped.")
    panel.ask("Drop the last row.")
    panel.see("dropped 1 of the 3 rows")
    panel.see("fares = (fares.head(2)")
    figure = panel.root.get_by_role("img", name="The figure of this step")
    assert figure.evaluate("async node => (await node.decode(), node.naturalWidth)") > 100
    check("warning")
    panel.press("Undo")
    panel.see("Undone")
    check("undone")

    model.script(edit_of_named_cell(fares.replace("'B'", "'C'")), error(401, "Incorrect API key."))
    panel.box.press_sequentially("Rename deck B in @DataFr")
    panel.root.get_by_role("option", name="fares = pd.DataFrame").wait_for()
    page.photograph(f"mentions-{theme}")
    keys.press("Tab")
    keys.press("Enter")
    expect(card.locator(".jp-agent-added .jp-agent-changed")).to_have_text("C")
    expect(notebook.locator(".jp-agent-chip")).to_contain_text("fares = pd.DataFrame")
    assert "@cell" not in panel.root.inner_text() + notebook.inner_text()
    assert "@cell:" in model.sent(-1)
    check("diff")
    panel.press("Reject")
    panel.see("wants an API key")
    check("failed")

    long_step = "import os\n# Many lines.\n" + "x = len('text')\n" * 40 + "os.system('true')"
    model.script(
        calls(plan("Total the fares", "Compare the decks", "Write it up")),
        calls(call("python", code="total = 60.5"), finished(1, "The fares are totalled.")),
        calls(call("ask_user", question="Which year do you mean?", choices=["This", "Last"])),
        code(long_step),
    )
    panel.root.get_by_label("Mode", exact=True).select_option("plan")
    panel.ask("Why do fares differ?")
    panel.see("Follow this plan?")
    check("plan")
    panel.press("Approve")
    panel.see("Which year do you mean?")
    check("question")
    panel.press("Last")
    panel.see("This step would run")
    expect(notebook.get_by_role("button", name="Refuse")).to_be_in_viewport(ratio=0.99)
    check("approval")
    panel.press("Stop")
    panel.button("Continue").wait_for()
    expect(panel.root.locator(".jp-agent-turn").last.locator(".jp-mod-error")).to_have_count(0)
    expect(notebook.get_by_text("Stopped.", exact=True)).to_be_hidden()
    check("stopped")

    panel.box.focus()
    page.tab_to(panel.root.get_by_title("Export…").first, "Shift+Tab")
    keys.press("Enter")
    page.page.locator(".jp-agent-export").wait_for()
    page.photograph(f"export-{theme}")
    assert (findings, page.serious_findings()) == ({}, [])
    keys.press("Escape")
    page.command("apputils:change-theme", theme="JupyterLab Light")
