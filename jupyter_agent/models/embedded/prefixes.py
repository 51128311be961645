"""The engine's state after a prompt's fixed start, kept on disk for the next time it starts.

On two cores the engine reads some 30 tokens a second, and loads a saved state in a moment.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...agent.events import Event, Progress
from ..wire import Json
from .engine import Address, EngineFiles

KEPT = 3
READING_SECONDS = 600


def load_prefix(engine: Address, files: EngineFiles, body: Json) -> Iterator[Event]:
    """`body` is a request with none of the user's words.

    This only saves time, so whatever fails here is left to the real request.
    """
    identity = json.dumps([files.folder.name, body])
    saved = files.prefixes / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.prefix"
    last, mark = files.folder / "last-prefix", f"{engine.url} {engine.pid} {saved.name}"
    with suppress(OSError, KeyError, ValueError):
        if last.exists() and last.read_text() == mark:
            return
        if not (saved.exists() and _restored(engine, saved)):
            yield Progress(text="The model is reading its instructions. This happens once")
            _save(engine, saved, body)
        last.write_text(mark)


def _restored(engine: Address, saved: Path) -> bool:
    with suppress(OSError):  # Such as a file of another release of the engine.
        engine.get("slots/0?action=restore", {"filename": saved.name})
        saved.touch()
        return True
    return False


def _save(engine: Address, saved: Path, body: Json) -> None:
    short = body | {"stream": False, "max_tokens": 1}
    read = engine.get("v1/chat/completions", short, READING_SECONDS)["usage"]["prompt_tokens"]
    # Another kernel's request may come in between, and that holds the user's data.
    if engine.get("slots/0?action=save", {"filename": saved.name})["n_saved"] != read:
        saved.unlink()
    files = sorted(saved.parent.glob("*.prefix"), key=lambda file: file.stat().st_mtime)
    for file in files[:-KEPT]:
        file.unlink()
