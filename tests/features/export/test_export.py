"""Exports that run no kernel."""

import hashlib
import json
import os
import subprocess
import sys
from urllib.parse import unquote

import altair as alt
import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook, new_output

from jupyter_agent.base.errors import AgentError
from jupyter_agent.base.markdown import fenced
from jupyter_agent.data.figures.vega import restored_spec, stored_spec
from jupyter_agent.features.export.exporting import export_notebook
from jupyter_agent.features.export.outputs import IPYWIDGET_MIME
from jupyter_agent.features.export.stripping import Stripper
from jupyter_agent.hosts.cli import main
from jupyter_agent.notebook.protocol import WIDGET_MIME

from support.exports import a_run, exported, ran, shown

DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


def analysis():
    picture = shown({"image/png": DOT, WIDGET_MIME: {"model_id": "1"}}, alt="A [dot]")
    return [
        ran("%load_ext jupyter_agent\n%config JupyterAgent.model = 'x'"),
        ran("import pandas as pd\ndf = pd.read_csv('sales.csv')", id="load", execution_count=7),
        *a_run(
            "Total of unit_count? <b>",
            ran("print(len(df))", "2", id="look"),
            ran("print(df.units.sum())", "7", picture, id="total", execution_count=3),
            answer="[7](#cell-id=total) of [2](#cell-id=gone), and 9<sup> (not traced)</sup>.",
        ),
        ran("%agent cost", "Nothing"),
    ]


@pytest.fixture(autouse=True)
def _with_data(tmp_path, monkeypatch):
    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,4\n")
    monkeypatch.chdir(tmp_path)


def test_a_notebook_loses_the_agent_and_records_what_made_it(tmp_path):
    report, path = exported(tmp_path, analysis())
    nbformat.validate(json.loads(path.read_text()))
    notebook = nbformat.read(path, 4)
    load, request, look, total, answer, closing = notebook.cells
    assert (report.ok, report.warnings) == (True, [])
    assert (request.source, request.metadata) == ("> **Request:** Total of unit_count? &lt;b>", {})
    assert [cell.execution_count for cell in (load, look, total)] == [1, 2, 3]
    assert list(total.outputs[1].data) == ["image/png"]
    assert answer.source.startswith("[7](#cell-id=total) of 2, and 9<sup>")
    record = notebook.metadata.jupyter_agent.export
    checksum = hashlib.sha256((tmp_path / "sales.csv").read_bytes()).hexdigest()
    assert [(one.path, one.sha256) for one in record.files] == [("sales.csv", checksum)]
    assert (record.packages.pandas, record.versions_of) == (pd.__version__, "exporter")
    written = {"model": "some-model", "cells": ["look", "total", answer.id], "edited": []}
    assert record.models == [written]
    assert "`some-model`: cells 3–5" in closing.source
    assert json.loads(json.dumps(report.to_json()))["text"] == str(report)


def test_an_export_of_an_export_keeps_its_record_and_names_a_changed_file(tmp_path):
    _, first = exported(tmp_path, analysis())
    (tmp_path / "sales.csv").write_text("city,units\n")
    report = export_notebook(first, tmp_path / "again.ipynb", folder=tmp_path)
    assert report.warnings == ["sales.csv has changed since this notebook was first exported."]
    assert (tmp_path / "again.ipynb").read_text() == first.read_text()


def test_keep_prunes_to_a_cell(tmp_path):
    report, path = exported(tmp_path, analysis(), keep=["total"])
    assert report.dropped == ["look"]
    assert [c.id for c in nbformat.read(path, 4).cells if "outputs" in c] == ["load", "total"]


def test_a_run_under_nbconvert_gets_its_cells_and_an_open_prompt_is_named(tmp_path):
    step = shown({"text/plain": "6 * 7", "text/markdown": fenced("6 * 7", "python")})
    answer = shown({"text/plain": "It is 42.", "text/markdown": "It is 42."})
    cells = [
        ran("%%agent\nOne.", "", step, shown({"text/plain": "42"}), answer),
        ran("%%agent Two."),
    ]
    report, path = exported(tmp_path, cells)
    _, code, prose, request, _ = nbformat.read(path, 4).cells
    assert (code.source, code.outputs[0].data["text/plain"]) == ("6 * 7", "42")
    assert (prose.source, request.source) == ("It is 42.", "> **Request (not answered):** Two.")
    assert report.warnings == ["Cell 2 is a request that has not been answered."]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("%load_ext jupyter_agent\n%matplotlib inline\nx = 1", "%matplotlib inline\nx = 1"),
        ("if x:\n    %agent status\ny = 1", "if x:\n    pass\ny = 1"),
        ("text = '''\n%agent status\n'''", "text = '''\n%agent status\n'''"),
        ("import os, jupyter_agent as ja\nja.add_data(\n 'a', 'b')\n!ls", "import os\n!ls"),
        (
            "from jupyter_agent import add_data as d\né = 1; d('a', 'b'); y = 2",
            "é = 1; pass; y = 2",
        ),
        ("from jupyter_agent import tool\n@tool\ndef f():\n    pass", "def f():\n    pass"),
        ("get_ipython().run_line_magic('load_ext', 'jupyter_agent')\nx", "x"),
        ("import os\nos.environ['JUPYTER_AGENT_API_KEY'] = 'k'", "import os"),
        ("%%time\n%agent cost\nx = 1", "%%time\nx = 1"),
        ("agent = 1\nadd_data(agent)", "agent = 1\nadd_data(agent)"),
    ],
)
def test_our_lines_are_taken_out(source, expected):
    assert Stripper().strip(source) == expected


def test_code_that_needs_the_agent_is_commented_out_with_what_uses_it(tmp_path):
    cells = [ran("import jupyter_agent\na = jupyter_agent.DataAnalysisAgent()"), ran("a.run('Go')")]
    report, path = exported(tmp_path, cells)
    assert nbformat.read(path, 4).cells[1].source.endswith("\n# a.run('Go')")
    assert len(report.warnings) == 2


def test_a_script_runs_under_plain_python(tmp_path):
    cells = [
        new_markdown_cell("Encoding: one-hot\n%% not a cell"),
        *a_run("Is a*b < $5 or $6?", ran("'é', 1  # both"), answer="[1](#cell-id=x)"),
        ran("from __future__ import annotations\n%matplotlib inline\n%pip install nothing\n5;"),
        ran("%%time\nname = 'Oslo'\nfor _ in [1]:\n    %time n = 2\n    %who\nn"),
        ran("lines = !echo {name} $name '$name'\ndisplay(lines)\n!echo {{}} {n + 1}"),
        ran("%env COLOUR=red\n%env COLOUR"),
        *map(ran, ["pip install nothing", "run = None", "run is None"]),
        ran("%%writefile made.txt\nabc"),
        ran("%%bash\ncat made.txt"),
        ran("import asyncio\ngot = await asyncio.sleep(0, 'slept')\ngot"),
        ran("text = '''a\nb'''\n1 / 0", metadata={"tags": ["raises-exception"]}),
        ran("exit(3)", metadata={"tags": ["skip-execution"]}),
        ran("text"),
    ]
    _, path = exported(tmp_path, cells, "out.py")
    done = subprocess.run([sys.executable, "-I", "-S", "-u", path], capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        *("('é', 1)", "2", "['Oslo Oslo $name']", "{} 3", "'red'", "True", "abc", "'slept'"),
        *("ZeroDivisionError: division by zero", r"'a\nb'"),
    ], done.stderr
    assert "Is a*b < $5 or $6?" in path.read_text()
    assert "cell-id" not in path.read_text()


def test_a_script_fills_in_variables_as_ipython_does(tmp_path):
    cells = [
        ran("word = 'outer'\ndef say(word, own):\n    !echo $word $own/a\nsay('inner', 'b')"),
        ran("%env COLOUR=red\n!echo ${COLOUR}\n!echo $$COLOUR {word[:3]!r}"),
        ran("%%writefile {word}.txt\none"),
        ran("%%writefile outer.txt -a\ntwo"),
        ran("%prun -q -T profile.txt print(open('outer.txt').read().split())"),
    ]
    _, path = exported(tmp_path, cells, "out.py")
    command = [sys.executable, "-I", "-S", "-u", path]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    expected = ["inner b/a", "red", "red out", "['one', 'two']"]
    assert done.stdout.splitlines() == expected, done.stderr


def test_a_script_is_refused_by_the_names_of_its_magics(tmp_path):
    with pytest.raises(AgentError, match=r"%%sql in cell 1, %store in cell 3\b"):
        exported(tmp_path, [ran("%%sql\nSELECT 1"), ran("x = 1"), ran("%store x")], "out.py")
    assert not (tmp_path / "out.py").exists()


def test_markdown_has_its_images_beside_it(tmp_path):
    pasted = new_markdown_cell("![a](attachment:a.png)", attachments={"a.png": {"image/png": DOT}})
    _, path = exported(tmp_path, [*analysis(), pasted], "my report.md")
    text = path.read_text()
    (image,) = (tmp_path / "my report_files").iterdir()
    assert image.read_bytes().startswith(b"\x89PNG")
    assert unquote(text).count(f"](my report_files/{image.name})") == 2
    assert "7 of 2, and 9" in text


@pytest.mark.parametrize(
    "kept",
    [
        "def scale(tool):\n    return tool * 2",
        "def scale():\n    tool = 3\n    return tool",
        "sizes = [tool * 2 for tool in range(3)]",
        "double = lambda tool: tool * 2",
        "def tool():\n    return 1\ntool()",
        "from math import pi as tool\nprint(tool)",
    ],
)
def test_a_name_of_ours_that_means_something_else_is_kept(tmp_path, kept):
    report, path = exported(tmp_path, [ran("from jupyter_agent import tool"), ran(kept)])
    assert (nbformat.read(path, 4).cells[0].source, report.warnings) == (kept, [])


def test_local_names_do_not_affect_global_ones(tmp_path):
    cells = [
        ran("from jupyter_agent import DataAnalysisAgent as A\nagent = 5"),
        ran("def first():\n    agent = A()\ndef second():\n    A = 1"),
        ran("print(agent)\nA()"),
    ]
    last = nbformat.read(exported(tmp_path, cells)[1], 4).cells[2].source
    assert last.startswith("print(agent)\n# This needs the agent")


@pytest.mark.parametrize("version", [(3, 0), (4, 0), (4, 4)])
def test_an_old_format_is_exported_and_its_cells_can_be_named(tmp_path, version):
    notebook = new_notebook(cells=[ran("a = 1"), ran("b = 2"), ran("print(a)", "1")])
    notebook = nbformat.convert(notebook, 3) if version[0] == 3 else notebook
    notebook.nbformat_minor = version[1]
    for cell in notebook.get("cells") or notebook.worksheets[0].cells:
        cell.pop("id", None)
    (tmp_path / "in.ipynb").write_text(json.dumps(notebook))
    report, path = exported(tmp_path, None, keep=["cell-3"])
    nbformat.validate(json.loads(path.read_text()))
    assert report.dropped == ["cell-2"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.ipynb -o in.ipynb", "is the input"),
        ("in.ipynb -o soft.html", "is the input"),
        ("in.ipynb -o hard.ipynb", "is the input"),
        ("in.ipynb -o out.odt", "names no format"),
        ("in.ipynb -o no/out.py", "There is no folder"),
        ("in.ipynb -o out.py --keep nope", "No cell has the id 'nope'"),
        ("sales.csv -o out.py", "is not a valid notebook"),
        ("missing.ipynb -o out.py", "can't be read"),
    ],
)
def test_a_wrong_call_changes_nothing(tmp_path, capsys, arguments, message):
    nbformat.write(new_notebook(cells=analysis()), "in.ipynb")
    os.symlink("in.ipynb", "soft.html")
    os.link("in.ipynb", "hard.ipynb")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(["export", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_notebook_in_memory_is_left_as_it_was(tmp_path):
    error = new_output("error", ename="E", evalue="\ud83d", traceback=[])
    notebook = new_notebook(cells=[*analysis(), ran("1", "", error)])
    before = json.dumps(notebook)
    for name in ("out.ipynb", "out.py", "out.md", "out.html"):
        assert export_notebook(notebook, tmp_path / name, folder=tmp_path, prune=True).ok
    assert json.dumps(notebook) == before


def test_a_widget_is_replaced_by_its_content(tmp_path):
    held = {"outputs": [new_output("stream", name="stdout", text="inside")]}
    models = {"box": {"state": {"children": ["IPY_MODEL_out"]}}, "out": {"state": held}}
    views = [shown({IPYWIDGET_MIME: {"model_id": i}, "text/plain": i}) for i in ("box", "gone")]
    saved = {"widgets": {"application/vnd.jupyter.widget-state+json": {"state": models}}}
    notebook = new_notebook(cells=[ran("box", "", *views)], metadata=saved)
    export_notebook(notebook, tmp_path / "out.ipynb", folder=tmp_path)
    result = nbformat.read("out.ipynb", 4)
    assert [one.data for one in result.cells[0].outputs] == [
        {"text/plain": "inside"},
        {"text/plain": "gone"},
    ]
    assert "widgets" not in result.metadata


def test_a_chart_stores_only_what_its_picture_shows():
    chart = alt.Chart(pd.DataFrame({"a.b": [1, 2], "pay": [3, 4], "name": ["Ann", "Bo"]}))
    stored = stored_spec(chart.mark_point().encode(x=r"a\.b:Q", y="pay").to_dict())
    assert [*restored_spec(stored)["datasets"].values()] == [
        [{"a.b": 1, "pay": 3}, {"a.b": 2, "pay": 4}]
    ]
    assert stored_spec(chart.mark_bar().encode(y="mean(pay)").to_dict()) is None
    assert stored_spec(chart.mark_boxplot().encode(y="pay").to_dict()) is None
    hiding = chart.mark_bar().encode(y="pay").transform_filter("datum.pay > 3")
    assert stored_spec(hiding.to_dict()) is None
    assert restored_spec({"version": 1, "spec": "not packed"}) is None
