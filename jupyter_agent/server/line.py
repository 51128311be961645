"""The server's own connection to a kernel.

Replies on the shell and control channels go to the sender alone, and nothing is published on
iopub, so no page sees what passes here.
"""

import asyncio
import queue
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from jupyter_core.utils import ensure_async

from ..stored import Stored
from .handler import Json, RefusedError

WATCH_SECONDS = 0.5
UPGRADE = "Install the same version of jupyter-data-agent for the kernel and for the server."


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
    await ensure_async(client.start_channels(iopub=False, stdin=False, hb=False))
    try:
        yield Line(kernels, kernel_id, client)
    finally:
        client.stop_channels()


class Line:
    """Its calls wait for as long as the kernel lives, and raise when it ends or restarts."""

    def __init__(self, kernels: Any, kernel_id: str, client: Any) -> None:
        self._kernels, self._id, self._client = kernels, kernel_id, client
        self._manager = kernels.get_kernel(kernel_id)
        self._life = self._manager.ready  # Each start and shutdown makes a new one.
        self._turn = asyncio.Lock()

    async def control(self, action: str, **details: object) -> Json:
        from ..notebook.protocol import CONTROL_NAME

        async with self._turn:
            reply = await self._request(
                "control", f"{CONTROL_NAME}_request", {"action": action, **details}
            )
        if reply["status"] != "ok":
            raise RefusedError(502, f"The kernel refused this: {reply.get('evalue')}. {UPGRADE}")
        return reply

    async def hand_over(self, stored: Stored) -> None:
        if not (await self.control("settings", stored=stored.to_json())).get("received"):
            raise RefusedError(502, f"The kernel can't take the panel's settings. {UPGRADE}")

    async def _request(self, name: str, kind: str, content: Json) -> Json:
        channel = getattr(self._client, f"{name}_channel")
        # A gateway has one socket for all channels, and goes by this field.
        request = self._client.session.msg(kind, content) | {"channel": name}
        channel.send(request)
        while True:
            with suppress(queue.Empty):
                reply = await channel.get_msg(timeout=WATCH_SECONDS)
                if reply["parent_header"].get("msg_id") == request["header"]["msg_id"]:
                    return dict(reply["content"])
            await self._check_life()

    async def _check_life(self) -> None:
        if not (
            self._id in self._kernels
            and self._manager.ready is self._life
            and (not self._life.done() or await ensure_async(self._manager.is_alive()))
        ):
            raise RefusedError(
                409, "The kernel died, or was restarted or shut down. Ask again once it is running."
            )
