"""A cell's source as plain Python."""

import ast
import re

from .syntax import UNPARSABLE

_TIMER_OPTIONS = re.compile(r"\s*((-[oqtc]*[nrplsfTD]\s*[\w./-]+|-[oqtcr]+|--[\w-]+)(\s+|$))*")
# IPython takes these for magics in a cell of one line. A name after a name is no Python.
_WITHOUT_PERCENT = re.compile(
    r"\s*(pip|conda|mamba|uv|cd|ls|cat|mkdir|run)[ \t]+(?!(and|or|in|is|not|if)\b)\w.*\s*"
)


def as_python(code: str) -> str:
    """Magics and `!` lines become calls on `get_ipython()`."""
    from IPython.core.inputtransformer2 import TransformerManager

    if _WITHOUT_PERCENT.fullmatch(code):
        code = f"%{code.strip()}"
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


def timed_code(line: str) -> str:
    """The line of `%time`, `%timeit` or a profiler's magic, without its options."""
    return _TIMER_OPTIONS.sub("", line, count=1).strip()
