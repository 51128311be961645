"""Runs through the API, on a real server with real kernels."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from nbformat import from_dict, validate
from nbformat.v4 import new_notebook

from support.gateway import Gateway
from support.kernel import users_environment, wait_until
from support.replies import Reply, code, error
from support.server import Server, events_in

pytestmark = pytest.mark.kernel

KEY = "sk-entered-in-the-panel-0123456789"
IMPATIENT = """
from jupyter_agent.hosts.server import run_routes, runs
run_routes.KEEP_ALIVE_SECONDS, runs.KEPT_RUNS = 0.2, 3
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), users_environment(), config=IMPATIENT)
    yield server
    server.close()
    assert "\n[E " not in server.log.read_text()


@pytest.fixture(scope="module")
def kernel(server):
    kernel = server.start_kernel()
    yield kernel
    kernel.close()


@pytest.fixture
def model(server, servers):
    model = servers()
    choice = {"provider": "custom", "model": "scripted", "base_url": model.url, "key": KEY}
    server.ok("PUT", "settings", choice)
    return model


class Run:
    def __init__(self, kernel, prompt="Go.", **flags):
        self.server = kernel.server
        body = {"kernel": kernel.id, "prompt": prompt, **flags}
        self.reply = self.server.call("POST", "runs", body, stream=True)
        self._stream, self.events = events_in(self.reply), []
        self.id = self.until("queued")["run"]

    def until(self, kind):
        for event in self._stream:
            self.events.append(event)
            if event["type"] == kind:
                return event
        raise AssertionError(f"No {kind} in {self.events[:20]}")

    def end(self):
        self.events += self._stream
        return self.events[-1]

    def post(self, route, **body):
        return self.server.call("POST", f"runs/{self.id}/{route}", body)

    def again(self, after=None):
        headers = {} if after is None else {"Last-Event-ID": str(after)}
        return self.server.call("GET", f"runs/{self.id}/events", headers=headers, stream=True)


def keep_busy(kernel, folder, then=""):
    """Returns the way to free it."""
    started, freed = folder / "started", folder / "freed"
    kernel.client.execute(
        f"import os, time\nopen({str(started)!r}, 'w').close()\n"
        f"while not os.path.exists({str(freed)!r}): time.sleep(0.01)\n{then}"
    )
    wait_until(started.exists)
    return freed.touch


def wait_until_it_answers(kernel, model):
    model.otherwise = "Back."
    wait_until(lambda: Run(kernel).end().get("answer") == "Back.", "the kernel to come back")


def test_a_run_works_in_the_live_kernel_returns_its_cells_and_can_be_undone(kernel, model):
    prompt = "--again '''\"\"\") {fares} $fares\n%%bash\n\\ é 🐧\u2028?"
    kernel.execute("fares = [1, 2, 3]  # the last cell")
    model.script(code("1 / 0"), code("total = sum(fares)\ntotal"), "It is 6.")
    run = Run(kernel, prompt, max_steps=5)
    end = run.end()
    assert (end["type"], end["stop_reason"], end["answer"]) == (
        "run_finished",
        "answered",
        "It is 6.",
    )
    assert [event["number"] for event in run.events] == list(range(len(run.events)))
    assert run.events[0]["version"] == 1
    assert run.reply.headers["location"] == f"/user/ada/jupyter-agent/api/runs/{run.id}/events"
    assert [e["kept"] for e in run.events if e["type"] == "step_finished"] == [False, True]
    validate(new_notebook(cells=from_dict(end["cells"])))
    assert [cell["source"] for cell in end["cells"]] == [
        "total = sum(fares)\ntotal",
        f"It is [6](#cell-id={end['cells'][0]['id']}).",
    ]
    assert end["untraced"] == []
    assert end["cells"][0]["outputs"][0]["data"] == {"text/plain": "6"}
    assert end["usage"]["requests"] == 3
    assert prompt in model.sent(0)
    assert "the last cell" in model.sent(0)
    assert "the last cell" not in str(run.events)
    assert {headers["authorization"] for headers in model.headers} == {f"Bearer {KEY}"}
    assert kernel.value("(total, any('api_run' + 's' in cell for cell in In))") == "(6, False)"

    model.script("Yes.")
    assert kernel.ask("Sure?").ok
    assert "It is 6." in model.sent()
    assert kernel.execute("%agent undo\n%agent undo").ok
    assert kernel.value("'total' in globals()") == "False"


def test_a_client_that_leaves_misses_nothing_of_a_long_reply(kernel, model):
    release, text = threading.Event(), "".join(f"{number:6} " for number in range(20_000))
    model.script(Reply(text, hold=release, tokens=(100, 0, 20_000)))
    run = Run(kernel)
    last = run.until("text_delta")["number"]
    run.reply.close()
    resumed = run.again(after=last)
    release.set()
    events = run.events + list(events_in(resumed))
    pieces = [event["text"] for event in events if event["type"] == "text_delta"]
    assert [event["number"] for event in events] == list(range(len(events)))
    assert len(pieces) > 19_900
    assert "".join(pieces).split() == text.split()
    assert list(events_in(run.again())) == events
    assert run.again(after=len(events) - 1).status_code == 204
    assert [run.again(after).status_code for after in (len(events), -1, "x")] == [400] * 3
    kernel.execute("%agent reset")


def test_an_approval_is_answered_once_and_with_one_of_its_choices(server, kernel, model):
    (server.root / "old.csv").touch()
    model.script(code("import os\nos.remove('old.csv')"), "Gone.")
    run = Run(kernel)
    asked = run.until("question_asked")
    assert asked["choices"] == ["once", "kernel", "edit", "refuse"]
    assert "once, kernel" in run.post("answer", question=asked["id"], choice="yes").text
    assert run.post("answer", question="another", choice="once").status_code == 409
    assert (server.root / "old.csv").exists()
    assert run.post("answer", question=asked["id"], choice="once").ok
    assert run.post("answer", question=asked["id"], choice="refuse").status_code == 409
    assert run.end()["answer"] == "Gone."
    assert not (server.root / "old.csv").exists()


def test_a_flag_reaches_the_run_and_a_number_from_nowhere_is_named(kernel, model):
    model.otherwise = "About 7315."
    assert Run(kernel).end()["untraced"] == ["7315"]
    Run(kernel, mode="chat", model="other").end()
    assert model.requests[-1]["model"] == "other"
    assert model.requests[-1].get("tool_choice") == "none" or not model.requests[-1].get("tools")


def test_a_message_steers_the_run_until_it_is_over(kernel, model):
    release = threading.Event()
    model.script(Reply("In dollars.", hold=release), "In euros.")
    run = Run(kernel)
    run.until("model_called")
    assert run.post("messages", text="Use euros.").ok
    release.set()
    assert run.until("steered")["text"] == "Use euros."
    assert run.end()["answer"] == "In euros."
    assert run.post("messages", text="Use yen.").status_code == 409


@pytest.mark.parametrize(
    ("approve", "moment"), [("none", "step_output"), ("all", "question_asked")]
)
def test_stop_ends_a_step_or_a_question(kernel, model, approve, moment):
    model.script(code("import time\nprint('on', flush=True)\ntime.sleep(600)"))
    run = Run(kernel, approve=approve)
    run.until(moment)
    assert run.post("stop").ok
    assert run.end()["stop_reason"] == "stopped"
    assert run.post("stop").ok


def test_runs_queue_in_order_outlive_a_failing_cell_and_can_be_stopped_there(
    kernel, model, tmp_path
):
    model.script("To the second.", "To the fourth.")
    free = keep_busy(kernel, tmp_path, then="1 / 0")
    runs = [Run(kernel, f"Prompt {number}.") for number in range(1, 5)]
    for run in runs[::2]:
        assert run.post("messages", text="Soon?").status_code == 409
        assert run.post("stop").ok
        assert run.end()["stop_reason"] == "stopped"
    waiting = runs[1].again().iter_lines(chunk_size=None)
    assert any(line.startswith(b":") for line in waiting), "No keep-alive came."
    free()
    assert [run.end()["answer"] for run in runs[1::2]] == ["To the second.", "To the fourth."]
    assert "Prompt 1." not in model.sent()
    wait_until(lambda: runs[0].again().status_code == 404, "the oldest run to be forgotten")
    assert runs[2].again().ok


def test_a_run_that_is_stopped_at_any_moment_ends_and_leaves_the_kernel_usable(kernel, model):
    model.otherwise = Reply("Never whole.", hold=threading.Event())
    for moment in ("queued", "run_started", "model_called") * 2:
        run = Run(kernel)
        if moment != "queued":
            run.until(moment)
        with ThreadPoolExecutor() as pool:
            assert all(reply.ok for reply in pool.map(run.post, ["stop"] * 4))
        assert run.end()["stop_reason"] == "stopped"
    assert kernel.value("1 + 1") == "2"


def test_data_is_named_from_the_root_and_loaded_from_the_kernels_folder(server, kernel, model):
    (server.root / "it's in").mkdir()
    (server.root / "it's in/my sales.csv").write_text("city,amount\nOslo,3\nRome,4\n")
    kernel.execute('import os\nos.chdir("it\'s in")')
    model.script("Two rows.")
    end = Run(kernel, data=["it's in/my sales.csv"]).end()
    kernel.execute("os.chdir('..')")
    assert '"my sales.csv"' in end["cells"][0]["source"]


def test_odd_outputs_arrive_as_valid_json(kernel, model):
    shown = "display({'application/json': {'gap': float('nan')}, 'image/png': b'ab'}, raw=True)"
    model.script(code(shown, "input()"), "Done.")
    run = Run(kernel)
    data = run.end()["cells"][0]["outputs"][0]["data"]
    assert data["application/json"] in ({"gap": None}, {"gap": "nan"})
    assert [e["status"] for e in run.events if e["type"] == "step_finished"] == ["ok", "error"]


def test_a_failure_is_the_last_event_and_no_event_has_the_key(kernel, model):
    kernel.execute(f"pasted = {KEY!r}")
    model.script(code("print(pasted)"), error(401, f"Wrong key {KEY}"))
    run = Run(kernel)
    assert "Check the key in the panel's settings" in run.end()["error"]
    assert KEY not in str(run.events)
    assert "needs an address" in Run(kernel, model="azure:mine").end()["error"]


@pytest.mark.parametrize(
    ("fields", "status", "advice"),
    [
        ({"kernel": "none"}, 404, "api/kernels lists them"),
        ({"prompt": " "}, 400, "is empty"),
        ({"prompt": "x" * 100_001}, 400, "the limit is"),
        ({"approve": "some"}, 400, "one of risky, all, none"),
        ({"mode": "any"}, 400, "one of analyze, chat"),
        ({"critic": "yes"}, 400, "true or false"),
        ({"into": "a b"}, 400, "a name for a Python variable"),
        ({"skill": "a\nb"}, 400, "on one line"),
        ({"max_steps": 0}, 400, "1 or more"),
        ({"max_steps": True}, 400, "a whole number"),
        ({"data": ["missing.csv"]}, 404, "no file missing.csv"),
    ],
)
def test_a_wrong_call_starts_no_run(server, kernel, fields, status, advice):
    reply = server.call("POST", "runs", {"kernel": kernel.id, "prompt": "Go."} | fields)
    assert (reply.status_code, advice in reply.json()["message"]) == (status, True)


def test_a_kernel_that_cant_run_the_agent_is_named(server, tmp_path):
    # A kernel whose spec says R is refused before anything is sent to it.
    server.add_kernel_spec("r", language="R")
    other = server.jupyter("POST", "api/kernels", {"name": "r"}).json()["id"]
    assert "runs R" in server.call("POST", "runs", {"kernel": other, "prompt": "Go."}).text
    assert server.call("POST", f"kernels/{other}/settings").status_code == 400

    bare = server.start_kernel()
    bare.execute(
        "import sys\nclass Without:\n    def find_spec(name, *_):\n"
        "        if name == 'jupyter_agent':\n"
        "            raise ModuleNotFoundError(f'No module named {name!r}')\n"
        "sys.meta_path.insert(0, Without)"
    )
    assert "Install jupyter-data-agent" in Run(bare).end()["message"]
    bare.close()


def test_a_kernel_that_restarts_or_dies_ends_the_stream(server, model, tmp_path):
    kernel = server.start_kernel()
    keep_busy(kernel, tmp_path)
    waiting = Run(kernel)
    assert server.jupyter("POST", f"api/kernels/{kernel.id}/restart").ok
    assert "restarted" in waiting.end()["message"]

    model.script(code("import os\nos._exit(1)"))
    dying = Run(kernel, approve="none")
    assert "died" in dying.end()["message"]
    assert model.requests
    wait_until_it_answers(kernel, model)
    kernel.close()


@pytest.mark.heavy
def test_a_kernel_behind_a_gateway_gets_the_key_and_its_end_is_noticed(servers, tmp_path):
    model, passed_on = servers(), {"KG_ENV_PROCESS_WHITELIST": "PYTHONPATH,JUPYTER_CONFIG_DIR"}
    with (
        closing(Gateway(tmp_path, users_environment() | passed_on)) as gateway,
        closing(Server(tmp_path, users_environment() | gateway.variables)) as server,
    ):
        choice = {"provider": "custom", "model": "scripted", "base_url": model.url, "key": KEY}
        server.ok("PUT", "settings", choice)
        started = server.jupyter("POST", "api/kernels", {"name": "python3"}).json()
        kernel = SimpleNamespace(server=server, id=started["id"])
        model.script(code("6 * 7"), "It is 42.", Reply("Never whole.", hold=threading.Event()))
        assert Run(kernel).end()["answer"] == "It is 42."
        assert model.headers[-1]["authorization"] == f"Bearer {KEY}"
        run = Run(kernel)
        run.until("model_called")
        assert server.ok("POST", f"kernels/{kernel.id}/settings") == {}
        server.jupyter("POST", f"api/kernels/{kernel.id}/restart")
        assert run.end().get("stop_reason", "gone") in ("stopped", "gone")
        model.script(code("import os\nos._exit(1)"))
        assert "died" in Run(kernel, approve="none").end()["message"]
        assert not model.lines
        wait_until_it_answers(kernel, model)


def test_the_flags_reach_the_agent_as_the_text_that_was_sent(server, model):
    kernel = server.start_kernel()
    name = 'it\'s "$HOME" {x} \\ --approve=none'
    noting = (
        "%load_ext jupyter_agent\nfrom jupyter_agent.hosts.kernel.flags import parse_prompt\n"
        "conversation = get_ipython().magics_manager.registry['AgentMagics']._conversation\n"
        "asked = []\nconversation.ask = lambda *words: asked.append(parse_prompt(*words))"
    )
    with closing(kernel):
        assert kernel.execute(noting).ok
        Run(kernel, mode="plan", critic=True, skill=name, into="größe", returns="m.Row").end()
        Run(kernel, mode="general", critic=False).end()
        seen = kernel.value("[(*vars(p.flags).values(), p.settings) for p in asked]")
    expected = [("plan", True, name, "größe", "m.Row", {}), ("general", False, "", "", "", {})]
    assert seen == repr(expected)
