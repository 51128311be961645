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
from .privacy.session import Privacy
from .subagents.delegation import Delegation
from .user_tools.calls import UsersTools

FACTS_FOR_A_SMALL_MODEL = 2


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
        self._users_tools = UsersTools(self._python, executor.bindings)
        # An answer is reviewed in this order, so the critic sees only what is complete.
        self._kits += [
            self._planning,
            self._recall,
            Delegation(self),
            self._users_tools,
            Results(self._python, executor.bindings, self._untraced),
            Critic(self._data_in_words),
        ]

    def _pick_tools(self) -> Iterator[Event]:
        is_many = self._more.many or notes.are_many()
        if self._settings.retrieval == "model" and is_many and not self._run.is_small:
            from .retrieval import chosen_by_model

            tools = {name: held.description for name, held in self._more.many.items()}
            names = yield from chosen_by_model(self._run, notes.DATA | notes.SOFTWARE | tools)
            if names is not None:
                self._briefer.chosen_notes = names
                return self._more.pick(names)
        yield from super()._pick_tools()

    def _told_to_small_model(self) -> list[str]:
        facts = self._recall.relevant_facts(FACTS_FOR_A_SMALL_MODEL)
        return [*facts, *super()._told_to_small_model()]

    def _untraced(self, text: str) -> tuple[str, Sequence[str]]:
        filled, checked = self._checked(text)
        return filled, checked.untraced

    def _data_in_words(self) -> str:
        return self._surroundings({}, self._prompt).text
