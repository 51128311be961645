"""The notebook's outline during a run, for the runner, which sends it only at the start."""

from ...agent import events
from ...agent.cell_changes import edits_of
from ...agent.cell_edits import apply_edit
from ...base.metadata import Cell, Output
from ...notebook.protocol import outline


class LiveOutline:
    """Follows what the run does to the cells that the notebook had. Its own steps are left out."""

    def __init__(self, cells: list[Cell]) -> None:
        self.cells = [dict(cell) for cell in cells]
        self._outputs: list[Output] = []

    def handle(self, event: events.Event) -> None:
        for edit in edits_of(event):
            apply_edit(self.cells, edit)
        if isinstance(event, events.CellEdited):
            self._update(event.cell_id, source=event.after)
        elif isinstance(event, events.StepStarted):
            self._outputs = []
        elif isinstance(event, events.StepOutput):
            self._outputs = event._after(self._outputs)
        elif isinstance(event, events.StepFinished):
            self._update(event.cell_id, outputs=self._outputs)

    def _update(self, cell_id: str, **fields: object) -> None:
        for place, cell in enumerate(self.cells):
            if cell["id"] == cell_id:
                changed = cell | fields
                self.cells[place] = outline(changed) if "outputs" in fields else changed
