"""Keeping files beside a notebook from replacing the libraries that we import.

A kernel looks for modules in its working folder before the installed ones. So asking a question
would run a `pydantic.py` that came with a downloaded notebook, though no cell names it.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType


class InstalledOnly:
    """A finder for `sys.meta_path`. The imports of cells and steps are left as they are."""

    @classmethod
    def install(cls) -> None:
        if cls not in sys.meta_path and PathFinder in sys.meta_path:
            sys.meta_path.insert(sys.meta_path.index(PathFinder), cls)

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None or "" not in sys.path or not _is_for_us(sys._getframe(1)):
            return None
        local_module = PathFinder.find_spec(name, [""])
        if local_module is None or local_module.origin is None:
            return None
        here = ("", ".", os.getcwd())
        if installed := PathFinder.find_spec(name, [p for p in sys.path if p not in here]):
            return installed
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def _is_for_us(frame: FrameType | None) -> bool:
    """Whether our code is nearer to this import than a cell is."""
    while frame:
        module = str(frame.f_globals.get("__name__"))
        # `importlib.util` only looks, and IPython imports for a magic such as %load_ext.
        if module in ("__main__", "importlib.util", "IPython.core.interactiveshell"):
            return False
        if module.startswith("jupyter_agent."):
            return True
        frame = frame.f_back
    return False
