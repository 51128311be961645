"""From a client's path to a file in Jupyter's root folder."""

import os
from pathlib import Path, PureWindowsPath
from typing import Any

from jupyter_core.paths import is_file_hidden
from jupyter_server.services.contents.fileio import FileManagerMixin

from ..errors import UsageError
from .handler import RefusedError


def root_of(contents: Any) -> Path:
    if not isinstance(contents, FileManagerMixin):
        raise RefusedError(501, "This server keeps no files on its disk. Use `jupyter agent`.")
    return Path(os.path.realpath(contents.root_dir))  # type: ignore[attr-defined]


def inside_root(contents: Any, path: str) -> Path:
    """With links resolved. The file need not exist."""
    root, given = root_of(contents), PureWindowsPath(path)  # It splits at either slash.
    if not given.parts or "\0" in path:
        raise UsageError("A path is empty, or no path at all. Name a file, such as sales.ipynb.")
    found = Path(os.path.realpath(root / path))
    if given.anchor or ".." in given.parts or not found.is_relative_to(root):
        raise RefusedError(
            403, f"{path} is outside Jupyter's root folder. Name a file by its path from there."
        )
    try:
        ways = (way for end in (root / path, found) for way in (end, *end.parents))
        is_hidden = any(is_file_hidden(str(way)) for way in ways if root in way.parents)
        found.exists()
    except OSError as error:
        raise UsageError(f"A path can't be used: {error.strerror}. Name another file.") from None
    if is_hidden and not contents.allow_hidden:
        raise RefusedError(403, f"{path} is hidden, and this server doesn't serve hidden files.")
    return found
