"""Leading the paths that cells give to libraries into the mirror.

A library written in C or Rust goes past Python's file functions. So the cells' calls are rewritten:
`frame.write_csv(path)` becomes `frame.write_csv(check(path, "write"))`.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .functions import mapped, with_journals
from .mirror import Mirror

_CHECK = "_verifying_path"
# A function may be sent to a worker process, which has no check.
_FIND_CHECK = f"__import__('builtins').__dict__.get({_CHECK!r}, lambda value, use: value)"
_WRITER = re.compile(
    r"(?i)write|save|sink|dump|export|^to_(?!datetime|numeric)|^tofile|^create|output_str"
)
_READER = re.compile(r"(?i)read(?!line)|scan|load|^from_|parquetfile|^open_")
_SQL = re.compile(r"^(sql|execute|executescript|query)$")
_WRITING_SQL = re.compile(r"(?i)\b(to|attach|database|into|exists)\s*$")
_R_TEXT = re.compile(r"""#.*|(["'])((?:(?!\1)[^\\]|\\.)*)\1""")
_R_WRITER = re.compile(
    r"(?i)write|save|sink|dump|dput|unlink|\bfile\w*\s*[(=]|\bfile\.(?!path|exists)|download"
    r"|\b(png|jpeg|bmp|tiff|pdf|svg)\("
)
_NO_PATH = ("sep", "delimiter", "separator", "na_rep", "mode")


def redirect_calls(mirror: Mirror, shell: Any, note_read: Callable[[str], None]) -> None:
    def place(text: str, use: str) -> str:
        if not 1 < len(text) < 1000 or re.search(r"[\n\0]|://|^:", text):
            return text
        path = os.path.expanduser(text)
        top = "/".join(path.split("/")[:2])
        if os.path.isabs(path) and not os.path.isdir(mirror.for_reading(top)):
            return text  # It only looks like a path.
        if use != "write":
            note_read(path)
        if use == "read":
            moved = mirror.for_reading(path)
        elif re.search(r"/|\.\w+$", path) or os.path.lexists(path):
            moved = with_journals(mirror, path)
        else:
            return text
        return text if moved == path else moved

    def in_sql(found: re.Match[str]) -> str:
        writes = _WRITING_SQL.search(found.string[max(found.start() - 30, 0) : found.start()])
        return f"'{place(found[1], 'open' if writes else 'read')}'"

    def in_r(found: re.Match[str]) -> str:
        """R's calls can't be rewritten, so a cell that writes may write to any path in it."""
        if not found[2] or "\\" in found[2]:
            return found[0]
        use = "open" if _R_WRITER.search(found.string) else "read"
        return f"{found[1]}{place(found[2], use)}{found[1]}"

    def check(value: Any, use: str) -> Any:
        if isinstance(value, list) and len(value) < 1000 and use in ("read", "command"):
            moved = [one if isinstance(one, list) else check(one, use) for one in value]
            return value if all(moved[at] is one for at, one in enumerate(value)) else moved
        if isinstance(value, str) and use == "sql":
            return re.sub(r"'([^'\n]*(?:/|\.[A-Za-z])[^'\n]*)'", in_sql, value)
        if isinstance(value, str) and use == "R":
            return _R_TEXT.sub(in_r, value)
        if isinstance(value, str) and use == "command":
            for word in re.findall(r"[^\s<>|;&'\"=]+", value):
                if not os.path.isabs(word) and os.path.isfile(word):
                    place(word, "open")
        elif isinstance(value, (str, os.PathLike)) and use != "sql":
            moved = mapped(value, lambda text: place(text, use))
            return Path(moved) if moved is not value and isinstance(value, Path) else moved
        return value

    setattr(builtins, _CHECK, check)
    shell.ast_transformers.append(_CheckedPaths())


class _CheckedPaths(ast.NodeTransformer):
    """Wraps the arguments and not the function, because DuckDB looks into its caller's frame."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """One that Numba or the like compiles can't call ours."""
        is_compiled = re.search(
            r"jit|vectorize|'script'", "".join(map(ast.dump, node.decorator_list))
        )
        return node if is_compiled else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        use = _use(node)
        if use == "R":
            node.args[-1] = self._checked(node.args[-1], use)
        elif use:
            node.args[:2] = [self._checked(value, use) for value in node.args[:2]]
            for keyword in node.keywords:
                if keyword.arg and keyword.arg not in _NO_PATH:
                    keyword.value = self._checked(keyword.value, use)
        return node

    def _checked(self, value: ast.expr, use: str) -> ast.expr:
        if isinstance(value, ast.Starred):
            return value
        check: Any = ast.parse(_FIND_CHECK, mode="eval").body
        for part in ast.walk(check):
            ast.copy_location(part, value)
        call = ast.Call(check, [value, ast.Constant(use)], [])
        return ast.fix_missing_locations(ast.copy_location(call, value))


def _use(call: ast.Call) -> str:
    """What a call would do with a path, going by its name. "open" is to read or to write."""
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    constants = [value.value for value in values if isinstance(value, ast.Constant)]
    read_only = any(
        keyword.arg == "read_only" and getattr(keyword.value, "value", None) is True
        for keyword in call.keywords
    )
    if isinstance(call.func, ast.Name) and name == "open":
        return ""
    if name in ("run_cell_magic", "run_line_magic") and constants[:1] == ["R"]:
        return "R"
    if _SQL.match(name):
        return "sql"
    if re.match(r"(?i)(system|getoutput|run|call|check_call|check_output|popen)$", name):
        return "command"
    if re.match(r"(?i)(connect|open|(os)?file|dataset|memory_map|hdfstore)$", name):
        is_reading = read_only or "r" in constants or "rb" in constants
        has_no_mode = name in ("open", "dataset") and len(values) == 1
        return "read" if is_reading or has_no_mode else "open"
    if _WRITER.search(name):
        return "write"
    return "read" if _READER.search(name) else ""
