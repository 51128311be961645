"""The general agent's file editor. See docs/general.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_general_kit(workspace: "Workspace") -> "Kit":
    from .tool import EditorKit

    return EditorKit(workspace.steps, workspace.executor)
