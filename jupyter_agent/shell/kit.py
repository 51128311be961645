"""Gives the general agent its shell, and ends the shell's processes when they must end."""

import sys
from collections.abc import Iterable

from ..agent.kit import Kit, Run
from ..agent.tool import Tool
from ..tools.python import PythonTool
from ..tools.shell import ShellTool
from .dialect import Dialect
from .dialects import dialect_for
from .session import Session


class ShellKit(Kit):
    def __init__(self, dialect: Dialect | None = None, python: PythonTool | None = None) -> None:
        self._session, self._python = Session(dialect or dialect_for(sys.platform)), python
        self._tool = ShellTool(self._session, python)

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
        self._tool = ShellTool(self._session, self._python)

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool]

    def for_sub_agent(self) -> Kit:
        """Or one's `cd` would move the others."""
        return ShellKit(self._session.dialect, self._python)
