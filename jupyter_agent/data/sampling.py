"""The rows that stand in for a long column. Variables are described after every step."""

from functools import lru_cache
from typing import Any

MAX_ROWS_READ = 50_000
SAMPLE_ROWS = 10_000


def is_sampled(rows: int) -> bool:
    return rows > MAX_ROWS_READ


def sample_note(rows: int) -> str:
    return f" (figures from a sample of {SAMPLE_ROWS:,})" if is_sampled(rows) else ""


@lru_cache(maxsize=64)
def positions(rows: int, count: int = SAMPLE_ROWS) -> Any:
    """From all over, as files are often sorted; not evenly, as their values often take turns.

    The first and the last are among them, so that the range of a sorted column is right.
    """
    import numpy as np

    if rows <= count:
        return np.arange(rows)
    inner = np.random.default_rng(0).choice(rows - 2, count - 2, replace=False, shuffle=False)
    return np.concatenate([[0], np.sort(inner) + 1, [rows - 1]])


def arrow_sample(column: Any) -> Any:
    """Chunk by chunk, because Arrow's own `take` first joins them into one copy."""
    import pyarrow as pa

    wanted, start, taken = positions(len(column)), 0, []
    for chunk in column.chunks:
        first, last = wanted.searchsorted([start, start + len(chunk)])
        if first < last:
            taken.append(chunk.take(wanted[first:last] - start))
        start += len(chunk)
    return pa.chunked_array(taken, column.type).combine_chunks()
