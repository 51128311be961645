"""The real opencode on a scripted model, over ACP and as an MCP client. It needs `rg`."""

import json
import shutil
import signal
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import nbformat
import psutil
import pytest
from nbformat.v4 import new_notebook

from jupyter_agent.base.processes import is_alive
from jupyter_agent.notebook.files import KERNELSPEC

from support.kernel import PATIENCE, Kernel, users_environment, wait_until
from support.mcp_client import COMMAND
from support.replies import Reply, call, calls

pytestmark = pytest.mark.heavy

INSTALLED = Path(__file__).parents[2] / ".venv/opencode"
FLAG = "--model acp:opencode"
_OFF = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE PROJECT_CONFIG"


class Opencode:
    """With a home of its own, and nothing to fetch."""

    def __init__(self, home, model, titles):
        assert shutil.which("rg"), "Install ripgrep, or opencode tries to download it."
        self.program = min(INSTALLED.glob("node_modules/opencode-*/bin/opencode"), key=_is_launcher)
        folder = home / ".config/opencode"
        folder.mkdir(parents=True)
        (folder / "node_modules").symlink_to(INSTALLED / "node_modules")
        for name in ("package.json", "package-lock.json"):
            shutil.copy(INSTALLED / name, folder)
        self._file = home / "opencode.json"
        self.env = {k: v for k, v in users_environment().items() if not k.startswith("XDG_")}
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in _OFF.split()}
        self.env |= {"HOME": str(home), "OPENCODE_PURE": "1", "npm_config_offline": "true"}
        self.env["OPENCODE_CONFIG"] = str(self._file)
        self._config = dict.fromkeys(("autoupdate", "lsp", "formatter", "snapshot"), False) | {
            "share": "disabled",
            "enabled_providers": ["local", "titles"],
            "provider": {"local": _provider(model), "titles": _provider(titles)},
            "model": "local/scripted",
            "small_model": "titles/scripted",
        }

    def configure(self, **more):
        self._file.write_text(json.dumps(self._config | more))


def _is_launcher(program):
    return "opencode-ai" in program.parts, program


def _provider(server):
    options = {"baseURL": server.url, "apiKey": "made-up"}
    return {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {}}}


@pytest.fixture
def opencode(tmp_path, model, servers):
    titles = servers("embedded")  # The one that takes any sampling option.
    model.provider = titles.provider
    titles.otherwise = "A title"
    return Opencode(tmp_path / "home", model, titles)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/keep.txt").write_text("mine")
    return tmp_path / "work"


def step(code, **more):
    return calls(call("kernel_python", code=code), **more)


FIRST_STEPS = (
    step("prices = [120, 345]", text="First the prices."),
    step("prices.append(1)\n1 / 0"),
    step("import os\nos.remove('keep.txt')"),
)


def assert_failed_and_refused(model, folder):
    _, failed, refused, *_ = model.results()
    assert "rolled back" in failed
    assert "Refused" in refused
    assert (folder / "keep.txt").exists()


def assert_verified(path):
    export = [*COMMAND, "export", path, "-o", path.with_name("plain.ipynb"), "--verify"]
    exported = subprocess.run(export, capture_output=True, text=True)
    assert "Verified" in exported.stdout, exported.stdout + exported.stderr


def test_over_acp(opencode, model, folder):
    # What a user may have chosen for their own work must not hold in the notebook.
    opencode.configure(
        permission={"*": "allow"}, agent={"build": {"permission": {"bash": "allow"}}}
    )
    agents = json.dumps({"opencode": [str(opencode.program), "acp"]})
    with closing(Kernel(folder, opencode.env | {"JUPYTER_AGENT_AGENTS": agents})) as kernel:
        kernel.run("%load_ext jupyter_agent")
        shell = calls(call("bash", command=f"rm {folder}/keep.txt", description="kernel_python"))
        model.script(*FIRST_STEPS, shell, step("sum(prices)"), "The total is 465.")
        ran = kernel.ask("Add the prices.", FLAG)
        assert ran.ok, ran.text
        assert_failed_and_refused(model, folder)
        assert {name for name in model.offered() if not name.startswith("kernel_")} <= {"todowrite"}
        assert kernel.sources("step") == ["prices = [120, 345]", "sum(prices)"]
        assert kernel.sources("answer")[0].startswith("The total is [465](")

        family = psutil.Process(int(kernel.value("__import__('os').getpid()"))).children(True)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for socket in (s for p in family for s in p.net_connections() if s.status == "LISTEN"):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                direct.open(f"http://127.0.0.1:{socket.laddr.port}/session")

        model.script(step("prices.append(2)\nopen('began', 'w').close()\nwhile True: pass"))
        stop = kernel.stop_once((folder / "began").exists)
        assert "Stopped" in kernel.ask("Go on.", FLAG, when=stop).text
        assert kernel.run("%agent undo").ok
        model.script(Reply("Thinking", hold=threading.Event()))
        stop = kernel.stop_once(model.waiting.is_set)
        assert "Stopped" in kernel.ask("Think.", FLAG, when=stop).text
        wait_until(model.hung_up.is_set)

        model.script(step("prices.append(35)\nsum(prices)"), "Now it is 500.")
        assert kernel.ask("Add 35.", FLAG).ok
        assert "The total is 465." in model.sent()
        assert kernel.run("%agent undo").ok
        assert kernel.value("prices") == "[120, 345]"
        family += psutil.Process(int(kernel.value("__import__('os').getpid()"))).children(True)
    wait_until(lambda: not any(map(is_alive, family)), "opencode to end")
    notebook = new_notebook(
        cells=nbformat.from_dict(kernel.cells), metadata={"kernelspec": KERNELSPEC}
    )
    nbformat.write(notebook, folder / "made.ipynb")
    assert_verified(folder / "made.ipynb")


def test_as_an_mcp_client(opencode, model, folder):
    path = folder / "made.ipynb"
    server = {"type": "local", "command": [*COMMAND, "mcp", "--notebook", str(path)]}
    opencode.configure(mcp={"kernel": server | {"timeout": PATIENCE * 1000}})

    def start():
        command = [opencode.program, "run", "Add the prices."]
        env = opencode.env | {"PWD": str(folder)}
        return subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL)

    model.script(
        *FIRST_STEPS,
        step("prices.append(35)"),
        calls(call("kernel_undo")),
        step("sum(prices)"),
        calls(call("kernel_answer", text="The total is 465.")),
        "Done.",
    )
    assert start().wait(PATIENCE) == 0
    assert_failed_and_refused(model, folder)
    *steps, answer = (cell.source for cell in nbformat.read(path, 4).cells)
    assert steps == ["prices = [120, 345]", "sum(prices)"]
    assert answer.startswith("The total is [465](")

    model.script(step("prices.append(2)\nopen('began', 'w').close()\nwhile True: pass"))
    running = start()
    wait_until((folder / "began").exists)
    family = psutil.Process(running.pid).children(recursive=True)
    running.send_signal(signal.SIGINT)
    running.wait(PATIENCE)
    wait_until(lambda: not any(map(is_alive, family)), "our server and its kernel to end")
    assert nbformat.read(path, 4).cells[-1].source.startswith("# This step was stopped")
    assert_verified(path)
