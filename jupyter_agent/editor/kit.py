"""Gives the general agent its file editor."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..agent.kit import Kit, Run
from ..agent.tool import Tool
from ..tools.editor import EditorTool
from ..tools.python import PythonTool
from .modules import Kernel


class EditorKit(Kit):
    def __init__(self, python: PythonTool, kernel: Kernel) -> None:
        self._tool = EditorTool(python, kernel)

    def begin(self, run: Run) -> Iterable[Tool]:
        with suppress(FileNotFoundError):  # Then every path is outside.
            self._tool.asking.working = Path.cwd()
        self._tool.room, self._tool.began = run.settings.max_observe, time.time()
        return [self._tool] if run.settings.editor and not run.is_small else []

    def close(self) -> None:
        self._tool.changes.clear()

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]
