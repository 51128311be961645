"""A plan and the sub-agents as lines, for the run view, the panel and the terminal."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..agent.events import SubAgentChanged
from ..agent.plan import Plan
from ..phrases import clipped
from .summary import duration

MAX_TASK_CHARACTERS = 80


@dataclass(frozen=True)
class Item:
    status: str
    text: str
    detail: str = ""

    def __str__(self) -> str:
        return f"[{self.status}] {self.text}" + f" · {self.detail}" * bool(self.detail)


def checklist(plan: Plan, agents: Iterable[SubAgentChanged]) -> list[Item]:
    items = []
    for step in plan.steps:
        took = duration(step.seconds) if step.seconds >= 1 else ""
        items.append(
            Item(step.status, step.description, " · ".join(filter(None, [step.result, took])))
        )
    for agent in agents:
        task = clipped(" ".join(agent.task.split()), MAX_TASK_CHARACTERS)
        items.append(Item(agent.status, f"Sub-agent {agent.name}", task))
    return items
