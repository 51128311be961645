"""How the guard, undo and the executor call the features, which they may not import.

`features/__init__.py` describes the hooks. It registers its finder when it is imported, so the
hooks are in force for every agent, in every mode, and for an export.
"""

from collections.abc import Callable
from typing import Any

finders: list[Callable[[str], list[Callable[..., Any]]]] = []


def named(name: str) -> list[Callable[..., Any]]:
    return [hook for finder in finders for hook in finder(name)]
