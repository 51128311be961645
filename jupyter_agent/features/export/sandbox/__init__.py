"""Runs inside the verifying kernel, and keeps the notebook's writes from the user's files.

That kernel may have another Python and lack this package. So this folder is copied to it, and
imports only the standard library.

The kernel works in a `mirror` of the file system, which catches relative paths whoever writes to
them. `redirect` sends absolute paths there. `watch` asks before effects that a mirror can't
contain, and on Linux has the system refuse any other write.
"""

from __future__ import annotations

import os
import platform
import sys
from typing import Any

from .copies import CopyMirror
from .links import LinkMirror
from .redirect import redirect_calls, redirect_functions
from .watch import Watch, lock_writes

_watch: Watch


def start(shell: Any, scratch: str, folder: str, question_prefix: str, use_links: bool) -> None:
    global _watch
    sys.dont_write_bytecode = True
    sys.modules["jupyter_agent"] = None  # type: ignore[assignment]  # Importing it now fails.
    mirror = LinkMirror(scratch, folder) if use_links else CopyMirror(scratch, folder)
    os.chdir(mirror.working_folder)
    _watch = Watch(mirror, question_prefix)
    redirect_functions(mirror, shell, _watch.note_read)
    redirect_calls(mirror, shell, _watch.note_read)
    shell.system = _watch.checked_system(shell)
    lock_writes([scratch, *mirror.open_places])
    sys.addaudithook(_watch.audit)


def load_package(name: str, folder: str) -> None:
    """Loads jupyter_agent under another name, so that the notebook still can't import it."""
    sys.modules[name] = package = type(sys)(name)
    package.__path__ = [folder]


def begin_cell(approved: list[str]) -> None:
    _watch.begin_cell(approved)


def cell_report() -> dict[str, Any]:
    """What the cell read and was refused, and the libraries that are loaded by now."""
    loaded = [name for name in list(sys.modules) if "." not in name]
    return {"read": sorted(_watch.read), "refused": _watch.refused, "loaded": loaded}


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
