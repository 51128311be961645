"""Inserting, moving and deleting cells, in a real browser."""

from nbformat.v4 import new_code_cell, new_output

from support.lab import Panel
from support.replies import call, calls


def test_cells_are_arranged_with_the_users_yes_and_undo_puts_them_back(open_notebook, model):
    page = open_notebook("print(6 * 7)", "radius = 2")
    page.run()
    saved = [new_output("stream", text="saved long ago")]
    old = new_code_cell(
        "print(scratch)", outputs=saved, execution_count=2, metadata={"tags": ["x"]}
    )
    page.js("panel.model.sharedModel.insertCell(2, arg)", old)
    panel, before = Panel(page), page.saved()
    first, shown, _, radius = before[:4]
    model.script(
        calls(
            call("insert_cell", source="import math\nmath.tau", after=first.id),
            call("move_cell", cell=shown.id, after=radius.id),
            call("delete_cell", cell=old.id),
        ),
        "Tidied.",
    )
    panel.ask("Tidy up.")
    for question in ("Insert this cell below", "Move this cell below", "Delete this cell?"):
        panel.see(question)
        page.photograph(question.partition(" ")[0].lower())
        panel.press("Accept")
    panel.see("Tidied.")
    page.finish()
    assert "[output]\n42" in model.sent(0)
    assert "saved long ago" not in model.sent()
    cells = page.saved()
    assert [cell.source for cell in cells[1:4]] == [
        "import math\nmath.tau",
        radius.source,
        shown.source,
    ]
    assert (len(cells[1].outputs), cells[3].outputs) == (1, shown.outputs)

    panel.press("Undo")
    page.wait_for_cell(old.source)
    page.finish()
    for cell, original in zip(page.saved(), before[:4], strict=False):
        for one in (cell, original):
            one.metadata.pop("trusted", None)
        assert cell == original
