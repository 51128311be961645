"""Wrapping a library's functions, even if it is imported later, and putting off a slow import."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

_SLOW_MODULE = "rfc3987_syntax"


def defer_slow_import() -> None:
    """Save seconds on importing Altair or nbformat.

    Both import jsonschema. Where Jupyter Server is installed, that imports rfc3987_syntax, which
    builds large parsers. A stand-in takes its place until something really uses it.
    """
    if _SLOW_MODULE in sys.modules or not (spec := find_spec(_SLOW_MODULE)):
        return

    def real(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)  # Tools ask every module for its `__file__` and the like.
        if sys.modules.get(_SLOW_MODULE) is stand_in:
            del sys.modules[_SLOW_MODULE]
        return getattr(import_module(_SLOW_MODULE), name)

    stand_in = sys.modules[_SLOW_MODULE] = ModuleType(_SLOW_MODULE)
    vars(stand_in).update(
        __getattr__=real,
        __spec__=spec,
        __path__=spec.submodule_search_locations,
        is_valid_syntax=lambda *arguments: real("is_valid_syntax")(*arguments),
    )


@contextmanager
def after_import(names: Iterable[str], then: Callable[[str], None]) -> Iterator[None]:
    """Calls `then` once one of these modules has been imported, and before it is used."""
    finder = _Finder(set(names), then)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        finder.names.clear()
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)


class _Finder:
    def __init__(self, names: set[str], then: Callable[[str], None]) -> None:
        self.names, self._then = names, then

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in self.names:
            return None
        self.names.remove(name)  # So that the other finders are asked.
        try:
            spec = find_spec(name)
        finally:
            self.names.add(name)
        if spec and (loader := spec.loader):

            def exec_module(module: Any, original: Any = loader.exec_module) -> None:
                original(module)
                if name in self.names:
                    self._then(name)

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def wrap(module: Any, dotted: str, wrapper: Callable[[Any], Any], stack: ExitStack) -> None:
    """Wraps a function until `stack` closes. A name that the library lacks is skipped."""
    holder, _, name = dotted.rpartition(".")
    owner = getattr(module, holder, None) if holder else module
    if owner is not None and name in vars(owner):
        stack.callback(setattr, owner, name, vars(owner)[name])
        setattr(owner, name, wrapper(getattr(owner, name)))
