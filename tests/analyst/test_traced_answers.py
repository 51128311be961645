"""Tracing as part of a run, in a real kernel."""

import pytest

from support.replies import chart, code, error

pytestmark = pytest.mark.kernel

MARK = "not traced to code"


def marker(kernel):
    return kernel.with_role("answer")[-1].metadata.jupyter_agent


def test_a_traced_number_links_to_its_cell_and_costs_no_call(kernel, model):
    model.script(code("1 + 1", "253 / 3"), "The mean is 84.33.")
    kernel.ask("Go.")
    cell = kernel.with_role("step")[1].id
    assert kernel.sources("answer") == [f"The mean is [84.33](#cell-id={cell})."]
    assert (len(model.requests), marker(kernel).untraced) == (2, [])


def test_the_model_gets_one_chance_to_compute(kernel, model):
    model.script("It is 84.33.", code("253 / 3"), "It is 84.33.")
    kernel.ask("Go.")
    assert "these numbers of your answer: 84.33." in model.sent(1)
    assert (MARK in kernel.sources("answer")[0], marker(kernel).untraced) == (False, [])


@pytest.mark.parametrize(
    "rest", [["It is 42.7."], [code("print(42.7)"), "It is 42.7."], [error(400, "No.")]]
)
def test_what_stays_untraced_is_marked_and_listed(kernel, model, rest):
    model.script("It is 42.7.", *rest)
    assert kernel.ask("Go.").ok
    assert MARK in kernel.sources("answer")[0]
    assert (marker(kernel).untraced, len(model.requests)) == (["42.7"], 1 + len(rest))


def test_a_rolled_back_step_is_no_evidence(kernel, model):
    model.script(code("print(253 / 3)\n1 / 0"), "It is 84.33.", "It is 84.33.")
    kernel.ask("Go.")
    assert marker(kernel).untraced == ["84.33"]


def test_charts_descriptions_earlier_cells_and_the_prompt_count(kernel, model):
    kernel.run(
        "import pandas as pd\n"
        "df = pd.DataFrame({'k': list('ab') * 19, 'v': [n * 1.37 for n in range(38)]})\n7 / 9"
    )
    answer = "Of 38 rows, a has 24.66, which is under 777. The share was 77.8%."
    model.script(chart("df", "bar", x="k", y="v", agg="mean"), answer)
    kernel.ask("Is it under 777?")
    (source,) = kernel.sources("answer")
    assert MARK not in source
    assert f"[24.66](#cell-id={kernel.with_role('step')[0].id})" in source
    assert f"[77.8%](#cell-id={kernel.cells[0].id})" in source


def test_without_cells_the_mark_is_in_words(kernel, model):
    model.script("It is 42.7.", "It is 42.7.")
    assert f"It is 42.7 ({MARK})." in kernel.execute("%%agent\nGo.").text


def test_refresh_runs_the_cells_in_place_and_replaces_the_answer(kernel, model):
    kernel.run("rate = 2.5")
    model.script(code("rate * 100"), "It is 250.", "It is 400.")
    kernel.ask("Go.")
    step = kernel.with_role("step")[0].id
    kernel.execute("rate = 4")
    kernel.cells[1].source = "%%agent --refresh\nGo."
    assert kernel.run(kernel.cells[1]).ok
    assert [cell.source for cell in kernel.cells[1:]] == (
        ["%%agent\nGo.", "rate * 100", f"It is [400](#cell-id={step})."]
    )
    assert (model.results(), "250" in model.sent()) == (["400"], False)
    kernel.run("%agent undo")
    assert kernel.sources("step") + kernel.sources("answer") == []
