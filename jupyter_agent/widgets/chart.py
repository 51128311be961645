"""The chart widget. Its controls draw another recipe; only Keep changes the cell."""

import json
import weakref
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from traitlets import Unicode

from ..charts.exploring import explorable
from ..charts.plan import Plan, plan_chart
from ..charts.recipe import AGGREGATIONS, KINDS, PERIODS, ChartError, Recipe
from ..charts.selection import selection_code
from ..figures.vega import Spec, describe_spec
from .answering import AnsweringWidget, Json

MAX_OFFERED_COLUMNS = 500


class ChartWidget(AnsweringWidget):
    """Without a `plan`, it is someone's own Altair chart, and has no controls."""

    _view_name = Unicode("ChartView").tag(sync=True)

    def __init__(self, spec: Spec, plan: Plan | None, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        # Not the plan itself, which would keep the user's whole frame alive.
        self._data, self._table = (plan.recipe.data, plan.table.name) if plan else ("", "")
        self._drawn_from = weakref.ref(variables[self._data]) if plan else lambda: None
        super().__init__(_content(spec, plan))

    def answer(self, request: Json) -> Json:
        if request["action"] == "html":
            return {"html": _page(request["spec"])}
        if self._variables.get(self._data, ()) is not self._drawn_from():
            raise ChartError(
                f"{self._data} has been replaced since this chart was drawn. "
                "Run the cell that makes it, and then this one."
            )
        recipe = replace(Recipe.from_json(request["recipe"]), data=self._data)
        plan = plan_chart(recipe, self._variables, self._table)
        if request["action"] == "select":
            return {"code": selection_code(plan, request["selected"], self._variables)}
        return _content(plan.chart().to_dict(), plan)


def _content(spec: Spec, plan: Plan | None) -> Json:
    explored, hints = explorable(spec, _brushed(plan) if plan else ())
    # As text, because ipywidgets would walk through every row in search of bytes.
    content: Json = {"spec": json.dumps(explored), "hints": hints, "alt": describe_spec(spec)}
    if plan is None:
        return content
    roles = plan.roles
    has_dates = any(key.holds == "date" for key in roles.keys)
    columns = [*dict.fromkeys(plan.columns)][:MAX_OFFERED_COLUMNS]
    choices = {"kind": KINDS, **dict.fromkeys(["x", "y", "color", "facet"], columns)}
    choices |= {"agg": AGGREGATIONS} if roles.kind not in ("scatter", "box", "histogram") else {}
    choices |= {"period": PERIODS} if has_dates and roles.kind != "scatter" else {}
    return content | {
        "insights": [insight.text for insight in plan.insights],
        "plan": {
            "recipe": asdict(plan.recipe),
            "choices": {name: [*values] for name, values in choices.items()},
            "decided": {
                "agg": roles.agg,
                "period": next((k.period for k in roles.keys if k.period), ""),
            },
            "code": plan.code,
            "stored": plan.stored(),
            "dates": [key.name for key in roles.keys if key.holds == "date" and not key.discrete],
            "facet": roles.facet.name if roles.facet else "",
        },
    }


def _brushed(plan: Plan) -> list[str]:
    if plan.roles.kind in ("scatter", "heatmap"):
        return ["x", "y"]
    return (
        [] if plan.roles.kind == "pie" or not plan.roles.x else ["y" if plan.is_sideways else "x"]
    )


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
        f'<div id="chart"></div>\n<script>{script}</script>\n'
        f'<script>vegaEmbed("#chart", {chart}, {options})</script>\n'
    )
