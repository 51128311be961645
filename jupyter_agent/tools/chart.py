"""The chart tool: checks a recipe against the data, and runs the cell that draws it."""

import ast
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ..charts.recipe import ChartError, Recipe
from ..figures.painter import painter
from .python import PythonTool

if TYPE_CHECKING:
    from ..charts.plan import Plan

SHOWN_ROWS = 40


def chart(
    data: str,
    kind: str,
    x: str = "",
    y: str = "",
    color: str = "",
    facet: str = "",
    agg: str = "",
    period: str = "",
    top: int = 0,
    title: str = "",
    mark: str = "",
) -> None:
    """Chart a frame (name or expression). kind: bar|stacked_bar|line|area|scatter|histogram|box|\
heatmap|pie. agg: sum|mean|median|min|max|count. period: day..year."""


class ChartTool(Tool):
    def __init__(self, python: PythonTool, variables: Callable[[], Mapping[str, Any]]) -> None:
        super().__init__(chart)
        self._python, self._variables = python, variables
        #: The last step, if it was ours: its id, and what it prepared or drew.
        self._last_cell = ""
        self._prepared: dict[str, str] = {}
        self._drawn: tuple[Recipe, str] | None = None

    def cleanup(self) -> None:
        self._last_cell = ""

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if self._last_cell != self._python.last_cell or not self._last_cell:
            self._prepared, self._drawn = {}, None
        try:
            recipe = Recipe(**arguments).checked()
            if failure := self._prepare(recipe.data.strip(), context):
                return failure
            return self._draw(replace(recipe, data=self._prepared[recipe.data.strip()]), context)
        except ChartError as error:
            return ToolResult(f"No chart was drawn. {error}", failed=True)

    def _prepare(self, data: str, context: ToolContext) -> ToolResult | None:
        """An expression gets a cell of its own, so it runs once, and as any other code does."""
        from ..charts.plan import free_name

        if data.isidentifier():
            self._prepared[data] = data
        elif data not in self._prepared:
            name = free_name(self._variables(), "prepared")
            step, result = self._python.run(f"{name} = {_expression(data)}", context)
            self._last_cell, self._drawn = step.cell_id, None
            if result.failed:
                return result
            self._prepared[data] = name
        return None

    def _draw(self, recipe: Recipe, context: ToolContext) -> ToolResult:
        from ..charts.plan import free_name, plan_chart

        painter.start()
        variables, plain = self._variables(), replace(recipe, mark="", title="")
        # Marking a chart's insights, or giving it a title, takes the place of its cell.
        name, replaces = free_name(variables), ""
        if self._drawn and self._drawn[0] == plain:
            name, replaces = self._drawn[1], self._last_cell
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            plan = plan_chart(recipe, variables, name)
        step, result = self._python.run(plan.code, context, chart=plan, replaces=replaces)
        if result.failed:
            return result
        self._last_cell, self._drawn = step.cell_id, (plain, name)
        return replace(result, text="\n".join([result.text, *_report(plan)]))


def _expression(data: str) -> str:
    for code in (data, f"(\n    {data}\n)"):
        try:
            ast.parse(code, mode="eval")
        except (SyntaxError, ValueError):
            continue
        return code
    raise BadArgumentsError("data must be a variable's name or one Python expression")


def _report(plan: "Plan") -> list[str]:
    table, lines = plan.table, []
    if plan.roles.kind not in ("scatter", "histogram") and len(table.frame) <= SHOWN_ROWS:
        lines += [f"{table.name}:", table.frame.to_csv(index=False, float_format="%.10g").strip()]
    if not plan.insights:
        lines.append("No trend, turn, outlier, correlation or dominant share was found.")
    elif not plan.recipe.mark:
        kinds = ",".join(dict.fromkeys(insight.kind for insight in plan.insights))
        lines.append(f"To mark insights on it, repeat this call with mark, from: {kinds}")
    if plan.unmarked:
        lines.append(f"Not marked, as not found or not drawable here: {', '.join(plan.unmarked)}")
    return lines
