"""Running the notebook's own cells again where they stand, with no model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..agent import events
from ..agent.questions import Dialogue
from ..agent.tool import ToolContext
from ..data.values import listed
from ..errors import AgentError
from ..notebook.metadata import Cell
from ..phrases import clipped, counted
from ..tools.cells import SLOW_SECONDS
from ..tools.python import PythonTool

LINE_CHARACTERS = 40


@dataclass
class Replayer:
    """Its context's `emit` hears a cell only once that has run well, so no good output is lost."""

    python: PythonTool
    context: ToolContext
    dialogue: Dialogue
    #: How long a source took when it last ran.
    seconds: Callable[[str], float | None]

    def run(self, cells: Sequence[Cell]) -> None:
        """Raises at the first cell that doesn't run, and names those that are left."""
        self._confirm(cells)
        for place, cell in enumerate(cells):
            if self.context.interrupts.stopped:
                raise AgentError(f"Stopped before {in_short(cells[place:])} ran again.")
            self.context.emit(events.Progress(text=f"Running {in_short([cell])} again"))
            heard: list[events.Event] = []
            context = replace(self.context, emit=heard.append)
            # A cell that is saved with an error does its work up to there, as it does in Run All.
            may_fail = bool(cell.get("error"))
            step, _ = self.python.run(
                cell["source"], context, in_cell=cell["id"], may_fail=may_fail
            )
            if step.status != "ok" and not (may_fail and step.status == "error"):
                raise AgentError(f"{in_short(cells[place:])} did not run again. {step.error}")
            for event in heard:
                self.context.emit(event)

    def _confirm(self, cells: Sequence[Cell]) -> None:
        seconds = sum(self.seconds(cell["source"]) or 0 for cell in cells)
        approvals = self.context.approvals
        if seconds <= SLOW_SECONDS or not approvals or approvals.level == "none":
            return
        question = (
            f"To match the notebook, {counted(len(cells), 'cell')} must run again, which took "
            f"{seconds:.0f} s: {in_short(cells)}. Go on?"
        )
        if self.dialogue.respondent and not self.dialogue.confirm(question):
            raise AgentError(f"{in_short(cells)} did not run again, as you chose.")


def in_short(cells: Sequence[Cell]) -> str:
    """Cells by their last lines, since their first are mostly imports."""
    lines = (cell["source"].strip().rpartition("\n")[2].strip() for cell in cells)
    return listed([f"`{clipped(line, LINE_CHARACTERS)}`" for line in lines], 300)
