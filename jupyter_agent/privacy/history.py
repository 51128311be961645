"""The conversation as a privacy level lets the model see it.

This is an allow-list. Without values, a message says only its `safe` text, so a new tool or a
new kind of message is private until its author says otherwise. A message is also never sent
more openly than the level at which it was made allowed.
"""

import json
from collections.abc import Iterable
from dataclasses import replace

from ..agent.messages import Briefing, Message, Opaque, Recap, ToolCall, code_in
from ..agent.recaps import is_summary, summary_messages
from .code import without_literals

WITHHELD = "[withheld: it may hold data values]"
FAILED = "It failed. The message is withheld: it may hold data values."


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
