"""Tool calls that a server failed to parse, and left in the reply's text."""

import ast
import json
import re
from collections.abc import Container
from dataclasses import replace

from ..agent.messages import Opaque, ToolCall
from ..agent.model import Reply
from ..syntax import UNPARSABLE
from .reply_text import json_call, parse_reply

_OTHER_TAGS = {"[TOOL_REQUEST]": "<tool_call>", "[END_TOOL_REQUEST]": "</tool_call>"}
_BARE_FUNCTION = re.compile(r"(?s)(?<!`)<function=[\w-]+>.*?</function>")
_NAME_AND_ARGS = re.compile(r"(?s)\[TOOL_CALLS\]\s*([\w-]+)\[ARGS\](.*?)(?=\[TOOL_CALLS\]|\Z)")
_JSON_LINE = re.compile(r"""(?m)^\[?\{\s*["']name["']""")


def recover_calls(reply: Reply, tool_names: Container[str]) -> Reply:
    """Code in a fence stays an example: this model has another way to run it."""
    text = reply.message.content
    if reply.message.tool_calls:
        return reply
    prose, calls = whole_calls(text, tool_names)
    unfinished = False
    if not calls:
        for other, tag in _OTHER_TAGS.items():
            text = text.replace(other, tag)
        if "<tool_call>" not in text:
            text = _BARE_FUNCTION.sub(r"<tool_call>\g<0></tool_call>", text)
        parsed = parse_reply(text, runs_code=False)
        prose, calls, unfinished = parsed.text, parsed.calls, parsed.unfinished
    if not calls:
        return reply
    message = replace(
        reply.message, content=prose.strip(), tool_calls=tuple(calls), opaque=Opaque()
    )
    return Reply(message, cut_off=reply.cut_off or unfinished)


def whole_calls(text: str, tool_names: Container[str]) -> tuple[str, list[ToolCall]]:
    """A reply that is, or ends in, nothing but JSON or a Python dict that names our tools."""
    if named := _NAME_AND_ARGS.findall(text):
        return text.partition("[TOOL_CALLS]")[0], [ToolCall("", *call) for call in named]
    prose, _, rest = text.rpartition("[TOOL_CALLS]")
    # After words, JSON in a fence is an example.
    if not prose and "```" not in rest and (start := _JSON_LINE.search(rest)):
        prose, rest = rest[: start.start()], rest[start.start() :]
    rest = re.sub(r"\A\s*(<\|python_tag\|>|```(json|python)?)|```\s*\Z", "", rest)
    try:
        found = json.loads(rest, strict=False)
    except ValueError:
        try:
            found = ast.literal_eval(rest.strip())
        except (*UNPARSABLE, TypeError):
            return "", []
    entries = found if isinstance(found, list) else [found]
    calls = [
        json_call(json.dumps(entry, default=str))
        for entry in entries
        if isinstance(entry, dict) and entry.keys() & {"arguments", "parameters"}
    ]
    known = len(calls) == len(entries) and all(call.name in tool_names for call in calls)
    return (prose, calls) if known else ("", [])
