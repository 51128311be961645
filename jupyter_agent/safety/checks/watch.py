"""Watching a step's operations as they run, and passing each to its library's checks."""

import ast
import builtins
import inspect
import linecache
import pickle
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

from ...base.metadata import source_hash
from ...code.source import find_all, names_in
from ...data.databases import is_connection
from ...data.values import is_a
from . import libraries
from .history import NO_HISTORY, Histories, Operand, Operation
from .instrument import WATCHER, Instrumenter, Site
from .report import NotCheckedError, Report

#: How often an expression in a loop or a function is looked at.
MAX_TURNS = 50


class Watcher:
    """Serves one step. It is one of IPython's `ast_transformers`, and what their code calls."""

    def __init__(self, code: str, namespace: Mapping[str, Any], histories: Histories) -> None:
        self.report = Report(code)
        self.turns_left: dict[int, int] = defaultdict(lambda: MAX_TURNS)
        self._namespace, self._histories = namespace, histories
        self._sites: list[Site] = []
        self._operands: dict[int, Operand] = {}
        self._begun: dict[int, Operation] = {}
        self._copies: dict[FunctionType, FunctionType] = {}
        self._is_active = False

    @contextmanager
    def active(self, transformers: list[Any] | None = None) -> Iterator[None]:
        """`transformers` are the shell's, for code that the shell is to run."""
        transformers = [] if transformers is None else transformers
        transformers.append(self)
        setattr(builtins, WATCHER, self)
        self._is_active = True
        try:
            yield
        finally:
            transformers[:] = [other for other in transformers if other is not self]
            self._is_active = False
            vars(builtins).pop(WATCHER, None)
            for held in (self._operands, self._begun, self._copies):
                held.clear()

    def visit(self, tree: ast.Module) -> ast.Module:
        """It works on a copy, so that a cell which is too deep to rewrite runs as it is."""
        with self._harmless():
            defined = {function.name for function in find_all(tree, ast.FunctionDef)}
            instrumenter = Instrumenter(
                self._sites, defined | self._functions_named_in(tree), repeats=False
            )
            copy: ast.Module = pickle.loads(pickle.dumps(tree))  # Much quicker than `deepcopy`.
            instrumenter.visit(copy)
            return ast.fix_missing_locations(copy)
        return tree

    def compiled(self, code: str) -> CodeType:
        """For running `code` outside IPython. Its source is kept, for copies of its functions."""
        name = f"<checked cell {source_hash(code)}>"
        linecache.cache[name] = len(code), None, code.splitlines(keepends=True), name
        return compile(self.visit(ast.parse(code)), name, "exec")

    def copy_of(self, function: Any) -> Any:
        """A watched copy of one of the notebook's functions. The function itself is not changed."""
        if not (self._is_active and self._is_notebooks(function)):
            return function
        if function not in self._copies:
            self._copies[function] = function
            with self._harmless():
                self._copies[function] = self._copied(function)
        return self._copies[function]

    def __call__(self, number: int, value: Any) -> Any:
        if self._is_active:
            try:
                self._note(number, value)
            except Exception as error:  # A check must never fail a step.
                self.report.failed(error)
        return value

    def _note(self, number: int, value: Any) -> None:
        site = self._sites[number]
        self.report.line = site.line or self.report.line
        result = Operand(value, site.variable, self._histories.of(value))
        if site.name and (operation := self._begun.pop(number, None) or self._operation(site)):
            known, result = result.history, operation.result
            result.value, result.variable = value, site.variable
            result.history = known if result.history is NO_HISTORY else result.history
            self._check(libraries.checks_after(operation), operation)
            # DuckDB's `execute` returns the connection, whose next query is another matter.
            if result.history is not known and not is_connection(value):
                self._histories.set(value, result.history)
        if site.parent is None:
            self.turns_left[number] = max(self.turns_left[number] - 1, 0)
            return
        parent = self._sites[site.parent]
        if parent.name in ("operator", "/") and is_a(value, "numpy", "ndarray"):
            # NumPy reuses a temporary's memory only if nobody holds it.
            result = Operand(value.flat[:1] if value.ndim else value, history=result.history)
        self._operands[number] = result
        is_last = bool(parent.arguments) and parent.arguments[-1][1] == number
        is_due = is_last and parent.name in libraries.CHECKED_BEFORE
        if is_due and (operation := self._operation(parent)):
            self._begun[site.parent] = operation
            self._check(libraries.checks_before(operation), operation)

    def _operation(self, site: Site) -> Operation | None:
        """None if a recursive call has taken some of its operands."""
        numbers = [number for _, number in site.arguments]
        if site.receiver is not None:
            numbers.append(site.receiver)
        taken = {n: self._operands.pop(n) for n in numbers if n in self._operands}
        if len(taken) < len(numbers):
            return None
        positional = [Operand(site.attribute)] if site.attribute else []
        keywords: dict[str, Operand] = {}
        for keyword, number in site.arguments:
            given = taken[number].value
            if keyword == "*" and type(given) in (list, tuple):
                positional += [Operand(one, history=self._histories.of(one)) for one in given]
            elif keyword == "**" and type(given) is dict:
                keywords |= {name: Operand(one) for name, one in given.items()}
            elif keyword:
                keywords[keyword] = taken[number]
            else:
                positional.append(taken[number])
        receiver = Operand(None) if site.receiver is None else taken[site.receiver]
        following = "" if site.parent is None else self._sites[site.parent].name
        return Operation(
            site.name,
            receiver,
            positional,
            keywords,
            self._variables,
            self._histories.of,
            following,
        )

    def _check(self, checks: list[libraries.Check], operation: Operation) -> None:
        for check in checks:
            with self._harmless():
                check(operation, self.report)

    @contextmanager
    def _harmless(self) -> Iterator[None]:
        with warnings.catch_warnings(action="ignore"):
            try:
                yield
            except NotCheckedError as reason:
                self.report.unchecked.add(f"Not checked: {reason}.")
            except Exception as error:
                self.report.failed(error)

    def _variables(self) -> Mapping[str, Any]:
        frame = sys._getframe()
        while frame.f_back and frame.f_globals is not self._namespace:
            frame = frame.f_back
        return {**self._namespace, **frame.f_locals}

    def _is_notebooks(self, value: Any) -> bool:
        return type(value) is FunctionType and value.__globals__ is self._namespace

    def _functions_named_in(self, tree: ast.AST) -> set[str]:
        return {name for name in names_in(tree) if self._is_notebooks(self._namespace.get(name))}

    def _copied(self, function: FunctionType) -> FunctionType:
        code = function.__code__
        runs_later = inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function)
        if runs_later or code.co_freevars or code.co_name != code.co_qualname:
            return function
        tree = ast.increment_lineno(ast.parse(inspect.getsource(code)), code.co_firstlineno - 1)
        (definition,) = tree.body
        if not isinstance(definition, ast.FunctionDef) or not _is_same(_compiled(tree, code), code):
            return function
        instrumenter = Instrumenter(self._sites, self._functions_named_in(tree), repeats=True)
        first = len(self._sites)
        definition.body = [instrumenter.visit(statement) for statement in definition.body]
        for site in self._sites[first:]:
            site.line = 0  # It may be a line of another cell.
        watched = _compiled(ast.fix_missing_locations(tree), code)
        copy = FunctionType(watched, function.__globals__, code.co_name, function.__defaults__)
        copy.__kwdefaults__ = function.__kwdefaults__
        return copy


def _compiled(tree: ast.Module, like: CodeType) -> CodeType:
    """The code of the one function that `tree` defines."""
    constants = compile(tree, like.co_filename, "exec").co_consts
    return next(c for c in constants if isinstance(c, CodeType) and c.co_name == like.co_name)


def _is_same(one: CodeType, other: CodeType) -> bool:
    """Whether the source that was found is really the function's."""
    return (one.co_names, one.co_consts) == (other.co_names, other.co_consts)
