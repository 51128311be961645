"""Trying a model before it is saved."""

import time
from contextlib import closing

from ..agent.events import TextDelta
from ..agent.messages import Message
from ..agent.model import Request
from ..errors import AgentError
from ..models.choose import choose_model
from ..models.embedded import weights
from ..models.embedded.engine import require_engine
from ..models.embedded.hub import HubError, readable_size
from ..models.embedded.model import cache_folder
from ..models.remote import RemoteModel
from ..settings import Settings, load_settings
from ..stored import Stored
from .choices import describe, label_of

# Someone who fills in a form has no use for the names of environment variables.
_IN_THE_PANEL = {
    "Set JUPYTER_AGENT_MODEL.": "Enter a model's name.",
    "JUPYTER_AGENT_BASE_URL": "what you entered",
    "Check JUPYTER_AGENT_API_KEY": "Enter its key",
    ", or allow more time with JUPYTER_AGENT_STALL_TIMEOUT": "",
    "`jupyter agent doctor` lists its models.": "Check the model's name and the address.",
}


def try_model(stored: Stored, seconds: float) -> tuple[bool, str]:
    try:
        settings = load_settings()
        settings.model = settings.base_url = settings.api_key = ""
        settings.max_retries, settings.stall_timeout = 0, seconds
        if stored.provider == "embedded":
            return True, _embedded(stored.model, settings)
        chosen = next(p for p in describe(stored)["providers"] if p["name"] == stored.provider)
        if chosen["needs_key"] and not chosen["has_key"]:
            return False, f"{label_of(stored.provider)} needs a key for this address. Enter one."
        model = choose_model(settings, stored=stored)
        assert isinstance(model, RemoteModel)
        return True, _remote(model, seconds)
    except AgentError as error:
        message = str(error)
        for there, here in _IN_THE_PANEL.items():
            message = message.replace(there, here)
        key = stored.account(stored.provider).key
        return False, message.replace(key, "***") if len(key) > 5 else message


def _remote(model: RemoteModel, seconds: float) -> str:
    deadline = time.monotonic() + seconds
    list(model.prepare())
    with closing(model.reply(Request([Message("user", "Reply with the word OK.")]))) as events:
        for event in events:
            if isinstance(event, TextDelta):
                break  # The first word is proof enough, and a model may think for minutes.
            if time.monotonic() > deadline:
                raise AgentError("No reply came in time. Try again.")
    return f"{model.name} replied. Your requests, code and data will {model.destination}."


def _embedded(spec: str, settings: Settings) -> str:
    require_engine()
    if found := weights.find_weights(spec, cache_folder(settings)):
        return f"{found.name} ({readable_size(found.path.stat().st_size)}) is downloaded and ready."
    try:
        name, size = weights.planned_download(spec)
    except HubError as error:
        raise AgentError(
            f"The model isn't downloaded, and can't be had: {error}. Check the connection."
        ) from None
    return f"{name} isn't downloaded yet. The first prompt will fetch it ({readable_size(size)})."
