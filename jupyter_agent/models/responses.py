"""The Responses API, with nothing stored on the provider's side."""

from collections.abc import Iterator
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
    image_url,
    valid_arguments,
    valid_name,
    whole_characters,
)

_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")


def responses_body(request: Request, target: Target) -> Json:
    body: Json = {
        "input": [item for message in request.messages for item in _items(message, target)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if request.tools:
        # Strict, the default here, would make every optional argument required.
        body["tools"] = [{"type": "function", **vars(t), "strict": False} for t in request.tools]
        if request.tool_choice != "auto":
            body["tool_choice"] = request.tool_choice
    return body | (request.options or {})


def _items(message: Message, target: Target) -> list[Json]:
    if message.role == "tool":
        output = _content(message)
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": output}]
    if message.role != "assistant":
        return [{"role": message.role, "content": _content(message)}]
    calls = [
        {
            "type": "function_call",
            "call_id": c.id,
            "name": valid_name(c),
            "arguments": valid_arguments(c),
        }
        for c in message.tool_calls
    ]
    plain = [{"role": "assistant", "content": message.content}] if message.content else []
    items = []
    # In the model's own order. Only reasoning keeps its id: any other is looked up, and not found.
    for item in target.own_fields(message).get("items") or plain:
        if item.get("type") != "function_call":
            items.append(item)
        elif calls:
            items.append(calls.pop(0))
    items += calls
    while items and items[-1].get("type") == "reasoning":  # Refused with nothing after it.
        items.pop()
    return items


def _content(message: Message) -> Any:
    if not message.images:
        return message.text
    images = [{"type": "input_image", "image_url": image_url(image)} for image in message.images]
    return [{"type": "input_text", "text": message.text}, *images]


@dataclass
class ResponsesReader(Reader):
    _items: list[Json] = field(default_factory=list)

    def read(self, event: Json) -> Iterator[TextDelta]:
        kind = event.get("type", "")
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            yield from self._write(event["delta"])
        elif kind in _REASONING:
            yield TextDelta(text=event["delta"], reasoning=True)
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            yield from self.read_whole({"status": kind.partition(".")[2]} | event["response"])
        elif kind == "error" or event.get("error"):
            raise fault_from(None, event)

    def read_whole(self, body: Json) -> Iterator[TextDelta]:
        if usage := body.get("usage"):
            details = usage.get("input_tokens_details") or {}
            self.counts = Counts(
                input=int(usage.get("input_tokens") or 0),
                output=int(usage.get("output_tokens") or 0),
                cached=int(details.get("cached_tokens") or 0),
                cache_written=int(details.get("cache_write_tokens") or 0),
                cost=usage["cost"] if isinstance(usage.get("cost"), int | float) else None,
            )
        if body.get("error") or body.get("status") == "failed":
            raise fault_from(None, body)
        if (body.get("incomplete_details") or {}).get("reason") == "content_filter":
            raise Fault(Kind.FILTERED, "")
        self._items = self._items or body.get("output") or []
        if not self.text:
            yield from self._write("\n\n".join(filter(None, map(_text, self._items))))
        self.complete = "status" in body or "output" in body
        self.cut_off = body.get("status") == "incomplete"

    def reply(self) -> Reply:
        calls = tuple(
            ToolCall(item.get("call_id", ""), item["name"], whole_characters(item["arguments"]))
            for item in self._items
            if item["type"] == "function_call"
        )
        # A model may say what it is about to do, and then answer, in one reply.
        final = [_text(item) for item in self._items if item.get("phase") == "final_answer"]
        content = whole_characters("\n\n".join(final)) if final and not calls else self.content
        kept = [replayed for item in self._items if (replayed := _to_replay(item))]
        opaque = Opaque(self.target.origin, {"items": kept})
        return Reply(Message("assistant", content, tool_calls=calls, opaque=opaque), self.cut_off)


def _text(item: Json) -> str:
    parts = item.get("content") or () if item["type"] == "message" else ()
    return "".join(part.get("text") or part.get("refusal") or "" for part in parts)


def _to_replay(item: Json) -> Json | None:
    if item["type"] == "reasoning" and item.get("encrypted_content"):
        return {"summary": []} | {k: v for k, v in item.items() if k != "status" and v is not None}
    if item["type"] == "message" and _text(item):
        phase = {"phase": item["phase"]} if item.get("phase") else {}
        return {"role": "assistant", "content": _text(item), **phase}
    return {"type": "function_call"} if item["type"] == "function_call" else None
