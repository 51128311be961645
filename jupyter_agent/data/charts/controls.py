"""What the widget offers for changing a chart, and for selecting in it without a mouse."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from .coarsening import MAX_COLORS
from .fields import Field
from .plan import Plan
from .recipe import AGGREGATIONS, KINDS, OTHER, PERIODS, Recipe
from .roles import assign_roles
from .source import find_source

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
