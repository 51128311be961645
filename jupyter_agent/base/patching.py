"""Wrapping a library's functions for a while, even if the library is imported later."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any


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
