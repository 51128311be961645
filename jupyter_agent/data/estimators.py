"""Models of scikit-learn, of the libraries that follow it, and of statsmodels."""

import inspect
from typing import Any

from ..base.secrets import is_secret_name
from ..base.text import counted
from .description import Description
from .values import few, is_a, is_scalar, label, listed, short, type_name

MAX_CLASSES = 12
NAMES_BUDGET = 300


def describe_estimator(value: Any) -> Description | None:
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
    if learnt := _learnt(model):
        facts.append(f"has {listed(learnt, NAMES_BUDGET)}")
    return "; ".join(facts)


def _learnt(model: Any) -> list[str]:
    return [name for name in vars(model) if name.endswith("_") and not name.startswith("_")]


def _is_fitted(model: Any) -> bool:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _settings(model: Any) -> str:
    """Those that differ from the defaults. The model's own `repr` would call theirs."""
    if is_a(model, "sklearn.pipeline", "Pipeline"):
        return listed([f"{name}={type(step).__name__}" for name, step in model.steps], NAMES_BUDGET)
    settings = []
    for name, parameter in inspect.signature(type(model).__init__).parameters.items():
        value, default = vars(model).get(name, parameter.default), parameter.default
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
