"""The inputs of a skill's steps: declaring them, and checking them against the kernel's data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...base.front_matter import Declaration
from ...data.describe import is_frame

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

KINDS = ("frame", "column", "columns", "text", "number")
_KEYS = ("kind", "about", "holds", "after", "choices", "default", "optional")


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


class InputError(Exception):
    """Says what is wrong with an input, and quotes no value of the data."""


@dataclass(frozen=True)
class Input:
    name: str
    kind: str
    about: str = ""
    #: For a column: its frame's input, the sorts that will do, and words that come before it.
    frame: str = ""
    holds: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    #: Each allowed text, with the other words that a request may have for it.
    choices: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    default: Any = None
    optional: bool = False

    def __str__(self) -> str:
        kind = {
            "frame": "a pandas DataFrame's name",
            "column": f"a column of {self.frame}" + (f" with {self.wanted}" if self.holds else ""),
            "columns": f"a list of columns of {self.frame}",
            "text": " or ".join(self.choices) or "text",
            "number": "a number",
        }[self.kind]
        default = "" if self.default is None else f", by default {self.default}"
        optional = ", optional" if self.optional else ""
        return f"{self.name} ({kind}{default}{optional}) {self.about}".strip()

    @property
    def wanted(self) -> str:
        return " or ".join(SORTS[sort] for sort in self.holds)

    def fits(self, column: Any) -> bool:
        return not self.holds or not sorts_of(column).isdisjoint(self.holds)

    def checked(self, value: Any, frame: Any, variables: Mapping[str, Any]) -> Any:
        """`value` as the steps get it."""
        if value is None:
            if not self.optional:
                raise InputError(f"{self} must be given.")
            return [] if self.kind == "columns" else None
        if self.kind == "frame":
            if not (str(value).isidentifier() and is_frame(variables.get(str(value)))):
                raise InputError(
                    f"{self.name} must name a pandas DataFrame, and {value!r} doesn't. "
                    "Put the table in a variable first."
                )
            return value
        if self.kind == "columns":
            return [self._column(v, frame) for v in (value if isinstance(value, list) else [value])]
        return self._column(value, frame) if self.kind == "column" else self._plain(value)

    def _column(self, value: Any, frame: Any) -> Any:
        label = labels_of(frame).get(str(value))
        if label is None:
            raise InputError(f"{self.name}: {self.frame} has no single column {value!r}.")
        if not self.fits(frame[label]):
            raise InputError(
                f"{self.name}: the column {value!r} must hold {self.wanted}. "
                "Choose another, or convert it in a copy."
            )
        return label

    def _plain(self, value: Any) -> Any:
        if self.kind == "text":
            if not isinstance(value, list | dict) and (
                str(value) in (self.choices or [str(value)])
            ):
                return str(value)
        else:
            try:
                number = value if type(value) is int else float(value)
                if math.isfinite(number):
                    return int(number) if number == int(number) else number
            except (TypeError, ValueError, OverflowError):
                pass
        raise InputError(f"{self} can't be {value!r}.")


def read_inputs(file: Declaration) -> dict[str, Input]:
    declared = file.fields.get("inputs") or {}
    if not isinstance(declared, dict):
        raise file.fault("inputs", "write each input as `name: kind`, such as `data: frame`.")
    inputs, frame = {}, ""
    for name, given in declared.items():
        try:
            inputs[name] = _input(
                name, given if isinstance(given, dict) else {"kind": given}, frame
            )
        except InputError as error:
            raise file.fault("inputs", f"the input {name} {error}") from None
        frame = name if inputs[name].kind == "frame" else frame
    return inputs


def _input(name: object, given: dict[str, Any], frame: str) -> Input:
    kind, choices = given.get("kind"), given.get("choices")
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError("needs a name that a variable could have.")
    if unknown := [key for key in given if key not in _KEYS]:
        raise InputError(f"has the field {unknown[0]}. The fields are: {', '.join(_KEYS)}.")
    if kind not in KINDS:
        raise InputError(f"needs a kind: {', '.join(KINDS)}.")
    if kind.startswith("column") and not frame:
        raise InputError("must come after the frame that it is a column of.")
    if kind == "frame" and given.get("optional"):
        raise InputError("is a frame, which can't be optional.")
    if not set(holds := _words(given.get("holds"))) <= SORTS.keys():
        raise InputError(f"can hold: {', '.join(SORTS)}.")
    choices = choices if isinstance(choices, dict) else dict.fromkeys(_words(choices))
    return Input(
        name,
        kind,
        str(given.get("about", "")),
        frame,
        holds,
        _words(given.get("after")),
        {str(choice): _words(others) for choice, others in choices.items()},
        given.get("default"),
        bool(given.get("optional")),
    )


def _words(value: object) -> tuple[str, ...]:
    return () if value is None else tuple(map(str, value if isinstance(value, list) else [value]))
