"""LiteLLM's real proxy, from a folder of its own, in front of a Chat Completions server."""

import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

from .kernel import PATIENCE, wait_until
from .postgres import free_port

FOLDER = Path(__file__).parents[2] / ".venv" / "litellm"
# Otherwise it fetches each of these as it starts.
_LOCAL = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


class LiteLLM:
    """Serves the model "local", and translates the other two APIs to Chat Completions itself."""

    def __init__(self, folder, url, key, **options):
        assert FOLDER.is_dir(), "Run: make .venv/litellm"
        self._port, self._log = free_port(), folder / "litellm.log"
        self.url, self.key = f"http://127.0.0.1:{self._port}/v1", f"sk-{secrets.token_hex(16)}"
        upstream = {"model": "openai/local", "api_base": url, "api_key": key, **options}
        upstream["use_chat_completions_api"] = True
        config = {
            "model_list": [{"model_name": "local", "litellm_params": upstream}],
            "litellm_settings": {"use_chat_completions_url_for_anthropic_messages": True},
            "general_settings": {"master_key": self.key},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        # None of the user's variables or .env files, which may hold keys. -S hides our packages.
        environment = {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL}
        environment |= {"PYTHONPATH": str(FOLDER), "HOME": str(folder), "PATH": os.defpath}
        environment |= {"LITELLM_MODE": "PRODUCTION", "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-S", "-c", "import litellm; litellm.run_server()"]
        command += ["--config=config.yaml", "--host=127.0.0.1", f"--port={self._port}"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--telemetry=False"], cwd=folder, env=environment, stdout=log, stderr=log
            )

    def wait(self):
        wait_until(self._is_listening, "LiteLLM")

    def log(self):
        return self._log.read_text()

    def _is_listening(self):
        assert self.process.poll() is None, self.log()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def close(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
