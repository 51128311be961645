"""Reading, changing and re-running the notebook's own cells, in a real kernel."""

import pytest
from nbformat.v4 import new_output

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


def test_cells_are_inserted_moved_and_deleted_and_that_is_undone(kernel, model):
    for source in (UNASKED, "a = 1", "b = 2", "c = 3"):
        kernel.run(source)
    before = [(cell.id, cell.source) for cell in kernel.cells]
    _, a, b, c = (cell.id for cell in kernel.cells)
    model.script(
        calling("insert_cell", source="d = a + 1\nd", after=a),
        calling("move_cell", cell=c),
        calling("delete_cell", cell=b),
        calling("move_cell", cell=a, after=b),
        calling("read_cell"),
        "Done.",
    )
    kernel.ask("Tidy up.")
    assert [cell.source for cell in kernel.cells[:4]] == ["c = 3", UNASKED, "a = 1", "d = a + 1\nd"]
    assert (kernel.cells[3].metadata, kernel.value("d")) == ({}, "2")
    assert "there is no one cell" in model.results()[3]
    assert model.results()[4].startswith(f"@cell:{c[:8]} code: c = 3")
    kernel.run("%agent undo")
    assert [(cell.id, cell.source) for cell in kernel.cells[:-2]] == before
    assert kernel.run(kernel.cells[2]).text == ""
    assert kernel.value("'d' in dir()") == "False"


def test_with_nobody_to_accept_it_no_cell_is_inserted_moved_or_deleted(kernel, model):
    kernel.run("a = 1")
    cell, last = kernel.cells[0].id, kernel.add("b = 2").id
    model.script(calling("insert_cell", source="c = 3"), calling("delete_cell", cell=cell))
    model.script(calling("move_cell", cell=cell, after=last), "I could not.")
    kernel.ask("Tidy up.")
    assert [cell.source for cell in kernel.cells[:3]] == ["a = 1", "b = 2", "%%agent\nTidy up."]
    assert all("no answer came" in result for result in model.results())


def test_an_output_that_came_with_the_file_is_not_shown_or_traced(kernel, model):
    kernel.run("print(40 + 2)")
    old = kernel.add("print(40 + 2)")
    old.update(execution_count=70, outputs=[new_output("stream", text="8137")])
    model.script(calling("read_cell", cell=old.id), *["It is 8137."] * 2)
    kernel.ask(f"What does @cell:{old.id} give?")
    assert "8137" not in model.sent(1)
    assert "[output]\n42" in model.sent(0)
    assert "[code, not run in this kernel]" in model.sent(0)
    assert kernel.with_role("answer")[0].metadata.jupyter_agent.untraced == ["8137"]
