"""MCP servers in a real kernel: the command, the notebook, and what is left running."""

import os
import signal
import subprocess
import sys

import nbformat
import pytest

from jupyter_agent.features.mcp.config import user_file

from support.kernel import wait_until
from support.mcp_setup import declare, program, running, shop
from support.replies import code

pytestmark = pytest.mark.kernel


@pytest.fixture
def home(tmp_path_factory):
    """The folder in which servers run."""
    yield tmp_path_factory.mktemp("server")
    user_file().unlink(missing_ok=True)


def test_without_servers_nothing_is_imported_or_sent(fresh_kernel, model):
    kernel = fresh_kernel
    kernel.execute("%load_ext jupyter_agent")
    assert kernel.value("[m for m in __import__('sys').modules if 'mcp' in m]") == "[]"
    model.script("Hello.", "Hello.")
    kernel.ask("Hello?")
    assert "There are no MCP servers" in kernel.run("%agent mcp").text
    assert kernel.value("'mcp' in __import__('sys').modules") == "False"
    kernel.execute("%config JupyterAgent.mcp = False")
    kernel.run("%agent reset")
    kernel.cells.clear()
    kernel.ask("Hello?")
    first, without = model.requests
    assert first["tools"] == without["tools"]
    assert first["messages"][0] == without["messages"][0]
    assert "mcp__" not in str(first)


def test_the_list_says_when_the_extra_is_missing(fresh_kernel, home, tmp_path):
    declare(tmp_path / ".mcp.json", shop=program(home))
    fresh_kernel.execute("%load_ext jupyter_agent")
    fresh_kernel.execute("import jupyter_agent.features.mcp.servers as s; s.OLDEST_SDK = (99, 0)")
    fresh_kernel.run("%agent trust")
    assert "can't connect. MCP servers need the mcp extra" in fresh_kernel.run("%agent mcp").text


def test_from_trust_to_stop(kernel, model, home, tmp_path):
    declare(tmp_path / ".mcp.json", shop=program(home))
    model.script("Hello.")
    assert "run %agent trust" in kernel.ask("Hello?").text
    kernel.run("%agent trust")
    assert kernel.run("%agent context").ok
    assert "connects when it is needed" in kernel.run("%agent mcp").text
    assert not running(home)

    assert "connected, 10 tools" in kernel.run("%agent mcp connect").text
    assert "mcp__shop__orders" in kernel.run("%agent context The latest orders").text
    assert "mcp__shop__orders" in kernel.run("%agent tools").text
    assert "  mcp__shop__orders\n" in kernel.run("%agent mcp tools shop").text
    model.script(shop("orders"), code("shop_orders.id[1], float(shop_orders.amount.sum())"), "4.5")
    kernel.ask("What do the orders come to?")
    assert model.results()[-1] == "('001', 4.5)"

    sign = tmp_path / "sign"
    model.script(shop("hang", sign=str(sign), block=True))
    stopped = kernel.ask("Wait.", when=(sign.exists, kernel.manager.interrupt_kernel))
    assert "Stopped" in stopped.text
    wait_until(lambda: not running(home))

    assert "disconnected" in kernel.run("%agent mcp disconnect shop").text
    model.script(shop("add", a=1, b=2), "None.")
    kernel.ask("Add.")
    assert "There is no tool" in model.results()[-1]
    assert not running(home)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("start", "Usage: %agent mcp"),
        ("connect 'shop", "No closing quotation"),
        ("disconnect nobody", "No MCP server is called 'nobody'"),
        ("connect new ftp://host", "must be an address"),
        ("connect new no-such-program", "failed. Its program ended. It last wrote: no-such"),
    ],
)
def test_mistakes_in_the_command(kernel, line, message):
    assert message in kernel.run(f"%agent mcp {line}").text


@pytest.mark.heavy
def test_a_killed_kernel_leaves_no_busy_server(fresh_kernel, home):
    kernel = fresh_kernel
    declare(
        silent={"command": "sh", "args": ["-c", "trap '' TERM; sleep 600 & wait"], "cwd": str(home)}
    )
    kernel.client.execute("%load_ext jupyter_agent\n%agent mcp connect")
    wait_until(lambda: len(running(home)) == 3)
    os.kill(kernel.manager.provisioner.pid, signal.SIGKILL)
    wait_until(lambda: not running(home))


@pytest.mark.heavy
@pytest.mark.parametrize("ending", ["%agent reset", "%agent mcp disconnect", "shutdown"])
def test_no_server_outlasts(ending, fresh_kernel, home):
    kernel = fresh_kernel
    declare(shop=program(home))
    assert "connected" in kernel.execute("%load_ext jupyter_agent\n%agent mcp connect").text
    assert running(home)
    if ending == "shutdown":
        kernel.manager.restart_kernel(now=False)
    else:
        assert kernel.run(ending).ok
    assert not running(home)


@pytest.mark.heavy
def test_the_notebook_verifies_without_the_server(model, home, tmp_path):
    def jupyter_agent(*words):
        command = [sys.executable, "-m", "jupyter_agent", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    declare(shop=program(home))
    model.script(shop("orders"), shop("logo"), code("print(shop_orders.amount.sum())"), "4.5")
    jupyter_agent("ask", "What do the orders come to?", "-o", "asked.ipynb")
    assert not running(home)
    user_file().unlink()
    jupyter_agent("export", "asked.ipynb", "-o", "plain.ipynb", "--verify")
    cells = [c for c in nbformat.read(tmp_path / "plain.ipynb", 4).cells if c.cell_type == "code"]
    assert "image/png" in cells[-2].outputs[0].data
    assert cells[-1].outputs[0].text == "4.5\n"
