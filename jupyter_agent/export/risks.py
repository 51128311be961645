"""The effects that the sandbox can't hold, and that are repeated only if the user says so."""

import re
from collections.abc import Callable

from ..agent.effects import Effect
from ..guard.places import Places
from ..guard.source import scan
from ..notebook.metadata import Cell
from .sandbox.watch import only_looks

_FILE_DATABASES = re.compile(r"sqlite|duckdb")
_SERVER_DATABASES = re.compile(
    r"(?i)psycopg|postgres|pg8000|asyncpg|mysql|mariadb|odbc|mssql|oracle|snowflake|bigquery"
    r"|adbc_|connectorx|clickhouse|databricks|redshift|trino|pyspark|motherduck|\bmd:"
)


class Risks:
    def __init__(self, cells: list[Cell], confirm: Callable[[str], bool] | None) -> None:
        self._confirm = confirm
        code = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "code")
        self._has_only_files = bool(
            _FILE_DATABASES.search(code) and not _SERVER_DATABASES.search(code)
        )
        self._refused: set[tuple[Effect, int]] = set()

    def in_source(self, source: str, loaded: set[str]) -> list[Effect]:
        """Those that the sandbox wouldn't see coming. It asks about the others as they happen."""
        # A database in a file is changed in the sandbox's copy.
        has_server = not self._has_only_files or any(map(_SERVER_DATABASES.match, loaded))
        unseen = (
            one.effect for one in scan(source, {}, Places(())).sightings if not one.is_audited
        )
        return [
            effect
            for effect in dict.fromkeys(unseen)
            if effect.kind in ("install", "network")
            or (effect.kind == "process" and not only_looks(effect.target))
            or (effect.kind == "sql" and has_server)
            or (effect.kind == "outside" and "://" in effect.target)
        ]

    def allow(self, effect: Effect, number: int) -> bool:
        """A no is remembered. A yes isn't, because each time repeats the effect."""
        if not self._confirm or (effect, number) in self._refused:
            return False
        if self._confirm(f"To be verified, cell {number} must {effect}. Let it?"):
            return True
        self._refused.add((effect, number))
        return False

    def why_not(self, effect: Effect) -> str:
        why = "that was not approved" if self._confirm else "nobody could be asked"
        return f"It would {effect}, and {why}."
