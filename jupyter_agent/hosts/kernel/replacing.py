"""Taking back a prompt's earlier run before the new one, so that no change is made twice.

The run's journal does that where it can. After Run All, a restart or later changes it can't, and
the cells above make the variables again. Until the new run is kept, all of this can be reversed.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from ...agent.actions import UndoneActions
from ...analyst.kernel.executor import ShellExecutor
from ...base.errors import AgentError
from ...base.metadata import Cell, is_edited, is_prompt, own_marker
from ...code.dataflow.graph import Graph
from ...code.dataflow.variables import GENERATOR
from ...data.values import listed
from ...safety.undo.journal import Journal, Obstacles, Undone
from ...safety.undo.snapshot import RANDOM_STATE
from .past import Past, PastRun
from .rebuilding import Place, Rebuilder, Replayer, summarise_cells


def cells_written_by(runs: Container[str | None], prompt_id: str, cells: list[Cell]) -> list[Cell]:
    # By prompt too: a run whose kernel died in its first step has left no mark on the prompt.
    return [
        cell
        for cell in cells
        if (marker := own_marker(cell))
        and marker.get("role") != "prompt"
        and (marker["run"] in runs or marker.get("prompt") == prompt_id)
    ]


def steps_in(written: Sequence[Cell]) -> list[Cell]:
    """A result's binding is part of the answer, and would only bring the old value back."""
    return [c for c in written if c["cell_type"] == "code" and "binds" not in own_marker(c)]


def code_in(cells: Sequence[Cell]) -> list[Cell]:
    code = (cell for cell in cells if cell["cell_type"] == "code")
    return [cell for cell in code if cell["source"].strip() and not is_prompt(cell["source"])]


@dataclass
class Layout:
    """The notebook as the new run will find it."""

    above: list[Cell]
    below: list[Cell]
    #: The earlier run's cells that go.
    removed: list[Cell]
    #: Its steps that stay, and become the user's: the edited ones, and those that they need.
    adopted: list[Cell] = field(default_factory=list)
    #: For a refresh: the steps, and any cell that the user has put between them.
    repeated: list[Cell] = field(default_factory=list)
    #: The prompt has been asked before, so the new run takes its place in the notebook's order.
    is_asked_anew: bool = False


def layout_for_new_run(cells: list[Cell], start: int, written: list[Cell]) -> Layout:
    """`start` is the place after the prompt. New cells may use what is kept, so they follow it."""
    steps = code_in(written)
    edited = [cell["id"] for cell in steps if is_edited(cell)]
    needed = Graph(steps).needs(edited) if edited else set()
    adopted = [cell for cell in steps if cell["id"] in needed]
    removed = [cell for cell in written if cell["id"] not in needed and not is_edited(cell)]
    places = [at + 1 for at, cell in enumerate(cells) if cell in adopted]
    places = places or [at for at, cell in enumerate(cells) if cell in removed][:1]
    start = max([start, *places])
    above, below = (
        [c for c in part if c not in removed] for part in (cells[:start], cells[start:])
    )
    return Layout(above, below, removed, adopted)


def layout_for_refresh(cells: list[Cell], written: list[Cell]) -> Layout:
    steps = steps_in(written)
    first, last = cells.index(steps[0]), cells.index(steps[-1])
    rewritten = [
        cell
        for cell in written
        if own_marker(cell).get("role") in ("remark", "answer") or "binds" in own_marker(cell)
    ]
    removed = [cell for cell in rewritten if not is_edited(cell)]
    parts = cells[:first], cells[last + 1 :], cells[first : last + 1]
    above, below, repeated = ([cell for cell in part if cell not in removed] for part in parts)
    return Layout(above, below, removed, repeated=code_in(repeated))


class Replacement:
    def __init__(
        self, layout: Layout, run: PastRun | None, past: Past, executor: ShellExecutor
    ) -> None:
        """`run` is the earlier one, if this kernel still knows it."""
        self.layout = layout
        self.run = run
        self._past = past
        self._executor = executor
        self.notices: list[str] = []
        self.warnings: list[str] = []
        self.undone: Undone | None = None
        self.actions = UndoneActions(())
        self._journal = Journal()
        self._deleted: dict[str, object] = {}
        self._counts_before = set(executor.counts)
        self._changed: set[str] = set()
        self._reset: set[str] = set()
        self._applied: set[str] = set()
        self._after: Sequence[Cell] = ()

    def take_back(self) -> None:
        """Undo the earlier run with its journal. No code runs."""
        run = self.run
        if run is None:
            return
        if run.edits:
            self.notices.append("The earlier run's changes to your cells were kept.")
            return
        obstacles = self._past.obstacles(run)
        is_built_on = run is not self._past.runs[-1] and (obstacles.changed or obstacles.used)
        # A refresh has no model to do these again.
        if run.actions and not self.layout.repeated:
            if is_built_on:
                self.notices.append("The earlier run's changes to files were not taken back.")
            else:
                self.actions = UndoneActions(run.actions)
        self.undone = run.journal.undo(self._executor.namespace, obstacles)

    def rebuild(self, replayer: Replayer) -> None:
        """Run cells to restore what the journal couldn't. Raises if that fails too."""
        layout, undone = self.layout, self.undone
        steps = layout.repeated or code_in(layout.removed)
        if not (steps or layout.adopted or layout.is_asked_anew):
            return self._without_cells()
        restored = {*undone.restored} if undone else set()
        if RANDOM_STATE in restored:
            restored.add(GENERATOR)
        place = Place(code_in(layout.above), steps, code_in(layout.below))
        rebuilder = Rebuilder(place, self._executor, restored)
        if layout.repeated:
            needed = rebuilder.for_refresh()
            before, self._after = needed.above, needed.below
        else:
            before, self._reset = rebuilder.for_removal({cell["id"] for cell in layout.adopted})
            self._changed, self._applied = rebuilder.step_writes, rebuilder.applied
            namespace = self._executor.namespace
            gone = rebuilder.made_by_steps() & namespace.keys()
            self._deleted = {name: namespace.pop(name) for name in gone}
        if before:
            with self._executor.recording(self._journal):
                replayer.run(before)
            self._past.mark_rebuilt()
            self.notices.append(
                f"To start from the right values, {summarise_cells(before)} ran again."
            )

    def _without_cells(self) -> None:
        """With the earlier run's cells out of reach, only its journal knows what it changed."""
        if self.run and self.undone:
            journal, undone = self.run.journal, self.undone
            left = (undone.obstacles.changed | undone.lost.keys()) - {*journal.names.created}
            if names := sorted(filter(str.isidentifier, left)):
                self.warnings.append(f"The earlier run's changes to {listed(names)} still stand.")

    def catch_up(self, replayer: Replayer, new_steps: list[Cell]) -> None:
        """Once the new run is kept, the cells below get to build on it as they did on the old."""
        layout, cells = self.layout, self._after
        try:
            if self._applied:
                place = Place(code_in(layout.above), new_steps, code_in(layout.below))
                rebuilder = Rebuilder(place, self._executor)
                if names := rebuilder.taken_from_below():
                    self.warnings.append(
                        f"This used {listed(names)} as a cell below left it. Run All may differ."
                    )
                cells = rebuilder.after_change(self._changed, self._reset, self._applied)
            if cells:
                self._past.mark_rebuilt()
                replayer.run(cells)
                self.notices.append(
                    f"So that the kernel matches, {summarise_cells(cells)} ran again."
                )
        except AgentError as error:
            self.warnings.append(f"The variables may not match the cells below. {error}")

    def reverse(self) -> None:
        namespace = self._executor.namespace
        self._journal.undo(namespace, Obstacles())
        namespace.update(self._deleted)
        self._executor.void(self._executor.counts - self._counts_before)
        if self.undone:
            self.undone.redo()
        self.actions.redo()
