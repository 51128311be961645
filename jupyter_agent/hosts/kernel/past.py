"""The runs that this kernel can still take back."""

from collections.abc import Container
from dataclasses import dataclass, field

from ...agent.actions import Acted, Deed
from ...agent.effects import Effect
from ...agent.events import CellEdited, Event, StepFinished
from ...analyst.kernel.executor import ShellExecutor
from ...analyst.kernel.internals import Shell
from ...base.metadata import is_prompt
from ...code.names import globals_made_by
from ...data.values import listed
from ...safety.undo.journal import Journal, Obstacles, Undone
from ...safety.undo.summary import left_lines

MAX_RUNS = 20
EFFECTS_CHARACTERS = 2000


@dataclass(eq=False)
class PastRun:
    notebook: str
    prompt_id: str
    id: str = ""
    journal: Journal = field(default_factory=Journal)
    effects: list[Effect] = field(default_factory=list)
    edits: list[CellEdited] = field(default_factory=list)
    deeds: list[Deed] = field(default_factory=list)
    #: The code of its steps that worked.
    sources: list[str] = field(default_factory=list)
    #: The execution counts of its steps.
    counts: set[int | None] = field(default_factory=set)
    #: Where in the shell's history the code that ran after it begins.
    ended_at: int = 0
    #: Cells have since run again for another prompt's sake, so its journal is out of date.
    was_rebuilt: bool = False

    def hear(self, event: Event) -> None:
        self.id = event.run or self.id
        if isinstance(event, StepFinished) and event.kept:
            self.effects += event.effects
            self.counts.add(event.execution_count)
        elif isinstance(event, CellEdited):
            self.edits.append(event)
        elif isinstance(event, Acted):
            self.effects += event.effects
            self.deeds += filter(None, [event.deed])

    def left_lines(self, undone: Undone) -> list[str]:
        """All that taking it back has left as it was."""
        return left_lines(undone) + self.outside_lines()

    def outside_lines(self) -> list[str]:
        effects = listed([*dict.fromkeys(map(str, self.effects))], EFFECTS_CHARACTERS)
        return (
            [f"Not taken back, as it is outside the kernel: code ran to {effects}."]
            if effects
            else []
        )


class Past:
    def __init__(self, shell: Shell, executor: ShellExecutor) -> None:
        self.runs: list[PastRun] = []
        self._shell, self._executor = shell, executor
        shell.events.register("post_run_cell", self._release)

    def find(self, ids: Container[str | None]) -> PastRun | None:
        return next((run for run in reversed(self.runs) if run.id in ids), None)

    def add(self, run: PastRun) -> None:
        run.ended_at = len(self._shell.history_manager.input_hist_raw)
        self.runs = [*self.runs, run][-MAX_RUNS:]
        room = self._executor.budget - run.journal.size
        for older in reversed(self.runs[:-1]):
            if (room := room - older.journal.size) < 0:
                older.journal.give_up()

    def renew(self, old: PastRun, refresh: PastRun) -> None:
        """A refresh takes its run's place, along with all that it didn't do again."""
        refresh.ended_at = len(self._shell.history_manager.input_hist_raw)
        refresh.effects[:0], refresh.edits[:0], refresh.deeds[:0] = (
            old.effects,
            old.edits,
            old.deeds,
        )
        self.runs[self.runs.index(old)] = refresh
        self._executor.void(old.counts - refresh.counts)

    def drop(self, run: PastRun) -> None:
        self.runs.remove(run)
        if not run.edits:  # Or some of the counts are those of the user's cells.
            self._executor.void(run.counts)

    def were_rebuilt(self) -> None:
        for run in self.runs:
            run.was_rebuilt = True

    def code_since(self, run: PastRun) -> list[str]:
        history, void = self._shell.history_manager.input_hist_raw, self._executor.void_counts
        return [
            code
            for count, code in enumerate(history[run.ended_at :], run.ended_at)
            if count not in void and not is_prompt(code)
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
