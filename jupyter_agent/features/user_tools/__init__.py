"""The user's own functions as tools, whose calls are plain cells."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .calls import UsersTools

    return UsersTools(workspace.steps, workspace.executor.bindings)
