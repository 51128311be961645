"""The chart tool: checks a recipe against the data, and runs the cell that draws it."""

import ast
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

from ...agent.events import Notice
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult, parse_object
from ...base.patching import defer_slow_import
from ...data.charts.recipe import ChartError, Recipe
from ...data.figures.painter import painter
from ...data.figures.step_code import missing_font_for_pictures
from ..steps import Executor, StepEndedError, Steps

if TYPE_CHECKING:
    from ...data.charts.plan import Plan

SHOWN_ROWS = 40
_NOT_DRAWN = (
    "No chart was drawn. Check that the frame has rows, and that x, y, color and facet name "
    "columns whose types suit this kind. Or plot it with python."
)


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
    other: str = "",
) -> None:
    """Chart a frame (name or expression). kind: bar|stacked_bar|line|area|scatter|histogram|box|\
heatmap|pie. agg: sum|mean|median|min|max|count|nunique. period: day..year. other: show|hide."""


class ChartKernel(Executor, Protocol):
    #: Of the steps that have run.
    counts: set[int]

    def bindings(self) -> Mapping[str, Any]: ...

    def drawing(self, plan: "Plan") -> AbstractContextManager[None]: ...


class ChartTool(Tool):
    _kind, _is_everyday = "steps", True

    def __init__(self, kernel: ChartKernel) -> None:
        super().__init__(chart)
        self._kernel, self._steps = kernel, Steps(kernel)
        self.cleanup()

    def cleanup(self) -> None:
        """Forget the steps that were ours. They count only until any other code runs."""
        self._last_cell, self._steps_then = "", 0
        #: The variable that holds each expression's or engine's result.
        self._prepared: dict[object, Any] = {}
        self._drawn: tuple[Recipe, str] | None = None

    def _parse(self, arguments: str) -> dict[str, Any]:
        """Models give several columns as a list, as to pandas, and use seaborn's `hue`."""
        given = parse_object(arguments)
        if "hue" in given:
            given.setdefault("color", given.pop("hue"))
        for name in ("y", "mark"):
            if isinstance(given.get(name), list):
                given[name] = ",".join(map(str, given[name]))
        if isinstance(given.get("other"), bool):
            given["other"] = str(given["other"])
        return super()._parse(json.dumps(given))

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        if self._steps_then != len(self._kernel.counts):
            self.cleanup()
        try:
            recipe = Recipe(**arguments).checked()
        except ChartError as error:  # It speaks only of the arguments.
            return ToolResult.malformed(f"No chart was drawn. {error}")
        try:
            painter.start()
            defer_slow_import()
            return self._draw(replace(recipe, data=self._named(recipe.data, context)), context)
        except ChartError as error:
            return ToolResult(f"No chart was drawn. {error}", failed=True, safe=_NOT_DRAWN)
        except StepEndedError as failure:
            return failure.result

    def _named(self, data: str, context: ToolContext) -> str:
        """An expression gets a cell of its own, so it runs once, and as any other code does."""
        from ...data.charts.plan import free_name

        data = data.strip()
        if not data.isidentifier() and data not in self._prepared:
            name = free_name(self._kernel.bindings(), "prepared")
            self._step(f"{name} = {_expression(data)}", context)
            self._prepared[data] = name
        return str(self._prepared.get(data, data))

    def _in_pandas(self, recipe: Recipe, context: ToolContext) -> Recipe:
        from ...data.charts.fetch import fetch_for
        from ...data.charts.plan import free_name

        variables, plain = self._kernel.bindings(), _without_looks(recipe)
        if plain not in self._prepared:
            with context.interrupts.limited(context.timeout), context.interrupts.allowed():
                fetch = fetch_for(plain, variables.get(plain.data), free_name(variables, "fetched"))
            if fetch:
                self._step(fetch.code, context)
                self._prepared[plain] = fetch.recipe
        local: Recipe = self._prepared.get(plain, plain)
        return replace(local, mark=recipe.mark, title=recipe.title)

    def _draw(self, asked: Recipe, context: ToolContext) -> ToolResult:
        from ...data.charts.plan import free_name, plan_chart

        recipe = self._in_pandas(asked, context)
        variables, plain = self._kernel.bindings(), _without_looks(recipe)
        # Marking a chart's insights, or giving it a title, takes the place of its cell.
        name, replaces = free_name(variables), ""
        if self._drawn and self._drawn[0] == plain:
            name, replaces = self._drawn[1], self._last_cell
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            plan = plan_chart(recipe, variables, name)
        with self._kernel.drawing(plan):
            details = {"chart": plan.stored()}
            result = self._step(plan.code, context, details=details, replaces=replaces)
        self._drawn = plain, name
        if advice := missing_font_for_pictures(plan.code + plan.table.frame.to_csv()):
            context.emit(Notice(text=advice))
        text = "\n".join([result.text, *_report(plan)])
        return replace(result, text=text, safe=f"The chart's table is in {name}.")

    def _step(self, code: str, context: ToolContext, **options: Any) -> ToolResult:
        step, result = self._steps.run(code, context, **options)
        if result.failed or result.was_edited:
            raise StepEndedError(result)
        self._last_cell, self._steps_then, self._drawn = (
            step.cell_id,
            len(self._kernel.counts),
            None,
        )
        return result


def _without_looks(recipe: Recipe) -> Recipe:
    return replace(recipe, mark="", title="")


def _expression(data: str) -> str:
    for code in (data, f"(\n    {data}\n)"):
        try:
            ast.parse(code, mode="eval")
        except (SyntaxError, ValueError):
            continue
        return code
    raise BadArgumentsError("data must be a variable's name or one Python expression")


def _report(plan: "Plan") -> list[str]:
    table, frame, lines = plan.table, plan.table.frame, []
    if table.flag and not frame[table.flag].any():
        frame = frame.drop(columns=table.flag)
    if plan.roles.kind not in ("scatter", "histogram") and len(table.frame) <= SHOWN_ROWS:
        lines += [f"{table.name}:", frame.to_csv(index=False, float_format="%.10g").strip()]
    else:
        lines.append(f"Its table is {table.name}, with: {', '.join(map(repr, table.frame))}")
    if plan.roles.value and plan.roles.agg and not plan.recipe.agg:
        lines.append(f"No agg was given, so this is the {plan.roles.agg} of each group.")
    if not plan.insights:
        lines.append("Nothing to mark was found. The checks miss jumps and weak effects.")
    elif not plan.recipe.mark:
        kinds = ",".join(dict.fromkeys(insight.kind for insight in plan.insights))
        lines.append(f"To mark insights on it, repeat this call with mark, from: {kinds}")
    if plan.unmarked:
        lines.append(f"Not marked, as not found or not drawable here: {', '.join(plan.unmarked)}")
    return lines
