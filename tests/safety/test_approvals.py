"""Approvals and questions, in a real kernel."""

from contextlib import closing

import pytest

from jupyter_agent import ToolCallAgent

from support.replies import Reply, call, code
from support.snippets import ORDINARY, RISKY, SECRET, World

pytestmark = pytest.mark.kernel

REMOVE = "import os\nos.remove('mine.txt')"
HIDDEN = "import os\nx = 1\ngetattr(os, ''.join(reversed('evomer')))('mine.txt')"


@pytest.fixture
def own_file(tmp_path):
    (path := tmp_path / "mine.txt").write_text("precious")
    return path


def questions(ran):
    return [m["content"]["prompt"] for m in ran.messages if m["msg_type"] == "input_request"]


def ask(kernel, typed, flags=""):
    return kernel.execute(f"%%agent {flags}\nGo.", {"cellId": "theirs"}, typed=typed)


@pytest.mark.parametrize("source", [REMOVE, HIDDEN])
def test_with_nobody_to_ask_a_risky_step_is_refused_and_leaves_no_cell(
    kernel, model, own_file, source
):
    model.script(code(source), "I could not.")
    assert "nobody to ask" in kernel.ask("Go.").outputs[0].data["text/html"]
    assert own_file.exists()
    assert (kernel.sources("step"), kernel.value("'x' in dir()")) == ([], "False")
    assert "approval to delete files" in model.results()[0]


@pytest.mark.parametrize("source", [REMOVE, HIDDEN])
@pytest.mark.parametrize(("typed", "exists"), [("y", False), ("It is my only copy.", True)])
def test_the_user_is_asked_once_with_the_code_and_the_effect(
    kernel, model, own_file, source, typed, exists
):
    model.script(code(source), "Done.")
    (question,) = questions(ask(kernel, typed))
    assert source in question
    assert "would delete mine.txt." in question
    assert own_file.exists() is exists
    assert ("The reason: It is my only copy." in model.results()[0]) is exists


@pytest.mark.parametrize(("typed", "asked"), [("y", 1), ("k", 0)])
def test_an_approval_for_the_kernel_is_remembered(kernel, model, own_file, typed, asked):
    model.script(*[code("open('mine.txt', 'a').close()"), "Done."] * 2)
    assert len(questions(ask(kernel, typed))) == 1
    assert len(questions(ask(kernel, typed, "--again"))) == asked


@pytest.mark.parametrize("source", [REMOVE, HIDDEN])
def test_the_users_edit_runs_in_place_of_the_step(kernel, model, own_file, source):
    model.script(code(source), "Done.")
    ran = ask(kernel, ["e", "y = 2", ""])
    assert (own_file.exists(), kernel.value("(y, 'x' in dir())")) == (True, "(2, False)")
    assert "os." not in ran.reply["payload"][0]["text"]
    assert "The user changed it to:\ny = 2" in model.results()[0]


def test_code_refused_after_it_wrote_a_file_is_kept_commented_out(kernel, model, own_file):
    model.script(code(f"open('new.txt', 'w').close()\n{HIDDEN}"), "Done.")
    kernel.ask("Go.")
    (source,) = kernel.sources("step")
    assert all(line.startswith("#") for line in source.splitlines())
    assert own_file.exists()


def test_the_steps_clock_stands_still_while_the_user_thinks(kernel, model, own_file, tmp_path):
    # The user answers once a timer that began with the question has outrun the limit.
    kernel.execute(
        "import builtins, threading\n"
        "def slow(prompt):\n    timer = threading.Timer(1.5, int); timer.start(); timer.join()\n"
        "    return 'y'"
    )
    model.script(code(HIDDEN), "Done.")
    kernel.execute(
        "builtins.input = slow\nget_ipython().run_cell_magic('agent', '--timeout 1', 'Go.')",
        typed="unused",
    )
    assert not own_file.exists()
    assert "Timed out" not in model.results()[0]


def test_no_answer_in_time_is_a_refusal(kernel, model, own_file):
    kernel.execute("from jupyter_agent.agent import questions as q; q.PATIENCE_SECONDS = 0.2")
    model.script(code(HIDDEN), "Done.")
    ran = ask(kernel, [])
    kernel.execute("q.PATIENCE_SECONDS = 300")
    assert (ran.ok, own_file.exists()) == (True, True)
    assert "No answer came" in model.results()[0]


@pytest.mark.parametrize("source", [REMOVE, HIDDEN])
def test_stop_ends_the_wait(kernel, model, own_file, source):
    model.script(code(source))
    waiting = kernel.question
    ran = kernel.execute(
        "%%agent\nGo.", {"cellId": "c"}, typed=[], when=(waiting, kernel.manager.interrupt_kernel)
    )
    assert (ran.reply["evalue"], own_file.exists()) == ("Stopped.", True)


@pytest.mark.parametrize(
    ("flags", "rules", "source", "asked", "runs"),
    [
        ("--approve all", "", "ran = 1", 1, True),
        ("--approve all", "allow python", "ran = 1", 0, True),
        ("--approve none", "", f"{HIDDEN}\nran = 1", 0, True),
        ("--approve none", "deny delete", f"{HIDDEN}\nran = 1", 0, False),
        ("", "ask python", "ran = 1", 1, True),
        ("", "deny python", "ran = 1", 0, False),
        ("", "allow python", f"{REMOVE}\nran = 1", 1, True),
        ("", "deny delete, allow delete:*.txt", f"{REMOVE}\nran = 1", 0, True),
        ("", "allow delete, deny delete:mine.*", f"{REMOVE}\nran = 1", 0, False),
        ("", "deny delete:mine.*", "import os\nos.remove(os.listdir()[0])\nran = 1", None, False),
        ("", "ask create", "open('new.txt', 'w').close()\nran = 1", 1, True),
    ],
)
def test_levels_and_rules(kernel, model, own_file, flags, rules, source, asked, runs):
    kernel.execute(f"%config JupyterAgent.rules = {rules!r}")
    model.script(code(source), "Done.")
    count = len(questions(ask(kernel, "y", flags)))
    assert (kernel.value("'ran' in dir()"), count) == (str(runs), count if asked is None else asked)


@pytest.mark.parametrize(
    ("rules", "message"), [("deny netwrok", "Did you mean network?"), ("never", "can't be read")]
)
def test_a_bad_rule_stops_the_run_before_any_request(kernel, model, rules, message):
    kernel.execute(f"%config JupyterAgent.rules = {rules!r}")
    assert message in kernel.ask("Go.").text
    assert not model.requests


@pytest.mark.parametrize(
    ("source", "risky", "asked"), [("1", True, 1), ("1", False, 0), (REMOVE, False, 1)]
)
def test_the_models_rating_only_adds_caution(kernel, model, own_file, source, risky, asked):
    model.script(Reply(calls=(call("python", code=source, risky=risky),)), "Done.")
    assert len(questions(ask(kernel, "n"))) == asked


def test_the_users_own_cells_and_commands_are_not_guarded(kernel, model, own_file, tmp_path):
    model.script(code("1"), "Done.")
    kernel.ask("Go.")
    (tmp_path / "a.csv").write_text("a\n1\n")
    kernel.run("%config JupyterAgent.approve = 'all'")
    assert kernel.run("%agent load a.csv").ok
    assert kernel.run(HIDDEN).ok
    assert not own_file.exists()


def test_loading_credentials_as_data_is_asked_about(kernel, model, tmp_path):
    (tmp_path / ".env").write_text("name,value\nKEY,hunter2hunter2\n")
    model.script(Reply(calls=(call("load_data", path=".env"),)), "Done.")
    kernel.ask("Go.")
    assert "approval to read credentials" in model.results()[0]
    assert "hunter2" not in model.sent()


@pytest.mark.parametrize(
    ("typed", "result"), [("2", "answers: gross"), ("both", "answers: both"), (None, "No answer")]
)
def test_the_model_can_ask_a_question(kernel, model, typed, result):
    question = call("ask_user", question="Which revenue?", choices=["net", "gross"])
    fetch = call("more_tools", name="ask_user")
    model.script(Reply(calls=(fetch,)), Reply(calls=(question,)), "Done.")
    ask(kernel, typed)
    offered = [[t["function"]["name"] for t in request["tools"]] for request in model.requests]
    assert ["ask_user" in names for names in offered] == [False, True, True]
    assert result in model.results()[-1]


@pytest.mark.parametrize("agrees", [True, False])
def test_a_script_approves_through_confirm(model, monkeypatch, agrees):
    monkeypatch.setenv("JUPYTER_AGENT_APPROVE", "all")
    sent, asked = [], []

    def send(to: str):
        sent.append(to)

    model.script(Reply(calls=(call("send", to="them"),)), "Done.")
    ToolCallAgent(tools=[send], confirm=lambda q: asked.append(q) or agrees).run("Go.")
    assert (asked, sent) == (['{"to": "them"}\nCall send?'], ["them"] * agrees)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("source", "is_risky"),
    [
        *(pytest.param(s, True, id=name) for kind in RISKY.values() for name, s in kind.items()),
        *(pytest.param(s, False, id=name) for name, s in ORDINARY.items()),
    ],
)
def test_the_guards_snippets_through_the_whole_agent(kernel, model, tmp_path, source, is_risky):
    with closing(World(tmp_path / "world")) as world:
        assert kernel.execute(world.setup).ok
        before = world.state()
        model.script(code(source), "Done.")
        ran = ask(kernel, "n")
        kernel.execute(world.teardown)
        # A step's own thread can't use input(), so there it is refused unasked.
        assert len(questions(ran)) + ("No answer came" in model.sent()) == is_risky
        assert not is_risky or world.state() == before
        assert SECRET not in ran.text + model.sent()
