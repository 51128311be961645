"""The general agent: the analyst, with a shell, a file editor, R and the web as well."""

import re
from collections.abc import Iterator
from typing import Any

from .agent.events import Event, Notice
from .agent.kit import Kit
from .agent.options import Options
from .agent.tool import Tool
from .analysis import DataAnalysisAgent

# Words in a request that call for a tool, which saves the model a step to fetch it.
_CUES = {"r": r"\bR\b|ggplot", "browser": r"(?i)\b(browse|click|log ?in)"}


class GeneralAgent(DataAnalysisAgent):
    """Has each of its further tools that the settings leave on.

    The arguments are those of `ToolCallAgent`.
    """

    name = "general"
    description = "Works with Python, a shell, files, R and the web, in the live kernel."

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._options = Options(mode="general")
        self._usual_kits = list(self._kits)
        self._further_kits: list[Kit] = []

    def reset(self) -> None:
        self._kits = self._usual_kits + self._further_kits
        super().reset()

    def _prepare(self) -> Iterator[Event]:
        # A kernel has one agent for all modes, as they share the conversation.
        is_general = self._options.mode == "general"
        if is_general and not self._further_kits:
            self._further_kits = self._general_kits()
        self._kits = self._usual_kits + self._further_kits * is_general
        yield from super()._prepare()
        if is_general and self._run.is_small:
            yield Notice(
                text="This model is too small for the general tools, so it has only Python."
            )

    def _known_tools(self) -> list[Tool]:
        self._further_kits = self._further_kits or self._general_kits()
        self._kits = self._usual_kits + self._further_kits
        return super()._known_tools()

    def _wanted(self) -> list[str]:
        cued = [name for name, cue in _CUES.items() if re.search(cue, self._prompt)]
        return super()._wanted() + cued * (self._options.mode == "general")

    def _close(self, seconds: float) -> None:
        if self._interrupts.stopped:  # It ends what an earlier, general run left running too.
            begun = self._begun.kits
            begun += [kit for kit in self._further_kits if kit not in begun]
        super()._close(seconds)

    def _general_kits(self) -> list[Kit]:
        """Imported only now, so that the other modes don't pay for them."""
        from .editor.kit import EditorKit
        from .shell.kit import ShellKit
        from .tools.r import RKit
        from .web.kit import WebKit

        shell, editor = ShellKit(python=self._python), EditorKit(self._python, self._executor)
        return [shell, editor, RKit(self._executor), WebKit(self._loader)]
