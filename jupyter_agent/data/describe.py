"""Describing a variable of any kind, without computing, consuming or changing it.

Plain Python values and fitted models are described here. Data and connections have their modules.
"""

import inspect
from collections.abc import Iterator
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from ..base.secrets import is_secret_name, secrets_in
from ..base.text import counted
from .databases import describe_connection, is_connection
from .databases.catalogue import Wanted
from .description import MAX_PARTS, Description, Part, column_parts, rest_line
from .frames import describe_array, describe_frame
from .lazy import describe_lazy
from .lookups import Lookups
from .values import (
    CONTAINERS,
    FEW_VALUES,
    few,
    function_in_short,
    is_a,
    is_scalar,
    label,
    listed,
    short,
    type_name,
)

INNER_FRAME_BUDGET = 6000
MAX_CLASSES = 12
NAMES_BUDGET = 300

_TABLES = {
    "pandas": ("DataFrame",),
    "polars": ("DataFrame", "LazyFrame"),
    "pyarrow": ("Table",),
    "xarray": ("Dataset",),
    "duckdb": ("DuckDBPyRelation",),
    "dask.dataframe": ("DataFrame",),
    "pyspark.sql": ("DataFrame",),
}


def is_frame(value: object) -> bool:
    return is_a(value, "pandas", "DataFrame")


def holds_tables(value: object) -> bool:
    if type(value).__module__ == "builtins":
        return False
    return is_connection(value) or any(is_a(value, home, *kinds) for home, kinds in _TABLES.items())


def describe(
    name: str, value: Any, lookups: Lookups, wanted: Wanted, items: int = FEW_VALUES
) -> Description:
    """`items` is how many to show of a list, or of a dict's keys."""
    try:
        if head := _plain(name, value, items):
            return Description(head, _frames_in(value))
        is_iterator = issubclass(type(value), Iterator)
        return (
            describe_frame(value)
            or describe_array(value)
            or describe_lazy(value, lookups)
            or describe_connection(value, lookups, wanted)
            or _estimator(value)
            or Description(type_name(value) + (", an iterator" if is_iterator else ""))
        )
    except Exception:  # Any object can fail in any way, and its type is still worth knowing.
        return Description(type(value).__name__)


def _frames_in(value: Any) -> dict[str, Part]:
    """A dict of frames is what a workbook is read into."""
    if type(value) is not dict or not is_frame(next(iter(value.values()), None)):
        return {}
    frames = list(islice(value.values(), MAX_PARTS))

    def summarise(position: int, deep: bool) -> str:
        found = describe_frame(frames[position])
        if found is None:
            return type_name(frames[position])
        if not deep:
            return f"{found.head}: {listed([*found.parts], 200)}"
        lines = found.lines(found.parts, INNER_FRAME_BUDGET)
        rest = rest_line([name for name in found.parts if name not in lines])
        return "\n  ".join([found.head, *lines.values(), *rest])

    return column_parts(value, summarise)


def _is_secret(name: str, value: Any) -> bool:
    """A text that only contains a secret, such as an address, is still worth showing."""
    if type(value) is int:
        return is_secret_name(name) and value > 999  # A PIN.
    found = secrets_in({name: value})
    return value.strip() in found if type(value) is str else bool(found)


def _plain(name: str, value: Any, items: int) -> str | None:
    kind = type(value).__name__
    if is_scalar(value):
        return kind if _is_secret(name, value) else f"{kind} {short(value)}"
    if type(value) is dict or is_a(value, "collections", "defaultdict", "Counter", "OrderedDict"):
        # Its values are often settings, and some of those are passwords.
        size = dict.__len__(value)
        return f"{kind} of {size:,}" + (
            f", keys {few(dict.keys(value), size, items)}" if size else ""
        )
    if type(value) in CONTAINERS:
        shown = "" if _is_secret(name, value) or not value else f": {few(value, len(value), items)}"
        return f"{kind} of {len(value):,}{shown}"
    if type(value) is range:
        return repr(value)
    if issubclass(type(value), ModuleType):
        return f"module {object.__getattribute__(value, '__name__')}"
    if issubclass(type(value), type):
        return "class"
    if type(value) is FunctionType:
        return function_in_short(value)
    return None


def _estimator(value: Any) -> Description | None:
    """Models of scikit-learn, of the libraries that follow it, and of statsmodels."""
    if is_a(value, "sklearn.base", "BaseEstimator"):
        return Description(_scikit(value))
    if is_a(value, "statsmodels.base.wrapper", "ResultsWrapper"):
        return Description(_statsmodels(value.model))
    return None


def _scikit(model: Any) -> str:
    facts = [f"{type_name(model)}({_settings(model)})"]
    if not _is_fitted(model):
        return f"{facts[0]}, not fitted"
    if (features := getattr(model, "feature_names_in_", None)) is not None:
        facts.append(f"fitted on {listed([label(str(name)) for name in features], NAMES_BUDGET)}")
    elif count := getattr(model, "n_features_in_", None):
        facts.append(f"fitted on {counted(count, 'feature')}")
    else:
        facts.append("fitted")
    if (classes := getattr(model, "classes_", None)) is not None:
        facts.append(f"classes {few(classes, len(classes), MAX_CLASSES)}")
    if learnt := [name for name in vars(model) if name.endswith("_") and name[0] != "_"]:
        facts.append(f"has {listed(learnt, NAMES_BUDGET)}")
    return "; ".join(facts)


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _settings(model: Any) -> str:
    """The settings that aren't defaults. The model's `repr` would call each value's `repr`."""
    if is_a(model, "sklearn.pipeline", "Pipeline"):
        return listed([f"{name}={type(step).__name__}" for name, step in model.steps], NAMES_BUDGET)
    settings = []
    for name, parameter in inspect.signature(type(model).__init__).parameters.items():
        default = parameter.default
        value = vars(model).get(name, default)
        is_default = value is default or (is_scalar(value) and short(value) == short(default))
        if not is_default and not is_secret_name(name):
            settings.append(f"{name}={short(value)}")
    return listed(settings, NAMES_BUDGET)


def _statsmodels(model: Any) -> str:
    terms = listed([label(name) for name in model.exog_names or ()], NAMES_BUDGET)
    rows = counted(len(model.endog), "row")
    return (
        f"statsmodels {type(model).__name__} results, fitted on {rows}: "
        f"{short(model.endog_names)}{f' by {terms}' if terms else ''}"
    )
