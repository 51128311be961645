"""R through rpy2's `%%R` cells. See docs/general.md.

`source`, `effects` and `magic` read such cells, and need neither R nor rpy2.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_general_kit(workspace: "Workspace") -> "Kit":
    from .tool import RKit

    return RKit(workspace.executor)
