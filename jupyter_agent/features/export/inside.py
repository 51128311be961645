"""The functions that `FreshKernel.ask` calls inside the verifying kernel.

This package is loaded there under another name, and our dependencies may be missing. So each
function imports what it needs, and the imports at the top need only the standard library.

Two libraries vary their output by themselves, which only that kernel can check: seaborn draws its
error bars from an unseeded bootstrap, and Polars returns groups in any order.
"""

import ast
import base64
import builtins
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import wraps
from types import ModuleType
from typing import Any

from ...base.patching import after_import, defer_slow_import, wrap

_ADDED_BY_IPYTHON = ("display", "get_ipython", "__IPYTHON__")

_shell: Any = None
_script: dict[str, Any] | None = None

MAX_ROWS = 100_000
#: How far a new bootstrap may move the end of an error bar, as a share of the bar's length.
ERROR_BAR_TOLERANCE = 0.2
#: Of 255. The first is for faint changes of colour, and the second also for a translucent band.
SEEN_CHANGE, SEEN_THROUGH_BAND = 48, 90
MAX_DRAWINGS = 150

_patches = ExitStack()
_figures: list[Any] = []
_frames: list[Any] = []
#: The resampled statistics of each unseeded bootstrap.
_bootstraps: list[Any] = []


def start() -> None:
    from IPython.core.getipython import get_ipython

    global _shell
    _shell = get_ipython()
    defer_slow_import()
    _record_varying_outputs()


def _variables() -> dict[str, Any]:
    hidden = _shell.user_ns_hidden
    names = _shell.user_ns if _script is None else _script
    return {name: value for name, value in names.items() if name not in hidden or name == "_"}


def secrets() -> list[str]:
    from ...base.secrets import secrets_in

    return sorted(secrets_in(_variables()))


def as_the_model_saw(variable: str, reference: str) -> str:
    """A variable's description, or the value of a reference to it in an answer."""
    from ...data.databases.catalogue import Wanted
    from ...data.describe import describe
    from ...data.focus import Focus
    from ...data.lookups import Lookups
    from ...safety.privacy.references import fill_in

    if variable not in (variables := _variables()):
        return ""
    if reference:
        return "\n".join(one.text for one in fill_in(f"{{{{{reference}}}}}", variables).filled)
    found = describe(variable, variables[variable], Lookups(), Wanted(Focus()))
    return "\n".join([found.head, *filter(None, map(found.line, found.parts))])


def run_part_of_script(code: str, path: str) -> None:
    """As `python PATH` would: in a module of its own, and with nothing that IPython adds."""
    global _script
    if _script is None:
        os.environ["MPLBACKEND"] = "agg"
        sys.modules["__main__"], sys.argv = ModuleType("__main__"), [path]
        _script = vars(sys.modules["__main__"])
        _script["__file__"] = path
    names = vars(builtins)
    ipythons = {name: names.pop(name) for name in _ADDED_BY_IPYTHON if name in names}
    try:
        # The sandbox leads a cell's paths into its mirror by rewriting the tree.
        exec(compile(_shell.transform_ast(ast.parse(code, path)), path, "exec"), _script)
    finally:
        names.update(ipythons)


def _record_varying_outputs() -> None:
    def noting_figures(original: Any) -> Any:
        def format_value(value: Any, *arguments: Any, **options: Any) -> Any:
            if type(value).__module__ == "matplotlib.figure":
                _figures.append(value)
            return original(value, *arguments, **options)

        return format_value

    def forget_last_cell(info: object) -> None:
        _figures.clear()
        _frames.clear()

    _shell.display_formatter.format = noting_figures(_shell.display_formatter.format)
    _shell.events.register("pre_run_cell", forget_last_cell)
    _patches.enter_context(after_import(["polars", "seaborn.algorithms"], _wrap_library))


def _wrap_library(name: str) -> None:
    if name == "polars":
        wrap(sys.modules[name], "DataFrame.__str__", _noting_frames, _patches)
    else:
        wrap(sys.modules[name], "bootstrap", _noting_bootstraps, _patches)


def _noting_frames(original: Any) -> Any:
    @wraps(original)
    def as_text(frame: Any) -> Any:
        _frames.append(frame)
        return original(frame)

    return as_text


def _noting_bootstraps(original: Any) -> Any:
    @wraps(original)
    def bootstrap(*arguments: Any, **options: Any) -> Any:
        resampled = original(*arguments, **options)
        if options.get("seed") is None:
            _bootstraps.append(resampled)
        return resampled

    return bootstrap


def polars_rows() -> list[str]:
    """All rows of the Polars frames that the last cell showed, as text and as HTML."""
    frames = [frame for frame in _frames if len(frame) <= MAX_ROWS]
    with sys.modules["polars"].Config(tbl_rows=-1):
        return [text for frame in frames for text in (str(frame), frame._repr_html_())]


def differs_only_in_error_bars(number: int, saved_png: str) -> bool:
    """The longest bar decides an axis's limits, so other limits are tried until one fits."""
    if not _bootstraps or number >= len(_figures):
        return False
    figure = _figures[number]
    saved = _pixels(saved_png)
    panels = [panel for panel in map(_Panel, figure.axes) if panel.bars or panel.has_band]
    if not panels:
        return False

    def draw() -> Any:
        formatter = _shell.display_formatter.formatters["image/png"]
        png = formatter(figure)
        return _pixels(png[0] if isinstance(png, tuple) else png)

    with ExitStack() as stack:
        for panel in panels:
            stack.callback(panel.set_limits, *panel.limits)
        threshold = SEEN_THROUGH_BAND if any(p.has_band for p in panels) else SEEN_CHANGE
        return _fits(panels, lambda: _differing_pixels(saved, draw, panels, threshold))


class _Panel:
    def __init__(self, axes: Any) -> None:
        import numpy as np

        self.axes = axes
        ends = np.concatenate(
            [np.ravel(one) for one in _bootstraps if np.ndim(one) == 1] or [np.zeros(1)]
        )
        # An error bar has no marker, and runs along one axis. Its caps are part of the same line.
        lines = (line for line in axes.lines if line.get_marker() in ("None", "", None))
        self.bars = [line for line in lines if _is_error_bar(line, ends.min(), ends.max())]
        self.has_band = any("Poly" in type(one).__name__ for one in axes.collections)
        self.is_upright = not self.bars or any(_runs_upright(bar) for bar in self.bars)
        self.limits = axes.get_ylim() if self.is_upright else axes.get_xlim()
        self.set_limits = axes.set_ylim if self.is_upright else axes.set_xlim
        box = axes.get_window_extent()
        length = box.height if self.is_upright else box.width
        self.pixel = (self.limits[1] - self.limits[0]) / length

    @property
    def reach(self) -> int:
        """How far the end of an error bar may move, in pixels."""
        import numpy as np

        along = [bar.get_xydata()[:, int(self.is_upright)] for bar in self.bars]
        longest = max((np.nanmax(one) - np.nanmin(one) for one in along), default=0)
        pixels = int(ERROR_BAR_TOLERANCE * longest / abs(self.pixel)) + 3
        return max(pixels, 25) if self.has_band else pixels


def _is_error_bar(line: Any, least: float, most: float) -> bool:
    points = line.get_xydata()
    if len(points) not in (2, 8) or line.get_transform() != line.axes.transData:
        return False
    middle = points if len(points) == 2 else points[3:5]
    along = middle[:, int(_runs_upright(line))]
    is_straight = middle[0, 0] == middle[1, 0] or middle[0, 1] == middle[1, 1]
    return bool(is_straight and least <= along.min() and along.max() <= most)


def _runs_upright(line: Any) -> bool:
    points = line.get_xydata()
    first, second = points if len(points) == 2 else points[3:5]
    return bool(first[0] == second[0])


def _fits(panels: list[_Panel], misfit: Callable[[], float]) -> bool:
    """Moves one limit at a time, by a step that is halved once it stops helping."""
    limits = {panel: list(panel.limits) for panel in panels}
    best, drawings = misfit(), 1
    for step in _steps(max(panel.reach for panel in panels)):
        for panel, end in ((panel, end) for panel in panels for end in (1, 0)):
            # Bars stand on zero, and that end stays where it is.
            for direction in (1, -1) if panel.limits[end] else ():
                while best and drawings < MAX_DRAWINGS:
                    tried = list(limits[panel])
                    tried[end] += direction * step * panel.pixel
                    if abs(tried[end] - panel.limits[end]) > panel.reach * abs(panel.pixel):
                        break
                    panel.set_limits(*tried)
                    drawings += 1
                    if (score := misfit()) >= best:
                        break
                    best, limits[panel] = score, tried
                panel.set_limits(*limits[panel])
    return not best


def _steps(reach: int) -> Iterator[float]:
    step = reach / 2
    while step > 0.1:
        yield from (step, step * 0.75)
        step /= 2


def _differing_pixels(
    saved: Any, draw: Callable[[], Any], panels: list[_Panel], threshold: int
) -> float:
    """The pixels that differ by more than a shift of one, away from the error bars."""
    import numpy as np

    fresh = draw()
    if fresh.shape != saved.shape:
        return float("inf")
    differs = _unlike(saved, fresh, threshold) | _unlike(fresh, saved, threshold)
    for panel in panels:
        if panel.bars:
            differs &= ~_around_bars(panel, fresh, draw)
    return float(np.count_nonzero(differs))


def _around_bars(panel: _Panel, fresh: Any, draw: Callable[[], Any]) -> Any:
    import numpy as np

    with ExitStack() as stack:
        for bar in panel.bars:
            stack.callback(bar.set_color, bar.get_color())
            bar.set_color("#ff00ff")
        on_bars = np.abs(draw() - fresh).max(axis=2) > 0
    along = _widened(on_bars, panel.reach, 0 if panel.is_upright else 1, np.maximum)
    return _widened(along, 1, 1 if panel.is_upright else 0, np.maximum)


def _unlike(picture: Any, other: Any, threshold: int) -> Any:
    """Where a pixel is outside the range of the other picture's pixels around it."""
    import numpy as np

    lightest = _widened(_widened(other, 1, 0, np.maximum), 1, 1, np.maximum)
    darkest = _widened(_widened(other, 1, 0, np.minimum), 1, 1, np.minimum)
    return ((picture - lightest >= threshold) | (darkest - picture >= threshold)).any(axis=2)


def _widened(array: Any, distance: int, axis: int, combine: Any) -> Any:
    import numpy as np

    for _ in range(distance):
        array = combine(array, combine(np.roll(array, 1, axis), np.roll(array, -1, axis)))
    return array


def _pixels(png: str | bytes) -> Any:
    import numpy as np
    from PIL import Image

    content = base64.b64decode(png) if isinstance(png, str) else png
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), dtype=np.int16)
