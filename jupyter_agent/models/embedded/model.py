"""The embedded model as the loop sees it."""

from collections.abc import Generator
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from ...agent.events import Event
from ...agent.model import Model, Replying, Request
from ...errors import AgentError
from ...settings import Settings
from ..providers import EMBEDDED, Endpoint
from ..remote import RemoteModel
from ..wire import Json
from .engine import Address, connect, engine_folder, require_engine
from .prefixes import load_prefix
from .weights import find_weights, get_weights

SMALL_PARAMETERS = 3_000_000_000
SMALL_FILE_BYTES = 1_500_000_000


def cache_folder(settings: Settings) -> Path:
    if settings.cache_dir:
        return Path(settings.cache_dir).expanduser().resolve()
    return user_cache_path("jupyter_agent", appauthor=False)


class EmbeddedModel(Model):
    destination = "stay on this machine"

    def __init__(self, spec: str, settings: Settings) -> None:
        self.name = f"embedded:{spec}" if spec else "embedded"
        self.spec = spec
        self._settings = settings

    def prepare(self) -> Generator[Event, None, None]:
        require_engine()
        self._weights = yield from get_weights(self.spec, cache_folder(self._settings))
        self.name = f"embedded:{self._weights.name}"
        engine = yield from self._connect()
        try:
            parameters = engine.get("v1/models")["data"][0]["meta"]["n_params"]
            has_tools = engine.get("props")["chat_template_caps"]["supports_tools"]
        except OSError as error:
            raise AgentError(f"The embedded engine doesn't answer ({error}). Try again.") from None
        protocol = self._settings.protocol
        self._native_tools = protocol == "tools" or (protocol == "auto" and has_tools)
        self.small = parameters < SMALL_PARAMETERS and not self._native_tools
        yield from self._remote(engine).prepare()

    def prepare_offline(self) -> Generator[Event, None, None]:
        if find_weights(self.spec, cache_folder(self._settings)):
            yield from self.prepare()  # Only the engine knows what the model's template can do.
            self._writer = self._remote((yield from self._connect()))
        else:
            self.caveat = "It isn't downloaded yet. If it is small, it gets a shorter request."
            self._writer = RemoteModel(Endpoint(EMBEDDED, ""), self.name, self._settings)

    def body(self, request: Request) -> Json:
        return self._writer.body(request)

    def reply(self, request: Request) -> Replying:
        # Each time, because the engine may have gone idle and left during a long step.
        engine = yield from self._connect()
        if request.fixed:
            load_prefix(engine, self._folder, request.messages[: request.fixed])
        try:
            return (yield from self._remote(engine).reply(request))
        except AgentError:
            if psutil.pid_exists(engine.pid):
                raise
            raise AgentError(
                "The embedded engine died, perhaps for lack of memory. Run this again."
            ) from None

    def _remote(self, engine: Address) -> RemoteModel:
        endpoint = Endpoint(EMBEDDED, f"{engine.url}/v1", engine.key)
        model = RemoteModel(endpoint, self._weights.name, self._settings)
        model.quirks.api, model.quirks.text_only = "chat", not self._native_tools
        model.quirks.no_images = True
        return model

    def _connect(self) -> Generator[Event, None, Address]:
        path, settings = self._weights.path, self._settings
        # A small model is chosen for lack of memory, and is too slow to fill more.
        small = path.stat().st_size < SMALL_FILE_BYTES
        context = settings.context_window or (4096 if small else 8192)
        self.context_window = context
        self._folder = engine_folder(path, cache_folder(settings), context)
        return connect(path, cache_folder(settings), context, settings.engine_idle)
