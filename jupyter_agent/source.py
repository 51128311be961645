"""A cell's source as plain Python."""

import ast

from .syntax import UNPARSABLE


def as_python(code: str) -> str:
    """Magics and `!` lines become calls on `get_ipython()`."""
    from IPython.core.inputtransformer2 import TransformerManager

    python: str = TransformerManager().transform_cell(code)
    return python


def parse_cell(code: str) -> ast.Module | None:
    """None for a cell that can't run."""
    for convert in (str, as_python):  # Most cells are Python already, and that is much faster.
        try:
            return ast.parse(convert(code))
        except UNPARSABLE:
            continue
    return None
