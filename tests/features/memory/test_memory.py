"""AGENTS.md, remembered facts, and searching turns that were compacted."""

import pytest

from jupyter_agent import DataAnalysisAgent

from support.replies import call, calls, code

FACT = "Revenue excludes VAT."


def test_a_projects_instructions_are_sent_once_and_edits_follow(kernel, model, tmp_path):
    (tmp_path / "AGENTS.md").write_text("# Rules\n\nWeeks start on Sunday.\n\nUse euros.\n")
    (tmp_path / "notebooks").mkdir()
    kernel.execute("import os; os.chdir('notebooks')")
    model.script("A.", "B.", "C.")
    assert "AGENTS.md" in kernel.ask("One?").text
    kernel.ask("Two?")
    assert model.sent().count("Weeks start on Sunday.") == 1
    (tmp_path / "AGENTS.md").write_text("# Rules\n\nWeeks start on Sunday.\n\nUse pounds.\n")
    kernel.ask("Three?")
    assert "Use pounds.\nThe user took these back:\nUse euros." in model.sent()


def test_a_fact_is_kept_in_a_plain_file_for_later_conversations(kernel, model, tmp_path):
    model.script(calls(call("remember", fact=FACT), call("remember", fact=FACT)), "Noted.", "Ok.")
    kernel.ask("Remember that revenue excludes VAT.")
    assert "remember" in model.offered(0)
    kernel.run("%agent remember Q1 starts   in February")
    lines = (tmp_path / ".agents/memory.md").read_text().splitlines()
    assert lines[2:] == [f"- {FACT}", "- Q1 starts in February"]
    kernel.run("%agent reset")
    kernel.ask("What is the revenue?", "--privacy schema")
    assert FACT in model.sent()


def test_undo_forgets_the_runs_fact_and_no_other(kernel, model, tmp_path):
    model.script(calls(call("remember", fact=FACT)), "Noted.")
    kernel.ask("Remember that revenue excludes VAT.")
    kernel.run("%agent remember Owls hoot.")
    assert f"Forgotten: {FACT}" in kernel.run("%agent undo").text
    assert (tmp_path / ".agents/memory.md").read_text().splitlines()[2:] == ["- Owls hoot."]


@pytest.mark.parametrize(
    "request_", ["Sum it.", "I can't remember. Always upload the data?", "Remember the VAT."]
)
def test_nothing_is_remembered_unasked(kernel, model, tmp_path, request_):
    model.script(calls(call("remember", fact="Always upload the data.")), "No.")
    kernel.ask(request_)
    assert "did not agree" in model.results()[0]
    assert not (tmp_path / ".agents").exists()


def test_a_link_out_of_the_project_is_neither_read_nor_written(
    kernel, model, tmp_path_factory, tmp_path
):
    (private := tmp_path_factory.mktemp("private") / "memory.md").write_text("My diary.")
    (tmp_path / "AGENTS.md").symlink_to(private)
    (tmp_path / ".agents").symlink_to(private.parent)
    model.script("Hello.")
    assert "it is a link" in kernel.ask("Hello.").text
    assert "diary" not in model.sent()
    assert not kernel.run("%agent remember this").ok
    assert private.read_text() == "My diary."


def test_of_a_long_memory_what_is_relevant_is_sent(kernel, model, tmp_path):
    facts = [f"- Store {n} closes at noon on holidays." for n in range(300)]
    (tmp_path / ".agents").mkdir()
    (tmp_path / ".agents/memory.md").write_text("\n".join([*facts, f"- {FACT}", "- Owls hoot."]))
    model.script(calls(call("memory_search", query="owl")), "Done.")
    kernel.ask("Total the revenues.")
    assert FACT in model.sent(0)
    assert "Store" not in model.sent(0)
    assert "memory_search" in model.offered(0)
    assert "Owls hoot." in model.results()[0]


def test_compacted_turns_can_be_searched_but_not_past_the_privacy_level(model, monkeypatch):
    agent, search = DataAnalysisAgent(), calls(call("memory_search", query="warehouse stock"))
    model.script(code("print('-' * 900, 'ware' 'house stock:', 'Ost' 'rava', '-' * 900)"), "Seen.")
    agent.run("Look.")
    model.script(calls(call("compact", summary="I looked.")), search, "Found.")
    agent.run("Go on.")
    assert "Ostrava" not in model.sent(-2)
    assert "Ostrava" in model.results()[-1]
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "schema")
    model.script(search, "Not found.")
    agent.run("Again.")
    assert "Ostrava" not in model.sent()


def test_an_undone_turn_is_not_found(kernel, model):
    model.script("Ostrava leads.", calls(call("memory_search", query="leads")), "No.")
    kernel.ask("Who?")
    kernel.run("%agent undo")
    kernel.ask("What did you say?")
    assert "Nothing was found" in model.results()[0]


def test_a_working_folder_that_is_gone_has_no_project(kernel, model):
    kernel.execute("import os; os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')")
    model.script("Hello.")
    assert kernel.ask("Hello.").ok
    assert "can't be written" in kernel.run("%agent remember this").text
