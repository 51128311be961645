"""A notebook as Markdown, with its images in a folder beside it."""

import hashlib
import re
from pathlib import Path
from urllib.parse import quote

from ..markdown import fenced
from ..notebook.metadata import Cell
from .markup import FindImage, has_content, image_finder, inert
from .outputs import (
    IMAGE_SUFFIXES,
    Image,
    Output,
    alt_text,
    image_in,
    insights_of,
    picture_of,
    plotly_in,
    spec_in,
    text_in,
)
from .plain import without_cell_links

_IMAGE_ADDRESS = re.compile(r"""(!\[[^\]]*\]\(|<img\b[^>]*?\bsrc=["'])([^\s)"']+)""")


class Document:
    def __init__(self, name: str, folder: Path, language: str) -> None:
        self._name, self._folder, self._language = name, folder, language
        #: By their paths from the document's folder.
        self.images: dict[str, bytes] = {}
        self.warnings: list[str] = []

    def text(self, cells: list[Cell], numbers: dict[str, int]) -> str:
        parts = []
        for cell in cells:
            find_image = image_finder(cell, self._folder)
            if cell["cell_type"] == "markdown":
                parts.append(self._prose(cell["source"], find_image))
            else:
                parts.append(fenced(cell["source"], self._language * (cell["cell_type"] == "code")))
            for output in cell.get("outputs", ()):
                parts.append(self._output(output, find_image, numbers[cell["id"]]))
        return "\n\n".join(filter(None, parts)) + "\n"

    def _prose(self, markdown: str, find_image: FindImage) -> str:
        def moved(found: re.Match[str]) -> str:
            image = find_image(found[2])
            return found[1] + self._address(image) if image else found[0]

        return _IMAGE_ADDRESS.sub(moved, without_cell_links(markdown))

    def _output(self, output: Output, find_image: FindImage, number: int) -> str:
        data, image = output.get("data", {}), image_in(output.get("data", {}))
        if not image and (spec := spec_in(output)):
            image = picture_of(spec)
        if image:
            insights = "\n".join(f"- {_escaped(text)}" for text in insights_of(output))
            return f"![{_escaped(alt_text(output))}]({self._address(image)})\n\n{insights}".strip()
        if plotly_in(output):
            self.warnings.append(f"Cell {number}'s Plotly chart has no picture. Export to .html.")
            return "*A Plotly chart, which Markdown can't show.*"
        if text := data.get("text/markdown") or data.get("text/latex"):
            return self._prose(text, find_image)
        if has_content(html := inert(data.get("text/html", ""), find_image)):
            # A blank line would end the HTML, and what follows would be read as Markdown.
            return "<div>\n" + re.sub(r"\n\s*\n", "\n", html).strip() + "\n</div>"
        text = text_in(output).rstrip("\n")
        return fenced(text, "text") if text else ""

    def _address(self, image: Image) -> str:
        # Named by content, so that writing one never spoils the earlier export.
        name = hashlib.sha256(image.content).hexdigest()[:12] + IMAGE_SUFFIXES[image.mime]
        path = f"{self._name}_files/{name}"
        self.images[path] = image.content
        return quote(path)


def _escaped(text: str) -> str:
    return re.sub(r"[\\\[\]<`$*_&]|^[#>+-]", r"\\\g<0>", text)
