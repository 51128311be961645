"""Notebooks in the styles that analysts write, really run whole and pruned.

In support/analyses.txt a blank line ends a cell, and a cell that starts with - should be dropped.
"""

import contextlib

import pytest

from jupyter_agent.code.dataflow.prune import prune

from support import ROOT
from support.notebooks import code_cells

TEXT = (ROOT / "tests/support/analyses.txt").read_text()
ANALYSES = {
    title: body.strip().split("\n\n")
    for title, _, body in (one.partition("\n") for one in TEXT.split("=== ")[1:])
}


def cells_of(title):
    return code_cells(source.removeprefix("-") for source in ANALYSES[title])


@pytest.mark.parametrize("title", ANALYSES)
def test_exploration_and_dead_ends_are_dropped(title):
    wanted = [source for source in ANALYSES[title] if not source.startswith("-")]
    assert [cell["source"] for cell in prune(cells_of(title))] == wanted


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("title", ANALYSES)
def test_the_result_is_the_same_when_pruned(title, tmp_path):
    cells = cells_of(title)
    assert result_of(prune(cells), tmp_path / "pruned") == result_of(cells, tmp_path / "whole")


def result_of(cells, folder):
    import matplotlib.pyplot as plt
    import pandas as pd

    folder.mkdir()
    rows = (
        f"{day:%Y-%m-%d},{'abc'[n % 3]},{20 + n * 7 % 50 if n % 9 else ''},{n * n % 97},{n % 2}\n"
        for n, day in enumerate(pd.date_range("2024-01-01", periods=60))
    )
    (folder / "people.csv").write_text("day,town,age,pay,won\n" + "".join(rows))
    variables = {}
    with contextlib.chdir(folder), plt.rc_context(), pd.option_context("display.max_rows", 60):
        for cell in cells[:-1]:
            exec(cell["source"], variables)
        result = repr(eval(cells[-1]["source"], variables))
    plt.close("all")
    if "con" in variables:
        variables["con"].close()
    return result
