"""What the project's files say of its data: dictionaries, READMEs, SQL and dbt's descriptions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .kit import DocumentsKit

    return DocumentsKit()
