"""Frames whose rows are elsewhere, or not worked out yet. Only their schemas are read."""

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


def describe_lazy(value: Any, lookups: Lookups) -> Description | None:
    # Dask's `npartitions` and `divisions` look harmless, but can compute quantiles.
    if is_a(value, "dask.dataframe", "DataFrame"):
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
        kind, advice, read = "polars.LazyFrame", POLARS_ADVICE, _polars_columns
    elif _is_spark_frame(value):
        kind, advice, read = "Spark DataFrame", SPARK_ADVICE, _spark_columns
    else:
        return None
    try:
        return _lazy(kind, lookups.get(value, lambda: read(value), lasting=True), advice)
    except UnavailableError as error:
        return Description(f"{kind}, lazy, columns unknown ({error})", advice=advice)


def _is_spark_frame(value: object) -> bool:
    homes = ("pyspark.sql", "pyspark.sql.connect.dataframe")
    return any(is_a(value, home, "DataFrame") for home in homes)


def _lazy(kind: str, columns: list[tuple[Any, Any]], advice: str) -> Description:
    head = f"{kind}, lazy, {counted(len(columns), 'column')}"
    return Description(head, typed_parts(columns), advice)


def _arrow_columns(schema: Any) -> list[tuple[Any, Any]]:
    return list(zip(schema.names, schema.types, strict=True))


def _polars_columns(frame: Any) -> list[tuple[Any, Any]]:
    return list(frame.collect_schema().items())


def _spark_columns(frame: Any) -> list[tuple[Any, Any]]:
    return list(frame.dtypes)
