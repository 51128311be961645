"""What an endpoint turns out to refuse, and how later requests avoid that."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..agent.messages import Message, Opaque
from ..agent.model import Request
from .anthropic import MAX_REPLY_TOKENS
from .faults import Fault, Kind
from .wire import Json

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
    """Each is learnt once, and kept while the kernel lives."""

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
        return request

    def adapt(self, fault: Fault, sent: Request, body: Json, may_change: set[str]) -> str | None:
        """Learn from a refusal. Returns what to tell the user, or None if nothing was learnt."""
        report = fault.report
        if fault.kind is Kind.OVERFLOW and (size := _WINDOW.search(report)):
            self.context_window = int((size[1] or size[2]).replace(",", ""))
        if fault.kind is Kind.OVER_RATE_LIMIT and (size := _RATE_LIMIT.search(report)):
            self.context_window = int(size[1])
        if fault.kind not in (Kind.REFUSED, Kind.NOT_FOUND, Kind.SERVER):
            return None
        if _STALE_REASONING.search(report):
            return "" if self._drop_reasoning(sent.messages) else None
        if "/v1/responses" in report and "messages" in body and "api" in may_change:
            self.api = "responses"
            return "needs the Responses API, so that is used"
        is_free = "api" in may_change and not self.api
        if _NO_RESPONSES.search(report) and "input" in body and is_free:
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

    def adapt_to_gateway(self, fault: Fault, may_change: set[str]) -> str | None:
        """As `adapt`, for a request on the Messages API to an address that the user gave."""
        if fault.kind is Kind.KEY and not self.key_header and _WANTS_X_API_KEY.search(fault.report):
            self.key_header = "x-api-key"
            return ""
        lacks_path = fault.kind is Kind.NOT_FOUND or fault.detail.startswith("status 405")
        if lacks_path and "api" in may_change and not _NO_MODEL.search(fault.report):
            self.api = "chat"
            return "has no Messages API here, so Chat Completions is used, which may not cache"
        return None

    def _drop_reasoning(self, messages: Sequence[Message]) -> bool:
        """A signature covers the history before it, which compaction and undo edit.

        What was dropped must stay out, since later signatures cover the history without it.
        """
        signed = {_digest(message) for message in messages if message.opaque.fields}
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


def _digest(message: Message) -> str:
    fields = json.dumps(dict(message.opaque.fields))
    return hashlib.sha256(fields.encode()).hexdigest()


def _without_images(message: Message) -> Message:
    if not message.images:
        return message
    note = "[An image was left out: you can't be shown images here.]"
    return replace(message, images=(), content=f"{message.content}\n{note}")


_quirks: dict[tuple[str, int], Quirks] = {}


def quirks_of(origin: str, window_setting: int) -> Quirks:
    """A new CONTEXT_WINDOW suggests that the server was reconfigured."""
    return _quirks.setdefault((origin, window_setting), Quirks())
