"""The HTTP client for an endpoint. The `openai` package would take a second or two to import."""

import logging
import os
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from .providers import PROVIDERS, Endpoint

if TYPE_CHECKING:
    from httpx2 import Client

_OPENAI = PROVIDERS["openai"]
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_clients: dict[Endpoint, "Future[Client]"] = {}


def client_for(endpoint: Endpoint) -> "Client":
    # On a thread, Stop neither waits for the import nor leaves it half done.
    if endpoint not in _clients:
        _clients[endpoint] = Future()
        threading.Thread(target=_build, args=(endpoint, _clients[endpoint]), daemon=True).start()
    if _clients[endpoint].exception():
        return _clients.pop(endpoint).result()
    return _clients[endpoint].result()


def _build(endpoint: Endpoint, future: "Future[Client]") -> None:
    try:
        import httpx2

        # Or a user who logs at INFO gets a line per request.
        logging.getLogger("httpx2").addFilter(lambda line: endpoint.host not in line.getMessage())
        client = httpx2.Client(
            base_url=endpoint.url,
            headers=_headers(endpoint),
            # A proxy can't reach this machine's loopback, and has no business seeing it.
            # Nor may a redirect take elsewhere what the user meant for this machine.
            trust_env=not endpoint.is_loopback,
            follow_redirects=not endpoint.is_loopback,
        )
        future.set_result(client)
    except Exception as error:
        future.set_exception(error)


def _headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {
        "Authorization": f"Bearer {endpoint.key or 'none'}",
        "Accept": "application/json",
        "User-Agent": "jupyter-agent",
    }
    if endpoint.key_source == _OPENAI.key_variable or endpoint.url == _OPENAI.base_url:
        for header, variable in _OPENAI_HEADERS.items():
            if value := os.environ.get(variable):
                headers[header] = value
    return headers
