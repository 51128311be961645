"""The audit hook: Python's audit events as effects, and which of them are the step's.

An effect is the step's if it happens on one of the step's threads, and if no library causes it for
its own housekeeping. To tell, the stack is read from the effect outwards, as far as the first frame
of the user's code. An import, or a module in `_HOUSEKEEPING`, on the way means housekeeping.
"""

import os
import site
import socket
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial, wraps
from types import FrameType
from typing import Any

from ...agent.effects import Effect
from .places import Places, connecting, entry, reading, running

#: Our own event, for a library that is about to write a whole file from compiled code.
WRITE = "jupyter_agent.write"

_WRITES = os.O_WRONLY | os.O_RDWR | os.O_TRUNC

FILE_EFFECTS = frozenset({"create", "overwrite", "delete", "outside"})
_HELPERS = frozenset({"process", "network"})
_ALL = FILE_EFFECTS | _HELPERS | {"credentials", "install", "sql", "thread"}

#: By the start of a module's name. None of these runs work for the user on the way to an effect.
_HOUSEKEEPING = {
    ("importlib._bootstrap", "_frozen_importlib", "IPython.core.history"): _ALL,
    ("IPython.core.ultratb", "IPython.core.magics.script", "debugpy", "_pydev"): _ALL,
    ("matplotlib.font_manager", "matplotlib.texmanager", "matplotlib.dviread"): _ALL,
    ("numba.core.caching", "numba.misc", "jedi", "parso", "pytensor.link", "torch._inductor"): _ALL,
    ("joblib.externals.loky.backend", "joblib._memmapping_reducer", "joblib.disk"): _ALL,
    ("joblib._store_backends", "multiprocessing.popen_", "multiprocessing.util"): _ALL,
    ("multiprocessing.resource_", "multiprocessing.forkserver", "multiprocessing.heap"): _ALL,
    ("multiprocessing.connection", "distributed.comm", "distributed.diskutils"): _ALL,
    ("partd.", "zict.", "dask.config"): FILE_EFFECTS,
    ("platform", "uuid", "ctypes.util", "threadpoolctl", "cpuinfo", "numpy.testing"): _HELPERS,
    ("distributed.", "py4j.", "pyspark.", "kaleido", "choreographer", "graphviz."): _HELPERS,
    ("matplotlib.animation", "matplotlib.backends.backend_pgf", "PIL.EpsImagePlugin"): {"process"},
    ("requests.utils", "httpx._auth", "jupyter_client."): {"credentials"},
}
#: A library's methods that draw an object, which they may leave to a program such as Graphviz.
_DRAWS = ("_repr_", "show_graph")
#: Frames beyond these only carry the user's work.
_RUNS_WORK = {"dask._task_spec", "dask.core"}
_PACKAGE = __name__.partition(".")[0]

# A hook can't be removed, and Python calls it for each `id()` in the user's own cells. So it is
# a `partial`, whose function can be swapped: between steps that is a C function that does nothing.
_IDLE = dict[str, Any]().get
_hook = partial(_IDLE)
_listeners: list["Listener"] = []


def _name(path: Any, folder: int | None = None) -> str:
    """A path that is relative to an open folder is known only where there is a /proc."""
    name = os.fsdecode(path)
    return name if folder is None or folder < 0 else os.path.join(f"/proc/self/fd/{folder}", name)


def _open(places: Places, path: Any, mode: Any, flags: int) -> list[Effect]:
    if isinstance(path, int):
        return []
    name = _name(path)
    if not flags & _WRITES and not flags & os.O_CREAT:
        found = [] if name.endswith(".pyc") else reading(name)
        return [one for one in found if os.path.isfile(name) and not places.is_made(one.target)]
    if os.path.exists(name):
        if flags & os.O_EXCL or not flags & _WRITES or os.path.isdir(name):
            return []
    elif not flags & os.O_CREAT:
        return []
    return places.writing(os.path.realpath(name), replaces=bool(flags & os.O_TRUNC))


def _remove(places: Places, path: Any, folder: int | None = None) -> list[Effect]:
    name = entry(_name(path, folder))
    return [Effect("delete", name)] if os.path.lexists(name) else []


def _rename(places: Places, source: Any, destination: Any, *folders: int) -> list[Effect]:
    gone = _remove(places, source, folders[0])
    return gone and gone + places.writing(entry(_name(destination, folders[1])))


def _make(places: Places, path: Any, folder: int | None = None) -> list[Effect]:
    name = entry(_name(path, folder))
    return [] if os.path.lexists(name) else places.writing(name)


def _sqlite(places: Places, path: Any) -> list[Effect]:
    name = _name(path)
    return [] if not name or name.startswith((":memory:", "file:")) else _make(places, name)


def _run(command: Any) -> list[Effect]:
    if isinstance(command, str | bytes | os.PathLike):
        return [running(os.fsdecode(command))]
    return [running([os.fsdecode(word) for word in command])]


def _send(places: Places, sender: Any, address: Any) -> list[Effect]:
    if isinstance(address, tuple):
        return [connecting(*address[:2])]
    return [Effect("network", os.fsdecode(address).replace("\0", "@"))] if address else []


def _connect(places: Places, sender: Any, address: Any) -> list[Effect]:
    # Connecting a datagram socket sends nothing. Libraries do it to learn their own address.
    return [] if sender.type == socket.SOCK_DGRAM else _send(places, sender, address)


def _resolve(places: Places, host: Any, port: Any, *rest: Any) -> list[Effect]:
    """Asking here, and not at the connection, lets the question name the host."""
    return [connecting(host, port)] if host and port and port != "0" else []


EVENTS: dict[str, Callable[..., list[Effect]]] = {
    "open": _open,
    WRITE: lambda places, path: places.writing(os.path.realpath(path)),
    "os.remove": _remove,
    "os.rmdir": _remove,
    "shutil.rmtree": _remove,
    "os.rename": _rename,
    "os.truncate": lambda places, path, length: _open(places, path, None, os.O_WRONLY),
    "os.mkdir": lambda places, path, mode, folder: _make(places, path, folder),
    "os.symlink": lambda places, source, path, folder: _make(places, path, folder),
    "os.link": lambda places, source, path, _, folder: _make(places, path, folder),
    "sqlite3.connect": _sqlite,
    "subprocess.Popen": lambda places, program, command, *rest: _run(command),
    "os.system": lambda places, command: _run(command),
    "os.exec": lambda places, program, command, environment: _run(command),
    "os.posix_spawn": lambda places, program, command, environment: _run(command),
    "os.spawn": lambda places, mode, program, command, environment: _run(command),
    "os.startfile": lambda places, path, operation: _run(path),
    "os.fork": lambda places: [Effect("process")],
    "os.forkpty": lambda places: [Effect("process")],
    "socket.getaddrinfo": _resolve,
    "socket.connect": _connect,
    "socket.sendto": _send,
    "socket.sendmsg": _send,
}


@dataclass
class Caller:
    is_housekeeping: bool = False
    #: Some installed package, and not only the standard library, is acting.
    is_library: bool = False
    #: The command, if this is IPython running a `!` line or a magic in a shell.
    shell_command: str | None = None


def caller_of(kind: str) -> Caller:
    caller = Caller()
    frame: FrameType | None = sys._getframe(1)
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(f"{__package__}."):
            pass  # The guard's own frames say nothing about the caller.
        elif kind in _excused(module):
            caller.is_housekeeping = True
            break
        elif module in _RUNS_WORK or _is_users(module, frame.f_code.co_filename):
            break
        elif module.startswith(("IPython.", "ipykernel.")):
            if frame.f_code.co_name == "run_code":
                break
            if frame.f_code.co_name in ("system_piped", "system_raw", "getoutput"):
                caller.shell_command = str(frame.f_locals.get("cmd", ""))
        elif module.partition(".")[0] not in sys.stdlib_module_names:
            caller.is_library = True
            if kind == "process" and frame.f_code.co_name.startswith(_DRAWS):
                caller.is_housekeeping = True
                break
        frame = frame.f_back
    return caller


@cache
def _excused(module: str) -> frozenset[str]:
    if module.startswith(f"{_PACKAGE}."):
        return _ALL
    found = [kinds for starts, kinds in _HOUSEKEEPING.items() if module.startswith(starts)]
    filename = found and getattr(sys.modules.get(module), "__file__", None)
    if _is_users(module, filename or "<frozen>"):  # It may be called `platform_costs`.
        return frozenset()
    return frozenset().union(*found)


def _is_users(module: str, filename: str) -> bool:
    is_installed = filename.startswith(_installed()) or "site-packages" in filename
    return module == "__main__" or not (is_installed or filename.startswith("<"))


@cache
def _installed() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages())


class Listener:
    """Listens to the thread that made it, and to the threads and pool work which that starts."""

    def __init__(self, on_event: Callable[[str, tuple[Any, ...]], None]) -> None:
        self._on_event = on_event
        self._threads: list[threading.Thread] = []
        self._local = threading.local()
        self._local.is_step = True

    def is_listening(self) -> bool:
        local = self._local
        if not hasattr(local, "is_step"):
            ident = threading.get_ident()
            local.is_step = any(one.ident == ident and one.is_alive() for one in self._threads)
        return bool(local.is_step)

    @contextmanager
    def set_listening(self, is_step: bool) -> Iterator[None]:
        before, self._local.is_step = self.is_listening(), is_step
        try:
            yield
        finally:
            self._local.is_step = before

    def notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self.is_listening():
            with self.set_listening(False):
                self._on_event(event, arguments)

    @contextmanager
    def active(self) -> Iterator[None]:
        _install()
        thread: Any = threading.Thread
        pool: Any = ThreadPoolExecutor
        start, submit = thread.start, pool.submit
        try:
            _listeners.append(self)
            thread.start, pool.submit = self._tracking(start), self._marking(submit)
            _point_at(_dispatch)
            yield
        finally:
            thread.start, pool.submit = start, submit
            _listeners[:] = [listener for listener in _listeners if listener is not self]
            _point_at(_dispatch if _listeners else _IDLE)

    def _is_steps_work(self) -> bool:
        return self.is_listening() and not caller_of("thread").is_housekeeping

    def _tracking(self, start: Any) -> Any:
        """Not every release of Python raises an audit event for a new thread."""

        @wraps(start)
        def tracked_start(thread: threading.Thread) -> None:
            if self._is_steps_work():
                self._threads.append(thread)
            start(thread)

        return tracked_start

    def _marking(self, submit: Any) -> Any:
        """A pool's threads may be older than the step, so the work itself carries the mark."""

        @wraps(submit)
        def marked_submit(pool: Any, work: Any, /, *arguments: Any, **options: Any) -> Any:
            is_step = self._is_steps_work()

            def marked() -> Any:
                with self.set_listening(is_step):
                    return work(*arguments, **options)

            return submit(pool, marked)

        return marked_submit


def current() -> Listener | None:
    return next(reversed(_listeners), None)


def _dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in EVENTS and (listener := current()):
        listener.notice(event, arguments)


def _point_at(function: Callable[..., Any]) -> None:
    _hook.__setstate__((function, (), None, None))  # type: ignore[attr-defined]


@cache
def _install() -> None:
    sys.addaudithook(_hook)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_listeners.clear)  # A child has nobody to ask.
