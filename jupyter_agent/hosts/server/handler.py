"""What all routes share: authentication, checks of the body and of paths, and clear errors."""

import asyncio
import json
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from difflib import get_close_matches
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from jupyter_core.paths import is_file_hidden
from jupyter_server.base.handlers import APIHandler
from jupyter_server.services.contents.fileio import FileManagerMixin
from tornado import web

from ...base.errors import AgentError, UsageError

Json = dict[str, Any]

API_PATH = "jupyter-agent/api"
#: The authorizer's name for the stored model and keys.
SETTINGS_RESOURCE = "jupyter_agent:settings"

_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list of texts",
}

T = TypeVar("T")


class RefusedError(AgentError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@web.stream_request_body  # Otherwise Tornado reads 512 MB before it asks who sent them.
class Handler(APIHandler):
    max_body_bytes = 64 * 1024

    async def prepare(self) -> None:  # type: ignore[override]
        self._body = bytearray()
        await super().prepare()
        if self.request.method != "OPTIONS" and not self.current_user:
            raise RefusedError(403, "Send Jupyter's token, as `Authorization: token TOKEN`.")
        length = self.request.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) > self.max_body_bytes:
            raise self._too_large()

    def data_received(self, chunk: bytes) -> None:
        if not self._finished:
            self._body += chunk
            if len(self._body) > self.max_body_bytes:  # A chunked body states no length.
                self.send_error(413, exc_info=(RefusedError, self._too_large(), None))

    def body(self, required: dict[str, type], optional: dict[str, type] | None = None) -> Json:
        kinds = required | (optional or {})
        if not isinstance(sent := self.json(), dict):
            raise UsageError(f"The body must be a JSON object in UTF-8, with {', '.join(kinds)}.")
        return checked_fields(sent, kinds, required)

    def json(self) -> object:
        """None for a body that isn't JSON."""
        try:
            sent = json.loads(self._body or b"{}")
            json.dumps(sent, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            return None
        return sent

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        # After a refusal with the body unread, Tornado hangs up without saying so.
        self.set_header("Connection", "close")
        error = kwargs.get("exc_info", (None, None))[1]
        if not isinstance(error, AgentError):
            return super().write_error(status_code, **kwargs)
        self.set_status(getattr(error, "status", 400 if isinstance(error, UsageError) else 500))
        self.finish({"message": str(error)})

    def log_exception(self, typ: Any, value: BaseException | None, tb: Any) -> None:
        if not isinstance(value, AgentError):
            super().log_exception(typ, value, tb)

    def _too_large(self) -> RefusedError:
        limit = self.max_body_bytes // 1024
        return RefusedError(413, f"The body is larger than this route's {limit:,} KB. Send less.")


class UnknownHandler(Handler):
    """Jupyter's own answer would be a web page."""

    @web.authenticated
    def get(self) -> None:
        raise RefusedError(404, "There is no such route. The project's docs/api.md lists them.")

    post = put = get


def checked_fields(
    sent: Json, kinds: dict[str, type], required: Iterable[str] = (), place: str = "The body"
) -> Json:
    """The fields, less those that are null. An error never quotes a value."""
    fields = {name: value for name, value in sent.items() if value is not None}
    for name, value in fields.items():
        if name not in kinds:
            near = get_close_matches(name[:100], list(kinds), n=1)
            hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(kinds)}."
            raise UsageError(f"{place} has a field that this route doesn't know. {hint}")
        if not _is_kind(value, kinds[name]):
            raise UsageError(f"The field {name} must be {_KINDS[kinds[name]]}.")
    if missing := [name for name in required if name not in fields]:
        raise UsageError(f"{place} lacks {' and '.join(missing)}.")
    return fields


def _is_kind(value: object, kind: type) -> bool:
    if kind is list:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return type(value) is kind or (kind is float and type(value) is int)


def root_of(contents: Any) -> Path:
    if not isinstance(contents, FileManagerMixin):
        raise RefusedError(501, "This server keeps no files on its disk. Use `jupyter agent`.")
    return Path(os.path.realpath(contents.root_dir))  # type: ignore[attr-defined]


def inside_root(contents: Any, path: str) -> Path:
    """A client's path in Jupyter's root folder, with links resolved. The file need not exist."""
    root = root_of(contents)
    given = PureWindowsPath(path)  # It splits at either slash.
    if not given.parts or "\0" in path:
        raise UsageError("A path is empty, or no path at all. Name a file, such as sales.ipynb.")
    found = Path(os.path.realpath(root / path))
    if given.anchor or ".." in given.parts or not found.is_relative_to(root):
        raise RefusedError(
            403, f"{path} is outside Jupyter's root folder. Name a file by its path from there."
        )
    try:
        ways = (way for end in (root / path, found) for way in (end, *end.parents))
        is_hidden = any(is_file_hidden(str(way)) for way in ways if root in way.parents)
        found.exists()
    except OSError as error:
        raise UsageError(f"A path can't be used: {error.strerror}. Name another file.") from None
    if is_hidden and not contents.allow_hidden:
        raise RefusedError(403, f"{path} is hidden, and this server doesn't serve hidden files.")
    return found


async def in_thread(work: Callable[[], T]) -> T:
    """Run slow work off the event loop. `asyncio.to_thread` would delay the server's exit."""
    future = Future[T]()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
