"""The browser in whole runs: the example, the text protocol, and what is left afterwards."""

import json
import os
import re
import shutil
import subprocess
import sys

import nbformat
import psutil
import pytest

from support import ROOT
from support.kernel import text_of, users_environment, wait_until
from support.replies import chart
from support.web import SALES, alive, attachment, calls, ref, silent

pytestmark = pytest.mark.browser

GENERAL = "--mode general --approve none"


def goto(url):
    return calls("browser", action="goto", value=url)


def children(kernel):
    found = psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)
    assert len(found) > 3  # Ours, Playwright's and several of Chromium's.
    return found


def test_the_example_goes_from_a_page_to_a_verified_export(model, tmp_path):
    def on(action, words, value=""):
        return lambda request: calls(
            "browser", action=action, target=ref(model.results()[-1], words), value=value
        )

    model.script(
        calls("more_tools", name="browser"),
        lambda request: goto(re.findall(r"http://127.0.0.1:\d+/", model.sent())[-1]),
        on("select", "Year", "2024"),
        on("click", "Show"),
        on("table", "table", "hires.csv"),
        chart("df", "bar", x="stand", y="hires"),
        "Station was the busiest, with 23,410 hires.",
    )
    notebook = shutil.copy(ROOT / "examples/web.ipynb", tmp_path)
    command = [sys.executable, "-m", "jupyter_agent", "run", notebook]
    done = subprocess.run(command, capture_output=True, text=True, env=users_environment())
    assert (done.returncode, done.stdout) == (0, "Station was the busiest, with 23,410 hires.\n")
    assert 'Harbour,"12,930"' in (tmp_path / "hires.csv").read_text()
    cells = nbformat.read(notebook, 4).cells
    assert "Verified: 3 same" in text_of(cells[-1].outputs), done.stderr
    assert all(word in (tmp_path / "hires.html").read_text() for word in ("read_csv", "mark_bar"))
    # Each state of the page replaces the one before, and the last goes once browsing is over.
    assert [model.sent(n).count("select: Year") for n in range(7)] == [0, 0, 1, 1, 1, 1, 0]


def test_a_download_through_the_text_protocol_and_then_a_reset(kernel, model, site):
    file = site.serve(attachment("sales.csv", "city,sold\nOslo,3\n"))
    url = site.serve(f"<a href={file}>Export</a>")
    going = json.dumps({"name": "browser", "arguments": {"action": "goto", "value": url}})
    model.script(f"<tool_call>{going}</tool_call>", "```python\nbrowser('download', 'Export')\n```")
    model.script("<solution>Loaded.</solution>")
    kernel.run("%config JupyterAgent.protocol = 'text'")
    assert kernel.ask("Get the export.", GENERAL).ok
    assert re.search(r"(?s)<observation>.*link: Export", model.sent(1))
    assert "downloads/sales.csv" in kernel.sources("step")[0]
    assert kernel.value("df.sold.tolist()") == "[3]"
    started = children(kernel)
    kernel.run("%agent reset")
    assert not alive(started)


def test_stop_leaves_no_process(kernel, model, site):
    started = []

    def stop():
        started.extend(children(kernel))
        kernel.manager.interrupt_kernel()

    model.script(goto(site.serve(silent)))
    assert "Stopped" in kernel.ask("Go.", GENERAL, when=(lambda: site.asked, stop)).text
    assert started
    assert not alive(started)


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["shutdown", "kill"])
def test_the_kernels_end_leaves_no_process_or_file(fresh_kernel, model, site, how):
    model.script(goto(site.serve(SALES)), "Seen.")
    fresh_kernel.run("%load_ext jupyter_agent")
    assert fresh_kernel.ask("Go.", GENERAL).ok
    started = children(fresh_kernel)
    folder = started[0].cwd()
    assert any(name.startswith("playwright") for name in os.listdir(folder))
    if how == "kill":
        psutil.Process(fresh_kernel.manager.provisioner.pid).kill()
    else:
        fresh_kernel.client.shutdown()
    wait_until(lambda: not alive(started), "the browser to end")
    assert not os.path.exists(folder)
