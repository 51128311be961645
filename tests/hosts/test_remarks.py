"""What the user says during a run: its cell, its export, and the runs that hear it again."""

import threading

import nbformat
import pytest

from jupyter_agent import ModelCalled, ToolCallAgent
from jupyter_agent.notebook.protocol import CONTROL_NAME, IOPUB_TYPE

from support.exports import exported
from support.replies import Reply, block, code

pytestmark = pytest.mark.kernel

REMARK = "Use <b>euros</b>, not_dollars."
SHOWN = "> **Remark:** Use &lt;b>euros&lt;/b>, not_dollars."


def ask_with_remark(kernel, model, *, then):
    """Sends the remark as a page does, while the model's first reply is held."""
    logs, listen = [], kernel.client.get_iopub_msg

    def overhear(**wait):
        message = listen(**wait)
        if message["msg_type"] == IOPUB_TYPE and "log" in message["content"]:
            logs.append(message["content"]["log"])
        return message

    def steer():
        content = {"action": "steer", "log": logs[-1], "text": REMARK}
        request = kernel.client.session.msg(f"{CONTROL_NAME}_request", content)
        kernel.client.control_channel.send(request)
        assert kernel.client.get_control_msg(timeout=60)["content"]["taken"]
        then()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kernel.client, "get_iopub_msg", overhear)
        kernel.ask("Add them.", when=(lambda: logs and model.waiting.is_set(), steer))


@pytest.fixture
def steered(kernel, model):
    hold = threading.Event()
    model.script(code("unused = 0", hold=hold), code("1 + 1"), "Added.")
    ask_with_remark(kernel, model, then=hold.set)
    return kernel


def run_again(kernel, source):
    kernel.cells[0].source = source
    assert kernel.run(kernel.cells[0]).ok


def test_a_remark_is_a_cell_and_goes_with_undo(steered):
    assert [cell.source for cell in steered.cells[1:]] == [SHOWN, "unused = 0", "1 + 1", "Added."]
    steered.run("%agent undo")
    assert steered.sources("remark") == []


@pytest.mark.parametrize(
    ("name", "text"), [("out.md", SHOWN), ("out.py", REMARK), ("out.html", "&lt;b&gt;euros")]
)
def test_a_pruned_export_has_it(steered, tmp_path, name, text):
    _, output = exported(tmp_path, nbformat.from_dict(steered.cells), name, prune=True)
    assert text in output.read_text()
    assert "unused" not in output.read_text()


@pytest.mark.parametrize("flag", ["--again", "--refresh"])
def test_asking_again_and_refreshing_send_and_keep_the_remark(steered, model, flag):
    model.otherwise = "Done."
    for _ in range(2):
        run_again(steered, f"%%agent {flag}\nAdd them.")
        assert model.sent().count(REMARK) == 1
        assert steered.sources("remark") == [SHOWN]


def test_a_small_model_gets_the_remark_again_too(steered, model, servers):
    small = servers()
    small.be_small()
    small.script(block("print(2 + 2)"), "Done.")
    steered.execute(f"%env JUPYTER_AGENT_BASE_URL={small.url}")
    run_again(steered, "%%agent --again\nAdd them.")
    assert "Add them." in small.sent(0)
    assert REMARK in small.sent(0)


def test_a_reworded_request_stands_on_its_own(steered, model):
    model.script("Hello.")
    run_again(steered, "%%agent\nSay hello.")
    assert REMARK not in model.sent()
    assert steered.sources("remark") == []


def test_it_outlasts_a_stop_before_any_step_and_a_restart(fresh_kernel, model):
    kernel = fresh_kernel
    kernel.execute("%load_ext jupyter_agent")
    model.script(Reply("I will", hold=threading.Event()), "Fine.")
    ask_with_remark(kernel, model, then=kernel.manager.interrupt_kernel)
    assert kernel.sources("remark") == [SHOWN]
    kernel.restart()
    kernel.execute("%load_ext jupyter_agent")
    kernel.ask("Go on.")
    assert model.sent().count("euros") == 1
    assert REMARK in model.sent()


def test_a_remark_that_stop_cut_off_reaches_the_next_run(model):
    agent = ToolCallAgent()
    model.script("In euros, then.")
    for event in agent.stream("Add them."):
        if isinstance(event, ModelCalled):
            agent.steer(REMARK)
            agent.stop()
    model.script("In euros, then.")
    agent.run("Go on.")
    assert REMARK in [message["content"] for message in model.requests[-1]["messages"]]
