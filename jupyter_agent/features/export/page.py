"""A notebook as one HTML file that needs no network.

What came from the notebook is cleaned of scripts. The page's policy is a second guard: it lets
only our own scripts run, and lets nothing be fetched.
"""

import base64
import hashlib
import json
import re
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.util import ClassNotFound

from ...base.figure_text import insights_html
from ...base.metadata import Cell, Output, own_marker
from ...data.charts.exploring import explorable
from ...data.figures.painter import drawable
from ...data.figures.vega import Spec
from .markup import FindImage, from_markdown, has_content, image_finder, inert
from .outputs import (
    Image,
    alt_text,
    fetches,
    image_in,
    insights_of,
    is_our_picture,
    plotly_in,
    spec_in,
    text_in,
)

_PANDAS_STYLE = re.compile(r"(?s)<style scoped>.*?</style>")


class Page:
    def __init__(self, name: str, folder: Path, language: str, *, interactive: bool) -> None:
        self._name, self._folder, self._interactive = name, folder, interactive
        try:
            self._lexer = get_lexer_by_name(language)
        except ClassNotFound:
            self._lexer = TextLexer()
        self._libraries: dict[str, str] = {}
        self._number = 0
        self.warnings: list[str] = []

    def text(self, cells: list[Cell], numbers: dict[str, int]) -> str:
        sections = []
        for cell in cells:
            self._number = numbers.get(cell["id"], 0)
            sections.append(self._cell(cell))
        colours = HtmlFormatter().get_style_defs(".code")
        style = f"{colours}\n{asset('page.css')}{asset('tables.css')}"
        return self.whole(sections, style, folds_code=True)

    def whole(self, sections: list[str], style: str, *, folds_code: bool = False) -> str:
        """With nothing to fold or draw it has no script, which some mail filters refuse."""
        has_scripts = folds_code or bool(self._libraries)
        scripts = (
            [*map(_embeddable, self._libraries.values()), asset("page.js")] if has_scripts else []
        )
        button = '<button id="fold" hidden>Hide all code</button>\n' if folds_code else ""
        body = "<body>" if has_scripts else '<body class="drawn">'
        allowed = [f"'sha256-{_digest(script)}'" for script in scripts] or ["'none'"]
        if "plotly" in self._libraries:
            allowed.append("'unsafe-eval'")  # For its WebGL charts.
        policy = (
            "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data: blob:; "
            f"style-src 'unsafe-inline'; script-src {' '.join(allowed)}"
        )
        return "\n".join(
            [
                '<!doctype html>\n<html>\n<head>\n<meta charset="utf-8">',
                f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
                '<meta name="viewport" content="width=device-width, initial-scale=1">',
                f"<title>{escape(self._name)}</title>",
                f"<style>\n{style}</style>",
                f"</head>\n{body}\n{button}<main>",
                *sections,
                "</main>",
                *(f"<script>{script}</script>" for script in scripts),
                "</body>\n</html>\n",
            ]
        )

    def _cell(self, cell: Cell) -> str:
        find_image = self._noting_lost_images(image_finder(cell, self._folder))
        if cell["cell_type"] == "markdown":
            body = from_markdown(cell["source"], find_image)
        elif cell["cell_type"] == "raw":
            body = f"<pre>{escape(cell['source'])}</pre>"
        else:
            code = highlight(cell["source"], self._lexer, HtmlFormatter(nowrap=True))
            body = f'<details class="code" open><summary>Code</summary><pre>{code}</pre></details>'
            outputs = (
                self._output(output, find_image) + insights_html(insights_of(output))
                for output in cell["outputs"]
            )
            shown = filter(None, outputs)
            body += "".join(f'\n<div class="output">{html}</div>' for html in shown)
        kind = "answer" if own_marker(cell).get("role") == "answer" else f"{cell['cell_type']}-cell"
        # The id is what a traced number's link names.
        return f'<section id="cell-id={escape(cell["id"])}" class="{kind}">\n{body}\n</section>'

    def drawn(self, output: Output) -> str:
        """The output's chart, for the browser to draw. Empty if it has none that can be."""
        data, spec = output.get("data", {}), spec_in(output)
        if spec and not fetches(spec) and (self._interactive or not image_in(data)):
            return self._vega(spec, output)
        if (figure := plotly_in(output)) and self._has_plotly():
            return _chart("plotly", figure, _picture(output))
        return ""

    def _output(self, output: Output, find_image: FindImage) -> str:
        if chart := self.drawn(output):
            return chart
        data = output.get("data", {})
        html = data.get("text/html", "")
        if is_our_picture(output) and "image/png" in data and self._interactive:
            self._warn("has a chart that is only a picture. With --verify it becomes interactive")
        if picture := _picture(output):
            return picture
        if re.search(r"<(script|iframe)\b", html) and not re.search(r"(?i)plotly|<table", html):
            self._warn("has an output that needs a script or the network, which is left out")
        if has_content(cleaned := inert(html, find_image)):
            if "<style" not in _PANDAS_STYLE.sub("", html):
                return cleaned
            # In a tree of its own, so that its styles reach nothing else.
            styled = f"<style>{asset('tables.css')}</style>"
            styled += inert(html, find_image, with_styles=True)
            return f'<div><template shadowrootmode="open">{styled}</template></div>'
        if markdown := data.get("text/markdown") or data.get("text/latex"):
            return from_markdown(markdown, find_image)
        text = text_in(output).rstrip("\n")
        is_trouble = output["output_type"] == "error" or output.get("name") == "stderr"
        opening = "<pre class=trouble>" if is_trouble else "<pre>"
        return text and f"{opening}\n{escape(text)}</pre>"

    def _vega(self, spec: Spec, output: Output) -> str:
        self._libraries["vega"] = _vega_library()
        # Through usermeta, a chart could choose how it is embedded.
        spec = {key: part for key, part in drawable(spec).items() if key != "usermeta"}
        try:
            spec, hints = explorable(spec)
        except (AttributeError, KeyError, TypeError):  # Not as Altair writes it.
            hints = []
        caption = f'<p class="hints">{escape(" · ".join(hints))}</p>' if hints else ""
        return _chart("vega", spec, _picture(output)) + caption

    def _has_plotly(self) -> bool:
        if "plotly" not in self._libraries:
            try:
                from plotly.offline import get_plotlyjs
            except ImportError:
                self._warn("has a Plotly chart, which needs plotly installed where you export")
                return False
            self._libraries["plotly"] = get_plotlyjs()
        return True

    def _noting_lost_images(self, find_image: FindImage) -> FindImage:
        def find(address: str) -> Any:
            if not (image := find_image(address)):
                self._warn("shows an image from outside the notebook's folder, which is left out")
            return image

        return find

    def _warn(self, text: str) -> None:
        self.warnings.append(f"Cell {self._number} {text}." if self._number else f"A cell {text}.")


def _chart(library: str, spec: object, picture: str) -> str:
    """The picture stays if the chart can't be drawn."""
    text = json.dumps(spec, separators=(",", ":")).replace("<", "\\u003c")
    stored = f'<script type="application/json">{text}</script>'
    return f'<figure data-library="{library}">{picture}{stored}</figure>'


def _picture(output: Output) -> str:
    image = image_in(output.get("data", {}))
    return picture_html(image, alt_text(output), output) if image else ""


def picture_html(image: Image, alt: str, output: Output) -> str:
    size = output.get("metadata", {}).get(image.mime)
    width = size.get("width") if isinstance(size, dict) else None
    sized = f' width="{width}"' if isinstance(width, int) else ""
    return f'<img alt="{escape(alt)}"{sized} src="{image.address}">'


@cache
def _vega_library() -> str:
    import vl_convert

    return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed")


@cache
def asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _embeddable(script: str) -> str:
    """As the browser will read it, or its digest wouldn't match."""
    script = re.sub(r"\r\n?", "\n", script).replace("\0", "\\x00")
    return re.sub(r"(?i)<(?=/script|!--)", r"\\x3C", script)


def _digest(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
