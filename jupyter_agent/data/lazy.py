"""Lazy frames, whose rows are elsewhere or not computed yet.

A description reads only the schema. Charts and tables also ask the engine for a few figures:
through Narwhals for Spark, Polars and DuckDB, and directly for Dask, which Narwhals is dropping.
"""

from collections.abc import Sequence
from typing import Any

from ..base.text import counted
from .description import Description, typed_parts
from .lookups import Lookups, UnavailableError
from .values import is_a, type_name

DASK_ADVICE = (
    "Dask data may not fit in memory. Filter and aggregate in Dask, and call .compute() on "
    "small results only. Preview with .head()."
)
SPARK_ADVICE = (
    "Spark data may not fit in memory. Filter and aggregate in Spark, and call .toPandas() on "
    "small results only. Preview with .limit(5).toPandas()."
)
POLARS_ADVICE = (
    "Filter and aggregate a LazyFrame before .collect(). Preview with .head().collect()."
)
RELATION_ADVICE = (
    "A DuckDB relation may not fit in memory. Aggregate in SQL, as in "
    'duckdb.sql("SELECT ... FROM name") (or .sql of the connection that made it), and call .df() '
    "on small results only. Preview with .limit(5)."
)
ARROW_ADVICE = (
    "An Arrow dataset may not fit in memory. Read it with .to_table(columns=..., filter=...)."
)
_SPARK_MODULES = ("pyspark.sql", "pyspark.sql.connect.dataframe")


def describe_lazy(value: Any, lookups: Lookups) -> Description | None:
    # Dask's `npartitions` and `divisions` look harmless, but can compute quantiles.
    if is_dask(value):
        return _lazy("Dask DataFrame", list(value.dtypes.items()), DASK_ADVICE)
    if is_a(value, "dask.dataframe", "Series"):
        return Description(f"Dask Series, lazy, {value.dtype}", advice=DASK_ADVICE)
    if is_a(value, "dask.array", "Array"):
        return Description(f"Dask Array, lazy, {value.shape} {value.dtype}", advice=DASK_ADVICE)
    if is_a(value, "duckdb", "DuckDBPyRelation"):
        columns = list(zip(value.columns, value.types, strict=True))
        return _lazy("DuckDB relation", columns, RELATION_ADVICE)
    if is_a(value, "pyarrow.dataset", "Dataset"):
        return _lazy(type_name(value), _arrow_columns(value.schema), ARROW_ADVICE)
    if is_a(value, "pyarrow", "RecordBatchReader"):
        head = f"{type_name(value)}, can be read once"
        return Description(head, typed_parts(_arrow_columns(value.schema)))
    # These two may have to ask a file store or a cluster for their schema.
    if is_a(value, "polars", "LazyFrame"):
        kind, advice = "polars.LazyFrame", POLARS_ADVICE
    elif any(is_a(value, module, "DataFrame") for module in _SPARK_MODULES):
        kind, advice = "Spark DataFrame", SPARK_ADVICE
    else:
        return None
    try:
        return _lazy(kind, lookups.get(value, lambda: _remote_columns(value), lasting=True), advice)
    except UnavailableError as error:
        return Description(f"{kind}, lazy, columns unknown ({error})", advice=advice)


def _remote_columns(frame: Any) -> list[tuple[Any, Any]]:
    is_polars = is_a(frame, "polars", "LazyFrame")
    return list(frame.collect_schema().items() if is_polars else frame.dtypes)


def _lazy(kind: str, columns: list[tuple[Any, Any]], advice: str) -> Description:
    head = f"{kind}, lazy, {counted(len(columns), 'column')}"
    return Description(head, typed_parts(columns), advice)


def _arrow_columns(schema: Any) -> list[tuple[Any, Any]]:
    return list(zip(schema.names, schema.types, strict=True))


def is_dask(value: object) -> bool:
    return is_a(value, "dask.dataframe", "DataFrame")


def is_lazy(value: Any) -> bool:
    import narwhals as nw

    return is_dask(value) or isinstance(nw.from_native(value, pass_through=True), nw.LazyFrame)


def column_kinds(frame: Any) -> dict[str, tuple[str, str]]:
    """Each column's type by its engine's name, and as "number", "date" or "other"."""
    import narwhals as nw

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
    import narwhals as nw

    return len(frame) if is_dask(frame) else nw.from_native(frame).select(nw.len()).collect().item()


def extremes(frame: Any, name: str) -> Sequence[Any]:
    import narwhals as nw

    if is_dask(frame):
        return frame[name].min().compute(), frame[name].max().compute()
    ends = nw.from_native(frame).select(low=nw.col(name).min(), high=nw.col(name).max())
    return [*ends.collect().to_pandas().iloc[0]]
