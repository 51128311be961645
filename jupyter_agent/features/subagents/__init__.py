"""Sub-agents: declared in files, chosen by the router or the model, and run in lockstep."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .delegation import Delegation

    return Delegation()
