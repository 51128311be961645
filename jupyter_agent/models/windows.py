"""Asking a local server how many tokens a model holds."""

from contextlib import suppress
from urllib.parse import urljoin

from .faults import Fault
from .providers import Endpoint
from .transport import get_json


def served_window(endpoint: Endpoint, model: str) -> int | None:
    path, field = endpoint.provider.loaded_models_path, endpoint.provider.window_field
    with suppress(Fault, KeyError, TypeError, ValueError):
        for entry in (
            get_json(endpoint, urljoin(endpoint.url, f".{path}"))["models"] if path else ()
        ):
            if entry["name"] in (model, f"{model}:latest"):
                return int(entry["context_length"])
        for entry in get_json(endpoint, "models")["data"] if field else ():
            if entry["id"] == model:
                return int(entry[field])
    return None
