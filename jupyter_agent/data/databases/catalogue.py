"""What is known of a database's tables, whichever driver it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...base.secrets import MASK, is_secret_column
from ...base.text import counted
from ...code.writing import sql_name
from ..description import typed_in_short
from ..focus import Focus
from ..values import short

MAX_TABLES_READ = 100
PREVIEW_ROWS = 3

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# Those keywords that people do use as names.
_KEYWORD = re.compile(
    r"(?i)order|group|table|index|select|from|to|where|end|desc|default|limit|values|references"
    r"|check|column|case|when|in|on|by|as|all|transaction|primary"
)


@dataclass
class Table:
    is_view: bool = False
    #: The type of each column, by its name as SQL writes it. Empty if the table wasn't read.
    columns: dict[str, str] = field(default_factory=dict)
    primary_key: list[str] = field(default_factory=list)
    #: Its own columns, the other table, and that table's columns.
    foreign_keys: list[tuple[list[str], str, list[str]]] = field(default_factory=list)
    #: The engine's own estimate. Rows are never counted.
    rows: int | None = None
    preview: Sequence[Sequence[Any]] = ()

    def text(self, deep: bool) -> str | None:
        if not self.columns:
            return None
        facts = ["view"] if self.is_view else []
        if self.rows:
            facts.append("about " + counted(int(float(f"{self.rows:.2g}")), "row"))
        if self.primary_key:
            facts.append(f"key {', '.join(self.primary_key)}")
        for own, other, theirs in self.foreign_keys:
            target = f"{other}({', '.join(theirs)})" if theirs else other
            facts.append(f"{', '.join(own)} -> {target}")
        # The keys come first, as a long line loses its end.
        start = f"({'; '.join(facts)})" if facts else "(table)"
        columns = ", ".join(typed_in_short(self.columns))
        rows = [f"    {self._row(row)}" for row in self.preview] if deep else []
        return "\n".join([f"{start}: {columns}", *rows])

    def _row(self, row: Sequence[Any]) -> str:
        cells = zip(self.columns, row, strict=False)
        return ", ".join(
            MASK if is_secret_column(name, [value]) else short(value) for name, value in cells
        )


#: By each table's name as SQL writes it.
Catalogue = dict[str, Table]


@dataclass(frozen=True)
class Wanted:
    """Which tables to read, as a warehouse has too many to read them all."""

    focus: Focus
    #: The one table to give a few rows of, if any.
    preview: str = ""

    def among(self, catalogue: Catalogue) -> list[str]:
        return list(dict.fromkeys([*self.focus.mentioned(catalogue), *catalogue]))[:MAX_TABLES_READ]

    def previews(self, name: str, table: Table) -> bool:
        # Even the first row of a view can take the whole of a long query.
        return not table.is_view and name.replace('"', "").casefold() == self.preview.casefold()


def sql_path(*names: str) -> str:
    """A dotted name for SQLite and DuckDB, with quotes only where they are needed."""
    return ".".join(
        name if _PLAIN_NAME.fullmatch(name) and not _KEYWORD.fullmatch(name) else sql_name(name)
        for name in names
    )
