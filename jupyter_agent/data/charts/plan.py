"""A recipe, checked against the real data and turned into a cell."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...base.metadata import source_hash
from ...code.writing import numbered_names
from .code import with_imports
from .drawing import Drawing
from .insights import Insight, find_insights
from .marks import can_mark, mark_layers
from .prepare import prepare
from .recipe import ChartError, Recipe
from .roles import Roles, assign_roles
from .source import Source, find_source
from .table import Table, rows_name, span_name


@dataclass(frozen=True)
class Plan:
    #: With what was left to the data filled in, where that can be said.
    recipe: Recipe
    source: Source
    #: The names that a recipe can use.
    columns: list[str]
    roles: Roles
    table: Table
    insights: list[Insight]
    #: The kinds of insight that were asked for and aren't on the chart.
    unmarked: list[str]
    #: An expression of the table's name that gives the chart.
    drawing: str
    code: str

    def stored(self) -> dict[str, Any]:
        """For the cell's metadata, so that the chart has its controls whenever this code runs."""
        given = {name: value for name, value in asdict(self.recipe).items() if value}
        return {"hash": source_hash(self.code), "table": self.table.name, "recipe": given}

    @property
    def fingerprint(self) -> int:
        """Changes with the data that the chart shows."""
        rows = self.table.frame.to_csv(index=False)
        insights = [insight.text for insight in self.insights]
        return hash((rows, self.source.frame.shape, *self.table.notes, *insights))

    def chart(self) -> Any:
        import altair as alt
        import numpy as np
        import pandas as pd

        # The notes are taken as they were planned, because their code needs the cell's variables.
        code = self.drawing
        for text, live in self.table.notes.items():
            code = code.replace(live, repr(text))
        return eval(code, {"alt": alt, "np": np, "pd": pd, self.table.name: self.table.frame})


def free_name(variables: Mapping[str, Any], stem: str = "chart_data") -> str:
    names = numbered_names(stem)
    return next(
        n for n in names if not any(name(n) in variables for name in (str, rows_name, span_name))
    )


def plan_chart(recipe: Recipe, variables: Mapping[str, Any], table_name: str) -> Plan:
    if not re.fullmatch(r"chart_data(_\d+)?", table_name):  # It may come from a file.
        raise ChartError(f"{table_name!r} can't name a chart's table.")
    asked = recipe.checked()
    source, recipe = find_source(asked, variables)
    roles = assign_roles(recipe, source)
    table = prepare(roles, source, recipe, table_name)
    insights, drawing = find_insights(roles, table), Drawing(roles, table)
    wanted = [*filter(None, recipe.mark.split(","))]
    marked = [one for one in insights if one.kind in wanted and can_mark(drawing, one)]
    layers = [layer for insight in marked for layer in mark_layers(drawing, insight)]
    code = drawing.code(recipe.title, layers)
    return Plan(
        asked if source.wide_names else recipe,
        source,
        source.wide_names or source.names,
        roles,
        table,
        insights,
        [kind for kind in wanted if kind not in {insight.kind for insight in marked}],
        code,
        with_imports(f"{table.code}\n{code}", variables),
    )
