"""A variable's description: one line, and as many of its columns or tables as there is room for.

Names that count up, such as lab_001 to lab_220, are shortened, or they would crowd out the others.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any

from .definitions import Definitions
from .values import label

SHORTEST_RUN = 8
FIRST_OF_A_RUN = 3
MAX_PARTS = 20_000
MAX_LINE_CHARACTERS = 700
REST_BUDGET = 400

# The last number in the name.
_NUMBERED = re.compile(r"(?s)(.*?)([0-9]{1,9})([^0-9]*)")

#: Says what a column or a table holds, in depth if passed True. None if that wasn't read.
Part = Callable[[bool], str | None]


@dataclass(frozen=True)
class Description:
    head: str
    #: By label. A part costs nothing until it is called.
    parts: Mapping[str, Part] = field(default_factory=dict)
    #: How to work with such a variable. The model is told once.
    advice: str = ""
    #: For a database: the tables that suit the request or the step, and what each table means.
    relevant: Callable[[], list[str]] = list
    definitions: Callable[[], list[Definitions]] = list

    def line(self, name: str, *, deep: bool = False) -> str | None:
        try:
            text = self.parts[name](deep)
        except Exception:  # One odd column must not hide the others.
            text = ""
        if text is None:
            return None
        if not deep and len(text) > MAX_LINE_CHARACTERS:
            text = f"{text[:MAX_LINE_CHARACTERS].rpartition(', ')[0]}, ... (inspect gives the rest)"
        return f"  {name} {text}".rstrip()

    def lines(self, names: Iterable[str], budget: float) -> dict[str, str]:
        """The lines of `names` that fit the budget, from the first on."""
        lines = {}
        for name in names:
            if (line := self.line(name)) is not None:
                budget -= len(line) + 1
                if budget < 0:
                    break
                lines[name] = line
        return lines


def rest_line(names: list[str], budget: int = REST_BUDGET) -> list[str]:
    text = ", ".join(in_short(names))
    if len(text) > budget:
        text = f"{text[:budget].rpartition(', ')[0]}, ...".lstrip(", ")
    return [f"  {len(names):,} more: {text}"] if names else []


def column_parts(names: Iterable[Any], summarise: Callable[[int, bool], str]) -> dict[str, Part]:
    """`summarise` takes a column's position, because names can repeat."""
    parts: dict[str, Part] = {}
    for position, name in enumerate(map(label, islice(names, MAX_PARTS))):
        key = f"{name} (again, at {position})" if name in parts else name
        parts[key] = partial(summarise, position)
    return parts


def typed_parts(columns: Iterable[tuple[Any, Any]]) -> dict[str, Part]:
    """For columns of which only the name and the type are known."""
    pairs = list(islice(columns, MAX_PARTS))
    return column_parts((name for name, _ in pairs), lambda position, _: str(pairs[position][1]))


def in_short(names: Iterable[str]) -> list[str]:
    texts = []
    for run in _runs(names):
        texts += [f"{run[0]} to {run[-1]}"] if len(run) >= SHORTEST_RUN else run
    return texts


def typed_in_short(types: Mapping[str, str]) -> Iterator[str]:
    """Each name with its type. A run ends where the type changes."""
    for kind, names in groupby(types, types.__getitem__):
        yield from (f"{text} {kind}".rstrip() for text in in_short(names))


def without_tails(names: Iterable[str]) -> Iterator[str]:
    for run in _runs(names):
        yield from run[:FIRST_OF_A_RUN] if len(run) >= SHORTEST_RUN else run


def _runs(names: Iterable[str]) -> Iterator[list[str]]:
    """Every name of a run follows from its first, so its two ends are enough."""
    run: list[str] = []
    for name in names:
        if run and name != _next(run[-1]):
            yield run
            run = []
        run.append(name)
    yield run


def _next(name: str) -> str | None:
    if found := _NUMBERED.fullmatch(name):
        return f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}{found[3]}"
    return None
