"""A notebook without its exploration and dead ends."""

import re
from collections import defaultdict
from collections.abc import Sequence

from ...base.metadata import Cell, is_prompt, marker_of, own_marker
from .cells import has_figure, has_output, is_code, source_of
from .expressions import BUILTINS
from .graph import Graph

_HEADING = re.compile(r"(?m)^(#{1,6}) |<h([1-6])\b")


def prune(cells: Sequence[Cell], keep: Sequence[str] = ()) -> list[Cell]:
    """The cells that the results rest on, or those in `keep` and what they rest on."""
    graph = Graph(cells)
    runs: dict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(cells):
        if marker := marker_of(cell) if "id" not in cell else own_marker(cell):
            runs[marker["run"]].append(position)
    goals = set(map(graph.position, keep)) if keep else _results(cells, graph, runs)
    for run in runs.values():
        for answer in [one for one in run if one in goals and _role(cells[one]) == "answer"]:
            goals |= _evidence(cells, graph, answer, run)
    kept = graph.closure(goals)
    for run in runs.values():
        if not kept.isdisjoint(run):
            kept.update(one for one in run if _role(cells[one]) in ("prompt", "remark"))
    kept |= _prose(cells, kept) | _remarks(cells, goals)
    return [cell for position, cell in enumerate(cells) if position in kept]


def _role(cell: Cell) -> str | None:
    return marker_of(cell).get("role")


def _results(cells: Sequence[Cell], graph: Graph, runs: dict[str, list[int]]) -> set[int]:
    """Answers and charts. Without an answer, the final output and what is saved around it."""
    answers = {one for run in runs.values() for one in run if _role(cells[one]) == "answer"}
    code = [position for position, cell in enumerate(cells) if is_code(cell)]
    charts = {
        position
        for position in code
        if has_figure(cells[position])
        or "chart" in marker_of(cells[position])
        or (graph.facts[position].draws and not _has_run(cells[position]))
    }
    if answers:
        return answers | charts
    return charts | _ending(cells, graph, code) or set(range(len(cells)))


def _ending(cells: Sequence[Cell], graph: Graph, code: list[int]) -> set[int]:
    found: set[int] = set()
    has_result = False
    for position in reversed(code):
        facts = graph.facts[position]
        if has_result and not facts.traits.files_written:
            break
        shows = _shows(cells[position], graph, position)
        if shows or facts.traits.files_written:
            found.add(position)
        # After `print("Done")` or `!ls`, the result is still to be found.
        has_result |= shows and not BUILTINS.issuperset([*facts.names_read, *facts.names_bound])
    return found


def _has_run(cell: Cell) -> bool:
    return bool(cell.get("outputs") or cell.get("execution_count"))


def _shows(cell: Cell, graph: Graph, position: int) -> bool:
    if not _has_run(cell):
        return graph.facts[position].shows
    outputs = cell.get("outputs") or ()
    return not has_output(cell, "error") and any(one.get("name") != "stderr" for one in outputs)


def _evidence(cells: Sequence[Cell], graph: Graph, answer: int, run: list[int]) -> set[int]:
    """The cells that an answer was read from, and those of its run that save a file."""
    marker = marker_of(cells[answer])
    traced = marker.get("traced")
    entries = traced if isinstance(traced, list) else []
    named = [str(entry.get("cell")) if isinstance(entry, dict) else "" for entry in entries]
    found = {graph.position(cell_id) for cell_id in named if cell_id in graph}
    steps = [position for position in run if _role(cells[position]) == "step"]
    found.update(position for position in steps if graph.facts[position].traits.files_written)
    if (
        named
        and all(cell_id in graph for cell_id in named)
        and not marker.get("untraced")
        and not marker.get("described")
    ):
        return found | {position for position in steps if has_figure(cells[position])}
    showing = {position for position in steps if _shows(cells[position], graph, position)}
    # The last step may be the very thing that was asked for, though it shows nothing.
    return found | showing | {one for one in steps[-1:] if not has_output(cells[one], "error")}


def _prose(cells: Sequence[Cell], kept: set[int]) -> set[int]:
    """Text goes with the code below it, and a heading with its section.

    The text before the first code and after the last always stays.
    """
    found: set[int] = set()
    first_code = next((n for n, cell in enumerate(cells) if cell.get("cell_type") == "code"), 0)
    next_is_kept = True
    kept_under = dict.fromkeys(range(1, 7), False)  # Since the last heading of each level.
    for position, cell in reversed(list(enumerate(cells))):
        source = source_of(cell)
        if cell.get("cell_type") == "code" or _role(cell) == "answer":
            if source.strip() and (position in kept or not is_prompt(source) or _role(cell)):
                next_is_kept = position in kept
            if position in kept:
                kept_under = dict.fromkeys(kept_under, True)
            continue
        level = _heading_level(source)
        if position < first_code or next_is_kept or kept_under.get(level):
            found.add(position)
            kept_under = dict.fromkeys(kept_under, True)
        if level:
            next_is_kept = False
            kept_under.update(dict.fromkeys(range(level, 7), False))
    return found


def _remarks(cells: Sequence[Cell], results: set[int]) -> set[int]:
    """Text right below a result is about that result, unless it leads on to something."""
    below = {n + 1: cells[n + 1] for n in results if n + 1 < len(cells) and is_code(cells[n])}
    return {
        position
        for position, cell in below.items()
        if cell.get("cell_type") == "markdown"
        and _role(cell) != "answer"
        and not _heading_level(source_of(cell))
        and not source_of(cell).rstrip().endswith(":")
    }


def _heading_level(text: str) -> int:
    """That of the highest heading, or 0."""
    headings = _HEADING.findall(re.sub(r"(?s)```.*?```", "", text))
    return min((len(hashes) or int(digit) for hashes, digit in headings), default=0)
