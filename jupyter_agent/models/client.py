"""The `openai` client for an endpoint."""

import logging
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING

from .providers import PROVIDERS, Endpoint

if TYPE_CHECKING:
    from openai import OpenAI

_OPENAI = PROVIDERS["openai"]
_clients: dict[Endpoint, "Future[OpenAI]"] = {}


def client_for(endpoint: Endpoint) -> "OpenAI":
    # Importing openai takes a second or two. On a thread, Stop neither waits for the import
    # nor leaves it half done.
    if endpoint not in _clients:
        _clients[endpoint] = Future()
        threading.Thread(target=_build, args=(endpoint, _clients[endpoint]), daemon=True).start()
    if _clients[endpoint].exception():
        return _clients.pop(endpoint).result()
    return _clients[endpoint].result()


def _build(endpoint: Endpoint, future: "Future[OpenAI]") -> None:
    try:
        import openai

        client = openai.OpenAI(
            base_url=endpoint.url,
            api_key=endpoint.key or "none",
            max_retries=0,
            # A proxy can't reach this machine's loopback, and has no business seeing it.
            # Nor may a redirect take elsewhere what the user meant for this machine.
            http_client=openai.DefaultHttpxClient(
                trust_env=not endpoint.is_loopback, follow_redirects=not endpoint.is_loopback
            ),
        )
        if endpoint.key_source != _OPENAI.key_variable and endpoint.url != _OPENAI.base_url:
            # The library reads these from OPENAI_* variables, and would send them to anyone.
            client.organization = client.project = None
            client._custom_headers = {}
        for name in ("httpx", "httpx2"):  # Or a user who logs at INFO gets a line per request.
            logging.getLogger(name).addFilter(lambda line: endpoint.url not in line.getMessage())
        # Each of these is imported on first use.
        _ = client.responses if endpoint.provider.api == "responses" else client.chat.completions
        future.set_result(client)
    except Exception as error:
        future.set_exception(error)
