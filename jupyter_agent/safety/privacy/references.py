"""Filling in an answer's references to variables, such as {{totals.iloc[0]:,.2f}}.

A reference is a name with attributes and constant subscripts. Nothing is called, and only the
properties of the usual libraries are read, so none of the model's code runs.
"""

import ast
import inspect
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MemberDescriptorType, ModuleType
from typing import Any

from ...base.markdown import as_text, split_code
from ...base.secrets import Masker
from ...data.values import is_a, is_scalar

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 30, 12, 2000
UNFILLED = "(not available)"

_REFERENCE = re.compile(r"\{\{ *([^\W\d][^{}\n]*?) *\}\}")
_FORMAT = re.compile(r"(.*?)(?: *:([^\[\]'\"]*))?")
_LIBRARIES = {"pandas", "numpy", "polars", "scipy", "sklearn", "statsmodels"}
_PLAIN_DATA = {"builtins", "datetime", "collections", "decimal"}


class _BadReferenceError(Exception):
    """Its message goes to the model, so it quotes no value."""


@dataclass(frozen=True)
class Filled:
    """`text` is what stands in the answer for a reference to `variable`, before escaping."""

    variable: str
    text: str
    reference: str


@dataclass
class Answer:
    text: str = ""
    filled: list[Filled] = field(default_factory=list)
    #: What is wrong with each reference that couldn't be filled in. They hold no values.
    faults: list[str] = field(default_factory=list)


def fill_in(template: str, variables: Mapping[str, Any]) -> Answer:
    answer, mask = Answer(), Masker.of(variables)

    def fill(match: re.Match[str], is_code: bool) -> str:
        try:
            name, shown = _look_up(match[1], variables)
        except Exception as error:
            why = str(error) if isinstance(error, _BadReferenceError) else type(error).__name__
            if is_code and re.split(r"\W", match[1])[0] not in variables:
                return match[0]  # Such as a template in an example.
            answer.faults.append(f"{match[0]}: {why}")
            return UNFILLED
        rows = [[mask(cell)[:MAX_CHARACTERS] for cell in row] for row in shown.rows]
        plain = "\n".join(" | ".join(row) for row in rows)
        answer.filled.append(Filled(name, f"{plain}\n{shown.rest}".strip(), match[1]))
        if is_code:
            return plain.replace("`", "'").replace("~~~", "~ ~ ~")
        return _table(rows, shown.rest) if shown.is_table else as_text(plain)

    for text, is_code in split_code(template):
        answer.text += _REFERENCE.sub(lambda m, is_code=is_code: fill(m, is_code), text)  # type: ignore[misc]
    answer.text = answer.text.strip()
    return answer


@dataclass(frozen=True)
class _Shown:
    rows: list[list[str]]
    is_table: bool = False
    #: Says what was left out.
    rest: str = ""


def _look_up(reference: str, variables: Mapping[str, Any]) -> tuple[str, _Shown]:
    parts = _FORMAT.fullmatch(reference)
    assert parts
    path, spec = parts[1], parts[2] or ""
    if re.search(r"\d{3}", spec):
        raise _BadReferenceError("the format is too wide")
    value = _follow(ast.parse(path, mode="eval").body, variables)
    return re.split(r"\W", path)[0], _show(value, spec)


def _follow(node: ast.expr, variables: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        if node.id not in variables:
            raise _BadReferenceError("there is no such variable")
        return variables[node.id]
    if isinstance(node, ast.Attribute):
        return _attribute(_follow(node.value, variables), node.attr)
    if isinstance(node, ast.Subscript):
        owner, key = _follow(node.value, variables), _constant(node.slice)
        if not (_is_known(owner) or _is_named_tuple(owner)):
            raise _BadReferenceError("only frames, arrays, lists and dicts take a subscript")
        if isinstance(owner, dict) and key not in owner:  # A defaultdict would gain it.
            raise KeyError
        return tuple(owner)[key] if _is_named_tuple(owner) else owner[key]
    raise _BadReferenceError("it can't call or compute; do that in a step, and name the result")


def _constant(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Slice):
        return slice(*map(_constant, (node.lower, node.upper, node.step)))
    if isinstance(node, ast.Tuple):
        return tuple(map(_constant, node.elts))
    try:
        return node and ast.literal_eval(node)
    except ValueError:
        raise _BadReferenceError("a subscript must be a constant") from None


def _attribute(owner: Any, name: str) -> Any:
    if name.startswith("_") or issubclass(type(owner), ModuleType | type):
        raise _BadReferenceError("private attributes, modules and classes are out of reach")
    if _is_known(owner):
        return getattr(owner, name)
    if _is_named_tuple(owner) and name in type(owner)._fields:
        return tuple(owner)[type(owner)._fields.index(name)]
    found = inspect.getattr_static(owner, name)
    return found.__get__(owner) if isinstance(found, MemberDescriptorType) else found


def _is_known(value: object) -> bool:
    home = type(value).__module__.partition(".")[0]
    return home in _LIBRARIES or (home in _PLAIN_DATA and not inspect.isgenerator(value))


def _is_named_tuple(value: object) -> bool:
    return issubclass(type(value), tuple) and hasattr(type(value), "_fields")


def _show(value: Any, spec: str) -> _Shown:
    if is_a(value, "polars", "DataFrame", "Series"):
        return _frame(value.head(MAX_ROWS).to_pandas(), spec, len(value))
    if is_a(value, "pandas", "DataFrame", "Series"):
        return _frame(value.iloc[:MAX_ROWS], spec, len(value))
    if type(value) is dict:
        items = [f"{_scalar(key, '')}: {_cell(item, spec)}" for key, item in value.items()]
    elif _is_sequence(value):
        items = [_cell(item, spec) for item, _ in zip(value, range(MAX_ROWS + 1), strict=False)]
    else:
        return _Shown([[_scalar(value, spec)]])
    return _Shown([[", ".join([*items[:MAX_ROWS], "…"] if len(items) > MAX_ROWS else items)]])


def _is_sequence(value: object) -> bool:
    return (
        type(value) in (list, tuple, set, frozenset, range)
        or is_a(value, "numpy", "ndarray")
        or is_a(value, "pandas", "Index", "Categorical")
        or is_a(value, "pandas.api.extensions", "ExtensionArray")
    )


def _scalar(value: Any, spec: str) -> str:
    if type(value) is tuple:
        return ", ".join(_scalar(part, spec) for part in value)
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return "missing"
    if not (is_scalar(value) or is_a(value, "pandas", "Period", "Interval")):
        raise _BadReferenceError("it is no number, text, date, list or frame")
    if not spec and (isinstance(value, float) or is_a(value, "numpy", "floating")):
        return f"{value:.2f}".removesuffix(".00") if abs(value) >= 1000 else f"{value:.6g}"
    try:
        return format(value, spec) if spec else str(value).removesuffix(" 00:00:00")
    except (ValueError, TypeError):
        raise _BadReferenceError(f"the format doesn't suit a {type(value).__name__}") from None


def _cell(value: Any, spec: str) -> str:
    """The format is for those cells that it suits."""
    for tried in (spec, ""):
        try:
            return _scalar(value, tried)
        except _BadReferenceError:
            continue
    return f"({type(value).__name__})"


def _frame(frame: Any, spec: str, rows: int) -> _Shown:
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    width, frame = frame.shape[1], frame.iloc[:, :MAX_COLUMNS]
    names = frame.index.names
    has_index = any(name is not None for name in names) or frame.index.dtype.kind not in "iu"
    corner = ", ".join(_cell(name, "") for name in names if name is not None)
    table = [[corner, *(_cell(name, "") for name in frame.columns)]]
    for key, *cells in frame.itertuples(name=None):
        table.append([_cell(key, ""), *(_cell(cell, spec) for cell in cells)])
    if not has_index:
        table = [row[1:] for row in table]
    rest = []
    if rows > MAX_ROWS:
        rest.append(f"The first {MAX_ROWS} of {rows:,} rows.")
    if width > MAX_COLUMNS:
        rest.append(f"The first {MAX_COLUMNS} of {width:,} columns.")
    return _Shown(table, is_table=True, rest=" ".join(rest))


def _table(rows: list[list[str]], rest: str) -> str:
    lines = [f"| {' | '.join(map(as_text, row))} |" for row in rows]
    lines.insert(1, "|" + "---|" * len(rows[0]))
    return "\n\n" + "\n".join(lines) + (f"\n\n{rest}\n\n" if rest else "\n\n")
