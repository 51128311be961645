"""Writing a Chat Completions request."""

import hashlib
from collections.abc import Sequence
from typing import Any

from ..agent.messages import Message
from ..agent.model import Request
from .wire import Json, Target, accepted_schema, image_url, valid_arguments, valid_name


def chat_body(request: Request, target: Target) -> Json:
    """As few parameters as will do: some provider refuses each of the others."""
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
        if request.tool_choice not in ("auto", *provider.refuses):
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
            entry["tool_call_id"] = _call_id(message.tool_call_id, strict)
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
            "id": _call_id(call.id, strict),
            "type": "function",
            "function": {"name": valid_name(call), "arguments": valid_arguments(call)},
        }
        for call in message.tool_calls
    ]
    for call, extra in zip(calls, extras, strict=False):
        call.update({"extra_content": extra} if extra else {})
    return fields | ({"tool_calls": calls} if calls else {})


def _call_id(call_id: str, strict: bool) -> str:
    """An id that this provider takes, whichever made it."""
    plain = call_id.isascii() and call_id.replace("_", "").replace("-", "").isalnum()
    fits = len(call_id) == 9 and call_id.isalnum() if strict else len(call_id) <= 40
    return call_id if plain and fits else hashlib.sha256(call_id.encode()).hexdigest()[:9]


def _mark_cache(messages: list[Json]) -> None:
    """The end of the system prompt, which runs share, and the end of this request."""
    for entry in (messages[0], messages[-1]):
        if isinstance(entry["content"], str):
            entry["content"] = [{"type": "text", "text": entry["content"]}]
        entry["content"][-1]["cache_control"] = {"type": "ephemeral"}
