"""Finding or downloading the GGUF file for a name such as "embedded" or "embedded:REPO/FILE"."""

import re
import shutil
import subprocess
import sys
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from ...agent.events import Event, Notice, Progress
from ...base.errors import AgentError, UsageError
from . import hub
from .gguf_files import GGUF_PATH, models_among, parts_of, preferred
from .hub import HubAccessError, HubError, HubFile, readable_size

# A container, as on JupyterHub, sees all of its host's memory and may use only this much.
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

DEFAULT_REPO = "unsloth/Qwen3-4B-Instruct-2507-GGUF"
FALLBACK_REPO = "ggml-org/SmolLM3-3B-GGUF"
#: The same model, three times the download, and converted here. For a hub that lacks the GGUF.
FALLBACK_CHECKPOINT = "HuggingFaceTB/SmolLM3-3B"
SMALLER_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
#: With less memory than this, the machine gets the fallback.
DEFAULT_NEEDS_MEMORY = 7_500_000_000
_CHECKPOINT_FILE = re.compile(
    r"(config|tokenizer|tokenizer_config)\.json|chat_template\.jinja|model[\w-]*\.safetensors"
)
OTHER_WAYS = (
    "Or name a GGUF file that you have (--model embedded:PATH), or set a provider's key "
    "such as OPENAI_API_KEY. `jupyter agent doctor` checks the set-up."
)


def total_memory() -> int:
    """Not the free memory: a running engine would count against its own model."""
    limits = [int(psutil.virtual_memory().total)]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # "max" means no limit.
            limits.append(int(Path(path).read_text()))
    return min(limits)


@dataclass(frozen=True)
class Weights:
    name: str
    #: Of a model in parts, the first.
    path: Path

    @property
    def size(self) -> int:
        parts = (self.path.with_name(name) for name in parts_of(self.path.name))
        return sum(part.stat().st_size for part in parts if part.exists())


def find_weights(spec: str, cache: Path) -> Weights | None:
    """The model that `spec` names, if it is on this machine. Uses no network."""
    if not spec:
        # The default is the last resort on a machine that is short of memory.
        found = (find_weights(name, cache) for name in (*_candidates(), DEFAULT_REPO))
        return next(filter(None, found), None)
    path = Path(spec).expanduser()
    if path.is_file():
        return Weights(path.name, path.resolve())
    repo, file = _split(spec)
    folder = _folder(repo, cache)
    present = {found.relative_to(folder).as_posix() for found in folder.rglob("*.gguf")}
    parts = parts_of(file or preferred(repo, present))
    return Weights(spec, folder / parts[0]) if present.issuperset(parts) else None


def get_weights(spec: str, cache: Path) -> Generator[Event, None, Weights]:
    """The model that `spec` names, downloaded if need be."""
    if found := find_weights(spec, cache):
        return found
    try:
        name = spec or (yield from _choose())
        return (yield from _fetch(name, cache))
    except HubAccessError as error:
        raise AgentError(f"The embedded model can't be downloaded: {error} {OTHER_WAYS}") from None
    except HubError as error:
        raise AgentError(
            f"The embedded model can't be downloaded: {error}. "
            f"Check the name and the connection, and run this again. {OTHER_WAYS}"
        ) from None
    except OSError as error:
        raise AgentError(
            f"The embedded model can't be saved in {cache}: {error.strerror or error}. "
            "Set JUPYTER_AGENT_CACHE_DIR to a folder with room that you can write to."
        ) from None


def planned_download(spec: str) -> tuple[str, int]:
    """The model that `get_weights` would fetch, and its size in bytes."""
    spec = spec or _first_served()[0]
    return spec, sum(file.size for file in _files_to_fetch(*_split(spec)))


def _candidates() -> list[str]:
    fallbacks = [FALLBACK_REPO, FALLBACK_CHECKPOINT]
    return [DEFAULT_REPO, *fallbacks] if total_memory() >= DEFAULT_NEEDS_MEMORY else fallbacks


def _first_served() -> tuple[str, str]:
    """The best candidate that the hub has and, unless that is the default, why not."""
    *better, last = _candidates()
    problem = "" if DEFAULT_REPO in better else "this machine has too little memory for it"
    for repo in better:
        try:
            hub.list_files(repo)
            return repo, problem
        except HubAccessError:
            raise  # It would keep the others away too.
        except HubError as error:
            problem = problem or str(error)
    return last, problem


def _choose() -> Generator[Event, None, str]:
    yield Progress(text=f"Asking {hub.host()} for a model")
    repo, problem = _first_served()
    if problem:
        yield Notice(text=f"The default model isn't available: {problem}.")
    return repo


def _split(spec: str) -> tuple[str, str]:
    match = re.fullmatch(rf"(\w[\w.-]*/\w[\w.-]*)(?:/({GGUF_PATH}))?", spec)
    if not match or match[1].endswith(".gguf"):
        raise UsageError(
            f"{spec} is neither a file nor a Hugging Face model. "
            "Use embedded:PATH.gguf, embedded:OWNER/REPO or embedded:OWNER/REPO/FILE.gguf."
        )
    return match[1], match[2] or ""


def _folder(repo: str, cache: Path) -> Path:
    return cache / "models" / repo.replace("/", "--")


def _fetch(spec: str, cache: Path) -> Generator[Event, None, Weights]:
    repo, wanted = _split(spec)
    files = _files_to_fetch(repo, wanted)
    _check_memory(repo, files)
    folder = _folder(repo, cache)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "download.lock")
    try:
        yield from wait_for(lock, "Another kernel is downloading the model")
        if found := find_weights(spec, cache):
            return found
        yield from _download(files, folder)
        if _is_gguf(files):
            return Weights(spec, folder / files[0].path)
        target = folder / f"{repo.partition('/')[2]}-Q4_0.gguf"
        yield from _convert(folder, target)
        for file in files:
            (folder / file.path).unlink()
        return Weights(spec, target)
    finally:
        lock.release()


def wait_for(lock: FileLock, why: str) -> Generator[Event, None, None]:
    while True:
        try:
            lock.acquire(timeout=1)
            return
        except Timeout:
            yield Progress(text=why)


def _files_to_fetch(repo: str, wanted: str) -> list[HubFile]:
    listed = {file.path: file for file in hub.list_files(repo)}
    parts = parts_of(wanted or preferred(repo, listed))
    if all(part in listed for part in parts):
        return [listed[part] for part in parts]
    # Other Llama-shaped checkpoints would convert too, but with the wrong tokenizer rules.
    checkpoint = [file for file in listed.values() if _CHECKPOINT_FILE.fullmatch(file.path)]
    has_weights = any(file.path.endswith(".safetensors") for file in checkpoint)
    if not wanted and re.search(r"(?i)smollm[23]", repo) and has_weights:
        return checkpoint
    offered = ", ".join(models_among(listed))
    if not offered:
        raise UsageError(f"{repo} has no whole GGUF model. Name a GGUF edition of it.")
    if wanted:
        missing = next(part for part in parts if part not in listed)
        raise UsageError(f"{repo} has no file {missing}. It has: {offered}.")
    raise UsageError(
        f"{repo} has no model of 4 to 8 bits, and the others are much weaker or slower. To use one "
        f"anyway, name it as embedded:{repo}/FILE. It has: {offered}."
    )


def _is_gguf(files: list[HubFile]) -> bool:
    """Otherwise they are a checkpoint, to be converted."""
    return files[0].path.endswith(".gguf")


def _gguf_size(files: list[HubFile]) -> int:
    total = sum(file.size for file in files)
    return total if _is_gguf(files) else int(total * 0.31)  # From 16 bits a weight to about 5.


def _check_memory(repo: str, files: list[HubFile]) -> None:
    # Beside the weights, the engine holds the context, its buffers and a cache of prompts.
    needed = int(1.5 * _gguf_size(files)) + 1_000_000_000
    total = total_memory()
    if total < needed:
        raise AgentError(
            f"{repo} needs about {readable_size(needed)} of memory, and this machine has "
            f"{readable_size(total)}, so it was not downloaded. Name a smaller model, such as "
            f"embedded:{SMALLER_MODEL}. {OTHER_WAYS}"
        )


def _download(files: list[HubFile], folder: Path) -> Generator[Event, None, None]:
    total = sum(file.size for file in files)
    paths = [path for f in files for path in (folder / f.path, hub.partial_path(folder / f.path))]
    missing = total - sum(path.stat().st_size for path in paths if path.exists())
    converted = 0 if _is_gguf(files) else _gguf_size(files)
    if shutil.disk_usage(folder).free < missing + converted:
        raise OSError(f"it needs {readable_size(missing + converted)} of free space")
    yield Notice(
        text=f"Downloading {files[0].repo} ({readable_size(total)}) from {hub.host()} to "
        f"{folder}. This happens once, and resumes if you stop it."
    )
    for file in files:
        yield from hub.download(file, folder / file.path)


def _convert(folder: Path, target: Path) -> Generator[Event, None, None]:
    # A fixed name, so that the next try overwrites the gigabytes that a killed kernel left.
    partial = hub.partial_path(target)
    command = [sys.executable, "-P", "-m", f"{__package__}.convert", str(folder), str(partial)]
    last = ""
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            for last in process.stdout or ():
                if re.fullmatch(r"[01]\.\d+\n", last):
                    yield Progress(text="Converting the model for llama.cpp", fraction=float(last))
            process.wait()
        finally:
            process.kill()
    if process.returncode:
        raise AgentError(f"The model in {folder} can't be converted: {last.strip()}. {OTHER_WAYS}")
    partial.replace(target)
