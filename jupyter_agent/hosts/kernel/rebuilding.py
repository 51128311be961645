"""Choosing cells and running them again, so that the variables are as Run All would leave them.

A variable is out of date at a place if a cell there, or below, has changed it since it was made.
The cells above then make it anew, and those below that had changed it get to do so again.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...agent import events
from ...agent.questions import Dialogue
from ...agent.tool import ToolContext
from ...analyst.kernel.executor import ShellExecutor
from ...analyst.steps import Steps
from ...analyst.tools.cells import SLOW_SECONDS
from ...base.errors import AgentError
from ...base.metadata import Cell, is_prompt
from ...base.text import clipped, counted
from ...code.dataflow.variables import GENERATOR, Use, uses_of
from ...data.values import listed
from ...safety.undo.reading import read

LINE_CHARACTERS = 40


@dataclass(frozen=True)
class Place:
    """Code cells, in order. The `steps` of a run stand between the others."""

    above: Sequence[Cell]
    steps: Sequence[Cell]
    below: Sequence[Cell]


class Rebuilder:
    """`restored` are the variables in which the steps' changes have been taken back already."""

    def __init__(
        self, place: Place, executor: ShellExecutor, restored: Collection[str] = ()
    ) -> None:
        self._cells = [*place.above, *place.steps, *place.below]
        self._steps = range(len(place.above), len(place.above) + len(place.steps))
        self._uses = uses_of(self._cells)
        self._restored = restored
        self._variables = executor.bindings()
        self._other_uses: dict[str, Use] = {}
        #: The code that has run and still counts, with when it last did.
        self._history = {
            code.strip(): count
            for count, code in enumerate(executor.inputs())
            if count not in executor.void_counts and not is_prompt(code)
        }
        self._ran = [self._history.get(cell["source"].strip(), -1) for cell in self._cells]

    @cached_property
    def step_writes(self) -> set[str]:
        return {name for at in self._steps for name in self._uses[at].writes}

    @cached_property
    def applied(self) -> set[str]:
        """The ids of the cells below whose work is in the kernel, unlike in mid Run All."""
        below = range(self._steps.stop, len(self._cells))
        if any(self._cells[at].get("queued") for at in below):
            return set()
        began = min((when for when in self._ran[: self._steps.start] if when >= 0), default=-1)
        return {self._cells[at]["id"] for at in below if self._ran[at] > began}

    def made_by_steps(self) -> set[str]:
        """The variables that would not be there without the steps."""
        first = {name: self._writers(name)[0] for name in self.step_writes}
        made = {n for n, at in first.items() if at in self._steps and n in self._uses[at].makes}
        return {name for name in made if not self._writers_elsewhere(name, self._steps.start)}

    def for_refresh(self) -> Place:
        """The steps, with all that must run before and after them."""
        chosen = self._closure(self._steps, self.applied)
        parts = (range(self._steps.start), self._steps, range(self._steps.stop, len(self._cells)))
        return Place(*([self._cells[at] for at in part if at in chosen] for part in parts))

    def for_removal(self, also: Collection[str] = ()) -> tuple[list[Cell], set[str]]:
        """The cells above that give the state from before the steps, and what they write.

        Those with the ids in `also` run in any case.
        """
        start = self._steps.start
        wanted = set(self.step_writes)
        for at, use in enumerate(self._uses[start:], start):
            if at in self._steps:
                wanted |= use.reads
            elif self._cells[at]["id"] in self.applied:
                wanted |= {name for name in use.writes & use.reads if GENERATOR not in name}
        seeds = {at for at in range(start) if self._cells[at]["id"] in also}
        for name in wanted & self._variables.keys() | {n for n in wanted if GENERATOR in n}:
            seeds.update(self._source_of(name, start))
        chosen = sorted(at for at in self._closure(seeds, ()) if at < start)
        written = {name for at in chosen for name in self._uses[at].writes}
        return [self._cells[at] for at in chosen], written

    def after_change(self, changed: set[str], reset: set[str], applied: set[str]) -> list[Cell]:
        """The `applied` cells that read what has `changed`, or wrote what was `reset`."""
        changed = changed | self.step_writes
        seeds = []
        steps = {self._cells[at]["id"] for at in self._steps}
        for at in range(self._steps.stop, len(self._cells)):
            use = self._uses[at]
            if self._cells[at]["id"] in applied:
                if use.reads & changed or use.writes & (changed | reset):
                    seeds.append(at)
                changed = changed | use.writes if use.reads & changed else changed - use.makes
        return [self._cells[at] for at in sorted(self._closure(seeds, applied | steps))]

    def taken_from_below(self) -> list[str]:
        """The variables that the steps read as a cell below had left them."""
        made: set[str] = set()
        found: set[str] = set()
        for at in self._steps:
            for name in self._uses[at].reads - made:
                later = (self._ran[one] for one in self._writers(name) if one >= self._steps.stop)
                if GENERATOR not in name and max(later, default=-1) > self._made_at(name, at):
                    found.add(name)
            made |= self._uses[at].makes
        return sorted(found)

    def _closure(self, seeds: Iterable[int], applied: Collection[str]) -> set[int]:
        chosen: set[int] = set()
        waiting = list(seeds)
        while waiting:
            if (at := waiting.pop()) in chosen:
                continue
            chosen.add(at)
            for name in self._uses[at].reads:
                waiting += self._source_of(name, at)
            for name in self._uses[at].writes:
                waiting += (
                    one
                    for one in self._writers(name)
                    if one > at and self._is_applied(one, applied)
                )
        return chosen

    def _is_applied(self, at: int, applied: Collection[str]) -> bool:
        return self._ran[at] >= 0 if at < self._steps.start else self._cells[at]["id"] in applied

    def _source_of(self, name: str, at: int) -> list[int]:
        """The cell that must run for `name` to be right at this place, if one must."""
        above = [one for one in self._writers(name) if one < at]
        if name not in self._variables and GENERATOR not in name:
            importers = [one for one in range(at) if name in self._uses[one].imports]
            return above[-1:] or importers[:1]
        made_at = self._made_at(name, at)
        later = [one for one in self._writers(name) if one >= at and self._ran[one] > made_at]
        if name in self._restored or (GENERATOR in name and GENERATOR in self._restored):
            later = [one for one in later if one not in self._steps]
        if not later or (not above and name in self._uses[later[0]].makes):
            return []
        if not above or self._writers_elsewhere(name, at):
            cause = (
                "code that is in no cell has changed it too" if above else "no cell above makes it"
            )
            raise AgentError(
                f"A change to {name} would be made twice: it can't be taken back, and {cause}. "
                f"Nothing was changed. Run the code that makes {name}, and try again."
            )
        return above[-1:]

    def _writers(self, name: str) -> list[int]:
        return [at for at, use in enumerate(self._uses) if name in use.writes]

    def _made_at(self, name: str, at: int) -> int:
        """When `name` was last made by a cell above this place, or by code that is in no cell."""
        in_cells = (self._ran[one] for one in range(at) if name in self._uses[one].makes)
        elsewhere = (when for when, use in self._elsewhere(name) if name in use.makes)
        return max([*in_cells, *elsewhere], default=-1)

    def _writers_elsewhere(self, name: str, at: int) -> bool:
        """Whether making the variable anew would lose what a deleted cell or a console did."""
        made_at = self._made_at(name, at)
        return any(when > made_at and name in use.writes for when, use in self._elsewhere(name))

    def _elsewhere(self, name: str) -> list[tuple[int, Use]]:
        return [
            (when, self._use_of(code)) for code, when in self._other_code.items() if name in code
        ]

    @cached_property
    def _other_code(self) -> dict[str, int]:
        in_cells = {cell["source"].strip() for cell in self._cells}
        return {code: when for code, when in self._history.items() if code not in in_cells}

    def _use_of(self, code: str) -> Use:
        if code not in self._other_uses:
            (use,) = uses_of([{"cell_type": "code", "source": code}])
            changes = use.reads & read(code, self._variables).written
            self._other_uses[code] = Use(use.reads, use.binds, changes)
        return self._other_uses[code]


@dataclass
class Replayer:
    """Runs the notebook's own cells in place, with no model.

    A cell's events are emitted only once the cell has succeeded, so no good output is lost.
    """

    steps: Steps
    context: ToolContext
    dialogue: Dialogue
    #: How long a source took when it last ran.
    seconds: Callable[[str], float | None]

    def run(self, cells: Sequence[Cell]) -> None:
        """Raises at the first cell that doesn't run, and names those that are left."""
        self._confirm(cells)
        for place, cell in enumerate(cells):
            if self.context.interrupts.stopped:
                raise AgentError(f"Stopped before {summarise_cells(cells[place:])} ran again.")
            self.context.emit(events.Progress(text=f"Running {summarise_cells([cell])} again"))
            buffered: list[events.Event] = []
            context = replace(self.context, emit=buffered.append)
            # A cell that is saved with an error does its work up to there, as it does in Run All.
            may_fail = bool(cell.get("error"))
            step, _ = self.steps.run(cell["source"], context, in_cell=cell["id"], may_fail=may_fail)
            if step.status != "ok" and not (may_fail and step.status == "error"):
                raise AgentError(
                    f"{summarise_cells(cells[place:])} did not run again. {step.error}"
                )
            for event in buffered:
                self.context.emit(event)

    def _confirm(self, cells: Sequence[Cell]) -> None:
        seconds = sum(self.seconds(cell["source"]) or 0 for cell in cells)
        approvals = self.context.approvals
        if seconds <= SLOW_SECONDS or not approvals or approvals.level == "none":
            return
        question = (
            f"To match the notebook, {counted(len(cells), 'cell')} must run again, which took "
            f"{seconds:.0f} s: {summarise_cells(cells)}. Go on?"
        )
        if self.dialogue.respondent and not self.dialogue.confirm(question):
            raise AgentError(f"{summarise_cells(cells)} did not run again, as you chose.")


def summarise_cells(cells: Sequence[Cell]) -> str:
    """Cells by their last lines, since their first are mostly imports."""
    lines = (cell["source"].strip().rpartition("\n")[2].strip() for cell in cells)
    return listed([f"`{clipped(line, LINE_CHARACTERS)}`" for line in lines], 300)
