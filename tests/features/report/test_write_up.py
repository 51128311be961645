"""The tools `write_up` and `supersede`, in a real kernel."""

import nbformat
import pytest

from support.exports import exported
from support.replies import call, calls, chart, code, error

pytestmark = pytest.mark.kernel

SUPERSEDE = calls(call("supersede", answer="last"))
WRITE_UP = calls(call("write_up"))


def markers(kernel):
    return [cell.metadata.jupyter_agent for cell in kernel.with_role("answer")]


def superseded(kernel):
    return [marker.get("superseded", False) for marker in markers(kernel)]


def answer_and_correct(kernel, model):
    model.script(code("253 / 3"), "The mean is 84.33.")
    kernel.ask("What is the mean?")
    model.script(SUPERSEDE, code("253 / 4"), "The mean is really 63.25.")
    kernel.ask("There are four.")


def run_again(kernel, prompt, flag):
    prompt.source = prompt.source.replace("%%agent", f"%%agent {flag}")
    return kernel.run(prompt)


def test_the_model_supersedes_an_answer_and_undo_takes_that_back(kernel, model, tmp_path):
    answer_and_correct(kernel, model)
    assert "supersede" in model.offered(0)["more_tools"]["description"]
    assert superseded(kernel) == [True, False]
    _, output = exported(tmp_path, nbformat.from_dict(kernel.cells), "out.md", report=True)
    assert ("84.33" in output.read_text(), "63.25" in output.read_text()) == (False, True)

    assert "No longer superseded: 1 earlier answer." in kernel.run("%agent undo").text
    (marker,) = markers(kernel)
    assert not {"superseded", "superseded_by"} & marker.keys()


def test_the_mark_outlasts_a_refresh_but_not_asking_again(kernel, model):
    answer_and_correct(kernel, model)
    model.script("The mean is 84.33.", "The mean is really 63.25.")
    for number in (0, 1):
        assert run_again(kernel, kernel.with_role("prompt")[number], "--refresh").ok
        assert superseded(kernel) == [True, False]
    model.script(error(400, "No."), "I can't tell.")
    assert not run_again(kernel, kernel.with_role("prompt")[1], "--again").ok
    assert superseded(kernel) == [True, False]
    assert run_again(kernel, kernel.with_role("prompt")[1], "--again").ok
    assert superseded(kernel) == [False, False]


def test_a_run_with_no_answer_or_a_wrong_id_marks_nothing(kernel, model):
    model.script(code("253 / 3"), "The mean is 84.33.")
    kernel.ask("What is the mean?")
    wrong = calls(call("supersede", answer="nonsense"))
    model.script(wrong, SUPERSEDE, code("1 + 1"), error(400, "No."))
    kernel.ask("Correct it.")
    listed = f"1. @cell:{kernel.with_role('answer')[0].id[:8]} The mean is 84.33."
    assert (listed in model.results()[1], superseded(kernel)) == (True, [False])


def test_a_write_ups_numbers_are_traced_however_far_up_they_are(kernel, model, tmp_path):
    kernel.run(
        "import pandas as pd\n"
        "df = pd.DataFrame({'k': [f'k{n}' for n in 'abcdefghijklmnopqrst'], 'v': range(20)})\n"
        "df['v'] = df.v * 13.7 + 100.25"
    )
    model.script(code("print(253 / 3, 1000 / 7)"), "The mean is 84.33.")
    model.script(code("print('word ' * 500, 5000 / 9)"), "The end is 555.56.")
    model.script(chart("df", "bar", x="k", y="v"), "Group kf has 168.75.")
    model.script(code("2000 / 3"), "The total is 666.67.")
    model.script(SUPERSEDE, code(*(f"'step {n}'" for n in "abcde"), "2000 / 6"), "It is 333.33.")
    for _ in range(5):
        assert kernel.ask("Go.").ok
    prose = (
        "# All is well\n\nThe mean of 84.33 goes with a rate of 142.86 and an end of 555.56. "
        "Group kf has 168.75. The total is 333.33, and not 666.67."
    )
    model.script(WRITE_UP, prose, prose)
    kernel.ask("Write this up.")

    assert "`write_up`" in model.sent(-3)
    findings = model.results(-2)[-1]
    assert ("84.33" in findings, "666.67" in findings) == (True, False)
    assert "connected paragraphs" in model.sent(-2)
    marker, steps = markers(kernel)[-1], [cell.id for cell in kernel.with_role("step")]
    assert (marker.write_up, marker.untraced) == (True, ["666.67"])
    for number, step in {"84.33": 0, "142.86": 0, "555.56": 1, "168.75": 2, "333.33": -1}.items():
        assert f"[{number}](#cell-id={steps[step]})" in kernel.sources("answer")[-1]
    assert "555.56" in [entry.text for entry in marker.traced]

    outcome, output = exported(tmp_path, nbformat.from_dict(kernel.cells), "out.md", report=True)
    text = output.read_text()
    assert text.startswith("# All is well\n")
    assert text.index("goes with a rate") < text.index("## Findings")
    assert not [warning for warning in outcome.warnings if "stale" in warning]


def test_any_answer_may_quote_an_earlier_one(kernel, model):
    model.script(code("253 / 3"), "The mean is 84.33.")
    kernel.ask("Go.")
    for letter in "abcde":
        kernel.run(repr(letter))
    model.script("As I said, 84.33.")
    kernel.ask("Again?")
    assert [entry.cell for entry in markers(kernel)[1].traced] == [kernel.with_role("step")[0].id]


@pytest.mark.parametrize(("then", "now"), [("full", "schema"), ("local", "full")])
def test_the_tools_send_no_answer_that_privacy_withholds(kernel, model, then, now):
    model.script(code("253 / 3"), "The mean is 84.33.")
    assert kernel.ask("Go.", f"--privacy {then}").ok
    model.script(WRITE_UP, calls(call("supersede")), "Nothing more.")
    assert kernel.ask("Sum up.", f"--privacy {now}").ok
    assert ("84.33" in model.sent(), "@cell:" in model.results()[-1]) == (False, True)
