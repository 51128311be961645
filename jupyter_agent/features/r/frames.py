"""Plain cells that mend what rpy2 would get wrong on a frame's way to R, or back."""

import datetime
import decimal
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

from .embedded import r_function

#: R's integers are smaller than this, and its negative is their NA.
_R_INTEGERS = 2**31
_EXACT_IN_FLOATS = 2**53
_FAULTS = """function(name) {
  value <- get(name, globalenv())
  fault <- function(x) {
    if (inherits(x, "Date")) "date"
    else if (is.factor(x) || !is.atomic(x) || !anyNA(x)) ""
    else typeof(x)
  }
  if (is.data.frame(value)) vapply(value, fault, "", USE.NAMES = FALSE) else fault(value)
}"""
_COLUMN_MENDS = {
    "date": 'pd.to_datetime({0}, unit="D")',
    "integer": '{0}.astype("Int64").mask({0} == -(2**31))',
    "logical": '{0}.map(str).map({{"True": True, "False": False}}).astype("boolean")',
}
_VECTOR_MENDS = {
    "date": _COLUMN_MENDS["date"],
    "integer": "np.where({0} == -(2**31), np.nan, {0})",
}


def on_the_way_in(names: list[str], variables: Mapping[str, Any]) -> tuple[str, list[str]]:
    """The cell to run first, which may be empty, and what to write after `-i`."""
    lines, inputs = [], []
    for name in names:
        if change := _fitted(variables[name]):
            lines.append(f"_{name}_for_r = {name}{change}")
        inputs.append(f"{name}=_{name}_for_r" if change else name)
    heading = "# As types that R can take."
    return "\n".join([heading, *lines]) if lines else "", inputs


def on_the_way_out(names: list[str], variables: Mapping[str, Any]) -> str:
    """The cell to run afterwards, which may be empty."""
    mends = "\n".join(line for name in names for line in _mends(name, variables.get(name)))
    modules = {"np.where(": "import numpy as np", "pd.to_datetime(": "import pandas as pd"}
    imports = [line for use, line in modules.items() if use in mends]
    heading = "# R's dates and missing values, as Python has them."
    return "\n".join([heading, *imports, mends]) if mends else ""


def _fitted(value: Any) -> str:
    """The method calls that make it fit."""
    import pandas as pd

    change = ""
    if type(value).__module__.startswith(("polars.dataframe", "pyarrow")):
        if not hasattr(value, "columns"):
            return ""
        change, value = ".to_pandas()", value.to_pandas()
    if isinstance(value, pd.Series):
        kind = _better_type(value)
        return f".astype({kind!r})" if kind else ""
    if not isinstance(value, pd.DataFrame):
        return ""
    if any(type(label) is not str for label in value.columns):
        change += ".pipe(lambda frame: frame.set_axis(list(map(str, frame.columns)), axis=1))"
    kinds = {str(label): _better_type(column) for label, column in value.items()}
    kinds = {label: kind for label, kind in kinds.items() if kind}
    return change + f".astype({kinds!r})" * bool(kinds)


def _better_type(column: Any) -> str:
    kind, known = column.dtype.kind, column.dropna()
    is_arrow = "pyarrow" in str(column.dtype)
    if str(column.dtype) == "category" or known.empty:
        return ""
    if kind in "iu":
        largest = max(-int(known.min()), int(known.max()))
        if largest > _EXACT_IN_FLOATS:
            return "string"  # Such as ids, which must keep every digit.
        is_wide = largest >= _R_INTEGERS or (kind == "u" and column.dtype.itemsize > 2)
        return "float64" if is_wide or is_arrow else ""
    first = type(known.iloc[0])
    if first is decimal.Decimal or (is_arrow and kind == "f"):
        return "float64"
    if first is datetime.date:
        return "datetime64[s]"
    return "boolean" if is_arrow and kind == "b" else ""


def _mends(name: str, value: Any) -> Iterator[str]:
    import numpy as np
    import pandas as pd

    if isinstance(value, pd.DataFrame | np.ndarray):
        faults = list(r_function(_FAULTS)(import_module("rpy2.rinterface").StrSexpVector([name])))
        if isinstance(value, np.ndarray):
            if mend := _VECTOR_MENDS.get(faults[0]):
                yield f"{name} = {mend.format(name)}"
        elif value.columns.is_unique and len(faults) == len(value.columns):
            for label, fault in zip(value.columns, faults, strict=True):
                if mend := _COLUMN_MENDS.get(fault):
                    column = f"{name}[{str(label)!r}]"
                    yield f"{column} = {mend.format(column)}"
