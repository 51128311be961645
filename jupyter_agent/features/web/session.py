"""Starts the browser's process, which is `worker.py`, and talks to it from the kernel.

Each side writes lines of JSON. During a call the worker asks about each new endpoint that a page
wants. We answer on the main thread, where the user can be asked and Stop can interrupt. At any time
the worker may report what a page has sent.
"""

import atexit
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from ...base import processes
from ...base.chromium import programs
from ...base.waiting import take
from .addresses import Endpoint, WebError, safe_error
from .permits import Route
from .saving import MAX_FILE_BYTES

MAX_MEMORY_BYTES = 2_000_000_000
IDLE_SECONDS = 1800
CLOSING_SECONDS = 2

Message = dict[str, Any]


class Session:
    """The browser starts at the first call, and keeps its pages and cookies between runs."""

    def __init__(self) -> None:
        self._worker: subprocess.Popen[bytes] | None = None
        self._run = 0
        self._sent: dict[tuple[str, str], None] = {}
        self._on_sent: Callable[[str, str], None] | None = None

    @property
    def is_open(self) -> bool:
        return self._worker is not None

    def open(self, chromium: str) -> None:
        if self._worker and self._worker.poll() is None:
            return
        self.close()
        if not find_spec("playwright"):
            raise safe_error(
                "The browser needs Playwright, which isn't installed. Install this package's "
                "`browser` extra, or run `pip install playwright`."
            )
        options = {
            "programs": programs(chromium),
            "parent": os.getpid(),
            "memory": MAX_MEMORY_BYTES,
            "disk": MAX_FILE_BYTES,
            "idle": IDLE_SECONDS,
        }
        self._folder, self._owner = tempfile.mkdtemp(prefix="browser-"), os.getpid()
        paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[3])]
        environment = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self._folder)
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self._worker = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.worker", self._folder, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self._folder,  # So that no file beside the notebook is imported.
            env=os.environ | environment,
            start_new_session=True,  # So that it can clean up after a killed kernel.
        )
        self._messages: queue.SimpleQueue[Message] = queue.SimpleQueue()
        listening = (self._worker.stdout, self._messages, self._sent)
        threading.Thread(target=_listen, args=listening, daemon=True).start()
        atexit.register(self.close)

    def call(
        self,
        request: Message,
        router: Callable[[Endpoint, str], Route | None],
        on_sent: Callable[[str, str], None],
    ) -> Message:
        """After an interrupt the session must be closed. `on_sent` is used until the run ends."""
        self._on_sent = on_sent
        self._send({"call": request, "run": self._run})
        while "endpoint" in (message := take(self._messages)):
            if message["run"] == self._run:
                route = router(Endpoint(*message["endpoint"]), message["url"])
                self._send({"answers": message["number"], "route": route and asdict(route)})
        self._report_sent()
        if "ended" in message:
            self.close()
            raise safe_error(f"{message['ended']} The next goto starts a new browser.")
        if "error" in message:
            raise WebError(message["error"], message["safe"])
        return message

    def disconnect(self) -> None:
        """What one run was allowed is not allowed after it."""
        self._run += 1
        self._send({"disconnect": True})
        self._report_sent()
        self._on_sent = None

    def close(self) -> None:
        if (worker := self._worker) is None or os.getpid() != self._owner:  # Not from a fork.
            return
        # The worker cleans up, so that nothing is left if the kernel is killed meanwhile.
        self._send(None)
        self._worker = None
        atexit.unregister(self.close)
        try:
            worker.wait(CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            processes.end(lambda: processes.find_descendants(worker.pid), grace=0)
            worker.kill()
            worker.wait()
        with suppress(OSError):
            assert worker.stdin
            worker.stdin.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._report_sent()
        self._on_sent = None

    def _report_sent(self) -> None:
        for what, url in list(self._sent):
            del self._sent[what, url]
            if self._on_sent:
                self._on_sent(what, url)

    def _send(self, message: Message | None) -> None:
        """None asks the worker to end."""
        if self._worker and self._worker.stdin:
            with suppress(OSError):  # If it has ended, its last message says why.
                self._worker.stdin.write(json.dumps(message).encode() + b"\n")
                self._worker.stdin.flush()


def _listen(
    lines: IO[bytes], messages: queue.SimpleQueue[Message], sent: dict[tuple[str, str], None]
) -> None:
    with lines, suppress(ValueError):
        for line in lines:
            if "sent" in (message := json.loads(line)):
                sent[message["sent"], message["url"]] = None
            else:
                messages.put(message)
    messages.put({"ended": "The browser ended unexpectedly."})
