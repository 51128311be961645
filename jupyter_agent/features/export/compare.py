"""Comparing a cell's saved outputs with those of a fresh run.

Standard error is left out: it carries warnings, logs and progress bars. So are widgets.
"""

import base64
import difflib
import html
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ...agent.cell_edits import append_outputs
from ...base.metadata import Output
from ...data.figures.vega import Spec
from .noise import first_difference, same_line, without_noise
from .outputs import Image, image_in, is_widget, picture_of, plotly_in, spec_in, text_in

MAX_DIFF_LINES = 14
MAX_DIFF_WIDTH = 160
#: Of 255. Smaller changes come from reducing a picture's colours.
_SEEN_CHANGE = 48
_NOT_TEXT = re.compile(r"(?is)<(script|style)\b.*?</\1>|<[^>]*>")
_SVG_NOISE = re.compile(r'(?s)<metadata>.*?</metadata>|\bid="[^"]*"|#[\w-]{8,}|<!--.*?-->')

Lines = Callable[[str], list[str]]


def difference(
    saved: list[Output], fresh: list[Output], source: str, *, timed: bool, mirror: str
) -> str:
    """Empty if they are the same. `mirror` is what the sandbox puts before a path."""

    def lines(text: str) -> list[str]:
        return without_noise(text.replace(mirror, ""), source, timed=timed)

    # Separately, because a stream's place among the other outputs depends on timing.
    saved_text, saved_rich = _printed_and_rich(saved)
    fresh_text, fresh_rich = _printed_and_rich(fresh)
    found = [_diff(lines(saved_text), lines(fresh_text))]
    if len(saved_rich) == len(fresh_rich):
        found += (_rich(old, new, lines) for old, new in zip(saved_rich, fresh_rich, strict=True))
    else:
        old = [line for output in saved_rich for line in lines(_summary(output))]
        new = [line for output in fresh_rich for line in lines(_summary(output))]
        counts = f"It showed {len(saved_rich)} outputs, and now shows {len(fresh_rich)}."
        found.append(_diff(old, new) or counts)
    return "\n".join(filter(None, found))


def script_difference(
    saved: list[Output], fresh: list[Output], source: str, *, timed: bool, mirror: str
) -> str:
    """A script prints its values in another layout, so their words and numbers are compared."""

    def lines(text: str) -> list[str]:
        return without_noise(text.replace(mirror, ""), source, timed=timed)

    printed, rich = _printed_and_rich(saved)
    values = [text_in(one) for one in rich if _summary(one) != "<a figure>"]
    # IPython and Python have their own names for an object that has no text.
    wanted = lines("\n".join([printed, *(text for text in values if not text.startswith("<"))]))
    now = lines(_printed_and_rich(fresh)[0])
    missing = _tokens(wanted) - _tokens(now)
    return _diff(wanted, now) if missing or not rich else ""


def _tokens(lines: list[str]) -> Counter[str]:
    tokens = re.findall(r"-?\d+\.\d+(?:e[-+]?\d+)?|-?\w+", " ".join(lines))
    return Counter(f"{float(token):.10g}" if "." in token else token for token in tokens)


def _printed_and_rich(outputs: list[Output]) -> tuple[str, list[Output]]:
    printed: list[Output] = []
    append_outputs(printed, (output for output in outputs if output.get("name") == "stdout"))
    rich = [
        output for output in outputs if output["output_type"] != "stream" and _is_visible(output)
    ]
    return "".join(map(text_in, printed)), rich


def _is_visible(output: Output) -> bool:
    """Libraries send scripts to set themselves up, which a reader never sees."""
    data = output.get("data")
    if data is None or image_in(data) or spec_in(output) or plotly_in(output):
        return not is_widget(output)
    if is_widget(output) or "application/javascript" in data:
        return False
    markup = data.get("text/html")
    return bool(data) if markup is None else bool(_words(markup).strip() or "<i" in markup)


def _summary(output: Output) -> str:
    data = output.get("data", {})
    is_figure = image_in(data) or spec_in(output) or plotly_in(output)
    return "<a figure>" if is_figure else text_in(output) or _words(data.get("text/html", ""))


def _rich(saved: Output, fresh: Output, lines: Lines) -> str:
    old, new = saved.get("data", {}), fresh.get("data", {})
    old_image = image_in(old)
    if new_spec := spec_in(fresh):
        if old_spec := spec_in(saved):
            return _chart(_comparable(old_spec), _comparable(new_spec))
        # Only our picture of it was saved, so the fresh one is drawn in the same way.
        if old_image and (drawn := picture_of(new_spec)):
            return _pictures(old_image, drawn)
    if (old_figure := plotly_in(saved)) and (new_figure := plotly_in(fresh)):
        return _chart(_plotly(old_figure), _plotly(new_figure))
    if old_image and (new_image := image_in({old_image.mime: new.get(old_image.mime)})):
        return _pictures(old_image, new_image)
    if "<a figure>" in (_summary(saved), _summary(fresh)):
        return (
            _diff(lines(_summary(saved)), lines(_summary(fresh)))
            or "The figure is of another kind."
        )
    diffs = (_diff(lines(one), lines(other)) for one, other in _texts(saved, fresh))
    return next(filter(None, diffs), "")


def _texts(saved: Output, fresh: Output) -> Iterator[tuple[str, str]]:
    """A frame's text leaves out columns that its HTML has, so every form is compared."""
    yield text_in(saved), text_in(fresh)
    old, new = saved.get("data", {}), fresh.get("data", {})
    for mime in sorted(old.keys() & new.keys()):
        if mime == "text/html":
            yield _words(old[mime]), _words(new[mime])
        elif mime in ("text/markdown", "text/latex") and "text/html" not in old:
            yield old[mime], new[mime]
        elif mime == "application/json":
            yield json.dumps(old[mime], indent=0), json.dumps(new[mime], indent=0)


def _words(markup: str) -> str:
    rows = re.sub(r"(?i)</(tr|p|li|div|h\d)>", "\n", " ".join(markup.split()))
    return html.unescape(_NOT_TEXT.sub(" ", rows))


def _diff(saved: list[str], fresh: list[str]) -> str:
    # A line that differs by noise alone is not shown as a change.
    fresh = [
        saved[at] if at < len(saved) and same_line(saved[at], line) else line
        for at, line in enumerate(fresh)
    ]
    if saved == fresh:
        return ""
    start = next((at for at, line in enumerate(saved) if fresh[at : at + 1] != [line]), len(saved))
    near = slice(max(start - 1, 0), start + 500)  # Comparing is quadratic.
    changes = list(difflib.unified_diff(saved[near], fresh[near], lineterm="", n=1))[3:]
    shown = [line[:MAX_DIFF_WIDTH] for line in changes[:MAX_DIFF_LINES]]
    if len(changes) > len(shown):
        shown.append("…")
    return "\n".join(["--- saved", "+++ now", *shown])


def _chart(saved: Any, fresh: Any) -> str:
    found = first_difference(saved, fresh)
    return f"The chart changed: {found}." if found else ""


def _comparable(spec: Spec) -> Any:
    """Altair names its data by a checksum, and numbers its views as a kernel makes them."""
    names: dict[str, str] = {}
    tables = spec.get("datasets", {})
    design = {key: part for key, part in spec.items() if key not in ("datasets", "$schema")}
    text = re.sub(
        r"\bdata-[0-9a-f]{32}\b|\b(param|view)_[0-9a-f_]+\b",
        lambda name: names.setdefault(name[0], f"table {len(names) + 1}"),
        json.dumps(design, sort_keys=True),
    )
    return json.loads(text) | {names.get(name, name): rows for name, rows in tables.items()}


def _plotly(part: Any) -> Any:
    if isinstance(part, list):
        return [_plotly(item) for item in part]
    if not isinstance(part, dict):
        return part
    if "bdata" in part:
        import numpy as np

        return np.frombuffer(base64.b64decode(part["bdata"]), part["dtype"]).tolist()
    ignored = ("template", "config", "uid")
    return {key: _plotly(value) for key, value in part.items() if key not in ignored}


def _pictures(saved: Image, fresh: Image) -> str:
    from PIL import Image as Pillow
    from PIL import ImageChops

    if saved.content == fresh.content:
        return ""
    if saved.mime == "image/svg+xml":
        old, new = (
            _SVG_NOISE.sub("", one.content.decode(errors="replace")) for one in (saved, fresh)
        )
        return "" if old == new else "The figure changed."
    try:
        before, after = (
            Pillow.open(io.BytesIO(one.content)).convert("RGBA") for one in (saved, fresh)
        )
    except (OSError, ValueError, Pillow.DecompressionBombError):
        return "The figure changed."
    if before.size != after.size:
        was, now = (f"{image.width}×{image.height}" for image in (before, after))
        return f"The figure changed: it was {was} pixels, and is {now}."
    bands = ImageChops.difference(before, after).split()
    changed = max(sum(band.histogram()[_SEEN_CHANGE:]) for band in bands)
    return f"The figure changed, in {changed:,} of its pixels." if changed else ""
