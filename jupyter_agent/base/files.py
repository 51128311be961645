"""Which files we wrote and nobody has changed since. Only those are replaced without asking."""

import hashlib
from contextlib import suppress
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir


def checksum(path: Path | str) -> str:
    """Empty for a file that can't be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def note_written(path: Path, writer: str) -> None:
    """Without the note we only ask once more, so a failure to keep it is no error."""
    with suppress(OSError):
        _note_of(path).parent.mkdir(parents=True, exist_ok=True)
        _note_of(path).write_text(f"{writer} {checksum(path)}")


def may_replace(path: Path, writer: str) -> bool:
    if not path.is_file() or not path.stat().st_size:
        return True
    with suppress(OSError):
        return _note_of(path).read_text() == f"{writer} {checksum(path)}"
    return False


def _note_of(path: Path) -> Path:
    name = hashlib.sha256(bytes(path.resolve())).hexdigest()
    return Path(jupyter_data_dir(), "jupyter_agent", "written", name)
