"""A run in one line. It is stored with the prompt, so that Run All can show it again."""

from dataclasses import dataclass, field, fields
from math import isfinite
from typing import Any, TypeVar

from ...agent.events import Usage
from ...base.text import counted

T = TypeVar("T", "Summary", Usage)

_HEADINGS = {
    "answered": "Answered",
    "step_limit": "Reached the step limit",
    "stopped": "Stopped",
    "stuck": "Stopped in a loop",
    "budget": "Stopped at the budget",
    "error": "Failed",
    "undone": "Undone",
}


@dataclass(frozen=True)
class Summary:
    stop_reason: str = ""
    model: str = ""
    privacy: str = ""
    steps: int = 0
    failed_steps: int = 0
    #: How far its plan got, in words.
    plan: str = ""
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    #: What the run did to the user's own data, a line for each thing.
    warnings: str = ""

    @property
    def heading(self) -> str:
        if self.stop_reason == "answered" and not self.model:
            return "Done"  # A command.
        return _HEADINGS.get(self.stop_reason, "Answered")

    @property
    def figures(self) -> str:
        """With the tokens, for a terminal, where nothing can be unfolded."""
        return self._line(self.spending)

    @property
    def brief(self) -> str:
        """What is worth reading on every turn. Money is named only if some is known to be spent."""
        return self._line(money(self.usage) if self.usage.known_cost else "")

    @property
    def spending(self) -> str:
        if not self.usage.requests:
            return ""
        return tokens(self.usage) + (f" · {money(self.usage)}" if self.usage.cost != 0 else "")

    def _line(self, spending: str) -> str:
        parts = [
            self.plan and f"plan: {self.plan}",
            self.steps and counted(self.steps, "step"),
            self.failed_steps and counted(self.failed_steps, "failed attempt"),
            duration(self.seconds),
            spending,
            self.model,
        ]
        return " · ".join(part for part in parts if part)


def from_json(kind: type[T], stored: object) -> T:
    """Anyone may have edited a notebook, so a value of the wrong type is passed over."""
    values: dict[str, Any] = {}
    for known in fields(kind):
        value = stored.get(known.name) if isinstance(stored, dict) else None
        is_number = isinstance(value, int | float) and isfinite(value)
        if known.type is Usage:
            values[known.name] = from_json(Usage, value)
        elif isinstance(value, str) if known.type is str else is_number:
            values[known.name] = value
    return kind(**values)


def tokens(usage: Usage) -> str:
    about = "about " if usage.estimated_requests else ""
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return about + counted(usage.input_tokens + usage.output_tokens, "token") + cached


def money(usage: Usage) -> str:
    cost = usage.known_cost
    amount = f"${cost:,.2f}" if cost >= 1 or not cost else f"${cost:.4f}"
    if not usage.unpriced_requests:
        return "under $0.0001" if 0 < cost < 0.0001 else amount
    if not cost:
        return "cost unknown"
    return f"{amount} and {counted(usage.unpriced_requests, 'request')} of unknown cost"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"
