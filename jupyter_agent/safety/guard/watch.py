"""One step under guard: asking before each effect, and reporting afterwards which happened."""

import ipaddress
import os
import sys
import threading
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any
from urllib.parse import urlsplit

from ...agent.effects import Effect
from ...code import sql
from .audit import EVENTS, FILE_EFFECTS, caller_of
from .databases import STATEMENT, Database
from .findings import Findings, matches
from .places import (
    HOLE,
    fetching,
    fits,
    is_cache,
    is_unchanged_output,
    is_within,
    remember_written,
    running,
    stamp,
    with_parents,
)

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class Refused(BaseException):
    """Not an `Exception`, so that neither the step nor a library carries on after it."""


class Watch:
    def __init__(
        self,
        found: Findings,
        made: set[str],
        permit: Callable[[Effect], bool],
        allowed: Sequence[Effect],
    ) -> None:
        #: The effect that was refused. The step may have caught the exception.
        self.refused: Effect | None = None
        #: What happened, once the step has ended.
        self.effects: list[Effect] = []
        #: Statements that changed a temporary table or a database in memory. Nobody was asked
        #: about them, and a rollback can't take them back.
        self.memory_changes: list[str] = []
        self._found = found
        self._made = made
        self._permit = permit
        self._approved = list(allowed)
        self._lock = threading.RLock()
        #: Each effect that was let through, with its file's stamp from before.
        self._passed: dict[Effect, tuple[int, ...] | None] = {}
        self._new: set[str] = set()
        self._last_failure = getattr(sys, "last_traceback", None)
        self._unaudited = {
            path: (stamp(path), found.places.writing(path))
            for pattern in found.unaudited_files
            for path in matches(pattern)
        }
        # The hook won't see these being made, but it may see them being used.
        self._new.update(path for path, (before, _) in self._unaudited.items() if not before)
        made.update(self._new)
        for finding in found.sightings:
            effect = finding.effect
            if not finding.is_audited and effect.kind == "delete" and effect.target:
                self._passed[effect] = stamp(effect.target)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == STATEMENT:
            return self._on_sql_change(*arguments)
        try:
            effects = EVENTS[event](self._found.places, *arguments)
        except (TypeError, ValueError, OSError):
            return None  # The call itself will say what is wrong with its arguments.
        for effect in effects:
            caller = caller_of(effect.kind)
            if caller.is_housekeeping:
                continue
            by_library = effect.kind in FILE_EFFECTS and caller.is_library
            if by_library and is_cache(effect.target) and not is_cache(self._found.places.working):
                continue
            if caller.shell_command is not None and effect.kind in ("process", "install"):
                if self._are_commands_approved():
                    continue
                effect = running(caller.shell_command)
            self._decide(effect, is_resolved=event == "socket.connect")
        for effect in effects:
            self._note_new(effect)
        return None

    def on_worker_effect(self, effect: Effect, is_resolved: bool) -> None:
        """A worker doesn't know of the files that the others have made since its task was sent."""
        places = self._found.places
        if effect.kind == "overwrite" and (
            places.is_made(effect.target) or is_unchanged_output(effect.target)
        ):
            effect = Effect("create", effect.target)
        self._decide(effect, is_resolved)
        self._note_new(effect)

    def _note_new(self, effect: Effect) -> None:
        if effect.kind in ("create", "outside") and not os.path.lexists(effect.target):
            self._new.add(effect.target)
            self._made.add(effect.target)
        elif effect.kind == "create":  # It is being written again, and soon won't look like ours.
            self._made.add(effect.target)

    def _are_commands_approved(self) -> bool:
        """IPython expands and wraps a `!` line, so its process isn't compared by its text."""
        commands = [
            finding.effect
            for finding in self._found.sightings
            if not finding.is_audited and finding.effect.kind in ("process", "install")
        ]
        approved = all(any(_covers(one, effect) for one in self._approved) for effect in commands)
        return bool(commands) and approved and not self.refused

    def _on_sql_change(self, change: sql.Change, database: Database) -> None:
        if caller_of("sql").is_housekeeping:
            return
        if database.needs_approval(change, self._made):
            self._decide(Effect("sql", change.text))
        elif not self._found.quiet_changes and change.text not in self.memory_changes:
            self.memory_changes.append(change.text)
        self._made.update(database.marks(change))

    def _decide(self, effect: Effect, is_resolved: bool = False) -> None:
        with self._lock:
            if effect.kind == "delete" and self._found.places.is_made(effect.target):
                if not self._new.intersection(with_parents(effect.target)):
                    self._passed.setdefault(effect, stamp(effect.target))
                return  # Even after a refusal, so that temporary files are cleared away.
            if self.refused:
                raise Refused(f"The step may not {self.refused}.")
            cover = next((one for one in self._approved if _covers(one, effect, is_resolved)), None)
            if cover is None:
                if not self._permit(effect):
                    self.refused = effect
                    raise Refused(f"The step may not {effect}.")
                if effect.kind != "create":
                    self._approved.append(effect)
            elif cover.target and (HOLE not in cover.target or effect.kind == "sql"):
                effect = cover
            is_file = effect.kind in FILE_EFFECTS
            self._passed.setdefault(effect, stamp(effect.target) if is_file else None)

    def finish(self) -> None:
        with self._lock:
            happened = [one for one, before in self._passed.items() if self._happened(one, before)]
        was_reached = self._reached()
        for finding in self._found.sightings:
            effect = finding.effect
            is_checked = effect.kind in FILE_EFFECTS and os.path.isabs(effect.target)
            if not (finding.is_audited or is_checked) and was_reached(finding.line):
                happened.append(effect)
        happened += self._unaudited_writes()
        self.effects = [one for one in dict.fromkeys(happened) if one != self.refused]
        for effect in self.effects:
            if effect.kind in ("create", "outside") and self._found.places.is_made(effect.target):
                remember_written(effect.target)
        quiet = [text for text, line in self._found.quiet_changes if was_reached(line)]
        self.memory_changes = list(dict.fromkeys(quiet + self.memory_changes))
        self._made.update(name for name in self._found.made if not os.path.isabs(name))
        self._made.difference_update([path for path in self._new if not os.path.lexists(path)])

    def _happened(self, effect: Effect, before: tuple[int, ...] | None) -> bool:
        if effect.kind not in FILE_EFFECTS:
            return True
        now = stamp(effect.target)
        return now != before and not (now is None and effect.kind == "create")

    def _unaudited_writes(self) -> list[Effect]:
        written = []
        for pattern in self._found.unaudited_files:
            for path in matches(pattern):
                before, effects = self._unaudited.get(path, (None, []))
                now = stamp(path)
                if now and now != before:
                    if not effects:  # A new match for a pattern.
                        first = self._found.places.writing(path)[:1]
                        effects = [one for one in first if one.kind == "outside"]
                        self._made.add(path)
                    written += effects or [Effect("create", path)]
        return written

    def _reached(self) -> Callable[[int], bool]:
        """Whether a line did its work. IPython keeps the exception, and notes it in `sys`."""
        failure: TracebackType | None = getattr(sys, "last_traceback", None)
        if failure is self._last_failure:
            failure = None
        self._last_failure = None
        while failure and failure.tb_frame.f_code.co_name != "<module>":
            failure = failure.tb_next
        if failure is None:
            return lambda line: True
        last, error = failure.tb_lineno, getattr(sys, "last_value", None)
        # A statement that the database turned down did nothing. One of several, or one that was
        # stopped, may have come after others that did.
        did_nothing = isinstance(error, NameError | Refused) or _is_database_error(error)
        found = self._found
        lines = [one.line for one in found.sightings if not one.is_audited]
        lines += [line for _, line in found.quiet_changes]
        is_alone = lines.count(last) == 1 and last not in found.loops
        return lambda line: line < last or (line == last and not (did_nothing and is_alone))


def _covers(approved: Effect, effect: Effect, is_resolved: bool = False) -> bool:
    """Whether `effect` is part of one that was approved.

    `is_resolved` is for a connection to an address, which may be that of an approved host name.
    """
    if approved.kind != effect.kind:
        return False
    if not approved.target or fits(effect.target, approved.target):
        return True
    if effect.kind == "network":
        return _is_same_connection(approved.target, effect, is_resolved)
    if effect.kind == "sql":
        return _is_same_change(approved.target, effect.target)
    return effect.kind not in ("process", "install") and is_within(effect.target, approved.target)


def _is_same_connection(approved: str, effect: Effect, is_resolved: bool) -> bool:
    if effect in [fetching(os.environ.get(name, "")) for name in _PROXIES]:
        return True
    host, _, port = approved.rpartition(":")
    if "://" in approved:  # A bucket is reached through its provider's hosts.
        host, port = urlsplit(approved).netloc, "443"
        is_resolved = True
    return is_resolved and effect.target.endswith(f":{port}") and not _is_address(host)


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def _is_same_change(approved: str, statement: str) -> bool:
    """Drivers rewrite statements, and `to_sql` is several, so verbs and tables are compared."""
    new = _first_change(statement)
    if new is None:
        return False
    if approved.startswith(("write to the table ", "replace the table ")):
        table = approved.partition(" the table ")[2].lower()
        return fits(new.table, table) or fits(new.table, f"ix_{table}_…")
    old = _first_change(approved)
    return old is not None and old.verb == new.verb and fits(new.table, old.table)


def _first_change(text: str) -> sql.Change | None:
    return next((sql.change_of(*statement) for statement in sql.statements(text)), None)


def _is_database_error(error: object) -> bool:
    return any(kind.__name__ in ("DatabaseError", "DBAPIError") for kind in type(error).__mro__)
