"""Which variables are the agent's own leftovers, so that they don't crowd out the user's."""

import ast
import re
from collections.abc import Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from ..base.metadata import Cell, marker_of
from ..code.source import find_all, names_in, parse_cell
from .databases import is_connection
from .describe import holds_tables
from .focus import Focus
from .values import is_a

#: Of the tables from earlier steps, so many of the latest are described anew, and the first.
LATEST_TABLES = 2

_OF_A_CHART = re.compile(r"(chart_(data|rows|span|gap|unchanged)|prepared|fetched)(_\d+)?")


class Scratch:
    """A variable is the agent's from the step that made it, until the user binds it again."""

    def __init__(self) -> None:
        #: Values are known by their ids, as a reference would keep a deleted frame alive.
        self._ids: dict[str, int] = {}
        self._made: set[str] = set()
        self._just_made: set[str] = set()
        #: Those that are of no use after their step.
        self._throwaway: set[str] = set()
        self._tools: set[int] = set()
        self._of_charts: set[str] = set()

    def begin_request(self, tools: Iterable[object], cells: Iterable[Cell]) -> None:
        """`tools` are functions. The `cells` tell of the charts that Run All has drawn."""
        self._tools = set(map(id, tools))
        charts = (marker_of(cell).get("chart") for cell in cells)
        tables = [str(chart.get("table")) for chart in charts if isinstance(chart, dict)]
        parts = ("data", "rows", "span", "gap", "unchanged")
        self._of_charts = {table.replace("data", part) for table in tables for part in parts}

    def note(self, variables: Mapping[str, Any], focus: Focus) -> None:
        """Call it at each request, and after each call."""
        before, self._ids = self._ids, {name: id(value) for name, value in variables.items()}
        bound = {name for name in variables if before.get(name) != self._ids[name]}
        kept = variables.keys() - bound
        own = {n for n in bound if n not in before or n in self._made} if focus.is_call else set()
        self._made = (self._made & kept) | own
        self._just_made = own
        in_passing = _bound_in_passing(focus.text) if own else set()
        self._throwaway = (self._throwaway & kept) | {
            name for name in own if _is_throwaway(name, variables[name], focus, in_passing)
        }

    def hidden(self, variables: Mapping[str, Any], focus: Focus, *, keeps_charts: bool) -> set[str]:
        """The variables not to tell of. A model that sees no values needs its charts' tables."""
        hidden = {
            n for n, value in variables.items() if id(value) in self._tools or _is_ours(value)
        }
        leftovers = (self._throwaway | self._of_charts) & variables.keys()
        # By their exact names, or each "I" would ask for `i`. Code uses short names over and over.
        asked = {name for name in re.findall(r"\w\w+", focus.text) if name in leftovers}
        if focus.is_call:
            asked = set(filter(_OF_A_CHART.fullmatch, asked))
        if keeps_charts:
            asked |= {name for name in leftovers if name.startswith("chart_data")}
        return hidden | (leftovers - asked)

    def only_named(self, variables: Mapping[str, Any]) -> set[str]:
        """What earlier steps made. If the model has forgotten those, their names are enough."""
        earlier = [name for name in variables if name in self._made and name not in self._just_made]
        tables = [name for name in earlier if holds_tables(variables[name])]
        # The first is usually the data as it was loaded.
        return set(earlier) - {*tables[:1], *tables[-LATEST_TABLES:]}


def _bound_in_passing(code: str) -> set[str]:
    tree = parse_cell(code)
    targets = [loop.target for loop in find_all(tree, ast.For)]
    targets += [item.optional_vars for item in find_all(tree, ast.withitem) if item.optional_vars]
    return {name for target in targets for name in names_in(target)}


def _is_throwaway(name: str, value: object, step: Focus, in_passing: set[str]) -> bool:
    if not step.names(name):  # A tool wrote the code.
        return bool(_OF_A_CHART.fullmatch(name)) or (
            name in ("alt", "zlib") and type(value) is ModuleType
        )
    is_figure = is_a(value, "matplotlib.artist", "Artist")
    return is_figure or (name in in_passing and not is_connection(value))


def _is_ours(value: object) -> bool:
    """Such as `add_tool`, once the user has imported it."""
    if type(value) is ModuleType:
        return vars(value).get("__name__") == "jupyter_agent"
    return type(value) is FunctionType and str(value.__module__).startswith("jupyter_agent.")
