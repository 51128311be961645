"""Telling the user's own variables from those that the agent made."""

from ..notebook.metadata import Cell, own_marker
from ..undo.journal import Journal
from .names import globals_made_by


class Owners:
    def __init__(self) -> None:
        self._agents: dict[str, int] = {}  # The id of the value that a run left in each name.

    def note(self, journal: Journal) -> None:
        self._agents |= {name: id(after) for name, (_, after) in journal.names.changes.items()}

    def is_users(self, above: list[Cell], name: str, value: object) -> bool:
        if self._agents.get(name) == id(value):
            return False
        # After Run All, only the notebook knows.
        for cell in reversed(above):
            source = cell["source"]
            if cell["cell_type"] == "code" and name in source and name in globals_made_by(source):
                return own_marker(cell).get("role") != "step"
        return True
