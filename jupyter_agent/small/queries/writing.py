"""A query as one piece of plain pandas, which prints its answer and may end with a plot."""

from collections.abc import Mapping
from typing import Any

from ...charts.code import with_imports
from ...spelling import indented, text_code
from .cell import Cell
from .draft import UnfitError
from .query import SUMMARIES, Query
from .statistics import TESTS, drops_outliers, outlier_mask
from .summaries import SHOWN_GROUPS, heading, write_groups, write_whole
from .tables import Family


def code_of(query: Query, family: Family, variables: Mapping[str, Any]) -> str:
    cell, function, result = Cell(query, family, variables), query.measure.function, ""
    if function in SUMMARIES and drops_outliers(query.text):
        rule, mask = outlier_mask(cell, query.measure.columns[0])
        cell.keep(f"~{mask}")
        cell.say(f"Outliers left out ({rule}):", f"{mask}.sum()")
    if function in TESTS and query.keys and function != "difference":
        if query.chart == "scatter":
            TESTS[function](cell)
        _for_each_group(cell)
    elif function in TESTS:
        TESTS[function](cell)
    elif query.keys:
        result = write_groups(cell)
    else:
        write_whole(cell)
    cell.say_which_rows()
    if query.chart:
        cell.lines.append(_plot(cell, result))
    return with_imports(cell.imports + "\n".join(cell.lines), variables)


def _for_each_group(cell: Cell) -> None:
    (key, *more), rows, start = cell.query.keys, cell.rows, len(cell.lines)
    if more or key.facts.distinct > SHOWN_GROUPS:
        raise UnfitError
    value, cell.rows = cell.free("group"), cell.free("part")
    cell.say(key.name, value)
    TESTS[cell.query.measure.function](cell)
    loop = f"for {value}, {cell.rows} in {rows}.groupby({cell.label(key)}, observed=True):"
    cell.lines[start:] = [loop, *map(indented, cell.lines[start:])]
    cell.rows = rows


def _plot(cell: Cell, result: str) -> str:
    query, kind = cell.query, cell.query.chart
    columns, keys = [*map(cell.label, query.measure.columns)], [*map(cell.label, query.keys)]
    if kind == "scatter":
        if len(columns) != 2:
            raise UnfitError
        colour = f", c={keys[0]}" if keys else ""
        return f"{cell.rows}.plot.scatter(x={columns[0]}, y={columns[1]}{colour})"
    if kind in ("box", "hist") or not result:
        if not columns:
            raise UnfitError
        by = f", by={keys[0]}" if keys else ""
        return f"{cell.rows}.plot.{'box' if kind == 'box' else 'hist'}(column={columns[0]}{by})"
    if kind == "any":
        first = query.keys[0]
        kind = "line" if first.holds == "date" or first.name.lower() in ("year", "hour") else "bar"
    if query.ranking and query.ranking.size:
        result += f".head({query.ranking.size})"
    function = query.measure.function
    what = (
        "Percent"
        if function == "share"
        else heading(function, next(iter(query.measure.columns), None), query)
    )
    title = f"{what} by {' and '.join(key.name for key in query.keys)}"
    return f"{result}.plot.{kind}(title={text_code(title)})"
