import json
import random
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from nbconvert.filters import markdown2html_mistune

from jupyter_agent.base.markdown import escape_prices
from jupyter_agent.notebook.tracing import Evidence, no_longer_shown, trace, unmarked

from support import ROOT

CASES = json.loads((ROOT / "tests/fixtures/tracing.json").read_text(encoding="utf-8"))
PAIRS = json.loads((ROOT / "tests/fixtures/tracing_pairs.json").read_text(encoding="utf-8"))
TYPESCRIPT = ROOT / "labextension/node_modules/typescript"
SHOWN = [Evidence("a", "f()", "84.15 20")]
OURS = re.compile(r'<a href="#cell-id=a">(.*?)</a>|<sup> \(not traced to code\)</sup>|\u2060')


def test_links_and_marks():
    result = trace("The mean is 84.15, up 7.7% (7.7%).", "", SHOWN)
    mark = "<sup> (not traced to code)</sup>"
    assert result.markdown() == f"The mean is [84.15](#cell-id=a), up 7.7%{mark} (7.7%{mark})."
    assert result.text().startswith("The mean is 84.15, up 7.7% (not traced to code) (")
    assert result.untraced == ["7.7%"]


@pytest.mark.parametrize("number", ["84.15", "77.7"])
@pytest.mark.parametrize(
    "render", [MarkdownIt("gfm-like", {"linkify": False}).render, markdown2html_mistune]
)
@pytest.mark.parametrize(
    "form",
    [
        "**N**, *N* and _N_",
        "是**N**元",
        "| a | b |\n|-|-|\n|N|**N**|",
        "[see N](http://example.org/N) N",
        "Wow!N [a]N [N, N] (N)",
        "> - `N` and `f(N)`\n\n```\nN\n```",
    ],
)
def test_the_markdown_renders_as_before(form, render, number):
    answer = form.replace("N", number)
    written = trace(answer, "", SHOWN).markdown()
    assert written != answer
    assert OURS.sub(r"\1", render(written)) == render(answer)
    assert unmarked(written) == answer


def test_a_formula_is_marked_from_outside():
    written = trace("$r = 84.15$, $s = 7.7$", "", SHOWN).markdown()
    assert written == "[$r = 84.15$](#cell-id=a), $s = 7.7$<sup> (not traced to code)</sup>"
    assert escape_prices(written) == written


def test_linked_prices_are_still_escaped():
    written = escape_prices(trace("$20-$84.15, or $7", "", SHOWN).markdown())
    assert written.count(r"<span>\$</span>") == 3
    assert r"[<span>\$</span>20](#cell-id=a)" in written


def test_the_model_cannot_link_a_number_itself():
    assert "#cell-id" not in trace("It is [7.7](#cell-id=a).", "", SHOWN).markdown()


def test_any_text_survives_and_is_not_stale_at_once():
    rng = random.Random(0)
    parts = [*"0123456789" * 2, *" ,.-$%*`[]()|\n:e<k\\=", "  ", "1e999", "p < ", "May ", "about "]
    for _ in range(1500):
        answer, source = ("".join(rng.choices(parts, k=rng.randrange(25))) for _ in range(2))
        result = trace(answer, "", [Evidence("a", source, answer + source)])
        assert unmarked(result.markdown()) == answer
        stored = json.loads(json.dumps(result.stored(), allow_nan=False))
        assert no_longer_shown(stored, "a", answer + source) == []


def test_real_answers_go_stale_when_the_output_is_gone():
    for step in (step for steps in PAIRS.values() for step in steps):
        answer = re.sub(r"\{!?|\}", "", "\n\n".join(step["answers"]))
        result = trace(answer, "", [Evidence("a", step["source"], step["output"])])
        traced = {claim.text for claim in result.claims if claim.cell}
        assert traced
        assert no_longer_shown(result.stored(), "a", step["output"]) == []
        assert set(no_longer_shown(result.stored(), "a", "")) == traced


def test_a_row_label_does_not_keep_a_number_fresh():
    stored = trace("Just 1 is left.", "", [Evidence("a", "df", "   n\n0  1\n1  9")]).stored()
    assert no_longer_shown(stored, "a", "   n\n0  7\n1  9") == ["1"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_no_longer_shown(case):
    assert no_longer_shown(case["stored"], case["cell"], case["output"]) == case["gone"]


@pytest.mark.skipif(
    not (shutil.which("node") and TYPESCRIPT.exists()), reason="needs the built extension"
)
def test_the_typescript_version_agrees():
    script = """
        const [compiler, file] = process.argv.slice(1);
        const read = name => require('fs').readFileSync(name, 'utf8');
        const twin = {};
        const options = { module: 'commonjs', target: 'es2022' };
        new Function('exports', require(compiler).transpile(read(file), options))(twin);
        const gone = JSON.parse(read(0)).map(c => twin.noLongerShown(c.stored, c.cell, c.output));
        console.log(JSON.stringify(gone));"""
    command = ["node", "-e", script, TYPESCRIPT, ROOT / "labextension/src/traced.ts"]
    printed = subprocess.check_output(command, input=json.dumps(CASES), encoding="utf-8")
    assert json.loads(printed) == [case["gone"] for case in CASES]
