"""What the side panel shows of the kernel.

It is read on the control thread, perhaps while a cell runs, so it looks at shapes and types only.
"""

import sys
from contextlib import suppress
from typing import Any

from ...agent.options import MODES
from ...analyst.kernel.internals import Json, Shell
from ...base.errors import AgentError
from ...base.settings import load_settings
from ...data.surroundings import data_files
from ...models.choose import choose_model
from ...models.outside.agents import installed_agents
from ...safety.undo.bindings import users_names

MAX_LISTED = 200
MAX_COLUMNS_READ = 100
SAMPLED_ROWS = 200

_IN_MEMORY = {
    "pandas": ("DataFrame", "Series"),
    "geopandas": ("GeoDataFrame",),
    "polars": ("DataFrame", "Series"),
    "pyarrow": ("Table",),
    "numpy": ("ndarray",),
    "xarray": ("DataArray",),
}
# Their size would take a query.
_ELSEWHERE = {
    **dict.fromkeys(("duckdb", "_duckdb"), ("DuckDBPyConnection", "DuckDBPyRelation")),
    **dict.fromkeys(("dask", "pyspark"), ("DataFrame",)),
    "polars": ("LazyFrame",),
    "sqlalchemy": ("Engine", "Connection"),
    "sqlite3": ("Connection",),
    "xarray": ("Dataset",),
}


def overview(shell: Shell) -> Json:
    variables = users_names(shell.user_ns, shell.user_ns_hidden)
    names = [n for n, v in variables.items() if n[0] != "_" and type(v) is not type(sys)]
    data = [found for name in names if (found := _data(name, variables[name]))]
    model, is_set_up = "", True
    agents: list[str] = []
    with suppress(AgentError):  # The first request reports it.
        settings = load_settings()
        agents = installed_agents(settings)
        model = choose_model(settings).name
        is_set_up = bool(settings.model) or not model.startswith("embedded")
    return {
        "data": data[:MAX_LISTED],
        "names": names[: MAX_LISTED * 10],
        "files": list(data_files())[:MAX_LISTED],
        "model": model,
        "is_set_up": is_set_up,
        "agents": agents,
        "modes": MODES,
    }


def _data(name: str, value: Any) -> Json | None:
    kind = type(value)
    library = str(kind.__module__).partition(".")[0]
    found: Json = {"name": name, "kind": kind.__name__, "shape": []}
    found |= {"numbers": [], "groups": [], "dates": []}
    if library in _IN_MEMORY and kind.__name__ in _IN_MEMORY[library]:
        with suppress(Exception):  # A running cell may be changing it.
            found["shape"] = list(value.shape)
            if kind.__name__.endswith(("DataFrame", "Table")):
                found |= _columns(value)
        return found
    return found if kind.__name__ in _ELSEWHERE.get(library, ()) else None


def _columns(table: Any) -> dict[str, list[str]]:
    """The columns that suit a starter question."""
    import narwhals as nw

    frame = nw.from_native(table, eager_only=True)
    sample = frame[:: max(len(frame) // SAMPLED_ROWS, 1), :MAX_COLUMNS_READ]
    categories = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)
    roles: dict[str, list[str]] = {"numbers": [], "groups": [], "dates": []}
    for label, dtype in sorted(sample.schema.items(), key=lambda item: not item[1].is_float()):
        if dtype.is_temporal():
            roles["dates"].append(str(label))
        elif dtype.is_numeric() and not str(label).lower().endswith(("id", "year")):
            roles["numbers"].append(str(label))
        elif dtype in categories and 1 < sample[label].n_unique() <= 12:
            roles["groups"].append(str(label))
    return roles
