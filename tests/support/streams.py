"""A scripted reply as the events that each provider would stream."""

import json

from .replies import pieces

THINKS_ALOUD = ("deepseek", "qwen", "kimi")
GOOGLE = ("gemini", "vertex")


def opaque(provider, serial):
    """Stands for a signature or encrypted reasoning, and tells who made it."""
    return f"opaque-{provider}-{serial}"


def chat_events(reply, provider, serial, tokens):
    deltas = [{"role": "assistant", "content": None}, *_reasoning(reply, provider, serial)]
    for piece in pieces(reply.text):
        parts = [{"type": "text", "text": piece}]
        deltas.append({"content": parts if provider == "mistral" else piece})
    for index, (name, arguments) in enumerate(reply.calls):
        parts = _call_parts(provider, serial, index, name, arguments)
        deltas += [{"tool_calls": [part]} for part in parts]
    events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    for choice in (event["choices"][0] for event in events):
        if reply.logprob is not None and choice["delta"].get("content"):
            choice["logprobs"] = {
                "content": [{"token": choice["delta"]["content"], "logprob": reply.logprob}]
            }
    reason = "tool_calls" if reply.calls and provider not in GOOGLE else "stop"
    reason = reply.finish or ("length" if reply.cut_off else reason)
    last = {"index": 0, "delta": None, "finish_reason": reason}
    events.append({"choices": [last]})

    prompt, cached, written = tokens
    usage = {"prompt_tokens": prompt, "completion_tokens": written}
    usage |= {"total_tokens": prompt + written, "prompt_tokens_details": {"cached_tokens": cached}}
    if provider in GOOGLE:
        running = {"prompt_tokens": prompt, "completion_tokens": 1, "total_tokens": prompt + 1}
        events = [event | {"usage": running} for event in events]
        usage["completion_tokens"] = 1
    if provider == "openrouter":
        usage["cost"] = 0.0125
        events.insert(1, ": OPENROUTER PROCESSING")
    if provider == "azure":
        events.insert(0, {"choices": [], "model": "", "prompt_filter_results": []})
    return [*events, {"choices": [], "usage": usage}, "data: [DONE]"]


def _reasoning(reply, provider, serial):
    if provider in THINKS_ALOUD:
        return [{"reasoning_content": p} for p in (reply.reasoning, opaque(provider, serial))]
    if provider == "openrouter":
        signature = f"{opaque(provider, serial)}-of-{len(reply.reasoning)}"
        fragments = [{"text": piece, "signature": ""} for piece in pieces(reply.reasoning)]
        details = [{"type": "reasoning.text", "index": 0, **f} for f in fragments]
        details.append({"type": "reasoning.text", "index": 0, "signature": signature})
        return [{"reasoning": d.get("text"), "reasoning_details": [d]} for d in details]
    thoughts = pieces(reply.reasoning)
    if provider == "mistral":
        parts = [{"type": "thinking", "thinking": [{"type": "text", "text": t}]} for t in thoughts]
        return [{"content": [part]} for part in parts]
    if provider == "ollama":
        thoughts.append(opaque(provider, serial))
    if provider == "vllm":
        return [{"reasoning": thought, "reasoning_content": thought} for thought in thoughts]
    return [{"reasoning": thought} for thought in thoughts]


def _call_parts(provider, serial, index, name, arguments):
    call_id = f"call_{provider}_{serial}_{index}"
    whole = {"name": name, "arguments": arguments}
    if provider in GOOGLE:
        signature = {"extra_content": {"google": {"thought_signature": opaque(provider, serial)}}}
        return [{"id": "", "type": "function", "function": whole}] + [signature] * (index == 0)
    if provider == "mistral":
        return [{"index": index, "id": f"m{serial:06}x{index % 10}", "function": whole}]
    if provider == "ollama":
        return [{"index": 0, "id": call_id, "function": whole}]
    if provider == "llamacpp" and _is_json(arguments):
        function = {"name": name, "arguments": json.loads(arguments)}
        return [{"index": index, "id": call_id, "function": function}]
    if provider == "kimi":
        call_id = f"functions.{name}:{index}"
    first, *rest = pieces(name, 3 if provider == "lmstudio" else 64)
    return [
        {"index": index, "id": call_id, "type": "function", "function": {"name": first}},
        *({"index": index, "function": {"name": piece}} for piece in rest),
        *({"index": index, "function": {"arguments": piece}} for piece in pieces(arguments)),
    ]


def _is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def responses_events(reply, provider, serial, tokens):
    events = [{"type": "response.created", "response": {"status": "in_progress"}}]

    def add(item, kind, text):
        events.append({"type": "response.output_item.added", "item": {"type": item["type"]}})
        events.extend({"type": f"response.{kind}.delta", "delta": p} for p in pieces(text))
        events.append({"type": "response.output_item.done", "item": item})

    thought = {"type": "reasoning", "id": f"rs_{serial}", "summary": [], "status": None}
    thought["encrypted_content"] = opaque(provider, serial)
    add(thought, "reasoning_summary_text", reply.reasoning)
    if reply.text:
        message = {"type": "message", "id": f"msg_{serial}", "role": "assistant"}
        message["phase"] = "commentary" if reply.calls else "final_answer"
        message["content"] = [{"type": "output_text", "text": reply.text}]
        add(message, "output_text", reply.text)
    for index, (name, arguments) in enumerate(reply.calls):
        item = {"type": "function_call", "id": f"fc_{serial}_{index}", "name": name}
        item |= {"call_id": f"call_{provider}_{serial}_{index}", "arguments": arguments}
        add(item, "function_call_arguments", arguments)

    prompt, cached, written = tokens
    usage = {"input_tokens": prompt, "output_tokens": written}
    usage["input_tokens_details"] = {"cached_tokens": cached}
    status = "incomplete" if reply.cut_off else "completed"
    return [*events, {"type": f"response.{status}", "response": {"status": status, "usage": usage}}]


def as_bytes(event):
    line = event if isinstance(event, str) else f"data: {json.dumps(event, ensure_ascii=False)}"
    return f"{line}\n\n".encode()
