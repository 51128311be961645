"""The engine: llama.cpp's server on loopback, in a process that the user's kernels share.

A kernel calls `connect`, which finds the engine or starts it as `python -m` with this module and
the arguments MODEL FOLDER CONTEXT IDLE_SECONDS. That process runs `serve` until it has been idle
for IDLE_SECONDS.
"""

import hashlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Generator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from filelock import FileLock, Timeout

from ...agent.events import Event, Progress
from ...base import processes
from ...base.errors import AgentError
from ...base.files import atomic_write
from .weights import wait_for

START_SECONDS = 300

POLL_SECONDS = 1.0
#: Elsewhere a session of its own is enough, and an orphan may stay a zombie in a container.
AS_ORPHAN = sys.platform == "win32"


class Address(NamedTuple):
    url: str
    key: str
    pid: int

    def get(self, path: str, body: object = None, seconds: float = 30) -> Any:
        """With a `body`, the request is a POST."""
        data = None if body is None else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        request = urllib.request.Request(f"{self.url}/{path}", data, headers)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=seconds) as response:
            return json.load(response)


class EngineFiles:
    """The files that kernels and the engine share, in a folder that only the user can read."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.address = folder / "address.json"  # Its time stamp is the last use.
        self.alive = folder / "alive.lock"  # Locked for as long as the engine runs.
        self.log = folder / "engine.log"
        # All engines share these two, which outlast an engine's own folder.
        self.turn = folder.parent / "turn.lock"  # Locked to start, claim or retire an engine.
        self.prefixes = folder.parent.parent / "prefixes"


def require_engine() -> None:
    if find_spec("xllamacpp") is None:
        raise AgentError(
            "The embedded model needs the package xllamacpp, which isn't installed; it has "
            "wheels for Linux, macOS and Windows x64. Install it, or set a provider's key such "
            "as OPENAI_API_KEY, or use a local server (--model ollama:NAME)."
        )


def engine_files(model: Path, cache: Path, context: int) -> EngineFiles:
    # The host's name counts because a home folder may be shared, and loopback isn't.
    identity = f"{socket.gethostname()} {model} {model.stat().st_mtime_ns} {context}"
    return EngineFiles(cache / "engines" / hashlib.sha256(identity.encode()).hexdigest()[:16])


def connect(
    model: Path, cache: Path, context: int, idle_seconds: float
) -> Generator[Event, None, Address]:
    """The address of a running engine, which stays up for at least `idle_seconds` more."""
    files = engine_files(model, cache, context)
    files.turn.parent.mkdir(parents=True, exist_ok=True)
    turn = FileLock(files.turn)
    try:
        yield from wait_for(turn, "Another kernel is starting the model")
        if not files.address.exists() or not _alive(files):
            yield Progress(text="Starting the model")
            _remove_ended_engines(files.folder.parent)
            for folder in (files.folder, files.prefixes):
                folder.mkdir(mode=0o700, exist_ok=True)
            _start(files, [str(model), str(files.folder), str(context), str(idle_seconds)])
        os.utime(files.address)
        return Address(**json.loads(files.address.read_text()))
    finally:
        turn.release()


def _alive(files: EngineFiles) -> bool:
    try:
        with FileLock(files.alive, timeout=0):
            return False
    except Timeout:
        return True


def _remove_ended_engines(engines: Path) -> None:
    for folder in engines.glob("*/"):
        with suppress(OSError):
            if not _alive(EngineFiles(folder)):
                shutil.rmtree(folder)


def _start(files: EngineFiles, arguments: list[str]) -> None:
    files.address.unlink(missing_ok=True)
    failure = AgentError(
        f"llama.cpp could not start {arguments[0]}. The file may be damaged, or too "
        f"big for this machine's memory: {files.log} says which. Choose another "
        "model or, if the agent downloaded this one, delete it to download it again."
    )
    try:
        process = _launch([sys.executable, "-P", "-m", __name__, *arguments], files)
    except (psutil.NoSuchProcess, subprocess.CalledProcessError):
        raise failure from None
    deadline = time.monotonic() + START_SECONDS
    try:
        while not files.address.exists():
            if not processes.is_alive(process) or time.monotonic() > deadline:
                raise failure
            time.sleep(0.05)
    except BaseException:
        with suppress(psutil.Error):
            process.kill()
        raise


def _launch(command: list[str], files: EngineFiles) -> psutil.Process:
    """Out of reach of this kernel's interrupts and its shutdown."""
    # Spinning threads collapse as soon as they share a core with the user's code.
    environment = {"OMP_WAIT_POLICY": "passive", **os.environ}
    if AS_ORPHAN:
        return processes.start_orphan(command, files.log, cwd=files.folder, env=environment)
    with files.log.open("wb") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=files.folder,
            env=environment,
            **processes.detached(),
        )
    threading.Thread(target=child.wait, daemon=True).start()  # Leaves no zombie.
    return psutil.Process(child.pid)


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
        return False  # A client has the lock, or a long prompt keeps the server from answering.


if __name__ == "__main__":
    serve(Path(sys.argv[1]), EngineFiles(Path(sys.argv[2])), int(sys.argv[3]), float(sys.argv[4]))
    os._exit(0)  # The server's threads would keep the process alive.
