"""Running a notebook without a browser, as a front end that writes the agent's cells."""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import NATIVE_KERNEL_NAME, KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode, from_dict

from ..agent.cell_edits import Edit, Update, apply_edit
from ..agent.observations import plain
from ..base.errors import AgentError
from ..base.metadata import KEY, SKIP_TAG, Output, is_answered, is_prompt, marker_of
from .protocol import COPY_VARIABLE, FLAGS_VARIABLE, HOST_KEY, IOPUB_TYPE, outline
from .sockets import prefer_unix_sockets
from .stale import after_rerun

# Saving a large notebook after each quick cell would take longer than running it.
SAVE_SECONDS = 2

Write = Callable[[str], None]


class NotebookRunner(NotebookClient):
    """Runs every cell in place. After a failure, the notebook holds what was done until then."""

    works_on_copy = False

    def __init__(
        self,
        notebook: NotebookNode,
        folder: Path,
        *,
        answer: Write,
        progress: Write,
        save: Callable[[set[str]], None],
    ) -> None:
        super().__init__(
            notebook,
            timeout=None,
            record_timing=False,
            resources={"metadata": {"path": str(folder)}},
            skip_cells_with_tag="",  # Decided in `_run_cell`.
        )
        self._answer, self._progress = answer, progress
        self._save = save
        self._saved_at = time.monotonic()
        #: The ids of the cells that the runner has reached, or that a prompt has run.
        self.reached: set[str] = set()
        self._edits: list[Edit] = []
        self._if_kernel_dies: list[Edit] = []
        self._interrupted = False

    def run(self, *, own_kernel: bool, flags: dict[str, str]) -> None:
        """`flags` apply to every prompt that doesn't have its own.

        With `own_kernel`, the kernel is this Python's, whatever else is installed as "python3".
        """
        self._flags = flags
        try:
            asyncio.run(self._run(own_kernel))
        except NoSuchKernel as error:
            raise AgentError(
                f"The notebook's kernel {error.name!r} isn't installed. "
                "`jupyter kernelspec list` shows those that are."
            ) from None
        except DeadKernelError:
            raise AgentError("The kernel died, perhaps for lack of memory.") from None

    def process_message(
        self, msg: dict[str, Any], cell: NotebookNode, cell_index: int
    ) -> NotebookNode | None:
        if msg["msg_type"] != IOPUB_TYPE:
            return super().process_message(msg, cell, cell_index)
        content = msg["content"]
        if content["kind"] == "edits":
            self._edits += [edit for edit in content["edits"] if not edit.get("relayed")]
            self._if_kernel_dies = content.get("if_kernel_dies", [])
        elif content.get("text"):
            (self._answer if content["kind"] == "answer" else self._progress)(content["text"])
        return None

    async def _run(self, own_kernel: bool) -> None:
        self.km = self.create_kernel_manager()
        if own_kernel:
            self.km.kernel_name = NATIVE_KERNEL_NAME
            self.km.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        prefer_unix_sockets(self.km)
        # A flag would beat a prompt's own from the next prompt on, so privacy goes as a setting.
        flags, env = dict(self._flags), dict(os.environ)
        if level := flags.pop("privacy", None):
            env["JUPYTER_AGENT_PRIVACY"] = level
        env[FLAGS_VARIABLE] = json.dumps(flags)
        env[COPY_VARIABLE] = "1" if self.works_on_copy else ""
        # The kernel echoes what C code prints, and our stdout is for answers alone.
        async with self.async_setup_kernel(
            env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ):
            assert self.kc is not None
            with suppress(NotImplementedError):  # Windows.
                for number in (signal.SIGINT, signal.SIGTERM):
                    asyncio.get_running_loop().add_signal_handler(number, self._interrupt)
            info = await self.async_wait_for_reply(self.kc.kernel_info())
            self.nb.metadata["language_info"] = from_dict((info or {})["content"]["language_info"])
            await self._run_cells()
            self.set_widgets_metadata()

    async def _run_cells(self) -> None:
        await self._load_extension_if_missing()
        # Cells that the agent adds have run already, and those that it removes must not.
        for cell_id in [cell.id for cell in self.nb.cells]:
            ids = [cell.id for cell in self.nb.cells]
            if cell_id in ids and cell_id not in self.reached:
                self.reached.add(cell_id)
                await self._run_cell(ids.index(cell_id))
            if self._interrupted:
                raise AgentError("Stopped.")

    def _interrupt(self) -> None:
        manager = self.km
        assert isinstance(manager, AsyncKernelManager)
        if self._interrupted:  # The code ignored the first interrupt.
            stop = manager.shutdown_kernel(now=True)
        else:
            stop = manager.interrupt_kernel()
        self._interrupted = True
        self._stopping = asyncio.ensure_future(stop)

    async def _load_extension_if_missing(self) -> None:
        assert self.kc is not None
        sources = [cell.source for cell in self.nb.cells if cell.cell_type == "code"]
        if any(map(is_prompt, sources)) and not any("load_ext jupyter_agent" in s for s in sources):
            await self.async_wait_for_reply(self.kc.execute("%load_ext jupyter_agent", silent=True))

    async def _run_cell(self, index: int) -> None:
        assert self.kc is not None
        cell = self.nb.cells[index]
        if marker_of(cell).get("role") == "prompt":
            tags = {SKIP_TAG: is_answered(cell)}
            apply_edit(self.nb.cells, Update(op="update", id=cell.id, tags=tags))
        elif SKIP_TAG in cell.metadata.get("tags", ()):
            return
        self.kc.session.metadata = {KEY: marker_of(cell)} if marker_of(cell) else {}
        if asks := cell.cell_type == "code" and is_prompt(cell.source):
            cells = [outline(other) for other in self.nb.cells]
            host: dict[str, Any] = {"name": "runner", "cells": cells}
            if not is_answered(cell):  # For an export, and to undo a change to a cell.
                host["whole"] = json.dumps(self.nb)
            self.kc.session.metadata = {**cell.metadata, "cellId": cell.id, HOST_KEY: host}
        earlier = list(cell.get("outputs", ()))
        try:
            await self.async_execute_cell(cell, index)
        except CellExecutionError as error:
            raise AgentError(self._explain(error, index)) from None
        finally:
            self._edits += self._if_kernel_dies  # A run that ended has left none.
            self._if_kernel_dies = []
            self._apply_edits()
            self._mark_answers(cell, earlier)
        if asks or time.monotonic() - self._saved_at > SAVE_SECONDS:
            self._save(self.reached)
            self._saved_at = time.monotonic()

    def _mark_answers(self, cell: NotebookNode, earlier: list[Output]) -> None:
        """The cell has run, and had these outputs before."""
        self._edits += after_rerun(self.nb.cells, cell.id, cell.get("outputs", ()))
        self._apply_edits()

    def _explain(self, error: CellExecutionError, index: int) -> str:
        if self._interrupted:
            return "Stopped."
        if error.ename in ("AgentError", "UsageError") and is_prompt(self.nb.cells[index].source):
            return str(error.evalue)
        if error.ename == "StdinNotImplementedError":
            return f"Cell {index + 1} asks for input, and nobody can answer. Use -p for the value."
        return f"Cell {index + 1} failed with {error.ename}: {plain(error.evalue)}"

    def _apply_edits(self) -> None:
        """Between cells only, because nbclient holds on to the running cell's index."""
        edits, self._edits = self._edits, []
        for edit in edits:
            apply_edit(self.nb.cells, edit)
            if edit["op"] == "update" and edit.get("running"):
                self.reached.add(edit["id"])  # Running it once more would make its changes twice.
        if edits:
            self.nb.cells = [from_dict(cell) for cell in self.nb.cells]
