"""Outside agents in JupyterLab: over ACP from the panel, and through `jupyter agent mcp`."""

import json

import nbformat
from playwright.sync_api import expect

from support.acp_agent import Script, say, step
from support.kernel import PATIENCE, text_of, wait_until
from support.lab import Panel
from support.mcp_client import connect

REMOVE = "import os\nos.remove({!r})"
UNTIL_GO = "import os, time\nwhile not os.path.exists({!r}): time.sleep(0.02)\nprint('went')"


def test_an_acp_agent_is_picked_in_the_panel_and_asks_there(open_notebook, tmp_path):
    agent = Script(tmp_path / "agent")
    agent.turns(
        [
            ("plan", {"Add the prices": "in_progress"}),
            say("I would like a shell."),
            ("shell", "List the files", "ls -l"),
            step("sum([120, 345])"),
            ("plan", {"Add the prices": "completed"}),
            say("The total is 465."),
        ]
    )
    page = open_notebook(f"%config JupyterAgent.agents = {json.dumps({'mine': agent.command})}")
    page.run()
    panel = Panel(page)
    panel.root.get_by_label("Model", exact=True).select_option("acp:mine")
    panel.ask("Add them.")
    for text in ("I would like a shell.", "Add the prices", "List the files", "ls -l"):
        panel.see(text)
    page.photograph("acp-question")
    panel.press("No")
    page.see("The total is 465.")
    assert agent.heard("permission") == ["reject_once"]
    assert "%%agent --model acp:mine\nAdd them." in page.sources()
    page.photograph("acp-answered")
    page.press("Undo")
    page.see("Undone")
    assert "sum([120, 345])" not in page.sources()


def test_a_notebook_that_is_opened_in_mid_step_gets_that_step(open_notebook, tmp_path):
    page = open_notebook()
    name = page.server.write("items = [1]")
    env = {"JUPYTER_RUNTIME_DIR": str(page.server.root.parent / "runtime")}
    began, go = str(tmp_path / "began"), str(tmp_path / "go")
    source = (
        f"import os\nos.makedirs({began!r}, exist_ok=True)\nitems.append(2)\n{UNTIL_GO.format(go)}"
    )
    with connect(
        tmp_path, page.server.root / name, env | {"JUPYTER_AGENT_APPROVE": "none"}
    ) as client:
        waiting = client.start("python", code=source)
        wait_until((tmp_path / "began").exists)
        page.switch_to(name)
        page.wait_idle()
        page.run(0)
        page.run(page.append("%config JupyterAgent.approve = 'none'"))
        (tmp_path / "go").touch()
        assert not waiting.result(PATIENCE).failed
        page.wait_for_cell(source)
        assert "[1, 2]" in client.python("print(items)").text
        page.wait_for_cell("print(items)")
    assert source in [cell.source for cell in page.saved()]


def test_an_mcp_client_works_in_the_open_notebook_and_the_page_approves(open_notebook, tmp_path):
    doomed = tmp_path / "old.txt"
    doomed.touch()
    page = open_notebook("prices = [120, 345]")
    page.run()
    server, corner = page.server, page.page.locator(".jp-agent-client-call")
    env = {"JUPYTER_RUNTIME_DIR": str(server.root.parent / "runtime")}
    with connect(tmp_path, server.root / page.name, env) as client:
        assert "465" in client.python("sum(prices)").text
        page.wait_for_cell("sum(prices)")

        removing = client.start("python", code=REMOVE.format(str(doomed)))
        expect(corner).to_contain_text("This step would delete")
        page.photograph("mcp-question")
        assert page.serious_findings() == []
        page.press("Allow once")
        assert not removing.result(PATIENCE).failed
        assert not doomed.exists()

        spinning = client.start("python", code="prices.append(1)\nwhile True: pass")
        expect(corner).to_contain_text("Running step")
        page.press("Stop")
        assert "Stopped by the user" in spinning.result(PATIENCE).text
        expect(corner).to_have_count(0)

        client.python("prices.append(2)")
        page.wait_for_cell("prices.append(2)")
        assert not client.call("undo").failed
        client.call("answer", text="The total is 465.")
        page.see("The total is 465.")
        page.run(page.append("print('mine', prices)"))
        page.see("mine [120, 345]")
        page.photograph("mcp-answered")
        cells = [cell for cell in page.saved() if cell.source]
        assert [cell.source for cell in cells[2:4]] == ["sum(prices)", REMOVE.format(str(doomed))]
        assert (text_of(cells[2].outputs), len(cells)) == ("465\n", 6)

        page.js("await panel.context.rename(arg)", name := f"renamed-{page.name}")
        wait_until(lambda: name in [session["path"] for session in server.api("sessions")])
        waiting = client.start("python", code=(source := UNTIL_GO.format(str(tmp_path / "go"))))
        page.wait_for_cell(source)
        page.page.goto("about:blank")
        wait_until(lambda: server.api("kernels")[0]["connections"] == 1, "only our connection")
        (tmp_path / "go").touch()
        assert "went" in waiting.result(PATIENCE).text
        assert "120" in client.python("min(prices)").text
    *_, slow, last = nbformat.read(server.root / name, 4).cells
    assert (slow.source, text_of(slow.outputs), last.source) == (source, "went\n", "min(prices)")
