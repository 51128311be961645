"""Gives the general agent its file editor.

Noticing that a command, a step or the user has changed a module that the kernel holds.
"""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ...agent.messages import Briefing
from ...agent.tool import Tool
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...analyst.steps import Steps
from .modules import Kernel, her_modules, module_files
from .tool import EditorTool

_FACT = "stale module "


class StaleModules:
    def __init__(self) -> None:
        #: Each module's spec, which a reload replaces, and its file's stamp when that was new.
        self._seen: dict[str, tuple[object, str]] = {}

    def news(self, known: Mapping[str, str]) -> Briefing:
        stale = {
            name: stamp for name, stamp in self._stale().items() if known.get(_FACT + name) != stamp
        }
        lines = [
            f"The file of the module {name} has changed, and the kernel still has the old code. "
            "Reload it with importlib.reload, and import again what was taken from it."
            for name in stale
        ]
        facts = {_FACT + name: stamp for name, stamp in stale.items()}
        return Briefing("\n".join(lines), facts, is_safe=True)

    def _stale(self) -> dict[str, str]:
        hers, stale = {}, {}
        with suppress(FileNotFoundError):  # The working folder is gone.
            hers = her_modules(dict(module_files()))
        for name, file in hers.items():
            with suppress(OSError):
                status, spec = os.stat(file), sys.modules[name].__spec__
                stamp = f"{status.st_mtime_ns} {status.st_size}"
                if name not in self._seen or self._seen[name][0] is not spec:
                    self._seen[name] = spec, stamp
                elif self._seen[name][1] != stamp:
                    stale[name] = stamp
        return stale


class EditorKit(Kit):
    def __init__(self, steps: Steps, kernel: Kernel) -> None:
        self._tool = EditorTool(steps, kernel)
        self._modules = StaleModules()

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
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
