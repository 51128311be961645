"""The one place that every request passes on its way to a model."""

import json
import weakref
from collections.abc import Callable
from dataclasses import replace

from ..agent.events import Event, Notice, Progress, RunFinished, StepFinished
from ..agent.messages import Message, Opaque, ToolCall
from ..agent.model import Model, Replying, Request
from ..agent.observations import DATA_END, DATA_START, without_markers
from ..secrets import Masker
from ..settings import Settings
from .history import visible

# What last left in place of each message that is still alive, by its id.
_passed: dict[int, tuple[Masker, bool, Message]] = {}


class Gate(Model):
    """Stands directly before a model that has been prepared, inside any other wrapper."""

    def __init__(self, model: Model, settings: Settings, masker: Callable[[], Masker]) -> None:
        self._model, self._settings, self._masker = model, settings, masker
        self.name, self.destination, self.small = model.name, model.destination, model.small
        self.context_window = model.context_window

    def reply(self, request: Request) -> Replying:
        level, mask = self._settings.privacy, self._masker()
        own_words = {m.tool_call_id for m in request.messages if m.safe == m.content}
        messages = [
            _leaving(m, mask, is_data=m.role == "tool" and m.tool_call_id not in own_words)
            for m in visible(request.messages, level)
        ]
        tools = [
            replace(t, description=mask(t.description), parameters=mask.within(t.parameters))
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


def masked_event(event: Event, masker: Callable[[], Masker]) -> Event:
    """Notices and errors are saved in the notebook, and printed to logs."""
    # A download reports its fraction many times a second, and quotes no server.
    if isinstance(event, Notice) or (isinstance(event, Progress) and event.fraction is None):
        return replace(event, text=masker()(event.text))
    if isinstance(event, RunFinished | StepFinished) and event.error:
        return replace(event, error=masker()(event.error))
    return event


def _leaving(message: Message, mask: Masker, *, is_data: bool) -> Message:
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


def _masked(message: Message, mask: Masker) -> Message:
    briefing = without_markers(mask(message.briefing.text))
    fields = dict(message.opaque.fields)
    return replace(
        message,
        content=mask(message.content),
        briefing=replace(message.briefing, text=briefing),
        tool_calls=tuple(_masked_call(call, mask) for call in message.tool_calls),
        # Signed reasoning can't be changed, only left out.
        opaque=message.opaque if mask.within(fields) == fields else Opaque(),
    )


def _masked_call(call: ToolCall, mask: Masker) -> ToolCall:
    try:
        given = json.loads(call.arguments, strict=False)
    except (ValueError, RecursionError):
        return replace(call, arguments=mask(call.arguments))
    masked = mask.within(given)
    return call if masked == given else replace(call, arguments=json.dumps(masked))
