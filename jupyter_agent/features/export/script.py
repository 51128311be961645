"""A notebook as a script in the percent format, for plain Python."""

import ast
import re
from textwrap import indent

from ...agent.cells import commented
from ...base.errors import AgentError
from ...base.metadata import RAISES_TAG, SKIP_TAG, Cell
from ...code.source import as_python, split_at
from .magics import HELPERS, UntranslatableError, translate
from .plain import as_comment_text

_AWAITS = (ast.Await, ast.AsyncFor, ast.AsyncWith)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def to_script(cells: list[Cell], numbers: dict[str, int]) -> str:
    script = "\n\n".join(script_parts(cells, numbers).values()) + "\n"
    # Python would take a heading such as "Encoding: one-hot" for the name of the file's own.
    return "# coding: utf-8\n" * bool(re.match(r".*\n?.*coding[:=]", script)) + script


def script_parts(cells: list[Cell], numbers: dict[str, int]) -> dict[str, str]:
    """By cell id. The opening, if there is one, comes first under an empty id."""
    parts, refused = [], []
    for cell in cells:
        source, tags = cell["source"], cell["metadata"].get("tags", ())
        if cell["cell_type"] != "code":
            parts.append(f"# %% [{cell['cell_type']}]\n{_comment(as_comment_text(source))}")
        elif SKIP_TAG in tags:
            parts.append(f"# %%\n{_comment(source)}")
        else:
            try:
                parts.append(f"# %%\n{_code(cell, may_fail=RAISES_TAG in tags)}")
            except UntranslatableError as error:
                refused.append(f"{error} in cell {numbers[cell['id']]}")
    if refused:
        raise AgentError(
            f"Plain Python can't run {', '.join(refused)}. Rewrite that, tag the cell "
            f"{SKIP_TAG}, or export to .ipynb."
        )
    body = "\n\n".join(parts)
    code = re.sub(r"(?m)^#.*", "", body)
    helpers = [text for name, text in HELPERS.items() if re.search(rf"\b{name}\b", code)]
    # These must come before any other statement.
    futures = dict.fromkeys(re.findall(r"(?m)^# (from __future__ import .*)  # Moved up\.$", body))
    opening = "\n\n\n".join([*futures, *helpers])
    by_id = dict(zip((cell["id"] for cell in cells), parts, strict=True))
    return ({"": f"# %%\n{opening}\n"} if opening else {}) | by_id


def _comment(text: str) -> str:
    # A line that began with %% would start a cell, and Python refuses a NUL even in a comment.
    return commented(re.sub(r"(?m)^(\s*)%%", r"\1\\%%", text.replace("\0", "")))


def _code(cell: Cell, *, may_fail: bool) -> str:
    try:
        code = _showing_its_value(translate(as_python(cell["source"]))).strip("\n")
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        if may_fail:
            return _comment(cell["source"])
        raise UntranslatableError("the invalid syntax") from None
    code = re.sub(r"(?m)^(from __future__ import [\w, ]+)$", r"# \1  # Moved up.", code)
    if _awaits(tree):
        code = f"run_with_await({_literal(code)})"
    if may_fail and tree.body:
        handler = 'except Exception as error:\n    print(f"{type(error).__name__}: {error}")'
        code = f"try:\n{_indented(code)}\n{handler}"
    texts = (output.get("data", {}).get("text/plain", "") for output in cell["outputs"])
    if any(re.match(r"<(matplotlib\.figure\.)?Figure ", text) for text in texts):
        code += "\nend_figures()"
    return code


def _showing_its_value(code: str) -> str:
    body = ast.parse(code).body
    if not body or not isinstance(last := body[-1], ast.Expr):
        return code
    before, value, after = split_at(code, last)
    if after.lstrip().startswith(";") or re.match(r"(print|display|plt\.show)\(", value):
        return code
    value = f"({value})" if isinstance(last.value, ast.Tuple) else value
    return f"{before}show_value({value}){after}"


def _awaits(node: ast.AST) -> bool:
    if isinstance(node, _AWAITS) or (isinstance(node, ast.comprehension) and node.is_async):
        return True
    return not isinstance(node, _SCOPES) and any(map(_awaits, ast.iter_child_nodes(node)))


def _literal(code: str) -> str:
    return repr(code) if "'''" in code else f"r'''\n{code}\n'''"


def _indented(code: str) -> str:
    """Indenting would change a text of several lines."""
    has_long_text = any(
        isinstance(node, ast.Constant | ast.JoinedStr) and node.lineno != node.end_lineno
        for node in ast.walk(ast.parse(code))
    )
    return indent(f"exec({code!r})" if has_long_text else code, "    ")
