"""The data-analysis agent: the analyst, with the kits that a long analysis needs.

The general agent: the analyst, with a shell, a file editor, R and the web as well.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..agent.events import Event, Notice
from ..agent.kit import Kit
from ..agent.options import Options
from ..agent.tool import Tool
from ..analyst.agent import Analyst
from ..analyst.kernel.executor import ShellExecutor
from ..base.ranking import Index
from ..data import notes
from ..safety.privacy.session import Privacy
from .critic.kit import Critic
from .mcp.kit import McpKit
from .mcp.tool import Saver
from .memory.kit import Recall
from .plans.kit import Planning
from .results.kit import Results
from .skills.kit import SkillKit
from .subagents.delegation import Delegation
from .user_tools.calls import UsersTools

SKILLS_FOUND = 3

# Words in a request that call for a tool, which saves the model a step to fetch it.
_CUES = {"r": r"\bR\b|ggplot", "browser": r"(?i)\b(browse|click|log ?in)"}


class DataAnalysisAgent(Analyst):
    """Answers questions by running code on the user's variables.

    Those are the kernel's or, in a script, the main module's. The arguments are those of
    `ToolCallAgent`.
    """

    name = "data_analyst"
    description = "Answers questions about data by running Python in the live kernel."

    def __init__(self, **options: Any) -> None:
        executor = ShellExecutor()
        super().__init__(executor, Privacy(executor), **options)
        self._planning, self._recall = Planning(lambda: self._scene.above), Recall()
        self._skills = SkillKit(executor.variables)
        self._mcp = McpKit(Saver(self._loader, self._python, executor.variables))
        # An answer is reviewed in this order, so the critic sees only what is complete.
        self._kits += [
            self._planning,
            self._recall,
            self._skills,
            Delegation(self),
            UsersTools(self._python, executor.bindings),
            self._mcp,  # After hers, which thus win a clash of names.
            Results(self._python, executor.bindings, self._untraced),
            Critic(self._data_in_words, lambda: self._records_of_others),
        ]

    def _pick_tools(self) -> Iterator[Event]:
        is_many = self._more.many or notes.are_many()
        if self._settings.retrieval == "model" and is_many and not self._run.is_small:
            from ..analyst.retrieval import chosen_by_model

            catalogue = self._skills.catalogue(self._settings) | notes.DATA | notes.SOFTWARE
            catalogue |= {name: held.description for name, held in self._more.many.items()}
            if (names := (yield from chosen_by_model(self._run, catalogue))) is not None:
                self._briefer.chosen_notes = names
                self._skills.choose(names)
                return self._more.pick(names)
        self._skills.match(is_crowded=bool(self._more.many))
        yield from super()._pick_tools()

    def _search_elsewhere(self, words: str) -> list[str]:
        skills = self._skills.catalogue(self._settings)
        hits = Index({name: f"{name} {text}" for name, text in skills.items()}).search(words)
        lines = (f"- the skill {hit.key}: {skills[hit.key]}" for hit in hits[:SKILLS_FOUND])
        return [*super()._search_elsewhere(words), *lines]

    def _untraced(self, text: str) -> tuple[str, Sequence[str]]:
        filled, checked = self._checked(text)
        return filled, checked.untraced

    def _data_in_words(self) -> str:
        return self._surroundings({}, self._prompt).text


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
        from .r.tool import RKit
        from .shell.tool import ShellKit
        from .web.kit import WebKit

        shell, editor = ShellKit(python=self._python), EditorKit(self._python, self._executor)
        return [shell, editor, RKit(self._executor), WebKit(self._loader)]
