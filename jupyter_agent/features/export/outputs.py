"""Finding the chart, the picture or the text in an output."""

import base64
import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from ...agent.observations import IPYWIDGET_MIME, PLOTLY_MIME, plain
from ...base.figure_text import insights_in
from ...base.metadata import KEY, Output
from ...data.figures.vega import Spec, only_drawn_columns, restored_spec

IMAGE_SUFFIXES = {
    "image/png": ".png",
    "image/jpeg": ".jpg",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/svg+xml": ".svg",
}
_VEGA_LITE_MIME = re.compile(r"application/vnd\.vegalite\.v\d+[+.]json")
# Where the HTML that Altair makes, in its several versions, has the specification.
_IN_ALTAIRS_HTML = re.compile(r"(?:\}\)\(|(?:var|const) spec = )(?=\{\s*\")")


class Image(NamedTuple):
    mime: str
    content: bytes

    @property
    def address(self) -> str:
        return f"data:{self.mime};base64,{base64.b64encode(self.content).decode()}"


def image_in(data: dict[str, Any]) -> Image | None:
    for mime in IMAGE_SUFFIXES:
        if isinstance(stored := data.get(mime), str):
            if stored.lstrip().startswith("<"):
                return Image(mime, stored.encode("utf-8", "replace"))
            try:
                return Image(mime, base64.b64decode(stored))
            except ValueError:
                continue
    return None


def spec_in(output: Output) -> Spec | None:
    """A Vega-Lite chart, whether we displayed it or Altair did."""
    data = output.get("data", {})
    if spec := restored_spec(output.get("metadata", {}).get(KEY)):
        return spec
    for mime, value in data.items():
        if _VEGA_LITE_MIME.fullmatch(mime) and isinstance(value, dict):
            return only_drawn_columns(json.loads(json.dumps(value)))
    html = data.get("text/html", "")
    for start in _IN_ALTAIRS_HTML.finditer(html) if "vega-lite" in html else ():
        try:
            found = json.JSONDecoder().raw_decode(html, start.end())[0]
        except ValueError:
            continue
        if "vega-lite" in str(found.get("$schema")):
            return only_drawn_columns(found)
    return None


def plotly_in(output: Output) -> dict[str, Any] | None:
    """A Plotly figure, also where its renderer wrote nothing but HTML."""
    data = output.get("data", {})
    if isinstance(figure := data.get(PLOTLY_MIME), dict):
        return figure
    html, decoder = data.get("text/html", ""), json.JSONDecoder()
    if call := re.search(r"""Plotly\.newPlot\(\s*["'][\w-]+["'],\s*(?=\[)""", html):
        with suppress(ValueError):
            traces, end = decoder.raw_decode(html, call.end())
            return {"data": traces, "layout": decoder.raw_decode(html, html.index("{", end))[0]}
    return None


def picture_of(spec: Spec) -> Image | None:
    """None if it can't be drawn without fetching something."""
    from ...data.figures.painter import PaintError, painter

    try:
        if not fetches(spec):
            return Image("image/png", base64.b64decode(painter.draw(spec).png))
    except PaintError:
        pass
    return None


def fetches(spec: Spec) -> bool:
    return '"url": ' in json.dumps({key: part for key, part in spec.items() if key != "datasets"})


def is_widget(output: Output) -> bool:
    mark = output.get("metadata", {}).get(KEY)
    return IPYWIDGET_MIME in output.get("data", {}) or (isinstance(mark, dict) and "widget" in mark)


def is_our_picture(output: Output) -> bool:
    """Whether it is a chart that we displayed, which may have been saved without its spec."""
    return bool(output.get("data", {}).get("text/html", "").startswith("<img alt="))


def insights_of(output: Output) -> list[str]:
    return insights_in(output["data"]["text/html"]) if is_our_picture(output) else []


def alt_text(output: Output) -> str:
    alt = output.get("metadata", {}).get("alt")
    return " ".join(alt.split()) if isinstance(alt, str) else "Figure"


def text_in(output: Output) -> str:
    if output["output_type"] == "error":
        return plain(f"{output['ename']}: {output['evalue']}")
    return plain(output.get("text") or output.get("data", {}).get("text/plain", ""))
