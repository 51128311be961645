"""Starting a run, following its events as SSE, and speaking to it."""

import asyncio
from contextlib import suppress

from jupyter_server.auth.decorator import authorized
from jupyter_server.utils import url_path_join
from tornado import web
from tornado.iostream import StreamClosedError

from ..errors import UsageError
from .handler import API_PATH, SETTINGS_RESOURCE, Handler, Json, RefusedError
from .paths import inside_root
from .record import Record
from .runs import Runs

KEEP_ALIVE_SECONDS = 15
FRAMES_PER_WRITE = 500

_FLAGS: dict[str, type] = {
    "model": str,
    "mode": str,
    "max_steps": int,
    "timeout": float,
    "approve": str,
    "privacy": str,
}


class _RunHandler(Handler):
    """To hear a kernel or to speak to it takes what its WebSocket takes: leave to execute."""

    auth_resource = "kernels"
    max_body_bytes = 2 * 1024 * 1024  # The longest request, with every character escaped.
    _sending: asyncio.Task[None] | None = None

    def initialize(self, runs: Runs) -> None:
        self.runs = runs

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._sending:
            self._sending.cancel()

    async def stream(self, record: Record, first: int) -> None:
        self.set_header("Content-Type", "text/event-stream")
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Accel-Buffering", "no")  # Or nginx holds the events back.
        self._sending = asyncio.create_task(self._send(record, first))
        with suppress(asyncio.CancelledError, StreamClosedError):
            await self._sending

    async def _send(self, record: Record, number: int) -> None:
        while number < len(record.frames) or not record.has_ended:
            await self.flush()
            with suppress(TimeoutError):
                async with asyncio.timeout(KEEP_ALIVE_SECONDS):
                    await record.wait_for(number)
            frames = record.frames[number : number + FRAMES_PER_WRITE]
            number += len(frames)
            self.write(b"".join(frames) or b": still here\n\n")
        await self.flush()


class RunsHandler(_RunHandler):
    @web.authenticated
    @authorized(action="execute")
    @authorized(action="read", resource=SETTINGS_RESOURCE)
    async def post(self) -> None:
        flags = self.body({"kernel": str, "prompt": str}, _FLAGS | {"data": list})
        kernel_id, prompt = flags.pop("kernel"), _checked(flags.pop("prompt"))
        data = [self._data_file(path) for path in flags.pop("data", ())]
        _check_flags(flags)
        run = self.runs.start(kernel_id, {"prompt": prompt, "flags": flags, "data": data})
        self.set_header("Location", url_path_join(self.base_url, API_PATH, f"runs/{run.id}/events"))
        await self.stream(run.record, 0)

    def _data_file(self, path: str) -> str:
        if not (found := inside_root(self.contents_manager, path)).is_file():
            raise RefusedError(404, f"There is no file {path}. Name it from Jupyter's root folder.")
        return str(found)


class EventsHandler(_RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def get(self, run_id: str) -> None:
        record = self.runs.find(run_id).record
        last, count = self.request.headers.get("Last-Event-ID", ""), len(record.frames)
        if last and not (last.isdecimal() and len(last) < 20 and int(last) < count):
            raise UsageError(f"Last-Event-ID must be an event's number, from 0 to {count - 1}.")
        first = int(last) + 1 if last else 0
        if record.has_ended and first == count:
            self.set_status(204)  # The one answer after which an EventSource doesn't come back.
        else:
            await self.stream(record, first)


class AnswerHandler(_RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        answer = {"text": ""} | self.body({"question": str, "choice": str}, {"text": str})
        if answer["choice"] in ("edit", "reply") and not answer["text"].strip():
            raise UsageError(f"The choice {answer['choice']} needs a text.")
        reply = await self.runs.find(run_id).tell("run_answer", **answer)
        if choices := reply.get("choices"):
            raise UsageError(f"This question's choices are {', '.join(choices)}.")
        if not reply.get("taken"):
            raise RefusedError(
                409, "The run isn't waiting for this answer. Use the id of its last question_asked."
            )
        self.finish({})


class MessagesHandler(_RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        text = _checked(self.body({"text": str})["text"])
        if not (await self.runs.find(run_id).tell("run_steer", text=text)).get("taken"):
            raise RefusedError(409, "The run hasn't started, or is over. Send this as a new run.")
        self.finish({})


class StopHandler(_RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        await self.runs.find(run_id).stop()
        self.finish({})


def _checked(prompt: str) -> str:
    from ..agent.base import check_prompt

    check_prompt(prompt)
    return prompt


def _check_flags(flags: Json) -> None:
    """Now, and not after a long wait in the queue."""
    from ..kernel.flags import MODES
    from ..settings import Settings, _assign

    if flags.get("mode", MODES[0]) not in MODES:
        raise UsageError(f"The mode must be one of {', '.join(MODES)}.")
    for name, value in flags.items():
        if name != "mode":
            _assign(Settings(), name, value, name)
