"""Tools from MCP servers. Only `connection` imports the SDK."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .kit import McpKit
    from .results import Saver

    return McpKit(Saver(workspace.loader, workspace.steps, workspace.executor.variables))
