"""Settings, and the order in which their sources win: flag, %config, environment, file."""

import os
import sys
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from math import isfinite
from typing import Any

from traitlets import Bool, Enum, Float, Int, TraitError, Unicode
from traitlets.config import Application, Config, Configurable
from traitlets.config.loader import ConfigFileNotFound, JSONFileConfigLoader, PyFileConfigLoader

from .commands import Commands
from .errors import UsageError
from .headers import Headers

ENV_PREFIX = "JUPYTER_AGENT_"


class JupyterAgent(Configurable):
    """Each setting is also an environment variable: JUPYTER_AGENT_ and its name in capitals."""

    model = Unicode(help="'provider:name', a bare name, or 'embedded'.").tag(config=True)
    base_url = Unicode(help="The address of an OpenAI-compatible server.").tag(config=True)
    api_key = Unicode(help="The key for the configured endpoint.").tag(config=True)
    headers = Headers(help="A gateway's own headers, as a JSON object.").tag(config=True)
    api = Enum(
        ["auto", "chat", "responses", "messages"],
        "auto",
        help="Chat Completions, the Responses API or Anthropic's Messages API.",
    ).tag(config=True)
    agents = Commands(help="More agents for acp:NAME: a JSON object of names and commands.").tag(
        config=True
    )
    protocol = Enum(
        ["auto", "tools", "text"], "auto", help="Native tool calls, or code in the reply's text."
    ).tag(config=True)
    thinking = Bool(
        False, help="Whether a small model, or Claude before version 5, reasons first."
    ).tag(config=True)
    checks = Bool(True, help="Whether steps are checked for an analysis's silent mistakes.").tag(
        config=True
    )
    approve = Enum(
        ["risky", "all", "none"], "risky", help="Which steps need the user's approval."
    ).tag(config=True)
    rules = Unicode(
        help="Exceptions to `approve`, such as 'allow network:localhost*, deny install'."
    ).tag(config=True)
    privacy = Enum(
        ["full", "schema", "local"], "full", help="What may be sent to a model, and where."
    ).tag(config=True)
    undo_memory = Int(1000, min=0, help="Megabytes that copies for undo may take.").tag(config=True)
    max_steps = Int(20, min=1, help="Model replies in one run.").tag(config=True)
    timeout = Float(600, min=0.001, max=1e6, help="Seconds that a step or a reply may take.").tag(
        config=True
    )
    max_observe = Int(
        15_000, min=100, help="Characters of a step's output that the model sees."
    ).tag(config=True)
    max_images = Int(4, min=0, help="Figures that the model sees as pictures at a time.").tag(
        config=True
    )
    context_window = Int(0, min=0, help="Tokens that the model can hold. 0 means: find out.").tag(
        config=True
    )
    budget = Float(
        None, allow_none=True, min=0, help="US dollars after which a run makes no more requests."
    ).tag(config=True)
    max_retries = Int(5, min=0, help="Retries after a temporary fault.").tag(config=True)
    stall_timeout = Float(
        300, min=0.001, max=1e6, help="Seconds of silence after which a request is tried again."
    ).tag(config=True)
    cache_dir = Unicode(help="Where embedded models are kept.").tag(config=True)
    engine_idle = Float(
        600, min=1, help="Seconds without a request after which the embedded engine exits."
    ).tag(config=True)

    trust_project = Bool(
        False, help="Read any project's skills, sub-agents and MCP servers without %agent trust."
    ).tag(config=True)
    retrieval = Enum(
        ["lexical", "model"], "lexical", help="Who picks among many tools, skills and notes."
    ).tag(config=True)
    critic_rounds = Int(2, min=1, help="Times that the critic may send work back.").tag(config=True)
    mcp = Bool(True, help="Whether MCP servers are used.").tag(config=True)
    shell = Bool(True, help="Whether the general agent has a shell.").tag(config=True)
    editor = Bool(True, help="Whether the general agent can edit files.").tag(config=True)
    r = Bool(True, help="Whether the general agent can run R.").tag(config=True)
    browser = Bool(True, help="Whether the general agent has a browser.").tag(config=True)
    web = Bool(True, help="Whether the general agent can fetch pages and search.").tag(config=True)
    chromium = Unicode(help="The browser's program, if it is not on PATH.").tag(config=True)
    searxng_url = Unicode(help="The SearXNG server that web_search asks.").tag(config=True)
    a2a = Bool(False, help="Whether Jupyter Server takes tasks from other agents.").tag(config=True)

    #: About names that are set but are not settings.
    warnings: tuple[str, ...] = ()
    #: No flag, %config or variable names the model or its address, so the panel's choice wins.
    model_from_files = False
    #: For `api_key` and `headers`: the model and the address as far as their own source knew.
    set_beside: Mapping[str, tuple[str, str]] = {}


Settings = JupyterAgent
_SECTION = JupyterAgent.__name__


def load_settings(flags: Mapping[str, Any] | None = None) -> Settings:
    """Read every source again, so that a change takes effect at the next prompt."""
    started_with, changed = _ipython_values()
    environment = {
        name.removeprefix(ENV_PREFIX).lower(): value
        for name, value in os.environ.items()
        if name.startswith(ENV_PREFIX) and value
    }
    sources = [
        ("{name} in a config file", _file_values() | started_with),
        (ENV_PREFIX + "{NAME}", environment),
        (f"%config {_SECTION}.{{name}}", changed),
        ("--{flag}", flags or {}),
    ]
    chosen = {
        name: (label.format(name=name, NAME=name.upper(), flag=name.replace("_", "-")), value)
        for label, values in sources
        for name, value in values.items()
        if value is not None
    }
    settings = Settings()
    for name, (label, value) in chosen.items():
        assign(settings, name, value, label)
    settings.model_from_files = not any(
        values.get(name) for _, values in sources[1:] for name in ("model", "base_url")
    )
    settings.set_beside = dict(_set_beside([values for _, values in sources]))
    return settings


def _set_beside(sources: list[Mapping[str, Any]]) -> Iterator[tuple[str, tuple[str, str]]]:
    model = base_url = ""
    for values in sources:
        model, base_url = values.get("model") or model, values.get("base_url") or base_url
        for name in ("api_key", "headers"):
            if values.get(name):
                yield name, (str(model).strip(), str(base_url).strip())


def assign(settings: Settings, name: str, value: object, label: str) -> None:
    """`label` says where the value came from, for the message if it is wrong."""
    traits = settings.traits(config=True)
    if name not in traits:
        near = get_close_matches(name, list(traits), n=1, cutoff=0.75)
        hint = f" Did you mean {near[0]}?" if near else ""
        settings.warnings += (f"{label} is not a setting of this version, and does nothing.{hint}",)
        return
    trait = traits[name]
    try:
        if isinstance(value, str):
            value = value.strip() if isinstance(trait, Unicode) else trait.from_string(value)
        if value != value:
            raise ValueError("not a number")
        setattr(settings, name, value)
    except (TraitError, ValueError) as error:
        if isinstance(trait, Headers | Commands):  # The value may be a secret, so it isn't quoted.
            raise UsageError(f"{label} can't be used. {error}") from None
        raise UsageError(f"{label} can't be {value!r}. It must be {_expected(trait)}.") from None


def _expected(trait: Any) -> str:
    if isinstance(trait, Bool):
        return "true or false"
    if isinstance(trait, Int):
        return f"a whole number, {trait.min} or more"
    if isinstance(trait, Float):
        upper = f"to {trait.max:.0f}" if isfinite(trait.max) else "or more"
        return f"a number, {trait.min:g} {upper}"
    return "one of " + ", ".join(trait.values or ()) if isinstance(trait, Enum) else "text"


def _file_values() -> dict[str, Any]:
    """Jupyter's config folders only: a file beside a downloaded notebook must not count."""
    from jupyter_core.paths import jupyter_config_path

    values: dict[str, Any] = {}
    for folder in reversed(jupyter_config_path()):
        for stem in ("jupyter_config", "jupyter_agent_config"):
            for suffix, loader in ((".py", PyFileConfigLoader), (".json", JSONFileConfigLoader)):
                try:
                    values |= _section(loader(stem + suffix, path=folder).load_config())
                except ConfigFileNotFound:
                    pass
                except Exception as error:
                    path = os.path.join(folder, stem + suffix)
                    raise UsageError(f"{path} can't be read: {error}. Fix or remove it.") from None
    return values


def _ipython_values() -> tuple[dict[str, Any], dict[str, Any]]:
    """What IPython's own config files set, and what %config has set since."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None:
        return {}, {}
    started_with = _section(Application.instance().config) if Application.initialized() else {}
    changed = {
        name: value
        for name, value in _section(shell.config).items()
        if value != started_with.get(name)
    }
    for configurable in shell.configurables:
        if isinstance(configurable, Settings):
            changed |= _section(configurable.config)
    return started_with, changed


def _section(config: Config) -> dict[str, Any]:
    return dict(config[_SECTION]) if _SECTION in config else {}
