"""Tests for patterns in a row of numbers. They are strict, so that noise seldom passes."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

Numbers = Any  # A one-dimensional array of floats.

#: A standard score that noise passes once in 200 tries.
STRICT = 2.81
#: For a turn, which needs two trends at once.
LENIENT = 2.2
MIN_POINTS = 5
MIN_CORRELATION = 0.2


def needed_score(tests: int) -> float:
    """Higher for many series, which together have more chances to pass by luck."""
    return math.sqrt(STRICT**2 + 2 * math.log(tests))


def pearson(x: Numbers, y: Numbers) -> float:
    return float(np.corrcoef(x, y)[0, 1]) if np.ptp(x) and np.ptp(y) else 0.0


def rank_score(x: Numbers, y: Numbers) -> float:
    """Spearman's correlation as a standard score. A weak one counts for nothing."""
    if len(x) < MIN_POINTS:
        return 0.0
    rho = pearson(pd.Series(x).rank().to_numpy(), pd.Series(y).rank().to_numpy())
    if abs(rho) < MIN_CORRELATION:
        return 0.0
    return math.atanh(max(min(rho, 0.98), -0.98)) * math.sqrt((len(x) - 3) / 1.06)


def line_through(x: Numbers, y: Numbers) -> Numbers:
    """The fitted values."""
    centred = x - x.mean()
    slope = (centred @ y) / (centred @ centred) if np.ptp(x) else 0.0
    return y.mean() + slope * centred


def turns(y: Numbers) -> dict[int, bool]:
    """Where the course has a real rise and a real fall meet, and whether the rise comes first."""
    smooth = _rolling_median(y, 3)
    found = sorted({_extreme(y, smooth, sign) for sign in (1, -1)} - {0, len(y) - 1})
    for tried in (found, *([point] for point in found)):
        ends = pairwise([0, *tried, len(y) - 1])
        scores = [rank_score(np.arange(a, b + 1.0), y[a : b + 1]) for a, b in ends]
        if min(map(abs, scores)) > LENIENT and all(a * b < 0 for a, b in pairwise(scores)):
            return {point: before > 0 for point, before in zip(tried, scores, strict=False)}
    return {}


def _extreme(y: Numbers, smooth: Numbers, sign: int) -> int:
    near = int(np.argmax(sign * smooth))
    start = max(near - 1, 0)
    return start + int(np.argmax(sign * y[start : near + 3]))


def outliers(residuals: Numbers) -> list[int]:
    """The few points beyond a gap, the farthest first. A long tail has no such gap."""
    if len(residuals) < 8:
        return []
    distances = np.abs(residuals - np.median(residuals))
    # Not the median alone, which is 0 where most values are the same.
    spread = max(1.48 * np.median(distances), np.quantile(distances, 0.8) / 1.28)
    order = np.argsort(-distances)[: max(2, len(residuals) // 50) + 1]
    ranked = distances[order]
    is_far = ranked[:-1] > (4.5 + 20 / len(residuals)) * spread
    gaps = np.flatnonzero(is_far & (ranked[:-1] > 1.5 * ranked[1:]))
    return [int(point) for point in order[: gaps[-1] + 1]] if len(gaps) else []


def series_outliers(y: Numbers) -> list[int]:
    """Points that leave the series' course and come back."""
    if len(y) < 8:
        return []
    changes = np.abs(np.diff(y))
    noise = max(np.quantile(changes, 0.6) / 1.19, changes.max() * 1e-9)
    distances = np.abs(y - _rolling_median(y, 5))
    far = np.flatnonzero(distances > (4.5 + 20 / len(y)) * noise)
    # Measured against its surroundings too, or a wild stretch would be all outliers.
    nearby = _rolling_median(np.append(changes, changes[-1]), 11)
    far = far[distances[far] > 4 * nearby[far]]
    return [int(point) for point in far[np.argsort(-distances[far])]]


def volatility_change(y: Numbers) -> tuple[int, float, float] | None:
    """Where the swings change in size, and their typical size before and after."""
    changes = np.diff(y)
    if len(changes) < 20:
        return None
    # The swing about the course, so that a steady climb isn't one.
    swings = np.abs(np.diff(changes))
    best, most = None, 1.0
    for split in np.unique(np.linspace(0.25, 0.75, 21) * len(swings) // 1).astype(int):
        before, after = (float(np.median(part)) for part in np.split(swings, [split]))
        if min(before, after) > 1e-9 * np.ptp(y):
            chance = 5.5 * math.sqrt(1 / split + 1 / (len(swings) - split))
            strength = abs(math.log(after / before)) / max(chance, math.log(2.5))
            best, most = (split, strength) if strength > most else (best, most)
    if best is None:
        return None
    before, after = (float(np.median(np.abs(part))) for part in np.split(changes, [best]))
    return (int(best) + 1, before, after) if max(before, after) > 2 * min(before, after) else None


def _rolling_median(values: Numbers, window: int) -> Numbers:
    return pd.Series(values).rolling(window, center=True, min_periods=1).median().to_numpy()
