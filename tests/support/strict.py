"""What each provider is reported to refuse. The rules know nothing of the client's code."""

import json
import re

from . import claude
from .replies import Raw, error
from .streams import GOOGLE, THINKS_ALOUD

PROVIDERS = (
    *("openai", "azure", "anthropic", "gemini", "deepseek", "qwen", "kimi"),
    *("mistral", "groq", "openrouter", "ollama", "vllm", "llamacpp", "lmstudio"),
    *("bedrock", "vertex"),
)
_CHAT_FIELDS = {"model", "messages", "stream", "tools", "tool_choice"}


def api_at(path):
    if path.endswith(("/v1/messages", ":streamRawPredict")):
        return "messages"
    return {"responses": "responses", "completions": "chat"}.get(
        path.partition("?")[0].rpartition("/")[2]
    )


def faults_of(provider, body, api="chat", headers=None):
    """Why `provider` would refuse this request. "" is a server with the common rules only."""
    if provider == "embedded":  # It takes sampling options, and a reply that has been begun.
        return
    text = json.dumps(body)
    for maker in set(re.findall(r"opaque-([a-z]*)-", text)) - {provider}:
        yield f"signed reasoning of {maker} can't be verified"
    if None in body.values():
        yield "null is not a value of any parameter"
    if api == "messages":
        yield from claude.faults_of(provider, body, headers)
        return
    unsupported = {"temperature", "stop", "n", "max_tokens", "max_completion_tokens"}
    if provider == "ollama":
        unsupported.remove("temperature")
    yield from (f"unsupported parameter: {field}" for field in unsupported & body.keys())
    if api == "responses":
        yield from _responses(body)
    else:
        yield from _chat(body["messages"])
        yield from _own_rules(provider, body, body["messages"])


def over_rate_limit(limit, requested):
    """OpenAI's reply to a request that alone has more tokens than a minute's allowance."""
    message = (
        f"Request too large for m in organization org-1 on tokens per min (TPM): Limit {limit}, "
        f"Requested {requested}. The input or output tokens must be reduced."
    )
    return error(429, message, "rate_limit_exceeded")


def policy_stops(code):
    """The forms in which OpenAI ends a request for good: before its stream, and within it."""
    details = {"code": code, "message": "This request was blocked."}
    failed = {"type": "response.failed", "response": {"error": details}}
    streams = [f"data: {json.dumps(e)}\n\n" for e in (failed, {"type": "error", **details})]
    return [error(403, details["message"], code), *(Raw(200, stream) for stream in streams)]


def refusal(provider, message, api="chat"):
    if api == "messages":
        return claude.refusal(message)
    if provider in GOOGLE:
        details = {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}
        return Raw(400, [{"error": details}])
    if provider == "mistral":
        return Raw(422, {"object": "error", "message": {"detail": [{"msg": message}]}})
    if provider == "openrouter":
        details = {"code": 400, "message": "Provider returned error", "metadata": {"raw": message}}
        return Raw(400, {"error": details})
    return error(500 if provider == "llamacpp" else 400, message, "invalid_request_error")


def _chat(messages):
    waiting, seen = [], set()
    for message in messages:
        role, calls = message["role"], message.get("tool_calls", ())
        if role == "tool":
            if message["tool_call_id"] not in waiting:
                yield "a tool message answers no call"
                return
            waiting.remove(message["tool_call_id"])
            if "image_url" in json.dumps(message["content"]):
                yield "only user messages may hold pictures"
        elif waiting:
            break
        if not message["content"] and not calls:
            yield "a message is empty"
        for call in calls:
            if not call["id"] or call["id"] in seen:
                yield "a call's id is empty or used twice"
            seen.add(call["id"])
            waiting.append(call["id"])
            yield from _arguments(call["function"]["arguments"])
    if waiting:
        yield f"these calls have no result: {waiting}"
    if messages[-1]["role"] not in ("user", "tool"):
        yield "the last message must be a user's or a tool's"
    if next(m["role"] for m in messages if m["role"] != "system") != "user":
        yield "the conversation must start with a user's message"


def _arguments(text):
    try:
        json.loads(text)
    except ValueError:
        yield "invalid tool call arguments"


def _own_rules(provider, body, messages):
    replies = [m for m in messages if m["role"] == "assistant"]
    calling = [m for m in replies if m.get("tool_calls")]
    ids = [call["id"] for m in calling for call in m["tool_calls"]]
    roles = " ".join(m["role"] for m in messages)
    if provider in ("openai", "azure") and "tools" in body:
        yield "Function tools with reasoning_effort are not supported here. Use /v1/responses."
    if provider == "anthropic" and not all(re.fullmatch(r"[\w-]+", i) for i in ids):
        yield "tool_use.id does not match its pattern"
    if provider in ("azure", "bedrock", "vertex") and "claude" in body.get("model", ""):
        yield "Claude is served only on the Messages API"
    if provider == "vertex" and body.get("model", "").startswith("gemini"):
        yield "Malformed publisher model; expected '<publisher>/<model>'"
    if provider in GOOGLE:
        yield from _gemini(body, messages)
    if provider in ("deepseek", "kimi") and body.get("tool_choice") == "required":
        yield "thinking mode can't be forced to call a tool"
    if provider == "deepseek" and "tools" in body and any(map(_lacks_reasoning, replies)):
        yield "reasoning_content must be passed back"
    if provider == "kimi" and not all(m.get("reasoning_content") for m in calling):
        yield "reasoning_content is missing in a tool call message"
    if provider in (*THINKS_ALOUD, "openrouter", "ollama"):
        own = [m for m in calling if f"call_{provider}_" in m["tool_calls"][0]["id"]]
        if provider == "openrouter":  # Reasoning that it has refused may be left out.
            own = own[-1:] if messages[-1]["role"] == "tool" else []
        if any(f"opaque-{provider}-" not in json.dumps(m) for m in own):
            yield "its own reasoning must come back unchanged"
    if provider == "openrouter":
        for detail in (d for m in replies for d in m.get("reasoning_details", ())):
            if not detail.get("signature", "").endswith(f"-of-{len(detail.get('text', ''))}"):
                yield "a fragment of reasoning came back alone"
    if provider == "ollama" and "temperature" not in body:  # Ollama says nothing, and uses 1.0.
        yield "the model's own sampling settings would be overridden"
    if provider in ("groq", "mistral"):
        for field in {f for m in replies for f in m} - {"role", "content", "tool_calls"}:
            yield f"the property {field} is unsupported"
    if provider == "mistral":
        yield from (f"extra_forbidden: {field}" for field in body.keys() - _CHAT_FIELDS)
        if not all(re.fullmatch(r"[a-zA-Z0-9]{9}", i) for i in ids):
            yield "a call's id must be nine letters or digits"
        if "tool user" in roles:
            yield "unexpected role 'user' after role 'tool'"
    if provider == "vllm" and " system" in roles:
        yield "the system message must be the first"


def _lacks_reasoning(message):
    return "reasoning_content" not in message


def _gemini(body, messages):
    yield from (f"Unknown name {f}" for f in body.keys() - _CHAT_FIELDS - {"stream_options"})
    for keyword in ("$schema", "$ref", "additionalProperties", "const"):
        if f'"{keyword}"' in json.dumps(body.get("tools")):
            yield f"Unknown name {keyword}"
    last_user = max(i for i, message in enumerate(messages) if message["role"] == "user")
    for message in messages[last_user:]:
        if message.get("tool_calls") and "thought_signature" not in str(message["tool_calls"][0]):
            yield "Function call is missing a thought_signature"


def _responses(body):
    if body.get("store") is not False:
        yield "this organisation allows no stored responses"
    waiting, items = [], body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning" and following.get("role", "assistant") != "assistant":
            yield "a reasoning item was given without its following item"
        if "id" in item and not item.get("encrypted_content"):
            yield f"the item {item['id']} was not found, because store is false"
        if kind == "function_call":
            waiting.append(item["call_id"])
            yield from _arguments(item["arguments"])
        elif kind == "function_call_output" and item["call_id"] in waiting:
            waiting.remove(item["call_id"])
        elif kind == "function_call_output":
            yield "an output answers no call"
    if waiting:
        yield f"no tool output was found for {waiting}"
