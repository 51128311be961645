"""The frame that a chart is drawn from, in long form, and finding its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

import pandas as pd

from ...code.writing import call, literal
from .recipe import ChartError, Recipe

LISTED_COLUMNS = 30


@dataclass(frozen=True)
class Source:
    #: An expression that gives `frame`.
    code: str
    frame: pd.DataFrame
    #: The columns from before several were melted into one, if they were.
    wide_names: list[str] = field(default_factory=list)
    #: Those of them that were melted.
    melted: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name_of(label) for label in self.frame.columns]

    def then(self, step: str) -> "Source":
        return Source(self.code + step, eval(f"frame{step}", {"frame": self.frame}))

    def position(self, name: str) -> int:
        names = self.names
        for spelling in (str, _loosely):
            found = [i for i, known in enumerate(names) if spelling(known) == spelling(name)]
            if len(found) == 1:
                return found[0]
            if found:
                raise ChartError(
                    f"{len(found)} columns are named {name!r}. Rename them, or pass an "
                    "expression that has only one."
                )
        loose = {_loosely(known): known for known in names}
        near = get_close_matches(_loosely(name), loose, cutoff=0.6)
        near += [key for key in loose if _loosely(name) in key and key not in near]
        hint = f"The nearest: {_listed([loose[key] for key in near[:3]])}." if near else ""
        raise ChartError(f"There is no column {name!r}. {hint or f'There are: {_listed(names)}.'}")

    def column_code(self, position: int) -> str:
        label = self.frame.columns[position]
        if type(label) is str and self.names.count(label) == 1:
            return f"{self.code}[{literal(label)}]"
        return f"{self.code}.iloc[:, {position}]"


def name_of(label: object) -> str:
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def is_number(column: "pd.Series[Any]") -> bool:
    return column.dtype.kind in "iuf"


def find_source(recipe: Recipe, variables: Mapping[str, Any]) -> tuple[Source, Recipe]:
    """The frame, and the recipe with the fields that its shape implies."""
    value = variables.get(recipe.data) if recipe.data.isidentifier() else None
    if not isinstance(value, pd.DataFrame | pd.Series):
        what = f"is a {type(value).__name__}" if recipe.data in variables else "doesn't exist"
        raise ChartError(f"{recipe.data} {what}. A chart needs a DataFrame or a Series.")
    if value.empty:
        raise ChartError(f"{recipe.data} is empty, so there is nothing to draw. Check its filters.")
    if isinstance(value, pd.Series):
        step = ".to_frame()" if value.name is not None else '.to_frame("value")'
        source = Source(recipe.data + step, eval(f"series{step}", {"series": value}))
    else:
        source = Source(recipe.data, value)
    source = _without_margins(source)
    if source.frame.columns.nlevels > 1:
        source = source.then(call(".set_axis", literal(source.names), axis="1"))
    values = source.names
    all_numbers = all(dtype.kind in "iuf" for dtype in source.frame.dtypes)
    # With no fields, such a frame is a set of series, unless its first column is their key.
    has_key = recipe.kind not in ("box", "histogram") and source.frame.dtypes.iloc[0].kind in "iu"
    is_series = all_numbers and not (recipe.x or recipe.y or recipe.kind == "scatter")
    runs_along = (
        not recipe.x and recipe.kind in ("line", "area") and bool(recipe.y) and len(values) > 2
    )
    needs_x = (
        is_series and (len(values) == 1 or not has_key) and recipe.kind not in ("box", "histogram")
    )
    source = _with_index(source, wanted=needs_x or runs_along or recipe.x == "index" not in values)
    keys = source.names[: len(source.names) - len(values)]
    several = [] if recipe.y in source.names else [n.strip() for n in recipe.y.split(",")]
    if len(several) > 1:
        return _long(source, recipe, several, keys)
    is_matrix = all_numbers and keys and not recipe.y and recipe.x in ("", *keys)
    if len(values) > 1 and recipe.kind != "scatter" and (is_matrix or (is_series and not has_key)):
        keys = [] if recipe.kind in ("box", "histogram") and not recipe.x else keys
        series = name_of(value.columns.name or "series")
        return _long(source, recipe, values, keys, series, _what_it_holds(value))
    return source, _with_defaults(source, recipe, keys)


def _without_margins(source: Source) -> Source:
    """A crosstab's totals are no category."""
    frame = source.frame
    has_margins = min(frame.shape) > 1 and str(frame.index[-1]) == str(frame.columns[-1]) == "All"
    return source.then(".iloc[:-1, :-1]") if has_margins else source


def _what_it_holds(matrix: pd.DataFrame) -> str:
    is_square = matrix.index.equals(matrix.columns)
    return "correlation" if is_square and (matrix.to_numpy().diagonal() == 1).all() else "value"


def _with_index(source: Source, *, wanted: bool) -> Source:
    """An index that means something becomes columns."""
    index = source.frame.index
    if index.names == [None] and index.dtype.kind in "iu" and not wanted:
        return source
    labels, taken = [], set(source.names)
    for level in index.names:
        label = "index" if level is None else name_of(level)
        while label in taken:
            label += " index"
        taken.add(label)
        labels.append(label)
    renamed = literal(labels) if labels != list(index.names) else None
    rename = call(".rename_axis", index=renamed) if renamed else ""
    return source.then(f"{rename}.reset_index()")


def _long(
    source: Source,
    recipe: Recipe,
    columns: list[str],
    keys: list[str],
    series: str = "series",
    value: str = "value",
) -> tuple[Source, Recipe]:
    """Several columns of values become one, and another that says which was which."""
    if recipe.color and recipe.color != series:
        raise ChartError("Several y columns are told apart by colour, so leave color out.")
    x = recipe.x or (keys[0] if keys else "")
    facet = recipe.facet or next((key for key in keys if key != x), "")
    names = source.names
    kept = [names[source.position(name)] for name in dict.fromkeys([x, facet]) if name]
    melted = [names[source.position(name)] for name in columns]
    if names != list(source.frame.columns):
        source = source.then(call(".set_axis", literal(names), axis="1"))
    while value in names:
        value += "_"
    while series in names:
        series += "_"
    every_other = len(kept) + len(melted) == len(names)
    arguments = [literal(kept)] if every_other else [literal(kept), literal(melted)]
    value_name = literal(value) if value != "value" else None
    step = call(".melt", *arguments, var_name=literal(series), value_name=value_name)
    if recipe.kind == "heatmap":
        roles = {"x": series, "y": x, "color": value}
    elif recipe.kind == "histogram":
        roles = {"x": value, "y": "", "color": series}
    else:
        roles = {"x": x or series, "y": value, "color": series if x else ""}
    melted_source = replace(source.then(step), wide_names=names, melted=melted)
    return melted_source, replace(recipe, facet=facet, **roles)  # type: ignore[arg-type]


def _with_defaults(source: Source, recipe: Recipe, index: list[str]) -> Recipe:
    """A result of few columns needs no fields: its keys come first, and its value last."""
    names = source.names
    if recipe.kind == "pie" and not recipe.x:
        recipe = replace(recipe, x=recipe.color, color="")
    if recipe.kind == "histogram" and (recipe.x or recipe.y or len(names) <= 2):
        return replace(recipe, x=recipe.x or recipe.y or names[-1])
    if recipe.x or (recipe.kind == "box" and recipe.y):
        if len(names) != 2 or recipe.y or recipe.kind == "heatmap":
            return recipe
        key = source.position(recipe.x)
        is_result = is_number(source.frame.iloc[:, 1 - key]) and source.frame.iloc[:, key].is_unique
        return replace(recipe, y=names[1 - key]) if is_result else recipe
    y = (
        names[source.position(recipe.y)]
        if recipe.y
        else names[-1] * is_number(source.frame.iloc[:, -1])
    )
    others = [i for i, name in enumerate(names) if name not in (y, recipe.color, recipe.facet)]
    # Past the first, a column of numbers is another measure, and no key.
    keys = index or [
        names[i] for i in others if i == others[0] or not is_number(source.frame.iloc[:, i])
    ]
    keys = [key for key in keys if key not in (y, recipe.color, recipe.facet)]
    if recipe.kind == "scatter" and others[len(index) :]:
        keys = [names[others[len(index)]]]
    if (len(others) > 3 and not index) or not (keys or recipe.kind == "box"):
        raise ChartError(f"Name a column as x. There are: {_listed(names)}.")
    if recipe.kind == "heatmap" and len(keys) > 1:
        return replace(recipe, x=keys[1], y=keys[0], color=y)
    free = [role for role in ("x", "color", "facet") if not getattr(recipe, role)]
    return replace(recipe, y=y, **dict(zip(free, keys, strict=False)))  # type: ignore[arg-type]


def _loosely(name: str) -> str:
    return "".join(name.casefold().replace("_", " ").split())


def _listed(names: list[str]) -> str:
    shown = ", ".join(repr(name[:80]) for name in names[:LISTED_COLUMNS])
    return f"{shown}, ..." if len(names) > LISTED_COLUMNS else shown
