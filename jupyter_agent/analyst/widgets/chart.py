"""The chart widget. Its controls draw another recipe; only Keep changes the cell."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from traitlets import Unicode

from ...data.charts.coarsening import MAX_COLORS
from ...data.charts.exploring import explorable
from ...data.charts.fields import Field
from ...data.charts.plan import Plan, plan_chart
from ...data.charts.recipe import AGGREGATIONS, KINDS, OTHER, PERIODS, ChartError, Recipe
from ...data.charts.roles import assign_roles
from ...data.charts.selection import selection_code, selection_size
from ...data.charts.source import find_source
from ...data.figures.vega import Spec, describe_spec, units
from .base import AnsweringWidget, Json

MAX_OFFERED_COLUMNS = 500
TOPS = (3, 5, 7, 10, 20, 50)


def controls_of(plan: Plan) -> dict[str, Any]:
    """`IPlan` in the extension's `controls.ts`."""
    roles, choices = plan.roles, _choices(plan)
    cut = [key for key in roles.keys if key.top]
    selectable = roles.fields if roles.kind == "scatter" else roles.keys
    return {
        "recipe": asdict(plan.recipe),
        "choices": {name: [*values] for name, values in choices.items()},
        "decided": {
            "agg": roles.agg,
            "period": next((key.period for key in roles.keys if key.period), ""),
            "top": str(roles.main.top or "") if roles.main else "",
            "other": "show" if any(key.other for key in cut) else "hide",
        },
        "code": plan.code,
        "stored": plan.stored(),
        "fields": [_selectable(plan, key) for key in selectable],
        "facet": roles.facet.name if roles.facet else "",
    }


def applicable(recipe: Recipe, variables: Mapping[str, Any]) -> Recipe:
    """Without what an earlier choice of fields or kind has left behind."""
    if recipe.kind == "pie":
        recipe = replace(recipe, other="")
    if recipe.period:
        source, filled = find_source(recipe.checked(), variables)
        if not any(key.holds == "date" for key in assign_roles(filled, source).keys):
            return replace(recipe, period="")
    return recipe


def _choices(plan: Plan) -> dict[str, Sequence[str]]:
    roles = plan.roles
    columns = [*dict.fromkeys(plan.columns)][:MAX_OFFERED_COLUMNS]
    choices = {"kind": KINDS, **dict.fromkeys(["x", "y", "color", "facet"], columns)}
    if plan.recipe.kind not in ("scatter", "box", "histogram"):
        choices["agg"] = AGGREGATIONS
    if roles.kind != "scatter" and any(key.holds == "date" for key in roles.keys):
        choices["period"] = PERIODS
    main = roles.main
    if main and (main.top or main.holds == "category"):
        count = plan.table.whole[main.name].nunique()
        limit = min(count, MAX_COLORS) if main is roles.color else count
        if tops := [str(top) for top in TOPS if top < limit]:
            choices["top"] = tops
    if roles.kind != "pie" and any(key.top for key in roles.keys):
        choices["other"] = OTHER
    return choices


def _selectable(plan: Plan, key: Field) -> dict[str, Any]:
    drawn, field = plan.table.frame[key.name], {"name": key.name, "title": key.title}
    if key.discrete:
        return field | {"values": drawn.drop_duplicates().tolist()}
    if key.holds == "date":
        return field | {
            "isDate": True,
            "range": [f"{end:%Y-%m-%d %H:%M:%S}" for end in drawn.agg(["min", "max"])],
        }
    return field | {"range": [float(drawn.min()), float(drawn.max()) + key.bin_width]}


class ChartWidget(AnsweringWidget):
    """Without a `plan`, it is someone's own Altair chart, and has no controls."""

    _view_name = Unicode("ChartView").tag(sync=True)

    def __init__(
        self, spec: Spec, plan: Plan | None, variables: Mapping[str, Any], remark: str = ""
    ) -> None:
        self._variables = variables
        self._table = plan.table.name if plan else ""
        #: The cell keeps these for newer data, where planning anew might choose others.
        self._choices = {plan.recipe: plan.choices} if plan else {}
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
            plan = self._plan(applicable(recipe, self._variables))
            return self._content(plan.chart().to_dict(), plan)
        plan = self._unchanged(recipe)
        if action == "count":
            return {"size": selection_size(plan, request["selected"], self._variables)}
        if action == "select":
            return {"code": selection_code(plan, request["selected"], self._variables)}
        return {}  # Keep asks only whether the data is still what was drawn.

    def _plan(self, recipe: Recipe) -> Plan:
        return plan_chart(recipe, self._variables, self._table, self._choices.get(recipe))

    def _unchanged(self, recipe: Recipe) -> Plan:
        """The plan of a chart that was drawn, if the data still gives that very chart."""
        try:
            plan = self._plan(recipe)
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
