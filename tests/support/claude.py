"""Anthropic's Messages API as documented: what it refuses, its signatures and its cache."""

import hashlib
import json
import re

from .replies import Raw, pieces

MAX_MARKS = 4
LOOKBACK_BLOCKS = 20
SMALLEST_CACHED_TOKENS = 1024
STALE = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
_FIELDS = {
    "model",
    "messages",
    "max_tokens",
    "stream",
    "system",
    "tools",
    "tool_choice",
    "thinking",
}
_THINKING = ("thinking", "redacted_thinking")


def refusal(message, status=400, kind="invalid_request_error"):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message}})


def faults_of(provider, body, headers):
    if provider == "vertex":
        if "model" in body or body.get("anthropic_version") != "vertex-2023-10-16":
            yield "the model belongs in the path, and anthropic_version in the body"
        body = {name: value for name, value in body.items() if name != "anthropic_version"}
    elif not headers.get("anthropic-version"):
        yield "anthropic-version: header is required"
    if headers.get("authorization") and headers.get("x-api-key"):
        yield "only one of authorization and x-api-key may be sent"
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - _FIELDS)
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    yield from _settings(body)
    for tool in body.get("tools", ()):
        schema = tool["input_schema"]
        if schema.get("type") != "object" or {"anyOf", "oneOf", "allOf"} & schema.keys():
            yield "input_schema must be an object, with no oneOf, allOf or anyOf at the top level"
    if sum("cache_control" in block for _, block in _prompt(body)) > MAX_MARKS:
        yield f"A maximum of {MAX_MARKS} blocks with cache_control may be provided."
    yield from _turns(body["messages"])
    for block in body.get("system", ()):
        yield from _block(block)
    yield from _signatures(provider, body)


def _settings(body):
    model, thinking = body.get("model", ""), body.get("thinking", {})
    is_new = "-5-5" in model
    if is_new and body.get("tool_choice") == {"type": "any"}:
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    if thinking.get("type") == "adaptive" and "-4-5" in model:
        yield "adaptive thinking is not supported on this model"
    if thinking.get("type") == "enabled":
        if is_new or not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
            yield "thinking.budget_tokens is not valid for this model or this max_tokens"
        if body.get("tool_choice") == {"type": "any"}:
            yield "Thinking may not be enabled when tool_choice forces tool use."


def _turns(turns):
    if turns[0]["role"] != "user" or turns[-1]["role"] != "user":
        yield "the conversation must start and end with a user message"
    waiting, seen = [], set()
    for turn in turns:
        blocks = turn["content"]
        if turn["role"] not in ("user", "assistant") or not blocks:
            yield "a message is empty, or has an unexpected role"
            return
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        first = [block.get("tool_use_id", "") for block in blocks[: len(waiting)]]
        if not sorted(results) == sorted(first) == sorted(waiting):
            yield "each tool_use needs its tool_result at the start of the next message"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen & set(waiting) or len(set(waiting)) < len(waiting):
            yield "tool_use ids must be unique"
        seen.update(waiting)
        if blocks[-1]["type"] in _THINKING:
            yield "The final block in an assistant message cannot be `thinking`."
        for block in blocks:
            yield from _block(block)


def _block(block):
    kind = block["type"]
    if kind == "text" and not block["text"].strip():
        yield "text content blocks must contain non-whitespace text"
    elif kind in _THINKING and "cache_control" in block:
        yield "thinking.cache_control: Extra inputs are not permitted"
    elif kind == "image":
        is_jpeg = block["source"]["data"].startswith("/9")
        if block["source"]["media_type"] != ("image/jpeg" if is_jpeg else "image/png"):
            yield "the media type does not match the data"
    elif kind == "tool_use":
        if not re.fullmatch(r"[\w-]+", block["id"]) or not isinstance(block["input"], dict):
            yield "tool_use needs an id that matches its pattern, and a dictionary as its input"
    elif kind == "tool_result":
        if block.get("is_error") and {part["type"] for part in block["content"]} != {"text"}:
            yield "all content must be type `text` if `is_error` is true"
        for part in block["content"]:
            yield from _block(part)
    elif kind not in ("text", *_THINKING):
        yield f"the block type {kind} is unknown"


def _prompt(body):
    """Each block with its place, in the order in which the model reads them."""
    blocks = [("tools", tool) for tool in body.get("tools", ())]
    blocks += [("system", block) for block in body.get("system", ())]
    return blocks + [(turn["role"], b) for turn in body["messages"] for b in turn["content"]]


def _unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def _digests(blocks):
    """Of the prompt up to and with each block."""
    running = hashlib.sha256()
    for place, block in blocks:
        running.update(json.dumps([place, _unmarked(block)]).encode())
        yield running.hexdigest()[:12]


def signature(provider, body, thought):
    """It covers the thinking and everything before it."""
    *_, digest = _digests([*_prompt(body), ("thought", {"text": thought})])
    return f"opaque-{provider}-{digest}"


def _signatures(provider, body):
    for number, turn in enumerate(body["messages"]):
        for block in (block for block in turn["content"] if block["type"] == "thinking"):
            before = body | {"messages": body["messages"][:number]}
            if block.get("signature") != signature(provider, before, block["thinking"]):
                yield f"messages.{number}.content.0: {STALE}"


class Cache:
    """Entries are written only at marks, and looked for only a little way back from marks."""

    def __init__(self, tokens_in):
        self._tokens_in, self._entries = tokens_in, set()

    def use(self, body):
        """The prompt's tokens: all of them, those read from the cache, and those written to it."""
        blocks = _prompt(body)
        # Another model has its own cache, and these settings invalidate that of the messages.
        settings = json.dumps([body.get("tool_choice"), body.get("thinking")])
        keys, sizes, total = [], [], 0
        for (place, block), digest in zip(blocks, _digests(blocks), strict=True):
            in_messages = place not in ("tools", "system")
            keys.append((body.get("model"), digest, settings if in_messages else ""))
            total += self._tokens_in(_unmarked(block))
            sizes.append(total)
        marks = [i for i, (_, block) in enumerate(blocks) if "cache_control" in block]
        marks = [mark for mark in marks if sizes[mark] >= SMALLEST_CACHED_TOKENS]
        searched = {i for m in marks for i in range(max(m - LOOKBACK_BLOCKS + 1, 0), m + 1)}
        read = max((sizes[i] for i in searched if keys[i] in self._entries), default=0)
        self._entries.update(keys[mark] for mark in marks)
        return total, read, (sizes[marks[-1]] - read if marks else 0)


def events(reply, provider, serial, tokens, body, cache_written=0):
    prompt, cached, written = tokens
    usage = {"input_tokens": prompt - cached - cache_written, "output_tokens": 1}
    usage |= {"cache_read_input_tokens": cached, "cache_creation_input_tokens": cache_written}
    stream = [{"type": "message_start", "message": {"content": [], "usage": usage}}]
    stream.append({"type": "ping"})

    def add(block, *deltas):
        index = sum(event["type"] == "content_block_stop" for event in stream)
        stream.append({"type": "content_block_start", "index": index, "content_block": block})
        stream.extend({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        stream.append({"type": "content_block_stop", "index": index})

    add(
        {"type": "thinking", "thinking": "", "signature": ""},
        *({"type": "thinking_delta", "thinking": piece} for piece in pieces(reply.reasoning)),
        {"type": "signature_delta", "signature": signature(provider, body, reply.reasoning)},
    )
    if reply.text:
        deltas = ({"type": "text_delta", "text": piece} for piece in pieces(reply.text))
        add({"type": "text", "text": ""}, *deltas)
    for index, (name, arguments) in enumerate(reply.calls):
        parts = [""] if arguments == "{}" else ["", *pieces(arguments)]
        deltas = ({"type": "input_json_delta", "partial_json": part} for part in parts)
        call_id = f"toolu_{provider}_{serial}_{index}"
        add({"type": "tool_use", "id": call_id, "name": name, "input": {}}, *deltas)
    reason = "max_tokens" if reply.cut_off else "tool_use" if reply.calls else "end_turn"
    ending = {"type": "message_delta", "delta": {"stop_reason": reply.finish or reason}}
    ending["usage"] = {"input_tokens": None, "output_tokens": written}
    stream += [ending, {"type": "message_stop"}]
    return [f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=False)}" for e in stream]
