"""The features, a folder each. To remove one, delete its folder and its name in `FEATURES`.

A feature's `__init__.py` imports nothing until it is asked to, and may define:

- `make_kit(workspace)`, which returns the `Kit` that it adds to every run;
- `make_general_kit(workspace)`, the same for the general mode alone.

`export` is not in the list: it adds nothing to a run, and the hosts call it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

#: In the order in which they review an answer, so the critic sees only what is complete. Of two
#: tools with one name the earlier is kept, so the user's own come before those of MCP servers.
FEATURES = (
    "plans",
    "memory",
    "skills",
    "subagents",
    "user_tools",
    "mcp",
    "results",
    "critic",
    "shell",
    "editor",
    "r",
    "web",
)


def hooks(name: str) -> list[Callable[..., Any]]:
    """The function of this name from each feature that has one."""
    modules = (import_module(f".{feature}", __name__) for feature in FEATURES)
    return [getattr(module, name) for module in modules if hasattr(module, name)]
