"""How charts, figures and the agent's tables are displayed.

Each output has a picture or plain HTML, which is what a file shows. Where our extension
asked for the cell to be run, the output also names a widget, which takes its place while it lives.
"""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from ...base.metadata import KEY, Cell, marker_of, source_hash
from ...notebook.protocol import HOST_KEY, WIDGET_MIME
from . import internals
from .internals import Json, Shell

if TYPE_CHECKING:
    from ...data.charts.plan import Plan

#: Older widgets give way to their pictures, and let go of their data.
MAX_WIDGETS = 60
OUTGROWN = (
    "This cell's code may no longer suit the data, so the chart has no controls or insights. "
    "Ask for the chart again to have them."
)
OUTGROWN_NOTE = (
    "Warning: the data has changed, and this chart may no longer suit it. Ask for it again."
)
_FRAMES = [
    ("pandas", "DataFrame"),
    ("pandas.core.frame", "DataFrame"),
    ("polars.lazyframe.frame", "LazyFrame"),
    ("dask.dataframe.dask_expr._collection", "DataFrame"),
    ("pyspark.sql.dataframe", "DataFrame"),
]

#: Data, or data and metadata; None leaves it all to the other formatters.
Bundle = tuple[Json, Json] | Json | None


class Displays:
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._in_step = False
        self._step_chart: Plan | None = None
        self._step_cell: Cell | None = None
        #: Each live widget, with the cell and the request that made it.
        self._widgets: list[tuple[Any, str, str]] = []
        # By name, so that none of these libraries is imported.
        register = shell.display_formatter.mimebundle_formatter.for_type_by_name
        for version in ("v5", "v6"):
            register(f"altair.vegalite.{version}.api", "TopLevelMixin", self._altair)
        for module, name in _FRAMES:
            register(module, name, self._frame)
        register("matplotlib.figure", "Figure", self._matplotlib)

    def in_step(self) -> AbstractContextManager[None]:
        return internals.patched(self, _in_step=True)

    def drawing(self, plan: "Plan") -> AbstractContextManager[None]:
        """The chart that is displayed meanwhile gets this plan's controls and insights."""
        return internals.patched(self, _step_chart=plan)

    def redrawing(self, cell: Cell) -> AbstractContextManager[None]:
        """A prompt runs this cell again meanwhile, so the kernel's request is not the cell's."""
        return internals.patched(self, _step_cell=cell)

    def _altair(self, chart: Any) -> Bundle:
        import altair as alt

        from ...data.figures.painter import PaintError, painter
        from ...data.figures.vega import describe_spec, stored_spec

        if (alt.renderers.active, alt.data_transformers.active) != ("default", "default"):
            return _own_bundle(chart)
        painter.start()
        spec = chart.to_dict()
        plan = self._step_chart or self._stored_chart()
        is_outgrown = plan is None and bool(self._stored())
        if not self._step_chart:
            _add_notes(spec, [OUTGROWN_NOTE] if is_outgrown else plan.table.remarks if plan else [])
        try:
            picture = painter.draw(spec)
        except PaintError:  # Such as data at an address that only the browser can reach.
            if self._step_chart:
                raise
            return _own_bundle(chart)
        insights = [insight.text for insight in plan.insights] if plan else []
        description = describe_spec(spec)
        text, html = " ".join([description, *insights]), picture.html(description, insights)
        data: Json = {"text/html": html, "image/png": picture.png, "text/plain": text}
        if self._has_widgets():
            from ..widgets.chart import ChartWidget

            remark = OUTGROWN if is_outgrown else ""
            data |= self._hold(ChartWidget(spec, plan, self._shell.user_ns, remark))
        size = {"width": picture.width, "height": picture.height}
        stored = stored_spec(spec)
        return data, {"alt": text, "image/png": size, **({KEY: stored} if stored else {})}

    def _frame(self, frame: Any) -> Bundle:
        if hasattr(type(frame), "_repr_mimebundle_") or not (
            self._is_step() and self._has_widgets()
        ):
            return _own_bundle(frame)
        if type(frame).__module__.startswith(("polars.", "dask.", "pyspark.")):
            from ..widgets.lazy_table import LazyTableWidget

            return self._hold(LazyTableWidget(frame))
        from ..widgets.table import TableWidget

        return None if frame.empty else self._hold(TableWidget(frame))

    def _matplotlib(self, figure: Any) -> Bundle:
        if not self._is_step():
            return _own_bundle(figure)
        from ...data.figures.mpl import describe_matplotlib, is_dark_on_light

        try:
            # JupyterLab turns this into a class, by which a dark theme inverts the picture.
            background = {"needs_background": "light"} if is_dark_on_light(figure) else {}
            return {}, {"alt": describe_matplotlib(figure), **background}
        except Exception:  # A figure can hold anything, and is worth showing without words.
            return None

    def _stored_chart(self) -> "Plan | None":
        """The plan of a chart's cell that is run again, unless its code has been edited."""
        from ...data.charts.plan import plan_of_cell

        stored = self._stored()
        plan = plan_of_cell(stored, self._shell.user_ns) if stored else None
        return plan and replace(plan, code=self._source().strip())

    def _stored(self) -> Json | None:
        marker = marker_of(self._step_cell) if self._step_cell else self._marker()
        stored, source = marker.get("chart"), self._source()
        is_unedited = isinstance(stored, dict) and stored.get("hash") == source_hash(source)
        return stored if is_unedited else None

    def _source(self) -> str:
        cell = self._step_cell
        return str(cell["source"] if cell else self._request("content").get("code", ""))

    def _is_step(self) -> bool:
        """During a run, or when its cell is run again."""
        return self._in_step or self._marker().get("role") == "step"

    def _request(self, part: str) -> Json:
        return internals.current_request(self._shell).get(part) or {}

    def _marker(self) -> Json:
        marker = self._request("metadata").get(KEY)
        return marker if isinstance(marker, dict) else {}

    def _has_widgets(self) -> bool:
        return bool(self._request("metadata").get(HOST_KEY, {}).get("name") == "extension")

    def _hold(self, widget: Any) -> Json:
        cell, request = (
            self._request("metadata").get("cellId", ""),
            self._request("header")["msg_id"],
        )
        for age, held in enumerate(reversed([*self._widgets]), 1):
            # A prompt's widgets are in its steps' cells, which may outlast its next run.
            was_cleared = held[1] == cell and held[2] != request and not self._in_step
            if was_cleared or age >= MAX_WIDGETS:
                held[0].close()
                self._widgets.remove(held)
        self._widgets.append((widget, cell, request))
        return {WIDGET_MIME: {"model_id": widget.model_id}}


def _add_notes(spec: Json, notes: list[str]) -> None:
    """Put what the cell couldn't foresee under the title, where a saved picture has it too."""
    if isinstance(title := spec.get("title"), dict):
        subtitle = title.get("subtitle") or []
        lines = [subtitle] if isinstance(subtitle, str) else subtitle
        if new := [note for note in notes if note not in lines]:
            title["subtitle"] = [*lines, *new]


def _own_bundle(value: Any) -> Bundle:
    """What IPython would have used without us."""
    method = getattr(type(value), "_repr_mimebundle_", None)
    return method(value, include=None, exclude=None) if method else None


@cache
def displays_of(shell: Shell) -> Displays:
    return Displays(shell)
