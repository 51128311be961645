"""The server's own connection to a kernel.

Replies on the shell and control channels go to the sender alone, and nothing is published on
iopub, so no page sees what passes here.
"""

import asyncio
import queue
import time
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from jupyter_core.utils import ensure_async
from jupyter_server.gateway.managers import GatewayKernelManager

from ..stored import Stored
from .handler import Json, RefusedError

WATCH_SECONDS = 0.5
UPGRADE = "Install the same version of jupyter-data-agent for the kernel and for the server."
_GONE = "The kernel died, or was restarted or shut down. Ask again once it is running."


def find_kernel(kernels: Any, kernel_id: str) -> Any:
    if kernel_id not in kernels:
        raise RefusedError(404, "There is no kernel with this id. GET api/kernels lists them.")
    manager = kernels.get_kernel(kernel_id)
    try:
        language = manager.kernel_spec.language
    except (AttributeError, KeyError):  # A gateway's kernel has its spec elsewhere.
        return manager
    if language and not language.lower().startswith("python"):
        raise RefusedError(400, f"This kernel runs {language}. Choose a Python kernel.")
    return manager


@asynccontextmanager
async def open_line(kernels: Any, kernel_id: str) -> AsyncIterator["Line"]:
    manager = find_kernel(kernels, kernel_id)
    client = manager.client()
    # The id is also the sockets' name, and a kernel answers only one socket of each name.
    client.session.session = uuid.uuid4().hex
    is_remote = isinstance(manager, GatewayKernelManager)
    line = (GatewayLine if is_remote else Line)(kernels, kernel_id, client)
    await ensure_async(client.start_channels(iopub=is_remote, stdin=False, hb=False))
    try:
        yield line
    finally:
        await line.close()


class Line:
    """Its calls wait for as long as the kernel lives, and raise when it ends or restarts."""

    def __init__(self, kernels: Any, kernel_id: str, client: Any) -> None:
        self._kernels, self._id, self._client = kernels, kernel_id, client
        self._manager = kernels.get_kernel(kernel_id)
        self._life = self._manager.ready  # Each start and shutdown makes a new one.
        self._turn = asyncio.Lock()
        self._is_closed = False

    async def close(self) -> None:
        async with self._turn:  # Another route may be waiting for a reply.
            self._is_closed = True
            self._client.stop_channels()

    async def control(self, action: str, **details: object) -> Json:
        """The reply is empty once the line is closed."""
        from ..notebook.protocol import CONTROL_NAME

        async with self._turn:
            if self._is_closed:
                return {}
            reply = await self._request(
                "control", f"{CONTROL_NAME}_request", {"action": action, **details}
            )
        if reply["status"] != "ok":
            raise RefusedError(502, f"The kernel refused this: {reply.get('evalue')}. {UPGRADE}")
        return reply

    async def hand_over(self, stored: Stored) -> None:
        if not (await self.control("settings", stored=stored.to_json())).get("received"):
            raise RefusedError(502, f"The kernel can't take the panel's settings. {UPGRADE}")

    async def execute(self, code: str = "", **expressions: str) -> Json:
        """In its turn, and with no trace in the kernel's history or in any page."""
        content = {
            "code": code,
            "silent": True,
            "store_history": False,
            "user_expressions": expressions,
            "allow_stdin": False,
            "stop_on_error": False,
        }
        while True:
            reply = await self._request("shell", "execute_request", content)
            if reply["status"] != "aborted":
                return reply
            await asyncio.sleep(0.1)  # A cell ahead of it failed, and took the queue with it.

    async def _request(self, name: str, kind: str, content: Json) -> Json:
        channel = getattr(self._client, f"{name}_channel")
        # A gateway has one socket for all channels, and goes by this field.
        request = self._client.session.msg(kind, content) | {"channel": name}
        channel.send(request)
        while True:
            with suppress(queue.Empty):
                reply = await self._receive(channel)
                if reply["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                    return dict(reply["content"])
            if not await self._lives():
                raise RefusedError(409, _GONE)

    async def _receive(self, channel: Any) -> Any:
        return await channel.get_msg(timeout=WATCH_SECONDS)

    async def _lives(self) -> bool:
        return (
            self._id in self._kernels
            and self._manager.ready is self._life
            and (not self._life.done() or await ensure_async(self._manager.is_alive()))
        )


class GatewayLine(Line):
    """Its channels are queues that another thread fills, and only iopub tells of a restart."""

    async def _receive(self, channel: Any) -> Any:
        deadline = time.monotonic() + WATCH_SECONDS
        while channel.empty() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)  # Its own way of waiting keeps a core busy.
        return channel.get_nowait()

    async def _lives(self) -> bool:
        news = self._client.iopub_channel
        while not news.empty():
            message = news.get_nowait()
            state = message["content"].get("execution_state")
            if message["msg_type"] == "shutdown_reply" or state in ("restarting", "dead"):
                return False
        return self._id in self._kernels and bool(self._client.response_router.is_alive())
