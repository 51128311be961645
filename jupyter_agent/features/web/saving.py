"""Putting a table or a download into the working folder, from where a plain cell loads it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO
from urllib.parse import urlsplit

from ...agent.actions import ActionTaken
from ...agent.effects import Effect
from ...agent.events import Notice
from ...agent.tool import ToolContext, ToolResult
from ...analyst.tools.load_data import LoadDataTool
from ...base.files import atomic_write
from ...code.writing import numbered_names
from ...data.files.wording import size
from ...safety.guard.places import is_device, is_within
from .addresses import safe_error
from .permits import require

# Not the working folder itself, where a site could have its "pandas.py" imported.
FOLDER = "downloads"
MAX_FILE_BYTES = 2_000_000_000
_BLOCK_BYTES = 1 << 20


def is_outside(path: str) -> bool:
    return not is_within(os.path.realpath(path), os.path.realpath(os.getcwd()))


def check_table_name(path: str) -> None:
    if Path(path).suffix.lower() not in ("", ".csv", ".txt"):
        raise safe_error("A page's table is saved as CSV. Give a name that ends in .csv, or none.")


def save(
    blocks: Iterable[bytes], path: str, suggested: str, url: str, context: ToolContext
) -> Path:
    """`path` is the model's choice, if it made one, and `suggested` the site's."""
    target = os.path.realpath(os.path.expanduser(path or _unused(suggested)))
    if path.endswith(("/", os.sep)) or os.path.isdir(target) or is_device(target):
        raise safe_error("That path is a folder or a device. Name a file.")
    change = Effect("overwrite" if os.path.exists(target) else "create", target)
    effects = [Effect("outside", target), change] if is_outside(target) else [change]
    with SpooledTemporaryFile(_BLOCK_BYTES) as seen:
        rest = iter(blocks)
        if os.path.isfile(target) and not is_outside(target) and _is_same(rest, target, seen):
            return Path(target)  # As when a prompt is asked again.
        if context.approvals:
            wanted = f"# Save from {public_part(url)}\n{target}"
            require(context.approvals.of_effects(wanted, effects))
        seen.seek(0)
        _write(chain(blocks_of(seen), rest), Path(target))
    context.emit(ActionTaken(effects=(change,)))
    return Path(target)


def blocks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(_BLOCK_BYTES), b"")


def _is_same(blocks: Iterator[bytes], path: str, seen: IO[bytes]) -> bool:
    """Stops at the first difference. The blocks that were read are kept in `seen`."""
    with open(path, "rb") as file:
        for block in blocks:
            seen.write(block)
            if file.read(len(block)) != block:
                return False
        return not file.read(1)


def _write(blocks: Iterable[bytes], path: Path) -> None:
    """The file appears only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        for block in blocks:
            file.write(block)
            if file.tell() > MAX_FILE_BYTES:
                raise safe_error(f"The file is over {size(MAX_FILE_BYTES)}, so it was not saved.")


def load(
    path: Path, url: str, loader: LoadDataTool, context: ToolContext, notes: Sequence[str] = ()
) -> ToolResult:
    """A file that is no table is saved all the same."""
    name = str(path) if is_outside(str(path)) else Path(os.path.relpath(path)).as_posix()
    saved = f"Saved {name} from {public_part(url)}"
    if notes:
        saved += f". {' '.join(notes)}"
    context.emit(Notice(text=saved))
    result = loader._invoke({"path": name, "into": None, "sheet": None}, context)
    safe = " ".join(["The file was saved.", *notes, result.safe or ""]).strip()
    return replace(result, text=f"{saved}\n{result.text}", safe=safe, failed=False)


def _unused(suggested: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", suggested)[-1]).lstrip("._-")[-60:]
    stem, dot, suffix = (name or "download").partition(".")
    paths = (os.path.join(FOLDER, one + dot + suffix) for one in numbered_names(stem))
    return next(path for path in paths if not os.path.lexists(path))


def public_part(url: str) -> str:
    """The URL as it is saved in the notebook: without a login or a query, which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:300]
