"""Refusing a model that isn't on this machine, under `--privacy local`."""

import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from ..base.errors import UsageError
from .faults import Fault
from .providers import Endpoint
from .transport import get_json

_MEND = (
    "Nothing was sent. Use --model embedded or a model that runs on localhost, "
    "or change the level with --privacy schema."
)


def is_cloud_model(model: str) -> bool:
    """By its name: Ollama relays these to its own cloud."""
    return bool(re.search(r"(?i)[:-]cloud(:latest)?$", model))


def require_local(endpoint: Endpoint, model: str) -> None:
    """Makes no request."""
    if not (endpoint.is_loopback and _resolves_to_loopback(urlsplit(endpoint.url).hostname)):
        raise UsageError(f"Privacy is local, and {endpoint.host} is not on loopback. {_MEND}")
    if is_cloud_model(model):
        raise _relayed(model)


def require_not_relayed(endpoint: Endpoint, model: str) -> None:
    """Ollama's cloud models can be copied to any name, but its list says where they run."""
    require_local(endpoint, model)
    if endpoint.provider.loaded_models_path:
        with suppress(Fault, KeyError, TypeError):
            for entry in get_json(endpoint, urljoin(endpoint.url, "./api/tags"))["models"]:
                is_it = entry["name"].casefold() in (model.casefold(), f"{model}:latest".casefold())
                if is_it and entry.get("remote_host"):
                    raise _relayed(model)


def _relayed(model: str) -> UsageError:
    return UsageError(f"Privacy is local, and {model} runs in its provider's cloud. {_MEND}")


def _resolves_to_loopback(name: str | None) -> bool:
    try:
        found = socket.getaddrinfo(name, None)
    except OSError:
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)
