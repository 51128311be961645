"""An A2A context is a kernel, and the cells that its tasks have run there."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from jupyter_core.utils import ensure_async

from ....base.errors import AgentError
from ....base.metadata import Cell
from ..kernel_connection import find_kernel

#: Of those that were started for contexts.
MAX_KERNELS = 8
IDLE_SECONDS = 1800


@dataclass
class Context:
    kernel_id: str
    #: The kernel was started for it, and ends with it.
    owns_kernel: bool
    cells: list[Cell] = field(default_factory=list)
    open_tasks: int = 0
    expiry: asyncio.Task[None] | None = None


class Contexts:
    def __init__(self, kernels: Any) -> None:
        self._kernels = kernels
        #: The one that has been idle for longest comes first.
        self._contexts: dict[str, Context] = {}
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def use(self, name: str, kernel_id: str, may_start: bool) -> AsyncIterator[Context]:
        """For as long as a task's run lasts. `kernel_id` is the one that it names, if any."""
        async with self._turn:
            old = self._contexts.get(name)
            if old and not old.open_tasks and old.kernel_id not in self._kernels:
                await self._end(name)
            context = self._contexts.get(name) or await self._new(kernel_id, may_start)
            if kernel_id not in ("", context.kernel_id):
                raise AgentError("This context has another kernel. Leave out its contextId.")
            self._contexts[name] = context
            context.open_tasks += 1
            if context.expiry:
                context.expiry.cancel()
        try:
            yield context
        finally:
            context.open_tasks -= 1
            if not context.open_tasks:
                self._contexts[name] = self._contexts.pop(name)
                context.expiry = asyncio.create_task(self._expire(name))

    async def _new(self, kernel_id: str, may_start: bool) -> Context:
        if kernel_id:
            find_kernel(self._kernels, kernel_id)
            return Context(kernel_id, owns_kernel=False)
        if not may_start:
            raise AgentError("You may not start a kernel here. Name one in the message's metadata.")
        await self._make_room()
        try:
            started = await ensure_async(self._kernels.start_kernel(path=""))
        except Exception as error:  # Each kind of kernel manager has its own.
            raise AgentError(f"No kernel could be started ({error!r}).") from None
        return Context(started, owns_kernel=True)

    async def _make_room(self) -> None:
        own = {name: one for name, one in self._contexts.items() if one.owns_kernel}
        if len(own) < MAX_KERNELS:
            return
        idle = next((name for name, one in own.items() if not one.open_tasks), None)
        if idle is None:
            raise AgentError(f"{MAX_KERNELS} contexts are at work. Wait, or cancel a task.")
        await self._end(idle)

    async def _expire(self, name: str) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        async with self._turn:
            await self._end(name)

    async def _end(self, name: str) -> None:
        context = self._contexts.pop(name)
        if context.expiry and context.expiry is not asyncio.current_task():
            context.expiry.cancel()
        if context.owns_kernel and context.kernel_id in self._kernels:
            await ensure_async(self._kernels.shutdown_kernel(context.kernel_id))
