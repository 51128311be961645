"""One request and its stream. Whatever goes wrong is raised as a `Fault`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..agent.events import Event
from ..agent.model import Replying
from .client import client_for
from .faults import Fault, Kind, fault_from
from .providers import Endpoint
from .wire import Json, Reader, server_sent_data

if TYPE_CHECKING:
    from httpx2 import Response

CONNECT_SECONDS = 10


def exchange(
    endpoint: Endpoint, api: str, body: Json, reader: Reader, stall_seconds: float
) -> Replying:
    client = client_for(endpoint)
    import httpx2

    whole = {"model": reader.target.model, "stream": True, **body}
    with (
        _network_errors_as_faults(),
        client.stream(
            "POST",
            "responses" if api == "responses" else "chat/completions",
            # Half a surrogate pair, from a file name perhaps, would fail every later request.
            content=json.dumps(whole, ensure_ascii=False).encode("utf-8", "replace"),
            headers={"Content-Type": "application/json"},
            timeout=httpx2.Timeout(stall_seconds, connect=CONNECT_SECONDS),
        ) as response,
        _wrong_shapes_as_faults(),
    ):
        _check_status(response)
        try:
            yield from read_response(response.iter_bytes(), reader)
        except httpx2.RequestError:
            # If the reply is whole, only the line with its usage is lost.
            if not reader.complete:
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
    with _network_errors_as_faults():
        response = client.get(path, timeout=CONNECT_SECONDS)
    _check_status(response)
    return _json_or_text(response)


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


def _check_status(response: "Response") -> None:
    if not response.is_success:
        response.read()
        raise fault_from(response.status_code, _json_or_text(response), response.headers)


def _json_or_text(response: "Response") -> Any:
    try:
        return response.json()
    except ValueError:
        return response.text


@contextmanager
def _network_errors_as_faults() -> Iterator[None]:
    import httpx2

    try:
        yield
    except (httpx2.ReadTimeout, httpx2.WriteTimeout):
        raise Fault(Kind.STALLED, "") from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise Fault(Kind.UNREACHABLE, str(error)) from None
    except httpx2.RequestError as error:
        raise Fault(Kind.BROKEN, str(error)) from None
