"""Scores that flatter a model: it has seen the rows, the target, or the future."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .report import Fact, Report, named, percent
from .tables import SAMPLE_ROWS, as_dates, is_dates, is_number

MAX_HASHED_ROWS = 500_000
MAX_COLUMNS = 40
MIN_ROWS = 50
MIN_OVERLAP = 0.1
MIN_CORRELATION = 0.98
MIN_AUTOCORRELATION = 0.3


def _as_frame(rows: Any) -> pd.DataFrame | None:
    if hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
    if hasattr(rows, "toarray"):  # Sparse rows are told apart by a mix of all their columns.
        rows = rows @ np.random.default_rng(0).random(rows.shape[1])
    is_table = isinstance(rows, pd.DataFrame | pd.Series) or getattr(rows, "ndim", 0) in (1, 2)
    return pd.DataFrame(rows, copy=False) if is_table or isinstance(rows, list) else None


def row_hashes(rows: Any) -> Any:
    """None if there are too many. Rows that may be equal by chance are told apart by label."""
    frame = _as_frame(rows) if getattr(rows, "shape", (0,))[0] <= MAX_HASHED_ROWS else None
    if frame is None:
        return None
    frame = frame.iloc[:, :MAX_COLUMNS]
    start = frame.iloc[:1000].drop_duplicates()
    is_precise = len(start) > 20 and start.nunique().max() > len(start) / 2
    return pd.util.hash_pandas_object(frame, index=not is_precise).to_numpy()


def check_scored_rows(model: str, training: Any, scored: Any, report: Report) -> None:
    seen = int(np.isin(scored, training).sum())
    is_training = seen == len(scored)
    if not is_training:
        # A score on the training rows, beside one on others, shows how far a model overfits.
        report.memory["has_other_score"] = True
        if report.memory.get("is_on_training"):
            report.withdraw("scored_on_training_rows", "")
    elif report.memory.get("has_other_score"):
        return
    if seen / len(scored) < MIN_OVERLAP or (seen < 10 and not is_training):
        return report.add("scored_on_training_rows", "", None)
    report.memory["is_on_training"] = is_training
    count = f"All {seen:,}" if is_training else f"{seen:,} of the {len(scored):,}"
    fact = Fact(f"{count} rows that were scored were also used to fit {named(model)}.")
    report.add("scored_on_training_rows", "", fact)


def _features(rows: Any, target: Any) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """Each named column of numbers, beside the target as numbers."""
    frame, targets = _as_frame(rows) if hasattr(rows, "columns") else None, _as_frame(target)
    if frame is None or targets is None or targets.shape != (len(frame), 1):
        return
    wanted = targets.iloc[:SAMPLE_ROWS, 0].reset_index(drop=True)
    if len(frame) < MIN_ROWS or not (is_number(wanted) or wanted.nunique() == 2):
        return
    wanted = wanted if is_number(wanted) else pd.Series(wanted.factorize()[0])
    for name, values in frame.iloc[:SAMPLE_ROWS, :MAX_COLUMNS].items():
        if values.dtype.kind in "iufb":
            yield str(name), values.reset_index(drop=True).astype(float), wanted.astype(float)


def check_features(rows: Any, target: Any, report: Report) -> None:
    """With one feature, or with time or the target's own past, a close fit is no surprise."""
    fact = None
    for name, values, wanted in _features(rows, target) if np.shape(rows)[1:] != (1,) else ():
        if wanted.nunique() == 2:
            ranks, is_high = values.rank(), wanted == wanted.max()
            area = (ranks[is_high].mean() - (is_high.sum() + 1) / 2) / (ranks[~is_high].count())
            closeness, measure = max(area, 1 - area), "tells its classes apart in"
        else:
            closeness, measure = abs(values.corr(wanted)), "has a correlation with it of"
        if closeness >= MIN_CORRELATION and abs(wanted.autocorr()) < 0.9 + (wanted.nunique() == 2):
            amount = f"{percent(closeness)} of pairs" if "apart" in measure else f"{closeness:.3f}"
            fact = fact or Fact(
                f"{named(name)} may give the target away: on its own it {measure} {amount}."
            )
    report.add("leakage", "features", fact)


def means_of_target(rows: Any, target: Any) -> Fact | None:
    """A category that was replaced by its mean target, over the rows to test on too."""
    for name, values, wanted in _features(rows, target):
        if values.nunique() > 2 and np.allclose(wanted.groupby(values).transform("mean"), values):
            return Fact(
                f"{named(name)} is the target's mean by group over all {len(values):,} rows, so it "
                "holds the targets of the rows to test on."
            )
    return None


def shuffled_in_time(rows: Any, target: Any, frames: Sequence[pd.DataFrame]) -> Fact | None:
    """The rows may have come from any of the `frames`. Dates count if the target follows them."""
    targets = _as_frame(target)
    if targets is None and isinstance(rows, pd.DataFrame):  # The target is one of its columns.
        targets = rows.select_dtypes("number").iloc[:, -3:]
    if targets is None or len(targets) < MIN_ROWS:
        return None
    for name, dates in _dates_beside(targets, _as_frame(rows), frames):
        order = np.argsort(dates.to_numpy(), kind="stable")[:SAMPLE_ROWS]
        if dates.nunique() < MIN_ROWS // 2:
            continue
        for _, values in targets.select_dtypes(["number", "bool"]).items():
            likeness = values.iloc[order].astype(float).autocorr()
            if likeness > max(MIN_AUTOCORRELATION, 4 / len(order) ** 0.5):
                return Fact(
                    f"The {len(targets):,} rows are a time series by {named(name)}, and were "
                    "shuffled, so the model learns from rows later than those it is tested on. "
                    f"Neighbours in time have a correlation of {likeness:.2f}."
                )
    return None


def _starts(frame: pd.DataFrame | None) -> set[tuple[float, ...]]:
    """How each column of numbers begins, if it varies. That tells whether two tables share one."""
    numbers = frame.iloc[:MIN_ROWS].select_dtypes("number").items() if frame is not None else ()
    starts = {tuple(values.astype(float).fillna(0)) for _, values in numbers}
    return {start for start in starts if len(set(start)) > 1 and len(set(np.diff(start))) > 1}


def _dates_beside(
    targets: pd.DataFrame, features: pd.DataFrame | None, frames: Sequence[pd.DataFrame]
) -> Iterator[tuple[str, pd.Series]]:
    if isinstance(targets.index, pd.DatetimeIndex):
        yield str(targets.index.name or "index"), targets.index.to_series()
    for frame in frames:
        if len(frame) != len(targets):
            if not (frame.index.is_unique and targets.index.isin(frame.index).all()):
                continue
            frame = frame.iloc[:, :MAX_COLUMNS].loc[targets.index]
        if not _starts(frame) & (_starts(targets) | _starts(features)):
            continue  # It is another table, which happens to be as long.
        if isinstance(frame.index, pd.DatetimeIndex):
            yield str(frame.index.name or "index"), frame.index.to_series()
        for name, values in frame.iloc[:, :MAX_COLUMNS].items():
            if is_dates(values):
                yield str(name), as_dates(values)
