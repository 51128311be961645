"""The general agent's shell. See docs/general.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .bash_cells import ShellCells

    return ShellCells(workspace)


def make_general_kit(workspace: "Workspace") -> "Kit":
    from .tool import ShellKit

    return ShellKit(workspace)
