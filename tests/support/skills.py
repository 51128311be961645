"""Skill folders for tests, and running a skill's steps with no kernel."""

import ast
import contextlib
import io
import json
import os
import textwrap
import warnings
from pathlib import Path

from jupyter_agent.data.charts.plan import plan_chart
from jupyter_agent.data.charts.recipe import Recipe
from jupyter_agent.features.skills.finding import Finder
from jupyter_agent.features.skills.library import SHIPPED
from jupyter_agent.features.skills.skill import read_skill
from jupyter_agent.features.skills.steps import Sequence

SHARED = Path(os.environ.get("SHARED_DATA", Path(__file__).parents[3] / "shared/data")).resolve()


def write_skill(home, name, body="Do it well.", *, steps=None, fields=None, **files):
    folder = Path(home, name)
    folder.mkdir(parents=True, exist_ok=True)
    fields = fields or f"name: {folder.name}\ndescription: The way of {folder.name}."
    (folder / "SKILL.md").write_text(f"---\n{fields}\n---\n{body}\n", "utf-8")
    if steps is not None:
        (folder / "notebook-steps.md").write_text(textwrap.dedent(steps).lstrip("\n"), "utf-8")
    return folder


def shipped(name):
    return read_skill(SHIPPED / name / "SKILL.md")


def run_steps(skill, variables, prompt="", **given):
    """Runs them in `variables`, and returns what they show. A warning counts as a failure."""
    inputs = Finder(prompt, variables).complete(skill.steps, given)
    sequence = Sequence(skill.steps, inputs, lambda: variables)
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        while call := sequence.next_call():
            arguments = json.loads(call.arguments)
            if call.name == "chart":
                plan_chart(Recipe(**arguments).checked(), variables, "chart_data")
                continue
            tree = ast.parse(arguments["code"])
            if isinstance(last := tree.body[-1], ast.Expr) and "print(" not in ast.unparse(last):
                tree.body[-1] = ast.parse(f"print(({ast.unparse(last)}).to_string())").body[0]
            with warnings.catch_warnings(action="error"):
                exec(compile(tree, "<step>", "exec"), variables)
    return shown.getvalue()
