"""The web: fetching pages, searching, and a browser in a process of its own."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_general_kit(workspace: "Workspace") -> "Kit":
    from .kit import WebKit

    return WebKit(workspace.loader)
