"""A run's events as the server keeps them, for any number of readers."""

import asyncio
import json
import time

from .handler import Json

#: Of the events' format. It changes only if a field is removed or changes its meaning.
VERSION = 1
_LAST = ("run_finished", "error")


class Record:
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
