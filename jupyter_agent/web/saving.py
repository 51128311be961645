"""Putting a table or a download into the working folder, from where a plain cell loads it."""

import os
import re
import uuid
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

from ..agent.deeds import Acted
from ..agent.effects import Effect
from ..agent.events import Notice
from ..agent.tool import ToolContext, ToolResult
from ..data.files.wording import size
from ..guard.places import is_device, is_within
from ..tools.load_data import LoadDataTool
from .addresses import said
from .permits import require

# Not the working folder itself, where a site could have its "pandas.py" imported.
FOLDER = "downloads"
MAX_FILE_BYTES = 2_000_000_000


def is_outside(path: str) -> bool:
    return not is_within(os.path.realpath(path), os.path.realpath(os.getcwd()))


def destination(path: str, suggested: str, url: str, context: ToolContext) -> Path:
    """`path` is the model's choice, if it made one, and `suggested` the site's."""
    target = os.path.realpath(os.path.expanduser(path or _unused(suggested)))
    if path.endswith(("/", os.sep)) or os.path.isdir(target) or is_device(target):
        raise said("That path is a folder or a device. Name a file.")
    effects = [Effect("outside", target)] * is_outside(target)
    effects += [Effect("overwrite", target)] * os.path.exists(target)
    if context.approvals:
        wanted = f"# Save from {_public_part(url)}\n{target}"
        require(context.approvals.of_effects(wanted, effects or [Effect("create", target)]))
    return Path(target)


def write(blocks: Iterable[bytes], path: Path) -> None:
    """The file appears only once it is whole."""
    partial = path.with_name(f".{uuid.uuid4().hex[:8]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            for block in blocks:
                file.write(block)
                if file.tell() > MAX_FILE_BYTES:
                    raise said(f"The file is over {size(MAX_FILE_BYTES)}, so it was not saved.")
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def load(path: Path, url: str, loader: LoadDataTool, context: ToolContext) -> ToolResult:
    """A file that is no table is saved all the same."""
    name = str(path) if is_outside(str(path)) else Path(os.path.relpath(path)).as_posix()
    saved = f"Saved {name} from {_public_part(url)}"
    context.emit(Notice(text=saved))
    context.emit(Acted(effects=(Effect("create", str(path.resolve())),)))
    result = loader._invoke({"path": name, "into": None, "sheet": None}, context)
    safe = f"The file was saved. {result.safe or ''}".strip()
    return replace(result, text=f"{saved}\n{result.text}", safe=safe, failed=False)


def _unused(suggested: str) -> str:
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", suggested)[-1]).lstrip("._-")[-60:]
    stem, dot, suffix = (name or "download").partition(".")
    names = (f"{stem}{f'_{number}' * (number > 1)}{dot}{suffix}" for number in count(1))
    paths = (os.path.join(FOLDER, name) for name in names)
    return next(path for path in paths if not os.path.lexists(path))


def _public_part(url: str) -> str:
    """This is saved in the notebook, and a login or a query may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:300]
