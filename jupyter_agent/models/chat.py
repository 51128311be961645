"""The Chat Completions API: writing a request, and reading every form of its stream."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..agent.events import TextDelta
from ..agent.messages import Message, Opaque, ToolCall
from ..agent.model import Reply, Request
from .faults import Fault, Kind, fault_from
from .wire import (
    Counts,
    Json,
    Reader,
    Target,
    accepted_schema,
    image_url,
    valid_arguments,
    valid_id,
    valid_name,
    whole_characters,
)

# Gemini adds its own reason, as in "content_filter: RECITATION", or gives that alone.
_FILTERED = re.compile(
    r"(?i)content_filter|refusal|(image_)?safety|recitation|blocklist|prohibited|spii|language"
    r"|guardrail|sensitive"
)
_CUT_OFF = ("length", "model_length", "max_tokens", "abort", "repetition", "other")
_BAD_CALL = re.compile(r"(?i)function_call_filter|malformed_function_call|unexpected_tool_call")


def chat_body(request: Request, target: Target) -> Json:
    """Sends as few parameters as possible: each of the others is refused by some provider."""
    provider = target.provider
    messages = _messages(request.messages, target)
    if target.model.startswith(provider.marks_cache_for):
        _mark_cache(messages)
    body: Json = {"messages": messages, "stream_options": {"include_usage": True}}
    if request.tools:
        body["tools"] = [
            {
                "type": "function",
                "function": {
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": accepted_schema(tool.parameters, provider.refuses_in_schemas),
                },
            }
            for tool in request.tools
        ]
        if request.tool_choice != "auto":
            body["tool_choice"] = request.tool_choice
    return body | (request.options or {})


def _messages(messages: Sequence[Message], target: Target) -> list[Json]:
    # Mistral's rules come with its models, whoever hosts them.
    strict = target.provider.strict_history or "stral" in target.model.lower()
    entries: list[Json] = []
    for message in _images_after_results(messages):
        if strict and message.role == "user" and entries and entries[-1]["role"] == "tool":
            entries.append({"role": "assistant", "content": "Noted."})
        entry = {"role": message.role, "content": _content(message)}
        if message.role == "assistant":
            entry |= _assistant_fields(message, target, strict)
        elif message.role == "tool":
            entry["tool_call_id"] = valid_id(message.tool_call_id, strict)
        entries.append(entry)
    return entries


def _images_after_results(messages: Sequence[Message]) -> list[Message]:
    """A tool message can't hold an image, and nothing may come between a reply's results."""
    moved: list[Message] = []
    waiting: tuple[bytes, ...] = ()
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        moved.append(message)
        if message.role == "tool":
            waiting += message.images
            if waiting and (following is None or following.role != "tool"):
                moved.append(Message("user", "The images from these results:", images=waiting))
                waiting = ()
    return moved


def _content(message: Message) -> Any:
    if message.role == "user" and message.images:
        images = [{"type": "image_url", "image_url": {"url": image_url(i)}} for i in message.images]
        return [{"type": "text", "text": message.text}, *images]
    return message.text or (None if message.tool_calls else " ")


def _assistant_fields(message: Message, target: Target, strict: bool) -> Json:
    provider, own = target.provider, target.own_fields(message)
    fields: Json = dict(provider.fills) | {
        name: own[name] for name in provider.echoes if name in own
    }
    extras = list(own.get("call_extras", ()))
    if provider.foreign_signature and not any(extras):
        extras = [{"google": {"thought_signature": provider.foreign_signature}}]
    calls = [
        {
            "id": valid_id(call.id, strict),
            "type": "function",
            "function": {"name": valid_name(call), "arguments": valid_arguments(call)},
        }
        for call in message.tool_calls
    ]
    for call, extra in zip(calls, extras, strict=False):
        if extra:
            call["extra_content"] = extra
    return fields | ({"tool_calls": calls} if calls else {})


def _mark_cache(messages: list[Json]) -> None:
    """The end of the system prompt, which runs share, and the end of this request."""
    for entry in (messages[0], messages[-1]):
        if isinstance(entry["content"], str):
            entry["content"] = [{"type": "text", "text": entry["content"]}]
        entry["content"][-1]["cache_control"] = {"type": "ephemeral"}


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: str = ""
    extra: Json | None = None


@dataclass
class ChatReader(Reader):
    _calls: list[_Call] = field(default_factory=list)
    _fields: Json = field(default_factory=dict)
    #: A signature in a chunk of its own. It belongs to the first call.
    _lone_extra: Json | None = None
    _logprobs: list[float] = field(default_factory=list)

    def read(self, event: Json) -> Iterator[TextDelta]:
        if event.get("error") or event.get("object") == "error":
            raise fault_from(None, event)
        if usage := event.get("usage") or (event.get("x_groq") or {}).get("usage"):
            self.counts = _counts(usage)  # Where it repeats, it is a running total.
        for choice in (event.get("choices") or [])[:1]:
            yield from self._read_delta(choice.get("delta") or {})
            tokens = (choice.get("logprobs") or {}).get("content") or ()
            self._logprobs += [float(token["logprob"] or 0) for token in tokens]
            reason = choice.get("finish_reason") or ""
            if _FILTERED.match(reason):
                raise Fault(Kind.FILTERED, re.sub(r"^content_filter\w*:? *", "", reason))
            if _BAD_CALL.match(reason):
                raise Fault(Kind.BAD_CALL, reason)
            if reason in ("error", "insufficient_system_resource") or choice.get("error"):
                raise fault_from(None, {"error": choice.get("error") or f"it ended with {reason}"})
            self.complete |= bool(reason)
            self.cut_off |= reason.lower() in _CUT_OFF

    def read_whole(self, body: Json) -> Iterator[TextDelta]:
        for choice in body.get("choices") or ():
            choice["delta"] = message = choice.get("message") or {}
            for index, call in enumerate(message.get("tool_calls") or ()):
                call["index"] = index
            self.complete = True
        yield from self.read(body)

    def read_done(self) -> None:
        # Some servers never give a reason for finishing, and some send [DONE] after a failure.
        self.complete |= all(_is_whole(call.arguments) for call in self._calls)

    def reply(self) -> Reply:
        calls = [call for call in self._calls if call.name or call.arguments]
        if calls and not calls[0].extra:
            calls[0].extra = self._lone_extra
        fields = self._fields | {"call_extras": [call.extra for call in calls]}
        message = Message(
            "assistant",
            self.content,
            tool_calls=tuple(
                ToolCall(call.id, call.name or "unnamed", whole_characters(call.arguments))
                for call in calls
            ),
            opaque=Opaque(self.target.origin, fields),
        )
        return Reply(message, self.cut_off, tuple(self._logprobs))

    def _read_delta(self, delta: Json) -> Iterator[TextDelta]:
        # Some servers send the same reasoning under both names.
        if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
            yield TextDelta(text=reasoning, reasoning=True)
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name) and name in self.target.provider.echoes:
                self._fields[name] = self._fields.get(name, "") + delta[name]
        for fragment in delta.get("reasoning_details") or ():
            _add_detail(self._fields.setdefault("reasoning_details", []), fragment)
        content = delta.get("content") or delta.get("refusal") or ""
        for part in content if isinstance(content, list) else [{"text": content}]:
            if thinking := part.get("thinking"):
                yield TextDelta(text=_text_of(thinking), reasoning=True)
            elif part.get("text"):
                yield from self._write(part["text"])
        for part in delta.get("tool_calls") or ():
            self._read_call(part)

    def _read_call(self, part: Json) -> None:
        function = part.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments")
        arguments = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        call_id, extra = part.get("id") or "", part.get("extra_content")
        if not (name or arguments or call_id):
            self._lone_extra = extra or self._lone_extra
            return
        call = self._call_for(part.get("index"), call_id, name, arguments)
        if call_id and (call_id, arguments) == (call.id, call.arguments) and _is_whole(arguments):
            return  # The whole call once more.
        call.id = call.id or call_id
        if name != call.name:  # A name comes in pieces, or whole in every chunk.
            call.name += name
        call.arguments += arguments
        call.extra = extra or call.extra

    def _call_for(self, index: int | None, call_id: str, name: str, arguments: str) -> _Call:
        """Indexes may be missing or all 0, and ids empty, so a new call shows in several ways."""
        for call in reversed(self._calls):
            if index not in (None, call.index):
                continue
            if call_id and call.id and call_id != call.id:
                # A new id with no name is a server that numbers every chunk.
                if name or any(call_id == other.id for other in self._calls):
                    continue
            elif name and _is_whole(call.arguments):
                repeats = call_id and arguments == call.arguments
                if not repeats and (arguments.strip() or index is None):
                    break
            return call
        self._calls.append(_Call(index))
        return self._calls[-1]


def _add_detail(details: list[Json], fragment: Json) -> None:
    """OpenRouter streams a block of reasoning in fragments, but its signature is for the whole."""
    same_index = (d for d in reversed(details) if d.get("index") == fragment.get("index"))
    block = next(same_index, None)
    # Several blocks may share an index. An encrypted one comes whole, and a signature comes last.
    is_open = block and not (block.get("data") or block.get("signature"))
    if not (block and is_open and block.get("type") == fragment.get("type")):
        details.append(dict(fragment))
        return
    for name, value in fragment.items():
        if name in ("text", "summary"):
            block[name] = (block.get(name) or "") + (value or "")
        elif value:
            block[name] = value


def _is_whole(arguments: str) -> bool:
    try:
        json.loads(arguments, strict=False)
    except ValueError:
        return False
    return True


def _text_of(thinking: Any) -> str:
    return thinking if isinstance(thinking, str) else "".join(p.get("text", "") for p in thinking)


def _counts(usage: Json) -> Counts:
    details = usage.get("prompt_tokens_details") or {}
    prompt = int(usage.get("prompt_tokens") or 0)
    return Counts(
        input=prompt,
        # Gemini counts its thinking in the total alone.
        output=max(
            int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt
        ),
        cached=int(
            details.get("cached_tokens")
            or usage.get("prompt_cache_hit_tokens")
            or usage.get("cached_tokens")
            or 0
        ),
        cache_written=int(details.get("cache_write_tokens") or 0),
        cost=usage["cost"] if isinstance(usage.get("cost"), int | float) else None,
    )
