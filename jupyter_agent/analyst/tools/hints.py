"""What a step's error leaves unsaid, and the model would spend a step to learn."""

import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from ...data.describe import is_frame
from ...data.values import label, listed

MAX_FRAMES = 3
MAX_COLUMNS_COMPARED = 2000
COLUMNS_BUDGET = 400

USE_LOAD_DATA = "load_data works out a file's encoding, separator and header."
NUMERIC_ONLY = "Some columns hold text. To leave those out, pass numeric_only=True."

_MISSING_COLUMN = re.compile(r"KeyError|AttributeError: 'DataFrame\w*' object has no attribute")
_MISREAD_FILE = re.compile(r"(UnicodeDecodeError|UnicodeError|ParserError)\b")
# Before version 2, pandas left text columns out by itself, and models still count on that.
_TEXT_AS_NUMBER = re.compile(
    r"(?i)could not convert string|agg function failed"
    r"|(not support|cannot perform) (operation|reduction)"
)
_OF_ALL_COLUMNS = re.compile(r"\.(corr|cov|mean|median|std|var)\(\)")
_JOIN = re.compile(r"\b(merge|join)\(")
_QUOTED = re.compile(r"'([^'\n]+)'")


def hints(code: str, error: str, variables: Mapping[str, Any]) -> Iterator[str]:
    """To be asked before the rollback, as the frame at fault may be one that the step made."""
    if _MISREAD_FILE.match(error) and re.search(r"\bread_(csv|table)\(", code):
        yield USE_LOAD_DATA
    elif _TEXT_AS_NUMBER.search(error) and _OF_ALL_COLUMNS.search(code):
        yield NUMERIC_ONLY
    elif error.startswith("NameError"):
        if names := [name for name, value in variables.items() if is_frame(value)]:
            yield f"The frames are: {listed(names, COLUMNS_BUDGET)}."
    elif found := _MISSING_COLUMN.match(error):
        keys = [
            key.removeprefix("Column not found: ") for key in _QUOTED.findall(error, found.end())
        ]
        # From the end, as earlier lines mostly name what the frame at fault was made from.
        words = re.findall(r"\w+", code)[::-1]
        frames = {word: variables[word] for word in words if is_frame(variables.get(word))}
        for name in list(frames)[:MAX_FRAMES]:
            yield from _columns(name, frames[name], keys, is_join=bool(_JOIN.search(code)))
        for key in keys[:1]:
            others = [n for n, v in variables.items() if is_frame(v) and key in list(v.columns)]
            if others and not frames.keys() & set(others):
                yield f"{label(key)} is a column of {listed(others, COLUMNS_BUDGET)}."


def _columns(name: str, frame: Any, keys: list[str], *, is_join: bool) -> Iterator[str]:
    columns = frame.columns[:MAX_COLUMNS_COMPARED].tolist()
    spellings = {str(column).casefold(): column for column in columns}
    for key in dict.fromkeys(keys[:MAX_FRAMES]):
        if key in columns:
            continue
        wanted = key.casefold()
        near = get_close_matches(wanted, spellings, cutoff=0.75)
        near = near or [spelling for spelling in spellings if wanted in spelling]
        if key in frame.index.names:
            yield f"In {name}, {label(key)} is in the index."
        elif near:
            names = listed([label(spellings[spelling]) for spelling in near], COLUMNS_BUDGET)
            yield f"Like {label(key)}, {name} has: {names}."
        elif is_join:  # The error doesn't say which side lacks the key.
            names = listed([label(column) for column in columns], COLUMNS_BUDGET)
            yield f"{name} has no column {label(key)}. It has: {names}."
