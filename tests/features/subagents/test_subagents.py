"""Sub-agents: their files, the router, lockstep, and their parent's limits."""

import json
import threading
from contextlib import suppress

import psutil
import pytest

from jupyter_agent.features.subagents.declared import CONFIDENT, read_agents, route

from support.kernel import PATIENCE, wait_until
from support.replies import Reply, call, calls, code, error
from support.web import alive

pytestmark = pytest.mark.kernel

FORECASTER = """\
---
description: Forecasts a time series with intervals.
keywords: [forecast, next quarter]
model: other
max_steps: 2
tools: python
---
Always hold out the last year.
"""
WORKER = "---\ndescription: Does what it is told.\n---\n"


@pytest.fixture
def team(kernel, tmp_path):
    (folder := tmp_path / ".agents/agents").mkdir(parents=True)
    (folder / "forecaster.md").write_text(FORECASTER)
    (folder / "worker.md").write_text(WORKER)
    assert kernel.run("%agent trust").ok
    kernel.cells.clear()
    return kernel


def delegate(*tasks, agent="worker", **more):
    return calls(call("delegate", tasks=[{"agent": agent, "task": t} for t in tasks], **more))


def by_task(**scripts):
    """Answers each sub-agent from the script that its task names."""

    def reply(request):
        line = scripts[request["messages"][1]["content"].split()[-1]].pop(0)
        return line() if callable(line) else line

    return [reply] * sum(map(len, scripts.values()))


def test_the_router_hands_over_a_whole_request_at_no_extra_call(team, model):
    model.script(code("level = 40 + 2\nlevel"), "It will be 42.", "Hello.")
    ran = team.ask("Give me forecasts of sales.")
    assert "Routed to the sub-agent forecaster (confidence 0.7" in ran.text
    assert "[done] Sub-agent forecaster" in ran.text
    assert model.requests[0]["model"] == "other"
    assert list(model.offered(0)) == ["python"]
    assert "Always hold out" in model.sent(0)
    assert team.with_role("step")[0].metadata.jupyter_agent["agent"] == "forecaster"
    assert "[42](#cell-id" in team.sources("answer")[0]
    team.ask("Say hello.")
    assert (model.requests[2]["model"], len(model.requests)) == ("scripted", 3)
    assert "It will be 42." in model.sent()
    assert "40 + 2" not in json.dumps(model.requests[2]["messages"])


def test_a_temperature_is_sent_and_dropped_if_the_server_refuses_it(team, model, tmp_path):
    (tmp_path / ".agents/agents/worker.md").write_text(WORKER.replace(".\n", ".\ntemperature: 0\n"))
    model.script(delegate("a"), "Done.", "Done.")
    assert team.ask("Delegate it.").ok
    assert [request.get("temperature") for request in model.requests] == [None, 0, None, None]
    assert model.refused.pop() == "unsupported parameter: temperature"


def test_parallel_ones_think_at_once_and_act_in_their_order(team, model):
    together, others_answered = threading.Barrier(3, timeout=PATIENCE), threading.Event()

    def first(source, **more):
        return lambda: (together.wait(), code(source, **more))[1]

    def last():
        threading.Timer(0, others_answered.set).start()
        return code("order.append('c')")

    team.run("import threading\norder = []")
    main = "assert threading.current_thread() is threading.main_thread()"
    scripts = by_task(
        a=[first("order.append('a')", hold=others_answered), code(main), "A is done."],
        b=[first("order.append('b')\nprint('noise' * 2)"), "B is done."],
        c=[lambda: (together.wait(), last())[1], code("order.append('c2')"), "C is done."],
    )
    model.script(delegate("a", "b", "c", parallel=True), *scripts, "All done.")
    assert team.ask("Delegate it.").ok
    assert team.value("order") == "['a', 'b', 'c', 'c2']"
    assert team.sources("step")[3:] == [main, "order.append('c2')"]
    assert model.results()[0].startswith("worker: A is done.\n\nworker: B is done.\n\nworker: C")
    assert "noisenoise" not in model.sent()
    assert team.with_role("prompt")[0].metadata.jupyter_agent["summary"]["usage"]["requests"] == 10
    team.run("%agent undo")
    assert (team.value("order"), team.sources("step")) == ("[]", [])


def test_in_series_each_hears_the_last_and_a_failure_ends_it(team, model):
    model.script(delegate("a", "b", "c"), "The mean is fine.", error(400, "Nope."), "Partly.")
    ran = team.ask("Delegate it.")
    assert "Found so far: The mean is fine." in model.sent(2)
    assert "(unfinished: error)" in model.results()[0]
    assert "worker: not started." in model.results()[0]
    assert "[failed] Sub-agent worker" in ran.text


def test_stop_reaches_those_that_wait_for_their_model(team, model):
    held = [[code(f"{name} = 1"), Reply("Late", hold=threading.Event())] for name in "ab"]
    model.script(delegate("a", "b", parallel=True), *by_task(a=held[0], b=held[1]), "Back.")
    stop = (lambda: len(model.requests) == 5, team.manager.interrupt_kernel)
    ran = team.ask("Delegate it.", when=stop)
    assert all(f"[stopped] Sub-agent worker · {task}" in ran.text for task in "ab")
    assert team.sources("step") == ["a = 1", "b = 1"]
    assert team.ask("Are you there?").ok


def test_stop_in_one_ones_step_keeps_the_next_from_acting(team, model, tmp_path):
    slow = code("open('began', 'w').close()\nimport time\ntime.sleep(600)")
    model.script(delegate("a", "b", parallel=True), *by_task(a=[slow], b=[code("b = 1")]))
    team.ask("Delegate it.", when=((tmp_path / "began").exists, team.manager.interrupt_kernel))
    assert "'b'" not in team.value("dir()")
    assert len(model.requests) == 3


def test_a_silent_model_times_out_alone(team, model):
    silent = Reply("Late", hold=threading.Event())
    scripts = by_task(a=[silent], b=["B is done."])
    model.script(delegate("a", "b", parallel=True), *scripts, "Half.")
    assert "timed out after 2 s" in team.ask("Delegate it.", "--timeout 2").text
    assert "worker: B is done." in model.results()[0]


def test_it_has_only_its_tools_its_steps_and_its_parents_permissions(team, model, tmp_path):
    (tmp_path / "keep.txt").write_text("x")
    others = calls(call("load_data", path="x.csv"), call("delegate", tasks=[]))
    model.script(delegate("a", agent="forecaster"), others)
    model.script(code("import os\nos.remove('keep.txt')"), "Out of steps.", "No.")
    team.ask("Delegate it.")
    assert ["There is no tool" in told for told in model.results(3)] == [True, True, False]
    assert "takes the user's approval to delete" in model.results(3)[2]
    assert "(unfinished: step_limit): Out of steps." in model.results()[0]


def test_the_users_edit_of_the_tasks_reaches_the_model(team, model):
    team.execute("%config JupyterAgent.rules = 'ask delegate'")
    model.script(delegate("Count all."), "Fine.")
    team.execute("%%agent\nDelegate it.", {"cellId": "c"}, typed=["e", "worker: Count May.", ""])
    assert "worker: Count May." in model.results()[0]


def test_it_shares_the_privacy_level(team, model, tmp_path):
    team.run("towns = ['Ostrava']")
    model.script(delegate("a"), code("top = towns[0]\nprint(top)"), *["It is {{top}}."] * 2)
    team.ask("Delegate it.", "--privacy schema")
    assert "Ostrava" not in json.dumps(model.requests)
    assert "It is {{top}}." in model.results()[0]
    assert team.sources("answer") == ["It is Ostrava."]
    (tmp_path / ".agents/agents/far.md").write_text("---\ndescription: x\nmodel: openai:x\n---\n")
    team.execute(
        "import os; os.environ['VLLM_BASE_URL'] = os.environ.pop('JUPYTER_AGENT_BASE_URL')"
    )
    team.execute("os.environ['OPENAI_API_KEY'] = 'k'")
    model.script(delegate("a", agent="far"), "No.")
    ran = team.ask("Delegate it.", "--privacy local --model vllm:scripted")
    team.execute("del os.environ['OPENAI_API_KEY'], os.environ['VLLM_BASE_URL']")
    assert "far did not finish" in ran.text
    assert "local" in ran.text.partition("far did not finish")[2]


def test_the_critic_sees_its_code_and_its_word_is_no_evidence(team, model):
    invented = ["The total is 8123.5."] * 2
    model.script(delegate("a"), code("sum([1, 2][:1])"), *invented, *invented, "APPROVE", *invented)
    team.ask("Delegate it.", "--critic")
    assert "sum([1, 2][:1])" in model.sent()
    team.ask("Say it again.")
    assert [c.metadata.jupyter_agent["untraced"] for c in team.with_role("answer")] == [
        ["8123.5"]
    ] * 2


def test_what_the_user_wants_remembered_is_not_routed(team, model, tmp_path):
    model.script(calls(call("remember", fact="Our forecasts exclude VAT.")), "Noted.")
    team.ask("Remember that our forecasts exclude VAT.")
    assert "exclude VAT" in (tmp_path / ".agents/memory.md").read_text()


def test_it_shares_the_budget(team, provider):
    server = provider("anthropic")
    team.execute(
        "import os\ndel os.environ['JUPYTER_AGENT_BASE_URL']\n"
        f"os.environ.update(ANTHROPIC_BASE_URL={server.url!r}, ANTHROPIC_API_KEY='k')\n"
        "%config JupyterAgent.budget = 0.5"
    )
    server.script(delegate("a"), code("1", tokens=(10**6, 0, 1)))
    ran = team.ask("Delegate it.", "--model anthropic:")
    team.execute("del os.environ['ANTHROPIC_API_KEY'], os.environ['ANTHROPIC_BASE_URL']")
    assert "Stopped at the budget" in ran.text
    assert len(server.requests) == 2


def test_a_projects_agents_wait_for_trust(team, model):
    team.run("%agent trust --revoke")
    model.script("No.")
    assert "run %agent trust" in team.ask("Forecast it.").text
    assert model.requests[0]["model"] == "scripted"
    assert "delegate" not in json.dumps(model.requests[0])


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("No fields.", "line 1: it must start"),
        ("---\ndescription: x\nkeywords: [a\n---\n", "line 4: the YAML"),
        ("---\nname: x\n---\n", "line 1: description must be given"),
        ("---\ndescription: x\n\ntemperature: hot\n---\n", "line 4: temperature must be"),
        ("---\ndescription: x\nmax_steps: 0\n---\n", "line 3: max_steps"),
        ("---\ndescription: x\nallowed_tools: python\n---\n", "line 3: there is no field"),
        ("---\r\ndescription: x\r\ntools: {a: b}\r\n---\r\n", "line 3: tools must be a list"),
    ],
)
def test_a_broken_file_is_named_with_its_line_and_the_others_load(tmp_path, text, fault):
    (tmp_path / "broken.md").write_bytes(text.encode())
    (tmp_path / "worker.md").write_text(WORKER.replace("---\nd", "---\ncolor: blue\nd"))
    agents, (told,) = read_agents([tmp_path])
    assert list(agents) == ["worker"]
    assert f"broken.md, {fault}" in told


def test_the_router_is_confident_only_of_a_keyword_that_one_agent_has(tmp_path):
    (tmp_path / "forecaster.md").write_text(FORECASTER)
    (tmp_path / "planner.md").write_text("---\ndescription: x\nkeywords: next quarter\n---\n")
    agents, _ = read_agents([tmp_path])
    assert route("Forecasting, for next quarter", agents).confidence >= CONFIDENT
    assert route("What of next quarter?", agents).confidence < CONFIDENT
    assert route("A time series with intervals", agents).confidence < CONFIDENT
    assert route("The next row of the last quarter", agents) is None


def test_context_leaves_no_trace_and_says_when_a_request_would_be_routed(team, model):
    assert "would go to delegate first" in team.run("%agent context Forecast it.").text
    assert "delegate" in team.run("%agent context Hello.").text
    assert model.requests == []


def test_each_has_a_shell_of_its_own_that_ends_with_it(team, model, tmp_path):
    def script(name):
        commands = [f"mkdir {name} && cd {name}", "sleep 600 & echo $! > out.txt"]
        return [*(calls(call("shell", command=command)) for command in commands), "Done."]

    model.script(delegate("a", "b", parallel=True), *by_task(a=script("a"), b=script("b")), "Done.")
    assert "shell" in team.run("%agent context --mode general").text
    assert team.ask("Delegate it.", "--mode general --approve none").ok
    for name in "ab":
        with suppress(psutil.NoSuchProcess):
            job = psutil.Process(int((tmp_path / name / "out.txt").read_text()))
            wait_until(lambda job=job: not alive([job]))
