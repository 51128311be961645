"""The one place that every request passes on its way to a model.

Privacy is an allow-list. Without values, a message says only its `safe` text, so a new tool or a
new kind of message is private until its author says otherwise. A message is also never sent
more openly than the level at which it was made allowed.
"""

import json
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..base.secrets import Masker
from ..base.settings import Settings
from ..code.literals import without_literals
from .events import Event, Notice, Progress, RunFinished, StepFinished
from .messages import Briefing, Message, Opaque, Recap, ToolCall, code_in
from .model import Model, Replying, Request
from .observations import DATA_END, DATA_START, without_markers
from .recaps import is_summary, summary_messages

WITHHELD = "[withheld: it may hold data values]"
FAILED = "It failed. The message is withheld: it may hold data values."

# What last left in place of each message that is still alive, by its id.
_passed: dict[int, tuple[Masker, bool, Message]] = {}


def visible(messages: Iterable[Message], level: str) -> list[Message]:
    shown: list[Message] = []
    for message in messages:
        if is_summary(message):
            recaps = [_recap(r, level) for r in message.recaps or () if _may_go(r.privacy, level)]
            shown += summary_messages(recaps)
        elif _may_go(message.privacy, level):
            is_screened = "schema" in (level, message.privacy) and message.role != "system"
            shown.append(_without_values(message) if is_screened else message)
    return shown


def _may_go(made_at: str, level: str) -> bool:
    return made_at != "local" or level == "local"


def _recap(recap: Recap, level: str) -> Recap:
    if level != "schema" or recap.is_safe:
        return recap
    request = recap.request if recap.request_is_safe else WITHHELD
    return replace(recap, request=request, answer="", notes="")


def _without_values(message: Message) -> Message:
    briefing = message.briefing if message.briefing.is_safe else Briefing()
    message = replace(message, images=(), briefing=briefing)
    if message.safe or (message.safe is not None and message.role != "tool"):
        return replace(message, content=message.safe)
    calls = tuple(map(_blank_call, message.tool_calls))
    text = "" if calls else FAILED if message.failed and message.role == "tool" else WITHHELD
    return replace(message, content=text, safe=text, tool_calls=calls, opaque=Opaque())


def _blank_call(call: ToolCall) -> ToolCall:
    arguments = {"code": without_literals(code)} if (code := code_in(call)) else {}
    return replace(call, arguments=json.dumps(arguments, ensure_ascii=False))


class Gate(Model):
    """Stands directly before a model that has been prepared, inside any other wrapper."""

    def __init__(self, model: Model, settings: Settings, masker: Callable[[], Masker]) -> None:
        self._model, self._settings, self._masker = model, settings, masker
        self.stand_for(model)

    def reply(self, request: Request) -> Replying:
        level, mask = self._settings.privacy, self._masker()
        messages = outgoing(request.messages, level, mask)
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


def outgoing(messages: Sequence[Message], level: str, mask: Masker) -> list[Message]:
    """The messages as they may leave: screened, masked, and with outputs marked as data."""
    own_words = {m.tool_call_id for m in messages if m.safe == m.content}
    return [
        _leaving(m, mask, is_data=m.role == "tool" and m.tool_call_id not in own_words)
        for m in visible(messages, level)
    ]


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
