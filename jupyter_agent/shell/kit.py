"""Gives the general agent its shell, and ends the shell's processes when they must end."""

import shutil
import sys
from collections.abc import Iterable

from ..agent.kit import Kit, Run
from ..agent.tool import Tool
from ..tools.shell import ShellTool
from .bash import Bash
from .dialect import Dialect
from .powershell import PowerShell
from .session import Session


def dialect_for(platform: str) -> Dialect:
    if platform == "win32":
        return PowerShell("pwsh" if shutil.which("pwsh") else "powershell")
    return Bash("bash")


class ShellKit(Kit):
    def __init__(self, dialect: Dialect | None = None) -> None:
        self._session = Session(dialect or dialect_for(sys.platform))
        self._tool = ShellTool(self._session)

    def begin(self, run: Run) -> Iterable[Tool]:
        self._session.api_key = run.settings.api_key
        return [self._tool] if run.settings.shell and not run.is_small else []

    def end(self, *, stopped: bool) -> None:
        if stopped:
            self._session.end_processes()
        else:
            self._session.rest()

    def close(self) -> None:
        self._session.end_processes()
        self._session = Session(self._session.dialect)
        self._tool = ShellTool(self._session)

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]

    def for_sub_agent(self) -> Kit:
        """Or one's `cd` would move the others."""
        return ShellKit(self._session.dialect)
