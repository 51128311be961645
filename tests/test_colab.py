"""What Colab has and sends. `make test-oldest` runs the kernel's tests on its versions."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.replies import code

TESTS = Path(__file__).parent
#: The package google-colab requires these too. The kernel's tests don't depend on them.
ALSO_PINNED = ["google-auth==2.47.0", "notebook==6.5.7", "requests==2.32.4"]


def test_installing_leaves_colabs_packages_alone():
    """pip upgrades only what it must, so it is enough that a solution keeps them all."""
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    lines = (TESTS / "colab.txt").read_text().splitlines()
    installed = [line for line in lines if not line.startswith("#")] + ALSO_PINNED
    colab = ["--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_35"]
    done = subprocess.run(
        [sys.executable, "-m", "uv", "pip", "compile", "-", "--only-binary", ":all:", *colab],
        input="\n".join([*project["dependencies"], *installed]),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert set(installed) <= set(done.stdout.splitlines())


@pytest.mark.kernel
def test_a_cell_of_colabs_is_shown_live_can_be_asked_and_is_undone(kernel, model):
    def run(source, **options):
        return kernel.execute(source, {"colab": {"cell_id": "Xk3vQ"}}, **options)

    run("import pandas as pd\ndf = pd.DataFrame({'n': [1, 2]})")
    model.script(code("df['n'] *= 10\ndf"), "Done.")
    ran = run("%%agent --approve all\nGo.", typed="y")
    kinds = {message["msg_type"] for message in ran.messages}
    assert {"input_request", "update_display_data"} <= kinds
    assert "comm_open" not in kinds
    # Colab doesn't let a kernel rewrite a cell, so the outputs must hold the code.
    assert "df['n'] *= 10" in ran.text
    assert any("<table" in one.get("data", {}).get("text/html", "") for one in ran.outputs)
    assert kernel.value("df.n.tolist()") == "[10, 20]"
    assert run("%agent undo").ok
    assert kernel.value("df.n.tolist()") == "[1, 2]"
