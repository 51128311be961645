"""Choosing the model, its address and its key from the settings and the environment."""

import os
import re
from copy import copy
from dataclasses import replace
from urllib.parse import urlsplit

from ..agent.model import Model
from ..base.errors import UsageError
from ..base.settings import Settings
from ..base.stored_settings import CUSTOM_NAME, KEY_SOURCE, Stored, current_store
from .clouds import azure_address, deployment_in, is_host_of, regional_address, require_project
from .local_servers import require_local
from .providers import CUSTOM, PROVIDERS, Endpoint, Provider
from .remote import RemoteModel
from .sign_in import SignIn, can_sign_in

# In "mistral:7b", a local server's name for a model, the first word is not a provider.
_SIZE_TAG = re.compile(r"latest$|\d[\d.x]*[bm]\b")
_AZURE = PROVIDERS["azure"]
_KEY_HEADERS = ("authorization", "api-key", "x-api-key")


def choose_model(
    settings: Settings, override: str | None = None, stored: Stored | None = None
) -> Model:
    """The model that is named, else one whose key is in the environment, else the embedded one."""
    stored, settings = stored or current_store(), _without_moved_secrets(settings)
    gateway = _configured_address(settings) if settings.headers else ""
    settings, override = _with_stored(settings, override, stored)
    spec = override or settings.model or _unconfigured(settings)
    prefix, colon, rest = spec.partition(":")
    if prefix == "embedded":
        from .embedded.model import EmbeddedModel

        return EmbeddedModel(rest, settings)
    if prefix == "acp":
        from .outside.model import OutsideModel

        return OutsideModel(rest, settings)
    if colon and prefix == CUSTOM_NAME and (url := stored.account(CUSTOM_NAME).base_url):
        # The rest is the server's own name for it, even if that is "mistral:instruct".
        settings.base_url, settings.api_key = url, ""
        provider, name = _provider_at(url), rest
    else:
        provider, name = _split(spec, settings)
    endpoint = _endpoint(provider, settings, stored)
    if endpoint.url == gateway:
        endpoint = replace(endpoint, headers=tuple(settings.headers.items()))
    if settings.privacy == "local":
        require_local(endpoint, name)
    return RemoteModel(endpoint, _full_name(provider, name, settings), settings)


def address_of(provider: Provider, given: str = "") -> str:
    provider = _provider_at(given) if given and provider is CUSTOM else provider
    url = given or os.environ.get(provider.url_variable) or provider.base_url
    return _normalised(url or regional_address(provider), provider)


def _full_name(provider: Provider, name: str, settings: Settings) -> str:
    if provider.publisher and name.startswith(provider.publisher[0]):
        return provider.publisher[1] + name
    if provider is _AZURE and not name:
        return deployment_in(settings.base_url or os.environ.get(provider.url_variable, ""))
    return name or provider.default_model


def _without_moved_secrets(settings: Settings) -> Settings:
    """A key that was set for one provider or server must not follow a `%config` to another."""
    settings = copy(settings)
    for name, (model, base_url) in settings.set_beside.items():
        if base_url:
            has_moved = _origin(base_url) != _origin(settings.base_url)
        else:
            has_moved = bool(model and not settings.base_url) and _is_other(model, settings)
        if has_moved:
            setattr(settings, name, "")
    return settings


def _origin(url: str) -> list[str]:
    return url.lower().split("/")[:3]


def _is_other(model: str, settings: Settings) -> bool:
    try:
        return not _is_configured(_split(model, settings)[0], settings)
    except UsageError:  # Such as "embedded", which no key is for.
        return False


def _configured_address(settings: Settings) -> str:
    """The only address that gets the setting `headers`. Neither --model nor the panel moves it."""
    try:
        provider, _ = _split(settings.model or _unconfigured(settings), settings)
        # A key that happens to be in the environment doesn't make its provider the gateway.
        is_named = settings.model or settings.base_url or os.environ.get(provider.url_variable)
        return address_of(provider, settings.base_url) if is_named else ""
    except UsageError:
        return ""


def _with_stored(
    settings: Settings, override: str | None, stored: Stored
) -> tuple[Settings, str | None]:
    """The panel's choice acts as `--model` does, unless a flag, %config or variable names one."""
    settings = copy(settings)
    if stored.provider and (settings.model_from_files or not (settings.model or settings.base_url)):
        override = override or stored.spec
        names_provider = override.partition(":")[0] in (*PROVIDERS, "embedded", "acp", CUSTOM_NAME)
        if stored.provider == CUSTOM_NAME and not names_provider:
            override = f"{CUSTOM_NAME}:{override}"
        if settings.base_url:  # The file's key is for the file's address.
            settings.model = settings.base_url = settings.api_key = ""
    return settings, override


def _unconfigured(settings: Settings) -> str:
    if settings.base_url:
        return ""
    if settings.api_key:
        raise UsageError(
            "An API key is set, but not whose it is. Set JUPYTER_AGENT_MODEL to provider:name, "
            "or JUPYTER_AGENT_BASE_URL to your server."
        )
    for provider in PROVIDERS.values():
        if provider.default_model and os.environ.get(provider.key_variable, "").strip():
            return f"{provider.name}:"
    return "embedded"


def _split(spec: str, settings: Settings) -> tuple[Provider, str]:
    prefix, colon, rest = spec.partition(":")
    if prefix in PROVIDERS and not (settings.base_url and (not colon or _SIZE_TAG.match(rest))):
        return PROVIDERS[prefix], rest
    if settings.base_url:
        return _provider_at(settings.base_url), spec
    for provider in PROVIDERS.values():
        if not colon and spec.startswith(provider.model_prefixes):
            return provider, spec
    raise UsageError(
        f"It isn't clear who serves the model {spec!r}. Write provider:name, with one of "
        f"{', '.join(PROVIDERS)}; or embedded; or acp:NAME; "
        "or set JUPYTER_AGENT_BASE_URL to its server."
    )


def _provider_at(url: str) -> Provider:
    """A hosted provider is known by its address, and Ollama by its port."""
    given = urlsplit(_normalised(url, CUSTOM))
    for provider in PROVIDERS.values():
        usual = urlsplit(provider.base_url)
        if provider.hosted and given[:2] == usual[:2]:
            return provider
        if provider.server == "ollama" and given.port == usual.port:
            return provider
    works_as_it_is = given.path.endswith(("/openai/v1", "/models"))
    return _AZURE if is_host_of(_AZURE, url) and not works_as_it_is else CUSTOM


def _endpoint(provider: Provider, settings: Settings, stored: Stored) -> Endpoint:
    """Pair an address with a key, so that no key goes anywhere but to its own endpoint."""
    own_url = address_of(provider)
    given = settings.base_url or stored.account(provider.name).base_url
    url = address_of(provider, given)
    if not url:
        variables = " or ".join(filter(None, [provider.place_variable, provider.url_variable]))
        raise UsageError(f"{provider.name} needs an address. Set {variables}.")
    require_project(provider, url)
    # Without an address of its own, API_KEY belongs to the provider of the configured model.
    if settings.api_key and (settings.base_url or _is_configured(provider, settings)):
        return _checked(Endpoint(provider, url, settings.api_key))
    if key := stored.key_for(provider.name, url):
        return _checked(Endpoint(provider, url, key, KEY_SOURCE))
    key = os.environ.get(provider.key_variable, "").strip()
    if provider.hosted and not _is_own_address(url, own_url, provider):
        source = "JUPYTER_AGENT_API_KEY"
        if key:
            source += f", because {provider.key_variable} is not sent to another address"
        return Endpoint(provider, url, key_source=source)
    if can_sign_in(provider) and not key:
        return Endpoint(provider, url, sign_in=SignIn(provider, url).token)
    has_own_header = any(name.lower() in _KEY_HEADERS for name in settings.headers)
    if (
        provider.hosted
        and not key
        and not (has_own_header and url == _configured_address(settings))
    ):
        message = (
            f"There is no key for {provider.name}. Set {provider.key_variable} before you start "
            "Jupyter, or use --model embedded, which needs none."
        )
        if settings.api_key:
            message += " JUPYTER_AGENT_API_KEY is for JUPYTER_AGENT_MODEL's provider only."
        raise UsageError(message)
    if not provider.key_variable:
        return Endpoint(provider, url)
    is_default = not (given or os.environ.get(provider.url_variable))
    older = provider.older_url if is_default else ""
    return _checked(Endpoint(provider, url, key, provider.key_variable, fallback_url=older))


def _is_own_address(url: str, own_url: str, provider: Provider) -> bool:
    if own_url and urlsplit(url)[:2] == urlsplit(own_url)[:2]:
        return True
    # A key that comes with an address in the environment is for that address only.
    return is_host_of(provider, url) and not os.environ.get(provider.url_variable)


def _is_configured(provider: Provider, settings: Settings) -> bool:
    try:
        return bool(settings.model) and _split(settings.model, settings)[0] is provider
    except UsageError:
        return False


def _checked(endpoint: Endpoint) -> Endpoint:
    if not all("!" <= character <= "~" for character in endpoint.key):
        raise UsageError(
            f"The key in {endpoint.key_source} holds a space or a character that no key has. "
            "Copy it again."
        )
    return endpoint


def _normalised(url: str, provider: Provider) -> str:
    if not url:
        return ""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable():
        shown = url.rpartition("@")[2]
        raise UsageError(f"{shown!r} is no address. Write it as in http://localhost:8000/v1.")
    if provider is _AZURE:
        url = azure_address(url, provider)
        parts = urlsplit(url)
    url, mark, query = url.partition("?")
    url = re.sub(r"/chat/completions$|(?<=/v1)/(messages|responses)$", "", url.rstrip("/"))
    default_path = provider.url_path or urlsplit(provider.base_url).path
    return (url if parts.path.strip("/") else url + default_path) + mark + query
