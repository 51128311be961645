"""What a client may ask of a run. It is checked now, and not after a long wait in the queue.

From a client's path to a file in Jupyter's root folder.
"""

import os
from pathlib import Path, PureWindowsPath
from typing import Any

from jupyter_core.paths import is_file_hidden
from jupyter_server.services.contents.fileio import FileManagerMixin

from ...base.errors import UsageError
from .handler import Json, RefusedError

_SETTINGS: dict[str, type] = {
    "model": str,
    "max_steps": int,
    "timeout": float,
    "approve": str,
    "privacy": str,
}
_NAMES = ("skill", "into", "returns")
OPTIONS: dict[str, type] = (
    _SETTINGS | {"mode": str, "critic": bool, "data": list} | dict.fromkeys(_NAMES, str)
)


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


def run_request(prompt: str, options: Json, contents: Any) -> Json:
    """What `Runs.start` takes. `options` are of the kinds in `OPTIONS`."""
    flags = dict(options)
    data = [_data_file(contents, path) for path in flags.pop("data", ())]
    _check_flags(flags)
    return {"prompt": checked_prompt(prompt), "flags": flags, "data": data}


def checked_prompt(prompt: str) -> str:
    from ...agent.run import check_prompt

    check_prompt(prompt)
    return prompt


def _data_file(contents: Any, path: str) -> str:
    if not (found := inside_root(contents, path)).is_file():
        raise RefusedError(404, f"There is no file {path}. Name it from Jupyter's root folder.")
    return str(found)


def _check_flags(flags: Json) -> None:
    from ...agent.options import MODES
    from ...base.settings import Settings, assign
    from ...code.writing import is_name

    if flags.get("mode", MODES[0]) not in MODES:
        raise UsageError(f"The mode must be one of {', '.join(MODES)}.")
    for name in _NAMES:
        if not flags.get(name, "").isprintable() or flags.get(name, "").startswith("-"):
            raise UsageError(f"The field {name} must be a name, on one line.")
    if (into := flags.get("into")) and not is_name(into):
        raise UsageError("The field into must be a name for a Python variable, such as result.")
    for name in flags.keys() & _SETTINGS.keys():
        assign(Settings(), name, flags[name], name)
