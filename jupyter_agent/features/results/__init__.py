"""`--into` and `--returns`: a run's result in a variable."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...analyst.kit import Kit
    from ...analyst.workspace import Workspace


def make_kit(workspace: "Workspace") -> "Kit":
    from .kit import Results

    return Results(workspace.steps, workspace.executor.bindings)
