"""The conversation after a restart, and after `%agent reset`."""

import pytest

from support.replies import Reply, call, code

pytestmark = pytest.mark.kernel


@pytest.fixture
def restarted(fresh_kernel, model):
    """Two prompts were answered, and then the kernel was restarted."""
    kernel = fresh_kernel
    kernel.run("%load_ext jupyter_agent")
    kernel.run("prices = [2, 4]")
    model.script(code("total = sum(p for p in prices)\ntotal", "label = 'sum'"), "It is 6.", "Hi!")
    kernel.ask("Always answer in euros. What is the total?", "--max-steps 5")
    kernel.ask("hello")
    kernel.restart()
    kernel.run(kernel.cells[0])
    model.otherwise = "Fine."
    return kernel


def test_the_conversation_is_rebuilt_and_says_which_variables_are_gone(restarted, model):
    restarted.run(restarted.cells[1])
    assert "Going on from the 2 prompts above." in restarted.ask("And doubled?").text
    messages = model.requests[-1]["messages"]
    assert [m["role"][0] for m in messages] == list("suatatauau")
    assert messages[1]["content"] == "Always answer in euros. What is the total?"
    assert model.results() == ["6", "(no output)"]
    assert messages[6]["content"] == "It is 6."
    assert "saved in the notebook by an earlier kernel" in messages[-1]["content"]
    assert "prices: list of 2" in messages[-1]["content"]
    assert "Variables that are gone: total, label\n" in messages[-1]["content"]

    restarted.ask("And tripled?")
    assert model.requests[-1]["messages"][: len(messages)] == messages
    assert model.sent().count("It is 6.") == 1


def test_the_news_of_the_restart_outlasts_compaction(restarted, model):
    restarted.run("%config JupyterAgent.api = 'responses'")
    model.script(Reply(calls=[call("compact", summary="Nothing.")]))
    restarted.ask("Make room. " + "Please. " * 50)
    assert model.sent().count("restarted. Variables that are gone: prices, total, label") == 1


def test_a_reset_is_remembered_across_a_restart_and_not_repeated(restarted, model):
    restarted.run("# A new topic\n%agent reset")
    reset = restarted.cells[-1]
    restarted.ask("A new topic.")
    assert not any(old in model.sent() for old in ("euros", "It is 6.", "sum(p"))
    assert "Already done" in restarted.run(reset).text
    restarted.restart()
    restarted.run(restarted.cells[0])
    restarted.ask("Go on.")
    assert "A new topic." in model.sent()
    assert not any(old in model.sent() for old in ("euros", "It is 6.", "sum(p"))


def test_steps_whose_prompt_was_deleted_count_as_the_users_cells(restarted, model):
    del restarted.cells[2]
    restarted.ask("Go on.")
    assert model.results() == []
    assert "total = sum(p for p in prices)" in model.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("junk", [None, 7, [], {"usage": [], "seconds": "x", "requests": None}])
def test_markers_that_were_tampered_with_do_no_harm(kernel, model, junk):
    model.script(code("x = 1"), "One.")
    model.otherwise = "Fine."
    kernel.ask("Go.")
    for key in ("summary", "spent", "run", "role", "hash"):
        for cell in kernel.cells:
            cell.metadata.jupyter_agent[key] = junk
        assert kernel.run(kernel.cells[0]).ok
        assert kernel.ask("Go on.").ok
        kernel.cells[0].source += "!"
        assert kernel.run(kernel.cells[0]).ok


def test_a_prompt_from_a_newer_version_is_left_alone(kernel, model):
    model.script("One.")
    kernel.ask("Go.")
    kernel.cells[0].metadata.jupyter_agent.version = 2
    kernel.cells[0].source += " Anew."
    assert "Upgrade jupyter-data-agent" in kernel.run(kernel.cells[0]).text
    assert kernel.sources("answer") == ["One."]
