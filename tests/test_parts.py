"""Small functions with many cases."""

import json

import pandas as pd
import pytest

from jupyter_agent import AgentError
from jupyter_agent.agent.cell_edits import apply_edit
from jupyter_agent.agent.rules import parse_rules, verdict_on
from jupyter_agent.analyst.small.repairs import repair
from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.text_protocol import parse_reply

from support import edits


@pytest.mark.parametrize("case", edits.CASES, ids=lambda case: case["name"])
def test_edits(case):
    cells = edits.first_cells(case)
    for edit in case["edits"]:
        apply_edit(cells, edit)
    edits.check(case, cells)


@pytest.mark.parametrize(
    ("reply", "text", "codes"),
    [
        ("Look:\n```python\nx = 1\n```\nIt prints 5.", "Look:", ["x = 1"]),
        ("<execute>\n```python\nx\n```\n</execute><observation>5", "", ["x"]),
        (
            "```py\nprint('</execute>')\n```\n```\nprint(2)\n```",
            "",
            ["print('</execute>')", "print(2)"],
        ),
        ("````python\ns = '''\n```\n'''\n````", "", ["s = '''\n```\n'''"]),
        ("```python\nx\n```\n<solution>It is 5.</solution>", "", ["x"]),
        ("Result:\n```\na 1\nb 2\n```", "Result:\n```\na 1\nb 2\n```", []),
        ("```sql\nselect 1\n```", "```sql\nselect 1\n```", []),
        ("Use the `<execute>` tag.", "Use the `<execute>` tag.", []),
        ("```python\nx\n```\n</think>\nDone.", "Done.", []),
    ],
)
def test_what_runs_in_the_text_protocol(reply, text, codes):
    parsed = parse_reply(reply)
    assert parsed.text.strip() == text
    assert [json.loads(call.arguments)["code"] for call in parsed.calls] == codes
    assert not parsed.unfinished


def test_a_file_is_beaten_by_the_environment_and_that_by_a_flag(tmp_path, monkeypatch):
    (tmp_path / "jupyter_config.py").write_text("c.JupyterAgent.max_steps = 3")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    assert load_settings().max_steps == 3
    monkeypatch.setenv("JUPYTER_AGENT_MAX_STEPS", "4")
    assert load_settings().max_steps == 4
    assert load_settings({"max_steps": "5"}).max_steps == 5


def test_a_bad_setting_names_its_source(monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_MODLE", "x")
    assert "Did you mean model?" in load_settings().warnings[0]
    monkeypatch.setenv("JUPYTER_AGENT_API", "soap")
    with pytest.raises(AgentError, match=r"JUPYTER_AGENT_API can't be 'soap'.*chat, responses"):
        load_settings()


def pets():
    return pd.DataFrame({"Kind": ["cat", "dog", None], "Weight": [4, 20, 6]})


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("print(np.sum(pets.groupby(['Kind'])['Weight'].sum()))", "24"),
        ("pets = pets.dropna()\nprint(len(pets))", "2"),
        ("del pets['Kind']\nprint(pets.shape[1])", "1"),
        ("pets['Weight'] = 0\npets.loc[0, 'Kind'] = 'hen'\nprint(pets.Weight.sum())", "0"),
    ],
)
def test_a_small_models_code_is_repaired_and_leaves_the_frame_alone(code, printed, capsys):
    variables = {"pets": pets()}
    exec(repair(code, variables, ()).code, variables)
    assert capsys.readouterr().out.strip() == printed
    assert variables["pets"].equals(pets())


def test_sound_code_is_left_as_it_was_written():
    code = "pets['Grams'] = pets['Weight'] * 1000  # Kilograms.\nprint(pets)"
    assert repair(code, {"pets": pets()}, ()).code == code


def test_rules_on_tools_take_patterns_and_outlast_a_server():
    rules = parse_rules("deny mcp__stage__drop, allow *, deny crm_*", ["mcp__shop__drop"])
    subjects = ["mcp__stage__drop", "crm_find", "delete"]
    assert [verdict_on(rules, name, "", "ask") for name in subjects] == ["allow", "deny", "ask"]
