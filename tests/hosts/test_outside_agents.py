"""--model acp:NAME, with a real kernel and a scripted agent. `test_opencode.py` has a real one."""

import json
import re
import urllib.error
import urllib.request

import psutil
import pytest

from jupyter_agent.base.processes import is_alive
from jupyter_agent.notebook.protocol import CONTROL_NAME

from support.acp_agent import Script, say, step
from support.kernel import wait_until

FLAG = "--model acp:mine"
UNTIL_GO = (
    "import os, time\nopen('began', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.02)"
)


def use(kernel, script):
    agents = json.dumps({"mine": script.command})
    assert kernel.execute(f"%config JupyterAgent.agents = {agents!r}").ok
    return script


@pytest.fixture
def agent(kernel, tmp_path):
    return use(kernel, Script(tmp_path / "agent"))


def processes_of(agent):
    return [entry["pid"] for entry in agent.heard("process")]


def is_gone(pid):
    return not (psutil.pid_exists(pid) and is_alive(psutil.Process(pid)))


def test_its_calls_are_steps_and_its_last_words_the_traced_answer(kernel, agent, tmp_path):
    (tmp_path / "keep.txt").write_text("mine")
    kernel.run("prices = [120, 345]\napi_key = 'sk-proj-Zq8vLm3TnB7xKd2RwY5hGf9A'")
    agent.turns(
        [
            ("plan", {"Add the prices": "in_progress", "Answer": "pending"}),
            say("First a look."),
            step("prices.append(1)\n1 / 0"),
            step("import os\nos.remove('keep.txt')"),
            step("print(api_key)\nsum(prices)"),
            ("plan", {"Add the prices": "completed", "Answer": "in_progress"}),
            say("The total is "),
            say("465."),
        ]
    )
    ran = kernel.ask("Add them.", FLAG)
    assert ran.ok, ran.text
    assert kernel.sources("step") == ["print(api_key)\nsum(prices)"]
    (step_cell,), (answer,) = kernel.with_role("step"), kernel.with_role("answer")
    assert answer.source.startswith("The total is [465](")
    assert [entry["cell"] for entry in answer.metadata.jupyter_agent.traced] == [step_cell.id]
    failed, refused, _ = agent.heard("result")
    assert "rolled back" in failed
    assert "Refused" in refused
    assert (tmp_path / "keep.txt").exists()
    assert "Zq8vLm3" not in json.dumps([agent.heard("prompt"), agent.heard("result")])
    plan = kernel.with_role("prompt")[0].metadata.jupyter_agent.plan
    assert [one["status"] for one in plan["steps"]] == ["done", "pending"]
    assert {"python", "chart", "load_data", "inspect", "edit_cell"} <= {*agent.heard("tools")[0]}
    assert not [name for name in agent.heard("process")[0]["env"] if "JUPYTER_AGENT_" in name]

    assert kernel.run(kernel.with_role("prompt")[0]).ok  # As Run All does.
    assert len(agent.heard("prompt")) == 1

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            direct.open(urllib.request.Request(agent.heard("url")[0], b"{}", headers))


def test_a_follow_up_goes_on_and_an_undone_run_is_forgotten(kernel, agent):
    agent.turns([step("a = 1"), say("Made a.")], [step("b = 2"), say("Made b.")], [say("Hello.")])
    assert kernel.ask("Make the first.", FLAG).ok
    assert kernel.ask("/share the second.", FLAG).ok
    (first,) = processes_of(agent)
    assert "Make the first" not in agent.heard("prompt")[1]
    assert not agent.heard("prompt")[1].startswith("/")

    assert kernel.run("%agent undo").ok
    assert kernel.value("'b' in dir()") == "False"
    assert kernel.ask("Greet me.", FLAG).ok
    told = agent.heard("prompt")[2]
    assert all(words in told for words in ("Make the first.", "a = 1", "Made a.", "Greet me."))
    assert "second" not in told
    wait_until(lambda: is_gone(first), "the first process to end")


def test_stop_rolls_the_step_back_and_the_conversation_goes_on(kernel, agent, tmp_path):
    agent.turns([step("kept = 1"), step(f"partial = 1\n{UNTIL_GO}")], [say("Yes.")])
    ran = kernel.ask("Go.", FLAG, when=kernel.stop_once((tmp_path / "began").exists))
    assert "Stopped" in ran.text
    wait_until(lambda: agent.heard("cancel"))
    assert kernel.value("(kept, 'partial' in dir())") == "(1, False)"
    assert kernel.ask("Are you there?", FLAG).ok
    assert "Stopped by the user" in agent.heard("prompt")[1]


def test_an_agent_that_ignores_stop_is_ended(kernel, agent):
    (agent.folder / "deaf").touch()
    agent.turns([("hang",)])
    ran = kernel.ask("Go.", FLAG, when=kernel.stop_once(lambda: agent.heard("hanging")))
    assert "Stopped" in ran.text
    wait_until(lambda: is_gone(*processes_of(agent)), "the agent to end")


def test_a_remark_comes_as_the_users_words_with_the_steps_result(kernel, agent, tmp_path):
    agent.turns([step(f"{UNTIL_GO}\nprint('went')"), say("Too early.")], [say("In euros.")])

    def steer():
        kernel.control(CONTROL_NAME, action="steer", log=kernel._log, text="Use euros.")
        (tmp_path / "go").touch()

    assert kernel.ask("Go.", FLAG, when=((tmp_path / "began").exists, steer)).ok
    assert "went" in agent.heard("prompt")[1]
    assert agent.heard("prompt")[1].endswith("## The user\nUse euros.")
    assert kernel.sources("answer") == ["In euros."]


def test_an_agent_that_gave_up_on_a_slow_step_hears_that_it_ran(kernel, agent, tmp_path):
    slow = f"items.append(1)\n{UNTIL_GO}\nprint('went')"
    kernel.run("items = []")
    agent.turns([("give_up", slow, str(tmp_path / "began")), step(slow)], [say("Done.")])
    when = (lambda: agent.heard("gave up"), (tmp_path / "go").touch)
    assert kernel.ask("Go.", FLAG, when=when).ok
    assert kernel.value("items") == "[1]"
    assert "went" in agent.heard("prompt")[1]


def test_its_own_tools_need_the_users_yes_whatever_they_are_called(kernel, agent):
    turn = [("shell", "kernel_python", "rm -r data"), say("Over.")]
    agent.turns(turn, turn)
    assert kernel.ask("Go.", FLAG).ok
    ran = kernel.execute(f"%%agent {FLAG}\nAgain.", typed="y")
    assert agent.heard("permission") == ["reject_once", "allow_once"]
    assert "rm -r data" in json.dumps([ran.text, *(m["content"] for m in ran.messages)])
    assert "Undo can't take back" in ran.text


def test_an_agent_without_http_gets_the_tools_over_stdio(kernel, tmp_path):
    agent = use(kernel, Script(tmp_path / "agent", "stdio"))
    agent.turns([step("6 * 7"), say("It is 42.")])
    assert kernel.ask("Go.", FLAG).ok
    assert "42" in agent.heard("result")[0]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (("crash", "out of memory"), "mine ended unexpectedly.*out of memory"),
        (("fail", "Your plan is used up"), "mine reported an error: Your plan is used up"),
    ],
)
def test_a_failure_loses_no_cell_and_the_next_prompt_works(kernel, agent, action, message):
    agent.turns([step("a = 1"), action], [say("Back again.")])
    ran = kernel.ask("Go.", FLAG)
    assert re.search(message, ran.text), ran.text
    assert kernel.sources("step") == ["a = 1"]
    assert kernel.ask("And now?", FLAG).ok
    assert "a = 1" in agent.heard("prompt")[1]


def test_what_keeps_an_agent_from_starting_is_named(kernel, agent):
    assert "one of" in kernel.ask("Go.", "--model acp:nobody").text
    for level in ("schema", "local"):
        assert "nothing was sent" in kernel.ask("Go.", f"{FLAG} --privacy {level}").text
    assert processes_of(agent) == []
    (agent.folder / "logged out").touch()
    assert "mine is not logged in" in kernel.ask("Go.", f"{FLAG} --privacy full").text
    kernel.execute("""%config JupyterAgent.agents = {"opencode": "no-such-program acp"}""")
    assert "npm install -g opencode-ai" in kernel.ask("Go.", "--model acp:opencode").text


def test_the_agent_ends_with_a_kernel_that_is_killed(fresh_kernel, tmp_path):
    assert fresh_kernel.execute("%load_ext jupyter_agent").ok
    agent = use(fresh_kernel, Script(tmp_path / "agent", "stdio"))
    agent.turns([say("Hello.")])
    assert fresh_kernel.ask("Greet me.", FLAG).ok
    kernel_process = psutil.Process(int(fresh_kernel.value("__import__('os').getpid()")))
    family = kernel_process.children(recursive=True)
    assert processes_of(agent)[0] in [process.pid for process in family]
    kernel_process.kill()
    wait_until(lambda: not any(map(is_alive, family)), "the agent and its children to end")
