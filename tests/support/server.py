"""A real Jupyter Server with the extension, under a base_url, as a script would call it."""

import json
import queue
import secrets
import subprocess
import sys
from contextlib import suppress

import requests
from jupyter_client.blocking import BlockingKernelClient

from .kernel import PATIENCE, Kernel, wait_until


class Server:
    """It has a config folder of its own, and so has the stored settings to itself."""

    def __init__(self, folder, environment, *options, config=""):
        self.root, self.config, self.log = folder / "root", folder / "config", folder / "log"
        self.runtime, self.token = folder / "runtime", secrets.token_hex(16)
        self.store = self.config / "jupyter_agent/credentials.json"
        self.root.mkdir()
        self.config.mkdir()
        (self.config / "jupyter_server_config.py").write_text(config)
        self.environment = environment | {
            "JUPYTER_CONFIG_DIR": str(self.config),
            "JUPYTER_RUNTIME_DIR": str(self.runtime),
            "JUPYTER_DATA_DIR": str(folder / "data"),
        }
        options = [
            *("--allow-root", "--ip=127.0.0.1", "--port=0", "--ServerApp.base_url=/user/ada/"),
            f"--ServerApp.root_dir={self.root}",
            f"--IdentityProvider.token={self.token}",
            "--ServerApp.jpserver_extensions=jupyter_agent=True",
            "--ServerApp.reraise_server_extension_failures=True",
            *options,
        ]
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "jupyter_server", *options]
            self.process = subprocess.Popen(
                command, cwd=self.root, env=self.environment, stdout=log, stderr=log
            )
        self.url = json.loads(wait_until(self._info, "the server"))["url"]
        self.http = requests.Session()
        self.http.trust_env = False
        self.http.headers["Authorization"] = f"token {self.token}"
        wait_until(self._is_listening, "the server")  # It writes its address first.

    def _is_listening(self):
        with suppress(requests.ConnectionError):
            return self.jupyter("GET", "api/status").ok

    def _info(self):
        assert self.process.poll() is None, self.log.read_text()
        return next((file.read_text() for file in self.runtime.glob("jpserver-*.json")), "")

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def jupyter(self, method, path, body=None, **options):
        return self.http.request(method, self.url + path, json=body, timeout=PATIENCE, **options)

    def call(self, method, path, body=None, **options):
        return self.jupyter(method, f"jupyter-agent/api/{path}", body, **options)

    def ok(self, method, path, body=None):
        reply = self.call(method, path, body)
        assert reply.ok, reply.text
        return reply.json()

    def add_kernel_spec(self, name, language="python", arguments=(), **environment):
        folder = self.root.parent / "data/kernels" / name
        folder.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", *arguments]
        spec = {"argv": argv, "display_name": name, "language": language, "env": environment}
        (folder / "kernel.json").write_text(json.dumps(spec))

    def start_kernel(self, name="python3"):
        return ServersKernel(self, self.jupyter("POST", "api/kernels", {"name": name}).json()["id"])


class ServersKernel(Kernel):
    """Another client of one of the server's kernels, which hears all that a page would."""

    def __init__(self, server, kernel_id):
        self.server, self.id, self.cells = server, kernel_id, []
        self.client = BlockingKernelClient()
        self.client.load_connection_file(str(server.runtime / f"kernel-{kernel_id}.json"))
        self.client.start_channels(hb=False)
        self.client.kernel_info(reply=True, timeout=PATIENCE)
        wait_until(lambda: self.client.kernel_info() and self._hears())

    def _hears(self):
        with suppress(queue.Empty):
            return self.client.get_iopub_msg(timeout=0)

    def close(self):
        self.client.stop_channels()
        self.server.jupyter("DELETE", f"api/kernels/{self.id}")


def events_in(reply):
    """The events of a stream, as they come."""
    assert reply.status_code == 200, reply.text
    assert reply.headers["content-type"].startswith("text/event-stream")
    for block in reply.iter_lines(chunk_size=None, delimiter=b"\n\n"):
        fields = dict(line.split(": ", 1) for line in block.decode().splitlines())
        if "data" in fields:
            event = json.loads(fields["data"])
            assert (fields["id"], fields["event"]) == (str(event["number"]), event["type"])
            yield event
