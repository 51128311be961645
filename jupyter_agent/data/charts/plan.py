"""A recipe, checked against the real data and turned into a cell."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...base.metadata import source_hash
from ...code.writing import bracketed, literal, numbered_names
from .choices import Choices
from .claims import check_code, is_neutral
from .code import if_else, with_imports
from .drawing import Drawing
from .insights import Insight, find_insights
from .labels import title_of
from .marks import can_mark, mark_layers
from .prepare import prepare
from .recipe import ChartError, Recipe
from .roles import Roles, assign_roles
from .source import Source, find_source
from .table import Table, gap_name, rows_name, span_name, unchanged_name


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
        identity = {"hash": source_hash(self.code), "table": self.table.name}
        return identity | {"recipe": given, "choices": self.choices.to_json()}

    @property
    def choices(self) -> Choices:
        return Choices.of(self.roles, fills=self.table.fills)

    @property
    def fingerprint(self) -> int:
        """Changes with the data that the chart shows."""
        rows = self.table.frame.to_csv(index=False)
        insights = [insight.text for insight in self.insights]
        return hash((rows, self.source.frame.shape, *self.table.remarks, *insights))

    def chart(self) -> Any:
        import altair as alt
        import numpy as np
        import pandas as pd

        return eval(
            self.drawing, {"alt": alt, "np": np, "pd": pd, self.table.name: self.table.frame}
        )


def free_name(variables: Mapping[str, Any], stem: str = "chart_data") -> str:
    forms = (str, rows_name, span_name, gap_name, unchanged_name)
    return next(n for n in numbered_names(stem) if not any(form(n) in variables for form in forms))


def plan_chart(
    recipe: Recipe, variables: Mapping[str, Any], table_name: str, choices: Choices | None = None
) -> Plan:
    if not re.fullmatch(r"chart_data(_\d+)?", table_name):  # It may come from a file.
        raise ChartError(f"{table_name!r} can't name a chart's table.")
    asked = recipe.checked()
    source, recipe = find_source(asked, variables)
    roles = assign_roles(recipe, source)
    table = prepare(roles, source, recipe, table_name, choices)
    insights, drawing = find_insights(roles, table), Drawing(roles, table)
    wanted = [*filter(None, recipe.mark.split(","))]
    marked = [one for one in insights if one.kind in wanted and can_mark(drawing, one)]
    layers = [layer for insight in marked for layer in mark_layers(drawing, insight)]
    title = literal(title_of(roles, recipe.title))
    return Plan(
        asked if source.wide_names else recipe,
        source,
        source.wide_names or source.names,
        roles,
        table,
        insights,
        [kind for kind in wanted if kind not in {insight.kind for insight in marked}],
        drawing.code(title, layers, is_live=False),
        with_imports(_cell(drawing, recipe.title, layers), variables),
    )


def _cell(drawing: Drawing, given_title: str, marks: list[str]) -> str:
    roles, table = drawing.roles, drawing.table
    lines, is_unchanged = [table.code], unchanged_name(table.name)
    title, is_lasting = literal(title_of(roles, given_title)), is_neutral(given_title, roles)
    if marks or not is_lasting:
        lines.append(check_code(table))
    if not is_lasting:
        title = if_else(title, is_unchanged, literal(title_of(roles, "")))
    if marks:
        marks = ["*" + if_else(bracketed("[", marks, "]"), is_unchanged, "[]", bare=False)]
    return "\n".join([*lines, drawing.code(title, marks, is_live=True)])


def plan_of_cell(stored: Mapping[str, Any], variables: Mapping[str, Any]) -> Plan | None:
    """That of a chart's cell which has just run, or None if its code no longer suits the data."""
    name, recipe = str(stored.get("table")), Recipe.from_json(stored.get("recipe"))
    if variables.get(unchanged_name(name)) is False:
        recipe = replace(recipe, title="", mark="")
    try:
        plan = plan_chart(recipe, variables, name, Choices.from_json(stored.get("choices")))
        # A missing value isn't drawn, whether or not the cell drops its row.
        made, planned = variables[name].dropna(), plan.table.frame.dropna()
        if plan.table.flag and plan.table.flag not in made and not planned[plan.table.flag].any():
            planned = planned.drop(columns=plan.table.flag)
        is_same = made.reset_index(drop=True).equals(planned.reset_index(drop=True))
    except Exception:  # The metadata may be from anywhere, and the picture is still worth showing.
        return None
    return plan if is_same else None
