"""Reading a notebook's cells from the top, and following the calls of its own functions.

A function's body is read again at each call, because its globals may have changed.
"""

import ast
import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...base.metadata import RAISES_TAG, SKIP_TAG, is_prompt
from ..source import parse_cell
from . import calls, libraries, magics
from .expressions import iterator
from .state import SETTINGS, State
from .statements import Statements
from .values import (
    NOTHING,
    Call,
    Function,
    Scope,
    Thing,
    Value,
    either,
    items,
    new,
    parts,
    reach,
)

# Past these limits, a cell counts as one that may do anything.
MAX_DEPTH = 10
MAX_METHODS = 40
MAX_CALLS_IN_A_STATEMENT = 400  # Halved each time that it is passed, or such cells would add up.
MIN_CALLS = 12

_MAKERS = ("__init__", "__new__", "__post_init__")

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
        warnings.simplefilter("ignore")  # Such as the one about an invalid escape.
        for cell in cells:
            state.begin_cell()
            if is_code(cell):
                try:
                    _read(Reader(state), cell)
                except Exception:  # Too deep, or not foreseen. A run or an export must go on.
                    state.do_anything()
                    with suppress(Exception):
                        magics.guess(Reader(state), source_of(cell))
                if state.inline or has_figure(cell):  # The inline backend closes what it shows.
                    state.figure = None
            after_each(state)
    return state


def _read(reader: "Reader", cell: Mapping[str, Any]) -> None:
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
        state.note_result(result, was_shown=has_output(cell, "execute_result"))


def _may_show(tree: ast.Module) -> bool:
    match tree.body:
        case [*_, ast.Expr(ast.Call(ast.Attribute(attr=name), keywords=words))]:
            return name not in libraries.SILENT_METHODS and all(w.arg != "inplace" for w in words)
    return bool(tree.body) and isinstance(tree.body[-1], ast.Expr)


class Reader(Statements):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._running: list[Function] = []
        self._calls = 0
        self._calls_at = (0, 0)

    def call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute):
            owner, name = self.value(node.func.value), node.func.attr
            call = self._arguments(name, node)
            if owner.path == "builtins.get_ipython":
                return magics.shell_method(self, call)
            if owner.path == "builtins.super":
                if name not in _MAKERS:
                    return self._method(Value(owner.things), call)
                self.state.store(owner, call.any)  # Each base's __init__ is read anyway.
                return Value(owner.things)
            if owner.path:
                return calls.library_function(self, self.attribute(owner, name), call)
            return self._method(owner, call)
        function = self.value(node.func)
        return self._call(function, self._arguments(function.path.rpartition(".")[2], node))

    def apply(self, function: Value, argument: Value) -> Value:
        if function.path:  # A library's decorator wraps the function, and doesn't call it yet.
            if "magic" in function.path or "register" in function.path:
                self.state.do_anything()
            if "interact" not in function.path:
                return argument
        return self._call(function, Call(function.path.rpartition(".")[2], [argument]))

    def _arguments(self, name: str, node: ast.Call) -> Call:
        call = Call(name, [self.value(argument) for argument in node.args])
        call.spread = any(isinstance(argument, ast.Starred) for argument in node.args)
        for place, word in enumerate(node.keywords):
            value = self.value(word.value)
            call.named[word.arg or f"**{place}"] = value if word.arg else items(value)
            call.spread |= not word.arg
            match word.value:
                case ast.Constant(None | False):
                    call.off |= {word.arg or ""}
        return call

    def _call(self, function: Value, call: Call) -> Value:
        if function.path == "builtins.super":
            return function
        results = [calls.library_function(self, function, call)] if function.path else []
        for thing in function.now():
            one = Value(frozenset([thing]))
            if thing.kind == "function":
                results += [self.run(code, call) for code in thing.code]
            elif thing.kind == "class":
                results.append(self._instance(thing, call))
            elif not function.path:
                call.name = "__call__"
                results.append(self._method(one, call))
        if not results:  # Such as `str.upper` taken from a list.
            results.append(calls.unknown(self, NOTHING, call))
        return either(*results)

    def _instance(self, kind: Thing, call: Call) -> Value:
        made = Thing("instance", set(kind.holds), code=kind.code, follows=(kind, *kind.follows))
        instance = Value(frozenset([made]))
        if not any(code.name == "__init__" for code in kind.code):
            made.holds |= call.any.things
        for code in kind.code:
            if code.name in _MAKERS:
                self.run(code, call, instance)
        return instance

    def _method(self, owner: Value, call: Call) -> Value:
        things = owner.now()
        sources = [*things, *(kind for thing in things for kind in thing.follows)]
        own = [code for thing in sources for code in thing.code if code.name == call.name]
        results = [self.run(code, call, owner) for code in dict.fromkeys(own)]
        if not own or not owner.is_a("instance", "class"):
            results.append(calls.method(self, owner, call))
        return either(*results)

    def run_given(self, given: Value, arguments: Value) -> Value:
        """Runs the functions that were passed to a library, on the arguments that it may pass."""
        results = []
        for thing in reach(given):
            owner = None if thing.kind == "function" else Value(frozenset([thing]))
            if len(thing.code) > MAX_METHODS:
                self.state.do_anything()
                continue
            for code in thing.code:
                if thing.kind != "instance" or code.name not in _MAKERS:
                    results.append(self.run(code, Call("", [arguments], spread=True), owner))
        return either(*results)

    def run_unseen(self, things: Iterable[Thing]) -> None:
        for thing in things:
            owner = Value(frozenset([thing]))
            if thing.used_up:
                self.run_given(owner, items(owner))
            elif thing.kind in ("instance", "any"):
                for code in filter(_runs_unseen, thing.code):
                    self.run(code, Call("", [], spread=True), owner)

    def run(self, code: Function, call: Call, owner: Value | None = None) -> Value:
        here = (self.state.position, self.state.line)
        self._calls = self._calls + 1 if here == self._calls_at else 1
        self._calls_at = here
        if self._calls > max(MAX_CALLS_IN_A_STATEMENT >> self.state.times_given_up, MIN_CALLS):
            self.state.times_given_up += 1
            raise RecursionError
        if code in self._running:
            # The arguments may have changed places, so each may get what any other does.
            if any(value.things for value in call.values) and not _only_reads(code):
                self.state.change(reach(call.any), sure=False)
            return parts(call.any)
        if len(self._running) >= MAX_DEPTH:
            self.state.do_anything()
            return new("any", call.any)
        around, in_cell = self.scope, self.in_cell
        self.scope, self.in_cell = Scope(code.scope), False
        self._running.append(code)
        try:
            return self._body(code, call, owner)
        finally:
            self._running.pop()
            self.scope, self.in_cell = around, in_cell

    def _body(self, code: Function, call: Call, owner: Value | None) -> Value:
        node, scope = code.node, self.scope
        if isinstance(node, ast.GeneratorExp):
            return self.comprehension(node)
        self._parameters(code, node.args, call, owner)
        if isinstance(node, ast.Lambda):
            return self.value(node.body)
        if owner is not None:
            self.bind("super", Value(owner.things, "builtins.super"))
        self.state.perhaps(lambda: self.block(node.body))
        result = either(*scope.returned)
        if scope.yields:
            return iterator(result, call.any, owner or NOTHING, code=(code,))
        return result

    def _parameters(
        self, code: Function, declared: ast.arguments, call: Call, owner: Value | None
    ) -> None:
        names = [argument.arg for argument in [*declared.posonlyargs, *declared.args]]
        if owner is not None and names and not _decorated(code, "staticmethod"):
            self.bind(names.pop(0), owner)
            # A method may also be called on its class, with the instance as an argument.
            if owner.is_a("class") and not _decorated(code, "classmethod"):
                call = Call(call.name, call.values, spread=True)
                self.bind(declared.args[0].arg if declared.args else "self", call.first)
        given = dict(zip(names, call.positional, strict=False)) | call.named
        for name in [*names, *(argument.arg for argument in declared.kwonlyargs)]:
            value = either(call.any, code.defaults) if call.spread else given.get(name)
            self.bind(name, Value(code.defaults.things) if value is None else value)
        for rest in filter(None, [declared.vararg, declared.kwarg]):
            self.bind(rest.arg, new("container", call.any))


def _decorated(code: Function, word: str) -> bool:
    return any(word in ast.dump(one) for one in getattr(code.node, "decorator_list", ()))


def _runs_unseen(code: Function) -> bool:
    special = code.name.startswith("_") and code.name.endswith("_")
    if special:
        return code.name not in (*_MAKERS, "__call__", "__setitem__", "__setattr__")
    return _decorated(code, "property")


def _only_reads(code: Function) -> bool:
    return not any(
        isinstance(node, ast.AugAssign)
        or (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute))
        or (isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load))
        for node in ast.walk(code.node)
    )
