"""A2A, from the SDK's own client to a real server with real kernels."""

import asyncio
import re
import subprocess
import sys
from contextlib import closing

import httpx
import nbformat
import pytest
from a2a import types
from a2a.client import A2AClientError, ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_raw_part, new_text_message
from a2a.types import TaskState
from a2a.utils import errors

from support import ROOT
from support.kernel import PATIENCE, users_environment, wait_until
from support.replies import code, error
from support.server import Server

CONFIG = """
from jupyter_server.auth import Authorizer
from jupyter_agent.hosts.server import run_routes, runs
from jupyter_agent.hosts.server.a2a import executor

class AllBut(Authorizer):
    def is_authorized(self, handler, user, action, resource):
        return f"{action} {resource}" != handler.request.headers.get("Deny")

c.ServerApp.authorizer_class = AllBut
run_routes.KEEP_ALIVE_SECONDS, runs.KEPT_RUNS, executor.MAX_KERNELS = 0.2, 3, 1
"""
CARD = ".well-known/agent-card.json"
FOREVER = "import time\nopen('started', 'w').close()\ntime.sleep(600)"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    server = Server(folder, users_environment(), "--JupyterAgent.a2a=True", config=CONFIG)
    yield server
    server.close()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def kernel(server):
    with closing(server.start_kernel()) as kernel:
        yield kernel


@pytest.fixture
def model(server, servers):
    model = servers()
    server.ok("PUT", "settings", {"provider": "custom", "model": "scripted", "base_url": model.url})
    return model


class Peer:
    """Another agent. Each call is a connection of its own, without cookies."""

    def __init__(self, server, **headers):
        self.server, self.headers = server, {"Authorization": f"Bearer {server.token}"} | headers

    def call(self, method, request, **config):
        async def work():
            async with httpx.AsyncClient(
                headers=self.headers, timeout=PATIENCE, trust_env=False
            ) as http:
                client = await create_client(
                    self.server.url, ClientConfig(httpx_client=http, **config)
                )
                reply = getattr(client, method)(request)
                return [one async for one in reply] if hasattr(reply, "aclose") else await reply

        return asyncio.run(work())

    def send(self, text, *, context=None, task=None, wait=True, **options):
        request = request_of(text, context, task, **options)
        return self.call("send_message", request, streaming=False, polling=not wait)[0].task

    def get(self, task):
        return self.call("get_task", types.GetTaskRequest(id=task.id))

    def cancel(self, task):
        return self.call("cancel_task", types.CancelTaskRequest(id=task.id))


def request_of(text, context=None, task=None, **options):
    message = new_text_message(text, None, context, task and task.id, types.Role.ROLE_USER)
    message.metadata.update({"jupyter_agent": options, "trace": "the client's own"})
    return types.SendMessageRequest(message=message)


def state(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def said(task):
    return get_message_text(task.status.message)


def notebook_of(task):
    (part,) = task.artifacts[-1].parts
    notebook = nbformat.reads(part.raw.decode(), 4)
    nbformat.validate(notebook)
    return notebook


def kernel_ids(server):
    return {kernel["id"] for kernel in server.jupyter("GET", "api/kernels").json()}


@pytest.fixture
def peer(server):
    return Peer(server)


def test_a_context_has_its_own_kernel_and_returns_answers_with_a_notebook(server, peer, model):
    (server.root / "sales.csv").write_text("region,sales\nNord,12\nSüd,30\n", "utf-8")
    before = kernel_ids(server)
    model.script(code("total = int(df.sales.sum())\ntotal"), "It is 42.")
    first = peer.send("Sum ``` {them} $up.", data=["sales.csv"], max_steps=5)
    assert (state(first), get_artifact_text(first.artifacts[0])) == ("COMPLETED", "It is 42.")
    assert "Sum ``` {them} $up." in model.sent(0)
    assert model.results()[0].startswith("42")
    assert peer.get(first).artifacts == first.artifacts
    (own,) = kernel_ids(server) - before

    model.script(code("print(total * 2)"), "It is 84, or 999.", "It is 84, or 999.")
    second = peer.send("Double it.", context=first.context_id)
    assert list(second.artifacts[0].metadata["jupyter_agent"]["untraced"]) == ["999"]
    cells = [cell for cell in notebook_of(second).cells if cell.cell_type == "code"]
    assert cells[-1].outputs[0].text == "84\n"
    script = "\n".join(cell.source for cell in cells)
    assert subprocess.check_output([sys.executable, "-c", script], cwd=server.root) == b"84\n"
    listed = peer.call("list_tasks", types.ListTasksRequest(context_id=first.context_id))
    assert {task.id for task in listed.tasks} == {first.id, second.id}

    model.script(error(400, "No such model."))
    third = peer.send("Another context.")
    assert (state(third), "No such model" in said(third)) == ("FAILED", True)
    assert own not in kernel_ids(server)
    assert len(kernel_ids(server) - before) == 1


def test_a_stream_has_the_steps_then_the_artifacts(peer, kernel, model):
    model.script(code("import time\ntime.sleep(0.5)\n6 * 7"), "It is 42.")
    events = peer.call("send_message", request_of("Go.", kernel=kernel.id))
    assert state(events[0].task) == "SUBMITTED"
    assert any("6 * 7" in said(event.status_update) for event in events)
    assert [event.artifact_update.artifact.name for event in events[-3:-1]] == [
        "answer",
        "notebook",
    ]
    assert state(events[-1].status_update) == "COMPLETED"


def test_cancel_stops_the_step_and_a_task_that_waits_behind_it(server, peer, kernel, model):
    model.script(code("kept = 1"), code(FOREVER))
    task = peer.send("Go.", kernel=kernel.id, wait=False)
    wait_until((server.root / "started").exists)
    assert state(peer.get(task)) == "WORKING"
    with pytest.raises(errors.UnsupportedOperationError, match="asks nothing"):
        peer.send("once", task=task)
    assert state(peer.cancel(peer.send("Wait.", kernel=kernel.id, wait=False))) == "CANCELED"

    ended = peer.cancel(task)
    assert (state(ended), notebook_of(ended).cells[1].source) == ("CANCELED", "kept = 1")
    assert kernel.value("kept") == "1"
    assert len(model.requests) == 2
    with pytest.raises(errors.TaskNotCancelableError):
        peer.cancel(task)


@pytest.mark.parametrize("answer", ["Once.", "refuse It is my only copy.", None])
def test_an_approval_is_asked_of_the_client(server, peer, kernel, model, answer):
    (file := server.root / "old.txt").touch()
    model.script(code("import os\nos.remove('old.txt')"), "Done.")
    task = peer.send("Tidy up.", kernel=kernel.id)
    assert (state(task), "delete old.txt" in said(task)) == ("INPUT_REQUIRED", True)
    with pytest.raises(errors.InvalidParamsError, match="one of: once, kernel, edit, refuse"):
        peer.send("Perhaps.", task=task)
    ended = peer.send(answer, task=task) if answer else peer.cancel(task)
    assert state(ended) == ("COMPLETED" if answer else "CANCELED")
    assert file.exists() == (answer != "Once.")
    if answer:
        assert ("my only copy" in model.results()[-1]) == ("copy" in answer)


def test_a_late_answer_does_not_approve_the_next_question(server, peer, kernel, model):
    (file := server.root / "dear.txt").touch()
    patience = "from jupyter_agent.agent import questions\nquestions.PATIENCE_SECONDS = "
    first = "import os\nos.remove('dear.txt')"
    kernel.execute(patience + "0.3")
    model.script(code(first), code(patience + "300"), code(first + "  # Again."), "Done.")
    task = peer.send("Tidy up.", kernel=kernel.id)
    task = wait_until(lambda: "Again" in said(now := peer.get(task)) and _asks(now) and now)
    with pytest.raises(errors.InvalidParamsError, match="has lapsed"):
        peer.send("once", task=task)
    assert file.exists()
    question = task.status.message.metadata["jupyter_agent"]["id"]
    assert state(peer.send("once", task=task, question=question)) == "COMPLETED"
    assert not file.exists()


def _asks(task):
    return state(task) == "INPUT_REQUIRED"


def test_a_task_is_forgotten_with_its_run(peer, kernel, model):
    model.otherwise = "Hello."
    first, *_, last = (peer.send("Hello.", kernel=kernel.id) for _ in range(5))
    assert state(peer.get(last)) == "COMPLETED"
    with pytest.raises(errors.TaskNotFoundError):
        peer.get(first)


def test_bad_messages_say_what_to_fix_and_reach_no_model(peer, model):
    for text, options, advice in [
        (" ", {}, "request"),
        ("Go.", {"privcy": "schema"}, "Did you mean privacy"),
        ("Go.", {"max_steps": 1.5}, "whole number"),
        ("Go.", {"data": ["../config"]}, "outside Jupyter's root"),
    ]:
        with pytest.raises(errors.InvalidParamsError, match=advice):
            peer.send(text, **options)
    with_file = request_of("Go.")
    with_file.message.parts.append(new_raw_part(b"a,b"))
    with pytest.raises(errors.ContentTypeNotSupportedError, match="api/contents"):
        peer.call("send_message", with_file)
    task = peer.send("Go.", kernel="none")
    assert (state(task), "no kernel with this id" in said(task)) == ("REJECTED", True)
    assert not model.requests


@pytest.mark.parametrize(
    ("body", "version", "number"),
    [
        ("{", "1.0", -32700),
        ("[]", "1.0", -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "message/send"}', "", -32009),
        ('{"jsonrpc": "2.0", "id": 1, "method": "Nothing"}', "1.0", -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "SendMessage"}', "1.0", -32602),
        ('{"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": []}}', "1.0", -32602),
        ('{"jsonrpc":"2.0","id":1,"method":"SubscribeToTask","params":{"id":"x"}}', "1.0", -32001),
        ('{"jsonrpc": "2.0", "id": 1, "method": "GetTaskPushNotificationConfig"}', "1.0", -32003),
    ],
)
def test_a_bad_call_gets_the_protocols_error(server, body, version, number):
    reply = server.call("POST", "a2a", data=body, headers={"A2A-Version": version})
    assert reply.json()["error"]["code"] == number


def test_the_card_and_the_tasks_need_the_token_and_the_authorizers_permission(server, model):
    for token in ("", "Bearer wrong"):
        with pytest.raises(A2AClientError, match="403"):
            Peer(server, Authorization=token).send("Go.")
        assert (
            server.call("POST", "a2a", {}, headers={"Authorization": token or None}).status_code
            == 403
        )
    for denied in ("read api", "execute kernels", "read jupyter_agent:settings"):
        with pytest.raises(A2AClientError, match="403"):
            Peer(server, Deny=denied).send("Go.")
    assert "may not start a kernel" in said(Peer(server, Deny="write kernels").send("Go."))
    assert not model.requests


def test_it_is_off_by_default(tmp_path):
    with closing(Server(tmp_path, users_environment())) as server:
        with pytest.raises(A2AClientError, match="404"):
            Peer(server).send("Go.")
        reply = server.call("POST", "a2a", {})
    assert (reply.status_code, "--JupyterAgent.a2a=True" in reply.text) == (404, True)


@pytest.mark.heavy
def test_without_the_sdk_it_says_how_to_install_it(tmp_path):
    environment = users_environment() | {"JUPYTER_AGENT_A2A": "true"}
    hidden = "import sys\nsys.modules['a2a'] = None"
    with closing(Server(tmp_path, environment, config=hidden)) as server:
        reply = server.jupyter("GET", CARD)
    assert (reply.status_code, "[a2a]" in reply.text) == (501, True)


@pytest.mark.heavy
def test_the_manuals_client_runs_and_its_idle_kernel_is_shut_down(tmp_path, model):
    config = "from jupyter_agent.hosts.server.a2a import executor\nexecutor.IDLE_SECONDS = 1"
    scripted = {"JUPYTER_AGENT_BASE_URL": model.url, "JUPYTER_AGENT_MODEL": "scripted"}
    environment = users_environment() | scripted | {"JUPYTER_AGENT_A2A": "true"}
    page = (ROOT / "docs/api.md").read_text("utf-8")
    (program,) = re.findall(r"(?s)```python\n(.*?)```", page)
    model.script(code("6 * 7"), "It is 42.")
    with closing(Server(tmp_path, environment, config=config)) as server:
        command = [sys.executable, "-c", program, server.url, server.token]
        assert subprocess.check_output(command, cwd=tmp_path, text=True) == "It is 42.\n"
        assert nbformat.read(tmp_path / "analysis.ipynb", 4).cells[1].source == "6 * 7"
        wait_until(lambda: not kernel_ids(server), "the kernel to be shut down")
