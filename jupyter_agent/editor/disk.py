"""Reading a file whole, and replacing it in one move."""

import importlib
import os
import stat
import sys
import uuid
from contextlib import suppress
from importlib.util import cache_from_source
from pathlib import Path

from .text import EditError

MAX_EDITED_BYTES = 5_000_000


def read(path: Path) -> bytes | None:
    """None if there is no such file."""
    if not path.exists():
        return None
    if not path.is_file():
        raise EditError("It is not a regular file.")
    with path.open("rb") as file:
        data = file.read(MAX_EDITED_BYTES + 1)
    if len(data) > MAX_EDITED_BYTES:
        raise EditError(
            f"It is over {MAX_EDITED_BYTES // 1_000_000} MB, too large to edit and undo. "
            "Write a changed copy with code."
        )
    return data


def write(path: Path, data: bytes | None) -> None:
    """With None, removes the file. A fault leaves it as it was."""
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise EditError("It is read-only.")  # Moving another file onto it would succeed.
    if data is None:
        path.unlink()
    else:
        _replace(path, data)
    if path.suffix == ".py":
        # Python trusts its compiled copy if the size and the second are the same.
        with suppress(OSError):
            os.remove(cache_from_source(str(path)))
        importlib.invalidate_caches()


def _replace(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.draft")
    try:
        with draft.open("xb") as file:
            if path.exists():
                _copy_rights(path.stat(), draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_rights(status: os.stat_result, draft: Path) -> None:
    if sys.platform != "win32":
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):  # Some file systems have no modes.
        draft.chmod(stat.S_IMODE(status.st_mode))
