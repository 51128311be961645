"""How the guard, undo and the executor call the features, which they may not import.

`features/__init__.py` describes the hooks. It registers its finder when it is imported, so the
hooks are in force for every agent, in every mode, and for an export.
"""

from collections.abc import Callable
from typing import Any

Hooks = list[Callable[..., Any]]

_finders: list[Callable[[str], Hooks]] = []


def register(finder: Callable[[str], Hooks]) -> None:
    _finders.append(finder)


def named(name: str) -> Hooks:
    return [hook for finder in _finders for hook in finder(name)]
