"""Removing this package from a notebook's code, and leaving the rest as it was typed."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from ...agent.cells import commented
from ...code.source import UNPARSABLE, find_all

_PACKAGE = "jupyter_agent"
_OUR_MAGIC = re.compile(
    r"\s*(%agent(\s|$)|%(re|un)?load_ext\s+jupyter_agent\b|%config\s+JupyterAgent\b"
    r"|%(set_)?env\s+JUPYTER_AGENT_"
    r"""|[%!]pip\s+install(\s+-\S+)*\s+["']?jupyter[-_]data[-_]agent\S*(\s+-\S+)*\s*$)"""
)
_OUR_CALL = re.compile(
    r"get_ipython\(\)\.run_\w+_magic\('(agent'|(re)?load_ext', 'jupyter_agent'"
    r"|config', .JupyterAgent)|(os\.)?environ\['JUPYTER_AGENT_\w+'\] ="
)
_MAGIC = re.compile(r"(\s*)(([\w., ]+=\s*)?[%!?]|[\w.]+\?+\s*$)")
#: These calls only inform the agent, and change no result.
_NOTES = ("add_data", "add_software", "add_tool")
_WHY = "This needs the agent, so the export doesn't run it:"
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Stripper:
    """Takes the cells in order, and remembers which names refer to objects of this package."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        #: Whether the last cell had code that can't do without the agent.
        self.lost_code = False

    def strip(self, source: str) -> str:
        self.lost_code = False
        if not self._names and not re.search(r"(?i)agent", source):
            return source
        lines = re.split(r"\r\n|[\r\n]", source)
        tree = _parse_around_magics(lines)
        if tree is None:
            kept = [line for line in lines if not _OUR_MAGIC.match(line)]
            return source if kept == lines else "\n".join(kept)
        edits = list(self._edits(tree.body, lines, may_be_empty=True))
        encoded = [line.encode("utf-8", "replace") for line in lines]  # Columns count bytes.
        for node, text in reversed(edits):
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            before = encoded[first][: node.col_offset]
            is_whole = isinstance(node, ast.Pass | ast.expr)  # A magic, or a decorator.
            after = b"" if is_whole else encoded[last][node.end_col_offset :]
            if isinstance(node, ast.expr):
                encoded[first : last + 1] = []
            elif before.strip() or after.strip().startswith(b";"):  # It shares its line.
                code = text if text and not text.startswith("#") else "pass"
                encoded[first : last + 1] = [before + code.encode() + after]
            else:
                encoded[first : last + 1] = [before + line.encode() for line in text.splitlines()]
        return b"\n".join(encoded).decode().strip("\n") if edits else source

    def _edits(
        self, block: list[ast.stmt], lines: list[str], *, may_be_empty: bool = False
    ) -> Iterator[tuple[ast.stmt | ast.expr, str]]:
        """Each part that must go, in order, with what takes its place."""
        has_code = may_be_empty
        for node in block:
            text = self._replacement(node, lines)
            if text is None:
                has_code = True
                for decorator in getattr(node, "decorator_list", ()):
                    if self._uses_ours(decorator):
                        yield decorator, ""
                with self._scope_of(node):
                    for inner in _inner_blocks(node):
                        yield from self._edits(inner, lines)
            else:
                needs_pass = node is block[-1] and not has_code
                yield node, f"{text}\npass".strip() if needs_pass else text

    @contextmanager
    def _scope_of(self, node: ast.stmt) -> Iterator[None]:
        """In a function, a name that it binds is another variable than the global one."""
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield
            return
        self._names.pop(node.name, None)
        outer, shared = self._names, _declared_global(node)
        own = set() if isinstance(node, ast.ClassDef) else _bound_in(node) - shared
        self._names = {name: ours for name, ours in outer.items() if name not in own}
        yield
        self._names = outer | {name: self._names[name] for name in shared & self._names.keys()}

    def _replacement(self, node: ast.stmt, lines: list[str]) -> str | None:
        if isinstance(node, ast.Pass):
            return "" if _OUR_MAGIC.match(lines[node.lineno - 1]) else None
        if isinstance(node, ast.Import | ast.ImportFrom):
            self._forget({alias.asname or alias.name.partition(".")[0] for alias in node.names})
            return self._import(node)
        if isinstance(node, ast.Expr | ast.Assign) and _OUR_CALL.match(ast.unparse(node)):
            return ""
        parts = [
            part
            for name, value in ast.iter_fields(node)
            if name not in (*_BLOCKS, "decorator_list")
            for part in (value if isinstance(value, list) else [value])
            if isinstance(part, ast.AST)
        ]
        made = {name.id for part in parts for name in _names(part, ast.Store)}
        if not any(map(self._uses_ours, parts)):
            self._forget(made)
            return None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            called = ast.unparse(node.value.func)
            if self._names.get(called, called).rpartition(".")[2] in _NOTES:
                return ""
        self.lost_code = True
        self._names |= dict.fromkeys(made | {getattr(node, "name", "")} - {""}, "")
        return commented(f"{_WHY}\n{ast.unparse(node)}")

    def _forget(self, names: set[str]) -> None:
        self._names = {name: ours for name, ours in self._names.items() if name not in names}

    def _import(self, node: ast.Import | ast.ImportFrom) -> str | None:
        if isinstance(node, ast.ImportFrom):
            if (node.module or "").partition(".")[0] != _PACKAGE:
                return None
            self._names |= {alias.asname or alias.name: alias.name for alias in node.names}
            if self._names.pop("*", None):
                public = import_module("jupyter_agent").__all__  # As the cell's own import does.
                self._names |= {name: name for name in public}
            return ""
        ours = [alias for alias in node.names if alias.name.partition(".")[0] == _PACKAGE]
        if not ours:
            return None
        self._names |= {alias.asname or _PACKAGE: _PACKAGE for alias in ours}
        others = [alias for alias in node.names if alias not in ours]
        return ast.unparse(ast.Import(others)) if others else ""

    def _uses_ours(self, node: ast.AST) -> bool:
        return any(name.id in self._names for name in _names(node, ast.Load))


def _names(node: ast.AST, use: type[ast.expr_context]) -> Iterator[ast.Name]:
    """Without the local names of any lambda or comprehension inside."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, use):
        yield node
    own: set[str] = set()
    if isinstance(node, ast.Lambda):
        own = _bound_in(node)
    for loop in getattr(node, "generators", ()):
        own |= {name.id for name in _names(loop.target, ast.Store)}
    for child in ast.iter_child_nodes(node):
        yield from (name for name in _names(child, use) if name.id not in own)


def _bound_in(scope: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> set[str]:
    bound = {one.arg for one in find_all(scope.args, ast.arg)}
    waiting: list[ast.AST] = [] if isinstance(scope, ast.Lambda) else [*scope.body]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bound.add(node.name)
        elif isinstance(node, ast.expr):
            bound |= {name.id for name in _names(node, ast.Store)}
        else:
            if isinstance(node, ast.ExceptHandler) and node.name:
                bound.add(node.name)
            waiting += ast.iter_child_nodes(node)
    return bound


def _declared_global(scope: ast.AST) -> set[str]:
    return {name for node in find_all(scope, ast.Global) for name in node.names}


def _inner_blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    for name, block in ast.iter_fields(node):
        if name in ("handlers", "cases"):
            yield from (clause.body for clause in block)
        elif name in _BLOCKS and block:
            yield block


def _parse_around_magics(lines: list[str]) -> ast.Module | None:
    """Each magic becomes `pass`. Only lines that Python refuses count, so strings are kept."""
    lines = list(lines)
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            magic = _MAGIC.match(lines[index])
            if not magic:
                return None
            lines[index] = f"{magic[1]}pass"
        except UNPARSABLE:
            return None
