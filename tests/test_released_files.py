"""What release 0.1.0 stored still opens whole. It wrote the files in `fixtures/released` itself."""

import shutil

import nbformat
import pytest

from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model

from support import ROOT
from support.kernel import Kernel, users_environment
from support.replies import code

RELEASED = ROOT / "tests/fixtures/released"


@pytest.fixture(autouse=True)
def _stored_files(tmp_path, monkeypatch):
    shutil.copytree(RELEASED / "config", tmp_path / "config/jupyter_agent")
    (tmp_path / ".agents").mkdir()
    shutil.copy(RELEASED / "memory.md", tmp_path / ".agents")
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "config"))


def test_the_model_and_the_key_that_the_panel_saved_are_used():
    model = choose_model(load_settings())
    assert (model.name, model.endpoint.host) == ("scripted", "127.0.0.1:9")
    assert model.endpoint.key == "made-up-key"


def test_a_notebook_runs_as_it_is_and_goes_on_with_its_skill_and_its_memory(model, tmp_path):
    kernel = Kernel(tmp_path, users_environment())
    try:
        kernel.cells[:] = nbformat.read(RELEASED / "sales.ipynb", 4).cells
        sources = [cell.source for cell in kernel.cells]
        for cell in [cell for cell in kernel.cells if cell.cell_type == "code"]:
            assert kernel.run(cell).ok
        assert ([cell.source for cell in kernel.cells], model.requests) == (sources, [])
        chart = kernel.with_role("step")[-1].outputs[0].data
        assert "<li>Oslo makes up 93%" in chart["text/html"]

        model.script(code("print(total * 2)"), "114.")
        assert kernel.ask("Double that.").ok
        assert "57 units were sold." in model.sent()
        assert "Units are crates." in model.sent()

        kernel.run("sales['units'] *= 10")
        model.script("570 units were sold.")
        assert kernel.ask("Once more.", "--skill units-sold").ok
        assert kernel.sources("answer")[-1].startswith("[570](")
    finally:
        kernel.close()
