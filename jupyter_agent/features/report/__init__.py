"""The model's part in a report: writing the answers up, and saying which no longer stand.

The report itself is made by `export`, from the notebook alone.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .kit import Reports

    return Reports()
