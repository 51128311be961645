"""The notebook that a client works in: which kernel runs a call, and who writes its cells.

Both are decided anew for each call, because the user may open or close the notebook at any time.
A page that has it open writes the cells. Without one, they go into the file.
"""

import asyncio
import json
import subprocess
import uuid
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_notebook

from ...agent.cell_edits import Edit, apply_edit
from ...base.errors import AgentError, UsageError
from ...base.metadata import SKIP_TAG
from ...base.settings import load_settings
from ...notebook import files
from ...notebook.protocol import outline
from ..server.handler import Json, RefusedError
from ..server.kernel_connection import Connection, SocketTransport, WebSocketTransport
from .running_servers import OpenNotebook, open_notebooks

POLL_SECONDS = 0.05
LOCK_SECONDS = 30
_IN_KERNEL = "__import__('importlib').import_module('jupyter_agent.hosts.kernel.mcp_calls')"
STOPPED: Json = {"text": "Stopped.", "failed": True}


@dataclass
class Call:
    name: str
    arguments: Json
    #: The client's name, for the user to see.
    client: str
    #: Puts a question to the user, and returns the choice. None if the client can't.
    ask: Callable[[Json], Awaitable[str]] | None
    stopped: asyncio.Event = field(default_factory=asyncio.Event)


class Notebook:
    def __init__(self, path: Path | None) -> None:
        """Without a `path`, the first call chooses one."""
        self._path = path and path.expanduser().resolve()
        if self._path:
            if self._path.suffix.lower() != ".ipynb":
                raise UsageError(f"{path} is no notebook. Name an .ipynb file.")
            files.check_writable(self._path)
            self._read()
        self._id = uuid.uuid4().hex
        self._lock = asyncio.Lock()
        self._own_kernel: AsyncKernelManager | None = None
        #: The kernel's number of connections, when none of them turned out to be a page of ours.
        self._without_page = 0
        self._told: set[str] = set()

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
        notebook = self._read()
        if opened and opened.connections != self._without_page:
            self._without_page = 0
        page = opened.session_id if opened and opened.connections > self._without_page else ""
        request = {
            "name": call.name,
            "arguments": call.arguments,
            "client": call.client,
            "client_id": self._id,
            "can_ask": call.ask is not None,
            "privacy": load_settings().privacy,
            "page": page,
            "cells": [outline(cell) for cell in notebook.cells],
            # A kernel that the user has started is left as it is, unless it takes over from ours.
            "catch_up": _runnable(notebook) if self._own_kernel or not opened else [],
        }
        connection = Connection(await self._open_transport(opened, notebook))
        try:
            result = await _run(connection, call, request)
        except RefusedError as error:
            if error.status != 409:
                raise
            raise AgentError(
                "The kernel died or was restarted during this call, and its variables are gone. "
                "The earlier cells are still in the notebook."
            ) from None
        finally:
            await connection.close()
        if opened and page and not result.get("has_page", True):
            self._without_page = opened.connections
        if result.get("edits"):
            self._write(result["edits"])
        where = "in its kernel in Jupyter" if opened else "in a kernel of its own"
        notes = [f"The notebook is {self._path}, {where}.", *notes]
        news = [note for note in notes if note not in self._told]
        self._told = set(notes)
        return result | {"text": "\n\n".join([result["text"], *news])}

    async def _find(self) -> tuple[OpenNotebook | None, list[str]]:
        here = Path.cwd().resolve()
        found, faults = await open_notebooks(self._path or here)
        if self._path is None:
            in_pages = (one.path for one in found if one.connections)
            paths = sorted({path for path in in_pages if path.is_relative_to(here)})
            if len(paths) > 1:
                raise UsageError(
                    f"Several notebooks are open: {', '.join(map(str, paths))}. Ask the user to "
                    "close the others, or to name one with --notebook."
                )
            names = (here / f"analysis{f'-{n}' if n > 1 else ''}.ipynb" for n in count(1))
            path = paths[0] if paths else next(name for name in names if not name.exists())
            files.check_writable(path)
            self._path = path
        opened = next((one for one in found if one.path == self._path), None)
        return opened, [] if opened else faults

    async def _open_transport(
        self, opened: OpenNotebook | None, notebook: NotebookNode
    ) -> SocketTransport | WebSocketTransport:
        if opened:
            await self.close()
            return await WebSocketTransport().open(opened.channels())
        if not (self._own_kernel and await self._own_kernel.is_alive()):
            await self.close()
            self._own_kernel = await self._start_kernel(notebook)
        return SocketTransport(self._own_kernel)

    async def _start_kernel(self, notebook: NotebookNode) -> AsyncKernelManager:
        assert self._path
        name = notebook.metadata.get("kernelspec", {}).get("name") or NATIVE_KERNEL_NAME
        manager = AsyncKernelManager(kernel_name=name)
        if name == NATIVE_KERNEL_NAME:  # This Python's, whatever else is installed by that name.
            manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        try:
            manager.kernel_spec_manager.get_kernel_spec(name)
        except NoSuchKernel:
            raise AgentError(
                f"The notebook's kernel {name!r} isn't installed. Ask the user to open the "
                "notebook in Jupyter, and to choose a kernel there."
            ) from None
        # Our stdout is for the protocol alone.
        await manager.start_kernel(
            cwd=str(self._path.parent), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        return manager

    def _read(self) -> NotebookNode:
        assert self._path
        if not self._path.exists() or not self._path.stat().st_size:
            empty: NotebookNode = new_notebook(metadata={"kernelspec": files.KERNELSPEC})
            return empty
        notebook = files.read_notebook(self._path, number_cells=True)
        if (language := files.language_of(notebook)) != "python":
            raise UsageError(f"{self._path} is in {language}. Name a Python notebook.")
        return notebook

    def _write(self, edits: list[Edit]) -> None:
        """Onto the file as it is now, since somebody may have saved it during the step."""
        assert self._path
        with files.file_lock(self._path, lambda line: None, LOCK_SECONDS):
            notebook = self._read()
            for edit in edits:
                apply_edit(notebook.cells, edit)
            files.write_notebook(from_dict(notebook), self._path)


def _runnable(notebook: NotebookNode) -> list[str]:
    return [cell.id for cell in notebook.cells if SKIP_TAG not in cell.metadata.get("tags", ())]


async def _run(connection: Connection, call: Call, request: Json) -> Json:
    run = uuid.uuid4().hex
    # This waits behind the user's own cells.
    loading = asyncio.ensure_future(connection.load_agent())
    stopping = asyncio.ensure_future(call.stopped.wait())
    tasks: list[asyncio.Future[Any]] = [loading, stopping]

    async def pass_on(question: Json) -> None:
        assert call.ask
        choice = await call.ask(question)
        await connection.control(
            "run_answer", run=run, question=question["id"], choice=choice, text=""
        )

    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if call.stopped.is_set():
            return STOPPED
        await loading
        await connection.control("run_open", run=run, **request)
        working = asyncio.ensure_future(connection.execute(f"{_IN_KERNEL}.work({run!r})"))
        tasks.append(working)
        is_told_to_stop = False
        while True:
            was_done = working.done()
            for text in (await connection.control("run_fetch", run=run))["events"]:
                if (event := json.loads(text))["type"] == "result":
                    return dict(event)
                tasks.append(asyncio.ensure_future(pass_on(event)))
            if was_done and call.stopped.is_set():
                return STOPPED
            if was_done:
                cause = working.result().get("ename", "it left no result")
                raise AgentError(f"The call broke off in the kernel ({cause}).")
            if call.stopped.is_set() and not is_told_to_stop:
                is_told_to_stop = True
                await connection.control("run_stop", run=run)
            await asyncio.wait([working], timeout=POLL_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
