"""The browser's process. `session.py` starts it, and describes their messages.

In a process of its own, Playwright meets no running event loop, an endless page takes none of
the kernel's memory, and Stop can end everything at once.
"""

import asyncio
import json
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from dataclasses import astuple
from itertools import count
from pathlib import Path
from typing import Any, NoReturn

import psutil
from playwright.async_api import Error, async_playwright

from ...base import processes
from ...data.files.wording import size
from .actions import Actions
from .addresses import Endpoint, WebError
from .tabs import FrozenError, SendMonitor, Tabs
from .tunnel import Tunnel

_WATCH_SECONDS = 0.25


class Worker:
    def __init__(self, folder: str, options: dict[str, Any]) -> None:
        self._folder, self._options = folder, options
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._numbers = count()
        self._run = 0
        self._calls: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._tunnel = Tunnel(self._ask)
        self._last_message = time.monotonic()
        self._writing, self._ending = threading.Lock(), threading.Lock()

    async def serve(self) -> None:
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()
        threading.Thread(target=self._watch, daemon=True).start()
        async with async_playwright() as playwright:
            tabs = Tabs(self._tunnel, SendMonitor(self._tunnel, self._report_sent))
            try:
                await tabs.start(playwright, self._options["programs"])
            except WebError as error:
                self.end(str(error))
            actions = Actions(tabs, Path(self._folder))
            while True:
                reply = await self._attempt(actions, tabs, await self._calls.get())
                with self._ending:  # If the browser is ending, the reason must be sent first.
                    self._send(reply)

    def end(self, reason: str) -> NoReturn:
        with self._ending:
            # Not by process group, because Playwright gives Chromium its own.
            processes.end(lambda: processes.find_descendants(os.getpid()), grace=0)
            shutil.rmtree(self._folder, ignore_errors=True)
            self._send({"ended": reason})
            os._exit(0)

    async def _attempt(self, actions: Actions, tabs: Tabs, call: dict[str, Any]) -> dict[str, Any]:
        try:
            return await actions.perform(**call)
        except FrozenError:
            self.end("The page stopped answering, so the browser was closed.")
        except WebError as error:
            return {"error": str(error), "safe": error.safe}
        except Error as error:
            if tabs.is_broken:
                self.end("The browser crashed.")
            # Playwright's log names the cause, such as an element that is in the way.
            lines = dict.fromkeys(line.strip(" -") for line in error.message.splitlines())
            return {"error": "\n".join(filter(None, lines))[:1000], "safe": None}

    async def _ask(self, endpoint: Endpoint, url: str) -> Any:
        number = next(self._numbers)
        self._answers[number] = asyncio.get_running_loop().create_future()
        self._send({"number": number, "run": self._run, "endpoint": astuple(endpoint), "url": url})
        try:
            return await self._answers[number]
        finally:
            del self._answers[number]

    def _report_sent(self, what: str, url: str) -> None:
        """Report at once, as the call may yet fail or be stopped."""
        self._send({"sent": what, "url": url})

    def _receive(self, message: dict[str, Any]) -> None:
        self._last_message = time.monotonic()
        if "call" in message:
            self._run = message["run"]
            self._tunnel.connect()
            self._calls.put_nowait(message["call"])
        elif "disconnect" in message:
            self._tunnel.disconnect()
        elif (answer := self._answers.get(message["answers"])) and not answer.done():
            answer.set_result(message["route"])

    def _send(self, message: dict[str, Any]) -> None:
        with self._writing, suppress(OSError):
            print(json.dumps(message), flush=True)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        for line in sys.stdin.buffer:
            if (message := json.loads(line)) is None:
                break
            loop.call_soon_threadsafe(self._receive, message)
        self.end("The browser was closed.")

    def _watch(self) -> None:
        """Runs on a thread, as a page can keep the event loop busy."""
        limits = self._options
        kernel = psutil.Process(limits["parent"])
        while True:
            time.sleep(_WATCH_SECONDS)
            with suppress(OSError, psutil.Error):
                # The kernel's end of the pipe stays open while a process that it forked lives.
                if not kernel.is_running():
                    self.end("The kernel has ended.")
                if memory_of(psutil.Process()) > limits["memory"]:
                    self.end(f"The browser was closed, as it took over {size(limits['memory'])}.")
                downloads = Path(self._folder).glob("playwright-artifacts*/*")
                if sum(path.stat().st_size for path in downloads) > limits["disk"]:
                    self.end(f"The browser was closed, as downloads passed {size(limits['disk'])}.")
                if time.monotonic() - self._last_message > limits["idle"]:
                    self.end("The browser was closed, as it had long been unused.")


def memory_of(root: psutil.Process) -> int:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)  # Each maps the same program.
    return total


if __name__ == "__main__":
    worker = Worker(sys.argv[1], json.loads(sys.argv[2]))
    try:
        asyncio.run(worker.serve())
    except Exception as failure:
        worker.end(f"The browser failed with {type(failure).__name__}.")
