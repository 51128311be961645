"""The chart widget. Its controls draw another recipe; only Keep changes the cell."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from traitlets import Unicode

from ...data.charts.controls import applicable, controls_of
from ...data.charts.exploring import explorable
from ...data.charts.plan import Plan, plan_chart
from ...data.charts.recipe import ChartError, Recipe
from ...data.charts.selection import selection_code, selection_size
from ...data.figures.vega import Spec, describe_spec, units
from .base import AnsweringWidget, Json


class ChartWidget(AnsweringWidget):
    """Without a `plan`, it is someone's own Altair chart, and has no controls."""

    _view_name = Unicode("ChartView").tag(sync=True)

    def __init__(
        self, spec: Spec, plan: Plan | None, variables: Mapping[str, Any], remark: str = ""
    ) -> None:
        self._variables = variables
        self._table = plan.table.name if plan else ""
        #: The cell's chart comes first. No plan is kept, as it would keep the whole frame alive.
        self._fingerprints: dict[Recipe, int] = {}
        super().__init__(self._content(spec, plan) | {"remark": remark})

    def answer(self, request: Json) -> Json:
        action = request["action"]
        if action == "html":
            return {"html": _page(request["spec"])}
        first = next(iter(self._fingerprints))
        recipe = replace(Recipe.from_json(request["recipe"]), data=first.data)
        if action == "draw":
            self._unchanged(first)
            plan = plan_chart(applicable(recipe, self._variables), self._variables, self._table)
            return self._content(plan.chart().to_dict(), plan)
        plan = self._unchanged(recipe)
        if action == "count":
            return {"size": selection_size(plan, request["selected"], self._variables)}
        if action == "select":
            return {"code": selection_code(plan, request["selected"], self._variables)}
        return {}  # Keep asks only whether the data is still what was drawn.

    def _unchanged(self, recipe: Recipe) -> Plan:
        """The plan of a chart that was drawn, if the data still gives that very chart."""
        try:
            plan = plan_chart(recipe, self._variables, self._table)
            if plan.fingerprint == self._fingerprints.get(recipe):
                return plan
        except ChartError:
            pass
        raise ChartError(
            f"{recipe.data} has changed or has been replaced since this chart was drawn. "
            "Run this cell again to draw it as it is now."
        )

    def _content(self, spec: Spec, plan: Plan | None) -> Json:
        explored, hints = explorable(spec, _brushed(spec, plan) if plan else ())
        # As text, because ipywidgets would walk through every row in search of bytes.
        content: Json = {"spec": json.dumps(explored), "hints": hints, "alt": describe_spec(spec)}
        if plan is None:
            return content
        self._fingerprints[plan.recipe] = plan.fingerprint
        insights = [insight.text for insight in plan.insights]
        return content | {"insights": insights, "plan": controls_of(plan)}


def _brushed(spec: Spec, plan: Plan) -> list[str]:
    """The channels along which a drag selects."""
    x = plan.roles.x
    if plan.roles.kind in ("scatter", "heatmap"):
        return ["x", "y"]
    encoding = next(units(spec))[1]["encoding"]
    return [name for name in "xy" if x and encoding.get(name, {}).get("field") == x.name]


def _page(spec: str) -> str:
    """One file that works offline."""
    import vl_convert

    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed").replace(
        "</script", "<\\/script"
    )
    chart = spec.replace("<", "\\u003c")
    options = json.dumps({"actions": False, "renderer": "svg"})
    return (
        '<!doctype html>\n<meta charset="utf-8">\n<title>Chart</title>\n'
        # Nothing in the data can make the page fetch anything.
        '<meta http-equiv="Content-Security-Policy" content="img-src data: blob:">\n'
        '<div id="chart" style="display: block; max-width: 60rem"></div>\n'
        f"<script>{script}</script>\n"
        f'<script>vegaEmbed("#chart", {chart}, {options})</script>\n'
    )
