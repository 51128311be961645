"""The quickstart in JupyterLab, with no key, on the real SmolLM3. It takes about five minutes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from platformdirs import user_cache_path

from jupyter_agent.models.embedded.weights import FALLBACK_CHECKPOINT

from support import lab as lab_support
from support.kernel import text_of, users_environment
from support.lab import LabServer, Page

EXAMPLES = Path(__file__).parents[1] / "examples"

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(3600)]


@pytest.fixture
def page(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(lab_support, "PATIENCE", 3000)  # The first run downloads 6 GB.
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setenv("JUPYTER_AGENT_CACHE_DIR", os.fspath(user_cache_path("jupyter_agent")))
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", f"embedded:{FALLBACK_CHECKPOINT}")
    server = LabServer(tmp_path, users_environment())
    for name in ("quickstart.ipynb", "sales.csv", "stores.csv"):
        shutil.copy(EXAMPLES / name, server.root)
    context = browser.new_context(viewport={"width": 1200, "height": 1300})
    yield Page(context.new_page(), server, "quickstart.ipynb")
    context.close()
    server.close()


def with_role(cells, role):
    return [cell for cell in cells if cell.metadata.get("jupyter_agent", {}).get("role") == role]


def revenues(*keys):
    sales = pd.read_csv(EXAMPLES / "sales.csv", sep=";", skiprows=2, decimal=",", thousands=".")
    joined = sales.merge(pd.read_csv(EXAMPLES / "stores.csv"), left_on="Store", right_on="id")
    return [f"{total:.1f}" for total in joined.groupby(list(keys)).Revenue.sum()]


def test_load_join_chart_follow_up_recover_undo_and_export(page):
    page.run()
    cells = page.saved()
    best, by_region, by_both, matrix = (answer.source for answer in with_role(cells, "answer"))
    assert "Coffee" in best
    assert all(total in by_region for total in revenues("region"))
    assert all(total in by_both for total in revenues("region", "Product"))
    charts = [step for step in with_role(cells, "step") if "chart" in step.metadata.jupyter_agent]
    assert charts

    # The model first takes the correlation of the text column too, which fails.
    assert with_role(cells, "prompt")[-1].metadata.jupyter_agent.summary.failed_steps
    assert "0.984" in matrix

    page.see("Give the correlation matrix").scroll_into_view_if_needed()
    page.photograph("recovered")
    page.press("Undo")
    page.see("Undone")
    assert len(with_role(page.saved(), "answer")) == 3
    page.set_source(next(n for n, s in enumerate(page.sources()) if "correlation" in s), "")
    settled = [source for source in page.sources() if source]

    page.js("await panel.sessionContext.restartKernel()")
    page.run()
    cells = page.saved()
    assert [cell.source for cell in cells if cell.source] == settled
    assert "Traceback" not in text_of([o for cell in cells for o in cell.get("outputs", ())])

    command = ["export", "quickstart.ipynb", "-o", "plain.ipynb", "--verify"]
    done = subprocess.run(
        [sys.executable, "-m", "jupyter_agent", *command],
        cwd=page.server.root,
        env=users_environment(),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    exported = nbformat.read(page.server.root / "plain.ipynb", 4).cells
    assert not any("%%agent" in cell.source for cell in exported if cell.cell_type == "code")
