"""Skills: `SKILL.md` folders with instructions, and optional fixed steps. See docs/skills.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .kit import SkillKit

    return SkillKit(workspace.executor.variables)
