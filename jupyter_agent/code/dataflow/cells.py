"""Reading a notebook's cells, from the top."""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...base.metadata import RAISES_TAG, SKIP_TAG, is_prompt
from ..source import parse_cell
from . import magics, names
from .functions import Reader
from .state import SETTINGS, State
from .values import NOTHING, Binding, either

_AUTOMAGIC = re.compile(r"(cd|pip|conda|ls|cat|mkdir|rm|cp|mv|run|env|matplotlib|pylab) [^=\n]")
_OLD_PRINT = re.compile(r"(?m)^([ \t]*)print[ \t]+(?!\()(.*)$")
_FIGURE_TYPES = re.compile(r"image/|vega|plotly|bokehjs_exec|holoviews_exec")


def source_of(cell: Mapping[str, Any]) -> str:
    return "".join(cell.get("source") or "")


def is_code(cell: Mapping[str, Any]) -> bool:
    return cell.get("cell_type") == "code" and not is_prompt(source_of(cell))


def has_output(cell: Mapping[str, Any], kind: str) -> bool:
    return any(output.get("output_type") == kind for output in cell.get("outputs") or ())


def has_figure(cell: Mapping[str, Any]) -> bool:
    kinds = (kind for output in cell.get("outputs") or () for kind in output.get("data", ()))
    return any(map(_FIGURE_TYPES.search, kinds))


def read_cells(
    cells: Iterable[Mapping[str, Any]], after_each: Callable[[State], None] = lambda state: None
) -> State:
    state = State()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as Python's own, of an invalid escape.
        for cell in cells:
            state.begin_cell()
            if is_code(cell):
                try:
                    _read(Reader(state), cell)
                except Exception:  # Too deep, or not foreseen. It must not end a run or an export.
                    state.do_anything()
                    with suppress(Exception):
                        magics.guess(Reader(state), source_of(cell))
                if state.inline or has_figure(cell):  # The inline backend closes what it shows.
                    state.figure = None
            after_each(state)
    return state


def _read(reader: Reader, cell: Mapping[str, Any]) -> None:
    state, source = reader.state, source_of(cell)
    if _AUTOMAGIC.match(source):
        source = source if parse_cell(source) else f"%{source}"
    tree = parse_cell(source)
    errors = [output.get("ename") for output in cell.get("outputs") or () if "ename" in output]
    if tree is None and {"SyntaxError", "IndentationError"}.intersection(errors):
        return
    state.read_hidden(SETTINGS)
    if tree and re.search(r"(?m)^\s*[%!]", source):  # IPython drops the blank lines at the top.
        ast.increment_lineno(tree, source[: -len(source.lstrip())].count("\n"))
    tree = tree or parse_cell(_OLD_PRINT.sub(r"\1print(\2\n)", source))
    tags = cell.get("metadata", {}).get("tags") or ()
    if tree is None:
        magics.guess(reader, source)
    elif errors or RAISES_TAG in tags or SKIP_TAG in tags:
        state.perhaps(lambda: reader.block(tree.body))
    else:
        result = reader.block(tree.body)
        if not _may_show(tree):
            return
        state.facts.shows = True
        state.facts.draws |= result.is_a("chart", "figure")
        # A call may give None, which leaves `_` as it was.
        old = Binding(NOTHING, None) if has_output(cell, "execute_result") else state.last_result
        kept = either(result, old.value) if len(old.value.things) < 4 else result
        state.last_result = Binding(kept, state.write(old.write))


def _may_show(tree: ast.Module) -> bool:
    match tree.body:
        case [*_, ast.Expr(ast.Call(ast.Attribute(attr=name), keywords=words))]:
            return name not in names.SILENT_METHODS and all(w.arg != "inplace" for w in words)
    return bool(tree.body) and isinstance(tree.body[-1], ast.Expr)
