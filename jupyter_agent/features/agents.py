"""The two agents that run code: the analyst's run, with the kits of the features."""

from dataclasses import replace
from typing import Any

from ..agent.interrupts import Interrupts
from ..agent.options import Flags, RunOptions
from ..agent.run import Session
from ..agent.tool import Tool, ToolCollection, as_tool
from ..analyst.run import SYSTEM_PROMPT, AnalystRun
from ..analyst.workspace import Workspace
from ..models.agent import ToolCallAgent
from . import hooks


class DataAnalysisAgent(ToolCallAgent):
    """Answers questions by running code on the user's variables.

    Those are the kernel's or, in a script, the main module's. The arguments are those of
    `ToolCallAgent`.
    """

    name = "data_analyst"
    description = "Answers questions about data by running Python in the live kernel."
    system_prompt = SYSTEM_PROMPT

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._workspace = Workspace.create(hooks("make_kit"), hooks("make_general_kit"))
        self.tools = ToolCollection([*self.tools, *self._workspace.tools])

    def reset(self) -> None:
        """Forget the conversation, clean up every tool, and end what the features started."""
        self._refuse_if(self._busy.locked())
        try:
            super().reset()
        finally:
            self._workspace.close()

    def _new_run(self, prompt: str, options: RunOptions, interrupts: Interrupts) -> AnalystRun:
        return AnalystRun(
            prompt, options, self._current_session(), interrupts, self, self._workspace
        )


class GeneralAgent(DataAnalysisAgent):
    """Also has a shell, a file editor, R and the web, unless the settings turn them off.

    The arguments are those of `ToolCallAgent`.
    """

    name = "general"
    description = "Works with Python, a shell, files, R and the web, in the live kernel."

    def _options(self) -> RunOptions:
        return replace(super()._options(), flags=Flags(mode="general"))


class KernelAgent(GeneralAgent):
    """The one behind the magics. It serves every mode, since they share the conversation."""

    @property
    def session(self) -> Session:
        return self._current_session()

    @property
    def workspace(self) -> Workspace:
        return self._workspace

    def known_tools(self) -> list[Tool]:
        """Those that the next run is likely to have, without starting anything."""
        kits = self._workspace.kits_for("general")
        found = [*map(as_tool, self.tools), *(t for kit in kits for t in kit.known_tools())]
        first = {held.name: held for held in reversed(found)}
        return [held for held in dict.fromkeys(found) if first[held.name] is held]
