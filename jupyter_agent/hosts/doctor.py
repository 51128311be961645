"""`jupyter agent doctor`: checks the set-up, and says how to fix it."""

import shlex
import sys
from collections.abc import Callable, Generator, Iterator
from difflib import get_close_matches
from importlib import metadata
from pathlib import Path
from typing import Literal, TypeVar

from ..agent.events import Event, Notice
from ..agent.messages import Message
from ..agent.model import Model, Request
from ..agent.tool import Tool
from ..analyst.tools.python import python
from ..base import __version__, network
from ..base.errors import AgentError
from ..base.secrets import masked
from ..base.settings import Settings, load_settings
from ..base.stored_settings import read_store, store_path
from ..models.choose import choose_model
from ..models.embedded import hub, weights
from ..models.embedded.engine import require_engine
from ..models.embedded.model import EmbeddedModel, cache_folder
from ..models.outside.model import OutsideModel
from ..models.remote import RemoteModel

T = TypeVar("T")
Finding = tuple[Literal["ok", "note", "FAIL"], str]

DISTRIBUTION = "jupyter-data-agent"
#: Each extra, with a package that shows whether it is installed.
EXTRAS = {
    "a2a": "a2a-sdk",
    "acp": "agent-client-protocol",
    "azure": "azure-identity",
    "bedrock": "aws-bedrock-token-generator",
    "browser": "playwright",
    "geo": "geopandas",
    "mcp": "mcp",
    "pdf": "pdfplumber",
    "r": "rpy2",
    "s3": "s3fs",
    "vertex": "google-auth",
}
SHOWN_MODELS = 30
PATIENCE_SECONDS = 60
GPU_WHEELS = "https://xorbitsai.github.io/xllamacpp/whl"


def examine(model: str | None, write: Callable[[str], None]) -> bool:
    """Report each finding as it is made, and return whether a prompt can be expected to work."""
    healthy = True
    for findings in (_packages(), _front_end(), _server(), _model(model)):
        try:
            for verdict, text in findings:
                healthy &= verdict != "FAIL"
                write(f"{verdict:<5} {text}")
        except AgentError as error:
            healthy = False
            write(f"FAIL  {masked(str(error))}")
    return healthy


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _packages() -> Iterator[Finding]:
    python_version = sys.version.split()[0]
    yield "ok", f"{DISTRIBUTION} {__version__} on Python {python_version} ({sys.executable})"
    if _version("jupyter-agent"):
        yield (
            "FAIL",
            "jupyter-agent, another project with the same import name, is installed too. "
            f"Run: pip uninstall jupyter-agent {DISTRIBUTION}; then install this one again.",
        )
    versions = {name: _version(name) for name in ("ipykernel", "ipython", "ipywidgets", "httpx2")}
    if missing := [name for name, version in versions.items() if not version]:
        yield "FAIL", f"Packages are missing. Run: pip install {' '.join(missing)}"
    else:
        yield "ok", ", ".join(f"{name} {version}" for name, version in versions.items())
    if absent := [extra for extra, package in EXTRAS.items() if not _version(package)]:
        yield (
            "note",
            f"Optional, and not installed: {', '.join(absent)}. To add one, run in the clone: "
            f"pip install '.[{absent[0]}]'",
        )


def _front_end() -> Iterator[Finding]:
    from jupyter_core.paths import jupyter_path

    lab = _version("jupyterlab")
    if lab is None:
        yield "note", "JupyterLab isn't in this environment. To get it: pip install jupyterlab"
    elif tuple(map(int, lab.split(".")[:2])) < (4, 4):
        yield "note", f"JupyterLab {lab} is too old for the extension: pip install -U jupyterlab"
    else:
        yield "ok", f"JupyterLab {lab}"
    if any(
        Path(folder, DISTRIBUTION, "package.json").exists()
        for folder in jupyter_path("labextensions")
    ):
        yield "ok", "The JupyterLab extension is installed."
    else:
        yield (
            "note",
            "The JupyterLab extension wasn't found, so steps will stay in the prompt's cell. "
            f"Install {DISTRIBUTION} in JupyterLab's own environment too.",
        )


def _server() -> Iterator[Finding]:
    if not _version("jupyter-server"):
        return
    from jupyter_core.paths import jupyter_config_path
    from jupyter_server.services.config.manager import ConfigManager

    config = ConfigManager(read_config_path=jupyter_config_path()).get("jupyter_server_config")
    if config.get("ServerApp", {}).get("jpserver_extensions", {}).get("jupyter_agent"):
        yield "ok", "The server extension is enabled."
    else:
        yield (
            "note",
            "The server extension isn't enabled, so the panel can't store a model or a key. "
            "Run: jupyter server extension enable jupyter_agent",
        )


def _panels_choice(settings: Settings) -> Iterator[Finding]:
    if spec := read_store().spec:
        yield "ok", f"{spec} was chosen in the panel, and is kept in {store_path()}"
        if not settings.model_from_files:
            yield "note", "JUPYTER_AGENT_MODEL or JUPYTER_AGENT_BASE_URL is set, and beats that."


def _model(override: str | None) -> Iterator[Finding]:
    settings = load_settings()
    for warning in settings.warnings:
        yield "note", warning
    yield from _panels_choice(settings)
    settings.max_retries = 0
    settings.stall_timeout = min(settings.stall_timeout, PATIENCE_SECONDS)
    model = choose_model(settings, override)
    yield "ok", f"Model: {model.name}. Your requests, code and data {model.destination}."
    yield from _headers(model, settings)
    if isinstance(model, EmbeddedModel):
        yield from _embedded(model.spec, settings)
    elif isinstance(model, RemoteModel):
        yield from _endpoint(model)
    elif isinstance(model, OutsideModel):
        list(model.prepare())
        yield "ok", f"It is started with: {shlex.join(model.agent.command_line())}"
        yield "note", "Its login is checked at the first prompt."


def _headers(model: Model, settings: Settings) -> Iterator[Finding]:
    if isinstance(model, RemoteModel) and model.endpoint.headers:
        yield "ok", f"Headers for {model.endpoint.host}: {', '.join(settings.headers)}"
    elif settings.headers:
        yield (
            "note",
            "The setting `headers` isn't used for this model. It belongs to "
            "JUPYTER_AGENT_BASE_URL, or else to the provider in JUPYTER_AGENT_MODEL.",
        )


def _route(url: str) -> Iterator[Finding]:
    if proxy := network.proxy_for(url):
        yield "ok", f"Requests go through the proxy {proxy}."
    if url.startswith("https:") and (bundles := network.bundles()):
        network.tls_context()  # It fails if one can't be read.
        named = ", ".join(f"{path} from {variable}" for variable, path in bundles)
        yield "ok", f"Trusted besides the system's authorities: {named}"


def _hub(spec: str) -> Iterator[Finding]:
    yield from _route(hub.endpoint())
    try:
        name, size = weights.planned_download(spec)
        yield "ok", f"{hub.host()} offers {name} ({hub.readable_size(size)})."
    except hub.HubAccessError:
        raise
    except hub.HubError as error:
        yield "note", f"It can't be downloaded now: {error}."


def _embedded(spec: str, settings: Settings) -> Iterator[Finding]:
    require_engine()
    version = _version("xllamacpp")
    yield "ok", f"The engine is installed (xllamacpp {version})."
    if sys.platform != "darwin":  # The usual wheel for macOS has Metal.
        yield (
            "note",
            "The engine's usual wheel uses no GPU. For NVIDIA's, run: pip install "
            f"--force-reinstall --no-deps xllamacpp=={version} --index-url {GPU_WHEELS}/cu128 "
            "(for others, end it with vulkan or rocm-7.2.4).",
        )
    if found := weights.find_weights(spec, cache_folder(settings)):
        yield "ok", f"{found.name} is ready, in {found.path}"
    else:
        wanted = spec or f"{weights.DEFAULT_REPO}, or else {weights.FALLBACK_REPO},"
        yield "note", f"The first prompt will download {wanted} to {cache_folder(settings)}"
        yield from _hub(spec)
    yield (
        "note",
        "For better answers, set a provider's key (OPENAI_API_KEY, ANTHROPIC_API_KEY, "
        "GEMINI_API_KEY, ...) or JUPYTER_AGENT_MODEL (ollama:NAME, embedded:OWNER/REPO-GGUF).",
    )


def _endpoint(model: RemoteModel) -> Iterator[Finding]:
    yield from _route(model.endpoint.url)
    names = model.list_models()
    more = f", and {len(names) - SHOWN_MODELS} more" if len(names) > SHOWN_MODELS else ""
    if names:
        yield "ok", f"{model.endpoint.host} offers: {', '.join(names[:SHOWN_MODELS])}{more}"
    else:
        yield "note", f"{model.endpoint.host} lists no models."
    # Only a note, because a list may leave out aliases and deployments.
    if names and model.model and not {model.model, f"{model.model}:latest"} & set(names):
        near = get_close_matches(model.model, names, n=1)
        advice = f" Did you mean {near[0]}?" if near else ""
        yield "note", f"The model's name, {model.model}, is not in that list.{advice}"
    yield from _notices(model.prepare())
    question = Message("user", "Run print(6 * 7) with the python tool.")
    reply = yield from _notices(model.reply(Request([question], [Tool(python).schema])))
    if reply.message.tool_calls:
        yield "ok", f"{model.name} made a tool call{' as text' if model.uses_text else ''}."
    else:
        advice = "another model" if model.uses_text else "JUPYTER_AGENT_PROTOCOL=text"
        yield "note", f"{model.name} replied, but made no tool call when asked to. Try {advice}."


def _notices(work: Generator[Event, None, T]) -> Generator[Finding, None, T]:
    while True:
        try:
            event = next(work)
        except StopIteration as done:
            result: T = done.value
            return result
        if isinstance(event, Notice):
            yield "note", event.text
