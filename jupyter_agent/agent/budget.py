"""Holding a run to the BUDGET setting."""

from collections.abc import Iterator

from ..base.errors import AgentError
from .events import Notice, Usage


class BudgetSpentError(AgentError):
    """Ends the run with the reason "budget"."""


class Budget:
    def __init__(self, dollars: float | None) -> None:
        self._dollars = dollars
        self._used = Usage()

    def spend(self, usage: Usage, model: str) -> Iterator[Notice]:
        if self._dollars is not None and usage.cost is None and self._used.cost is not None:
            yield Notice(
                text=f"The price of {model} is unknown, so the budget can't stop this run. "
                "--max-steps still does."
            )
        self._used += usage

    def check(self) -> None:
        spent = self._used.known_cost
        if self._dollars is not None and spent > 0 and spent >= self._dollars:
            raise BudgetSpentError(
                f"This run has cost ${spent:.4f}, and its budget is ${self._dollars:g}. "
                "To allow more, raise JUPYTER_AGENT_BUDGET."
            )
