"""A real JupyterLab, and a notebook in it as its user sees it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import Error

from .kernel import PATIENCE, wait_until

_AXE = Path(__file__).parents[2] / "labextension/node_modules/axe-core/axe.min.js"
_PANEL = "jupyterapp.shell.currentWidget"
_SOURCES = "Array.from(panel.model.cells, cell => cell.sharedModel.getSource())"
_VIEWPORT = {"width": 1200, "height": 1300}
_RESET_MS = 5000  # After this, starting anew is quicker.
_RESET_KERNEL = """\
__import__("os").chdir(get_ipython().starting_dir)
for configurable in get_ipython().configurables:
    configurable.config.pop("JupyterAgent", None)
get_ipython().magics_manager.registry["AgentMagics"].__dict__.pop("_conversation", None)
get_ipython().reset(new_session=True)"""


def launch_browser(playwright):
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    quiet = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    return playwright.chromium.launch(executable_path=next(found, None), args=quiet)


def text_in(editor):
    """An editor's whole text. The page holds only the lines in sight."""
    return editor.evaluate("node => (node.cmTile?.view ?? node.cmView.view).state.doc.toString()")


def first_cell(model):
    return (
        "%load_ext jupyter_agent\n"
        f"%config JupyterAgent.base_url = {model.url!r}\n"
        "%config JupyterAgent.model = 'scripted'"
    )


class LabServer:
    def __init__(self, folder, environment, app="jupyterlab", base_url="/"):
        self.root, self.token = folder / "root", secrets.token_hex(16)
        self.root.mkdir()
        runtime = folder / "runtime"
        self.route = {
            "jupyterlab": "lab/workspaces/{id}/tree/{name}",
            "notebook": "notebooks/{name}",
        }[app]
        settings = (
            folder / "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
        )
        settings.parent.mkdir(parents=True)
        settings.write_text('{"fetchNews": "false"}')
        options = [
            *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
            "--expose-app-in-browser",
            f"--ServerApp.base_url={base_url}",
            f"--ServerApp.root_dir={self.root}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
        with (folder / "server.log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", app, *options],
                env=environment
                | {
                    "JUPYTER_RUNTIME_DIR": str(runtime),
                    "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
                },
                cwd=folder,  # Some extensions keep a database there.
                stdout=log,
                stderr=log,
            )
        info = wait_until(
            lambda: next((f.read_text() for f in runtime.glob("jpserver-*.json")), ""), "the server"
        )
        self.url = json.loads(info)["url"]

    def api(self, path, method="GET", body=None):
        headers = {"Authorization": f"token {self.token}"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}api/{path}", data, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "null")

    def end_sessions(self, except_kernel=None):
        """By their kernels, since several sessions may have the same one."""
        for kernel in self.api("kernels"):
            if kernel["id"] != except_kernel:
                self.api(f"kernels/{kernel['id']}", "DELETE")

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(15)
        except subprocess.TimeoutExpired:  # jupyter-collaboration waits for its open pages.
            self.process.kill()

    def write(self, *sources, minor=5):
        """A new notebook with these code cells. Returns its name."""
        name = f"{uuid.uuid4().hex[:8]}.ipynb"
        kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        notebook = new_notebook(
            cells=[*map(new_code_cell, sources)], metadata={"kernelspec": kernelspec}
        )
        notebook.nbformat_minor = minor
        for cell in notebook.cells if minor < 5 else ():
            del cell["id"]
        nbformat.write(notebook, self.root / name)
        return name


class Page:
    def __init__(self, page, server, name):
        self.page, self.server, self.name = page, server, name
        self.errors = []
        self.is_reused = False
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(self.new_address())
        self.wait_idle()

    def new_address(self):
        """The notebook in a workspace of its own."""
        route = self.server.route.format(id=uuid.uuid4().hex[:8], name=self.name)
        return f"{self.server.url}{route}?token={self.server.token}"

    def switch_to(self, name):
        self.command("docmanager:open", path=name)
        self.wait(f"panel.context.path === {name!r}")

    def js(self, body, argument=None):
        late = f"new Promise((_, fail) => setTimeout(fail, {PATIENCE * 1000}, 'Gave up waiting.'))"
        work = f"(async panel => {{ {body} }})({_PANEL})"
        return self.page.evaluate(f"arg => Promise.race([{work}, {late}])", argument)

    def wait(self, condition):
        ready = f"const panel = window.jupyterapp && {_PANEL}; return panel?.context?.isReady"
        self.page.wait_for_function(f"() => {{ {ready} && ({condition}) }}")

    def wait_idle(self):
        self.wait("panel.sessionContext.session?.kernel?.status === 'idle'")

    def command(self, name, **arguments):
        self.js("await jupyterapp.commands.execute(...arg)", [name, arguments])

    def start(self, index=None):
        """Start one cell, or all of them."""
        name = "notebook:run-all-cells" if index is None else "notebook:run-cell"
        self.js(
            "panel.content.deselectAll(); panel.content.activeCellIndex = arg[1] ?? 0;"
            "window.running = jupyterapp.commands.execute(arg[0]).catch(() => {})",
            [name, index],
        )

    def finish(self):
        try:
            self.js("await window.running")
        except Error as error:
            status = self.js("return panel.sessionContext.session?.kernel?.status")
            shown = self.js("return panel.content.node.innerText")
            error.add_note(
                f"The kernel is {status}. {self.errors}\n{shown[:1500]}\n…{shown[-500:]}"
            )
            raise
        self.wait("Array.from(panel.model.cells).every(cell => cell.executionState !== 'running')")

    def run(self, index=None):
        self.start(index)
        self.finish()

    def set_source(self, index, source):
        self.js("panel.model.cells.get(arg[0]).sharedModel.setSource(arg[1])", [index, source])

    def append(self, source):
        self.js("panel.model.sharedModel.addCell({cell_type: 'code', source: arg})", source)
        return len(self.sources()) - 1

    def sources(self):
        return self.js(f"return {_SOURCES}")

    def wait_for_cell(self, source):
        self.wait(f"{_SOURCES}.includes({json.dumps(source)})")

    def saved(self):
        """Save, and return the cells in the file."""
        self.js("await panel.context.save()")
        text = (self.server.root / self.js("return panel.context.path")).read_text("utf-8")
        nbformat.validate(json.loads(text))
        return nbformat.reads(text, 4).cells

    def reload(self):
        if self.is_reused:
            # JupyterLab saves its workspace late, so it might reopen the last test's notebook.
            self.page.goto(self.new_address())
        else:
            self.page.reload()
        self.wait("true")

    def see(self, text):
        found = (
            self.page.locator(".jp-Notebook:visible").get_by_text(text).filter(visible=True).first
        )
        found.wait_for()
        return found

    def button(self, label):
        ours = self.page.locator(".jp-agent-run, .jp-agent-offers")
        return ours.get_by_role("button", name=label, exact=True)

    def press(self, label):
        self.button(label).click()

    def serious_findings(self):
        """What axe-core finds in our parts of the page."""
        if not self.js("return 'axe' in window"):
            self.page.evaluate(_AXE.read_text())
        ours = (
            ".jp-agent-panel, .jp-agent-run, .jp-agent-offers, .jp-agent-export, .jp-agent-widget"
        )
        ours += ", .jp-agent-answer-cell .jp-MarkdownOutput, .jp-agent-prompt-cell .jp-OutputArea"
        found = self.js(
            "return (await axe.run(arg, {resultTypes: ['violations']})).violations", ours
        )
        return [
            (violation["id"], node["html"][:150], node["failureSummary"])
            for violation in found
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]

    def tab_to(self, target, key="Tab"):
        """Press `key` until `target` has the focus."""
        target.wait_for()
        for _ in range(40):
            if target.evaluate("node => node.getRootNode().activeElement === node"):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"{key} never reaches {target}.")

    def photograph(self, name, part=None):
        """For a person to look at: set SCREENSHOTS to a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            (part or self.page).screenshot(path=f"{folder}/{name}.png")


class SharedTab:
    """A loaded JupyterLab and a running kernel, which one test passes on to the next."""

    def __init__(self, browser, server):
        self.context = browser.new_context(viewport=_VIEWPORT)
        #: The page that the last test left, if that test passed.
        self.last_page = None
        self._server = server

    def open(self, server, name, *, new_tab=False):
        page, self.last_page = self.last_page, None
        has_extension = "window.jupyterapp?.commands.hasCommand('jupyter-agent:open')"
        is_usable = page and page.server is server and page.page.evaluate(has_extension)
        kernel_id = _reset_kernel(page) if is_usable else None
        keeps_tab = is_usable and not new_tab and _reset_tab(page)
        for tab in self.context.pages:
            if not (keeps_tab and tab is page.page):
                tab.close()
        self._server.end_sessions(except_kernel=kernel_id)
        if kernel_id:
            session = {"path": name, "name": name, "type": "notebook", "kernel": {"id": kernel_id}}
            server.api("sessions", "POST", session)
        if not keeps_tab:
            return Page(self.context.new_page(), server, name)
        page.name = name
        page.is_reused = True
        page.errors.clear()
        page.switch_to(name)
        page.wait_idle()
        return page

    def close(self):
        self.context.close()
        self._server.end_sessions()


def _reset_kernel(page):
    """Returns the kernel's id, if the kernel can be used again."""
    return page.js(
        """
        const [code, ms] = arg, kernel = panel?.sessionContext?.session?.kernel;
        if (!['idle', 'busy'].includes(kernel?.status)) return null;
        const done = kernel.requestExecute({ code, silent: true }).done.catch(() => null);
        const reply = await Promise.race([done, new Promise(end => setTimeout(end, ms))]);
        return reply?.content.status === 'ok' ? kernel.id : null;
        """,
        [_RESET_KERNEL, _RESET_MS],
    )


def _reset_tab(page):
    """Returns whether the tab has no notebook or dialog left, and its pickers at their defaults."""
    page.page.keyboard.press("Escape")
    page.page.set_viewport_size(_VIEWPORT)
    for picker in page.page.locator(".jp-agent-pickers select:visible").all():
        picker.select_option("")
    return page.js(
        """
        const { commands, shell } = jupyterapp;
        await jupyterapp.restored;
        shell.collapseRight();
        for (const widget of Array.from(shell.widgets('main')).filter(one => one.context)) {
            // A save that ends after its notebook is closed would open a dialog.
            const saved = widget.context.save().then(() => true, () => false);
            widget.context.save = async () => {};
            if (!(await Promise.race([saved, new Promise(end => setTimeout(end, arg))]))) {
                return false;
            }
            widget.dispose();
        }
        await commands.execute('apputils:dismiss-notification');
        const keys = ['mode', 'model'].map(name => `jupyter-data-agent:${name}`);
        return !document.querySelector('.jp-Dialog') && !keys.some(key => sessionStorage[key]);
        """,
        _RESET_MS,
    )


class Panel:
    """The side panel of a page."""

    def __init__(self, page, *, opened=False):
        self.page, self.root = page, page.page.locator(".jp-agent-panel")
        self.box = self.root.get_by_label("Request", exact=True)
        if not opened:
            page.js("await jupyterapp.restored")
            page.command("jupyter-agent:open")

    def see(self, text):
        self.root.get_by_text(text).filter(visible=True).first.wait_for()

    def button(self, label):
        return self.root.get_by_role("button", name=label, exact=True).last

    def press(self, label):
        self.button(label).click()

    def press_by_keyboard(self, label, key="Shift+Tab"):
        """From wherever the focus is. The conversation's buttons come before the prompt box."""
        self.page.tab_to(self.button(label), key)
        self.page.page.keyboard.press("Enter")

    def wait_for_draft(self, text):
        wait_until(lambda: text_in(self.box) == text, f"the prompt box to hold {text!r}")

    def ask(self, request):
        self.root.get_by_role("button", name="Stop").wait_for(state="detached")
        self.box.fill(request)
        self.press("Send")

    def resize(self, width):
        handle = self.page.page.locator("#jp-main-split-panel > .lm-SplitPanel-handle:visible").last
        box, mouse = handle.bounding_box(), self.page.page.mouse
        mouse.move(box["x"] + box["width"] / 2, 300)
        mouse.down()
        mouse.move(box["x"] + self.root.bounding_box()["width"] - width, 300, steps=3)
        mouse.up()
        self.page.page.wait_for_function(
            f"Math.abs(document.querySelector('.jp-agent-panel').offsetWidth - {width}) < 8"
        )
