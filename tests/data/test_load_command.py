"""`%agent load`, `--data` and the `load_data` tool, in a real kernel."""

import json

import pytest

from support.replies import Reply, call

pytestmark = pytest.mark.kernel

DOUBT = "'day': ambiguous dates; read day first. Use format='%m/%d/%Y' for month first."


@pytest.fixture(autouse=True)
def _files(tmp_path):
    (tmp_path / "sales.csv").write_text("Sales\nday;n\n01/02/2024;1,5\n03/04/2024;2\nTotal;3,5\n")
    (tmp_path / "stock.csv").write_text("item,n\ntea,3\n")


def test_load_writes_a_plain_cell_and_run_all_does_not_repeat_it(kernel, model):
    ran = kernel.run("%agent load sales.csv")
    assert "Loaded sales.csv as df: 2 rows, 2 columns" in ran.text
    assert "line 5 (total" in ran.text
    assert DOUBT in ran.text
    command, step = kernel.cells
    assert "skip-execution" in command.metadata.tags
    assert "agent" not in step.source
    assert step.outputs

    kernel.execute("del df")
    assert "Loaded sales.csv as df: 2 rows" in kernel.run(command).text
    assert kernel.run(step).ok
    assert (len(kernel.cells), kernel.value("float(df.n.sum())")) == (2, "3.5")
    assert not model.requests


def test_load_needs_no_model(kernel):
    kernel.execute("os = __import__('os'); os.environ.pop('JUPYTER_AGENT_BASE_URL')")
    kernel.execute("os.environ['JUPYTER_AGENT_MODEL'] = 'openai:none'")
    assert kernel.run("%agent load stock.csv").ok
    assert kernel.value("df.shape") == "(1, 2)"


def test_names(kernel):
    for line in ("sales.csv", "stock.csv", "stock.csv", "sales.csv --into mine"):
        assert kernel.run(f"%agent load {line}").ok
    assert kernel.value("[len(x) for x in (df, stock, stock_2, mine)]") == "[2, 1, 1, 2]"


def test_an_edited_load_replaces_its_cell_and_keeps_its_name(kernel):
    kernel.run("%agent load sales.csv")
    kernel.run("%agent load sales.csv --into later")
    kernel.cells[0].source = "%agent load stock.csv"
    assert kernel.run(kernel.cells[0]).ok
    assert len(kernel.cells) == 4
    assert 'df = pd.read_csv("stock.csv")' in kernel.cells[1].source


@pytest.mark.parametrize("host", ["cells", "restarted", "batch"])
def test_the_next_prompt_knows_of_the_cell_and_its_notes_once(kernel, model, host):
    run = kernel.execute if host == "batch" else kernel.run
    assert DOUBT in run("%agent load sales.csv").text
    if host == "restarted":
        kernel.execute("del get_ipython().magics_manager.registry['AgentMagics']._conversation")
    model.script("One.", "Two.")
    assert run("%%agent\nFirst.").ok
    assert run("%%agent\nSecond.").ok
    assert model.sent().count(DOUBT) == model.sent().count("pd.read_csv(") == 1
    assert "line 5 (total" in model.sent()


def test_without_the_extension_the_command_becomes_its_code(kernel):
    ran = kernel.execute("%agent load stock.csv", {"cellId": "one"})
    (payload,) = ran.reply["payload"]
    assert payload["text"].startswith("# %agent load stock.csv\n\nimport pandas as pd")
    assert payload["text"].endswith("df.head()")


def test_other_code_in_the_cell_is_never_skipped(kernel):
    assert kernel.run("%agent load stock.csv\ncount = len(df)").ok
    assert kernel.value("count") == "1"
    assert [cell.metadata for cell in kernel.cells] == [{}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: PATH. Usage: %agent load PATH"),
        ("sale.csv", "Did you mean sales.csv?"),
        ("my file.csv", "Quote a path"),
        ("*.tsv", "No file matches"),
        ("sales.csv --int x", "did you mean --into?"),
        ("sales.csv --into 'a b'", "Try a_b."),
        ("sales.csv --sheet 1", "has no sheets"),
    ],
)
def test_a_wrong_command_says_how_to_fix_it_and_stays_open(kernel, line, message):
    ran = kernel.run(f"%agent load {line}")
    assert not ran.ok
    assert message in ran.text
    assert "Traceback" not in ran.text
    assert [cell.metadata.get("tags", []) for cell in kernel.cells] == [[]]


def test_data_tells_the_user_and_the_model(kernel, model):
    model.script("Fine.")
    ran = kernel.ask("Well?", "--data sales.csv --data stock.csv")
    assert DOUBT in ran.text
    assert DOUBT in model.sent()
    assert kernel.value("(len(sales), len(stock))") == "(2, 1)"


def test_the_tool(kernel, model):
    calls = [call("load_data", path="sale.csv"), call("load_data", path="sales.csv", into="s")]
    model.script(Reply(calls=calls), "Done.")
    assert DOUBT in kernel.ask("Load it.").text
    assert "Did you mean sales.csv?" in model.sent()
    assert model.sent().count(DOUBT) == 1
    (step,) = kernel.sources("step")
    assert "s = pd.read_csv(" in step
    (schema,) = [t for t in model.requests[0]["tools"] if t["function"]["name"] == "load_data"]
    assert len(json.dumps(schema)) <= 260


def test_a_first_reading_that_later_rows_contradict_leaves_no_cell(kernel, tmp_path):
    rows = "".join(f"row {number},{number}\n" for number in range(1, 10_000))
    (tmp_path / "big.csv").write_text(f"name,n\n{rows}odd,-\n{rows}")
    module = "__import__('importlib').import_module('jupyter_agent.data.files.quick')"
    kernel.execute(f"{module}.QUICK_BYTES //= 1000")
    ran = kernel.run("%agent load big.csv")
    kernel.execute(f"{module}.QUICK_BYTES *= 1000")
    assert "Later rows are unlike the first ones" in json.dumps(ran.outputs)
    (step,) = kernel.sources("step")
    assert 'df = pd.read_csv("big.csv", na_values=["-"])' in step
    assert kernel.value("int(df.n.isna().sum())") == "1"
