"""Where a variable comes from and what rests on it, in words."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from ..phrases import clipped
from .cells import source_of
from .graph import Graph

MAX_CELLS_LISTED = 15
MAX_LINE = 80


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
        return f"  cell {position + 1}, line {line}{note}" + f" (sets {made})" * bool(made)

    makers = {touch.position for touch in history}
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
    return f"No cell makes {name}." + f" Did you mean {' or '.join(close)}?" * bool(close)


def _line(cell: Mapping[str, Any], number: int) -> str:
    lines = source_of(cell).split("\n")
    line = next((one.strip() for one in lines[number - 1 :] if one.strip()), "")
    return clipped(line, MAX_LINE)


def _few(entries: list[str]) -> list[str]:
    if len(entries) <= MAX_CELLS_LISTED:
        return entries
    half = MAX_CELLS_LISTED // 2
    return [*entries[:half], f"  … {len(entries) - 2 * half:,} more cells …", *entries[-half:]]
