"""The three wire APIs: which one a model is asked on, and where its requests go."""

from dataclasses import replace
from urllib.parse import quote, urljoin

from .anthropic import VERSION_HEADER, MessagesReader
from .chat import ChatReader
from .providers import Endpoint, Provider
from .responses import ResponsesReader
from .wire import Reader

READERS: dict[str, type[Reader]] = {
    "chat": ChatReader,
    "responses": ResponsesReader,
    "messages": MessagesReader,
}


def usual_api(provider: Provider, model: str) -> str:
    return "messages" if provider.claude.path and "claude" in model.lower() else provider.api


def path_for(api: str, endpoint: Endpoint, model: str) -> str:
    if api != "messages":
        return "responses" if api == "responses" else "chat/completions"
    if path := endpoint.provider.claude.path:
        return urljoin(f"{endpoint.url}/", path.format(model=quote(model, safe="@")))
    # Anthropic's own clients are given an address without the version.
    return "messages" if endpoint.url.endswith("/v1") else "v1/messages"


def endpoint_for(api: str, endpoint: Endpoint, learnt_key_header: str = "") -> Endpoint:
    """The same address, with the headers that this API wants."""
    if api != "messages":
        return endpoint
    route = endpoint.provider.claude
    header = route.token_header if endpoint.sign_in else route.key_header or learnt_key_header
    api_headers = () if route.version_in_body else (VERSION_HEADER,)
    return replace(endpoint, key_header=header, api_headers=api_headers)
