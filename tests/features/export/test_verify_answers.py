"""`--verify` covers the answers and the script, and passes what only a library varies."""

from copy import deepcopy

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from support.exports import exported, ran
from support.replies import code

pytestmark = pytest.mark.kernel


def failures(report):
    return {one.cell_id: one.detail for one in report.verdicts if one.status != "same"}


def test_a_fresh_run_must_support_the_answers_numbers(kernel, model, tmp_path):
    (tmp_path / "n.csv").write_text("n\n" + "7\n" * 38)
    kernel.run("import pandas as pd\ndf = pd.read_csv('n.csv')")
    kernel.run("rate = 2.5")
    model.script("It has 38 rows.", code("print(rate * 100)"), "It is 250.")
    kernel.ask("How long is df?")
    kernel.ask("What is the rate?")
    assert exported(tmp_path, kernel.cells, verify=True)[0].ok
    edited = deepcopy(kernel.cells)
    edited[-1].source = edited[-1].source.replace("[250]", "[950]")
    report, _ = exported(tmp_path, edited, verify=True)
    assert failures(report) == {edited[-1].id: "Its cell doesn't show 950."}
    (tmp_path / "n.csv").write_text("n\n" + "7\n" * 39)
    kernel.cells[1].source = "rate = 4"
    for cell in (kernel.cells[1], *kernel.with_role("step")):
        kernel.run(cell)
    report, _ = exported(tmp_path, kernel.cells, verify=True)
    first, second = (cell.id for cell in kernel.with_role("answer"))
    assert failures(report) == {
        first: "df no longer gives 38.",
        second: "Its cell no longer shows 250.",
    }


def test_a_script_is_verified_as_a_script(tmp_path):
    result = nbformat.v4.new_output("execute_result", data={"text/plain": "{'a': 2,\n 'b': 3}"})
    cells = [
        ran("n = 2\nprint(n)", "2"),
        ran("dict(a=n, b=3)", "", result),
        ran("display(n);", "2"),
    ]
    assert exported(tmp_path, cells, "out.py", verify=True)[0].ok
    cells += [ran("print(n + 1)", "4", id="other"), ran("print(_['a'])", "2", id="last")]
    found = failures(exported(tmp_path, cells, "out.py", verify=True)[0])
    assert found.keys() == {"other", "last"}
    assert found["last"].startswith("NameError")


VARYING = {
    "data": "import numpy as np, pandas as pd, polars as pl, seaborn as sns\n"
    "df = pd.read_csv('d.csv')\ntable = pl.read_csv('d.csv')",
    "bars": "sns.barplot(df, x='kind', y='v');",
    "capped": "sns.barplot(df, x='v', y='kind', capsize=0.2);",
    "groups": "table.group_by('kind').agg(pl.col('v').max())",
    "many": "print(table.group_by('shop').agg(pl.col('v').max()))",
    "ranking": "table.group_by('kind').agg(pl.col('v').mean()).sort('v').select('kind')",
    "timed": "import time\nt = time.time()\n"
    "print(f'mean wait {df.v.mean():.2f} s, took {time.time() - t:.6f} s')",
    "scores": "from sklearn.linear_model import Ridge\n"
    "from sklearn.model_selection import cross_validate\n"
    "scores = cross_validate(Ridge(), df[['shop']], df.v)\nscores",
    "frame": "pd.DataFrame(scores)",
    "means": "print(pd.DataFrame(scores).mean())",
}


def test_only_the_part_that_a_library_varies_is_ignored(tmp_path):
    def write_data(more):
        rows = (f"{'abcd'[n % 4]},{n % 24},{n * 37 % 50 + more * (n % 4 == 1)}" for n in range(48))
        (tmp_path / "d.csv").write_text("\n".join(["kind,shop,v", *rows]))

    write_data(0)
    notebook = new_notebook(cells=[new_code_cell(code, id=name) for name, code in VARYING.items()])
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    assert failures(exported(tmp_path, notebook.cells, verify=True)[0]) == {}
    write_data(1.0)
    changed = failures(exported(tmp_path, notebook.cells, verify=True)[0])
    assert changed.keys() >= VARYING.keys() - {"data", "ranking"}
    write_data(50)
    assert "ranking" in failures(exported(tmp_path, notebook.cells, verify=True)[0])
