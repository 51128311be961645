"""Installing as a user does: into a clean environment, outside the checkout, with no Node."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1200)]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_gives_the_magic_the_command_and_the_extension(model, tmp_path, source):
    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    programs, tools = tmp_path / "env" / "bin", tmp_path / "tools"
    tools.mkdir()
    for name in ("git", "sh", "env", "uname"):
        (tools / name).symlink_to(shutil.which(name))
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{tools}"}
    run(sys.executable, "-m", "venv", "env")
    target = f"git+file://{ROOT}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--no-deps", ROOT)
        (target,) = tmp_path.glob("*.whl")
    run(programs / "pip", "install", target)

    model.script("Hello.")
    assert run(programs / "jupyter", "agent", "ask", "hi") == "Hello.\n"
    extension = tmp_path / "env/share/jupyter/labextensions/jupyter-data-agent"
    assert list(extension.glob("static/remoteEntry*.js"))
