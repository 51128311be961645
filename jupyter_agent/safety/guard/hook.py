"""The audit hook, and which threads it listens to.

Telling what a step asked for from what libraries do for themselves.

The stack is read from the effect outwards, as far as the first frame of the user's code. If it
passes through an import or one of the modules below, the effect is a library's own business.
"""

import os
import site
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

from .events import EVENTS

_FILES = frozenset({"create", "overwrite", "delete", "outside"})
_HELPERS = frozenset({"process", "network"})
_ALL = _FILES | _HELPERS | {"credentials", "install", "sql", "thread"}

#: By the start of a module's name. None of these runs work for the user on the way to an effect.
_OWN_BUSINESS = {
    ("importlib._bootstrap", "_frozen_importlib", "IPython.core.history"): _ALL,
    ("IPython.core.ultratb", "IPython.core.magics.script", "debugpy", "_pydev"): _ALL,
    ("matplotlib.font_manager", "matplotlib.texmanager", "matplotlib.dviread"): _ALL,
    ("numba.core.caching", "numba.misc", "jedi", "parso", "pytensor.link", "torch._inductor"): _ALL,
    ("joblib.externals.loky.backend", "joblib._memmapping_reducer", "joblib.disk"): _ALL,
    ("joblib._store_backends", "multiprocessing.popen_", "multiprocessing.util"): _ALL,
    ("multiprocessing.resource_", "multiprocessing.forkserver", "multiprocessing.heap"): _ALL,
    ("multiprocessing.connection", "distributed.comm", "distributed.diskutils"): _ALL,
    ("partd.", "zict.", "dask.config"): _FILES,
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


@dataclass
class Caller:
    is_own_business: bool = False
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
            pass
        elif kind in _excused(module):
            caller.is_own_business = True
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
                caller.is_own_business = True
                break
        frame = frame.f_back
    return caller


@cache
def _excused(module: str) -> frozenset[str]:
    if module.startswith(f"{_PACKAGE}."):
        return _ALL
    found = (
        kinds
        for starts, kinds in _OWN_BUSINESS.items()
        # A module of the user's may be called `platform_costs`.
        if module.startswith(starts) and not _is_users(module, _file_of(module))
    )
    return frozenset().union(*found)


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or "<frozen>"


def _is_users(module: str, filename: str) -> bool:
    is_installed = filename.startswith(_installed()) or "site-packages" in filename
    return module == "__main__" or not (is_installed or filename.startswith("<"))


@cache
def _installed() -> tuple[str, ...]:
    return (sysconfig.get_path("stdlib"), *site.getsitepackages())


class Listener:
    """Hears the thread that it was made on, the threads that this starts, and its pool work."""

    def __init__(self, hear: Callable[[str, tuple[Any, ...]], None]) -> None:
        self._hear = hear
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
                self._hear(event, arguments)

    @contextmanager
    def active(self) -> Iterator[None]:
        _install()
        thread: Any = threading.Thread
        pool: Any = ThreadPoolExecutor
        start, submit = thread.start, pool.submit
        try:
            _listeners.append(self)
            thread.start, pool.submit = self._noting(start), self._marking(submit)
            _point_at(_dispatch)
            yield
        finally:
            thread.start, pool.submit = start, submit
            _listeners[:] = [listener for listener in _listeners if listener is not self]
            _point_at(_dispatch if _listeners else _IDLE)

    def _is_steps_work(self) -> bool:
        return self.is_listening() and not caller_of("thread").is_own_business

    def _noting(self, start: Any) -> Any:
        """Not every release of Python raises an audit event for a new thread."""

        @wraps(start)
        def noted_start(thread: threading.Thread) -> None:
            if self._is_steps_work():
                self._threads.append(thread)
            start(thread)

        return noted_start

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
