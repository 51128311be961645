"""Which cells must run again, so that a place in the notebook sees what Run All would give it.

A variable is out of date at a place if a cell there, or below, has changed it since it was made.
The cells above then make it anew, and those below that had changed it get to do so again.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...analyst.kernel.executor import ShellExecutor
from ...base.errors import AgentError
from ...base.metadata import Cell, is_prompt
from ...code.dataflow.variables import GENERATOR, Use, uses_of
from ...safety.undo.reading import read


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
        self._uses, self._restored = uses_of(self._cells), restored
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
    def standing(self) -> set[str]:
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
        chosen = self._closure(self._steps, self.standing)
        parts = (range(self._steps.start), self._steps, range(self._steps.stop, len(self._cells)))
        return Place(*([self._cells[at] for at in part if at in chosen] for part in parts))

    def for_removal(self, also: Collection[str] = ()) -> tuple[list[Cell], set[str]]:
        """The cells above that give the state from before the steps, and what they write.

        Those with the ids in `also` run in any case.
        """
        start, wanted = self._steps.start, set(self.step_writes)
        for at, use in enumerate(self._uses[start:], start):
            if at in self._steps:
                wanted |= use.reads
            elif self._cells[at]["id"] in self.standing:
                wanted |= {name for name in use.writes & use.reads if GENERATOR not in name}
        seeds = {at for at in range(start) if self._cells[at]["id"] in also}
        for name in wanted & self._variables.keys() | {n for n in wanted if GENERATOR in n}:
            seeds.update(self._source_of(name, start))
        chosen = sorted(at for at in self._closure(seeds, ()) if at < start)
        return [self._cells[at] for at in chosen], {
            n for at in chosen for n in self._uses[at].writes
        }

    def after_change(self, changed: set[str], reset: set[str], standing: set[str]) -> list[Cell]:
        """The `standing` cells that read what has `changed`, or wrote what was `reset`."""
        changed, seeds = changed | self.step_writes, []
        steps = {self._cells[at]["id"] for at in self._steps}
        for at in range(self._steps.stop, len(self._cells)):
            use = self._uses[at]
            if self._cells[at]["id"] in standing:
                if use.reads & changed or use.writes & (changed | reset):
                    seeds.append(at)
                changed = changed | use.writes if use.reads & changed else changed - use.makes
        return [self._cells[at] for at in sorted(self._closure(seeds, standing | steps))]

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

    def _closure(self, seeds: Iterable[int], standing: Collection[str]) -> set[int]:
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
                    one for one in self._writers(name) if one > at and self._counts(one, standing)
                )
        return chosen

    def _counts(self, at: int, standing: Collection[str]) -> bool:
        return self._ran[at] >= 0 if at < self._steps.start else self._cells[at]["id"] in standing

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
