"""The engine's own process: llama.cpp's server on loopback, until nobody has used it for a while.

Run as `python -m ... MODEL FOLDER CONTEXT IDLE_SECONDS`. See `engine` for the files in FOLDER.
"""

import json
import os
import secrets
import sys
import time
from pathlib import Path

from filelock import FileLock, Timeout

from ...base.files import atomic_write
from .engine import Address, EngineFiles

POLL_SECONDS = 1.0


def serve(model: Path, files: EngineFiles, context: int, idle_seconds: float) -> None:
    import xllamacpp

    key = secrets.token_urlsafe(32)
    params = xllamacpp.CommonParams()
    params.model.path = str(model)
    params.n_ctx = context
    params.n_parallel = 1
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    # The defaults are no key, a web page that any site may call, and an 8 GB prompt cache.
    params.api_keys = [key]
    params.cors_origins = "http://jupyter-agent.invalid"
    params.cors_origins_explicit = True
    params.cors_credentials = False
    params.ui = False
    params.cache_ram_mib = 512
    params.slot_save_path = f"{files.prefixes}{os.sep}"
    params.verbosity = 2
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    if not any("GPU" in device["type"].name for device in xllamacpp.get_device_info()):
        # On a CPU it reads a little faster, but writes half as fast once 1,000 tokens are in.
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED

    with FileLock(files.alive):
        server = xllamacpp.Server(params)
        address = Address(server.listening_address, key, os.getpid())
        with atomic_write(files.address, mode=0o600) as file:
            file.write(json.dumps(address._asdict()).encode())
        while not _retire(files, address, idle_seconds):
            time.sleep(POLL_SECONDS)


def _threads() -> int:
    import psutil

    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(usable or 1, max(psutil.cpu_count(logical=False) or 1, 2))


def _retire(files: EngineFiles, address: Address, idle_seconds: float) -> bool:
    """Withdraw the address if the engine is idle. Clients touch its file before each request."""
    try:
        with FileLock(files.turn, timeout=0):
            if any(slot["is_processing"] for slot in address.get("slots")):
                os.utime(files.address)
            if time.time() - files.address.stat().st_mtime < idle_seconds:
                return False
            files.address.unlink()
            return True
    except FileNotFoundError:
        return True  # The cache was deleted.
    except (Timeout, OSError):
        return False  # A client has the turn, or a long prompt keeps the server from answering.


if __name__ == "__main__":
    serve(Path(sys.argv[1]), EngineFiles(Path(sys.argv[2])), int(sys.argv[3]), float(sys.argv[4]))
    os._exit(0)  # The server's threads would keep the process alive.
