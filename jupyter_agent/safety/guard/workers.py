"""Following a step's work into the processes of joblib, `multiprocessing` and `concurrent.futures`.

Each task is sent wrapped. In the worker it runs under the audit hook, which asks the kernel over a
local socket, because only the kernel can ask the user.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, wraps
from multiprocessing import AuthenticationError
from typing import Any

from ...agent.effects import Effect
from ...base.patching import wrap
from . import audit, compiled
from .findings import Findings
from .places import Places
from .watch import Refused, Watch

_POOL_METHODS = ("map", "starmap", "imap", "imap_unordered", "map_async", "starmap_async")
#: By module. In each, the work is the first argument.
_SENDERS = {
    "joblib.externals.loky.process_executor": ["ProcessPoolExecutor.submit"],
    "concurrent.futures.process": ["ProcessPoolExecutor.submit"],
    "multiprocessing.pool": [f"Pool.{name}" for name in (*_POOL_METHODS, "apply_async")],
}


@contextmanager
def following(watch: Watch, places: Places) -> Iterator[None]:
    server = _Server(watch)

    def sending(send: Any) -> Any:
        @wraps(send)
        def guarded(pool: Any, *arguments: Any, **options: Any) -> Any:
            listener = audit.current()
            # A pool's own thread hands out the later tasks, and is no thread of the step's.
            if listener and arguments and type(pool).__name__ != "ThreadPool":
                with listener.set_listening(False):
                    task = _Task(arguments[0], server.address(), server.key, places)
                arguments = task, *arguments[1:]
            return send(pool, *arguments, **options)

        return guarded

    def wrap_module(name: str, stack: ExitStack) -> None:
        for dotted in _SENDERS[name]:
            wrap(sys.modules[name], dotted, sending, stack)

    with closing(server), compiled.patching(_SENDERS.keys(), wrap_module):
        yield


class _Server:
    """The kernel's end. Its socket opens with the first task."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._lock = threading.Lock()
        self.key = os.urandom(32)

    def address(self) -> str:
        with self._lock:
            return os.fsdecode(self._socket.address)

    @cached_property
    def _socket(self) -> Any:
        from multiprocessing.connection import Listener

        # A socket's path may have about 100 characters, and on Linux it needs none.
        address = f"\0jupyter-agent-{os.urandom(8).hex()}" if sys.platform == "linux" else None
        socket = Listener(address, authkey=self.key, backlog=128)
        threading.Thread(target=self._serve, args=(socket,), daemon=True).start()
        return socket

    def _serve(self, socket: Any) -> None:
        with socket:
            while True:
                # A worker may die, and a stranger has no key.
                with suppress(OSError, EOFError, AuthenticationError), socket.accept() as line:
                    if (request := line.recv()) is None:
                        return
                    line.send(self._refusal(*request))

    def _refusal(self, effect: Effect, is_resolved: bool) -> str:
        try:
            self._watch.on_worker_effect(effect, is_resolved)
        except Refused as refusal:
            return str(refusal)
        return ""

    def close(self) -> None:
        from multiprocessing.connection import Client

        if "_socket" in vars(self):
            with suppress(OSError), Client(self.address(), authkey=self.key) as line:
                line.send(None)


@dataclass
class _Task:
    work: Callable[..., Any]
    address: str
    key: bytes
    places: Places

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        watch = _WorkerWatch(self)
        try:
            with audit.Listener(watch.on_event).active(), compiled.listening():
                return self.work(*arguments, **options)
        except Refused as refusal:  # A pool passes on only an ordinary exception.
            raise PermissionError(str(refusal)) from None


class _WorkerWatch(Watch):
    def __init__(self, task: _Task) -> None:
        super().__init__(Findings(task.places, task.places.working), set(), bool, ())
        self._task = task

    def _decide(self, effect: Effect, is_resolved: bool = False) -> None:
        from multiprocessing.connection import Client

        try:
            with Client(self._task.address, authkey=self._task.key) as line:
                line.send((effect, is_resolved))
                refusal = line.recv()
        except (OSError, EOFError):  # The step has ended, so this is the user's work by now.
            return
        if refusal:
            raise Refused(refusal)
