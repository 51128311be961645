"""Each cell's dealings with variables, by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..notebook.metadata import is_edited, own_marker
from .cells import read_cells
from .state import State
from .values import Thing, reach

#: A seeded global generator counts as a variable, whose name starts with this.
GENERATOR = "generator "

_Held = dict[str, set[Thing]]  # The objects that each variable leads to.


@dataclass(frozen=True)
class Use:
    reads: frozenset[str] = frozenset()
    binds: frozenset[str] = frozenset()
    #: In place, under each name that leads to the object.
    changes: frozenset[str] = frozenset()
    #: These give the same whenever they run, so they are not among `binds`.
    imports: frozenset[str] = frozenset()

    @property
    def writes(self) -> frozenset[str]:
        return self.binds | self.changes

    @property
    def makes(self) -> frozenset[str]:
        """What it binds without looking at the old value."""
        return self.binds - self.reads


def uses_of(cells: Sequence[Mapping[str, Any]]) -> list[Use]:
    uses: list[Use] = []
    held: dict[str, set[Thing]] = {}

    def note(state: State) -> None:
        nonlocal held
        before, held = held, {name: reach(one.value) for name, one in state.top.names.items()}
        uses.append(_use(state, cells[state.position], before, held))

    read_cells(cells, note)
    return uses


def _use(state: State, cell: Mapping[str, Any], before: _Held, after: _Held) -> Use:
    facts, here, marker = state.facts, state.position, own_marker(cell)
    # A step was watched as it ran, so there is no need to guess what it may have changed.
    was_watched = marker.get("role") == "step" and not is_edited(cell)
    seen = marker.get("changes") if was_watched else None
    changes = set(map(str, seen)) if isinstance(seen, list) else set()
    imports = set()
    for name, binding in state.top.names.items():
        if binding.write and binding.write.equals:
            imports.add(name)
        elif name not in facts.names_bound:
            writes = (thing.changed for thing in after[name])
            if any(w and w.cell == here and (w.sure or not was_watched) for w in writes):
                changes.add(name)
    binds = set(facts.names_bound) - imports
    for name in (GENERATOR + generator for generator in state.seeded):
        if (write := state.hidden[name].changed) and write.cell == here:
            (changes if write.earlier else binds).add(name)
    changes -= binds - facts.names_read.keys()
    reads = facts.names_read.keys() | changes
    # A cell below may change what this one reads under another name.
    things = {thing for name in reads - imports for thing in before.get(name, ())}
    reads |= {name for name, own in before.items() if name not in imports and own & things}
    return Use(*map(frozenset, (reads, binds, changes, imports & facts.names_bound.keys())))
