"""The imported modules that a file's change puts out of date, and the names taken from them."""

import ast
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, Protocol

from ...code.source import parse_cell

_ABSENT = object()
_INSTALLED = re.compile(r"(site|dist)-packages")


class Kernel(Protocol):
    @property
    def namespace(self) -> dict[str, Any]: ...

    def inputs(self) -> list[str]:
        """The source of every cell and step that has run."""


@dataclass(frozen=True)
class Taken:
    """As in `from module import name as alias`."""

    module: str
    name: str
    alias: str

    def value(self) -> object:
        return vars(sys.modules[self.module]).get(self.name, _ABSENT)


def out_of_date(path: Path) -> list[str]:
    """Those loaded from `path`, and then her other modules that took something from one."""
    if path.suffix != ".py":
        return []
    files = dict(module_files())
    names = [name for name, file in files.items() if _is_same(file, path)]
    hers = her_modules(files) if names else {}
    for name in names:  # It grows meanwhile.
        names += [other for other in hers if other not in names and _takes_from(other, name)]
    # A module is done loading after those that it imports, and enters `sys.modules` anew then.
    return [name for name in files if name in names]


def her_modules(files: Mapping[str, str]) -> dict[str, str]:
    """Those in the working folder, but not in an environment that lies there."""
    here = os.path.join(os.getcwd(), "")
    return {
        name: file
        for name, file in files.items()
        if file.startswith(here) and file.endswith(".py") and not _INSTALLED.search(file, len(here))
    }


def module_files() -> Iterator[tuple[str, str]]:
    for name, module in list(sys.modules.items()):
        is_ours = name == "__main__" or name.partition(".")[0] == __name__.partition(".")[0]
        # Not `getattr`, which would wake a lazy module.
        if type(module) is ModuleType and not is_ours and vars(module).get("__name__") == name:
            file = vars(module).get("__file__")
            if isinstance(file, str) and vars(module).get("__spec__"):
                yield name, file


def _is_same(file: str, path: Path) -> bool:
    may_be = os.path.basename(file) == path.name or os.path.islink(file)
    return may_be and Path(os.path.realpath(file)) == path


def _takes_from(name: str, source: str) -> bool:
    module = sys.modules[name]
    with suppress(OSError):
        code = Path(module.__file__ or "").read_text(errors="replace")
        return any(origin == source for origin, _ in _from_imports([code], module.__package__))
    return False


def _from_imports(
    sources: Iterable[str], package: str | None = None
) -> Iterator[tuple[str, ast.alias]]:
    for tree in filter(None, map(parse_cell, dict.fromkeys(sources))):
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom):
                base = (package or "").rsplit(".", node.level - 1)[0] if node.level else ""
                module = ".".join(filter(None, [base, node.module]))
                yield from ((module, alias) for alias in node.names)


def taken_from(modules: list[str], kernel: Kernel) -> list[Taken]:
    """The variables that still hold what `from ... import` gave them."""
    found: dict[str, Taken] = {}
    sources = (code for code in _sources(kernel) if any(name in code for name in modules))
    for module, alias in [*_from_imports(sources), *_defined_in(modules, kernel)]:
        if module in modules:
            public = [name for name in vars(sys.modules[module]) if not name.startswith("_")]
            for name in public if alias.name == "*" else [alias.name]:
                taken = Taken(module, name, alias.asname or name)
                value = kernel.namespace.get(taken.alias, None)
                if taken.alias in kernel.namespace and value is taken.value():
                    found[taken.alias] = taken
    return [taken for taken in found.values() if type(taken.value()) is not ModuleType]


def _sources(kernel: Kernel) -> list[str]:
    """A plain script has no cells."""
    with suppress(OSError, KeyError, TypeError):
        return [
            *kernel.inputs(),
            Path(kernel.namespace["__file__"]).read_text("utf-8-sig", "replace"),
        ]
    return kernel.inputs()


def _defined_in(modules: list[str], kernel: Kernel) -> Iterator[tuple[str, ast.alias]]:
    """Functions and classes say where they are from, also after an import that `%run` made."""
    for name, value in list(kernel.namespace.items()):
        is_definition = issubclass(type(value), type | FunctionType) and not name.startswith("_")
        if is_definition and value.__module__ in modules:
            yield value.__module__, ast.alias(value.__name__, name)


def still_old(path: Path, kernel: Kernel) -> str:
    """What to say of a file that is no module. Running it again might do more than define."""
    if path.suffix.lower() == ".r" and "rpy2" in sys.modules:
        return "If R has read this file, it keeps the old code until you source() it again."
    if path.suffix in (".sh", ".bash"):
        return "If the shell has sourced this file, it keeps the old code until you do so again."
    runs = re.compile(rf"(%run|exec\(|run_path\().*\b{re.escape(path.stem)}\b")
    if path.suffix == ".py" and any(map(runs.search, _sources(kernel))):
        return "The kernel has run this file, and keeps the old code until you run it again."
    return ""


def reloading_code(modules: list[str], taken: list[Taken]) -> str:
    lines = ["import importlib", ""]
    lines += [f"importlib.reload(importlib.import_module({name!r}))" for name in modules]
    for module in modules:
        names = [
            one.name + f" as {one.alias}" * (one.alias != one.name)
            for one in taken
            if one.module == module
        ]
        lines += [f"from {module} import {', '.join(names)}"] * bool(names)
    return "\n".join(lines) + ";" * (not taken)


class Loaded:
    """A file's modules as they are now.

    Putting these very objects back runs no code, and keeps her instances true to their classes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        modules = {name: sys.modules[name] for name in out_of_date(path)}
        self._saved = {name: (module, dict(vars(module))) for name, module in modules.items()}

    def restore(self, kernel: Kernel) -> list[str]:
        """Once the file is as it was then. Returns the modules that would not load."""
        modules, failed = out_of_date(self._path), []
        taken = taken_from(modules, kernel)
        for name, (module, contents) in self._saved.items():
            vars(module).clear()
            vars(module).update(contents)
            sys.modules[name] = module
        for name in (name for name in modules if name not in self._saved):
            if not self._path.exists():
                del sys.modules[name]
            elif not _reloads(name):
                failed.append(name)
        for one in taken:
            if one.module in sys.modules and one.value() is not _ABSENT:
                kernel.namespace[one.alias] = one.value()
        return failed


def _reloads(name: str) -> bool:
    try:
        # As from a cell, because our own imports are kept from the working folder.
        names = {"__name__": "__main__", "reload": importlib.reload, "module": sys.modules[name]}
        exec("reload(module)", names)
    except (Exception, SystemExit):
        return False
    return True
