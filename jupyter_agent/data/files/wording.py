"""Short phrases for the notes. A file may have any number of columns, and a note is one line."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from ...base.text import clipped
from .code import printable


def quoted(text: str, limit: int = 40) -> str:
    text = " ".join(printable(text).split())
    return f"'{clipped(text, limit)}'"


def listed(texts: Iterable[str], most: int = 4) -> str:
    return _some([quoted(text) for text in texts], most)


def numbered(noun: str, numbers: Sequence[int]) -> str:
    """As in "lines 1-3, 17"."""
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    ]
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else f"{run[0]}" for run in runs]
    return f"{noun}{'s' * (len(numbers) > 1)} {_some(spans, 6)}"


def size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:,.0f} MB"


def _some(items: list[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
