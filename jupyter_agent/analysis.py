"""The data-analysis agent: the analyst, with the kits that a long analysis needs."""

from collections.abc import Iterator, Sequence
from typing import Any

from .agent.events import Event
from .analyst import Analyst
from .data import notes
from .kernel.executor import ShellExecutor
from .kits.critic import Critic
from .kits.planning import Planning
from .kits.recall import Recall
from .kits.results import Results
from .mcp_client.kit import McpKit
from .mcp_client.saving import Saver
from .privacy.session import Privacy
from .ranking import Index
from .skills.kit import SkillKit
from .subagents.delegation import Delegation
from .user_tools.calls import UsersTools

SKILLS_FOUND = 3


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
            from .retrieval import chosen_by_model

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
