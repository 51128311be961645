"""The side panel on a large notebook, in a real browser. Run by `make bench-speed`."""

import os
import sys
import tempfile
import threading
from contextlib import closing
from pathlib import Path
from statistics import median

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output
from overhead import report
from playwright.sync_api import sync_playwright

from jupyter_agent.base.metadata import KEY, new_marker

from support.lab import LabServer, Page, Panel, first_cell, launch_browser
from support.model_server import ModelServer
from support.replies import Reply

PARAGRAPH = "Sales in the **north** rose, while `returns` fell, as the table of regions shows. " * 4
OPEN = """
const began = performance.now();
await jupyterapp.commands.execute('jupyter-agent:open');
const shown = () => [...document.querySelectorAll('.jp-agent-panel .jp-agent-markdown')].at(-1);
do await new Promise(requestAnimationFrame); while (!shown()?.offsetParent || !shown().textContent);
await new Promise(resolve => setTimeout(resolve));
return performance.now() - began"""
OPEN_LABS_OWN = """
const began = performance.now();
jupyterapp.shell.activateById('jp-property-inspector');
for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
await new Promise(resolve => setTimeout(resolve));
return performance.now() - began"""
WATCH = """
window.longest = 0;
const note = list => list.getEntries().forEach(t => (longest = Math.max(longest, t.duration)));
new PerformanceObserver(note).observe({type: 'longtask'})"""


def answered_run(number):
    """Five cells: a prompt, three steps and an answer."""
    shown = [new_output("stream", name="stdout", text="12.5\n")]
    prompt = new_code_cell(f"%%agent\nQuestion {number}?")
    steps = [new_code_cell(f"x = {n}\nprint(x)", outputs=shown) for n in range(3)]
    cells = [
        ("prompt", prompt),
        *(("step", s) for s in steps),
        ("answer", new_markdown_cell(PARAGRAPH)),
    ]
    for role, cell in cells:
        cell.metadata[KEY] = new_marker(f"run{number}", role, cell.id, cell.source, answered=True)
    return [cell for _, cell in cells]


def opening(page, script):
    page.js("jupyterapp.shell.collapseRight()")
    page.js("for (const _ of [1, 2, 3]) await new Promise(requestIdleCallback)")
    return page.js(script)


def large_notebook():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(ModelServer()) as model,
        closing(LabServer(Path(folder), dict(os.environ))) as lab,
        sync_playwright() as playwright,
    ):
        name = lab.write(first_cell(model))
        notebook = nbformat.read(lab.root / name, 4)
        notebook.cells += [cell for number in range(100) for cell in answered_run(number)]
        nbformat.write(notebook, lab.root / name)
        browser = launch_browser(playwright)
        page = Page(browser.new_page(viewport={"width": 1400, "height": 900}), lab, name)
        page.run(0)
        page.wait("panel.content.widgets.every(cell => !cell.isPlaceholder())")
        rounds = [[opening(page, script) for script in (OPEN_LABS_OWN, OPEN)] for _ in range(5)]
        yield (
            "Opening Lab's property inspector, ms (median of 5)",
            median(r[0] for r in rounds),
            None,
        )
        yield "Opening the panel the first time, ms", rounds[0][1], 300
        yield (
            "Opening it on 500 cells and 100 runs, ms (median of 5)",
            median(r[1] for r in rounds),
            300,
        )

        panel, hold, count = Panel(page, opened=True), threading.Event(), 245
        reply = "\n\n".join([PARAGRAPH] * count) + "\n\nThe end."
        thinking = threading.Event()
        model.script(lambda request: thinking.wait() and Reply(reply, hold=hold))
        panel.ask("Write at length.")
        panel.see("Thinking")
        page.js(WATCH)
        thinking.set()
        page.wait(
            "document.querySelector('.jp-agent-turn:last-of-type').textContent.includes('The end.')"
        )
        longest = page.js("return longest")
        paragraphs = panel.root.locator(".jp-agent-turn").last.locator(".jp-agent-markdown p")
        wanted = PARAGRAPH.strip().replace("**", "").replace("`", "")
        yield "A streamed reply, tokens", len(reply) / 4, None
        yield (
            "Its paragraphs that are lost or garbled",
            count - [*map(str.strip, paragraphs.all_text_contents())].count(wanted),
            0,
        )
        yield "The longest task meanwhile, ms (0 means under 50)", longest, 100
        hold.set()
        panel.see("Undo")
        yield "The longest once it is also a cell, ms", page.js("return longest"), 100
        browser.close()


if __name__ == "__main__":
    sys.exit(report(large_notebook))
