"""The tables of a SELECT, and queries that fetch their first rows."""

from __future__ import annotations  # Colab's sqlglot has no `exp.Expr`.

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd
from sqlglot import exp

from ..history import History
from ..report import Report, named
from ..tables import SAMPLE_ROWS, Table, derived
from .connections import Database

MAX_COLUMNS = 40


@dataclass
class Scope:
    """One SELECT of a query. Its sources are numbered: what follows FROM, and then each JOIN."""

    select: exp.Select
    database: Database
    report: Report

    @cached_property
    def joins(self) -> list[exp.Join]:
        return list(self.select.args.get("joins") or ())

    @cached_property
    def sources(self) -> list[exp.Expr]:
        start = next(one for one in self.select.iter_expressions() if isinstance(one, exp.From))
        return [start.this, *(join.this for join in self.joins)]

    @cached_property
    def columns(self) -> list[dict[str, exp.Column]]:
        """Of each source, by label. A label has its table's name only where two would clash."""
        names = [
            list(self.fetch(exp.select("*").from_(source).limit(0))) for source in self.sources
        ]
        counts = Counter(name.lower() for own in names for name in own)
        found = []
        for source, own in zip(self.sources, names, strict=True):
            alias = source.args.get("alias")
            table = alias.this if alias else source.this
            is_named = isinstance(table, exp.Identifier) and len(self.sources) > 1
            found.append(
                {
                    f"{source.alias_or_name}.{name}"
                    if counts[name.lower()] > 1
                    else name: exp.Column(
                        this=exp.to_identifier(name, quoted=True),
                        table=table.copy() if is_named else None,
                    )
                    for name in own
                }
            )
        return found

    def place_of(self, column: exp.Column) -> tuple[int, str] | None:
        """The number of the source that has this column, and its label."""
        for number, own in enumerate(self.columns):
            if column.table.lower() in ("", self.sources[number].alias_or_name.lower()):
                for label, known in own.items():
                    if known.name.lower() == column.name.lower():
                        return number, label
        return None

    def own(self, *kinds: type[exp.Expr]) -> list[Any]:
        """The nodes of this SELECT, and not of one inside it."""
        select = self.select
        nodes = select.walk(prune=lambda one: one is not select and isinstance(one, exp.Select))
        return [one for one in nodes if isinstance(one, kinds) and one is not select]

    def is_of_rows(self, expression: exp.Expr) -> bool:
        """Whether it has a value for each row before they are grouped."""
        columns = list(expression.find_all(exp.Column))
        is_known = bool(columns) and all(map(self.place_of, columns))
        return is_known and not expression.find(exp.AggFunc, exp.Window, exp.Select)

    def label_of(self, expression: exp.Expr) -> str:
        place = self.place_of(expression) if isinstance(expression, exp.Column) else None
        if place:
            return place[1]
        columns = dict.fromkeys(one.name for one in expression.find_all(exp.Column))
        return derived(", ".join(columns) or "value")

    def name_of(self, number: int) -> str:
        source = self.sources[number]
        return named((source.name if isinstance(source, exp.Table) else "") or source.alias or "?")

    def rows_of(self, numbers: Sequence[int], *, is_filtered: bool = False) -> exp.Select:
        """For one source alone, or for the first few as they are joined."""
        query = exp.Select().from_(self.sources[numbers[0]].copy())
        query.set("joins", [self.joins[number - 1].copy() for number in numbers[1:]])
        if is_filtered and (where := self.select.args.get("where")):
            query.set("where", where.copy())
        return query

    def fetch(self, query: exp.Select) -> pd.DataFrame:
        """With the common table expressions that the SELECT can see."""
        for outer in reversed([self.select, *_ancestors(self.select)]):
            for clause in (one for one in outer.iter_expressions() if isinstance(one, exp.With)):
                for table in clause.expressions:
                    if not clause.recursive and table in _ancestors(self.select):
                        break
                    alias = table.args["alias"].copy()
                    query = query.with_(alias, table.this.copy(), recursive=clause.recursive)
        return self.database.fetch(query.sql(self.database.dialect))


def _ancestors(node: exp.Expr) -> list[exp.Expr]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []


class QueriedTable(Table):
    def __init__(
        self,
        scope: Scope,
        numbers: Sequence[int],
        history: History,
        extras: Mapping[str, exp.Expr],
        *,
        is_filtered: bool = False,
        has_own_columns: bool = True,
    ) -> None:
        super().__init__(" with ".join(map(scope.name_of, numbers)), history, None)
        own = (
            [pair for n in numbers for pair in scope.columns[n].items()] if has_own_columns else []
        )
        self._selected = dict(own[:MAX_COLUMNS]) | dict(extras)
        self._scope, self._rows = scope, partial(scope.rows_of, numbers, is_filtered=is_filtered)

    @cached_property
    def sample(self) -> pd.DataFrame:
        selected = [exp.alias_(one, f"c{n}") for n, one in enumerate(self._selected.values())]
        rows = self._scope.fetch(
            self._rows().select(*selected, copy=False).limit(SAMPLE_ROWS, copy=False)
        )
        if len(rows) == SAMPLE_ROWS:
            self._scope.report.checked_in_part(self.name.partition(" with ")[0], SAMPLE_ROWS)
        return rows.set_axis(list(self._selected), axis="columns")
