"""The one place that every request passes on its way to a model."""

import json
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..agent.events import Event, Notice, RunFinished, StepFinished
from ..agent.messages import Message, Opaque, ToolCall
from ..agent.model import Model, Replying, Request
from ..agent.observations import DATA_END, DATA_START, without_markers
from ..data.masking import secret_masker
from ..settings import Settings
from .history import visible

_Mask = Callable[[str], str]

# What last left in place of each message that is still alive, by its id.
_passed: dict[int, tuple[_Mask, bool, Message]] = {}


class Gate(Model):
    """Stands directly before a model that has been prepared, inside any other wrapper."""

    def __init__(self, model: Model, settings: Settings) -> None:
        self._model, self._settings = model, settings
        self.name, self.destination, self.small = model.name, model.destination, model.small
        self.context_window = model.context_window

    def reply(self, request: Request) -> Replying:
        level, mask = self._settings.privacy, secret_masker(keys=[self._settings.api_key])
        own_words = {m.tool_call_id for m in request.messages if m.safe == m.content}
        messages = [
            _leaving(m, mask, is_data=m.role == "tool" and m.tool_call_id not in own_words)
            for m in visible(request.messages, level)
        ]
        tools = [
            replace(t, description=mask(t.description), parameters=_within(t.parameters, mask))
            for t in request.tools
        ]
        try:
            reply = yield from self._model.reply(replace(request, messages=messages, tools=tools))
        finally:
            self.context_window = self._model.context_window
        if level != "schema":
            return reply
        # It has seen no value, so it can't have written one.
        return replace(reply, message=replace(reply.message, safe=reply.message.content))


def what_leaves(model: Model, level: str) -> str:
    if level == "schema":
        return (
            "Privacy is schema: no data values are sent. Your requests and notes, code without its "
            "literals, types, shapes, and the names of variables, columns and files "
            f"{model.destination}."
        )
    if level == "local":
        return f"Privacy is local: your requests, code and data {model.destination}."
    return f"Your requests, code and data {model.destination}."


def without_keys(event: Event, settings: Settings) -> Event:
    """Notices and errors are saved in the notebook, and printed to logs."""
    if isinstance(event, Notice):
        return replace(event, text=secret_masker(keys=[settings.api_key])(event.text))
    if isinstance(event, RunFinished | StepFinished) and event.error:
        return replace(event, error=secret_masker(keys=[settings.api_key])(event.error))
    return event


def _leaving(message: Message, mask: _Mask, *, is_data: bool) -> Message:
    """A message is masked once, and again whenever the secrets have changed."""
    known = _passed.get(id(message))
    if known is None:
        weakref.finalize(message, _passed.pop, id(message), None)
    elif known[:2] == (mask, is_data):
        return known[2]
    masked = _masked(_as_data(message) if is_data else message, mask)
    _passed[id(message)] = mask, is_data, masked
    return masked


def _as_data(result: Message) -> Message:
    return replace(result, content=DATA_START + without_markers(result.content) + DATA_END)


def _masked(message: Message, mask: _Mask) -> Message:
    briefing = without_markers(mask(message.briefing.text))
    fields = dict(message.opaque.fields)
    return replace(
        message,
        content=mask(message.content),
        briefing=replace(message.briefing, text=briefing),
        tool_calls=tuple(_masked_call(call, mask) for call in message.tool_calls),
        # Signed reasoning can't be changed, only left out.
        opaque=message.opaque if _within(fields, mask) == fields else Opaque(),
    )


def _masked_call(call: ToolCall, mask: _Mask) -> ToolCall:
    try:
        given = json.loads(call.arguments, strict=False)
    except (ValueError, RecursionError):
        return replace(call, arguments=mask(call.arguments))
    masked = _within(given, mask)
    return call if masked == given else replace(call, arguments=json.dumps(masked))


def _within(value: Any, mask: _Mask) -> Any:
    if isinstance(value, dict):
        return {_within(key, mask): _within(item, mask) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_within(item, mask) for item in value)
    return mask(value) if isinstance(value, str) else value
