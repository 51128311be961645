"""Short phrases for the notes. A file may have any number of columns, and a note is one line."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ...base.text import clipped


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in text)


def quoted(text: str, limit: int = 40) -> str:
    text = " ".join(printable(text).split())
    return f"'{clipped(text, limit)}'"


def listed(texts: Iterable[str], most: int = 4) -> str:
    return _some([quoted(text) for text in texts], most)


def consecutive(numbers: Iterable[int]) -> list[range]:
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return [range(run[0], run[-1] + 1) for run in runs]


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """As in "lines 1-3, 17"."""
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in consecutive(numbers)]
    return f"{noun}{'s' if numbers[1:] else ''} {_some(spans, 6)}"


def other_choices(chosen: str, others: Sequence[str], most: int = 12) -> list[str]:
    """The note, if one is needed, on what else the file holds."""
    return [f"Read {chosen}. Others, for --sheet: {listed(others, most)}."] if others else []


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def _some(items: list[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
