"""What a cell's source shows: the variables that it names, and those it seems to write to.

Writes are found by comparing with a snapshot. This guess only decides how deep to look, and what
to say of objects that couldn't be saved.
"""

import ast
import dis
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ...code.source import find_all, names_in, parse_cell
from .kinds import CODE, is_library

_ANY_NAME = frozenset({"globals", "locals", "vars", "eval", "exec"})
_WHOLE_NAMESPACE = re.compile(r"(?m)\buser_ns\b|import __main__|modules\[.__main__|^\s*%run\b")
_FRAME_ARRAYS = re.compile(r"\.(array|_?values|to_numpy|_mgr|codes)\b|asarray")
_WRITING_CALL = re.compile(
    r"append|extend|insert|remove|pop.*|clear|sort|reverse|update|add|discard|set[a-z_].*|fill"
    r"|put|resize|shuffle|copyto|place|putmask|fill_diagonal|(partial_)?fit.*|train|step|close"
    r"|delattr|heap.*|.*_in_?place|__(set|del|i)\w+__|[a-z_]*[a-z]_"
)
# These are known to leave their arguments alone, except in the calls above.
_TRUSTED = {
    *("pandas", "numpy", "polars", "pyarrow", "scipy", "sklearn", "statsmodels", "duckdb"),
    *("matplotlib", "seaborn", "altair", "plotly", "IPython", *sys.stdlib_module_names),
}
_INDEXERS = ("loc", "iloc", "at", "iat")
_STORES = ("STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "DELETE_ATTR")


@dataclass(frozen=True)
class SourceHints:
    names: list[str]
    #: Includes names that the cell itself binds.
    written: set[str]
    #: Whether the cell may write to nested objects, and not only to a variable's own items.
    writes_deep: bool
    writes_frame_arrays: bool
    #: The names whose attributes or items the cell assigns.
    assigned: set[str]
    #: The names that the cell gives to imported code, which may do anything with them.
    passed_on: set[str]
    #: The user's modules that the cell imports, and that are loaded already.
    modules: list[str]


def read(code: str, variables: Mapping[str, Any]) -> SourceHints:
    nodes = list(_nodes(code))
    words: dict[str, None] = {}
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            words[node.id] = None
        elif isinstance(node, ast.AugAssign):
            words |= dict.fromkeys(name.id for name in find_all(node.target, ast.Name))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words |= dict.fromkeys(re.findall(r"\w+", node.value))  # A query may name a frame.
    names = [word for word in words if word in variables]
    items, deep = _written(nodes, variables)
    if _WHOLE_NAMESPACE.search(code) or any(map(_reaches_any_name, nodes)):
        names += [name for name in variables if name not in words]
    written = items | deep
    imports = _imports(nodes)
    calls = (node for node in nodes if isinstance(node, ast.Call))
    unknown = (call for call in calls if _is_unknown_code(root_of(call), variables, imports))
    arguments = (argument for call in unknown for argument in (*call.args, *call.keywords))
    passed = set[str]().union(*map(names_in, arguments))
    writes_deep = bool(deep or passed or written - variables.keys())
    to_arrays = bool(written and _FRAME_ARRAYS.search(code))
    imported = dict.fromkeys(imports.values())
    modules = [name for name in imported if name in sys.modules and not is_library(name)]
    return SourceHints(names, written, writes_deep, to_arrays, items, passed, modules)


def globals_of(code: CodeType, variables: Mapping[str, Any]) -> list[str]:
    """The variables that a function reads."""
    loads = [i.argval for i in _instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    return [n for n in (variables if _ANY_NAME.intersection(loads) else loads) if n in variables]


def _nodes(code: str) -> Iterator[ast.AST]:
    """With those of the code that is given to a magic such as `%time`, or to `exec`."""
    for node in find_all(parse_cell(code), ast.AST):
        yield node
        if isinstance(node, ast.Call) and root_of(node.func) in ("get_ipython", "exec", "eval"):
            texts = (getattr(argument, "value", None) for argument in node.args)
            for text in texts:
                if isinstance(text, str) and len(text) < len(code):
                    yield from _nodes(text)


def _reaches_any_name(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return False
    return node.func.id in _ANY_NAME and not (node.func.id == "vars" and node.args)


def _written(nodes: list[ast.AST], variables: Mapping[str, Any]) -> tuple[set[str], set[str]]:
    """The names whose own items are set, and those that may be written to at any depth."""
    items, deep = set[str](), set[str]()
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            holder = node.value
            is_own = isinstance(holder, ast.Name) or getattr(holder, "attr", "") in _INDEXERS
            (items if is_own else deep).add(root_of(node))
        elif isinstance(node, ast.AugAssign):
            deep.add(root_of(node.target))
        elif isinstance(node, ast.Call):
            deep |= _written_by(node, variables)
        elif isinstance(node, ast.Name) and _writes(variables.get(node.id), variables, set()):
            deep.add(node.id)  # It may be passed to `map` or `apply`.
    for node in reversed(nodes):  # Writing to `b` after `b = a[0]` writes to `a`.
        match node:
            case ast.Assign(targets, value) if not isinstance(value, ast.Call):
                if any(names_in(target) & (items | deep) for target in targets):
                    deep.add(root_of(value))
            case ast.For() | ast.comprehension() if names_in(node.target) & (items | deep):
                deep |= names_in(node.iter)
    return items - {""}, deep - {""}


def _imports(nodes: list[ast.AST]) -> dict[str, str]:
    """The module behind each name that the cell imports."""
    found = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = alias.asname or alias.name.partition(".")[0]
                found[name] = getattr(node, "module", None) or alias.name
    return found


def _is_unknown_code(name: str, variables: Mapping[str, Any], imports: dict[str, str]) -> bool:
    """Whether it is imported from somewhere that may do anything with its arguments."""
    value, home = variables.get(name), imports.get(name)
    if home is None and issubclass(type(value), CODE):
        home = vars(value).get("__name__") if type(value) is ModuleType else value.__module__
    return isinstance(home, str) and home != "__main__" and home.partition(".")[0] not in _TRUSTED


def _written_by(call: ast.Call, variables: Mapping[str, Any]) -> set[str]:
    owner = root_of(call.func)
    written = {root_of(word.value) for word in call.keywords if word.arg == "out"}
    arguments = [root_of(argument) for argument in call.args]
    if _writes(variables.get(owner), variables, set()):
        return {owner, *arguments}
    if any(find_all(call.func, ast.Call)):
        return written  # Its object is some other call's result.
    if any(word.arg == "inplace" for word in call.keywords):
        return {owner}
    is_method = isinstance(call.func, ast.Attribute)
    if _WRITING_CALL.fullmatch(call.func.attr if isinstance(call.func, ast.Attribute) else owner):
        is_function = not is_method or issubclass(type(variables.get(owner)), CODE)
        written.update(arguments[:1] if is_function else [owner])
    return written


def _writes(function: object, variables: Mapping[str, Any], seen: set[int]) -> bool:
    """Whether this is a function of the user's that seems to write to anything."""
    if type(function) is not FunctionType or is_library(function.__module__):
        return False
    if id(function) in seen:
        return False
    seen.add(id(function))
    code = function.__code__
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for this, following in pairwise(_instructions(code)):
        in_place = this.opname == "BINARY_OP" and this.argrepr.endswith("=")
        if this.opname in _STORES or (in_place and following.argval in (*parameters, *variables)):
            return True
        if this.opname in ("LOAD_ATTR", "LOAD_METHOD") and _WRITING_CALL.fullmatch(this.argval):
            return True
    return any(_writes(variables[name], variables, seen) for name in globals_of(code, variables))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def root_of(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
