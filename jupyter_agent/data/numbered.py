"""Names that count up, as lab_001 to lab_220 do. Spelled out, they crowd out all the others."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

LEAST_IN_A_RUN = 8
FIRST_OF_A_RUN = 3

# The last number in the name.
_NUMBERED = re.compile(r"(?s)(.*?)([0-9]{1,9})([^0-9]*)")


def in_short(names: Iterable[str]) -> list[str]:
    return [text for run in _runs(names) for text in _spelled(run)]


def typed_in_short(types: Mapping[str, str]) -> Iterator[str]:
    """Each name with its type. A run ends where the type changes."""
    for kind, names in groupby(types, types.__getitem__):
        yield from (f"{text} {kind}".rstrip() for text in in_short(names))


def without_tails(names: Iterable[str]) -> Iterator[str]:
    for run in _runs(names):
        yield from run[:FIRST_OF_A_RUN] if len(run) >= LEAST_IN_A_RUN else run


def _spelled(run: list[str]) -> list[str]:
    return [f"{run[0]} to {run[-1]}"] if len(run) >= LEAST_IN_A_RUN else run


def _runs(names: Iterable[str]) -> Iterator[list[str]]:
    """Every name of a run follows from its first, so its two ends say all."""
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
