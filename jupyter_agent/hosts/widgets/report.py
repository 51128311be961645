"""What the run view, the panel and the terminal show, kept up to date from the run's events."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from ...agent import events
from ...agent.plan import Plan
from ...base.text import clipped
from .summary import Summary, duration, money, tokens

MAX_TASK_CHARACTERS = 80


@dataclass(frozen=True)
class Item:
    """A line of the checklist: a step of the plan, or a sub-agent."""

    status: str
    text: str
    detail: str = ""

    def __str__(self) -> str:
        line = f"[{self.status}] {self.text}"
        return f"{line} · {self.detail}" if self.detail else line


def checklist(plan: Plan, agents: Iterable[events.SubAgentChanged]) -> list[Item]:
    items = []
    for step in plan.steps:
        took = duration(step.seconds) if step.seconds >= 1 else ""
        detail = " · ".join(filter(None, [step.result, took]))
        items.append(Item(step.status, step.description, detail))
    for agent in agents:
        task = clipped(" ".join(agent.task.split()), MAX_TASK_CHARACTERS)
        items.append(Item(agent.status, f"Sub-agent {agent.name}", task))
    return items


@dataclass(frozen=True)
class Attempt:
    code: str
    error: str
    status: events.StepStatus


@dataclass
class RunReport:
    notices: list[str] = field(default_factory=list)
    #: What the run did to the user's own data.
    warnings: list[str] = field(default_factory=list)
    #: The variables that it created or changed.
    variables: str = ""
    #: What the user said while it ran.
    steering: list[str] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    plan: Plan = field(default_factory=Plan)
    agents: dict[str, events.SubAgentChanged] = field(default_factory=dict)
    activity: str = "Starting"
    fraction: float | None = None
    text: str = ""
    reasoning: str = ""
    #: The step that is running, if one is.
    code: str = ""
    model: str = ""
    privacy: str = ""
    steps: int = 0
    usage: events.Usage = field(default_factory=events.Usage)
    #: What the notebook had used before this run.
    spent_before: events.Usage = field(default_factory=events.Usage)
    #: A command's notices are all that it has to show, so they are stored with it.
    keeps_notices: bool = False
    ending: events.RunFinished | None = None
    began: float = field(default_factory=time.monotonic)
    _interrupted_activity: str = ""

    def handle(self, event: events.Event) -> None:
        match event:
            case events.Notice(is_in_answer=True):
                pass
            case events.Notice(is_warning=True):
                self.warnings.append(event.text)
            case events.PlanChanged():
                self.plan = event.plan
            case events.SubAgentChanged():
                self.agents = self.agents | {event.id: event}
            case events.Notice() if event.text not in self.notices:
                self.notices.append(event.text)
            case events.Steered():
                self.steering.append(event.text)
            case events.Progress():
                self.activity, self.fraction = event.text, event.fraction
            case events.ModelCalled():
                self.activity, self.fraction = "Thinking", None
                self.model, self.text, self.reasoning = event.model, "", ""
            case events.TextDelta(reasoning=True):
                self.activity = "Thinking"
                self.reasoning += event.text
            case events.TextDelta():
                self.activity = "Writing"
                self.text += event.text
            case events.UsageReported():
                self.usage += event.usage
            case events.MessageAdded(message=message) if message.role == "assistant":
                self.text = message.content
                if message.tool_calls:
                    self.activity = f"Calling {message.tool_calls[0].name}"
            case events.StepStarted():
                if event.replaces:
                    self.steps -= 1
                self.activity, self.code = f"Running step {self.steps + 1}", event.code
                self.fraction = None
            case events.StepFinished():
                if event.kept:
                    self.steps += 1
                else:
                    self.attempts.append(Attempt(self.code, event.error, event.status))
                self.code = ""
            case events.QuestionAsked():
                self._interrupted_activity, self.activity = self.activity, "Waiting for you"
            case events.QuestionAnswered():
                self.activity = self._interrupted_activity
            case events.RunFinished():
                self.ending = event

    @property
    def checklist(self) -> list[Item]:
        return checklist(self.plan, self.agents.values())

    @property
    def remarks(self) -> list[str]:
        """The notices and the variables."""
        return [*self.notices, self.variables] if self.variables else [*self.notices]

    @property
    def notebook_total(self) -> str:
        """Empty if this run is all there is."""
        if not self.spent_before.requests:
            return ""
        total = self.spent_before + self.usage
        return f"This notebook so far: {tokens(total)} · {money(total)}"

    @property
    def summary(self) -> Summary:
        seconds = self.ending.seconds if self.ending else time.monotonic() - self.began
        return Summary(
            stop_reason=self.ending.stop_reason if self.ending else "",
            model=self.model,
            privacy=self.privacy,
            steps=self.steps,
            plan=self.plan.progress if self.plan.steps else "",
            failed_steps=sum(attempt.status in ("error", "timeout") for attempt in self.attempts),
            seconds=round(seconds, 1),
            usage=self.usage,
            warnings="\n".join(self.warnings),
        )
