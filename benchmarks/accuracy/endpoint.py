"""The model that the settings name, and the meter's log of the requests to it."""

import json
from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

from jupyter_agent.base.errors import AgentError
from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.embedded.model import EmbeddedModel

from .scoring import Outcome

METER = Path(__file__).with_name("meter.py")
# These say nothing of an agent. A 400 or a 500 may well be its own doing.
_OUTAGES = (0, 401, 402, 403, 404, 429, 502, 503, 504)


class Served(NamedTuple):
    name: str
    url: str
    key: str
    #: The name that requests carry.
    model: str
    #: The embedded engine's process.
    pid: int | None = None
    is_small: bool = False


def connect(**settings: Any) -> Served:
    """Starts the embedded engine if it is needed, so that no question's time holds that."""
    model = choose_model(load_settings(settings))
    _finish(model.prepare())
    if isinstance(model, EmbeddedModel):
        engine = _finish(model._connect())
        url = f"{engine.url}/v1"
        return Served(model.name, url, engine.key, model.name, engine.pid, model.small)
    return Served(
        model.name, model.endpoint.url, model.endpoint.key, model.model, None, model.small
    )


def _finish(work: Generator) -> Any:
    try:
        while True:
            next(work)
    except StopIteration as done:
        return done.value


def metered(log: Path, began: float, ended: float) -> Outcome:
    """What was used between these times. An outage is raised, since it is no wrong answer."""
    lines = log.read_text().splitlines() if log.exists() else []
    calls = [call for call in map(json.loads, lines) if began <= call["began"] <= ended]
    if calls and (status := calls[-1]["status"]) in _OUTAGES:
        cause = f"answers with status {status}" if status else "can't be reached"
        raise AgentError(f"The model's server {cause}. Fix that and run this again, to go on.")
    return Outcome(
        seconds=ended - began,
        model_seconds=sum(call["waited"] for call in calls),
        calls=len(calls),
        calls_without_usage=sum(call["input"] is None for call in calls),
        input_tokens=sum(call["input"] or 0 for call in calls),
        output_tokens=sum(call["output"] or 0 for call in calls),
    )
