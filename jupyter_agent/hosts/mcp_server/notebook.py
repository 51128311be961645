"""The notebook that a client works in: which kernel runs a call, and who writes its cells.

Both are decided anew for each call, because the user may open or close the notebook at any time.
A page that has it open writes the cells. Without one, they go into the file.
"""

import asyncio
import subprocess
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager

from ...agent.cell_edits import Edit
from ...base.errors import AgentError
from ...base.metadata import SKIP_TAG
from ...base.settings import load_settings
from ...notebook.protocol import outline
from ...notebook.sockets import prefer_unix_sockets
from ...safety.privacy.level import strictest
from ..server.handler import Json, RefusedError
from ..server.kernel_connection import Connection, SocketTransport, WebSocketTransport
from .calls import STOPPED, Call, load_agent, run_call
from .notebook_file import NotebookFile, default_file
from .running_servers import OpenNotebook, open_notebooks


class Notebook:
    _file: NotebookFile

    def __init__(self, path: Path | None) -> None:
        """Without a `path`, the first call chooses one."""
        self._has_file = path is not None
        if path:
            self._file = NotebookFile(path)
        self._id = uuid.uuid4().hex
        self._lock = asyncio.Lock()
        self._own_kernel: AsyncKernelManager | None = None
        #: The kernel's number of connections, when none of them turned out to be a page of ours.
        self._without_page = 0
        self._told: set[str] = set()
        #: Its session in Jupyter, which outlasts a change of its name.
        self._session_id = ""
        #: The kernel's level is lost with a restart, so the strictest so far is kept here.
        self._privacy = ""

    async def call(self, call: Call) -> Json:
        """Returns `text`, `failed` and `images`. Never cancel it, or a cell could be lost."""
        async with self._lock:
            if call.stopped.is_set():
                return STOPPED
            try:
                return await self._call(call)
            except AgentError as error:
                return {"text": str(error), "failed": True}

    async def close(self) -> None:
        kernel, self._own_kernel = self._own_kernel, None
        if kernel and kernel.has_kernel:
            await kernel.shutdown_kernel()

    async def _call(self, call: Call) -> Json:
        opened, notes = await self._find()
        results = []
        if await self._change_kernel(opened):
            cells = self._file.read().cells
            skipped = [cell.id for cell in cells if SKIP_TAG in cell.metadata.get("tags", ())]
            results.append(await self._run(opened, call, {"skipped": skipped}))
        if not any(result["failed"] for result in results):
            asked = {"name": call.name, "arguments": call.arguments}
            results.insert(0, await self._run(opened, call, asked))
        where = "in its kernel in Jupyter" if opened else "in a kernel of its own"
        notes = [f"The notebook is {self._file.path}, {where}.", *notes]
        news = [note for note in notes if note not in self._told]
        self._told = set(notes)
        texts = [*(result["text"] for result in results), *news]
        return results[0] | {"text": "\n\n".join(filter(None, texts))}

    async def _change_kernel(self, opened: OpenNotebook | None) -> bool:
        """Returns whether the kernel must catch up: it is our new one, or takes over from ours."""
        had_own = self._own_kernel is not None
        if not opened and self._own_kernel and await self._own_kernel.is_alive():
            return False
        await self.close()
        if not opened:
            self._own_kernel = await _start_kernel(self._file)
        return had_own or not opened

    async def _run(self, opened: OpenNotebook | None, call: Call, asked: Json) -> Json:
        try:
            async with self._connect(opened) as connection:
                if not await load_agent(connection, call):
                    return STOPPED
                has_page = self._has_page(opened)
                if not has_page:  # A page that was closed may have left some.
                    await self._write_undelivered(connection, opened)
                request = asked | {
                    "client": call.client,
                    "client_id": self._id,
                    "can_ask": call.ask is not None,
                    "privacy": strictest(self._privacy, load_settings().privacy),
                    "notebook": opened.session_id if opened else "",
                    "has_page": has_page,
                    "cells": [outline(cell) for cell in self._file.read().cells],
                }
                result = await run_call(connection, call, request)
                self._privacy = result.get("privacy", self._privacy)
                if opened and has_page and not result.get("has_page", True):
                    self._without_page = opened.connections
                await self._deliver(connection, opened)
                return result
        except RefusedError as error:
            if error.status != 409:
                raise
            raise AgentError(
                "The kernel died or was restarted during this call, and its variables are gone. "
                "The earlier cells are still in the notebook."
            ) from None

    def _has_page(self, opened: OpenNotebook | None, own_connections: int = 0) -> bool:
        others = opened.connections - own_connections if opened else 0
        if others != self._without_page:
            self._without_page = 0
        return others > self._without_page

    async def _deliver(self, connection: Connection, opened: OpenNotebook | None) -> None:
        """The user may have opened or closed the notebook while the step ran."""
        now = (await self._find())[0]
        if opened and self._has_page(now, own_connections=1):
            return
        await self._write_undelivered(connection, opened, to=None if opened else now)

    async def _write_undelivered(
        self, connection: Connection, opened: OpenNotebook | None, to: OpenNotebook | None = None
    ) -> None:
        """Into the file, or through the kernel of a notebook that is open `to` its page."""
        notebook = opened.session_id if opened else ""
        for log in (await connection.control("undelivered", notebook=notebook))["logs"]:
            # An edit with an empty id is for the prompt, which a client's run doesn't have.
            edits = [edit for edit in log["edits"] if edit["op"] != "text" and edit.get("id") != ""]
            if edits and not (to and await self._hand_over(edits, to)):
                self._file.write(edits)
            await connection.control("delivered", log=log["log"])

    async def _hand_over(self, edits: list[Edit], opened: OpenNotebook) -> bool:
        with suppress(AgentError):
            return not (await self._run(opened, Call("", {}, "", None), {"edits": edits}))["failed"]
        return False

    async def _find(self) -> tuple[OpenNotebook | None, list[str]]:
        here = Path.cwd().resolve()
        found, faults = await open_notebooks(self._file.path if self._has_file else here)
        if not self._has_file:
            self._file = default_file(here, {one.path for one in found if one.connections})
            self._has_file = True
        renamed = (one for one in found if one.session_id == self._session_id)
        opened = next(renamed, None) or next((o for o in found if o.path == self._file.path), None)
        if opened:
            self._file.path, self._session_id = opened.path, opened.session_id
        return opened, [] if opened else faults

    @asynccontextmanager
    async def _connect(self, opened: OpenNotebook | None) -> AsyncIterator[Connection]:
        connection = Connection(
            await WebSocketTransport().open(opened.channels())
            if opened
            else SocketTransport(self._own_kernel)
        )
        try:
            yield connection
        finally:
            await connection.close()


async def _start_kernel(file: NotebookFile) -> AsyncKernelManager:
    name = file.read().metadata.get("kernelspec", {}).get("name") or NATIVE_KERNEL_NAME
    manager = AsyncKernelManager(kernel_name=name)
    if name == NATIVE_KERNEL_NAME:  # This Python's, whatever else is installed by that name.
        manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
    try:
        prefer_unix_sockets(manager)
    except NoSuchKernel:
        raise AgentError(
            f"The notebook's kernel {name!r} isn't installed. Ask the user to open the notebook "
            "in Jupyter, and to choose a kernel there."
        ) from None
    # Our stdout is for the protocol alone.
    await manager.start_kernel(
        cwd=str(file.path.parent), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    return manager
