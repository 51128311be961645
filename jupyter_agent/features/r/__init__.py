"""R through rpy2's `%%R` cells: the tool, and R's part in the guard, undo and skills.

Reading such cells without running them is in `code/r.py`, and needs neither R nor rpy2.
"""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...agent.interrupts import Interrupts
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace
    from ...safety.guard.findings import Findings
    from ...safety.undo.keepers import Keeper


def make_general_kit(workspace: "Workspace") -> "Kit":
    from .tool import RKit

    return RKit(workspace.executor)


def check_magic(
    name: str, line: str, body: str, found: "Findings", look_up: Callable[[str], Any]
) -> bool:
    if name != "R":
        return False
    from . import guard

    guard.check_magic(line, body, found, look_up)
    return True


def magic_for(function: str) -> str | None:
    return "R" if function == "rpy2.robjects.r" else None


def keepers_for(code: str) -> dict[str, "Keeper"]:
    if not _may_run_r(code):
        return {}
    from .embedded import RState

    return {"R's variables": RState()}


def around_step(code: str, interrupts: "Interrupts") -> AbstractContextManager[None]:
    if not _may_run_r(code):
        return nullcontext()
    from .embedded import in_step

    return in_step(interrupts)


def skill_language(source: str) -> object:
    if source.split(maxsplit=1)[:1] != ["%%R"]:
        return None
    from . import skills

    return skills


def _may_run_r(code: str) -> bool:
    return "rpy2" in sys.modules or "rpy2" in code
