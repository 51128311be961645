"""The engine's reading of a prompt's fixed start, kept on disk for the next time it starts.

On two cores it reads some 40 tokens a second, and loads a reading in a moment.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...agent.messages import Message
from .engine import Address

KEPT = 3
READING_SECONDS = 600


def load_prefix(engine: Address, folder: Path, messages: Sequence[Message]) -> None:
    """It only saves time, so whatever fails here is left to the request itself."""
    turns = [{"role": message.role, "content": message.content} for message in messages]
    saved = folder / f"{hashlib.sha256(json.dumps(turns).encode()).hexdigest()[:16]}.prefix"
    last, mark = folder / "last-prefix", f"{engine.url} {engine.pid} {saved.name}"
    with suppress(OSError, KeyError, ValueError):
        if last.exists() and last.read_text() == mark:
            return
        if not (saved.exists() and _restored(engine, saved)):
            _save(engine, saved, turns)
        last.write_text(mark)


def _restored(engine: Address, saved: Path) -> bool:
    with suppress(OSError):  # Such as a file of another release of the engine.
        engine.get("slots/0?action=restore", {"filename": saved.name})
        saved.touch()
        return True
    return False


def _save(engine: Address, saved: Path, turns: list[dict[str, str]]) -> None:
    alone = {"messages": [*turns, {"role": "user", "content": "?"}], "max_tokens": 1}
    read = engine.get("v1/chat/completions", alone, READING_SECONDS)["usage"]["prompt_tokens"]
    # Another kernel's request may come in between, and that holds her data.
    if engine.get("slots/0?action=save", {"filename": saved.name})["n_saved"] != read:
        saved.unlink()
    files = sorted(saved.parent.glob("*.prefix"), key=lambda file: file.stat().st_mtime)
    for file in files[:-KEPT]:
        file.unlink()
