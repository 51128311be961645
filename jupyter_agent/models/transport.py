"""Sending a request over HTTP and reading its stream. Any failure is raised as a `Fault`.

This uses httpx2 directly, because the `openai` package takes a second or two to import.
"""

import json
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any

from ..agent.events import Event
from ..agent.model import Replying
from ..base import __version__
from ..base.waiting import result_of
from .faults import Fault, Kind, fault_from
from .providers import PROVIDERS, Endpoint
from .wire import Json, Reader, server_sent_data

if TYPE_CHECKING:
    from httpx2 import Client, Response

_OPENAI = PROVIDERS["openai"]
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_clients: dict[Endpoint, "Future[Client]"] = {}

CONNECT_SECONDS = 10


def client_for(endpoint: Endpoint) -> "Client":
    # On a thread, Stop neither waits for the import nor leaves it half done.
    if endpoint not in _clients:
        _clients[endpoint] = Future()
        threading.Thread(target=_build, args=(endpoint, _clients[endpoint]), daemon=True).start()
    try:
        return result_of(_clients[endpoint])
    except Exception:
        _clients.pop(endpoint, None)  # The user may fix the setting that caused this.
        raise


def _build(endpoint: Endpoint, future: "Future[Client]") -> None:
    try:
        import httpx2

        from .routing import Router

        headers = _headers(endpoint)
        private = headers.keys() - {"Accept", "User-Agent"}
        address, _, query = endpoint.url.partition("?")
        client = httpx2.Client(
            base_url=address,
            params=query or None,
            headers=headers,
            transport=Router(endpoint.url, private, dict(endpoint.headers)),
            trust_env=False,
            # A redirect must not send a local model's requests to another machine.
            follow_redirects=not endpoint.is_loopback,
        )
        future.set_result(client)
    except Exception as error:
        future.set_exception(error)


def _headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {
        **endpoint.authorization(endpoint.key or "none"),
        "Accept": "application/json",
        "User-Agent": f"jupyter-data-agent/{__version__}",
    }
    if endpoint.key_source == _OPENAI.key_variable or endpoint.url == _OPENAI.base_url:
        for header, variable in _OPENAI_HEADERS.items():
            if value := os.environ.get(variable):
                headers[header] = value
    return headers


def exchange(
    endpoint: Endpoint, path: str, body: Json, reader: Reader, stall_seconds: float
) -> Replying:
    client = client_for(endpoint)
    import httpx2

    with (
        _network_errors_as_faults(),
        client.stream(
            "POST",
            path,
            # Half a surrogate pair, from a file name perhaps, would fail every later request.
            content=json.dumps(body, ensure_ascii=False).encode("utf-8", "replace"),
            headers={"Content-Type": "application/json", **endpoint.request_headers()},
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


def get_json(endpoint: Endpoint, path: str, question: Json | None = None) -> Any:
    """A `question` is sent by POST."""
    client, headers = client_for(endpoint), endpoint.request_headers()
    method = "POST" if question else "GET"
    with _network_errors_as_faults():
        response = client.request(
            method, path, json=question, headers=headers, timeout=CONNECT_SECONDS
        )
    _check_status(response)
    return _json_or_text(response)


def read_response(chunks: Iterator[bytes], reader: Reader) -> Iterator[Event]:
    """The first character decides the format, because content types are unreliable."""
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
    has_data = not start
    for data in server_sent_data(chain([start], chunks)):
        has_data = True
        if data == "[DONE]":
            reader.read_done()
            return
        yield from reader.read(json.loads(data))
        reader.events_read += 1
    if not has_data and first not in (b":", b"e"):  # Not a comment or an event's name either.
        raise ValueError("not a stream")


def _check_status(response: "Response") -> None:
    if not response.is_success:
        response.read()
        fault = fault_from(response.status_code, _json_or_text(response), response.headers)
        if response.history and response.url.netloc != response.history[0].url.netloc:
            fault.detail = f"redirected without the key to {response.url.host}: {fault.detail}"
        raise fault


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
    except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
        raise Fault(Kind.UNREACHABLE, str(error)) from None
    except httpx2.RequestError as error:
        raise Fault(Kind.BROKEN, str(error)) from None
