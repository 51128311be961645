"""The names that a cell's code reads and binds."""

import ast
import symtable

from ..source import as_python


def globals_made_by(code: str) -> list[str]:
    try:
        symbols = symtable.symtable(as_python(code), "<cell>", "exec").get_symbols()
    except (SyntaxError, ValueError):
        return []
    made = (symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported())
    return [name for name in made if not name.startswith("_")]


def read_and_bound(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` reads before it binds them, and those that it binds."""
    try:
        tree = ast.parse(as_python(code))
    except (SyntaxError, ValueError):
        return set(), set()
    read: set[str] = set()
    bound: set[str] = set()
    for statement in tree.body:
        loads, stores = set[str](), set[str]()
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                (loads if isinstance(node.ctx, ast.Load) else stores).add(node.id)
            elif isinstance(node, ast.alias):
                stores.add((node.asname or node.name).partition(".")[0])
            elif isinstance(node, ast.arg):
                stores.add(node.arg)
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                stores.add(node.name)
        # `df = df.dropna()` reads the old value; a loop or a comprehension reads its own.
        reassigned = _targets(statement) & loads
        read |= ((loads - stores) | reassigned) - bound
        bound |= stores
    return read, bound


def _targets(statement: ast.stmt) -> set[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {target.id for target in targets if isinstance(target, ast.Name)}


def changed_in_place(code: str) -> set[str]:
    """The names whose parts `code` assigns or deletes, or on which it uses `inplace=`."""
    try:
        nodes = list(ast.walk(ast.parse(as_python(code))))
    except (SyntaxError, ValueError):
        return set()
    changed = set()
    for node in nodes:
        if isinstance(node, ast.Call) and any(word.arg == "inplace" for word in node.keywords):
            node = node.func
        elif not isinstance(node, ast.Attribute | ast.Subscript) or isinstance(node.ctx, ast.Load):
            continue
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name):
            changed.add(node.id)
    return changed
