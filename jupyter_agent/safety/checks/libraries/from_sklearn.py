"""scikit-learn's operations, and those of the packages that follow its conventions."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ....data.values import is_a
from .. import leakage
from ..history import History, Operand, Operation
from ..report import Fact, Report, named

_METRIC = re.compile(r"\w+_(score|error|loss)|classification_report|confusion_matrix|eq|ne")
_PREDICTING = ("predict", "predict_proba", "decision_function")
_CROSS_VALIDATING = ("cross_val_score", "cross_validate", "cross_val_predict")
# These learn from the values of the rows. An encoder of categories only lists them.
_LEARNING = re.compile(r"Scaler|Imputer|Select|RFE|PCA|SVD|Tfidf|Target|Quantile|Power|KBins")


@dataclass(frozen=True, eq=False)
class Fitted:
    """A note on an estimator, or on what it made from some rows."""

    name: str
    #: A hash of each row that it was fitted to, and of each that it was then given.
    training: Any
    given: Any = None
    is_prediction: bool = False
    is_compared: bool = False


def after(operation: Operation, report: Report) -> None:
    name, estimator = operation.name, operation.receiver
    if is_a(estimator.value, "sklearn.base", "BaseEstimator") and operation.operand(0, "X"):
        _on_estimator(operation, report)
    elif name == "train_test_split" and operation.positional:
        is_shuffled = operation.argument(None, "shuffle", default=True)
        _on_split(operation, operation.positional[0], operation.argument(1), is_shuffled, report)
    elif name in _CROSS_VALIDATING and (rows := operation.operand(1, "X")):
        folds = operation.argument(None, "cv")
        is_shuffled = getattr(folds, "shuffle", "Shuffle" in type(folds).__name__)
        is_shuffled = is_shuffled and "Group" not in type(folds).__name__
        _on_split(operation, rows, operation.argument(2, "y"), is_shuffled, report)
        leakage.check_features(rows.value, operation.argument(2, "y"), report)
    elif notes := [n for one in operation.operands for n in _fitted(one)]:
        is_averaged = name in ("mean", "sum") and any(note.is_compared for note in notes)
        if _METRIC.fullmatch(name) or is_averaged:
            for note in (note for note in notes if note.is_prediction):
                leakage.check_scored_rows(note.name, note.training, note.given, report)
        elif getattr(operation.result.value, "shape", (0,))[:1] == notes[0].given.shape:
            # A column of it, a frame, or its difference from the truth.
            is_compared = name == "operator" and all(
                np.ndim(one.value) for one in operation.operands
            )
            made = (replace(note, is_compared=note.is_compared or is_compared) for note in notes)
            operation.result.history = History(notes=tuple(made))


def _fitted(operand: Operand) -> list[Fitted]:
    notes = operand.history.notes
    return [note for note in notes if isinstance(note, Fitted) and note.given is not None]


def _on_estimator(operation: Operation, report: Report) -> None:
    name, estimator = operation.name, operation.receiver
    rows, target = operation.argument(0, "X"), operation.argument(1, "y")
    kind = type(estimator.value).__name__
    is_supervised = target is not None and hasattr(estimator.value, "predict")
    if name in ("fit", "fit_transform") and (is_supervised or _LEARNING.search(kind)):
        hashes = leakage.row_hashes(rows)
        given = hashes if name == "fit_transform" else None
        operation.result.history = History(
            notes=(Fitted(kind, hashes, given),) * (hashes is not None)
        )
        if is_supervised:
            leakage.check_features(rows, target, report)
    elif name in ("score", "transform", *_PREDICTING):
        for note in (note for note in estimator.history.notes if isinstance(note, Fitted)):
            if (given := leakage.row_hashes(rows)) is None:
                continue
            if name == "score":
                leakage.check_scored_rows(kind, note.training, given, report)
            else:
                made = Fitted(kind, note.training, given, is_prediction=name != "transform")
                operation.result.history = History(notes=(made,))


def _on_split(
    operation: Operation, rows: Operand, target: Any, is_shuffled: bool, report: Report
) -> None:
    fact = None
    for note in _fitted(rows):
        if not note.is_prediction and np.array_equal(note.training, note.given):
            fact = Fact(
                f"{named(note.name)} was fitted to all {len(note.given):,} rows before they were "
                "split, so the rows to test on have shaped the features."
            )
    report.add("leakage", "preprocessing", fact)
    frames = [
        rows.value,
        *(one.value for one in [rows.table] if one),
        *operation.variables().values(),
    ]
    frames = [frame for frame in frames if isinstance(frame, pd.DataFrame)]
    fact = leakage.shuffled_in_time(rows.value, target, frames) if is_shuffled else None
    report.add("shuffled_time_series", "", fact)
    report.add("leakage", "means", leakage.means_of_target(rows.value, target))
