"""A step that is a `%%bash` cell gets the shell's safeguards, whichever tool runs it."""

import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ...agent.tool import Tool, ToolContext
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.workspace import Workspace

if TYPE_CHECKING:
    from .rerun import Rerunner

KERNEL_FIRST = """\
# So that shell commands find this kernel's Python.
import os
import sys

os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]"""
# A script may call Python, and a PATH that the shell has changed no longer follows the kernel's.
_MAY_REACH_PYTHON = re.compile(r"\b(make|bash|sh|PATH)\b|\.(py|ps1)\b|(?m:^|[;&|])\s*[\w.~]*[/\\]")


class ShellCells(Kit):
    """Every mode has this kit, so it imports the shell only at the first such cell."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._api_key = workspace, ""
        workspace.steps.runners.append(self.runner_of)
        self._rerunner: Rerunner | None = None

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._api_key = run.settings.api_key
        return ()

    def runner_of(self, code: str) -> "Rerunner | None":
        if not code.lstrip().startswith(("%%bash", "%%script")):
            return None
        from .rerun import Rerunner

        self._rerunner = runner = self._rerunner or Rerunner(self._workspace)
        runner.session.api_key = self._api_key
        return runner if runner.takes(code) else None

    def end(self, *, stopped: bool) -> None:
        if self._rerunner:
            self._rerunner.session.end_run(stopped=stopped)

    def close(self) -> None:
        self.end(stopped=True)
        self._rerunner = None


def put_kernel_on_path(command: str, context: ToolContext, workspace: Workspace) -> None:
    """Run a cell before the command, if the kernel's environment was never activated."""
    folder, name = os.path.split(sys.executable)
    words = set(re.findall(r"[\w.-]{1,100}", command))
    is_named = any(shutil.which(word, path=folder) for word in words)
    if not (is_named or _MAY_REACH_PYTHON.search(command)):
        return
    executor = workspace.executor
    counts = {count for count, cell in enumerate(executor.inputs()) if cell == KERNEL_FIRST}
    # Undo removes the cell and leaves the PATH.
    was_undone = bool(counts) and counts <= executor.void_counts
    if was_undone or not is_in_kernel_environment(name):
        # The cell is always the same, and is part of a command that the user has approved.
        workspace.steps.run(KERNEL_FIRST, replace(context, approvals=None))


def is_in_kernel_environment(program: str) -> bool:
    """Compares folders, because an environment's Python is a link to another Python."""
    found = shutil.which(program)
    folders = (os.path.dirname(path) for path in (found or "", sys.executable))
    return bool(found) and len({*map(os.path.realpath, folders)}) == 1
