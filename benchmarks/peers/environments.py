"""Makes a peer's environment under build/, from its pins."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from jupyter_agent.base.errors import AgentError

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build"

_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "SCARF_NO_ANALYTICS": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
    "OTEL_SDK_DISABLED": "true",
    # Or LiteLLM downloads its price list as it is imported.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}
_PASSED_ON = ("PATH", "LANG", "TMPDIR", "SYSTEMROOT", "SSL_CERT_FILE", "HTTPS_PROXY", "NO_PROXY")


def pins_of(peer: str) -> Path:
    return HERE / "pins" / f"{peer}.txt"


def python_of(peer: str) -> Path:
    """Installs it first, unless that was done with these pins."""
    from uv import find_uv_bin

    folder, pins = BUILD / "peers" / peer, pins_of(peer)
    python, installed = folder / "bin" / "python", folder / pins.name
    if not (installed.exists() and installed.read_bytes() == pins.read_bytes()):
        print(f"Installing {peer} into {folder}", file=sys.stderr, flush=True)
        # PandasAI admits no later Python.
        base = sys.executable if sys.version_info[:2] == (3, 11) else "3.11"
        for command in (
            ["venv", "--clear", "--python", base, folder],
            ["pip", "install", "--compile-bytecode", "--python", python, "-r", pins],
        ):
            if subprocess.run([find_uv_bin(), "--quiet", *command]).returncode:
                raise AgentError(f"{peer} could not be installed. uv's message is above.")
        shutil.copy(pins, installed)
    return python


def variables(home: Path, key: str) -> dict[str, str]:
    """A peer runs a model's code unguarded, so it gets no key but the endpoint's."""
    passed = {name: value for name, value in os.environ.items() if name.upper() in _PASSED_ON}
    return passed | _NO_TELEMETRY | {"HOME": str(home), "OPENAI_API_KEY": key or "none"}
