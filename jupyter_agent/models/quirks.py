"""What an endpoint turns out to refuse, and how later requests avoid that."""

import hashlib
import json
import re
from dataclasses import dataclass, field, replace
from functools import reduce

from ..agent.messages import Message, Opaque
from ..agent.model import Request
from .anthropic import CLAUDE_5_OR_LATER, MAX_REPLY_TOKENS
from .faults import Fault, Kind
from .wire import Json, Target

#: Every model allows a reply of this many tokens.
SAFE_REPLY_TOKENS = 4000

_NO_TOOLS = re.compile(
    r"(?i)(not|n't|no endpoints found that) supports? (tool|function)|enable-auto-tool-choice"
    r"|(tool|function)[\w'\"`\\ ]{0,25} (not|n't) (supported|allowed|enabled|available)"
    r"|requires --jinja|(unrecognized|unknown|unsupported)[\w ]{0,30}:? ?[\\'\"`]*tools"
)
_NO_IMAGES = re.compile(r"(?i)image|multi-?modal|\bvision|content.{0,40}must be a string")
_WINDOW = re.compile(
    r"(?i)(?:context (?:length|size|window)|tokens allowed|token limit|n_ctx\\?\")"
    r"(?: is| of only| of|:)? ?\(?([\d,]{3,})|> ([\d,]{3,}) maximum"
)
_RATE_LIMIT = re.compile(r"Limit (\d{3,})")
_STALE_REASONING = re.compile(
    r"(?i)signature.{0,20}thinking|thinking.{0,20}signature|thinking.{0,60}cannot be modified"
    r"|bound to a different conversation|invalid_encrypted_content"
    r"|(corrupted|invalid) thought.signature|thought.signature is not valid"
)
_WANTS_X_API_KEY = re.compile(r"(?i)x-api-key.{0,30}(required|missing)|missing.{0,30}x-api-key")
# Azure's words for a model that it serves only on Chat Completions.
_NO_RESPONSES = re.compile(r"not supported by Responses API")
_NO_MODEL = re.compile(r"(?i)model|deployment")
#: How a refusal names each field. Before another word, "include" is mostly the verb.
_OPTIONAL_FIELDS = {
    "stream_options": r"\bstream_options\b",
    "include": r"\binclude\b(?! (?!(is|not|parameter|field)\b))",
    "tool_choice": r"\btool_choice\b",
    "temperature": r"\btemperature\b",
    "logprobs": r"logprobs\b",
    "chat_template_kwargs": r"\bchat_template_kwargs\b",
    "reasoning_effort": r"\breasoning\b",
    "thinking": r"(?i)\bthinking\b",
}


@dataclass
class Quirks:
    """What one model at one address turned out to need. It is kept while the kernel lives."""

    api: str = ""
    text_only: bool = False
    no_images: bool = False
    refused_fields: set[str] = field(default_factory=set)
    context_window: int | None = None
    #: For the Messages API: the limit on a reply, and the key's header if that isn't the usual one.
    reply_tokens: int = MAX_REPLY_TOKENS
    key_header: str = ""
    #: Digests of signed reasoning that was refused.
    stale_reasoning: set[str] = field(default_factory=set)
    #: Whether reasoning is refused once the history before it has been edited.
    signs_history: bool = False
    #: The model's size. 0 if the server doesn't report it, and None until it has been asked.
    parameters: float | None = None

    def applied_to(self, request: Request) -> Request:
        if self.no_images:
            request = replace(request, messages=[_without_images(m) for m in request.messages])
        if self.stale_reasoning:
            messages = [
                replace(m, opaque=Opaque()) if _digest(m) in self.stale_reasoning else m
                for m in request.messages
            ]
            request = replace(request, messages=messages)
        return _without_outdated_reasoning(request) if self.signs_history else request

    def adapt(self, fault: Fault, sent: Request, body: Json, may_change: set[str]) -> str | None:
        """Learn from a refusal. `may_change` names the settings that the user left at "auto".

        Returns what to tell the user, which may be "", or None if nothing was learnt.
        """
        report = fault.report
        if fault.kind is Kind.OVERFLOW and (size := _WINDOW.search(report)):
            self.context_window = int((size[1] or size[2]).replace(",", ""))
        if fault.kind is Kind.OVER_RATE_LIMIT and (size := _RATE_LIMIT.search(report)):
            self.context_window = int(size[1])
        if fault.kind not in (Kind.REFUSED, Kind.NOT_FOUND, Kind.SERVER):
            return None
        if _STALE_REASONING.search(report):
            return "" if self._drop_reasoning(sent) else None
        if "/v1/responses" in report and "messages" in body and "api" in may_change:
            self.api = "responses"
            return "needs the Responses API, so that is used"
        may_switch = "api" in may_change and not self.api  # Never back, or it could loop.
        if _NO_RESPONSES.search(report) and "input" in body and may_switch:
            self.api = "chat"
            return "has no Responses API here, so Chat Completions is used"
        if fault.kind is Kind.REFUSED and self._drop_field(report, sent, body):
            return ""
        if "tools" in body and "protocol" in may_change and _NO_TOOLS.search(report):
            self.text_only = True
            return "takes no tools here, so it writes its code as text"
        if any(message.images for message in sent.messages) and _NO_IMAGES.search(report):
            self.no_images = True
            return "takes no images, so they are left out"
        return None

    def adapt_to_gateway(self, fault: Fault, api: str, may_change: set[str]) -> str | None:
        """As `adapt`, for a request on another `api` than Chat to an address that the user gave."""
        wants_header = api == "messages" and _WANTS_X_API_KEY.search(fault.report)
        if fault.kind is Kind.KEY and not self.key_header and wants_header:
            self.key_header = "x-api-key"
            return ""
        lacks_path = fault.kind is Kind.NOT_FOUND or fault.detail.startswith("status 405")
        if lacks_path and "api" in may_change and not _NO_MODEL.search(fault.report):
            self.api = "chat"
            return (
                f"has no {api.title()} API here, so Chat Completions is used, which may not cache"
            )
        return None

    def _drop_reasoning(self, sent: Request) -> bool:
        """What is dropped must stay out, since later signatures cover the history without it."""
        self.signs_history |= _without_outdated_reasoning(sent) != sent
        signed = {_digest(message) for message in sent.messages if message.opaque.fields}
        self.stale_reasoning |= signed
        return bool(signed)

    def _drop_field(self, report: str, sent: Request, body: Json) -> bool:
        for name, named in _OPTIONAL_FIELDS.items():
            if name in body and re.search(named, report):
                # A model that can't be forced to call a tool may still be told not to.
                is_forced = name == "tool_choice" and sent.tool_choice == "required"
                self.refused_fields.add("required" if is_forced else name)
                return True
        limit = body.get("max_tokens", 0)
        if "max_tokens" in report and SAFE_REPLY_TOKENS < limit <= self.reply_tokens:
            self.reply_tokens = limit // 2
            return True
        return False


def stamped(reply: Message, request: Request) -> Message:
    """Note what the reply answered, so that a later edit of that history can be noticed."""
    if not reply.opaque.fields:
        return reply
    history = reduce(_extended, request.messages, hash(repr(request.tools)))
    fields = {**reply.opaque.fields, "history": history}
    return replace(reply, opaque=replace(reply.opaque, fields=fields))


def _without_outdated_reasoning(request: Request) -> Request:
    """A signature covers the tools and messages before it, which compaction and undo edit."""
    history = hash(repr(request.tools))
    messages = []
    for message in request.messages:
        if message.opaque.fields.get("history", history) != history:
            message = replace(message, opaque=Opaque())
        messages.append(message)
        history = _extended(history, message)
    return replace(request, messages=messages)


def _extended(history: int, message: Message) -> int:
    """Hashes only what is sent. The hash is never stored, so it needn't suit another process."""
    sent = (message.role, message.text, message.images, message.tool_calls, message.tool_call_id)
    return hash((history, *sent, message.failed, bool(message.opaque.fields)))


def _digest(message: Message) -> str:
    fields = json.dumps(dict(message.opaque.fields))
    return hashlib.sha256(fields.encode()).hexdigest()


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    note = "[An image was left out: you can't be shown images here.]"
    return replace(message, images=(), content=f"{message.content}\n{note}")


_quirks: dict[tuple[str, int], Quirks] = {}


def quirks_of(target: Target, window_setting: int) -> Quirks:
    """A new CONTEXT_WINDOW suggests that the server was reconfigured."""
    known = Quirks(signs_history=bool(CLAUDE_5_OR_LATER.search(target.model)))
    return _quirks.setdefault((target.origin, window_setting), known)
