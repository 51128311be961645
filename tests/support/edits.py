"""The cases that both the Python and the TypeScript `apply_edit` must pass."""

import json
from pathlib import Path

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "edits.json").read_text())


def first_cells(case):
    code = {"outputs": [], "execution_count": None}
    cells = json.loads(json.dumps(case["cells"]))
    return [{"metadata": {}, **(code if c["cell_type"] == "code" else {}), **c} for c in cells]


def check(case, cells):
    assert len(cells) == len(case["expected"]), case["name"]
    for cell, expected in zip(cells, case["expected"], strict=True):
        cell["metadata"].pop("trusted", None)
        assert {key: cell[key] for key in expected} == expected, case["name"]
