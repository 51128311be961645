"""A notebook as a script in the percent format, with its magics rewritten as plain Python."""

import ast
import re
import shlex
from textwrap import indent

from ...agent.cells import commented
from ...base.errors import AgentError
from ...base.metadata import RAISES_TAG, SKIP_TAG, Cell
from ...code.r import read_magic
from ...code.source import as_python, find_all, split_at, timed_code
from .plain import as_comment_text

#: Functions that replace IPython's features. A script starts with those that it uses.
_HELPERS = {
    "show_value": '''def show_value(value):
    """Print the value that a cell ends with. Of a chart, only its kind."""
    if type(value).__module__.startswith(("altair.", "plotly.")):
        print(f"<{type(value).__name__}>")
    elif value is not None:
        print(repr(value))''',
    "display": '''def display(*values, **options):
    """A notebook has this built in."""
    for value in values:
        print(repr(value))''',
    "end_figures": '''def end_figures():
    """A notebook closes its figures after each cell, so that the next one starts afresh."""
    import matplotlib.pyplot as plt

    plt.show()
    plt.close("all")''',
    "shell": '''def shell(command, capture=False):
    """Run a command, as `!command` does."""
    import subprocess
    import sys

    sys.stdout.flush()
    done = subprocess.run(command, shell=True, text=True, stdout=-1 if capture else None)
    if capture:
        lines = done.stdout.splitlines()
        forms = {"l": lines, "n": "\\n".join(lines), "s": " ".join(lines)}
        return type("Lines", (list,), forms)(lines)''',
    "with_variables": r'''def with_variables(text):
    """Fill in `{value}` and `$name` as IPython does: all of them, or none if one fails."""
    import re
    import string
    import sys

    names, formatter, filled = {**globals(), **sys._getframe(1).f_locals}, string.Formatter(), ""

    def after_dollar(found):
        return found[1] if found[1].startswith("$") else str(eval(found[1], names))

    try:
        for words, code, rest, conversion in formatter.parse(text):
            filled += re.sub(r"\$(\$?[\w.]+)(?=([^']*'[^']*')*[^']*$)", after_dollar, words)
            if code is not None:
                value = eval(f"{code}:{rest}" if rest else code, names)
                filled += str(formatter.convert_field(value, conversion))
    except Exception:
        return text
    return filled''',
    "run_r": '''def run_r(code, inputs={}, outputs=()):
    """Run R code, as `%%R` does. Its plots go to Rplots.pdf."""
    from rpy2 import rinterface, robjects
    from rpy2.robjects import numpy2ri, pandas2ri

    converter = robjects.default_converter + numpy2ri.converter + pandas2ri.converter
    with converter.context():
        for name, value in inputs.items():
            robjects.globalenv[name] = value
    value, visible = rinterface.evalr_expr_with_visible(rinterface.parse(code))
    if visible[0]:
        robjects.r.show(value)
    with converter.context():
        globals().update({name: robjects.globalenv.find(name) for name in outputs})''',
    "run_with_await": '''def run_with_await(code, loops=[]):
    """Run a cell that has `await` outside any function. All such cells share one event loop."""
    import ast
    import asyncio

    loops[:] = loops or [asyncio.new_event_loop()]
    compiled = compile(code, "<cell>", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    loops[0].run_until_complete(eval(compiled, globals()))''',
}
#: These change how a notebook shows things, or only look at it.
_NO_EFFECT = {
    *("matplotlib", "config", "autoreload", "aimport", "precision", "xmode", "pdb", "autosave"),
    *("pinfo", "pinfo2", "pdoc", "psource", "who", "whos", "lsmagic", "history", "colors"),
    *("load_ext", "reload_ext", "watermark", "pip", "conda", "uv", "mamba"),
}
_SHOWN_TEXT = ("html", "HTML", "markdown", "latex", "svg", "javascript", "js")
_COMMANDS = ("ls", "cat", "cp", "mv", "rm", "mkdir", "rmdir")
_TIMERS = ("time", "timeit", "prun")

_AWAITS = (ast.Await, ast.AsyncFor, ast.AsyncWith)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


class _UntranslatableError(Exception):
    """The message names the magic."""


def to_script(cells: list[Cell], numbers: dict[str, int]) -> str:
    script = "\n\n".join(script_parts(cells, numbers).values()) + "\n"
    # Python would take a heading such as "Encoding: one-hot" for the file's encoding.
    return f"# coding: utf-8\n{script}" if re.match(r".*\n?.*coding[:=]", script) else script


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
            except _UntranslatableError as error:
                refused.append(f"{error} in cell {numbers[cell['id']]}")
    if refused:
        raise AgentError(
            f"Plain Python can't run {', '.join(refused)}. Rewrite that, tag the cell "
            f"{SKIP_TAG}, or export to .ipynb."
        )
    body = "\n\n".join(parts)
    code = re.sub(r"(?m)^#.*", "", body)
    helpers = [text for name, text in _HELPERS.items() if re.search(rf"\b{name}\b", code)]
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
        code = _showing_its_value(_without_magics(as_python(cell["source"]))).strip("\n")
        tree = ast.parse(code)
    except (SyntaxError, ValueError):
        if may_fail:
            return _comment(cell["source"])
        raise _UntranslatableError("the invalid syntax") from None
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
    texts = find_all(ast.parse(code), ast.Constant, ast.JoinedStr)
    has_long_text = any(node.lineno != node.end_lineno for node in texts)
    return indent(f"exec({code!r})" if has_long_text else code, "    ")


def _without_magics(python: str) -> str:
    """`python` is a cell as IPython rewrites it, with calls on `get_ipython()`."""
    if "get_ipython" not in python:
        return python
    lines = python.encode("utf-8", "replace").split(b"\n")  # Columns count bytes.
    statements = find_all(ast.parse(python), ast.stmt)
    for node in sorted(statements, key=lambda node: (-node.lineno, -node.col_offset)):
        if isinstance(node, ast.Expr | ast.Assign) and (code := _statement(node)) is not None:
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            if before and not ast.parse(code).body:
                code = f"pass  {code}"
            margin = b"\n" + before[: len(before) - len(before.lstrip())]
            lines[first : last + 1] = [before + code.encode().replace(b"\n", margin) + after]
    translated = b"\n".join(lines).decode()
    tree = ast.parse(translated)
    # Code that asks whether it is in a notebook expects the name to be missing.
    in_try = {name for part in find_all(tree, ast.Try) for name in find_all(part, ast.Name)}
    if any(name.id == "get_ipython" and name not in in_try for name in find_all(tree, ast.Name)):
        raise _UntranslatableError("get_ipython()")
    return translated


def _statement(node: ast.Expr | ast.Assign) -> str | None:
    call = node.value
    if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return None
    texts = [str(part.value) for part in call.args if isinstance(part, ast.Constant)]
    if ast.unparse(call.func.value) != "get_ipython()" or len(texts) != len(call.args):
        return None
    targets = "".join(f"{ast.unparse(target)} = " for target in getattr(node, "targets", ()))
    match call.func.attr, texts:
        case "system", [command] if re.match(r"\s*(pip3?|conda|mamba|uv)\s", command):
            return commented(f"!{command}")
        case "system", [command]:
            return f"shell({_expanded(command)})"
        case "getoutput", [command]:
            return f"{targets}shell({_expanded(command)}, capture=True)"
        case "run_line_magic", [name, line]:
            code = _line_magic(name, line.strip())
            if targets and (name in _NO_EFFECT or name == "timeit" or "\n" in code):
                raise _UntranslatableError(f"the value of %{name}")
            return targets + code
        case "run_cell_magic", [name, line, body]:
            return _cell_magic(name, line.strip(), body)
    return None


def _line_magic(name: str, line: str) -> str:
    if name in _NO_EFFECT:
        return commented(f"%{name} {line}")
    if name in _TIMERS:
        return _without_magics(as_python(timed_code(line))).strip()
    if name in _COMMANDS:
        return f"shell({_expanded(f'{name} {line}'.strip())})"
    if name == "pwd":
        return '__import__("os").getcwd()'
    if name == "cd" and line and not line.startswith("-"):
        folder = _expanded(line.strip("'\""))
        return f"import os\nos.chdir(os.path.expanduser({folder}))"
    if name in ("env", "set_env") and (setting := re.fullmatch(r"(\w+)(?:\s*=\s*|\s+)(.*)", line)):
        return f"import os\nos.environ[{setting[1]!r}] = {_expanded(setting[2])}"
    if name == "env" and line.isidentifier():
        return f'__import__("os").environ[{line!r}]'
    if name == "run" and re.fullmatch(r"[\w./-]+\.py", line):
        return f'import runpy\nglobals().update(runpy.run_path({line!r}, run_name="__main__"))'
    raise _UntranslatableError(f"%{name}")


def _cell_magic(name: str, line: str, body: str) -> str:
    if name in _TIMERS or (name == "capture" and not re.search(r"(^|\s)\w", line)):
        setup = f"{_line_magic(name, line)}\n" if name == "timeit" else ""
        return (setup + _without_magics(as_python(body))).strip("\n")
    if name in _SHOWN_TEXT:
        return commented(body.rstrip())
    if name == "R" and not (magic := read_magic(name, line, body)).helpers:
        inputs = ", ".join(f"{own!r}: {python}" for own, python in magic.inputs.items())
        is_plain = "'''" not in magic.code and not magic.code.endswith(("\\", "'"))
        text = f"r'''\n{magic.code}'''" if is_plain else repr(magic.code)
        return f"run_r({text}, inputs={{{inputs}}}, outputs={magic.outputs!r});"
    if name in ("bash", "sh") and not line:
        return (
            f"import subprocess\nsubprocess.run([{name!r}], input={body!r}, text=True, check=True);"
        )
    if name in ("writefile", "file"):
        words = shlex.split(line)
        paths = [word for word in words if word not in ("-a", "--append")]
        if len(paths) == 1:
            path = f"os.path.expanduser({_expanded(paths[0])})"
            mode = "w" if paths == words else "a"
            opening = f'with open({path}, "{mode}", encoding="utf-8") as _file:'
            return f"import os\n{opening}\n    _file.write({body!r})"
    raise _UntranslatableError(f"%%{name}")


def _expanded(text: str) -> str:
    """An expression for the text. Which names are Python's is known only when the script runs."""
    return f"with_variables({text!r})" if re.search(r"[{}$]", text) else repr(text)
