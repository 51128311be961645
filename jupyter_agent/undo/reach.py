"""The objects that some code can get at, and the variables that it seems to write to."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from ..source import parse_cell
from .keeper import Keeper
from .kinds import CODE, is_library, keepers_of, keepers_of_code

_ANY_NAME = frozenset({"globals", "locals", "vars", "eval", "exec", "user_ns", "__main__"})
_ARRAYS_BENEATH = re.compile(r"\.(array|_?values|to_numpy|_mgr|codes)\b|asarray")
_WRITING_CALL = re.compile(
    r"append|extend|insert|remove|pop.*|clear|sort|reverse|update|add|discard|set[a-z_].*|fill"
    r"|put|resize|shuffle|copyto|place|putmask|fill_diagonal|(partial_)?fit.*|train|step|close"
    r"|setattr|delattr|heap.*|.*_in_?place|__(set|del|i)\w+__|[a-z_]*[a-z]_"
)


@dataclass(frozen=True)
class Reading:
    """What a cell's source shows."""

    names: list[str]
    #: A guess, for objects that couldn't be saved and so can't be compared.
    written: set[str]
    writes_beneath_frames: bool


def read(code: str, variables: Mapping[str, Any]) -> Reading:
    tree = parse_cell(code)
    nodes = list(ast.walk(tree)) if tree else []
    words: dict[str, None] = {}
    for node in nodes:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            words[node.id] = None
        elif isinstance(node, ast.AugAssign):
            words |= dict.fromkeys(_names_in(node.target))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            # A magic's argument is a string, as are queries that name a frame.
            words |= dict.fromkeys(re.findall(r"\w+", node.value))
    names = [word for word in words if word in variables]
    if _ANY_NAME.intersection(re.findall(r"\w+", code)) or re.search(r"(?m)^\s*%run\b", code):
        names += [name for name in variables if name not in words]
    written = _written(nodes, variables)
    return Reading(names, written, bool(written and _ARRAYS_BENEATH.search(code)))


def _written(nodes: list[ast.AST], variables: Mapping[str, Any]) -> set[str]:
    written: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            written.add(_root(node))
        elif isinstance(node, ast.AugAssign):
            written.add(_root(node.target))
        elif isinstance(node, ast.Call):
            written |= _written_by(node, variables)
    for node in reversed(nodes):  # Writing to `b` after `b = a[0]` writes to `a`.
        if isinstance(node, ast.Assign) and written & set(_names_in(*node.targets)):
            written.add(_root(node.value) if not isinstance(node.value, ast.Call) else "")
        elif isinstance(node, ast.For) and written & set(_names_in(node.target)):
            written.update(_names_in(node.iter))
    return written - {""}


def _written_by(call: ast.Call, variables: Mapping[str, Any]) -> set[str]:
    owner = _root(call.func)
    written = {_root(word.value) for word in call.keywords if word.arg == "out"}
    arguments = [_root(argument) for argument in call.args]
    function = variables.get(owner)
    if type(function) is FunctionType and not is_library(function.__module__):
        return {owner, *arguments}
    name = call.func.attr if isinstance(call.func, ast.Attribute) else owner
    if any(word.arg == "inplace" for word in call.keywords):
        return {owner}
    if _WRITING_CALL.fullmatch(name):
        is_method = owner in variables and not issubclass(type(function), CODE)
        written.update([owner] if is_method else arguments[:1])
    return written


def _root(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _names_in(*trees: ast.AST) -> Iterator[str]:
    return (node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name))


class Walk:
    """Visits each object once, however many variables lead to it."""

    def __init__(self, variables: Mapping[str, Any], *, with_arrays: bool = False) -> None:
        self.seen: dict[int, object] = {}
        #: The variables that the functions met so far read.
        self.globals: list[str] = []
        self._variables, self._with_arrays = variables, with_arrays
        self._keepers: dict[type, tuple[Keeper, ...]] = {}

    def variables(self, names: Iterable[str]) -> Iterator[tuple[str, object]]:
        """These, and then those that functions turn out to use."""
        self.globals += names
        for name in self.globals:  # It grows.
            yield name, self._variables[name]

    def objects(self, root: object) -> Iterator[tuple[Any, Keeper]]:
        pending = [root]
        while pending:
            value = pending.pop()
            if id(value) in self.seen or _is_namespace(value):
                continue
            self.seen[id(value)] = value
            is_code = issubclass(type(value), CODE)
            keepers = keepers_of_code(value) if is_code else self.keepers(type(value))
            if keepers and type(value) is FunctionType:
                self._note_globals(value.__code__)
            for keeper in keepers:
                yield value, keeper
                parts = list(keeper.parts(value))
                # A million numbers are passed over without a look at each.
                kinds = {k for k in set(map(type, parts)) if issubclass(k, CODE) or self.keepers(k)}
                pending += [part for part in parts if type(part) in kinds] if kinds else ()

    def keepers(self, kind: type) -> tuple[Keeper, ...]:
        if kind not in self._keepers:
            self._keepers[kind] = keepers_of(kind, with_arrays=self._with_arrays)
        return self._keepers[kind]

    def _note_globals(self, code: CodeType) -> None:
        used = self._variables if _ANY_NAME.intersection(code.co_names) else code.co_names
        self.globals += [n for n in used if n in self._variables and n not in self.globals]
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._note_globals(constant)


def _is_namespace(value: object) -> bool:
    return type(value) is dict and "__builtins__" in value
