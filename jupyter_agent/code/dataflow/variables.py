"""The dataflow by variable: which ones each cell uses, and where one comes from, in words."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ...base.metadata import is_edited, own_marker
from ...base.text import clipped
from .cells import read_cells, source_of
from .graph import Graph
from .state import State
from .values import Thing, reach

#: A seeded global generator counts as a variable, whose name starts with this.
GENERATOR = "generator "

_Reachable = dict[str, set[Thing]]  # The objects that each variable leads to.

MAX_CELLS_LISTED = 15
MAX_LINE = 80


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
    reachable: _Reachable = {}

    def note(state: State) -> None:
        nonlocal reachable
        before = reachable
        reachable = {name: reach(one.value) for name, one in state.top.names.items()}
        uses.append(_use(state, cells[state.position], before, reachable))

    read_cells(cells, note)
    return uses


def _use(state: State, cell: Mapping[str, Any], before: _Reachable, after: _Reachable) -> Use:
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


def explain(cells: Sequence[Mapping[str, Any]], name: str, with_source: bool = True) -> str:
    """Cells are counted from 1, text included. Without source, only names and numbers show."""
    graph = Graph(cells)
    name = re.split(r"[.\[(]", name.strip().strip("`'\""))[0]
    if not name.isidentifier():
        return "Give the name of one variable, such as df."
    history = graph.history(name)
    if not history:
        return _unknown(graph, name)

    def entry(position: int, line: int, note: str = "") -> str:
        if with_source:
            return f"  cell {position + 1}{note}: {_line(cells[position], line)}"
        made = ", ".join(list(graph.facts[position].names_bound)[:5])
        return f"  cell {position + 1}, line {line}{note}" + (f" (sets {made})" if made else "")

    makers = {origin.position for origin in history}
    below = graph.users(name)
    lines_needed = graph.lines_needed(graph.closure(makers))
    sections = {
        f"{name} comes from:": [entry(n, line, f" {how} it") for n, line, how in history],
        "That rests on:": [entry(n, line) for n, line in lines_needed.items() if n not in makers],
        f"These depend on {name}:": [entry(*one) for one in below.items() if one[0] not in makers],
    }
    text = [line for title, found in sections.items() if found for line in [title, *_few(found)]]
    if not below.keys() - makers:
        text.append(f"No other cell depends on {name}.")
    if unmade := sorted({one for n in {*makers, *lines_needed} for one in graph.facts[n].unmade}):
        text.append(f"It needs {', '.join(unmade)}, which no cell above makes.")
    return "\n".join(text)


def _unknown(graph: Graph, name: str) -> str:
    bound = [n + 1 for n, facts in enumerate(graph.facts) if name in facts.names_bound]
    if bound:
        return f"Cell {bound[-1]} makes {name}, but it is deleted afterwards."
    used = [n + 1 for n, facts in enumerate(graph.facts) if name in facts.unmade]
    if used:
        return (
            f"No cell makes {name}, but cell {used[0]} uses it. "
            "If it came from a cell that was deleted or edited, it will be missing after a restart."
        )
    close = get_close_matches(name, graph.variables())
    return f"No cell makes {name}." + (f" Did you mean {' or '.join(close)}?" if close else "")


def _line(cell: Mapping[str, Any], number: int) -> str:
    lines = source_of(cell).split("\n")
    line = next((one.strip() for one in lines[number - 1 :] if one.strip()), "")
    return clipped(line, MAX_LINE)


def _few(entries: list[str]) -> list[str]:
    if len(entries) <= MAX_CELLS_LISTED:
        return entries
    half = MAX_CELLS_LISTED // 2
    return [*entries[:half], f"  … {len(entries) - 2 * half:,} more cells …", *entries[-half:]]
