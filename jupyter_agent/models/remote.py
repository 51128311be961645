"""A model behind an HTTP endpoint: its protocol, its fallbacks and its retries."""

import random
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from math import inf

from ..agent.context_window import LIMIT
from ..agent.events import Event, ModelCalled, Notice, Progress, UsageReported
from ..agent.model import (
    ContextOverflowError,
    Model,
    Reply,
    Replying,
    Request,
    most_tokens,
    request_tokens,
    text_tokens,
)
from ..base.errors import AgentError, UsageError
from ..base.settings import Settings
from .anthropic import messages_body
from .apis import READERS, endpoint_for, path_for, usual_api
from .chat import chat_body
from .clouds import is_host_of
from .faults import TEMPORARY, TOO_LONG, Fault, Kind
from .local_servers import (
    SMALL_PARAMETERS,
    listening,
    ollama_sampling,
    reported_parameters,
    require_not_relayed,
    served_window,
)
from .prices import listed_window, usage_of
from .providers import EMBEDDED, Endpoint
from .quirks import quirks_of, stamped
from .responses import responses_body
from .text_protocol import as_text, from_text, recover_calls
from .transport import client_for, exchange, get_json
from .wire import Counts, Json, Reader, Target

FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
# These more often mean a wrong address than a temporary fault, so they are reported sooner.
QUICK_RETRIES = {
    Kind.UNREACHABLE: 2,
    Kind.WEB_PAGE: 2,
    Kind.GARBLED: 2,
    Kind.BAD_CALL: 2,
    Kind.PROXY: 2,
}
ROOMY_WINDOW = 16_000


class RemoteModel(Model):
    def __init__(self, endpoint: Endpoint, model: str, settings: Settings) -> None:
        self.endpoint, self._settings = endpoint, settings
        self._sampling: Json = {}
        self._choose(model)

    def _choose(self, model: str) -> None:
        provider = self.endpoint.provider
        self.model = model
        self.destination = f"go to {self.endpoint.host}"
        self.name = f"{provider.name}:{model}".strip(":") or "the server's model"
        self._target = Target(provider, model, f"{self.name} at {self.endpoint.url}")
        self.quirks = quirks_of(self._target, self._settings.context_window)

    def prepare(self) -> Generator[Event, None, None]:
        self._find_server()
        client_for(self._api_endpoint)
        if not self.model:
            self._choose(self._only_model())
        if self._settings.privacy == "local":
            require_not_relayed(self.endpoint, self.model)
        self._note_window()
        yield from self._ask_for_window()
        self._ask_for_size()
        if self.endpoint.provider.server == "ollama":
            self._sampling = ollama_sampling(self.endpoint, self.model)

    def prepare_offline(self) -> Generator[Event, None, None]:
        if self.endpoint.is_loopback:
            with suppress(AgentError):  # The server may not be running yet.
                yield from self.prepare()
        self._note_window()

    def body(self, request: Request) -> Json:
        return self._body(self._as_sent(request))

    def list_models(self) -> list[str]:
        self._find_server()
        try:
            listing = get_json(self._api_endpoint, "models")
            if isinstance(listing, str):
                raise Fault(Kind.WEB_PAGE if "<" in listing else Kind.GARBLED, "")
            return sorted(
                str(entry["id"]).removeprefix("models/") for entry in listing["data"] or ()
            )
        except (KeyError, TypeError):
            return []
        except Fault as fault:
            if fault.kind in (Kind.NOT_FOUND, Kind.REFUSED, Kind.SERVER):
                return []  # Not every server lists its models.
            if fault.kind is Kind.KEY and self.model:
                return []  # A restricted key may still be good for replies.
            raise AgentError(fault.explain(self.endpoint, self.model)) from None

    def reply(self, request: Request) -> Replying:
        faults: list[Kind] = []
        while True:
            sent = self._as_sent(request)
            body = self._body(sent)
            try:
                reply = yield from self._attempt(sent, body)
                reply = replace(reply, message=stamped(reply.message, sent))
                return self._interpret(reply, request)
            except Fault as fault:
                if not (yield from self._fall_back(fault, sent, body)):
                    faults.append(fault.kind)
                    yield from self._wait_to_retry(fault, faults)
            yield ModelCalled(model=self.name)

    @property
    def _api(self) -> str:
        provider = self.endpoint.provider
        if self._settings.api == "auto" or provider is EMBEDDED:
            return self.quirks.api or usual_api(provider, self.model)
        return str(self._settings.api)

    @property
    def _api_endpoint(self) -> Endpoint:
        return endpoint_for(self._api, self.endpoint, self.quirks.key_header)

    @property
    def uses_text(self) -> bool:
        protocol = self._settings.protocol
        return protocol == "text" or (protocol == "auto" and self.quirks.text_only)

    def _find_server(self) -> None:
        if self.endpoint.fallback_url:
            self.endpoint = listening(self.endpoint)
            self._choose(self.model)

    def _only_model(self) -> str:
        names = self.list_models()
        if len(names) != 1:
            offer = f" It has: {', '.join(names[:20])}." if names else ""
            raise UsageError(
                f"No model is named for {self.endpoint.host}. Set JUPYTER_AGENT_MODEL.{offer}"
            )
        return names[0]

    def _note_window(self) -> None:
        sizes = filter(None, [self._settings.context_window, self.quirks.context_window])
        listed = listed_window(self.endpoint.provider.price_id, self.model)
        self.context_window = min(sizes, default=listed)

    def _as_sent(self, request: Request) -> Request:
        request = self.quirks.applied_to(request)
        return as_text(request) if self.uses_text else request

    def _body(self, request: Request) -> Json:
        refused = {*self.endpoint.provider.refuses, *self.quirks.refused_fields}
        if request.tool_choice in refused:
            request = replace(request, tool_choice="auto")
        body = {"model": self.model, "stream": True, **self._sampling}
        body |= self._write(request) | self._thinking_fields()
        if "anthropic_version" in body:  # The path names the model.
            del body["model"]
        return {name: value for name, value in body.items() if name not in refused}

    def _write(self, request: Request) -> Json:
        if self._api == "chat":
            return chat_body(request, self._target)
        if self._api == "responses":
            return responses_body(request, self._target)
        # Some servers refuse a limit that doesn't fit beside the request.
        room = self.context_window * (1 - LIMIT) if self.context_window else inf
        limit = round(min(self.quirks.reply_tokens, room))
        thinking = self._settings.thinking
        return messages_body(request, self._target, max_tokens=limit, thinking=thinking)

    def _thinking_fields(self) -> Json:
        """Many small models think unless they are told not to, and on a CPU that takes minutes."""
        if not self.small and self.endpoint.provider is not EMBEDDED:
            return {}
        thinking = self._settings.thinking
        fields: Json = {"chat_template_kwargs": {"enable_thinking": thinking}}  # llama.cpp's.
        return fields if thinking else fields | {"reasoning_effort": "none"}  # Ollama's.

    def _ask_for_size(self) -> None:
        if self.quirks.parameters is None:
            with suppress(Fault):  # The request itself will report it.
                self.quirks.parameters = reported_parameters(self.endpoint, self.model) or 0
        is_small = 0 < (self.quirks.parameters or 0) < SMALL_PARAMETERS
        self.small = is_small and self._settings.protocol != "tools"

    def _attempt(self, request: Request, body: Json) -> Replying:
        reader = READERS[self._api](self._target)
        path = path_for(self._api, self.endpoint, self.model)
        try:
            reply = yield from exchange(
                self._api_endpoint, path, body, reader, self._settings.stall_timeout
            )
        except (Fault, KeyboardInterrupt) as error:
            if getattr(error, "kind", None) is Kind.ENDED_EARLY and not reader.events_read:
                self._check_emptiness()
            if reader.events_read:  # Half a reply is paid for too.
                yield self._usage(reader, request, reader.events_read)
            raise
        written = [reader.text, *(call.arguments for call in reply.message.tool_calls)]
        yield self._usage(reader, request, sum(map(text_tokens, written)))
        has_tokens = reader.counts and reader.counts.output > 1
        if not (reader.text or reply.message.tool_calls or has_tokens):
            self._check_emptiness()
        yield from self._check_silent_cut(request)
        counts, window = reader.counts, self.context_window
        # vLLM may call a reply finished that only ran out of room.
        if counts and window and counts.input + counts.output == window:
            return replace(reply, cut_off=True)
        return reply

    def _usage(self, reader: Reader, request: Request, guessed_output: int) -> UsageReported:
        counts = reader.counts or Counts(request_tokens(request), guessed_output)
        estimated = reader.counts is None
        if not reader.complete and counts.output < guessed_output:  # The final count never came.
            counts, estimated = replace(counts, output=guessed_output), True
        return UsageReported(usage=usage_of(counts, self.endpoint, self.model, estimated=estimated))

    def _interpret(self, reply: Reply, request: Request) -> Reply:
        if not request.tools:
            return reply
        if self.uses_text:
            return from_text(reply, request)
        return recover_calls(reply, {tool.name for tool in request.tools})

    def _ask_for_window(self) -> Generator[Event, None, int | None]:
        size = served_window(self.endpoint, self.model)
        if size and size != self.quirks.context_window:
            self.quirks.context_window = size
            self._note_window()
            if size < ROOMY_WINDOW and self.endpoint.provider.server == "ollama":
                yield Notice(
                    text=f"Ollama gives {self.model} a context of only {size:,} tokens, so the "
                    "conversation is kept that short. For more, start Ollama with "
                    "OLLAMA_CONTEXT_LENGTH=64000."
                )
        return size

    def _check_silent_cut(self, request: Request) -> Generator[Event, None, None]:
        """Ollama silently drops what doesn't fit, and reports its limit only after a request."""
        if self.endpoint.provider.server == "ollama":
            size = yield from self._ask_for_window()
            if size and most_tokens(request) > size:
                detail = f"Ollama holds {size:,} tokens; see OLLAMA_CONTEXT_LENGTH"
                raise Fault(Kind.OVERFLOW, detail)

    def _check_emptiness(self) -> None:
        if self.endpoint.provider.overflows_silently:
            raise Fault(Kind.OVERFLOW, "its reply was empty, as when the context is full")

    def _fall_back(self, fault: Fault, sent: Request, body: Json) -> Generator[Event, None, bool]:
        free = {name for name in ("api", "protocol") if getattr(self._settings, name) == "auto"}
        change = self.quirks.adapt(fault, sent, body, free)
        provider, url = self.endpoint.provider, self.endpoint.url
        is_gateway = url != provider.base_url and not is_host_of(provider, url)
        if change is None and self._api != "chat" and is_gateway:
            change = self.quirks.adapt_to_gateway(fault, self._api, free)
        self._note_window()
        if change:
            yield Notice(text=f"{self.name} {change}.")
        return change is not None

    def _wait_to_retry(self, fault: Fault, faults: list[Kind]) -> Generator[Event, None, None]:
        retry = len(faults)
        too_often = faults.count(fault.kind) > QUICK_RETRIES.get(fault.kind, inf)
        explanation = fault.explain(self.endpoint, self.model)
        if fault.kind in TOO_LONG:
            raise ContextOverflowError(explanation) from None
        if fault.kind not in TEMPORARY or too_often or retry > self._settings.max_retries:
            raise AgentError(explanation) from None
        if (fault.wait or 0) > LONGEST_WAIT_SECONDS:
            raise AgentError(f"{explanation} It asks for a wait of {fault.wait:.0f} s.") from None
        back_off = min(FIRST_WAIT_SECONDS * 2 ** min(retry - 1, 10), 30)
        # Not the shared generator, which the user may have seeded.
        jitter = random.SystemRandom().uniform(1, 1.25)
        wait = jitter * (back_off if fault.wait is None else fault.wait)
        cause = fault.cause(self.endpoint, self.model)
        yield Notice(text=f"{cause} Retrying.")
        yield Progress(text=f"{cause} Retry {retry} in {wait:.1f} s")
        time.sleep(wait)
