"""Which cells of a notebook need which, if it is run from the top."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ...base.errors import UsageError
from .cells import read_cells
from .state import Facts, Traits
from .values import Write, reach


class Origin(NamedTuple):
    position: int
    line: int
    how: Literal["makes", "changes", "may change"]


class Graph:
    """A cell without an id goes by its position from 0, as a string."""

    def __init__(self, cells: Sequence[Mapping[str, Any]]) -> None:
        self.ids = [str(cell.get("id", position)) for position, cell in enumerate(cells)]
        self._positions = {cell_id: position for position, cell_id in enumerate(self.ids)}
        self._state = read_cells(cells)
        self.facts: list[Facts] = self._state.cells

    def __contains__(self, cell_id: str) -> bool:
        return cell_id in self._positions

    def needs(self, cell_ids: Iterable[str]) -> set[str]:
        """These cells, and all that must run before them."""
        return {self.ids[position] for position in self.closure(map(self.position, cell_ids))}

    def makers(self, name: str) -> list[str]:
        """The cells that gave a variable the value that it has at the end, in order."""
        return [self.ids[origin.position] for origin in self.history(name)]

    def traits(self, cell_id: str) -> Traits:
        """What a cell does that may not repeat."""
        return self.facts[self.position(cell_id)].traits

    def position(self, cell_id: str) -> int:
        if cell_id not in self._positions:
            raise UsageError(
                f"No cell has the id {cell_id!r}. A cell's id is its `id` in the .ipynb file."
            )
        return self._positions[cell_id]

    def closure(self, positions: Iterable[int]) -> set[int]:
        kept: set[int] = set()
        seen: set[Write] = set()
        waiting = list(positions)
        # For each import that several cells make: those cells, and the first that must have it.
        imports: dict[int, tuple[list[int], int]] = {}
        while waiting or imports:
            if not waiting:
                equals, last = imports.pop(next(iter(imports)))
                if not any(one in kept for one in equals if one <= last):
                    waiting.append(equals[0])
                continue
            position = waiting.pop()
            if position in kept:
                continue
            kept.add(position)
            for write in _ancestry(self.facts[position].reads, seen):
                if write.equals and write.cell is not None:
                    _, last = imports.get(id(write.equals), (None, write.cell))
                    imports[id(write.equals)] = write.equals, min(last, write.cell)
                elif write.cell is not None:
                    waiting.append(write.cell)
        return kept

    def lines_needed(self, positions: set[int]) -> dict[int, int]:
        """Of these cells, in order, the first line of each that another of them needs."""
        lines: dict[int, int] = {}
        seen: set[Write] = set()
        for position in sorted(positions, reverse=True):
            above = (write for write in self.facts[position].reads if write.cell != position)
            for write in _ancestry(above, seen):
                if write.cell is not None:
                    lines[write.cell] = min(write.line, lines.get(write.cell, write.line))
        return {position: lines.get(position, 1) for position in sorted(positions)}

    def users(self, name: str) -> dict[int, int]:
        """The cells that rest on a variable, each with the first line that does."""
        sources = set.union(*self._writes(name))
        made = {origin.position for origin in self.history(name) if origin.how == "makes"}
        found: dict[int, int] = {}
        seen: set[Write] = set()
        tainted: set[Write] = set()
        for position, facts in enumerate(self.facts):
            own = []
            for write in _oldest_first(facts.reads, seen):
                # An import gives the same, whatever else its cell needs.
                passed_on = write.cell in found and not write.equals
                is_source = write in sources or (write.cell in made and write.name == name)
                if is_source or passed_on or not tainted.isdisjoint(write.earlier):
                    tainted.add(write)
                elif write.cell == position:
                    own.append(write)
            if lines := [line for write, line in facts.reads.items() if write in tainted]:
                found[position] = min(lines)
                tainted.update(write for write in own if not write.equals)
        return found

    def variables(self) -> list[str]:
        return [name for name, binding in self._state.top.names.items() if binding.write]

    def _writes(self, name: str) -> tuple[set[Write], set[Write]]:
        """What bound a variable, and what changed its value in place."""
        binding = self._state.top.names.get(name)
        if binding is None:
            return set(), set()
        changes = (thing.changed for thing in reach(binding.value))
        return (
            set(_ancestry(filter(None, [binding.write]), set())),
            set(_ancestry(filter(None, changes), set())),
        )

    def history(self, name: str) -> list[Origin]:
        bound, changed = self._writes(name)
        origins: dict[int, Origin] = {}
        # Of a cell's lines, the one that says most: it binds, surely changes, or comes first.
        for write in sorted(bound | changed, key=lambda w: (w not in bound, not w.sure, w.line)):
            if write.cell is not None and write.cell not in origins:
                how: Any = "makes" if write in bound else "changes" if write.sure else "may change"
                origins[write.cell] = Origin(write.cell, write.line, how)
        # `df = df.dropna()` carries on from the value before.
        first = min(
            (origin.position for origin in origins.values() if origin.how == "makes"), default=0
        )
        carried = name in self.facts[first].names_read if origins else False
        for position in reversed(range(first)):
            if not carried:
                break
            facts = self.facts[position]
            if name in facts.names_bound:
                origins[position] = Origin(position, facts.names_bound[name], "makes")
                carried = name in facts.names_read
        return sorted(origins.values())


def _ancestry(writes: Iterable[Write], seen: set[Write]) -> Iterator[Write]:
    waiting = list(writes)
    while waiting:
        write = waiting.pop()
        if write not in seen:
            seen.add(write)
            waiting += write.earlier
            yield write


def _oldest_first(writes: Iterable[Write], seen: set[Write]) -> Iterator[Write]:
    waiting = [(write, False) for write in writes]
    while waiting:
        write, ready = waiting.pop()
        if ready:
            yield write
        elif write not in seen:
            seen.add(write)
            waiting += [(write, True), *((earlier, False) for earlier in write.earlier)]
