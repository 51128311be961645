"""Anthropic's Messages API: writing a request that its cache can serve, and reading the stream."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..agent.events import TextDelta
from ..agent.messages import Message, Opaque, ToolCall
from ..agent.model import Reply, Request, ToolSchema
from .faults import Fault, Kind, fault_from
from .wire import (
    Counts,
    Json,
    Reader,
    Target,
    image_type,
    valid_arguments,
    valid_id,
    valid_name,
    whole_characters,
)

#: The one version that every host takes for every model.
VERSION_HEADER = ("anthropic-version", "2023-06-01")
#: This API requires a limit. It includes the thinking.
MAX_REPLY_TOKENS = 32_000
SMALLEST_THINKING_BUDGET = 1024
#: These think unasked, and their signatures cover the history.
CLAUDE_5_OR_LATER = re.compile(r"claude-[a-z]+-[5-9]")

_NEEDS_BUDGET = re.compile(r"claude-(3|[a-z]+-4([-.][015]\b|-\d{8}|@|$))")
_THINKING_BLOCKS = ("thinking", "redacted_thinking")
#: The fields of a block that arrive in pieces.
_GROWING = ("text", "thinking", "signature", "partial_json")
_EMPTY = "(empty)"  # Blank text is refused.


def messages_body(request: Request, target: Target, *, max_tokens: int, thinking: bool) -> Json:
    options = dict(request.options or {})
    if "stop" in options:
        options["stop_sequences"] = options.pop("stop")
    body: Json = {"max_tokens": max_tokens, "messages": _turns(request.messages, target)}
    if system := _text_blocks(*(m.content for m in request.messages if m.role == "system")):
        body["system"] = system
        _mark(system)  # The tools come before it, and all runs share both.
    if request.tools:
        body["tools"] = [_tool(tool) for tool in request.tools]
        if request.tool_choice != "auto":
            body["tool_choice"] = {"type": "any" if request.tool_choice == "required" else "none"}
    if kind := _thinking(target.model, options.get("max_tokens", max_tokens), thinking):
        body["thinking"] = kind
    if version := target.provider.claude.version_in_body:
        body["anthropic_version"] = version
    return body | options


def _thinking(model: str, max_tokens: int, is_wanted: bool) -> Json | None:
    """Thinking that is paid for anyway is hidden, unless its summary is asked for."""
    if not (is_wanted or CLAUDE_5_OR_LATER.search(model)):
        return None
    if not _NEEDS_BUDGET.search(model):
        return {"type": "adaptive", "display": "summarized"}
    budget = max_tokens // 2
    if budget < SMALLEST_THINKING_BUDGET:
        return None
    return {"type": "enabled", "budget_tokens": budget}


def _tool(tool: ToolSchema) -> Json:
    # These are refused at the top of a schema, where some MCP servers put them.
    schema = {k: v for k, v in tool.parameters.items() if k not in ("anyOf", "oneOf", "allOf")}
    described = {"description": tool.description} if tool.description else {}
    return {"name": tool.name, **described, "input_schema": schema | {"type": "object"}}


def _turns(messages: Sequence[Message], target: Target) -> list[Json]:
    """A reply's results, and whatever the user says after them, make one turn."""
    spoken = [message for message in messages if message.role != "system"]
    marked = _cache_points(spoken)
    turns: list[Json] = []
    for position, message in enumerate(spoken):
        blocks = _blocks(message, target)
        if position in marked:
            _mark(blocks)
        role = "assistant" if message.role == "assistant" else "user"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _cache_points(messages: Sequence[Message]) -> set[int]:
    """The positions of the messages to mark. The system prompt has the fourth and last mark."""
    last = len(messages) - 1
    replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
    # The cache is searched only 20 blocks back from a mark, and a step with many calls has more.
    end_of_previous_request = replies[-1] - 1 if replies else -1
    points = {last, end_of_previous_request}
    # The next request may lack a closing reminder, such as `next_step_prompt`.
    if messages and messages[last].role == "user":
        points.add(last - 1)
    return {point for point in points if point >= 0 and messages[point].role != "assistant"}


def _mark(blocks: list[Json]) -> None:
    blocks[-1]["cache_control"] = {"type": "ephemeral"}


def _blocks(message: Message, target: Target) -> list[Json]:
    if message.role == "assistant":
        return _reply_blocks(message, target)
    content = [*_text_blocks(message.text), *map(_image_block, message.images)]
    content = content or _text_blocks(_EMPTY)
    if message.role != "tool":
        return content
    call_id = valid_id(message.tool_call_id)
    result: Json = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    if message.failed and not message.images:  # An error may hold only text.
        result["is_error"] = True
    return [result]


def _text_blocks(*texts: str) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts if text.strip()]


def _image_block(image: bytes) -> Json:
    data = base64.b64encode(image).decode()
    source = {"type": "base64", "media_type": image_type(image), "data": data}
    return {"type": "image", "source": source}


def _reply_blocks(message: Message, target: Target) -> list[Json]:
    calls = [
        {
            "type": "tool_use",
            "id": valid_id(call.id),
            "name": valid_name(call),
            "input": json.loads(valid_arguments(call)),
        }
        for call in message.tool_calls
    ]
    plain = [*_text_blocks(message.content), *calls]
    original = target.own_fields(message).get("blocks", ())
    text = "".join(block["text"] for block in original if block["type"] == "text")
    places = sum(block["type"] == "tool_use" for block in original)
    # Thinking goes back only in the very reply that it came in.
    if not plain or (text.strip(), places) != (message.content.strip(), len(calls)):
        return plain or _text_blocks(_EMPTY)
    blocks: list[Json] = []
    for block in original:
        if block["type"] == "text":
            blocks += _text_blocks(block["text"])
        else:
            blocks.append(calls.pop(0) if block["type"] == "tool_use" else block)
    while blocks[-1]["type"] in _THINKING_BLOCKS:  # Refused with nothing after it.
        blocks.pop()
    return blocks


@dataclass
class MessagesReader(Reader):
    _blocks: dict[int, Json] = field(default_factory=dict)
    _usage: Json = field(default_factory=dict)

    def read(self, event: Json) -> Iterator[TextDelta]:
        kind = event.get("type")
        if kind == "error" or event.get("error"):
            raise fault_from(None, event)
        if kind == "message_start":
            self._count(event["message"].get("usage"))
        elif kind == "content_block_start":
            yield from self._start(event["index"], event["content_block"])
        elif kind == "content_block_delta":
            yield from self._extend(self._blocks[event["index"]], event["delta"])
        elif kind == "message_delta":
            self._count(event.get("usage"))
            self._stop(event["delta"])

    def read_whole(self, body: Json) -> Iterator[TextDelta]:
        if body.get("error"):
            raise fault_from(None, body)
        self._count(body.get("usage"))
        for index, block in enumerate(body["content"]):
            yield from self._start(index, block)
        self._stop(body)
        self.complete = True

    def reply(self) -> Reply:
        blocks = self._blocks.values()
        calls = tuple(_call(block) for block in blocks if block["type"] == "tool_use")
        kept = [replayed for block in blocks if (replayed := _to_replay(block))]
        opaque = Opaque(self.target.origin, {"blocks": kept})
        message = Message("assistant", self.content, tool_calls=calls, opaque=opaque)
        return Reply(message, self.cut_off)

    def _start(self, index: int, block: Json) -> Iterator[TextDelta]:
        self._blocks[index] = {k: v for k, v in block.items() if k not in _GROWING}
        yield from self._extend(self._blocks[index], block)

    def _extend(self, block: Json, delta: Json) -> Iterator[TextDelta]:
        for name in _GROWING:
            block[name] = block.get(name, "") + (delta.get(name) or "")
        if delta.get("thinking"):
            yield TextDelta(text=delta["thinking"], reasoning=True)
        if delta.get("text"):
            yield from self._write(delta["text"])

    def _stop(self, ending: Json) -> None:
        reason = ending.get("stop_reason")
        if reason == "refusal":
            raise Fault(Kind.FILTERED, (ending.get("stop_details") or {}).get("explanation") or "")
        self.complete |= bool(reason)
        self.cut_off |= reason in ("max_tokens", "model_context_window_exceeded", "pause_turn")

    def _count(self, usage: Json | None) -> None:
        """The numbers are running totals, and the later events may leave some out."""
        if not usage:
            return
        self._usage |= {name: value for name, value in usage.items() if value is not None}
        read = int(self._usage.get("cache_read_input_tokens", 0))
        written = int(self._usage.get("cache_creation_input_tokens", 0))
        cost = self._usage.get("cost")
        self.counts = Counts(
            # Here `input_tokens` are only those that the cache had no part in.
            input=int(self._usage.get("input_tokens", 0)) + read + written,
            output=int(self._usage.get("output_tokens", 0)),
            cached=read,
            cache_written=written,
            cost=cost if isinstance(cost, int | float) else None,
        )


def _call(block: Json) -> ToolCall:
    arguments = block["partial_json"] or json.dumps(block.get("input") or {})
    return ToolCall(block.get("id") or "", block["name"] or "unnamed", whole_characters(arguments))


def _to_replay(block: Json) -> Json | None:
    kind = block["type"]
    if kind == "thinking" and block["signature"]:
        return {"type": kind, "thinking": block["thinking"], "signature": block["signature"]}
    if kind == "redacted_thinking":
        return {"type": kind, "data": block["data"]}
    if kind == "text":
        return {"type": kind, "text": whole_characters(block["text"])}
    return {"type": kind} if kind == "tool_use" else None
