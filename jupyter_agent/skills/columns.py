"""What a column holds, in the few words that a skill's inputs and conditions may use."""

from typing import Any

MAX_CATEGORIES = 50
SAMPLE_ROWS = 10_000
YEARS = (1600, 2200)

#: A column may be several of these at once.
SORTS = {
    "number": "numbers",
    "binary": "exactly two different values",
    "category": f"3 to {MAX_CATEGORIES} values that repeat",
    "date": "dates",
    "year": "years",
}


def labels_of(frame: Any) -> dict[str, Any]:
    """The columns that code can name by a plain literal, by their names as text."""
    single = frame.columns[~frame.columns.duplicated(keep=False)].tolist()
    return {str(label): label for label in single if type(label) in (str, int)}


def sorts_of(column: Any) -> set[str]:
    from pandas.api import types

    values = column.dropna()
    try:
        count = values.head(SAMPLE_ROWS).nunique()
        count = count if count > MAX_CATEGORIES else values.nunique()
    except TypeError:  # Lists or dicts.
        return set()
    is_number = types.is_any_real_numeric_dtype(values)
    is_whole = is_number and bool((values.head(SAMPLE_ROWS) % 1 == 0).all())
    found = {
        "number": is_number and count > 2,
        "binary": count == 2,
        "category": 2 < count <= min(MAX_CATEGORIES, len(values) / 2) and is_whole == is_number,
        "date": count > 1 and _are_dates(values),
        "year": count > 1 and is_whole and bool(values.between(*YEARS).all()),
    }
    return {sort for sort, holds in found.items() if holds}


def _are_dates(values: Any) -> bool:
    """Text counts only as year-month-day, since any other order can be read in two ways."""
    from pandas.api import types

    if types.is_datetime64_any_dtype(values):
        return True
    kind = types.infer_dtype(sample := values.head(SAMPLE_ROWS))
    is_iso = kind == "string" and sample.str.match(r"\d{4}-[01]\d(-[0-3]\d([ T]|$)|$)").all()
    return kind in ("date", "datetime") or bool(is_iso)
