"""JupyterLab in Chromium, with a real kernel."""

import json
import threading

from playwright.sync_api import expect

from support import edits
from support.kernel import text_of, wait_until
from support.lab import first_cell
from support.replies import Reply, code, error

FARES = """\
import pandas as pd
df = pd.DataFrame({"class": [1, 2, 1, 3], "sex": list("fmmf"), "fare": [90.0, 20.0, 70.0, 8.0]})"""
UNTIL_GO = "import os, time\nprint('waiting')\nwhile not os.path.exists({!r}): time.sleep(0.02)\n"


def test_the_story_and_run_all_twice(open_notebook, model):
    page = open_notebook(FARES, "%%agent\nWhich class paid the highest mean fare? Plot it.")
    hold = threading.Event()
    table, chart = (
        "by_class = df.groupby('class').fare.mean()\nby_class",
        "by_class.plot.bar(figsize=(4, 2));",
    )
    answer = "**First class** paid most: $80, against $20 in second."
    model.script(
        code("df.Fare.mean()"),
        code(table),
        code(chart, text="Now I will draw it.", hold=hold),
        answer,
    )
    page.start()
    page.see("Now I will draw it.")
    expect(page.page.locator(".jp-agent-run .jupyter-widgets").first).to_be_visible()
    page.see("Rolled back: AttributeError").click()
    page.see("df.Fare.mean()")
    assert page.sources()[3:] == [table]
    page.photograph("running")
    hold.set()
    page.finish()
    page.see("First class paid most: $80, against $20 in second.")
    expect(page.page.locator(".jp-OutputArea img")).to_be_visible()
    page.photograph("answered")

    model.script(code("df.groupby(['class', 'sex']).fare.mean() - by_class"), "Women paid more.")
    page.run(page.append("%%agent\nnow by sex too"))
    page.see("Women paid more.")
    page.js("await Promise.all([1, 2, 3].map(() => panel.context.save()))")
    cells = page.saved()
    roles = [cell.metadata.get("jupyter_agent", {}).get("role") for cell in cells if cell.source]
    assert roles[2:] == ["prompt", "step", "step", "answer", "prompt", "step", "answer"]
    assert [cell.execution_count for cell in cells[2:5]] == [3, 5, 6]
    assert "80.0" in text_of(cells[3].outputs)
    assert "widget" not in json.dumps(cells)
    assert "jupyter_agent_host" not in json.dumps(cells)

    sources, asked = [s for s in page.sources() if s], len(model.requests)
    page.run()
    page.js("await panel.sessionContext.restartKernel()")
    page.run()
    assert ([s for s in page.sources() if s], len(model.requests)) == (sources, asked)
    assert "error" not in [o.output_type for cell in page.saved() for o in cell.get("outputs", ())]

    page.js("await panel.sessionContext.shutdown()")
    page.reload()
    page.see("Answered")
    assert page.page.get_by_text("model not found").count() == 0


def test_stop_works_while_the_kernel_is_busy(open_notebook, model):
    page = open_notebook("%%agent\nGo.", "print('Run All went on')")
    model.script(code("kept = 1"), code("partial = 1\nprint('spinning')\nwhile True: pass"))
    page.start()
    page.wait("panel.model.cells.get(3)?.outputs?.length")
    assert page.js("return panel.sessionContext.session.kernel.status") == "busy"
    page.press("Stop")
    page.finish()
    page.see("Stopped")
    cells = page.saved()
    assert [cell.source for cell in cells[2:4]] == ["kept = 1", "print('Run All went on')"]
    assert not cells[3].outputs
    assert "tags" not in cells[1].metadata
    page.command("notebook:undo-cell-action")
    assert page.sources()[2:4] == ["kept = 1", "print('Run All went on')"]

    model.script(Reply("Thinking aloud", hold=threading.Event()))
    page.start(page.append("%%agent\nAnother."))
    page.see("Thinking aloud")
    page.press("Stop")
    page.finish()
    wait_until(model.hung_up.is_set)
    page.run(page.append("print('usable', kept, 'partial' in dir())"))
    page.see("usable 1 False")


def test_a_step_that_was_edited_as_it_failed_is_the_users(open_notebook, model, tmp_path):
    page = open_notebook("%%agent\nGo.")
    failing = UNTIL_GO.format(str(tmp_path / "go")) + "1 / 0"
    model.script(code(failing), "Sorry.")
    page.start()
    page.wait_for_cell(failing)
    page.set_source(2, "print('mine', 6 * 7)")
    (tmp_path / "go").touch()
    page.finish()
    page.run(2)
    page.see("mine 42")


def test_a_reload_just_after_a_run_loses_nothing(open_notebook, model):
    page = open_notebook()
    model.script(code("a = 1"), "All done.")
    page.run(0)
    page.run(page.append("%%agent\nGo."))
    page.reload()
    page.wait_for_cell("All done.")
    assert [s for s in page.sources() if s][1:] == ["%%agent\nGo.", "a = 1", "All done."]


def test_a_run_whose_save_failed_is_there_after_a_reload(open_notebook, model):
    page = open_notebook("%%agent\nGo.")
    model.script(code("a = 1"), "All done.")
    page.run(0)
    # As the browser does to a save that is under way when the page is reloaded.
    page.page.route(
        "**/api/contents/*.ipynb*",
        lambda route: route.abort() if route.request.method == "PUT" else route.fallback(),
    )
    page.run(1)
    page.js("await panel.context.save().catch(() => {})")  # It comes after the run's own.
    page.page.unroute_all()
    page.reload()
    page.wait_for_cell("All done.")
    assert [s for s in page.sources() if s][2:] == ["a = 1", "All done."]


def test_a_step_that_kills_the_kernel_is_commented_out(open_notebook, model, tmp_path):
    killing = UNTIL_GO.format(str(tmp_path / "go")) + "os._exit(1)"
    model.script(code(killing))
    page = open_notebook("%%agent\nGo.")
    page.start()
    page.wait_for_cell(killing)
    (tmp_path / "go").touch()
    wait_until(lambda: any(s.startswith("# The kernel died") for s in page.sources()))
    assert killing not in page.sources()


def test_run_all_over_an_edited_prompt_runs_the_cells_below_once(open_notebook, model):
    model.script(code("items = [1]"), "Made.", code("items = [5]"), "Made anew.")
    page = open_notebook("%%agent\nMake it.", "items.append(2)\nprint(items)")
    page.run()
    page.set_source(1, "%%agent\nMake it larger.")
    page.start(1)
    page.finish()
    page.see("[5, 2]")
    model.script(code("items = [7]"), "Made once more.")
    page.set_source(1, "%%agent\nMake it larger still.")
    page.js("panel.content.activeCellIndex = 1")
    page.command("notebook:run-all-below")
    page.see("[7, 2]")


def test_a_reload_in_mid_run_loses_no_cell(open_notebook, model, tmp_path):
    page = open_notebook()
    waiting = UNTIL_GO.format(str(tmp_path / "go")) + "print('went')"
    hold = threading.Event()
    model.script(code("print('before')"), code(waiting), Reply("All done.", hold=hold))
    page.run(0)
    page.start(page.append("%%agent\nGo."))
    page.wait_for_cell(waiting)
    page.reload()
    page.see("Running step 2")
    expect(page.page.get_by_role("button", name="Stop", exact=True)).to_be_visible()
    (tmp_path / "go").touch()
    page.see("All done.")
    hold.set()
    page.wait_for_cell("All done.")
    page.see("Answered")
    cells = page.saved()
    assert [c.source for c in cells[1:]] == [
        "%%agent\nGo.",
        "print('before')",
        waiting,
        "All done.",
    ]
    assert [text_of(cell.outputs) for cell in cells[2:4]] == ["before\n", "waiting\nwent\n"]
    assert cells[1].metadata.jupyter_agent.answered


def test_a_run_that_ends_while_no_page_is_open_is_written_later(open_notebook, model, tmp_path):
    page = open_notebook("%%agent\nGo.")
    waiting = UNTIL_GO.format(str(tmp_path / "go")).strip()
    model.script(code(waiting), "All done.")
    page.start()
    page.wait_for_cell(waiting)
    page.page.goto("about:blank")
    (tmp_path / "go").touch()
    wait_until(lambda: page.server.api("kernels")[0]["execution_state"] == "idle")
    page.page.goto(page.new_address())
    page.wait_for_cell("All done.")
    assert [source for source in page.sources()[2:] if source] == [waiting, "All done."]


def test_two_notebooks_at_once(open_notebook, model, servers, lab):
    other_model, holds = servers(), [threading.Event(), threading.Event()]
    model.script(code("one = 1", hold=holds[0]), "First.")
    other_model.script(code("two = 2", hold=holds[1]), "Second.")
    page = open_notebook("%%agent\nOne.")
    page.start()
    wait_until(model.waiting.is_set)
    other = lab.write(first_cell(other_model), "%%agent\nTwo.")
    page.switch_to(other)
    page.wait_idle()
    page.start()
    wait_until(other_model.waiting.is_set)
    for hold in holds:
        hold.set()
    page.wait_for_cell("Second.")
    assert [source for source in page.sources()[2:] if source] == ["two = 2", "Second."]
    page.command("docmanager:open", path=page.name)
    page.wait_for_cell("First.")
    assert [source for source in page.sources()[2:] if source] == ["one = 1", "First."]


def test_editing_and_pasting_reopen_a_prompt(open_notebook, model):
    page = open_notebook("%%agent\nGo 🐧.", minor=4)
    model.script(code("x = 'old'"), "Old.", code("x = 'new'"), "New.")
    page.run()
    assert page.saved()[1].metadata.tags == ["skip-execution"]
    page.reload()
    page.wait_idle()
    page.run()
    assert len(model.requests) == 2
    page.set_source(1, "%%agent\nGo anew.")
    assert "tags" not in page.saved()[1].metadata
    page.append("print('x is', x)")
    page.run()
    page.see("x is new")
    assert page.sources()[1:4] == ["%%agent\nGo anew.", "x = 'new'", "New."]

    page.js("panel.content.activeCellIndex = 1")
    page.command("notebook:duplicate-below")
    original, pasted = page.saved()[1:3]
    assert pasted.source == original.source
    assert (original.metadata.get("tags"), pasted.metadata.get("tags")) == (
        ["skip-execution"],
        None,
    )


def test_a_loop_asks_the_user_in_the_dark_theme(open_notebook, model):
    page = open_notebook("%%agent\nGo.", "%%agent\nFail.")
    page.command("apputils:change-theme", theme="JupyterLab Dark")
    model.script(*[code("1 / 0")] * 3, "I give up.", error(401, "Incorrect API key."))
    page.start()
    page.see("the same call 3 times")
    page.photograph("dark-question")
    page.press("Yes")
    page.finish()
    page.see("I give up.")
    page.see("wants an API key")
    page.photograph("dark-failed")
    page.command("apputils:change-theme", theme="JupyterLab Light")


def test_a_flood_of_output_and_widgets_arrive_whole(open_notebook, model):
    page = open_notebook("%%agent\nGo.")
    flood = "for n in range(4000): print(n, flush=True)"
    widget = "import ipywidgets\ndisplay(ipywidgets.Button(description='Press'))"
    model.script(code(widget, flood), "Done.")
    page.run()
    page.wait_for_cell("Done.")
    page.js("await panel.content.scrollToItem(2)")
    expect(page.page.get_by_role("button", name="Press", exact=True)).to_be_visible()
    assert text_of(page.saved()[3].outputs).split() == [str(n) for n in range(4000)]


def test_the_extension_applies_edits_as_python_does(open_notebook):
    page = open_notebook()
    for case in edits.CASES:
        cells = page.js(
            """
            const [cells, edits, log] = arg, { model, sessionContext } = panel;
            model.fromJSON({ cells, metadata: model.metadata, nbformat: 4, nbformat_minor: 5 });
            const notebook = sessionContext.session.id;
            const content = { kind: 'edits', log, notebook, first: 0, edits };
            const header = { msg_type: 'jupyter_agent_update' };
            sessionContext.iopubMessage.emit({ header, parent_header: {}, content });
            await panel.context.ready;
            return model.toJSON().cells;
            """,
            [edits.first_cells(case), case["edits"], case["name"]],
        )
        edits.check(case, cells)


def test_without_the_extension_the_prompt_becomes_the_code(open_notebook, model):
    open_notebook.context.route("**/extensions/jupyter-data-agent/**", lambda route: route.abort())
    page = open_notebook(FARES, "%%agent\nWhat is the mean fare?", new_tab=True)
    hold = threading.Event()
    model.script(
        code("df.Fare"),
        code("df.fare.mean()", "df.fare.plot(figsize=(4, 2));"),
        Reply("It is **47**.", hold=hold),
    )
    page.start()
    page.see("Writing")
    assert page.page.locator(".jp-OutputArea button").count() == 0
    hold.set()
    page.finish()
    page.see("It is 47.")
    page.photograph("no-extension")
    rewritten = page.saved()[2]
    assert rewritten.source.startswith(
        "# %%agent\n# What is the mean fare?\n\ndisplay(df.fare.mean())"
    )
    assert "Fare" not in rewritten.source
    assert any("image/png" in output.get("data", ()) for output in rewritten.outputs)
    page.run()
    assert len(model.requests) == 3
    assert "47.0" in text_of(page.saved()[2].outputs)
