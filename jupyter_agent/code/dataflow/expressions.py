"""Reading expressions: which names they use, and which objects they may give."""

import ast
import builtins
import re
from collections.abc import Iterable
from dataclasses import replace

from ..source import find_all
from . import libraries
from .state import State, any_binding
from .values import (
    HOLE,
    NOTHING,
    Binding,
    Function,
    Scope,
    Thing,
    Value,
    Write,
    either,
    items,
    member_of,
    new,
    parts,
    text_of,
)

BUILTINS = {*vars(builtins), "display", "get_ipython", "exit", "quit", "__file__", "__builtins__"}
_HISTORY = re.compile(r"_{2,3}|_i{1,3}|_i?\d+|_[oi]h|In|Out")
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def tuple_of(*elements: Value) -> Value:
    return new("container", *elements)._replace(elements=elements)


def iterator(*held: Value, code: tuple[Function, ...] = ()) -> Value:
    return new("container", *held, used_up=True, code=code)


def computed(*sources: Value) -> Value:
    """A new object of the same kind as its sources, which shares their items."""
    things = [thing for source in sources for thing in source.now()]
    if not things:
        return NOTHING
    kinds = {thing.kind for thing in things}
    holds = {held for thing in things for held in thing.holds}
    if "table" in kinds:
        objects = {held for held in holds if held.kind not in ("table", "container")}
        return Value(frozenset([Thing("table", objects)]))
    # What an unknown object holds can't be told from the object itself.
    holds.update(thing for thing in things if thing.kind in ("any", "instance", "figure"))
    return Value(frozenset([Thing(kinds.pop() if len(kinds) == 1 else "any", holds)]))


def combined(left: Value, operator: ast.operator, right: Value) -> Value:
    if left.text is None and right.text is None:
        return computed(left, right)._replace(is_mask=left.is_mask and right.is_mask)
    text = None
    if isinstance(operator, ast.Add | ast.Div):
        text = text_of(left.text, "/" if isinstance(operator, ast.Div) else "", right.text).text
    elif isinstance(operator, ast.Mod) and left.text:
        text = re.sub(r"%[\d.]*[sdif]", HOLE, left.text)
    return Value(computed(left, right).things, text=text)


def following(view: Value, source: Value) -> Value:
    for thing in view.things:
        thing.follows = tuple(source.things)
    return view


def path_of(pieces: list[Value]) -> Value:
    return text_of("/".join(HOLE if piece.text is None else piece.text for piece in pieces))


class Expressions:
    def __init__(self, state: State) -> None:
        self.state = state
        self.scope = state.top

    def call(self, node: ast.Call) -> Value:
        raise NotImplementedError

    def run_unseen(self, things: Iterable[Thing]) -> None:
        """Runs the code that merely using these objects may set off."""
        raise NotImplementedError

    def value(self, node: ast.AST | None) -> Value:
        match node:
            case None:
                return NOTHING
            case ast.Name():
                return self.load(node.id)
            case ast.Constant():
                return text_of(node.value) if isinstance(node.value, str) else NOTHING
            case ast.Call():
                return self.call(node)
            case ast.Attribute():
                return self.attribute(self.value(node.value), node.attr)
            case ast.Subscript():
                return self._subscript(node)
            case ast.Tuple() if not any(isinstance(one, ast.Starred) for one in node.elts):
                return tuple_of(*map(self.value, node.elts))
            case ast.List() | ast.Tuple() | ast.Set():
                return new("container", *map(self.value, node.elts))
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                spread = (self.value(v) if k else items(self.value(v)) for k, v in pairs)
                return new("container", *map(self.value, node.keys), *spread)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.Compare() | ast.UnaryOp():
                operands = either(*map(self.value, ast.iter_child_nodes(node)))
                if operands.is_a("container"):
                    return NOTHING
                is_mask = isinstance(node, ast.Compare) or isinstance(node.op, ast.Invert)
                return computed(operands)._replace(is_mask=is_mask)
            case ast.BoolOp():
                found = [self.value(node.values[0])]
                self.state.perhaps(lambda: found.extend(map(self.value, node.values[1:])))
                return either(*found)
            case ast.IfExp():
                self.value(node.test)
                found = []
                self.state.perhaps(lambda: found.extend(map(self.value, [node.body, node.orelse])))
                return either(*found)
            case ast.JoinedStr():
                return text_of(*[self.value(part).text for part in node.values])
            case ast.FormattedValue():
                self.value(node.format_spec)
                return Value(text=self.value(node.value).text)
            case ast.Starred():
                return items(self.value(node.value))
            case ast.NamedExpr():
                self.bind(node.target.id, value := self.value(node.value))
                return value
            case ast.Lambda():
                return self.function("lambda", node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return new("container", self.comprehension(node))
            case ast.GeneratorExp():
                source = self.value(node.generators[0].iter)
                code = Function("generator", node, self.scope)
                return iterator(self.comprehension(node), source, code=(code,))
            case ast.Yield() | ast.YieldFrom():
                self.scope.yields = True
                self.scope.returned.append(parts(self.value(node.value)))
                return NOTHING
        return either(*map(self.value, ast.iter_child_nodes(node)))

    def load(self, name: str) -> Value:
        state = self.state
        scope = self.scope.outer.get(name, self.scope)
        while name not in scope.names and scope.parent:
            scope = scope.parent
        binding = scope.names.get(name)
        if scope is state.top and name not in state.facts.names_bound:
            state.facts.names_read.setdefault(name, state.line)
        if binding is None:
            binding = self._unbound(name)
        elif scope is state.top and not binding.write and not state.names_unknown:
            state.facts.unmade.add(name)
        state.need(binding.write)
        if binding.value.things:
            things = state.read(binding.value)
            state.change((thing for thing in things if thing.used_up), sure=False)
            if scope is state.top:
                self.run_unseen(things)
        return binding.value

    def load_words(self, text: str | None, pattern: str = r"\w+") -> Value:
        """Reads the variables that a query or a formula names."""
        if text is None:
            self.state.read_anything()
            return NOTHING
        words = dict.fromkeys(re.findall(pattern, text))
        known = (one for one in words if one in self.state.top.names or one in self.scope.names)
        return either(*map(self.load, known))

    def _unbound(self, name: str) -> Binding:
        state = self.state
        if name == "_":
            return state.last_result
        if _HISTORY.fullmatch(name):
            state.do_anything()  # Dropping any cell above would change the numbering.
            return Binding(new("any"), None)
        if name in BUILTINS:
            return Binding(Value(path=f"builtins.{name}"), None)
        if state.star_imports:
            source = next(iter(state.star_imports)) if len(state.star_imports) == 1 else "*"
            return Binding(libraries.module(state, f"{source}.{name}"), None)
        if not state.names_unknown:
            state.facts.unmade.add(name)
        state.top.names[name] = binding = Binding(new("any"), None)
        return binding

    def bind(self, name: str, value: Value) -> None:
        state = self.state
        scope = self.scope.outer.get(name, self.scope)
        binding: Binding | None = Binding(value, Write(state.position, state.line, name=name))
        if scope is state.top:
            state.facts.names_bound.setdefault(name, state.line)
        if scope is not self.scope:  # The function may return before this line.
            binding = any_binding([scope.names.get(name), binding])
        state.bind(scope, name, binding)

    def assign(self, target: ast.AST | None, value: Value) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value)
            case ast.Tuple() | ast.List():
                plain = not any(isinstance(one, ast.Starred) for one in target.elts)
                known = plain and len(value.elements) == len(target.elts)
                for place, element in enumerate(target.elts):
                    self.assign(element, value.elements[place] if known else items(value))
            case ast.Starred():
                self.assign(target.value, new("container", value))
            case ast.Attribute() | ast.Subscript():
                key = self.value(target.slice) if isinstance(target, ast.Subscript) else NOTHING
                owner = self.value(target.value)
                self.change(owner, value, NOTHING if owner.is_a("table") else key)
                if isinstance(target, ast.Attribute):
                    _add_member(owner, target.attr, value)

    def change(self, owner: Value, *stored: Value) -> None:
        if owner.path:
            libraries.configure(self.state, owner.path)
            for value in stored:  # A patch may be called from anywhere.
                if any(thing.code for thing in value.now()):
                    self.state.do_anything()
        self.state.store(owner, *stored)

    def attribute(self, owner: Value, name: str) -> Value:
        if owner.path:
            return libraries.member(self.state, owner, name)
        if name in ("shape", "size", "ndim", "dtype") and owner.is_a("table"):
            return NOTHING
        if name == "style" and owner.is_a("table"):
            return new("library", owner)
        fills = name in libraries.STORING_METHODS or name in libraries.MERGING_METHODS
        return member_of(owner, name)._replace(changes_when_called=fills)

    def _subscript(self, node: ast.Subscript) -> Value:
        owner, key = self.value(node.value), self.value(node.slice)
        if owner.path:
            return libraries.item(owner)
        keys = key.elements or [key]
        picks = any(one.is_mask or (one.is_a("container") and not one.elements) for one in keys)
        if owner.is_a("table") and picks:
            return computed(owner)
        if owner.is_a("container") and isinstance(node.slice, ast.Slice):
            return new("container", items(owner))
        return items(owner)

    def _arithmetic(self, node: ast.BinOp) -> Value:
        chain = [node]  # A long sum is a deep tree, so it isn't read by recursion.
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result = self.value(chain[-1].left)
        for step in reversed(chain):
            result = combined(result, step.op, self.value(step.right))
        return result

    def comprehension(self, node: _Comprehension) -> Value:
        around = self.scope
        walrus = (named.target.id for named in find_all(node, ast.NamedExpr))
        self.scope = Scope(around, outer={name: around.outer.get(name, around) for name in walrus})
        try:
            for loop in node.generators:
                self.assign(loop.target, items(self.value(loop.iter)))
                for condition in loop.ifs:
                    self.value(condition)
            results = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
            return either(*map(self.value, results))
        finally:
            self.scope = around

    def function(
        self, name: str, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    ) -> Value:
        defaults = either(*map(self.value, [*node.args.defaults, *node.args.kw_defaults]))
        return new("function", code=(Function(name, node, self.scope, defaults),))


def _add_member(owner: Value, name: str, value: Value) -> None:
    for thing in owner.now():
        if thing.kind == "instance" and all(code.name != name for code in thing.code):
            thing.fields[name] = value.things.union(thing.fields.get(name, ()))
        elif thing.kind == "class" and value.is_a("function"):
            known = {(code.name, code.node) for code in thing.code}
            added = (code for function in value.now() for code in function.code)
            thing.code += tuple(replace(c, name=name) for c in added if (name, c.node) not in known)
