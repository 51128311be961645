"""Working out what an expression would be, without running any of the user's code.

A value is a `str` (with holes for the unknown parts), a `PathText`, a list, a dict, a number,
a `Named`, a `Live`, a `Database`, the tree of a function, or None if nothing is known.
"""

import ast
import inspect
import os
import re
import sys
import tempfile
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from .databases import Database
from .places import HOLE

MAX_ITEMS = 50
MAX_CHARACTERS = 100_000

_USUAL = {"pd": "pandas", "np": "numpy", "pl": "polars", "pa": "pyarrow", "pq": "pyarrow.parquet"}
_USUAL |= {"Path": "pathlib.Path", "open": "io.open", "str": "builtins.str"}
_PACKAGES = {"posix": "os", "nt": "os", "posixpath": "os", "ntpath": "os", "genericpath": "os"}
_FIELD = re.compile(r"\{(\w*)([^{}]*)\}")


class PathText(str):
    """A `pathlib.Path`, whose methods aren't those of a string."""


@dataclass(frozen=True)
class Named:
    """Something of a library's, by its dotted name. What a call returns ends in `()`."""

    dotted: str

    @property
    def package(self) -> str:
        first = self.dotted.partition(".")[0]
        return _PACKAGES.get(first, first.lstrip("_"))

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]


@dataclass(frozen=True, eq=False)
class Live:
    """An object of the namespace, which is looked at and never called."""

    value: Any


def new_temporary() -> PathText:
    """Stands for any name that `tempfile` makes up."""
    return PathText(os.path.join(tempfile.gettempdir(), "<new>"))


def look_up(name: str, namespace: Mapping[str, Any]) -> Any:
    if name in namespace and name != "get_ipython":
        return known(namespace[name])
    return Named(_USUAL.get(name, name))


def known(value: Any, depth: int = 0) -> Any:
    kind = type(value)
    if kind in (str, int, bool):
        return value
    if issubclass(kind, PurePath) and kind.__module__.startswith("pathlib"):
        return PathText(value)
    if kind in (list, tuple, dict):
        if len(value) > MAX_ITEMS or depth > 1:
            return None
        if kind is dict:
            return {key: known(item, depth + 1) for key, item in value.items() if type(key) is str}
        return [known(item, depth + 1) for item in value]
    if issubclass(kind, ModuleType):
        return Named(str(object.__getattribute__(value, "__dict__").get("__name__")))
    is_code = kind in (FunctionType, BuiltinFunctionType) or issubclass(kind, type)
    if is_code and value.__module__ != "__main__":
        return Named(f"{value.__module__}.{value.__name__}")
    if kind.__name__ == "TextClause" and kind.__module__.startswith("sqlalchemy."):
        return value.text
    if kind.__module__ == "tempfile":
        name = vars(value).get("name")
        return Live(value) if name is None else {"name": known(name)}
    return None if value is None else Live(value)


def text(value: Any) -> str:
    return str(value) if isinstance(value, str | int) else HOLE


def attribute(owner: Any, name: str) -> Any:
    if isinstance(owner, Named):
        dotted = f"{owner.dotted}.{name}"
        constants = {"sys.executable": sys.executable, "os.sep": os.sep, "os.devnull": os.devnull}
        return constants.get(dotted, Named(dotted))
    if isinstance(owner, PathText):
        if owner == new_temporary() and name == "name":
            return owner
        if name == "parent":
            return PathText(PurePath(owner).parent)
        return getattr(PurePath(owner), name) if name in ("name", "stem", "suffix") else None
    if name == "write":
        return Named("?.write")  # Perhaps that of a Spark frame.
    return owner.get(name) if isinstance(owner, dict) else None


def item(owner: Any, key: Any) -> Any:
    if isinstance(owner, dict) and isinstance(key, str):
        return owner.get(key)
    if isinstance(owner, list) and isinstance(key, int) and -len(owner) <= key < len(owner):
        return owner[key]
    return os.environ.get("HOME") if (owner, key) == (Named("os.environ"), "HOME") else None


def combined(left: Any, operator: ast.operator, right: Any) -> Any:
    if isinstance(operator, ast.Add) and isinstance(left, list):
        return (left + right)[:MAX_ITEMS] if isinstance(right, list) else [*left, None]
    if not isinstance(left, str) and not isinstance(right, str):
        return None
    if isinstance(operator, ast.Div):
        return PathText(os.path.join(text(left), text(right)))
    if isinstance(operator, ast.Add):
        return (text(left) + text(right))[:MAX_CHARACTERS]
    if isinstance(operator, ast.Mod) and isinstance(left, str):
        values = iter(right if isinstance(right, list) else [right])

        def fill(field: re.Match[str]) -> str:
            value = next(values, None)
            return text(value) if field[0] in ("%s", "%d") else HOLE

        return re.sub(r"%(\(\w+\))?[-\d.]*[a-z]", fill, left)
    return None


def function_result(function: Named, arguments: list[Any], folder: str) -> Any:
    package, name = function.package, function.name
    first = arguments[0] if arguments else None
    if package == "pathlib" and name.endswith("Path"):
        return PathText(os.path.join(*map(text, arguments or ["."])))
    if package in ("os", "pathlib") and name in ("getcwd", "cwd", "home"):
        place = os.path.expanduser("~") if name == "home" else folder
        return place if package == "os" else PathText(place)
    if package == "os" and name == "join" and arguments:
        return os.path.join(*map(text, arguments))
    if package == "tempfile":
        return tempfile.gettempdir() if name == "gettempdir" else new_temporary()
    if isinstance(first, str):
        if package == "os" and name in ("expanduser", "dirname", "basename", "normpath"):
            return getattr(os.path, name)(first)
        if package == "os" and name in ("abspath", "realpath"):
            return os.path.join(folder, first)
        if name in ("str", "fspath", "dedent") or (package, name) == ("sqlalchemy", "text"):
            return str(first)
        if name in ("__import__", "import_module"):
            return Named(first)
        if (package, name) == ("shlex", "split"):
            return first.split() if not set(first) & set("'\"\\") else None
    if name == "getattr" and len(arguments) > 1 and isinstance(arguments[1], str):
        return attribute(first, arguments[1])
    return Named(f"{function.dotted}.()")


def method_result(owner: str, name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    words = [text(argument) for argument in arguments]
    if isinstance(owner, PathText):
        if name in ("resolve", "absolute", "as_posix"):
            return owner
        if name == "expanduser":
            return PathText(os.path.expanduser(owner))
        if name == "joinpath":
            return PathText(os.path.join(owner, *words))
        if name == "with_suffix" and words:
            return PathText(os.path.splitext(owner)[0] + words[0])
        if name == "with_name" and words:
            return PathText(os.path.join(os.path.dirname(owner), words[0]))
        return Named("io.open.()") if name == "open" else None
    if name == "format":
        unnamed = iter(arguments)

        def fill(field: re.Match[str]) -> str:
            value = options.get(field[1]) if field[1] else next(unnamed, None)
            return HOLE if field[2] else text(value)

        return _FIELD.sub(fill, owner)
    if name == "join" and arguments and isinstance(arguments[0], list):
        return owner.join(map(text, arguments[0]))[:MAX_CHARACTERS]
    if name == "replace" and len(words) == 2 and HOLE not in words[0]:
        return owner.replace(words[0], words[1])[:MAX_CHARACTERS]
    if name in ("strip", "lower", "upper", "split") and len(words) < 2 and all(words):
        return getattr(owner, name)(*words)
    return None


def package_of(owner: Any) -> str:
    if isinstance(owner, Live):
        owner = Named(str(type(owner.value).__module__))
    if isinstance(owner, Database):
        return "duckdb"  # Of the connections that are followed, only its own have more than SQL.
    return owner.package if isinstance(owner, Named) else ""


def tree_of(function: FunctionType) -> ast.stmt | None:
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(function.__code__))).body[0]
    except (OSError, SyntaxError, IndexError):
        return None
