"""`jupyter agent run` on a report whose data has changed."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from jupyter_agent.agent.cell_edits import apply_edit
from jupyter_agent.base.metadata import KEY, new_marker
from jupyter_agent.hosts.cli import main
from jupyter_agent.notebook.files import file_lock
from jupyter_agent.notebook.stale import after_new_output, is_stale

from support.kernel import PATIENCE, text_of, users_environment
from support.replies import block, code, error

FEBRUARY = ["run", "report.ipynb", "-p", "month", "2026-02"]
TOTAL = "df['units'] *= 10\nprint(df.units.sum())"


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    (tmp_path / "2026-01.csv").write_text("city,units\nOslo,300\nLima,41\n")
    (tmp_path / "2026-02.csv").write_text("city,units\nOslo,300\nLima,52\nPune,7\n")
    monkeypatch.chdir(tmp_path)


def write(*sources):
    defaults = new_code_cell('month = "2026-01"', metadata={"tags": ["parameters"]})
    load = "import pandas as pd\ndf = pd.read_csv(f'{month}.csv')"
    cells = [defaults, *map(new_code_cell, [load, *sources])]
    nbformat.write(new_notebook(cells=cells), "report.ipynb")


def read():
    return nbformat.read("report.ipynb", 4)


def answers():
    return [cell for cell in read().cells if cell.metadata.get(KEY, {}).get("role") == "answer"]


def test_only_the_stale_answer_is_reworded_and_in_one_request(model, capsys):
    write("%%agent --critic\nTotal?", "%%agent\nOslo?", "print(df.units.sum())")
    model.script(code(TOTAL), "January had 3,410 units.", "APPROVE")
    model.script(code("print(df.units[0])"), "Oslo had 3,000.")
    assert main(["run", "report.ipynb"]) == 0
    notebook, (total, oslo) = read(), answers()
    old = next(cell for cell in notebook.cells if cell.id == total.id)
    old.source += "\n\n> **Checks**\n> An old finding."
    old.metadata[KEY] |= new_marker(old.metadata[KEY].run, "answer", old.id, old.source)
    old.metadata.tags = ["summary"]
    nbformat.write(notebook, "report.ipynb")
    model.requests.clear()
    capsys.readouterr()

    assert main(FEBRUARY) == 1
    said = capsys.readouterr().err
    assert "Input df changed: 3 rows, was 2." in said
    assert "column 'city' has new categories 'Pune'" in said
    assert "1 stale answer, in cell 6. Add --refresh" in said
    assert ([is_stale(cell) for cell in answers()], model.requests) == ([True, False], [])

    model.script("February had 3,590 units, not 3,410.")
    assert main([*FEBRUARY, "--refresh"]) == 0
    assert len(model.requests) == 1
    assert "January had 3,410 units." in model.sent()
    assert model.results() == ["3590"]
    assert not any(text in model.sent() for text in ("Checks", "Stale", "cell-id"))
    new, same = answers()
    assert (new.id, new.metadata.tags, same.source) == (total.id, ["summary"], oslo.source)
    assert new.source.startswith("February had [3,590](#cell-id=")
    assert new.metadata[KEY].untraced == ["3,410"]
    cells = read().cells
    assert text_of(cells[-1].outputs) == "3590\n"
    assert [cell.source for cell in cells].count('# Parameters\nmonth = "2026-02"\n') == 1
    assert cells[3].metadata[KEY].spent.requests == 4


def test_a_reworded_answer_has_the_findings_of_the_new_data(model):
    Path("2026-02.csv").write_text("city,units\nOslo,300\nLima,52\n,7\n")
    write("%%agent\nTotal?")
    model.script(code("df.groupby('city').units.sum().sum()"), "It is 341.", "It is 352.")
    assert (main(["run", "report.ipynb"]), main([*FEBRUARY, "--refresh"])) == (0, 0)
    *_, step, answer = read().cells
    assert "> - 1 row has no `city`" in answer.source
    assert [one.kind for one in step.metadata[KEY].findings] == ["missing_group"]
    assert (len(model.requests), "1 row has no `city`" in model.sent()) == (3, True)


def reported():
    assert main(["export", "report.ipynb", "-o", "report.md", "--report"]) == 0
    return Path("report.md").read_text()


def test_after_a_failed_month_the_old_answer_is_not_passed_off_as_new(model):
    write("%%agent\nTotal?")
    model.script(code("print(df.units.sum())"), "It is 341.")
    assert (main(["run", "report.ipynb"]), main(["run", "report.ipynb", "-p", "month", "x"])) == (
        0,
        1,
    )
    assert all(text in reported() for text in ("Out of date", "A part of it failed"))
    assert main(["run", "report.ipynb", "-p", "month", "2026-01"]) == 0
    assert answers()[0].source.startswith("It is [341]")


def test_words_and_titles_that_were_written_for_earlier_data_become_caveats(model):
    write("%%agent\nDraw it.")
    draw = "print(df.units[0])\ndf.plot.bar(x='city', y='units', title='Units in January 2026');"
    model.script(code(draw), "Oslo has 300, and is one of just two.")
    assert (main(["run", "report.ipynb"]), main([*FEBRUARY, "--refresh"])) == (0, 0)
    assert all(text in reported() for text in ("its words were not", "The title of one"))


def test_under_schema_no_value_is_sent_and_a_failed_request_loses_nothing(model, capsys):
    write("%%agent --privacy schema\nTotal?")
    model.script(code("total = int(df.units.sum())"), "It is {{total}}.")
    assert main(["run", "report.ipynb"]) == 0
    model.script(error(401, "No."), "Now it is {{total}}.")
    assert main([*FEBRUARY, "--refresh"]) == 1
    assert "The answer was not reworded" in capsys.readouterr().err
    assert answers()[0].source.endswith("\n\nIt is 341.")
    assert main([*FEBRUARY, "--refresh"]) == 0
    assert answers()[0].source == "Now it is 359."
    assert not any(value in model.sent() for value in ("341", "359", "Oslo", "Pune"))


def test_a_small_models_answer_is_made_from_the_new_output(model):
    model.be_small()
    write("%%agent --into said\nUnits by city?", "print(said)")
    model.script(block("print(df.set_index('city').units)"), "Done.")
    assert main(["run", "report.ipynb"]) == 0
    model.requests.clear()
    assert main([*FEBRUARY, "--refresh"]) == 0
    ((answer,), cells) = answers(), read().cells
    assert (is_stale(answer), "Lima     52" in answer.source, model.requests) == (False, True, [])
    assert "Pune" in cells[-3].source
    assert "Pune" in text_of(cells[-1].outputs)


@pytest.mark.parametrize(
    ("source", "untraced", "before", "now", "stale"),
    [
        ("Oslo sold most.", [], "Oslo", "Lima", True),
        ("Oslo sold most.", [], "Oslo 3", "Oslo 4", False),
        ("```text\na 1\nb 2\n```", [], "a 1\nb 2", "a 2\nb 1", True),
        ("In all, 7.", ["7"], "3 4", "3 5", True),
        ("In all, 7.", ["7"], "3 4", "3  4", False),
        ("The peak is [9](#cell-id=step).", [], "from 1 to 8", "from 1 to 6", True),
    ],
)
def test_what_tracing_cannot_watch_is_stale_until_the_output_returns(
    source, untraced, before, now, stale
):
    marker = new_marker("run", "answer", "answer", source, untraced=untraced)
    answer = new_markdown_cell(source, id="answer", metadata={KEY: marker})

    def rerun(*texts):
        old, new = ([{"output_type": "stream", "name": "stdout", "text": text}] for text in texts)
        for edit in list(after_new_output(answer, {"id": "step", "outputs": new}, old)):
            apply_edit([answer], edit)
        return is_stale(answer)

    assert [rerun(before, now), rerun(now, now), rerun(now, before)] == [stale, stale, False]
    assert answer.source == source


def test_nothing_waits_for_input_from_a_pipe_that_stays_open():
    sources = ["!read reply; echo shell went on", "import sys; sys.stdin.read()", "input('Month?')"]
    nbformat.write(new_notebook(cells=[*map(new_code_cell, sources)]), "report.ipynb")
    reading, writing = os.pipe()
    command = [sys.executable, "-m", "jupyter_agent", "run", "report.ipynb"]
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    done = subprocess.run(command, stdin=reading, env=users_environment(), **options)
    os.close(reading)
    os.close(writing)
    assert (done.returncode, "Cell 3 asks for input" in done.stderr) == (1, True)
    assert "shell went on" in text_of(read().cells[0].outputs)


def test_a_run_gives_up_on_a_file_that_stays_locked(capsys):
    write()
    with file_lock(Path("report.ipynb"), print, 0):
        assert main(["run", "report.ipynb", "--timeout", "0.1"]) == 1
    assert "Another run was still writing report.ipynb" in capsys.readouterr().err
