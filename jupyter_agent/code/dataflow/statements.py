"""Reading statements, in the order in which they run."""

import ast
from collections.abc import Sequence
from functools import partial

from ..source import find_all
from . import libraries, storage
from .expressions import Expressions, combined
from .state import SETTINGS, State
from .values import NOTHING, Binding, Scope, Thing, Value, either, items, parts

MAX_LOOPS_REPEATED = 2


class Statements(Expressions):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        #: False in a function or a magic, whose line numbers aren't the cell's.
        self.in_cell = True
        self._loops = 0

    def apply(self, function: Value, argument: Value) -> Value:
        raise NotImplementedError

    def block(self, body: Sequence[ast.stmt]) -> Value:
        """The value is that of the last statement, if it is an expression."""
        result = NOTHING
        for node in body:
            if self.in_cell:
                self.state.line = node.lineno
            if isinstance(node, ast.Expr):
                result = self.value(node.value)
            else:
                result = NOTHING
                self._statement(node)
        return result

    def _statement(self, node: ast.stmt) -> None:
        state = self.state
        match node:
            case ast.Assign([ast.Name(new)], ast.Name(old)) if new == old and not self.scope.parent:
                self.load(old)
            case ast.Assign():
                value = self.value(node.value)
                for target in node.targets:
                    self.assign(target, value)
            case ast.AnnAssign():
                self._annotation(node.annotation)
                if node.value:
                    self.assign(node.target, self.value(node.value))
            case ast.AugAssign():
                self._augment(node)
            case ast.Delete():
                for target in node.targets:
                    self._delete(target)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.If():
                self.value(node.test)
                state.one_of(partial(self.block, node.body), partial(self.block, node.orelse))
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.With() | ast.AsyncWith():
                self._with(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Match():
                subject = parts(self.value(node.subject))
                state.one_of(*(partial(self._case, case, subject) for case in node.cases), list)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                for argument in ast.walk(node.args):
                    self._annotation(getattr(argument, "annotation", None))
                self._annotation(node.returns)
                self._define(node, self.function(node.name, node))
            case ast.ClassDef():
                self._define(node, self._class(node))
            case ast.Return():
                self.scope.returned.append(self.value(node.value))
            case ast.Global() | ast.Nonlocal():
                for name in node.names:
                    home = state.top if isinstance(node, ast.Global) else self.scope.parent
                    while home and home.parent and name not in home.names:
                        home = home.parent
                    self.scope.outer[name] = home or state.top
            case _:
                for child in ast.iter_child_nodes(node):
                    if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
                        self.bind(child.id, NOTHING)
                    else:
                        self.value(child)

    def _annotation(self, node: ast.expr | None) -> None:
        """An annotation may never be evaluated, so a name that it lacks is no fault."""
        if node:
            unmade = set(self.state.facts.unmade)
            self.value(node)
            self.state.facts.unmade = unmade

    def _augment(self, node: ast.AugAssign) -> None:
        old, operand = self.value(node.target), self.value(node.value)
        self.state.store(old, items(operand))
        result = combined(old, node.op, operand)
        self.assign(node.target, Value(old.things or result.things, text=result.text))

    def _delete(self, target: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.load(target.id)
            self.state.bind(self.scope.outer.get(target.id, self.scope), target.id, None)
        elif isinstance(target, ast.Tuple | ast.List):
            for element in target.elts:
                self._delete(element)
        else:
            self.assign(target, NOTHING)

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                module = alias.name
                name = alias.asname or module.partition(".")[0]
                path = module if alias.asname else name
            else:
                module = "." * node.level + (node.module or "")
                name, path = alias.asname or alias.name, f"{module}.{alias.name}"
            libraries.imported(self.state, module)
            storage.read_module(self.state, f"{module}.{alias.name}")
            if name == "*":
                self.state.star_imports.add(module)
                self.state.change_hidden(SETTINGS)
            else:
                self._bind_import(name, path)

    def _bind_import(self, name: str, path: str) -> None:
        state = self.state
        old = self.scope.names.get(name)
        self.bind(name, libraries.module(state, path))
        if self.scope is state.top and state.is_certain:
            write = state.write()
            equals = old.write.equals if old and old.write and old.value.path == path else None
            write.equals = equals or []
            write.equals.append(state.position)
            state.bind(self.scope, name, Binding(self.scope.names[name].value, write))

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        source = NOTHING if isinstance(node, ast.While) else self.value(node.iter)

        def iterate() -> None:
            # A second pass sees the aliases that the first one made.
            for _ in range(2 if self._loops <= MAX_LOOPS_REPEATED else 1):
                if isinstance(node, ast.While):
                    self.value(node.test)
                else:
                    self.assign(node.target, items(source))
                self.block(node.body)
            self.block(node.orelse)

        self._loops += 1
        try:
            if _surely_iterates(node):
                iterate()
            else:
                self.state.perhaps(iterate)
        finally:
            self._loops -= 1

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            manager = self.value(item.context_expr)
            self.state.change(manager.now(), sure=False)
            self.assign(item.optional_vars, either(manager, parts(manager)))
        if any("suppress" in ast.dump(item.context_expr) for item in node.items):
            self.state.perhaps(partial(self.block, node.body))
        else:
            self.block(node.body)

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        def handle(handler: ast.ExceptHandler) -> None:
            self.value(handler.type)
            if handler.name:
                self.bind(handler.name, NOTHING)
            self.block(handler.body)

        self.state.perhaps(partial(self.block, [*node.body, *node.orelse]))
        self.state.one_of(*(partial(handle, handler) for handler in node.handlers), list)
        self.block(node.finalbody)

    def _case(self, case: ast.match_case, subject: Value) -> None:
        for node in ast.walk(case.pattern):
            if isinstance(node, ast.Name):
                self.load(node.id)
            elif name := getattr(node, "name", None) or getattr(node, "rest", None):
                self.bind(name, subject)
        self.value(case.guard)
        self.block(case.body)

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, value: Value
    ) -> None:
        for decorator in reversed(node.decorator_list):
            value = either(value, self.apply(self.value(decorator), value))
        self.bind(node.name, value)

    def _class(self, node: ast.ClassDef) -> Value:
        bases = either(*map(self.value, [*node.bases, *node.keywords])).now()
        around = self.scope
        self.scope = body = Scope(around)
        try:
            self.block(node.body)
        finally:
            self.scope = around
        members = {thing for binding in body.names.values() for thing in binding.value.now()}
        methods = [
            code for name in body.names.values() for t in name.value.now() for code in t.code
        ]
        for method in methods:
            if method.scope is body:  # A method doesn't see its class's names.
                method.scope = around
        made = Thing(
            "class",
            holds={member for member in members if not member.code}.union(
                *(base.holds for base in bases)
            ),
            code=(*methods, *(function for base in bases for function in base.code)),
            follows=tuple({older for base in bases for older in (base, *base.follows)}),
        )
        return Value(frozenset([made]))


def _surely_iterates(node: ast.For | ast.AsyncFor | ast.While) -> bool:
    match node:
        case ast.For(iter=ast.List([first, *_]) | ast.Tuple([first, *_])):
            filled = not isinstance(first, ast.Starred)
        case ast.For(iter=ast.Call(ast.Name("range"), [ast.Constant(int(count))])):
            filled = count > 0
        case _:
            return False
    return filled and not any(find_all(node, ast.Break, ast.Continue))
