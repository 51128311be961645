"""Finding what a step does outside the kernel's memory, before it does it.

`source` reads the cell before it runs. While it runs, `audit`, `compiled`, `databases` and
`workers` report its effects to a `Watch`, which asks about each.
"""

import ast
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ...agent.effects import Effect
from ...code.source import find_all, parse_cell
from ...data.values import is_a
from . import compiled, databases, workers
from .audit import Listener
from .findings import Findings
from .places import Places
from .source import scan
from .watch import Watch

_WRITING_METHODS = {"write", "writelines", "truncate", "fill", "sort", "put"}


class Guard:
    def __init__(self) -> None:
        self.begin_run()

    def begin_run(self) -> None:
        """Notes the working folder. Files of earlier runs may be rewritten unasked, not deleted."""
        self._made: set[str] = set()
        self._places = Places(self._made)
        self._scanned: dict[str, Findings] = {}

    def foresee(self, code: str, namespace: Mapping[str, Any]) -> list[Effect]:
        """What to ask about before the cell runs.

        An effect that may not happen, or whose target is unknown, is left to the hook wherever
        the hook can see it. That way a new file with a computed name is no reason to ask.
        """
        found = self._scan(code, namespace)
        self._scanned = {code: found}  # For `watch`, which comes next.
        effects = (one.effect for one in found.sightings if one.is_sure or not one.is_audited)
        return list(dict.fromkeys(effects))

    def may_act(self, code: str, namespace: Mapping[str, Any]) -> bool:
        """Whether the source shows any effect at all, even one that needs no approval."""
        found = self._scan(code, namespace)
        return bool(found.sightings or found.quiet_changes or found.unaudited_files)

    @contextmanager
    def watch(
        self,
        code: str,
        namespace: Mapping[str, Any],
        permit: Callable[[Effect], bool],
        allowed: Sequence[Effect] = (),
    ) -> Iterator[Watch]:
        """Calls `permit` before each effect that `allowed` doesn't cover."""
        found = self._scanned.pop(code, None) or self._scan(code, namespace)
        watch = Watch(found, self._made, permit, allowed)
        try:
            with (
                workers.following(watch, self._places),
                Listener(watch.on_event).active(),
                databases.listening(code, namespace),
                compiled.listening(),
            ):
                yield watch
        finally:
            watch.finish()

    def _scan(self, code: str, namespace: Mapping[str, Any]) -> Findings:
        found = scan(code, namespace, self._places)
        _note_open_files(code, namespace, found)
        return found


def _note_open_files(code: str, namespace: Mapping[str, Any], found: Findings) -> None:
    """Writing to an object that was opened before the step raises no audit event."""
    for node in find_all(parse_cell(code), ast.AST):
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "backup":
            targets = (namespace.get(getattr(one, "id", "")) for one in node.args)
            if any(is_a(target, "sqlite3", "Connection") for target in targets):
                found.add(Effect("sql", "replace a database with a backup"), audited=False)
        for name in _written(node):
            if path := _file_behind(namespace.get(getattr(name, "id", ""))):
                found.write(path, audited=False)


def _written(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
        return [node.value]
    if isinstance(node, ast.AugAssign):
        return [node.target]
    if isinstance(node, ast.Attribute) and node.attr in _WRITING_METHODS:
        return [node.value]
    if isinstance(node, ast.keyword) and node.arg in ("file", "out"):
        return [node.value]
    return []


def _file_behind(value: Any) -> str:
    if is_a(value, "numpy", "memmap"):
        return str(value.filename or "") if value.mode in ("r+", "w+") else ""
    is_file = type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    path = getattr(value, "name", "") if is_file and not value.closed and value.writable() else ""
    return path if isinstance(path, str) else ""
