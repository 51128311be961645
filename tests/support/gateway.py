"""A real Kernel Gateway, and an environment for a JupyterLab that has nothing of the kernel's."""

import secrets
import shutil
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

from .kernel import PATIENCE, wait_until
from .postgres import free_port

EXTENSION = "share/jupyter/labextensions/jupyter-data-agent"
PINS = Path(__file__).parents[2] / "constraints.txt"


def lab_environment(folder):
    """JupyterLab and our extension's files, without our package or pandas. Returns its Python."""
    uv, python = Path(sysconfig.get_path("scripts")) / "uv", folder / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [uv, "pip", "install", "--quiet", "--python", python, "--constraints", PINS]
    subprocess.run([*install, "jupyterlab"], check=True)
    shutil.copytree(Path(sys.prefix) / EXTENSION, folder / EXTENSION)
    return python


class Gateway:
    """Its kernels run in this environment, and in `folder`."""

    def __init__(self, folder, environment):
        self.folder, self._port, token = folder, free_port(), secrets.token_hex(16)
        #: What tells a Jupyter server to use it.
        self.variables = {
            "JUPYTER_GATEWAY_URL": f"http://127.0.0.1:{self._port}",
            "JUPYTER_GATEWAY_AUTH_TOKEN": token,
        }
        ours = {"KG_IP": "127.0.0.1", "KG_PORT": str(self._port), "KG_PORT_RETRIES": "0"}
        with (folder / "gateway.log").open("w") as log:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "kernel_gateway",
                    "--JupyterWebsocketPersonality.list_kernels=True",
                ],
                cwd=folder,
                env=environment | ours | {"KG_AUTH_TOKEN": token},
                stdout=log,
                stderr=log,
            )
        wait_until(self._is_listening, "the gateway")

    def _is_listening(self):
        assert self.process.poll() is None, (self.folder / "gateway.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def close(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
