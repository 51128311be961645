"""Events as the server's API sends them. docs/api.md describes this format, which is public.

Fields are listed by name, so that nothing which is added to an event is sent by accident.
The conversation's own messages are left out: they hold briefings and providers' opaque state.
"""

from dataclasses import asdict
from typing import Any

from . import events
from .questions import CHOICES

_FORMS: dict[type[events.Event], tuple[str, ...]] = {
    events.RunStarted: ("run_started", "prompt"),
    events.Notice: ("notice", "text"),
    events.Steered: ("steered", "text"),
    events.Progress: ("progress", "text", "fraction"),
    events.ModelCalled: ("model_called", "model"),
    events.TextDelta: ("text_delta", "text", "reasoning"),
    events.UsageReported: ("usage_reported", "usage"),
    events.StepStarted: ("step_started", "cell_id", "code"),
    events.StepOutput: ("step_output", "cell_id", "outputs", "replace"),
    events.StepFinished: ("step_finished", "cell_id", "status", "kept", "error", "effects"),
    events.PlanChanged: ("plan_changed", "plan"),
    events.SubAgentChanged: ("sub_agent_changed", "id", "name", "status"),
    events.QuestionAsked: ("question_asked", "id", "kind", "text", "code", "options"),
    events.QuestionAnswered: ("question_answered", "id", "choice"),
    events.RunFinished: ("run_finished", "stop_reason", "answer", "error", "usage", "seconds"),
}
_USAGE = ("requests", "input_tokens", "cached_tokens", "output_tokens", "cost")


def to_json(event: events.Event) -> dict[str, Any] | None:
    """None for an event that is not part of the format."""
    if type(event) not in _FORMS:
        return None
    name, *fields = _FORMS[type(event)]
    sent = {"type": name} | {field: getattr(event, field) for field in fields}
    if isinstance(event, events.UsageReported | events.RunFinished):
        sent["usage"] = {field: getattr(event.usage, field) for field in _USAGE}
    if isinstance(event, events.StepFinished | events.RunFinished):
        sent["findings"] = [finding.stored() for finding in event.findings]
    if isinstance(event, events.RunFinished):
        sent["untraced"] = event.checked.untraced if event.checked else ()
    elif isinstance(event, events.StepFinished):
        sent["effects"] = [asdict(effect) for effect in event.effects]
    elif isinstance(event, events.PlanChanged):
        sent["plan"] = event.plan.to_json()
    elif isinstance(event, events.QuestionAsked):
        sent["choices"] = CHOICES[event.kind]
    return sent
