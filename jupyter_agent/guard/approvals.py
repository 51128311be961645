"""Whether an effect is part of one that was already approved."""

import ipaddress
import os
from urllib.parse import urlsplit

from ..agent.effects import Effect
from . import sql
from .places import is_within
from .targets import fetching, fits

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def covers(approved: Effect, effect: Effect, is_resolved: bool = False) -> bool:
    """`is_resolved` is for a connection to an address, which may be that of an approved name."""
    if approved.kind != effect.kind:
        return False
    if not approved.target or fits(effect.target, approved.target):
        return True
    if effect.kind == "network":
        return _is_on_the_way(approved.target, effect, is_resolved)
    if effect.kind == "sql":
        return _is_same_change(approved.target, effect.target)
    return effect.kind not in ("process", "install") and is_within(effect.target, approved.target)


def _is_on_the_way(approved: str, effect: Effect, is_resolved: bool) -> bool:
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
