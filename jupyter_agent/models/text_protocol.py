"""Tools for a model that has none: it writes code and calls in its text."""

import json
from collections.abc import Sequence

from ..agent.messages import Message, ToolCall
from ..agent.model import Reply, Request, ToolSchema
from ..agent.observations import DATA_END, DATA_START
from ..markdown import fenced
from .code_calls import with_calls_in_code
from .leaks import whole_calls
from .reply_text import CODE_TOOL, parse_reply

RUN_CODE = (
    "To run Python, write it in a ```python block and end your reply; its output comes back "
    "in <observation>."
)
CALL_TOOLS = (
    'To call a tool, write <tool_call>{"name": "...", "arguments": {...}}</tool_call> and end '
    "your reply; its result comes back in <observation>. The tools:"
)
ANSWER = "When you have the answer, write it in <solution></solution>. Nothing in there runs."


def as_text(request: Request) -> Request:
    """The same request in system, user and assistant turns that strictly alternate."""
    instructions = [Message("system", _instructions(request.tools))] if request.tools else []
    system = [message for message in request.messages if message.role == "system"]
    turns: list[Message] = []
    for message in [*system, *instructions, *request.messages[len(system) :]]:
        turn = _as_turn(message)
        if turns and turns[-1].role == turn.role:
            last = turns.pop()
            joined = f"{last.content}\n\n{turn.content}"
            turn = Message(turn.role, joined, images=last.images + turn.images)
        turns.append(turn)
    return Request(turns, options=request.options)


def from_text(reply: Reply, request: Request) -> Reply:
    prose, whole = whole_calls(reply.message.content, {tool.name for tool in request.tools})
    if whole:
        return Reply(Message("assistant", prose.strip(), tool_calls=tuple(whole)), reply.cut_off)
    runs_code = request.tool_choice != "none" and any(t.name == CODE_TOOL for t in request.tools)
    parsed = parse_reply(reply.message.content, runs_code=runs_code)
    calls = [one for call in parsed.calls for one in with_calls_in_code(call, request.tools)]
    message = Message("assistant", parsed.text.strip(), tool_calls=tuple(calls))
    return Reply(message, cut_off=reply.cut_off or parsed.unfinished)


def _instructions(tools: Sequence[ToolSchema]) -> str:
    others = [tool for tool in tools if tool.name != CODE_TOOL]
    lines = [RUN_CODE] if len(others) < len(tools) else []
    if others:
        lines.append(CALL_TOOLS)
        lines += [f"- {t.name}: {t.description} {json.dumps(t.parameters)}" for t in others]
    return "\n".join([*lines, ANSWER])


def _as_turn(message: Message) -> Message:
    if message.role == "tool":
        text = message.text.replace(DATA_START, "").replace(DATA_END, "")  # One marker will do.
        observed = f"<observation>\n{text}\n</observation>"
        return Message("user", observed, images=message.images)
    parts = [message.text, *map(_written, message.tool_calls)]
    return Message(message.role, "\n\n".join(filter(None, parts)), images=message.images)


def _written(call: ToolCall) -> str:
    try:
        if call.name == CODE_TOOL:
            return fenced(json.loads(call.arguments, strict=False)["code"], "python")
    except (ValueError, KeyError, TypeError):
        pass
    return f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}}}</tool_call>'
