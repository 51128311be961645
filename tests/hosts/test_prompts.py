"""`%%agent` cells in a real kernel: asking, asking again, and bad input."""

import copy
import json
import socket
from itertools import pairwise

import pytest

from support.kernel import text_of
from support.replies import Reply, code, error

pytestmark = pytest.mark.kernel

FARES = """\
import pandas as pd
df = pd.DataFrame({
    "class": ["first", "second", "first", "third"],
    "sex": ["f", "m", "m", "f"],
    "fare": [90.0, 20.0, 70.0, 8.0],
    "age": [31, 40, 55, 19],
    "alone": [True, False, False, True],
    "port": ["S", "C", None, "Q"],
})"""


def is_open(prompt):
    return not prompt.metadata.get("jupyter_agent", {}).get("answered") and not prompt.metadata.get(
        "tags"
    )


def test_a_question_and_a_follow_up(kernel, model):
    kernel.run(FARES)
    mean = "by_class = df.groupby('class').fare.mean()\nby_class"
    model.script(code(mean), code("by_class.plot.bar();"), "First class, at **80**.")
    kernel.ask("Which class paid the highest mean fare? Plot it.")
    _, prompt, table, chart, answer = kernel.cells
    assert "first     80.0" in text_of(table.outputs)
    assert "image/png" in chart.outputs[0].data
    assert (answer.cell_type, answer.source) == (
        "markdown",
        f"First class, at **[80](#cell-id={table.id})**.",
    )
    markers = [cell.metadata.jupyter_agent for cell in kernel.cells[1:]]
    assert [marker.role for marker in markers] == ["prompt", "step", "step", "answer"]
    assert {(marker.version, marker.run) for marker in markers} == {(1, markers[0].run)}
    assert prompt.metadata.tags == ["skip-execution"]

    model.script(code("df.groupby(['class', 'sex']).fare.mean().max() - by_class.max()"), "By 10.")
    kernel.ask("now by sex too")
    assert "10.0" in text_of(kernel.cells[-2].outputs)
    for earlier, later in pairwise(model.requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["tools"] == earlier["tools"]


def test_the_model_learns_of_variables_and_cells_once_and_then_only_of_changes(kernel, model):
    kernel.run(FARES)
    kernel.run("threshold, doomed = 5, 1")
    model.script("One.", "Two.", "Three.")
    kernel.ask("First.")
    first = model.requests[0]["messages"][-1]["content"]
    assert "df: DataFrame, 4 rows x 6 columns" in first
    assert "'fare' float64: 90, 20, 70, 8" in first
    assert "threshold, doomed = 5, 1" in first
    # pandas 2 has a longer name for the type of text.
    assert len(json.dumps(model.requests[0]).replace("' object", "' str")) <= 3000
    kernel.ask("Second.")
    assert model.requests[1]["messages"][-1]["content"] == "Second."
    kernel.run("threshold = 6; del doomed")
    kernel.ask("Third.")
    third = model.requests[2]["messages"][-1]["content"]
    assert "threshold: int 6" in third
    assert "gone: doomed" in third
    assert "DataFrame" not in third


def test_a_crowded_kernel_is_described_within_a_budget(kernel, model):
    kernel.execute("globals().update({f'value_{n}': 'x' * 500 for n in range(5000)})")
    for number in range(300):
        kernel.add(f"# cell {number}\n" + "x = 1\n" * 200)
    model.script("Hello.")
    kernel.ask("What is in value_17?")
    assert "value_17: str" in model.sent()
    assert "# cell 299" in model.sent()
    assert len(model.sent()) < 12_000


def test_secrets_in_cells_and_variables_are_not_sent(kernel, model):
    kernel.run("api_key = 'sk-abcdef0123456789'\nurl = 'postgresql://me:hunter22@db/sales'")
    model.script("Hello.")
    kernel.ask("hi")
    assert "sk-abcdef" not in model.sent()
    assert "hunter22" not in model.sent()


def test_hi_takes_one_call_and_writes_no_code(kernel, model):
    model.script("Hello!")
    ran = kernel.ask("hi")
    assert len(model.requests) == 1
    assert [cell.cell_type for cell in kernel.cells] == ["code", "markdown"]
    assert (
        f"Using scripted. Your requests, code and data go to 127.0.0.1:{model.server_port}."
        in ran.text
    )


def test_the_request_is_taken_literally(kernel, model):
    kernel.run("name = 'expanded'")
    request = "Is {name} or $name 5% of\n%who\n>>> 1\n!ls?"
    model.script("No.")
    kernel.ask(request)
    assert model.requests[0]["messages"][-1]["content"].endswith(request)


def test_an_answered_prompt_calls_no_model_and_adds_no_cell(kernel, model):
    model.script(code("x = 1"), "Done.")
    kernel.ask("Go.")
    before = [(cell.id, cell.source) for cell in kernel.cells]
    ran = kernel.run(kernel.cells[0])
    assert "Answered · 1 step" in ran.text
    assert [(cell.id, cell.source) for cell in kernel.cells] == before
    assert len(model.requests) == 2


@pytest.mark.parametrize("edited", ["%%agent\nGo elsewhere.", "%%agent --again\nGo."])
def test_asking_anew_replaces_the_run_but_not_edited_cells(kernel, model, edited):
    kernel.run("total = 1")
    model.script(code("total = total + 1; old = 1", "mine = 1"), "Old answer.")
    kernel.ask("Go.")
    prompt = kernel.cells[1]
    prompt.source, kernel.cells[3].source = edited, "mine = 2"
    model.script(code("total = total + 10"), "New answer.")
    ran = kernel.run(prompt)
    assert [c.source for c in kernel.cells[2:]] == ["mine = 2", "total = total + 10", "New answer."]
    assert kernel.value("(total, 'old' in dir())") == "(11, False)"
    assert "Old answer." not in model.sent()
    assert "that you edited were kept" in ran.text
    assert prompt.source == edited.replace(" --again", "")
    assert "Answered" in kernel.run(prompt).text
    assert len(model.requests) == 4


def test_asking_anew_loses_nothing_if_it_fails(kernel, model):
    model.script(code("x = 1"), "Old answer.", error(401, "Bad key."), "Yes.")
    kernel.ask("Go.")
    kernel.cells[0].source += " Faster."
    assert not kernel.run(kernel.cells[0]).ok
    assert [cell.source for cell in kernel.cells[1:]] == ["x = 1", "Old answer."]
    assert kernel.value("x") == "1"
    kernel.ask("Do you remember?")
    assert "Old answer." in model.sent()


def test_asking_an_earlier_prompt_anew_marks_later_answers_as_stale(kernel, model):
    model.script(code("x = 1"), "One.", code("y = x + 1"), "Two.", code("x = 5"), "Five.")
    kernel.ask("First.")
    kernel.ask("Second.")
    kernel.cells[0].source += " But five."
    ran = kernel.run(kernel.cells[0])
    assert "marked as stale" in ran.text
    assert kernel.sources("answer")[0] == "Five."
    assert kernel.sources("answer")[1].startswith("> **Stale:**")


def test_a_queued_request_for_a_replaced_cell_is_skipped(kernel, model):
    model.script(code("x = 'old'"), "Old.", code("x = 'new'"), "New.")
    kernel.ask("Go.")
    old = kernel.cells[1]
    kernel.cells[0].source += " Anew."
    kernel.run(kernel.cells[0])
    assert "skipped" in kernel.run(old).text
    assert kernel.value("x") == "'new'"


def test_a_pasted_prompt_is_open_and_leaves_the_original_alone(kernel, model):
    model.script(code("x = 1"), "One.", code("y = 2"), "Two.")
    kernel.ask("Go.")
    pasted = kernel.add(kernel.cells[0].source)
    pasted.metadata = copy.deepcopy(kernel.cells[0].metadata)
    kernel.run(pasted)
    assert kernel.sources("step") == ["x = 1", "y = 2"]
    assert kernel.sources("answer") == ["One.", "Two."]


def test_a_run_that_fails_partway_keeps_its_steps_and_stays_open(kernel, model):
    model.script(code("x = 1"), error(401, "Bad key."), code("x = 2"), "Two.")
    assert not kernel.ask("Go.").ok
    assert kernel.sources("step") == ["x = 1"]
    assert is_open(kernel.cells[0])
    assert kernel.run(kernel.cells[0]).ok
    assert kernel.sources("step") == ["x = 2"]


def test_a_step_that_reads_what_no_cell_makes_is_warned_of(kernel, model):
    kernel.execute("ghost = 1")
    kernel.run("real = 2")
    model.script(code("ghost + real"), "3.")
    assert "This uses ghost, which no cell above makes" in kernel.ask("Go.").text


def test_data_is_loaded_by_a_plain_cell(kernel, model, tmp_path):
    (tmp_path / "my sales.csv").write_text("city,units\nOslo,3\n")
    model.script("Three.")
    assert kernel.ask("How many?", "--data 'my sales.csv'").ok
    assert 'df = pd.read_csv("my sales.csv")' in kernel.sources("step")[0]
    assert "'units' int64: 3" in model.sent()


def test_prices_are_not_typeset_as_formulas(kernel, model):
    model.script("From $5 to $20, with $x^2$ and `$a$`.")
    kernel.ask("Is it 5 to 20?")
    assert kernel.sources("answer") == [
        r"From <span>\$</span>5 to <span>\$</span>20, with $x^2$ and `$a$`."
    ]


def test_text_from_the_model_stays_text_in_the_view(kernel, model):
    model.script(code("raise ValueError('<img src=x onerror=alert(1)>')"), "Done.")
    html = kernel.ask("Go.").outputs[0].data["text/html"]
    assert "&lt;img" in html
    assert "<img" not in html


def test_the_text_protocol_runs_only_whole_code(kernel, model):
    kernel.run("%config JupyterAgent.protocol = 'text'")
    model.script(
        Reply("```python\nran = ['half']", cut_off=True),
        "<execute>\nran = ['open']\n",
        "<think>Maybe ```python\nran = ['thought']\n```</think>\n```python\nran = ['fence']\n```",
        "<execute>ran.append('tag'); ran</execute>",
        "<solution>Use `ran`:\n```python\nran.append('example')\n```</solution>",
    )
    assert kernel.ask("Go.").ok
    assert kernel.value("ran") == "['fence', 'tag']"
    assert not any("tools" in request for request in model.requests)
    assert "<observation>\n['fence', 'tag']" in model.sent()
    assert kernel.sources("answer")[0].startswith("Use `ran`")


def test_settings_win_in_the_documented_order(kernel, model):
    model.otherwise = "Hello."
    kernel.ask("One.")
    kernel.run("%config JupyterAgent.model = 'from-config'")
    kernel.ask("Two.")
    kernel.ask("Three.", "--model from-flag")
    assert [r["model"] for r in model.requests] == ["scripted", "from-config", "from-flag"]


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    ("setup", "source", "message"),
    [
        ("", "%%agent", "The request is empty."),
        ("", "%%agent\n  \n", "The request is empty."),
        ("", "%%agent --modle x\nGo.", "Unknown flag --modle (did you mean --mode or --model?)"),
        ("", "%%agent --max-steps many\nGo.", "--max-steps can't be 'many'"),
        ("", "%%agent --timeout -1\nGo.", "--timeout can't be"),
        ("", "%%agent --data nothing.csv\nGo.", "There is no file nothing.csv"),
        ("", "%%agent --data .\nGo.", "it is a folder"),
        ("", "%%agent --data 'a\nGo.", "never closed"),
        ("", "%%agent\n" + "x" * 100_001, "the limit is 100,000"),
        ("", "%agent what is the mean?", "start the cell with %%agent"),
        (
            "",
            "%%agent\nGo.",
            "refused the API key (status 401: Wrong key ***). Check JUPYTER_AGENT_API_KEY",
        ),
        ("%env JUPYTER_AGENT_BASE_URL=http://127.0.0.1:{port}", "%%agent\nGo.", "can't be reached"),
        ("%env JUPYTER_AGENT_BASE_URL=localhost:80", "%%agent\nGo.", "is no address"),
        ("", "%%agent --model embedded\nGo.", "The embedded model can't be downloaded"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_fails_the_cell_with_a_short_message(kernel, model, setup, source, message):
    kernel.execute("%env JUPYTER_AGENT_API_KEY=sk-very-secret")
    kernel.execute(setup.format(port=closed_port()))
    kernel.run("precious = 1")
    model.script(error(401, "Wrong key sk-very-secret."))
    ran = kernel.run(source)
    assert not ran.ok
    (line,) = ran.outputs[-1].traceback
    assert message in line
    assert "sk-very-secret" not in json.dumps(kernel.cells)
    assert [cell.source for cell in kernel.cells] == ["precious = 1", source]
    assert is_open(kernel.cells[1])
    assert kernel.value("precious") == "1"


def test_loading_the_extension_imports_nothing_heavy(fresh_kernel):
    assert fresh_kernel.execute("%load_ext jupyter_agent\nimport sys").ok
    heavy = "{'httpx2', 'pandas', 'numpy', 'ipywidgets', 'pydantic', 'nbformat'}"
    assert fresh_kernel.value(f"{heavy} & set(sys.modules)") == "set()"


def test_a_step_that_killed_its_kernel_is_replaced_when_the_prompt_runs_again(kernel, model):
    model.script(code("fatal = 1"), "Never seen.", code("x = 1"), "One.")
    kernel.ask("Go.")
    # As such a run leaves them: an open prompt, and a step.
    kernel.cells[0].metadata.clear()
    del kernel.cells[2]
    kernel.run(kernel.cells[0])
    assert [cell.source for cell in kernel.cells[1:]] == ["x = 1", "One."]


@pytest.mark.parametrize("source", ["%%agent --help", "%agent help"])
def test_help(kernel, source):
    assert "--max-steps" in kernel.run(source).text
