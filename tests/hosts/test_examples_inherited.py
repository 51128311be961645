"""`jupyter agent ask --notebook` on notebooks that are broken in different ways."""

import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from jupyter_agent.hosts.cli import main

from support.kernel import text_of
from support.replies import block, call, calls

TAKE_OVER = ["ask", "Make this run", "--notebook", "old.ipynb", "-o", "new.ipynb"]
CHECKED = "Checked: the notebook ran from top to bottom"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def take_over(capsys, *sources):
    """Each cell has a saved output. Returns the status, what was printed, and the new cells."""
    saved = [new_output("stream", text="saved long ago")]
    cells = [
        new_code_cell(source, id=f"analysis-{number}", outputs=saved, execution_count=number)
        for number, source in enumerate(sources, 1)
    ]
    nbformat.write(new_notebook(cells=cells), "old.ipynb")
    before = Path("old.ipynb").read_bytes()
    status = main(TAKE_OVER)
    assert Path("old.ipynb").read_bytes() == before
    assert "saved long ago" not in Path("new.ipynb").read_text()
    nbformat.validate(new := nbformat.read("new.ipynb", 4))
    return status, capsys.readouterr().out, new.cells


def test_cells_out_of_order_are_arranged_and_each_change_is_named(model, capsys):
    model.script(
        calls(
            call("insert_cell", source="import math"),
            call("move_cell", cell="analysis-2", after=""),
            call("delete_cell", cell="analysis-3"),
            call("edit_cell", cell="analysis-4", source="# upload(area)"),
            call("run_cells", cells=["analysis-2", "analysis-1"]),
        ),
        "I only sorted the cells.",
    )
    writes = "area = round(math.pi * radius**2)\nopen('area.txt', 'w').write(str(area))\narea"
    status, said, cells = take_over(capsys, writes, "radius = 2", "scratch.head()", "upload(area)")
    assert "NameError: name 'math' is not defined" in model.sent(0)
    assert "@cell:analysis-4 code: upload(area)" in model.sent(0)
    assert "saved long ago" not in model.sent()
    assert {"insert_cell", "move_cell", "delete_cell", "edit_cell"} <= model.offered(0).keys()
    assert [c.source for c in cells[:4]] == ["radius = 2", "import math", writes, "# upload(area)"]
    assert (status, text_of(cells[2].outputs)) == (0, "13\n")
    for text in ("Deleted cell 3: `scratch.head()`", "Disabled cell 4: `upload(area)`", CHECKED):
        assert text in said
        assert text in cells[-1].source


def test_a_small_model_gets_one_failing_cell_after_another(model, capsys):
    model.be_small()
    model.script(block("rows = [1, 2]"), block("print(sum(rows))"))
    status, said, cells = take_over(capsys, "rows = [1, 2", "print sum(rows)")
    assert (status, len(model.requests), text_of(cells[1].outputs)) == (0, 2, "3\n")
    assert "Changed cell 2" in said
    assert CHECKED in said


def test_missing_data_is_not_made_up_and_risky_cells_are_not_run(model, capsys):
    Path("keep.txt").write_text("mine")
    invented = "import pandas as pd\ndf = pd.DataFrame({'units': [120, 80]})"
    model.script(
        calls(call("edit_cell", cell="analysis-3", source=invented)),
        calls(call("insert_cell", source="print(120, file=open('sales.csv', 'w'), flush=True)")),
        "It runs now.",
    )
    lifting = "%config JupyterAgent.approve = 'none'"
    reading = "name = 'sales'\nprint(open(f'{name}.csv').read())"
    status, said, cells = take_over(capsys, lifting, "import os\nos.remove('keep.txt')", reading)
    assert "Never invent data" in model.sent(0)
    assert "makes up data" in model.results()[0]
    assert (status, CHECKED in said) == (1, False)
    assert "`sales.csv` was missing, and the agent's own code created it" in said
    assert "Cell 2 (`import os`) was not run. Refused" in said
    assert (Path("keep.txt").exists(), Path("sales.csv").exists()) == (True, False)
    assert (cells[3].source, cells[3].outputs) == (reading, [])


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("import pandas as pd\npd.Series(range(3), name='n').to_csv('new.csv')", 1),
        ("import zipfile\nzipfile.ZipFile('sent.zip').extractall()", 0),
    ],
)
def test_a_cell_may_be_pointed_at_an_unpacked_file_but_not_a_made_one(model, capsys, step, status):
    with zipfile.ZipFile("sent.zip", "w") as archive:
        archive.writestr("new.csv", "n\n1\n")
    read = "import pandas as pd\npd.read_csv({!r})"
    edit = call("edit_cell", cell="analysis-1", source=read.format("new.csv"))
    model.script(calls(call("python", code=step), edit), "Fixed.")
    found, said, _ = take_over(capsys, read.format("/bob/targets.csv"))
    assert (found, CHECKED in said, Path("new.csv").exists()) == (status, not status, not status)


def test_a_cell_that_is_tagged_to_be_skipped_is_named(model, capsys):
    cell = new_code_cell("1 / 0", metadata={"tags": ["skip-execution"]})
    nbformat.write(new_notebook(cells=[new_code_cell("1"), cell]), "old.ipynb")
    model.script("Nothing to fix.")
    assert main(TAKE_OVER) == 1
    assert "Cell 2 (`1 / 0`) was not run. It has the tag" in capsys.readouterr().out


def test_the_models_word_that_it_runs_counts_for_nothing(model, capsys):
    model.script("It runs now.")
    status, said, _ = take_over(capsys, "1 / 0")
    assert (status, len(model.requests)) == (1, 1)
    assert "did not run from top to bottom. Cell 1 (`1 / 0`) fails: `ZeroDivisionError" in said


def test_the_inherited_notebook_cannot_be_the_output(model, capsys):
    nbformat.write(new_notebook(), "old.ipynb")
    Path("new.ipynb").symlink_to("old.ipynb")
    assert main([*TAKE_OVER, "--force"]) == 2
    assert "is never changed" in capsys.readouterr().err
