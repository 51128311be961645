"""One call in a kernel: waiting for its turn, passing its questions on, and stopping it."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from ...base.errors import AgentError
from ..server.handler import Json
from ..server.kernel_connection import Connection

POLL_SECONDS = 0.05
STOPPED: Json = {"text": "Stopped.", "failed": True}
_IN_KERNEL = "__import__('importlib').import_module('jupyter_agent.hosts.kernel.mcp_calls')"


@dataclass
class Call:
    name: str
    arguments: Json
    #: The client's name, for the user to see.
    client: str
    #: Puts a question to the user, and returns the choice. None if the client can't.
    ask: Callable[[Json], Awaitable[str]] | None
    stopped: asyncio.Event = field(default_factory=asyncio.Event)


async def load_agent(connection: Connection, call: Call) -> bool:
    """This waits behind the user's own cells. False if the call was stopped meanwhile."""
    loading = asyncio.ensure_future(connection.load_agent())
    stopping = asyncio.ensure_future(call.stopped.wait())
    _, pending = await asyncio.wait([loading, stopping], return_when=asyncio.FIRST_COMPLETED)
    await _cancel(pending)
    if loading not in pending:
        loading.result()
    return not call.stopped.is_set()


async def _cancel(tasks: Collection[asyncio.Future[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def run_call(connection: Connection, call: Call, request: Json) -> Json:
    run = uuid.uuid4().hex
    tasks: list[asyncio.Future[Any]] = []

    async def pass_on(question: Json) -> None:
        assert call.ask
        choice = await call.ask(question)
        await connection.control(
            "run_answer", run=run, question=question["id"], choice=choice, text=""
        )

    try:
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
        await _cancel(tasks)
