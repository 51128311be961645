"""The imported modules that a file's change puts out of date, and the names imported from them."""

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

from ...agent.messages import Briefing
from ...code.source import find_all, parse_cell

_ABSENT = object()
_FACT = "stale module "
_INSTALLED = re.compile(r"(site|dist)-packages")


class Kernel(Protocol):
    @property
    def namespace(self) -> dict[str, Any]: ...

    def inputs(self) -> list[str]:
        """The source of every cell and step that has run."""


@dataclass(frozen=True)
class ImportedName:
    """As in `from module import name as alias`."""

    module: str
    name: str
    alias: str

    def value(self) -> object:
        return vars(sys.modules[self.module]).get(self.name, _ABSENT)


def out_of_date(path: Path) -> list[str]:
    """The modules loaded from `path`, and the user's other modules that import from those."""
    if path.suffix != ".py":
        return []
    files = dict(_module_files())
    names = [name for name, file in files.items() if _is_same(file, path)]
    own = user_modules(files) if names else {}
    for name in names:  # The list grows meanwhile.
        names += [other for other in own if other not in names and _imports_from(other, name)]
    # A module is done loading after those that it imports, and enters `sys.modules` anew then.
    return [name for name in files if name in names]


def user_modules(files: Mapping[str, str]) -> dict[str, str]:
    """The modules in the working folder, but not in an environment that lies there."""
    here = os.path.join(os.getcwd(), "")
    return {
        name: file
        for name, file in files.items()
        if file.startswith(here) and file.endswith(".py") and not _INSTALLED.search(file, len(here))
    }


def _module_files() -> Iterator[tuple[str, str]]:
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


def _imports_from(name: str, source: str) -> bool:
    module = sys.modules[name]
    with suppress(OSError):
        code = Path(module.__file__ or "").read_text("utf-8", "replace")
        return any(origin == source for origin, _ in _from_imports([code], module.__package__))
    return False


def _from_imports(
    sources: Iterable[str], package: str | None = None
) -> Iterator[tuple[str, ast.alias]]:
    for code in dict.fromkeys(sources):
        for node in find_all(parse_cell(code), ast.ImportFrom):
            base = (package or "").rsplit(".", node.level - 1)[0] if node.level else ""
            module = ".".join(filter(None, [base, node.module]))
            yield from ((module, alias) for alias in node.names)


def names_imported_from(modules: list[str], kernel: Kernel) -> list[ImportedName]:
    """The variables that still hold what `from ... import` gave them."""
    found: dict[str, ImportedName] = {}
    sources = (code for code in _sources(kernel) if any(name in code for name in modules))
    for module, alias in [*_from_imports(sources), *_defined_in(modules, kernel)]:
        if module in modules:
            public = [name for name in vars(sys.modules[module]) if not name.startswith("_")]
            for name in public if alias.name == "*" else [alias.name]:
                imported = ImportedName(module, name, alias.asname or name)
                value = kernel.namespace.get(imported.alias, None)
                if imported.alias in kernel.namespace and value is imported.value():
                    found[imported.alias] = imported
    return [imported for imported in found.values() if type(imported.value()) is not ModuleType]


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


def old_code_hint(path: Path, kernel: Kernel) -> str:
    """A hint for a file that isn't a module. We don't run it again, as that may have effects."""
    if path.suffix.lower() == ".r" and "rpy2" in sys.modules:
        return "If R has read this file, it keeps the old code until you source() it again."
    if path.suffix in (".sh", ".bash"):
        return "If the shell has sourced this file, it keeps the old code until you do so again."
    runs = re.compile(rf"(%run|exec\(|run_path\().*\b{re.escape(path.stem)}\b")
    if path.suffix == ".py" and any(map(runs.search, _sources(kernel))):
        return "The kernel has run this file, and keeps the old code until you run it again."
    return ""


def reloading_code(modules: list[str], imported: list[ImportedName]) -> str:
    lines = ["import importlib", ""]
    lines += [f"importlib.reload(importlib.import_module({name!r}))" for name in modules]
    for module in modules:
        names = [
            one.name if one.alias == one.name else f"{one.name} as {one.alias}"
            for one in imported
            if one.module == module
        ]
        if names:
            lines.append(f"from {module} import {', '.join(names)}")
    return "\n".join(lines) + ("" if imported else ";")


class ModuleSnapshot:
    """A file's modules as they are now.

    Putting these very objects back runs no code, and the user's instances keep their classes.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        modules = {name: sys.modules[name] for name in out_of_date(path)}
        self._saved = {name: (module, dict(vars(module))) for name, module in modules.items()}

    def restore(self, kernel: Kernel) -> list[str]:
        """Call this once the file is restored. Returns the modules that would not load."""
        modules = out_of_date(self._path)
        failed = []
        imported = names_imported_from(modules, kernel)
        for name, (module, contents) in self._saved.items():
            vars(module).clear()
            vars(module).update(contents)
            sys.modules[name] = module
        for name in (name for name in modules if name not in self._saved):
            if not self._path.exists():
                del sys.modules[name]
            elif not _reloads(name):
                failed.append(name)
        for one in imported:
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


class StaleModules:
    """Notices that a command, a step or the user has changed the file of an imported module."""

    def __init__(self) -> None:
        #: Each module's spec, which a reload replaces, and its file's stamp when that was new.
        self._seen: dict[str, tuple[object, str]] = {}

    def news(self, known: Mapping[str, str]) -> Briefing:
        stale = {
            name: stamp for name, stamp in self._stale().items() if known.get(_FACT + name) != stamp
        }
        lines = [
            f"The file of the module {name} has changed, and the kernel still has the old code. "
            "Reload it with importlib.reload, and import again what was taken from it."
            for name in stale
        ]
        facts = {_FACT + name: stamp for name, stamp in stale.items()}
        return Briefing("\n".join(lines), facts, is_safe=True)

    def _stale(self) -> dict[str, str]:
        own, stale = {}, {}
        with suppress(FileNotFoundError):  # The working folder is gone.
            own = user_modules(dict(_module_files()))
        for name, file in own.items():
            with suppress(OSError):
                status, spec = os.stat(file), sys.modules[name].__spec__
                stamp = f"{status.st_mtime_ns} {status.st_size}"
                if name not in self._seen or self._seen[name][0] is not spec:
                    self._seen[name] = spec, stamp
                elif self._seen[name][1] != stamp:
                    stale[name] = stamp
        return stale
