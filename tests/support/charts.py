"""Planning a chart, and running its cell."""

import ast

import pandas as pd
import vl_convert

from jupyter_agent.data.charts.exploring import explorable
from jupyter_agent.data.charts.plan import plan_chart
from jupyter_agent.data.charts.recipe import Recipe
from jupyter_agent.data.figures.painter import drawable

SALES = pd.DataFrame(
    {
        "date": pd.to_datetime(["2024-01-01", "2024-01-31", "2024-02-15", "2024-04-30"]),
        "region": ["N", "S", "N", "N"],
        "revenue": [10.0, 20.0, 30.0, 45.0],
        "units": [1, 2, 3, 4],
    }
)


def plan(frame, kind, **options):
    return plan_chart(Recipe(data="df", kind=kind, **options), {"df": frame}, "chart_data")


def run(code, **variables):
    """Run a cell as a notebook does, and return its last value."""
    *statements, last = ast.parse(code).body
    exec(compile(ast.Module(statements, []), "cell", "exec"), variables)
    return eval(compile(ast.Expression(last.value), "cell", "eval"), variables), variables


def drawn(frame, kind, **options):
    """The rows of the cell's table, and the chart as SVG."""
    planned, before = plan(frame, kind, **options), frame.copy()
    chart, variables = run(planned.code, df=frame)
    assert frame.equals(before)
    assert chart.to_dict() == planned.chart().to_dict()
    svg = vl_convert.vegalite_to_svg(drawable(explorable(chart.to_dict(), ["x"])[0]))
    assert "role-mark" in svg
    assert "undefined" not in svg
    assert "NaN" not in svg
    return [*variables["chart_data"].itertuples(index=False, name=None)], svg
