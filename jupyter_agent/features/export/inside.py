"""Runs inside the verifying kernel, where this package is loaded under another name.

It answers what only that kernel knows. What it needs is imported when it is asked, so a notebook
that needs none of it can be verified in an environment that has none of our dependencies.
"""

import ast
import builtins
import os
import sys
from types import ModuleType
from typing import Any

_ADDED_BY_IPYTHON = ("display", "get_ipython", "__IPYTHON__")

_shell: Any = None
_script: dict[str, Any] | None = None


def start() -> None:
    from IPython.core.getipython import get_ipython

    from . import varying

    global _shell
    _shell = get_ipython()
    varying.watch(_shell)


def _variables() -> dict[str, Any]:
    hidden = _shell.user_ns_hidden
    names = _shell.user_ns if _script is None else _script
    return {name: value for name, value in names.items() if name not in hidden or name == "_"}


def secrets() -> list[str]:
    from ...base.secrets import secrets_in

    return sorted(secrets_in(_variables()))


def as_the_model_saw(variable: str, reference: str) -> str:
    """A variable's description, or what stands for a reference to it in an answer."""
    from ...data.databases.catalogue import Wanted
    from ...data.describe import describe
    from ...data.focus import Focus
    from ...data.lookups import Lookups
    from ...safety.privacy.references import fill_in

    if variable not in (variables := _variables()):
        return ""
    if reference:
        return "\n".join(one.text for one in fill_in(f"{{{{{reference}}}}}", variables).filled)
    found = describe(variable, variables[variable], Lookups(), Wanted(Focus()))
    return "\n".join([found.head, *filter(None, map(found.line, found.parts))])


def run_part_of_script(code: str, path: str) -> None:
    """As `python PATH` would: in a module of its own, and with nothing that IPython adds."""
    global _script
    if _script is None:
        os.environ["MPLBACKEND"] = "agg"
        sys.modules["__main__"], sys.argv = ModuleType("__main__"), [path]
        _script = vars(sys.modules["__main__"])
        _script["__file__"] = path
    names = vars(builtins)
    ipythons = {name: names.pop(name) for name in _ADDED_BY_IPYTHON if name in names}
    try:
        # The sandbox leads a cell's paths into its mirror by rewriting the tree.
        exec(compile(_shell.transform_ast(ast.parse(code, path)), path, "exec"), _script)
    finally:
        names.update(ipythons)


def polars_rows() -> list[str]:
    from . import varying

    return varying.all_rows()


def differs_only_in_error_bars(figure: int, saved_png: str) -> bool:
    from . import varying

    return varying.differs_only_in_error_bars(_shell, figure, saved_png)
