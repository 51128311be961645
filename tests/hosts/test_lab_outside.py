"""Outside agents in JupyterLab: over ACP from the panel, and through `jupyter agent mcp`."""

import json

import nbformat
from playwright.sync_api import expect

from support.acp_agent import Script, say, step
from support.kernel import PATIENCE, text_of, wait_until
from support.lab import Panel
from support.mcp_client import connect

REMOVE = "import os\nos.remove({!r})"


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

        # With the page closed, the kernel is still the user's, and the cell goes into the file.
        page.page.goto("about:blank")
        wait_until(lambda: not any(kernel["connections"] for kernel in server.api("kernels")))
        assert "120" in client.python("min(prices)").text
        assert nbformat.read(server.root / page.name, 4).cells[-1].source == "min(prices)"
