"""Exports of notebooks that the agent really wrote, and files that an export must respect."""

import nbformat
import pytest

from jupyter_agent.base.errors import UsageError

from support.exports import exported, ran
from support.replies import code, edit_of_named_cell


def test_undone_runs_and_the_answers_of_fixes_are_left_out(kernel, model, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    model.script(code("doubled = 2"), "Doubled.", edit_of_named_cell("1 + 1"), "A typing mistake.")
    for source in ("%config JupyterAgent.approve = 'none'", "%agent load a.csv"):
        kernel.run(source)
    for source in ("%%agent\nDouble it.", "%agent undo", "1 + one", "%agent fix"):
        kernel.run(source)
    _, output = exported(tmp_path, nbformat.from_dict(kernel.cells))
    first = nbformat.read(output, 4)
    load, fixed, _ = first.cells
    assert ("read_csv" in load.source, fixed.source) == (True, "1 + 1")
    authors = [{"model": "scripted", "cells": [fixed.id], "edited": []}]
    assert first.metadata.jupyter_agent.export.models == authors

    output.replace(tmp_path / "in.ipynb")
    _, output = exported(tmp_path, None)
    assert nbformat.read(output, 4).metadata.jupyter_agent.export.models == authors


def test_a_module_that_the_notebook_imports_is_not_replaced(tmp_path):
    (tmp_path / "helpers.py").write_text("precious = 1")
    with pytest.raises(UsageError, match="reads or imports"):
        exported(tmp_path, [ran("import helpers")], "helpers.py")
    assert (tmp_path / "helpers.py").read_text() == "precious = 1"


def test_verifying_fails_if_a_file_changes_while_the_cells_run(tmp_path):
    (data := tmp_path / "n.txt").write_text("3")

    def change(progress):
        if progress.startswith("Running cell 2"):
            data.write_text("4")

    cells = [ran("print(open('n.txt').read())", "3"), ran("pass")]
    report, output = exported(tmp_path, cells, verify=True, progress=change)
    assert (report.ok, report.warnings) == (
        False,
        ["n.txt changed while the cells ran. Verify again."],
    )
    assert nbformat.read(output, 4).metadata.jupyter_agent.export.verified is False
