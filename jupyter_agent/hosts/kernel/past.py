"""What the kernel remembers of earlier runs: how to take them back, and what they spent."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ...agent.actions import ActionTaken, UndoableAction
from ...agent.cell_changes import CellChange
from ...agent.effects import Effect
from ...agent.events import Event, StepFinished, Usage
from ...analyst.kernel.executor import ShellExecutor
from ...analyst.kernel.internals import Shell
from ...base.metadata import Cell, is_prompt, own_marker
from ...code.names import globals_made_by
from ...data.values import listed
from ...safety.undo.journal import Journal, Obstacles, Undone
from ...safety.undo.summary import left_lines
from ..widgets.summary import from_json

MAX_RUNS = 20
EFFECTS_CHARACTERS = 2000


@dataclass(eq=False)
class PastRun:
    notebook: str
    prompt_id: str
    id: str = ""
    journal: Journal = field(default_factory=Journal)
    effects: list[Effect] = field(default_factory=list)
    edits: list[CellChange] = field(default_factory=list)
    actions: list[UndoableAction] = field(default_factory=list)
    #: The code of its steps that worked.
    sources: list[str] = field(default_factory=list)
    #: The execution counts of its steps.
    counts: set[int | None] = field(default_factory=set)
    #: Where in the shell's history the code that ran after it begins.
    ended_at: int = 0
    #: Cells have since run again for another prompt's sake, so its journal is out of date.
    was_rebuilt: bool = False

    def handle(self, event: Event) -> None:
        self.id = event.run or self.id
        if isinstance(event, StepFinished) and event.kept:
            self.effects += event.effects
            self.counts.add(event.execution_count)
        elif isinstance(event, CellChange):
            self.edits.append(event)
        elif isinstance(event, ActionTaken):
            self.effects += event.effects
            self.actions += filter(None, [event.action])

    def left_lines(self, undone: Undone) -> list[str]:
        """What taking the run back did not restore."""
        return left_lines(undone) + self.outside_lines()

    def outside_lines(self) -> list[str]:
        effects = listed([*dict.fromkeys(map(str, self.effects))], EFFECTS_CHARACTERS)
        if not effects:
            return []
        return [f"Not taken back, as it is outside the kernel: code ran to {effects}."]


class Past:
    def __init__(self, shell: Shell, executor: ShellExecutor) -> None:
        self.runs: list[PastRun] = []
        self._shell = shell
        self._executor = executor
        shell.events.register("post_run_cell", self._release)

    def find(self, ids: Container[str | None]) -> PastRun | None:
        return next((run for run in reversed(self.runs) if run.id in ids), None)

    def add(self, run: PastRun) -> None:
        run.ended_at = len(self._shell.history_manager.input_hist_raw)
        self.runs = [*self.runs, run][-MAX_RUNS:]
        free_bytes = self._executor.budget - run.journal.size
        for older in reversed(self.runs[:-1]):
            if (free_bytes := free_bytes - older.journal.size) < 0:
                older.journal.give_up()

    def renew(self, old: PastRun, refresh: PastRun) -> None:
        """A refresh takes its run's place, and inherits what it didn't do again."""
        refresh.ended_at = len(self._shell.history_manager.input_hist_raw)
        refresh.effects[:0] = old.effects
        refresh.edits[:0] = old.edits
        refresh.actions[:0] = old.actions
        self.runs[self.runs.index(old)] = refresh
        self._executor.void(old.counts - refresh.counts)

    def drop(self, run: PastRun) -> None:
        self.runs.remove(run)
        if not run.edits:  # Or some of the counts are those of the user's cells.
            self._executor.void(run.counts)

    def mark_rebuilt(self) -> None:
        for run in self.runs:
            run.was_rebuilt = True

    def code_since(self, run: PastRun) -> list[str]:
        history = self._shell.history_manager.input_hist_raw
        return [
            code
            for count, code in enumerate(history[run.ended_at :], run.ended_at)
            if count not in self._executor.void_counts and not is_prompt(code)
        ]

    def obstacles(self, run: PastRun) -> Obstacles:
        later = self.code_since(run)
        bound = {name for code in later for name in globals_made_by(code)}
        return run.journal.obstacles(self._executor.bindings(), later, bound)

    def _release(self, result: object) -> None:
        if self._executor.is_recording:
            return
        rebound_later: set[str] = set()
        variables = self._executor.bindings() if self.runs else {}
        for run in reversed(self.runs):
            run.journal.release(variables, rebound_later)
            rebound_later |= run.journal.names.changes.keys()


class Spending:
    """What a notebook's prompts have used, also in runs that failed or were replaced.

    Each prompt's marker stores its total, so that the notebook's total outlives the kernel.
    """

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
