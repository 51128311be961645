"""What is known of a database's tables, whichever driver it came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...base.secrets import MASK, is_secret_column
from ...base.text import counted
from ...code.writing import sql_name
from ..definitions import Definitions, bare, ranked
from ..description import typed_in_short
from ..focus import Focus
from ..values import short

#: Where each table may cost several queries to a server, and where it costs next to nothing.
MAX_TABLES_READ, MAX_TABLES_IN_BULK = 100, 2000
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
    unique_keys: list[list[str]] = field(default_factory=list)
    comment: str = ""
    #: Of the columns that have one.
    comments: dict[str, str] = field(default_factory=dict)
    #: A view's.
    query: str = ""

    def definitions(self, name: str) -> Definitions:
        return Definitions(
            name, self.comment, dict.fromkeys(self.columns, "") | self.comments, self.query
        )

    def text(self, deep: bool) -> str | None:
        if not self.columns:
            return None
        facts = ["view"] if self.is_view else []
        if self.rows:
            facts.append("about " + counted(int(float(f"{self.rows:.2g}")), "row"))
        if self.primary_key:
            facts.append(f"key {', '.join(self.primary_key)}")
        facts += (f"unique {', '.join(key)}" for key in self.unique_keys)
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
    #: What the project says of its tables.
    documented: Sequence[Definitions] = ()

    def among(self, catalogue: Catalogue, limit: int = MAX_TABLES_READ) -> list[str]:
        if len(catalogue) <= limit:
            return list(catalogue)
        first = [*self.relevant(catalogue), *self.focus.mentioned(catalogue)]
        return list(dict.fromkeys([*first, *catalogue]))[:limit]

    def relevant(self, catalogue: Catalogue) -> list[str]:
        """The tables that the focus names or describes, and those that their keys lead to."""
        found = [name for name in catalogue if self.focus.names(bare(name))]
        if not self.focus.is_call and self.focus.text:
            more = {bare(one.table): one.words for one in self.documented}
            words = {
                name: f"{table.definitions(name).words} {more.get(bare(name), '')}"
                for name, table in catalogue.items()
            }
            found += ranked(words, self.focus.text)
            found += [key[1] for name in found[:3] for key in catalogue[name].foreign_keys]
        return [name for name in dict.fromkeys(found) if name in catalogue]

    def previews(self, name: str, table: Table) -> bool:
        # Even the first row of a view can take the whole of a long query.
        return not table.is_view and name.replace('"', "").casefold() == self.preview.casefold()


def query_in(statement: str) -> str:
    """That of a CREATE VIEW."""
    start = re.search(r"(?i)\bAS\s+(?=\(|--|/\*|(SELECT|WITH|FROM|VALUES)\b)", statement)
    query = statement[start.end() if start else 0 :].strip().rstrip(";")
    # It is sent on one line, where the first kind of comment would never end.
    return re.sub(r"('[^']*')|--(.*)", lambda found: found[1] or f"/*{found[2]} */", query)


def sql_path(*names: str) -> str:
    """A dotted name for SQLite and DuckDB, with quotes only where they are needed."""
    return ".".join(
        name if _PLAIN_NAME.fullmatch(name) and not _KEYWORD.fullmatch(name) else sql_name(name)
        for name in names
    )
