"""Gives the general agent its file editor."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ..agent.kit import Kit, Run
from ..agent.messages import Briefing
from ..agent.tool import Tool
from ..tools.editor import EditorTool
from ..tools.python import PythonTool
from .modules import Kernel
from .stale import StaleModules


class EditorKit(Kit):
    def __init__(self, python: PythonTool, kernel: Kernel) -> None:
        self._tool = EditorTool(python, kernel)
        self._modules = StaleModules()

    def begin(self, run: Run) -> Iterable[Tool]:
        with suppress(FileNotFoundError):  # Then every path is outside.
            self._tool.asking.working = Path.cwd()
        self._tool.room, self._tool.began = run.settings.max_observe, time.time()
        return [self._tool] if run.settings.editor and not run.is_small else []

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return self._modules.news(known)

    def close(self) -> None:
        self._tool.changes.clear()

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]
