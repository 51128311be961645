"""What the model is told and given when it works on the copy of an inherited notebook."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from ...agent.messages import Briefing
from ...agent.tool import Tool
from ..kit import Kit
from .cells import listing

if TYPE_CHECKING:
    from ..run import AnalystRun

TOOLS = ("read_cell", "edit_cell", "insert_cell", "move_cell", "delete_cell", "run_cells")
INSTRUCTIONS = """\
This is a copy of a notebook that the user inherited. Its old outputs were removed, and its cells \
have just run from the top, up to the first that fails.
- Fix cells with the cell tools, which need no approval here, and go on with run_cells. python \
only adds a cell at the end. Change as little as you can.
- Never invent data: no sample, random or guessed values, files or tables. If something is \
missing, look for it under another name. If it isn't there, leave the cell and say so.
- Don't delete or disable a cell to hide a failure.
- Say what was wrong, but not whether the notebook runs now. That is checked afterwards."""
FOR_A_SMALL_MODEL = "Never make up data or files."
_FACT = "inherited notebook"


class InheritedNotebook(Kit):
    _run: "AnalystRun | None" = None

    def begin(self, run: "AnalystRun") -> Iterable[Tool]:
        self._run = run if run.options.notebook.is_copy else None
        return ()

    def end(self, *, stopped: bool) -> None:
        self._run = None

    def wanted(self) -> Iterable[str]:
        return TOOLS if self._run else ()

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        run = self._run
        if not run or known.get(_FACT) == run.id:
            return Briefing()
        if run.is_small:
            return Briefing(FOR_A_SMALL_MODEL, {_FACT: run.id}, is_safe=True)
        cells = listing(run.privacy.cells(run.options.notebook.read()))
        text = f"{INSTRUCTIONS}\n\nThe cells:\n{cells}"
        return Briefing(text, {_FACT: run.id}, is_safe=bool(run.privacy.screen))
