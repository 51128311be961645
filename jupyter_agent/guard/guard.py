"""The source check and the audit hook, with what they share during a run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ..agent.effects import Effect
from . import compiled, drivers, handles, workers
from .findings import Findings
from .hook import Listener
from .places import Places
from .source import scan
from .watch import Watch


class Guard:
    def __init__(self) -> None:
        self.begin_run()

    def begin_run(self) -> None:
        """Fixes the working folder. What earlier runs made may only be written anew, unasked."""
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
                Listener(watch.hear).active(),
                drivers.listening(code, handles.sqlite_connections(code, namespace)),
                compiled.listening(),
            ):
                yield watch
        finally:
            watch.finish()

    def _scan(self, code: str, namespace: Mapping[str, Any]) -> Findings:
        found = scan(code, namespace, self._places)
        handles.note_writes(code, namespace, found)
        return found
