"""Text that code looks for in a column, and that no row has."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ..data.describe import is_frame
from ..syntax import UNPARSABLE


def absent_values(code: str, variables: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each column with a text that the code looks for there in vain."""
    with suppress(*UNPARSABLE):
        return list(dict.fromkeys(_unmatched(ast.parse(code), variables)))
    return []


def _unmatched(tree: ast.AST, variables: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for column, literal in _comparisons(tree):
        # The frame in the code may be one that it has yet to make, so each with that column counts.
        frames = [v for v in variables.values() if is_frame(v) and column in list(v.columns)]
        with suppress(TypeError, AttributeError):  # Lists in cells, or a repeated column name.
            if not frames or any(frame[column].dtype.kind in "mM" for frame in frames):
                continue
            if not any(frame[column].isin([literal]).any() for frame in frames):
                yield column, literal


def _comparisons(tree: ast.AST) -> Iterator[tuple[str, str]]:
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
                        yield column, other.value
