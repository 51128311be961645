"""Code without the values that are written in it."""

import ast
import re
from collections.abc import Callable, Iterable

from .source import UNPARSABLE, called_name

WITHHELD_CODE = "# withheld"

_MAGIC_LINE = re.compile(r"(?m)^([ \t]*(?:[\w, ]+= *)?)[%!].*")
_ACCESSORS = {
    *("loc", "iloc", "at", "iat", "str", "dt", "cat", "T", "plot", "columns", "index", "values"),
    *("shape", "dtypes", "random", "path", "nan", "inf"),
}
# The names of their keyword arguments are keys.
_TAKE_KEYS = {"dict", "OrderedDict", "Counter", "defaultdict", "SimpleNamespace", "update", "Row"}


def parsed(code: str) -> ast.Module | None:
    """Magics and shell lines become `...`. None if the rest is not valid Python."""
    for text in (code, _MAGIC_LINE.sub(r"\1...", code)):
        try:
            return ast.parse(text)
        except UNPARSABLE:
            continue
    return None


def without_literals(code: str, keeps: Callable[[str], bool] = lambda text: False) -> str:
    """Comments go, and literals become `...`, except the strings that `keeps` accepts."""
    # The body of a cell magic may be data that happens to parse.
    tree = None if code.lstrip().startswith("%%") else parsed(code)
    try:
        return ast.unparse(_Blanker(keeps).visit(tree)) if tree else WITHHELD_CODE
    except RecursionError:
        return WITHHELD_CODE


def named_in(code: str, names: Iterable[str]) -> list[str]:
    """Those of `names` that appear in `code`. The others may have been made from values."""
    words = set(re.findall(r"\w+", code))
    return [name for name in names if name in words]


class _Blanker(ast.NodeTransformer):
    def __init__(self, keeps: Callable[[str], bool]) -> None:
        self._keeps = keeps
        self._called: set[ast.AST] = set()

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        is_kept = node.value is None or (isinstance(node.value, str) and self._keeps(node.value))
        return node if is_kept else ast.Constant(...)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return ast.Constant(...)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        is_signed_number = isinstance(node.operand, ast.Constant)
        return ast.Constant(...) if is_signed_number else self.generic_visit(node)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        # Rows that were pasted into a code cell can parse as bare names.
        items = node.value.elts if isinstance(node.value, ast.Tuple) else [node.value]
        is_bare = all(isinstance(item, ast.Name | ast.Constant) for item in items)
        return ast.Expr(ast.Constant(...)) if is_bare else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self._called.add(node.func)
        for word in node.keywords:
            is_key = called_name(node) in _TAKE_KEYS or not (word.arg or "a").islower()
            if word.arg and is_key and not self._keeps(word.arg):
                word.arg = "_"
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not (node in self._called or node.attr in _ACCESSORS or self._keeps(node.attr)):
            node.attr = "_"  # It may be a label, as in `wide.Oslo`.
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = [ast.Expr(ast.Constant(...))]  # The members of an enum are categories.
        return self.generic_visit(node)
