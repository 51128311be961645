"""Frames that live in an engine, and the little that charts and tables ask of them.

Narwhals serves Spark, Polars and DuckDB. It is dropping Dask, whose API is pandas' own.
"""

from collections.abc import Sequence
from typing import Any

import narwhals as nw

from .values import is_a


def is_dask(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame")


def is_lazy(value: Any) -> bool:
    return is_dask(value) or isinstance(nw.from_native(value, pass_through=True), nw.LazyFrame)


def column_kinds(frame: Any) -> dict[str, tuple[str, str]]:
    """Each column's type by its engine's name, and as "number", "date" or "other"."""
    if is_dask(frame):
        kinds = {"i": "number", "u": "number", "f": "number", "M": "date"}
        return {name: (str(t), kinds.get(t.kind, "other")) for name, t in frame.dtypes.items()}
    return {
        name: (
            str(t),
            "number" if t.is_numeric() else "date" if t in (nw.Datetime, nw.Date) else "other",
        )
        for name, t in nw.from_native(frame).collect_schema().items()
    }


def count_rows(frame: Any) -> int:
    return len(frame) if is_dask(frame) else nw.from_native(frame).select(nw.len()).collect().item()


def extremes(frame: Any, name: str) -> Sequence[Any]:
    if is_dask(frame):
        return frame[name].min().compute(), frame[name].max().compute()
    ends = nw.from_native(frame).select(low=nw.col(name).min(), high=nw.col(name).max())
    return [*ends.collect().to_pandas().iloc[0]]
