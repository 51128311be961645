"""What a notebook's prompts have used, also in runs that failed or were replaced."""

from collections.abc import Iterable

from ...agent.events import Usage
from ...base.metadata import Cell, own_marker
from ..widgets.summary import from_json


class Spending:
    """Each prompt's marker holds its total, so that the notebook's outlives the kernel."""

    def __init__(self) -> None:
        self.last_run: Usage | None = None
        self._by_notebook: dict[str, dict[str, Usage]] = {}

    def read(self, notebook: str, cells: Iterable[Cell]) -> Usage:
        """The notebook's total, with the prompts that were deleted while this kernel ran."""
        prompts = self._by_notebook.setdefault(notebook, {})
        for cell in cells:
            if cell["id"] not in prompts and (stored := own_marker(cell).get("spent")):
                prompts[cell["id"]] = from_json(Usage, stored)
        return Usage.total(prompts.values())

    def add(self, notebook: str, cell_id: str, usage: Usage) -> Usage:
        """Returns the prompt's new total."""
        self.last_run = usage if usage.requests else self.last_run
        prompts = self._by_notebook.setdefault(notebook, {})
        prompts[cell_id] = prompts.get(cell_id, Usage()) + usage
        return prompts[cell_id]
