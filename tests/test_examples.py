"""The example notebooks run, and their exports verify."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import docx
import nbformat

from support.kernel import users_environment
from support.replies import call, calls, chart, code, finished, plan, python

EXAMPLES = Path(__file__).parents[1] / "examples"


def command(*arguments):
    words = [sys.executable, "-m", "jupyter_agent", *arguments]
    done = subprocess.run(words, capture_output=True, text=True, env=users_environment())
    assert done.returncode == 0, done.stdout + done.stderr


def answered(name, folder, *flags):
    """The example's cells, once it has been run, and its pruned export has been verified."""
    source, copy = EXAMPLES / f"{name}.ipynb", folder / "answered.ipynb"
    command("run", source, "-o", copy, *flags)
    command("export", copy, "-o", folder / "plain.ipynb", "--prune", "--verify")
    return nbformat.read(copy, 4).cells, nbformat.read(folder / "plain.ipynb", 4).cells


def test_from_the_first_question_to_februarys_word_report(model, tmp_path):
    def total(request):
        return f"The revenue was {model.results()[-1]}."

    def best(request):
        return "{} earned the most, {}.".format(
            *re.search(r"Values: (\w+) (\S+),", model.results()[-1]).groups()
        )

    for name in ("monthly.ipynb", "sales.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    january, february = tmp_path / "monthly.ipynb", tmp_path / "february.ipynb"
    bars = chart("sales", "bar", x="Product", y="Revenue", agg="sum")
    model.script(code("print(f'{sales.Revenue.sum():,.2f}')"), total, bars, best, total, best)
    command("run", january)
    command("run", january, "-p", "month", "2026-02", "--refresh", "-o", february)
    command("export", february, "-o", tmp_path / "february.docx", "--report")

    rows = [line.split(";") for line in (EXAMPLES / "sales.csv").read_text("utf-8").splitlines()]
    amounts = [row[4].replace(".", "").replace(",", ".") for row in rows if ".02.2026" in row[0]]
    report = docx.Document(tmp_path / "february.docx")
    text = "\n".join(paragraph.text for paragraph in report.paragraphs)
    assert f"The revenue was {sum(map(float, amounts)):,.2f}" in text
    assert (len(report.inline_shapes), len(model.requests)) == (1, 6)
    assert not any(word in text for word in ("Out of date", "not traced", "What was", "sales.Rev"))


def test_the_planned_analysis(model, tmp_path):
    halves = "subscribers.groupby([subscribers.month >= 7, 'tier']).churned.mean().round(3)"

    def report(request):
        basic = [line.split()[-1] for line in model.results()[-2].splitlines() if "basic" in line]
        return f"## Why churn rose\n\nIn the basic tier it went from {basic[0]} to {basic[1]}."

    model.script(
        calls(plan("See when churn rose", "Compare the tiers", "Write the report")),
        calls(python("subscribers.groupby('month').churned.mean().round(3)")),
        calls(finished(1, "It rose in July."), python(halves), finished(2, "Only in basic.")),
        report,
        "APPROVE",
    )
    cells, exported = answered("plan", tmp_path, "--approve", "none")
    headings = [cell.source for cell in cells if cell.source.startswith("### ")]
    assert headings == ["### See when churn rose", "### Compare the tiers", "### Write the report"]
    assert len(cells[-2].metadata.jupyter_agent.traced) == 2
    assert "The critic approved" in json.dumps(cells[3].outputs)
    sources = [cell.source for cell in exported]
    assert sources[sources.index(halves) - 1] == "### Compare the tiers"


def test_the_users_own_tools(model, tmp_path):
    model.script(
        calls(call("orders", year=2025), call("margins", orders="orders_result", by="product")),
        'Tea, at 55.0%.\n```json\n{"product": "tea", "percent": 55.0}\n```',
    )
    cells, exported = answered("tools", tmp_path)
    assert cells[-2].outputs[0].text == "tea: 55.0%\n"
    assert len(model.requests) == 2
    assert not any("jupyter_agent" in cell.source for cell in exported if cell.cell_type == "code")
