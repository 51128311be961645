"""The agent's work, exported and run in an environment that doesn't have this package."""

import json
import os
import subprocess
import sys
from importlib.metadata import version

import nbformat
import pytest

from support.kernel import text_of
from support.replies import chart, code

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]


def test_an_export_runs_and_is_verified_without_this_package(model, tmp_path):
    def run(*command, environment=None):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,4\n")
    model.script(chart("df", "bar", x="city", y="units"), code("int(df.units.sum())"), "7 units.")
    agent = [sys.executable, "-m", "jupyter_agent"]
    run(*agent, "ask", "How many?", "--data", "sales.csv", "-o", "in.ipynb")

    python = tmp_path / "env/bin/python"
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "JUPYTER_AGENT_"))}
    packages = [
        f"{name}=={version(name)}" for name in ("pandas", "altair", "ipykernel", "nbclient")
    ]
    run(sys.executable, "-m", "uv", "venv", "--python", sys.executable, "env")
    run(sys.executable, "-m", "uv", "pip", "install", "--python", python, *packages)
    lacks = "import importlib.util as u; assert not u.find_spec('jupyter_agent')"
    run(python, "-c", lacks, environment=clean)

    spec = tmp_path / "share/kernels/bare/kernel.json"
    spec.parent.mkdir(parents=True)
    command = [str(python), "-E", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec.write_text(json.dumps({"argv": command, "display_name": "Bare", "language": "python"}))
    notebook = nbformat.read(tmp_path / "in.ipynb", 4)
    notebook.metadata.kernelspec.name = "bare"
    nbformat.write(notebook, tmp_path / "in.ipynb")
    found = {"JUPYTER_PATH": str(tmp_path / "share")}
    export = [*agent, "export", "in.ipynb", "-o"]
    assert "Verified: 3 same." in run(
        *export, "out.ipynb", "--verify", environment=os.environ | found
    )
    run(*export, "out.py")

    assert run(python, "out.py", environment=clean).endswith("\n7\n")
    run(python.with_name("jupyter-execute"), "--output=ran", "out.ipynb", environment=clean | found)
    assert text_of(nbformat.read(tmp_path / "ran.ipynb", 4).cells[3].outputs).strip() == "7"
