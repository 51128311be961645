"""Text that code compares a column with, beside what that column really holds."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..data.describe import is_frame
from ..syntax import UNPARSABLE

# A column with more different values is free text or ids, and too slow to search.
MAX_VALUES = 50_000


def respell(tree: ast.AST, variables: Mapping[str, Any]) -> None:
    """Where one real value differs from the code's only in case or spaces, put that in."""
    for _, literal, values in _unmatched(tree, variables):
        alike = [value for value in values if _plain(value) == _plain(str(literal.value))]
        if len(alike) == 1:
            literal.value = alike[0]


def absent_values(code: str, variables: Mapping[str, Any]) -> list[tuple[str, object]]:
    """Each column with a text that the code looks for there in vain."""
    with suppress(*UNPARSABLE):
        found = _unmatched(ast.parse(code), variables)
        return list(dict.fromkeys((column, literal.value) for column, literal, _ in found))
    return []


def _unmatched(
    tree: ast.AST, variables: Mapping[str, Any]
) -> Iterator[tuple[str, ast.Constant, set[str]]]:
    for column, literal in _comparisons(tree):
        # The frame in the code may be one that it has yet to make, so each with that column counts.
        frames = [v for v in variables.values() if is_frame(v) and column in list(v.columns)]
        with suppress(TypeError, AttributeError):  # Lists in cells, or a repeated column name.
            if not frames or any(frame[column].dtype.kind in "mM" for frame in frames):
                continue
            distinct = [frame[column].unique() for frame in frames]
            if sum(map(len, distinct)) <= MAX_VALUES:
                values = {value for some in distinct for value in some if isinstance(value, str)}
                if literal.value not in values:
                    yield column, literal, values


def _comparisons(tree: ast.AST) -> Iterator[tuple[str, ast.Constant]]:
    for node in ast.walk(tree):
        match node:
            case ast.Compare(left, [ast.Eq() | ast.NotEq()], others):
                pass
            case ast.Call(ast.Attribute(left, "isin"), [ast.List(others)]):
                pass
            case _:
                continue
        match left:
            case ast.Subscript(slice=ast.Constant(str(column))) | ast.Attribute(attr=column):
                for other in others:
                    if isinstance(other, ast.Constant) and isinstance(other.value, str):
                        yield column, other


def _plain(text: str) -> str:
    return "".join(text.casefold().split())
