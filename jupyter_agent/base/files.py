"""Replacing files safely: in one step, and without asking only if we wrote them."""

import hashlib
import os
import stat
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import IO

#: Windows can't replace a file that is open, as a virus scanner or a reader has it for a moment.
BUSY_SECONDS = 2.0 if sys.platform == "win32" else 0.0


@contextmanager
def atomic_write(
    path: Path, *, mode: int | None = None, secret: bool = False
) -> Iterator[IO[bytes]]:
    """Yields a draft that replaces `path` once it is complete and on disk.

    After an error, `path` is unchanged and the draft is gone. A link at `path` is replaced, so
    resolve the path first to write through the link.

    The file keeps its owner and mode, unless `mode` is given. With `secret`, only the user can
    read the file, on Windows too, and a file system that can't ensure this is a RuntimeError.
    """
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part")
    try:
        with _create(draft, 0o666 if mode is None else mode, secret=secret) as file:
            if mode is None and not secret and path.exists():
                _copy_permissions(path.stat(), draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _replace(draft: Path, path: Path) -> None:
    deadline = time.monotonic() + BUSY_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


def _create(path: Path, mode: int, *, secret: bool) -> AbstractContextManager[IO[bytes]]:
    if secret:
        from jupyter_core.paths import secure_write

        return secure_write(str(path), binary=True)
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def _copy_permissions(status: os.stat_result, draft: Path) -> None:
    if sys.platform != "win32":
        # Separately, because a user may be allowed to set the group but not the owner.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):  # Some file systems have no modes.
        draft.chmod(stat.S_IMODE(status.st_mode))


def checksum(path: Path | str) -> str:
    """The SHA-256, or "" for a file that can't be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def note_written(path: Path, writer: str) -> None:
    """A failure is ignored: without the note, the user is only asked once more."""
    with suppress(OSError):
        _note_of(path).parent.mkdir(parents=True, exist_ok=True)
        _note_of(path).write_text(f"{writer} {checksum(path)}")


def may_replace(path: Path, writer: str) -> bool:
    """Whether the file is missing, empty, or exactly as `writer` left it."""
    if not path.is_file() or not path.stat().st_size:
        return True
    with suppress(OSError):
        return _note_of(path).read_text() == f"{writer} {checksum(path)}"
    return False


def _note_of(path: Path) -> Path:
    from jupyter_core.paths import jupyter_data_dir

    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    return Path(jupyter_data_dir(), "jupyter_agent", "written", name)
