"""Parameters are set as papermill sets them."""

import math

import pytest
from nbformat.v4 import new_code_cell, new_notebook
from papermill.cli import _resolve_type
from papermill.parameterize import parameterize_notebook

from jupyter_agent.base.errors import UsageError
from jupyter_agent.notebook.files import KERNELSPEC
from jupyter_agent.notebook.parameters import parse_parameters, set_parameters

TEXTS = [
    *("2026-02", "7", "-7", "007", "1_000", "2.0", "1e3", "inf", "nan", "True", "true", "None", ""),
    *('"; import os #', "it's", "a\\b\nc", "Zürich", "[1, 2]", "{x}", "!ls"),
]


def notebook(*tags):
    cells = [new_code_cell("month = 1", metadata={"tags": [tag] if tag else []}) for tag in tags]
    return new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC, "papermill": {}})


def shape(cells):
    """The tags of each cell, and the value that it gives."""
    found = []
    for cell in cells:
        exec(cell.source, variables := {})
        value = variables["month"]
        is_nan = isinstance(value, float) and math.isnan(value)
        found.append((cell.metadata.tags, type(value), "nan" if is_nan else value))
    return found


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    "tags", [("", "parameters", "parameters"), ("",), ("parameters", "", "injected-parameters")]
)
def test_the_notebook_is_as_papermill_leaves_it(tags, text):
    ours, theirs = notebook(*tags), notebook(*tags)
    for value in ("first", text):
        set_parameters(ours, {"month": value})
        theirs = parameterize_notebook(theirs, {"month": _resolve_type(value)})
    assert shape(ours.cells) == shape(theirs.cells)


@pytest.mark.parametrize(
    ("tag", "name", "text", "warning"),
    [
        ("parameters", "month", "2026-02", ""),
        ("parameters", "mnoth", "2", "Unknown parameter mnoth: the `parameters` cell sets month."),
        ("", "month", "2", "No cell has the tag"),
        ("parameters", "month", "02", "month is the number 2, and not the text '02'"),
        ("parameters", "db_password", "hunter2hunter2", "looks like a secret"),
    ],
)
def test_a_likely_mistake_gets_a_warning(tag, name, text, warning):
    warnings = "\n".join(set_parameters(notebook(tag), {name: text}))
    assert warning in warnings
    assert bool(warnings) is bool(warning)


@pytest.mark.parametrize("name", ["import os; x", "class", "a.b", ""])
def test_a_name_cannot_be_code(name):
    with pytest.raises(UsageError, match="can't name a variable"):
        parse_parameters([(name, "1")])
