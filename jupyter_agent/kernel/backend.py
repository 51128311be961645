"""Keeping matplotlib's figures showing after a step that chose a backend for files."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..figures.backends import FILE_BACKENDS


@contextmanager
def kept_backend() -> Iterator[None]:
    before = _backend()
    try:
        yield
    finally:
        if before and _backend() != before and _backend().lower() in FILE_BACKENDS:
            with suppress(ImportError, ValueError):  # The old one has never been usable.
                # The inline backend sets itself up only if it is chosen before it is imported.
                sys.modules["matplotlib"].rcParams["backend"] = before
                if pyplot := sys.modules.get("matplotlib.pyplot"):
                    pyplot.switch_backend(before)


def _backend() -> str:
    if library := sys.modules.get("matplotlib"):
        # Reading it in the usual way would import pyplot, to choose one.
        chosen = dict.get(library.rcParams, "backend")
        return chosen if isinstance(chosen, str) else ""
    return os.environ.get("MPLBACKEND", "")
