"""Runs that were started through the API. Each goes on whether or not anyone is listening.

`kernel/api_runs.py` is the other end.
"""

import asyncio
import json
import time
import uuid
from logging import Logger
from typing import Any
from weakref import WeakValueDictionary

from ...base.errors import AgentError, UsageError
from ...base.stored_settings import read_store
from .handler import Json, RefusedError, inside_root
from .kernel_connection import IN_KERNEL, Connection, find_kernel, open_connection

#: Of the events' format. It changes only if a field is removed or changes its meaning.
VERSION = 1
_LAST = ("run_finished", "error")

FETCH_SECONDS = 0.05
MAX_WAITING = 100
# What is kept of runs that have ended.
KEPT_SECONDS = 3600
KEPT_RUNS = 100
KEPT_BYTES = 200_000_000

_SETTINGS: dict[str, type] = {
    "model": str,
    "max_steps": int,
    "timeout": float,
    "approve": str,
    "privacy": str,
}
_NAMES = ("skill", "into", "returns")
OPTIONS: dict[str, type] = (
    _SETTINGS | {"mode": str, "critic": bool, "data": list} | dict.fromkeys(_NAMES, str)
)


class Record:
    """A run's events, for any number of readers."""

    def __init__(self) -> None:
        #: Each event as it is sent, at its number.
        self.frames: list[bytes] = []
        self.size = 0
        self.ended_at: float | None = None
        self._grown = asyncio.Event()

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None

    def add(self, event: Json) -> None:
        if self.has_ended:
            return
        number, kind = len(self.frames), event["type"]
        data = json.dumps({"number": number} | event)
        self.frames.append(f"id: {number}\nevent: {kind}\ndata: {data}\n\n".encode())
        self.size += len(self.frames[-1])
        if kind in _LAST:
            self.ended_at = time.monotonic()
        self._grown.set()

    async def event(self, number: int) -> Json:
        """Waits for it. There is none after the last."""
        await self.wait_for(number)
        event: Json = json.loads(self.frames[number].partition(b"\ndata: ")[2])
        return event

    async def wait_for(self, number: int) -> None:
        while number >= len(self.frames):
            self._grown.clear()
            await self._grown.wait()


class Run:
    def __init__(self, kernel_id: str) -> None:
        self.id = uuid.uuid4().hex
        self.kernel_id = kernel_id
        self.record = Record()
        self.record.add({"type": "queued", "version": VERSION, "run": self.id})
        self.task: asyncio.Task[None]
        self.forgotten = asyncio.Event()
        self._connection: Connection | None = None  # Set while the kernel knows of this run.
        self._has_started = False

    async def work(self, kernels: Any, request: Json) -> None:
        async with open_connection(kernels, self.kernel_id) as connection:
            await connection.load_agent()
            await connection.hand_over(read_store())
            await connection.control("run_open", run=self.id, **request)
            self._connection = connection
            working = asyncio.ensure_future(connection.execute(f"{IN_KERNEL}.work({self.id!r})"))
            try:
                await self._relay(connection, working)
            finally:
                self._connection = None
                working.cancel()
                await asyncio.gather(working, return_exceptions=True)

    async def stop(self) -> None:
        if connection := self._connection:
            await connection.control("run_stop", run=self.id)
            await self._fetch(connection)
        if not self._has_started:
            self.record.add(_stopped_in_queue())
            self.task.cancel()

    async def answer(self, question: str, choice: str, text: str = "") -> None:
        if choice in ("edit", "reply") and not text.strip():
            raise UsageError(f"The choice {choice} needs a text.")
        reply = await self.send("run_answer", question=question, choice=choice, text=text)
        if choices := reply.get("choices"):
            raise UsageError(f"This question's choices are {', '.join(choices)}.")
        if not reply.get("taken"):
            raise RefusedError(
                409, "The run isn't waiting for this answer. Use the id of its last question_asked."
            )

    async def send(self, action: str, **details: object) -> Json:
        """The kernel's reply, which is empty unless the run is under way."""
        return (
            await self._connection.control(action, run=self.id, **details)
            if self._connection
            else {}
        )

    async def _relay(self, connection: Connection, working: "asyncio.Future[Json]") -> None:
        while not self.record.has_ended:
            was_done = working.done()
            if await self._fetch(connection):
                continue
            if was_done:
                cause = working.result().get("ename", "it left no result")
                raise AgentError(f"The run broke off in the kernel ({cause}). Ask again.")
            await asyncio.sleep(FETCH_SECONDS)

    async def _fetch(self, connection: Connection) -> bool:
        events = (await connection.control("run_fetch", run=self.id)).get("events", ())
        for event in events:
            self._has_started = True
            # An output may hold NaN, which is not JSON.
            self.record.add(json.loads(event, parse_constant=lambda name: None))
        return bool(events)


class Runs:
    def __init__(self, kernels: Any, log: Logger) -> None:
        self._kernels, self._log = kernels, log
        self._runs: dict[str, Run] = {}
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    def start(self, kernel_id: str, request: Json) -> Run:
        find_kernel(self._kernels, kernel_id)
        if sum(not run.record.has_ended for run in self._runs.values()) >= MAX_WAITING:
            raise RefusedError(429, f"{MAX_WAITING} runs have not ended yet. Wait, or stop some.")
        run = Run(kernel_id)
        self._runs[run.id] = run
        run.task = asyncio.create_task(self._run_in_turn(run, request))
        run.task.add_done_callback(lambda task: self._on_end())
        return run

    def find(self, run_id: str) -> Run:
        if run_id not in self._runs:
            raise RefusedError(
                404, "There is no run with this id, or no longer. A run is kept for up to an hour."
            )
        return self._runs[run_id]

    async def _run_in_turn(self, run: Run, request: Json) -> None:
        try:
            async with self._locks.setdefault(run.kernel_id, asyncio.Lock()):
                await run.work(self._kernels, request)
        except AgentError as error:
            run.record.add({"type": "error", "message": str(error)})
        except Exception:
            self._log.exception("A run of jupyter_agent broke off")
            run.record.add({"type": "error", "message": "The run broke off. See the server's log."})

    def _on_end(self) -> None:
        self._forget_old()
        asyncio.get_running_loop().call_later(KEPT_SECONDS + 1, self._forget_old)

    def _forget_old(self) -> None:
        """The one that ended last stays for its hour, however large it is."""
        ended = [(at, run) for run in self._runs.values() if (at := run.record.ended_at)]
        size = 0
        for place, (at, run) in enumerate(sorted(ended, key=lambda pair: -pair[0])):
            size += run.record.size
            is_crowded_out = place >= KEPT_RUNS or (place > 0 and size > KEPT_BYTES)
            if is_crowded_out or time.monotonic() - at > KEPT_SECONDS:
                self._runs.pop(run.id).forgotten.set()


def _stopped_in_queue() -> Json:
    from ...agent.events import RunFinished
    from ...agent.serialize import to_json

    ending = to_json(RunFinished(stop_reason="stopped", error="Stopped."))
    return (ending or {}) | {"cells": [], "warnings": []}


def run_request(prompt: str, options: Json, contents: Any) -> Json:
    """What `Runs.start` takes. It is checked now, and not after a long wait in the queue."""
    flags = dict(options)
    data = [_data_file(contents, path) for path in flags.pop("data", ())]
    _check_flags(flags)
    return {"prompt": checked_prompt(prompt), "flags": flags, "data": data}


def checked_prompt(prompt: str) -> str:
    from ...agent.run import check_prompt

    check_prompt(prompt)
    return prompt


def _data_file(contents: Any, path: str) -> str:
    if not (found := inside_root(contents, path)).is_file():
        raise RefusedError(404, f"There is no file {path}. Name it from Jupyter's root folder.")
    return str(found)


def _check_flags(flags: Json) -> None:
    from ...agent.options import MODES
    from ...base.settings import Settings, assign
    from ...code.writing import is_name

    if flags.get("mode", MODES[0]) not in MODES:
        raise UsageError(f"The mode must be one of {', '.join(MODES)}.")
    for name in _NAMES:
        if not flags.get(name, "").isprintable() or flags.get(name, "").startswith("-"):
            raise UsageError(f"The field {name} must be a name, on one line.")
    if (into := flags.get("into")) and not is_name(into):
        raise UsageError("The field into must be a name for a Python variable, such as result.")
    for name in flags.keys() & _SETTINGS.keys():
        assign(Settings(), name, flags[name], name)
