"""A provider's failures: their kinds, and what the user can do."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum
from typing import Any

from ..base.network import CERTIFICATE_ADVICE, LOGIN_ADVICE, PROXY_ADVICE
from ..base.secrets import MASK, MIN_CHARACTERS, masked
from .providers import Endpoint

MAX_DETAIL_CHARACTERS = 300


class Kind(Enum):
    """Each value is the cause, and then advice for the user."""

    UNREACHABLE = (
        "{host} can't be reached",
        "Check the connection or, for a server of your own, that it is running and that "
        "JUPYTER_AGENT_BASE_URL is its address.",
    )
    PROXY = "{host} can't be reached through the proxy", PROXY_ADVICE
    PROXY_LOGIN = "The proxy on the way to {host} wants a valid login", LOGIN_ADVICE
    CERTIFICATE = "The certificate of {host} isn't trusted", CERTIFICATE_ADVICE
    BROKEN = "The connection to {host} broke in mid-reply", "Run this again."
    ENDED_EARLY = "The reply from {host} ended early", "Run this again."
    STALLED = (
        "The reply from {host} stalled",
        "Run this again, or allow more time with JUPYTER_AGENT_STALL_TIMEOUT.",
    )
    GARBLED = (
        "{host} sent a garbled reply",
        "Check that JUPYTER_AGENT_BASE_URL is the address of an OpenAI-compatible API.",
    )
    WEB_PAGE = (
        "{host} sent an HTML page instead of a reply",
        "Check JUPYTER_AGENT_BASE_URL (it usually ends in /v1), and any proxy on the way.",
    )
    RATE_LIMIT = "{host} reports a rate limit", "Wait a little, and run this again."
    SERVER = "{host} reports a server error", "Run this again later, or choose another model."
    BAD_CALL = "{model} wrote a malformed tool call", "Run this again, or choose another model."
    KEY = "{host} refused the API key", "Check {key_source}."
    BLOCKED = (
        "A proxy or a firewall blocks the way to {host}",
        "Ask whoever runs your network or that service to allow this machine.",
    )
    ACCOUNT = (
        "{host} refused your cloud account",
        "Check that you are signed in to the right account, and that its role may use this model.",
    )
    QUOTA = (
        "The quota or credit at {host} is spent",
        "Add credit there, or choose another model; --model embedded is free.",
    )
    NOT_FOUND = (
        "{host} has no model {model}, or no API at that address",
        "`jupyter agent doctor` lists its models.",
    )
    FILTERED = "The content filter at {host} blocked this", "Reword the request."
    OVERFLOW = (
        "The request is too long for {model}",
        "Shorten it, run `%agent reset`, or choose a model with a larger context window.",
    )
    OVER_RATE_LIMIT = (
        "This one request has more tokens than {host} allows you in a minute",
        "Shorten it, run `%agent reset`, raise your rate limit there, or choose another model.",
    )
    REDIRECT = (
        "{host} redirects to another address, which is not followed from this machine's own",
        "If you trust that address, set JUPYTER_AGENT_BASE_URL to it.",
    )
    REFUSED = "{host} refused the request", "`jupyter agent doctor` checks the set-up."

    def __init__(self, cause: str, advice: str) -> None:
        self.cause, self.advice = cause, advice


TEMPORARY = {
    Kind.UNREACHABLE,
    Kind.PROXY,
    Kind.BROKEN,
    Kind.ENDED_EARLY,
    Kind.STALLED,
    Kind.GARBLED,
    Kind.WEB_PAGE,
    Kind.RATE_LIMIT,
    Kind.SERVER,
    Kind.BAD_CALL,
}
#: A shorter request may succeed.
TOO_LONG = {Kind.OVERFLOW, Kind.OVER_RATE_LIMIT}

# Not the bare word "quota", which Gemini and Azure use for limits by the minute.
_QUOTA = re.compile(
    r"(?i)insufficient.(quota|balance|credit)|credit.balance|billing.hard.limit|arrearage"
    r"|(spend|usage).limit|exceeded_current_quota|PerDay|budget.exceeded|out of [\w ]*quota"
)
_OVERFLOW = re.compile(
    r"context.length.exceeded|maximum context length|reduce the length|available context size"
    r"|maximum number of tokens allowed|prompt is too long|exceeds? the context window"
    r"|greater than the context length|context length of only|exceeded model token limit"
    r"|range of input length|context.(size|window).(has been )?exceeded"
    r"|input is too long|exceed context limit",
    re.IGNORECASE,
)
_OVER_RATE_LIMIT = re.compile(r"Request too large.{0,200} on (input )?tokens per min")
_POLICY = re.compile(r"policy_violation|\b(bio|cyber)_policy|(was|been) flagged")
# An API answers in JSON, so a page comes from something on the way.
_BLOCKED = re.compile(r"(?i)\A\s*<|firewall|virtual network")
_GENERATION = re.compile(r'"failed_generation": ?"(?:[^"\\]|\\.)*+"')
_BAD_KEY = re.compile(r"(?i)invalid.api.key|api.key.(not valid|invalid)|valid API key")


class Fault(Exception):  # noqa: N818
    def __init__(
        self, kind: Kind, detail: str, *, report: str = "", wait: float | None = None
    ) -> None:
        super().__init__(detail)
        self.kind, self.detail = kind, detail
        #: The provider's whole report, and the seconds that it asked us to wait.
        self.report, self.wait = report, wait

    def _kind_at(self, endpoint: Endpoint) -> Kind:
        return Kind.ACCOUNT if self.kind is Kind.KEY and endpoint.sign_in else self.kind

    def cause(self, endpoint: Endpoint, model: str) -> str:
        kind = self._kind_at(endpoint)
        cause = kind.cause.format(host=endpoint.host, model=model)
        if kind is Kind.KEY and not endpoint.key:
            cause = f"{endpoint.host} wants an API key"
        # Some servers quote the key that they refuse, and this text is saved in the notebook.
        detail = self.detail
        if len(endpoint.key) >= MIN_CHARACTERS:
            detail = detail.replace(endpoint.key, MASK)
        detail = shortened(_without_headers(masked(detail), endpoint))
        return f"{cause} ({detail})." if detail else f"{cause}."

    def explain(self, endpoint: Endpoint, model: str) -> str:
        advice = self._kind_at(endpoint).advice.format(key_source=endpoint.key_source)
        return f"{self.cause(endpoint, model)} {advice}"


def shortened(detail: str) -> str:
    return " ".join(detail.split())[:MAX_DETAIL_CHARACTERS].rstrip(". ")


def _without_headers(detail: str, endpoint: Endpoint) -> str:
    """Masking a short or ordinary value everywhere would spoil data, but an error holds none."""
    for _, value in endpoint.headers:
        if word := value.rpartition(" ")[2]:  # Without its "Bearer".
            detail = re.sub(rf"(?<!\w){re.escape(word)}(?!\w)", MASK, detail)
    return detail


def fault_from(status: int | None, body: Any, headers: Mapping[str, str] | None = None) -> Fault:
    """`status` is None for an error in the body of a 200 response."""
    # Groq quotes what the model wrote, which may be about anything.
    report = _GENERATION.sub("", body if isinstance(body, str) else json.dumps(body))
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict) and error.get("error"):
        error = error["error"]
    if isinstance(error, dict) and status is None and str(error.get("code")).isdigit():
        status = int(error["code"])
    detail = ": ".join(filter(None, [f"status {status}" if status else "", _message(error)]))
    return Fault(_kind(status, report), detail, report=report, wait=_wait(headers or {}, report))


def _message(error: Any) -> str:
    if not isinstance(error, dict):
        text = str(error or "")
        return "" if text.lstrip().startswith("<") else text
    message = error.get("message") or error.get("detail") or error.get("code") or ""
    upstream = error["metadata"].get("raw") if isinstance(error.get("metadata"), dict) else ""
    return f"{message if isinstance(message, str) else json.dumps(message)} {upstream or ''}"


def _kind(status: int | None, report: str) -> Kind:
    if status and 300 <= status < 400:
        return Kind.REDIRECT
    if _POLICY.search(report):  # Whatever the status: it may be a 403, or there may be none.
        return Kind.FILTERED
    if _OVER_RATE_LIMIT.search(report):
        return Kind.OVER_RATE_LIMIT
    if status == 402 or _QUOTA.search(report):
        return Kind.QUOTA
    if status == 401 or _BAD_KEY.search(report):
        return Kind.KEY
    if status != 429 and (status == 413 or _OVERFLOW.search(report)):
        return Kind.OVERFLOW
    if status == 429 or "rate_limit" in report:
        return Kind.RATE_LIMIT
    if "content_filter" in report:
        return Kind.FILTERED
    if "tool_use_failed" in report:
        return Kind.BAD_CALL
    if status == 404 or re.search("model_not_found|Invalid model name|access to model", report):
        return Kind.NOT_FOUND
    if status == 403:
        return Kind.BLOCKED if _BLOCKED.search(report) else Kind.KEY
    if status is None:
        return Kind.REFUSED if re.search("invalid_(request|prompt)", report) else Kind.SERVER
    return Kind.SERVER if status >= 500 or status in (408, 409) else Kind.REFUSED


def _wait(headers: Mapping[str, str], report: str) -> float | None:
    after = headers.get("retry-after", "").strip()
    in_body = re.search(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"', report)
    milliseconds = headers.get("retry-after-ms", "")
    for text, unit in ((milliseconds, 0.001), (after, 1), (in_body and in_body[1], 1)):
        if text and re.fullmatch(r"\d+(\.\d+)?", text):
            return float(text) * unit
    try:
        return max(parsedate_to_datetime(after).timestamp() - time.time(), 0)
    except ValueError:
        return None
