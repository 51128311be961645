"""The server's own connection to a kernel.

Replies on the shell and control channels go to the sender alone, and nothing is published on
iopub, so no page sees what passes here.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from ..stored import Stored
from .handler import Json, RefusedError
from .wires import Wire, connect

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
    line = Line(await connect(find_kernel(kernels, kernel_id)))
    try:
        yield line
    finally:
        await line.close()


class Line:
    """Its calls wait for as long as the kernel lives, and raise when it ends or restarts."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._turn = asyncio.Lock()
        self._is_closed = False

    async def close(self) -> None:
        async with self._turn:  # Another route may be waiting for a reply.
            self._is_closed = True
            self._wire.close()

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

    async def _request(self, channel: str, kind: str, content: Json) -> Json:
        if (reply := await self._wire.request(channel, kind, content)) is None:
            raise RefusedError(409, _GONE)
        return reply
