"""Starting a run, following its events as SSE, and answering, steering or stopping it."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress

from jupyter_server.auth.decorator import authorized
from jupyter_server.utils import url_path_join
from tornado import web
from tornado.iostream import StreamClosedError

from ...base.errors import UsageError
from .handler import API_PATH, SETTINGS_RESOURCE, Handler, RefusedError
from .runs import OPTIONS, Record, Runs, checked_prompt, run_request

KEEP_ALIVE = b": still here\n\n"
KEEP_ALIVE_SECONDS = 15
FRAMES_PER_WRITE = 500


class RunHandler(Handler):
    """These routes need the same permission as a kernel's WebSocket: execute."""

    auth_resource = "kernels"
    max_body_bytes = 2 * 1024 * 1024  # The longest request, with every character escaped.
    _sending: asyncio.Task[None] | None = None

    def initialize(self, runs: Runs) -> None:
        self.runs = runs

    def on_connection_close(self) -> None:
        super().on_connection_close()
        if self._sending:
            self._sending.cancel()

    async def stream(self, sending: Coroutine[None, None, None]) -> None:
        """`sending` writes the events, and is cancelled if the client leaves."""
        self.set_header("Content-Type", "text/event-stream")
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Accel-Buffering", "no")  # Or nginx holds the events back.
        self._sending = asyncio.create_task(sending)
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
            self.write(b"".join(frames) or KEEP_ALIVE)
        await self.flush()


class RunsHandler(RunHandler):
    @web.authenticated
    @authorized(action="execute")
    @authorized(action="read", resource=SETTINGS_RESOURCE)
    async def post(self) -> None:
        fields = self.body({"kernel": str, "prompt": str}, OPTIONS)
        kernel_id, prompt = fields.pop("kernel"), fields.pop("prompt")
        run = self.runs.start(kernel_id, run_request(prompt, fields, self.contents_manager))
        self.set_header("Location", url_path_join(self.base_url, API_PATH, f"runs/{run.id}/events"))
        await self.stream(self._send(run.record, 0))


class EventsHandler(RunHandler):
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
            await self.stream(self._send(record, first))


class AnswerHandler(RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        answer = self.body({"question": str, "choice": str}, {"text": str})
        await self.runs.find(run_id).answer(**answer)
        self.finish({})


class MessagesHandler(RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        text = checked_prompt(self.body({"text": str})["text"])
        if not (await self.runs.find(run_id).send("run_steer", text=text)).get("taken"):
            raise RefusedError(409, "The run hasn't started, or is over. Send this as a new run.")
        self.finish({})


class StopHandler(RunHandler):
    @web.authenticated
    @authorized(action="execute")
    async def post(self, run_id: str) -> None:
        await self.runs.find(run_id).stop()
        self.finish({})
