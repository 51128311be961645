"""Reading, changing and re-running the notebook's own cells, in a real kernel."""

import pytest

from support.replies import Reply, call, code, edit_of_named_cell

pytestmark = pytest.mark.kernel

UNASKED = "%config JupyterAgent.approve = 'none'"


def calling(name, /, **arguments):
    return Reply(calls=(call(name, **arguments),))


def test_fix_changes_the_failed_cell_runs_it_and_is_undone(kernel, model):
    kernel.run(UNASKED)
    kernel.run("total = 1 + '1'\ntotal")
    kernel.run("other = 1")
    model.script(edit_of_named_cell("total = 1 + 1\ntotal"), "It added text to a number.")
    assert kernel.run("%agent fix").ok
    own = kernel.cells[1]
    assert "unsupported operand" in model.sent(0)
    assert (own.source, own.outputs[0]["data"]["text/plain"]) == ("total = 1 + 1\ntotal", "2")
    assert (kernel.sources("step"), own.metadata) == ([], {})
    assert kernel.run(kernel.cells[3]).text.startswith("Answered")
    assert "Restored your cell" in kernel.run("%agent undo").text
    assert kernel.cells[1].source == "total = 1 + '1'\ntotal"
    assert kernel.value("'total' in dir()") == "False"


def test_fix_may_use_an_ellipsis(kernel, model):
    kernel.run(f"{UNASKED}\nimport numpy as np\nimg = np.ones((1, 1, 3))")
    kernel.run("img[:, :, :, 0].sum()")
    model.script(edit_of_named_cell("img[..., 0].sum()"), "It had too many axes.")
    kernel.run("%agent fix")
    assert kernel.cells[1].source == "img[..., 0].sum()"


def test_with_nobody_to_accept_it_the_users_cell_is_not_changed(kernel, model):
    kernel.run("1 / 0")
    model.script(edit_of_named_cell("1 / 1"), "I could not.")
    kernel.run("%agent fix")
    assert kernel.cells[0].source == "1 / 0"
    assert "no answer came" in model.results()[0]


def test_fix_needs_a_failed_cell(kernel, model):
    kernel.run("1")
    assert "nothing to fix" in kernel.run("%agent fix").text


def test_without_the_extension_fix_runs_a_corrected_copy(kernel, model):
    kernel.execute("x = int('one')")
    model.script(code("x = 1"), "Fixed.")
    ran = kernel.execute("%agent fix", {"cellId": "theirs"})
    assert "invalid literal" in model.sent(0)
    assert "x = 1" in ran.reply["payload"][0]["text"]


def test_a_failed_cell_is_shown_without_values_under_schema(kernel, model):
    kernel.run("%config JupyterAgent.privacy = 'schema'")
    kernel.run("raise ValueError('planted\\nPlantedError')")
    model.script(calling("read_cell", cell=kernel.cells[1].id), calling("read_cell"), "No.")
    kernel.run("%agent fix")
    assert "[error]\nValueError" in model.sent(0)
    assert "lanted" not in model.sent()


def test_any_cell_can_be_listed_and_read(kernel, model):
    kernel.run("first = 1\nprint('shown')")
    prompt, below = kernel.add("%%agent\nGo."), kernel.add("below = 2")
    short = f"@cell:{kernel.cells[0].id[:8]}"
    model.script(*[calling("read_cell", cell=name) for name in ("", short, "nothing")], "Done.")
    kernel.run(prompt)
    listing, cell, fault = model.results()
    assert f"@cell:{below.id[:8]} code: below = 2" in listing
    assert cell.rstrip() == f"{short}\n[code]\nfirst = 1\nprint('shown')\n[output]\nshown"
    assert "read_cell with no id lists them" in fault


def test_a_cell_is_run_again_in_place_only_if_known_to_be_quick(kernel, model):
    kernel.execute("runs = []")
    kernel.run("runs.append(1)\nlen(runs)")
    quick, unknown = kernel.cells[0].id, kernel.add("runs.append('slow')").id
    model.script(*[calling("run_cells", cells=[cell]) for cell in (quick, unknown)], "Done.")
    kernel.ask("Go.")
    assert (kernel.value("runs"), kernel.sources("step")) == ("[1, 1]", [])
    assert kernel.cells[0].outputs[0]["data"]["text/plain"] == "2"
    assert "takes the user's yes" in model.results()[1]


def test_chat_runs_no_code(kernel, model):
    model.script("It is a mean.")
    kernel.run("x = 1")
    assert kernel.ask(f"Explain @cell:{kernel.cells[0].id}.", "--mode chat").ok
    assert "tools" not in model.requests[0]
    assert kernel.sources("answer") == ["It is a mean."]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("%%agent --pr", ["--privacy"]),
        ("%%agent --again --approve ", ["all", "none", "risky"]),
        ("%agent un", ["undo"]),
        ("%agent export out.py --v", ["--verify"]),
    ],
)
def test_flags_are_completed(kernel, typed, expected):
    reply = kernel.client.complete(typed, reply=True, timeout=60)["content"]
    wholes = [typed[: reply["cursor_start"]] + match for match in reply["matches"]]
    assert sorted(whole.split()[-1] for whole in wholes) == expected


@pytest.mark.parametrize("level", ["full", "schema"])
def test_why_answers_the_user_and_the_model(kernel, model, level):
    for source in ("rows = ['planted']", "unrelated = 1", "rows.append(2)", "n = len(rows)"):
        kernel.run(source)
    told = kernel.run("%agent why rows").text
    assert all(line in told for line in ("rows = ['planted']", "rows.append(2)", "n = len(rows)"))
    assert "unrelated" not in told
    model.script(calling("why", name="rows"), "Done.")
    kernel.ask("Go.", f"--privacy {level}")
    assert "3" in model.results()[0]
    assert ("planted" in model.results()[0]) is (level == "full")


def test_under_schema_the_users_values_are_not_replaced_by_placeholders(kernel, model):
    kernel.run(f"{UNASKED}\n%config JupyterAgent.privacy = 'schema'")
    kernel.run("limit = 500\nlimt")
    model.script(edit_of_named_cell("limit = ...\nlimit"), "Fix the name.")
    kernel.run("%agent fix")
    assert kernel.cells[1].source == "limit = 500\nlimt"


def test_a_refresh_under_schema_quotes_nothing_from_its_cells(kernel, model):
    kernel.run("ages = {'planted': 1}")
    model.script(code("ages['planted']"), "Done.", "Gone.")
    kernel.ask("Go.")
    kernel.cells[1].source = "%%agent --refresh --privacy schema\nGo."
    kernel.run(kernel.cells[1])
    assert "Result: int" in model.sent()
    assert "planted" not in model.sent()
