"""Asking a local server where it listens, and about a model: where it runs, and its size."""

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urljoin, urlsplit

from ..base.errors import UsageError
from .faults import Fault, Kind
from .providers import CUSTOM, Endpoint
from .transport import get_json
from .wire import Json

_ADVICE = (
    "Nothing was sent. Use --model embedded or a model that runs on localhost, "
    "or change the level with --privacy schema."
)

#: A model with fewer parameters gets the help in `analyst.small`.
SMALL_PARAMETERS = 5_000_000_000

#: What Ollama's own API uses for a model that sets none.
OLLAMA_TEMPERATURE = 0.8

_NO_ANSWER = {
    Kind.UNREACHABLE,
    Kind.PROXY,
    Kind.PROXY_LOGIN,
    Kind.CERTIFICATE,
    Kind.STALLED,
    Kind.SERVER,
}
_UNITS = {"M": 1e6, "B": 1e9, "T": 1e12}


def is_cloud_model(model: str) -> bool:
    """Judged by the name. Ollama relays such models to its own cloud."""
    return bool(re.search(r"(?i)[:-]cloud(:latest)?$", model))


def require_local(endpoint: Endpoint, model: str) -> None:
    """For `--privacy local`. Makes no request."""
    if not (endpoint.is_loopback and _resolves_to_loopback(urlsplit(endpoint.url).hostname)):
        raise UsageError(f"Privacy is local, and {endpoint.host} is not on loopback. {_ADVICE}")
    if is_cloud_model(model):
        raise _relayed(model)


def require_not_relayed(endpoint: Endpoint, model: str) -> None:
    """Ollama's cloud models can be copied to any name, but its listing says where they run."""
    require_local(endpoint, model)
    if endpoint.provider.server == "ollama":
        with suppress(Fault, KeyError, TypeError):
            if any(entry.get("remote_host") for entry in _ollama_entries(endpoint, model)):
                raise _relayed(model)


def _relayed(model: str) -> UsageError:
    return UsageError(f"Privacy is local, and {model} runs in its provider's cloud. {_ADVICE}")


def _resolves_to_loopback(name: str | None) -> bool:
    try:
        found = socket.getaddrinfo(name, None)
    except OSError:
        return False
    return all(ipaddress.ip_address(entry[4][0]).is_loopback for entry in found)


def listening(endpoint: Endpoint) -> Endpoint:
    """The endpoint, at llama.cpp's older port if only that one answers."""
    settled = replace(endpoint, fallback_url="")
    try:
        get_json(settled, "models")
    except Fault as fault:
        older = replace(settled, url=endpoint.fallback_url)
        if fault.kind is Kind.UNREACHABLE and _is_llama_cpp(older):
            return older
    return settled


def _is_llama_cpp(endpoint: Endpoint) -> bool:
    """Many programs listen on 8080, so it gets no key and no data until it has shown what it is."""
    try:
        listing = get_json(Endpoint(endpoint.provider, endpoint.url), "models")
        return bool(listing["data"][0]["owned_by"] == "llamacpp")
    except Fault as fault:
        return "Invalid API Key" in fault.report and "authentication_error" in fault.report
    except (LookupError, TypeError):
        return False


def ollama_sampling(endpoint: Endpoint, model: str) -> Json:
    """The model's own sampling settings. Ollama's /v1 replaces both by 1.0 unless they are sent."""
    sampling = {"temperature": OLLAMA_TEMPERATURE}
    with suppress(Fault, KeyError, TypeError):
        shown = get_json(endpoint, urljoin(endpoint.url, "./api/show"), {"model": model})
        found = re.findall(r"(?m)^(temperature|top_p) +(\d*\.?\d+)$", shown["parameters"])
        sampling |= {name: float(value) for name, value in found}
    return sampling


def reported_parameters(endpoint: Endpoint, model: str) -> float | None:
    """None if the server doesn't say. Raises `Fault` if it can't be asked now."""
    provider = endpoint.provider
    for name, ask in (("llamacpp", _llama_cpp), ("ollama", _ollama), ("lmstudio", _lm_studio)):
        if provider is CUSTOM or provider.server == name:
            try:
                with suppress(KeyError, TypeError, ValueError, AttributeError, StopIteration):
                    return next(ask(endpoint, model)) or None
            except Fault as fault:
                if fault.kind in _NO_ANSWER:
                    raise
    return None


def _llama_cpp(endpoint: Endpoint, model: str) -> Iterator[float]:
    entries = get_json(endpoint, "models")["data"]
    for entry in entries:
        # A server with one model answers to any name.
        if len(entries) == 1 or model in (entry["id"], *entry.get("aliases", ())):
            yield float(entry["meta"]["n_params"])


def _ollama(endpoint: Endpoint, model: str) -> Iterator[float]:
    for entry in _ollama_entries(endpoint, model):
        yield _count(entry["details"]["parameter_size"])


def _ollama_entries(endpoint: Endpoint, model: str) -> Iterator[Json]:
    names = (model.casefold(), f"{model}:latest".casefold())
    listing = get_json(endpoint, urljoin(endpoint.url, "./api/tags"))["models"]
    return (entry for entry in listing if entry["name"].casefold() in names)


def _lm_studio(endpoint: Endpoint, model: str) -> Iterator[float]:
    for entry in get_json(endpoint, urljoin(endpoint.url, "./api/v1/models"))["models"]:
        if model in (entry["key"], *(loaded["id"] for loaded in entry.get("loaded_instances", ()))):
            yield _count(entry["params_string"])


def _count(size: str) -> float:
    """From "494.03M", "30B-A3B" (30 billion in all) or "8x7B"."""
    found = re.match(r"(?:(\d+)X)?(\d+(?:\.\d+)?) ?([MBT])", size.upper())
    if not found:
        raise ValueError(f"{size} is not a size")
    return int(found[1] or 1) * float(found[2]) * _UNITS[found[3]]


def served_window(endpoint: Endpoint, model: str) -> int | None:
    """The number of tokens that the server gives the model, if it says."""
    with suppress(Fault, KeyError, TypeError, ValueError):
        if endpoint.provider.server == "ollama":
            for entry in get_json(endpoint, urljoin(endpoint.url, "./api/ps"))["models"]:
                if entry["name"] in (model, f"{model}:latest"):
                    return int(entry["context_length"])
        if field := endpoint.provider.window_field:
            for entry in get_json(endpoint, "models")["data"]:
                if entry["id"] == model:
                    return int(entry[field])
    return None
