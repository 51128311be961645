"""One request and its stream, through `openai`. Whatever goes wrong is raised as a `Fault`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from ..agent.events import Event
from ..agent.model import Replying
from .client import client_for
from .faults import Fault, Kind, fault_from
from .providers import Endpoint
from .wire import Json, Reader, server_sent_data

CONNECT_SECONDS = 10


def exchange(
    endpoint: Endpoint, api: str, body: Json, reader: Reader, stall_seconds: float
) -> Replying:
    client = client_for(endpoint)
    import openai

    resource: Any = client.responses if api == "responses" else client.chat.completions
    # As `extra_body`, the library doesn't walk the whole history to check its types.
    with (
        _as_faults(),
        resource.with_streaming_response.create(
            model=reader.target.model,
            stream=True,
            extra_body=_encodable(body),
            timeout=openai.Timeout(stall_seconds, connect=CONNECT_SECONDS),
            **({} if api == "responses" else {"messages": []}),
        ) as response,
        _wrong_shapes_as_faults(),
    ):
        try:
            yield from read_response(response.iter_bytes(), reader)
        except Exception as error:
            # The reply is whole, and only the line with its usage is lost.
            if not reader.complete or _network_fault(error) is None:
                raise
        if not reader.complete:
            raise Fault(Kind.ENDED_EARLY, "")
        return reader.reply()


@contextmanager
def _wrong_shapes_as_faults() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError) as error:
        raise Fault(Kind.GARBLED, "it is not the JSON of this API") from error


def get_json(endpoint: Endpoint, path: str) -> Any:
    client = client_for(endpoint)
    with _as_faults():
        try:
            return client.get(path, cast_to=object, options={"timeout": CONNECT_SECONDS})
        except ValueError:
            raise Fault(Kind.GARBLED, "it is not JSON") from None


def _encodable(body: Json) -> Any:
    """Half a surrogate pair, from a file name perhaps, would fail every later request."""
    if "\\ud" not in json.dumps(body):  # Each half would be escaped so.
        return body
    return json.loads(json.dumps(body, ensure_ascii=False).encode("utf-8", "replace"))


def read_response(chunks: Iterator[bytes], reader: Reader) -> Iterator[Event]:
    """By its first character, because the content type is not to be trusted."""
    start = next((chunk for chunk in chunks if chunk.strip()), b"")
    first = start.lstrip()[:1]
    if first == b"<":
        raise Fault(Kind.WEB_PAGE, "")
    if first in (b"{", b"["):
        whole = json.loads(start + b"".join(chunks))
        yield from reader.read_whole(whole[0] if isinstance(whole, list) and whole else whole)
        if not reader.complete:
            raise ValueError("no reply in it")
        return
    heard = not start
    for data in server_sent_data(chain([start], chunks)):
        heard = True
        if data == "[DONE]":
            reader.read_done()
            return
        yield from reader.read(json.loads(data))
        reader.events_read += 1
    if not heard and first not in (b":", b"e"):  # Not a comment or an event's name either.
        raise ValueError("not a stream")


@contextmanager
def _as_faults() -> Iterator[None]:
    import openai

    try:
        yield
    except openai.APIStatusError as error:
        try:
            body = error.response.json()
        except ValueError:
            body = error.response.text
        raise fault_from(error.status_code, body, error.response.headers) from None
    except Exception as error:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        fault = _network_fault(cause)
        if fault is None and isinstance(error, openai.APIConnectionError):
            fault = Fault(Kind.UNREACHABLE, str(cause or error))
        if fault is None:
            raise
        raise fault from None


def _network_fault(error: BaseException | None) -> Fault | None:
    # By name, because the HTTP library under `openai` depends on its version.
    names = {kind.__name__ for kind in type(error).__mro__}
    if names & {"ConnectError", "ConnectTimeout", "ProxyError"}:
        return Fault(Kind.UNREACHABLE, str(error))
    if "TimeoutException" in names:
        return Fault(Kind.STALLED, "")
    if names & {"TransportError", "DecodingError"}:
        return Fault(Kind.BROKEN, str(error))
    return None
