"""The stored settings as the panel shows, tests and changes them. No reply contains a key."""

import json
import os
import time
from contextlib import closing, suppress
from dataclasses import replace
from importlib import metadata
from urllib.parse import urlsplit

from ...agent.events import TextDelta
from ...agent.messages import Message
from ...agent.model import Request
from ...base.errors import AgentError, UsageError
from ...base.settings import Settings, load_settings
from ...base.stored_settings import CUSTOM_NAME, Account, Stored
from ...models.choose import address_of, choose_model
from ...models.clouds import regional_address
from ...models.embedded import weights
from ...models.embedded.engine import require_engine
from ...models.embedded.hub import HubAccessError, HubError, readable_size
from ...models.embedded.model import cache_folder
from ...models.providers import CUSTOM, EMBEDDED, PROVIDERS, Provider
from ...models.remote import RemoteModel
from ...models.sign_in import can_sign_in
from .handler import Json

_CHOICES = {"embedded": EMBEDDED, **PROVIDERS, CUSTOM_NAME: CUSTOM}

# Someone who fills in a form has no use for the names of environment variables.
_IN_THE_PANEL = {
    "Set JUPYTER_AGENT_MODEL.": "Enter a model's name.",
    "JUPYTER_AGENT_BASE_URL": "what you entered",
    "Check JUPYTER_AGENT_API_KEY": "Enter its key",
    ", or allow more time with JUPYTER_AGENT_STALL_TIMEOUT": "",
    "`jupyter agent doctor` lists its models.": "Check the model's name and the address.",
}


def label_of(name: str) -> str:
    return (name in _CHOICES and _CHOICES[name].label) or name.capitalize()


def describe(stored: Stored) -> Json:
    return {
        "model": stored.spec,
        "base_url": stored.account(stored.provider).base_url,
        "providers": [_describe(name, provider, stored) for name, provider in _CHOICES.items()],
        "requirement": _requirement(),
        **_set_elsewhere(stored),
    }


def _requirement() -> str:
    """What pip needs to install this package from where the server's own copy came."""
    name = "jupyter-data-agent"
    try:
        origin = json.loads(metadata.distribution(name).read_text("direct_url.json") or "")
    except (metadata.PackageNotFoundError, ValueError):
        return name
    system = origin.get("vcs_info", {}).get("vcs")
    return f"{name} @ {f'{system}+' if system else ''}{origin['url']}"


def with_choice(
    stored: Stored,
    provider: str,
    model: str = "",
    base_url: str | None = None,
    key: str | None = None,
) -> Stored:
    """An address or a key that is None stays as it is, but no key moves to another address."""
    if provider not in _CHOICES:
        raise UsageError(f"There is no such provider. Choose one of {', '.join(_CHOICES)}.")
    model, known = model.strip(), _CHOICES[provider]
    if not model.isprintable():
        raise UsageError("The model's name holds a line break or the like. Type it again.")
    if known is EMBEDDED:
        return replace(stored, provider=provider, model=model)
    if known.hosted and not (model or known.default_model):
        raise UsageError(f"{label_of(provider)} has no default model. Enter a model's name.")
    old = stored.account(provider)
    base_url = _checked_address(old.base_url if base_url is None else base_url.strip(), known)
    url = address_of(known, base_url)
    if not url:
        raise UsageError("This provider needs an address. Enter the one of your server.")
    kept_key = old.key if old.key_url == url else ""
    key = kept_key if key is None else key.strip()
    if not all("!" <= character <= "~" for character in key):
        raise UsageError("The key holds a space or a character that no key has. Copy it again.")
    accounts = {**stored.accounts, provider: Account(base_url, key, url if key else "")}
    return replace(stored, provider=provider, model=model or known.default_model, accounts=accounts)


def _checked_address(url: str, provider: Provider) -> str:
    try:
        normal = url and address_of(provider, url)
    except UsageError:  # Its message would quote a key that was pasted into the wrong field.
        raise UsageError("That is no address. Write it as in http://localhost:8000/v1.") from None
    parts = urlsplit(normal)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise UsageError(
            "The address is shown in the panel, so it can't hold a password or a query. "
            "Leave that part out, and enter any key as the key."
        )
    return normal


def _describe(name: str, provider: Provider, stored: Stored) -> Json:
    has_address = provider.base_url or os.environ.get(provider.url_variable)
    with suppress(UsageError):  # A bad region is reported once this provider is chosen.
        has_address = has_address or regional_address(provider)
    return {
        "name": name,
        "label": label_of(name),
        "needs_key": provider.hosted,
        "has_key": provider is not EMBEDDED and _has_key(name, stored),
        "needs_url": provider is not EMBEDDED and not has_address,
        "base_url": stored.account(name).base_url,
        "default_model": provider.default_model,
    }


def _has_key(name: str, stored: Stored) -> bool:
    try:
        model = choose_model(Settings(), f"{name}:", stored)
    except UsageError:
        return False
    return isinstance(model, RemoteModel) and bool(model.endpoint.key)


def _set_elsewhere(stored: Stored) -> Json:
    """The model that the server's environment and files give, and whether it beats the panel's."""
    configured, overridden = "", False
    with suppress(AgentError):  # The first prompt reports it.
        settings = load_settings()
        configured, overridden = settings.model, not settings.model_from_files
        name = choose_model(settings, stored=replace(stored, provider="")).name
        configured = configured if name == "embedded" else name
    return {"configured": configured, "overridden": overridden}


def try_model(stored: Stored, seconds: float) -> tuple[bool, str]:
    try:
        settings = load_settings()
        settings.model = settings.base_url = settings.api_key = ""
        settings.headers = {}  # They belong to the address that was just cleared.
        settings.max_retries, settings.stall_timeout = 0, seconds
        if stored.provider == "embedded":
            return True, _embedded(stored.model, settings)
        chosen = next(p for p in describe(stored)["providers"] if p["name"] == stored.provider)
        may_sign_in = can_sign_in(_CHOICES[stored.provider])
        if chosen["needs_key"] and not (chosen["has_key"] or may_sign_in):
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
        return f"{found.name} ({readable_size(found.size)}) is downloaded and ready."
    try:
        name, size = weights.planned_download(spec)
    except HubAccessError:
        raise  # Its message has the fix.
    except HubError as error:
        raise AgentError(
            f"The model isn't downloaded, and can't be had: {error}. Check the connection."
        ) from None
    return f"{name} isn't downloaded yet. The first prompt will fetch it ({readable_size(size)})."
