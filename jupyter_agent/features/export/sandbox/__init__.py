"""Runs inside the verifying kernel, and keeps the notebook's writes from the user's files.

That kernel may have another Python and lack this package. So this folder is copied to it, and
imports only the standard library.

The kernel works in a `mirror` of the file system, which catches relative paths whoever writes to
them. `functions` and `calls` send absolute paths there, `watch` asks before what a mirror can't
hold, and on Linux `lock` has the system refuse any write that got past them.
"""

from __future__ import annotations

import json
import os
import platform
import sys
from typing import Any

from .mirror import Mirror
from .redirect import redirect_calls, redirect_functions
from .watch import Watch, lock_writes

_watches: list[Watch] = []


def start(shell: Any, scratch: str, folder: str, question_mark: str) -> None:
    sys.dont_write_bytecode = True
    sys.modules["jupyter_agent"] = None  # type: ignore[assignment]  # Importing it now fails.
    mirror = Mirror(scratch, folder)
    os.chdir(mirror.working_folder)
    _watches.append(Watch(mirror, question_mark))
    redirect_functions(mirror, shell, _watches[0].note_read)
    redirect_calls(mirror, shell, _watches[0].note_read)
    shell.system = _watches[0].watching(shell)
    lock_writes([scratch, *mirror.open_places])
    sys.addaudithook(_watches[0].hear)


def load_package(name: str, folder: str) -> None:
    """Under another name, so that the notebook still can't import it."""
    sys.modules[name] = package = type(sys)(name)
    package.__path__ = [folder]


def begin_cell(approved: list[str]) -> None:
    _watches[0].begin_cell(approved)


def news() -> str:
    """What the cell read and was refused, and the libraries that are loaded by now."""
    watch = _watches[0]
    loaded = [name for name in list(sys.modules) if "." not in name]
    return json.dumps({"read": sorted(watch.read), "refused": watch.refused, "loaded": loaded})


def versions(modules: list[str]) -> dict[str, Any]:
    """Python's version, and that of each distribution which provides one of these modules."""
    from importlib import metadata

    providers: Any = getattr(metadata, "packages_distributions", dict)() if modules else {}
    packages: dict[str, str | None] = {}
    for module in sorted(set(modules) - set(getattr(sys, "stdlib_module_names", ()))):
        for name in providers.get(module, [module]):
            try:
                packages[name] = metadata.version(name)
            except metadata.PackageNotFoundError:
                packages[name] = None
    return {"python": platform.python_version(), "packages": packages}


def versions_json(modules: list[str]) -> str:
    return json.dumps(versions(modules))
