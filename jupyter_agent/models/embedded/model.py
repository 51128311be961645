"""The embedded model as the loop sees it."""

import hashlib
import json
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
from platformdirs import user_cache_path

from ...agent.events import Event, Progress
from ...agent.messages import Message
from ...agent.model import Model, Replying, Request
from ...base.errors import AgentError
from ...base.settings import Settings
from ..local_servers import SMALL_PARAMETERS
from ..providers import EMBEDDED, Endpoint
from ..remote import RemoteModel
from ..wire import Json
from .engine import Address, EngineFiles, connect, engine_files, require_engine
from .weights import find_weights, get_weights

KEPT_PREFIXES = 3
READING_SECONDS = 600

SMALL_FILE_BYTES = 1_500_000_000
# Without this in the system message, SmolLM3's template starts with today's date, which would
# spoil the saved prefix each day, and leaves the system turn unclosed.
_OWN_SYSTEM_TURN = "/system_override"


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
        self._needs_override = False

    def prepare(self) -> Generator[Event, None, None]:
        require_engine()
        self._weights = yield from get_weights(self.spec, cache_folder(self._settings))
        self.name = f"embedded:{self._weights.name}"
        engine = yield from self._connect()
        try:
            parameters = engine.get("v1/models")["data"][0]["meta"]["n_params"]
            properties = engine.get("props")
        except OSError as error:
            raise AgentError(f"The embedded engine doesn't answer ({error}). Try again.") from None
        can, protocol = properties["chat_template_caps"], self._settings.protocol
        # Some templates list the tools, but drop the model's calls from the history.
        has_tools = can["supports_tools"] and can["supports_tool_calls"]
        self._native_tools = protocol == "tools" or (protocol == "auto" and has_tools)
        self._needs_override = _OWN_SYSTEM_TURN in properties["chat_template"]
        self.small = parameters < SMALL_PARAMETERS and protocol != "tools"
        yield from self._remote(engine).prepare()

    def prepare_offline(self) -> Generator[Event, None, None]:
        if find_weights(self.spec, cache_folder(self._settings)):
            yield from self.prepare()  # Only the engine knows what the model's template can do.
            self._writer = self._remote((yield from self._connect()))
        else:
            self.caveat = "It isn't downloaded yet. If it is small, it gets a shorter request."
            self._writer = RemoteModel(Endpoint(EMBEDDED, ""), self.name, self._settings)

    def body(self, request: Request) -> Json:
        return self._writer.body(self._for_template(request))

    def reply(self, request: Request) -> Replying:
        # Each time, because the engine may have exited during a long step.
        engine = yield from self._connect()
        remote, request = self._remote(engine), self._for_template(request)
        if request.fixed:
            start = Request([*request.messages[: request.fixed], Message("user", "?")])
            yield from _load_prefix(engine, self._files, remote.body(start))
        try:
            return (yield from remote.reply(request))
        except AgentError:
            if psutil.pid_exists(engine.pid):
                raise
            raise AgentError(
                "The embedded engine died, perhaps for lack of memory. Run this again."
            ) from None

    def _for_template(self, request: Request) -> Request:
        first, *rest = request.messages
        # The override would leave native tools out of the prompt too.
        if not self._needs_override or first.role != "system" or self._native_tools:
            return request
        first = replace(first, content=f"{first.content}\n{_OWN_SYSTEM_TURN}")
        return replace(request, messages=[first, *rest])

    def _remote(self, engine: Address) -> RemoteModel:
        endpoint = Endpoint(EMBEDDED, f"{engine.url}/v1", engine.key)
        model = RemoteModel(endpoint, self._weights.name, self._settings)
        model.quirks.api, model.quirks.text_only = "chat", not self._native_tools
        model.quirks.no_images = True
        return model

    def _connect(self) -> Generator[Event, None, Address]:
        path, settings = self._weights.path, self._settings
        # A small model is chosen for lack of memory, and is too slow to fill more.
        small = self._weights.size < SMALL_FILE_BYTES
        context = settings.context_window or (4096 if small else 8192)
        self.context_window = context
        self._files = engine_files(path, cache_folder(settings), context)
        return connect(path, cache_folder(settings), context, settings.engine_idle)


def _load_prefix(engine: Address, files: EngineFiles, body: Json) -> Iterator[Event]:
    """Restores the engine's state after the prompt's fixed start from disk, or saves it there.

    On two cores the engine reads about 30 tokens a second, but it loads a saved state at once.
    `body` has none of the user's words. Failures are ignored, because this only saves time.
    """
    identity = json.dumps([files.folder.name, body])
    saved = files.prefixes / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.prefix"
    last = files.folder / "last-prefix"
    mark = f"{engine.url} {engine.pid} {saved.name}"
    with suppress(OSError, KeyError, ValueError):
        if last.exists() and last.read_text() == mark:
            return
        if not (saved.exists() and _restored(engine, saved)):
            yield Progress(text="The model is reading its instructions. This happens once")
            _save(engine, saved, body)
        last.write_text(mark)


def _restored(engine: Address, saved: Path) -> bool:
    with suppress(OSError):  # Such as a file of another release of the engine.
        engine.get("slots/0?action=restore", {"filename": saved.name})
        saved.touch()
        return True
    return False


def _save(engine: Address, saved: Path, body: Json) -> None:
    short = body | {"stream": False, "max_tokens": 1}
    read = engine.get("v1/chat/completions", short, READING_SECONDS)["usage"]["prompt_tokens"]
    # Another kernel's request may come in between, and that holds the user's data.
    if engine.get("slots/0?action=save", {"filename": saved.name})["n_saved"] != read:
        saved.unlink()
    files = sorted(saved.parent.glob("*.prefix"), key=lambda file: file.stat().st_mtime)
    for file in files[:-KEPT_PREFIXES]:
        file.unlink()
