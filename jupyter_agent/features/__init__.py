"""The features, a folder each. To remove one, delete its folder and its name in `FEATURES`.

A feature's `__init__.py` imports nothing until it is asked to, and may define:

- `make_kit(workspace)`, which returns the `Kit` that it adds to every run;
- `make_general_kit(workspace)`, the same for the general mode alone.

A feature that runs another language may also define these, which hold in every mode:

- `check_magic(name, line, body, found, look_up)` adds a magic's effects to the guard's `Findings`,
  and returns whether the magic is the feature's;
- `magic_for(function)` names the magic that a function, given by its dotted name, is checked as;
- `keepers_for(code)` returns, by name, a `Keeper` for each piece of state that undo must save;
- `around_step(code, interrupts)` returns a context manager in which the step runs;
- `skill_language(source)` returns a skill's `Language` for a cell in that language, or None.

`export` is not in the list: it adds nothing to a run, and the hosts call it.
"""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from ..safety import feature_hooks

#: In the order in which they review an answer, so the critic sees only what is complete. Of two
#: tools with one name the earlier is kept, so the user's own come before those of MCP servers.
FEATURES = (
    "plans",
    "memory",
    "documents",
    "skills",
    "subagents",
    "user_tools",
    "mcp",
    "results",
    "report",
    "critic",
    "shell",
    "editor",
    "r",
    "web",
)


@cache
def hooks(name: str) -> list[Callable[..., Any]]:
    """The function of this name from each feature that has one."""
    modules = (import_module(f".{feature}", __name__) for feature in FEATURES)
    return [getattr(module, name) for module in modules if hasattr(module, name)]


feature_hooks.finders.append(hooks)
