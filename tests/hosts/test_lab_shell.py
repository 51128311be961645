"""The shell and the editor in JupyterLab."""

from support.kernel import wait_until
from support.replies import Reply, call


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
