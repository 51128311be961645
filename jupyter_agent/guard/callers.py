"""Telling what a step asked for from what libraries do for themselves.

The stack is read from the effect outwards, as far as the first frame of the user's code. If it
passes through an import or one of the modules below, the effect is a library's own business.
"""

import site
import sys
import sysconfig
from dataclasses import dataclass
from functools import cache
from types import FrameType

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
        if module.startswith(f"{_PACKAGE}.guard"):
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
