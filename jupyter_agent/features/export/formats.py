"""Rendering an export's cells in each format. All but Markdown have their own modules."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nbformat import NotebookNode

from ...base.chromium import programs
from ...base.errors import AgentError
from ...base.markdown import fenced
from ...base.metadata import Cell, Output
from ...base.settings import load_settings
from ...base.text import counted
from ...notebook.files import notebook_text
from .document.blocks import Document, Figure
from .markup import FindImage, has_content, image_finder, inert
from .outputs import (
    IMAGE_SUFFIXES,
    Image,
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

_INSTALL_ADVICE = (
    'Run `pip install "nbconvert[webpdf]"` and `playwright install chromium`, or export to .html '
    "and print that."
)


@dataclass
class Rendering:
    content: bytes
    #: Files that go with it, by their paths from its folder.
    images: dict[str, bytes] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def render(
    notebook: NotebookNode, numbers: dict[str, int], output: Path, folder: Path
) -> Rendering:
    """`numbers` gives each cell's place in the input, for messages."""
    suffix = output.suffix.lower()
    language = language_of(notebook)
    if suffix == ".ipynb":
        return Rendering(_encoded(notebook_text(notebook)))
    if suffix == ".py":
        from .script import to_script

        return Rendering(_encoded(to_script(notebook.cells, numbers)))
    if suffix == ".md":
        document = _MarkdownDocument(output.stem, folder, language)
        text = document.text(notebook.cells, numbers)
        return Rendering(_encoded(text), document.images, document.warnings)
    if suffix in (".docx", ".pptx"):
        from .document.notebook import notebook_document

        whole = notebook_document(notebook.cells, output.stem, folder, language)
        return render_document(whole, output, folder)
    from .page import Page

    page = Page(output.stem, folder, language, interactive=suffix == ".html")
    content = _encoded(page.text(notebook.cells, numbers))
    return Rendering(content if suffix == ".html" else _to_pdf(content.decode()), {}, page.warnings)


def render_document(document: Document, output: Path, folder: Path) -> Rendering:
    suffix = output.suffix.lower()
    figures = [block for block in document.blocks if isinstance(block, Figure)]
    if suffix in (".html", ".pdf"):
        from .document.web import to_html
        from .page import Page

        page = Page(document.title, folder, "text", interactive=False)
        content = _encoded(to_html(document, page))
        content = content if suffix == ".html" else _to_pdf(content.decode())
        return Rendering(content, {}, page.warnings)
    if suffix == ".md":
        from .document.markdown import to_markdown

        images: dict[str, bytes] = {}
        text = to_markdown(document, lambda image: _stored(image, output.stem, images))
        return Rendering(_encoded(text), images, _lost([f for f in figures if not f.image]))
    from .document.pictures import picture_for_office

    if suffix == ".docx":
        from .document.word import to_word as write
    else:
        from .document.slides import to_slides as write
    return Rendering(write(document), {}, _lost([f for f in figures if not picture_for_office(f)]))


def _lost(figures: list[Figure]) -> list[str]:
    if not figures:
        return []
    return [
        f"This format lacks {counted(len(figures), 'chart')} that only a browser can draw, "
        "such as Plotly's. Export to .html or .pdf, or ask for a chart with the chart tool."
    ]


def _stored(image: Image, name: str, images: dict[str, bytes]) -> str:
    """Adds it to a Markdown file's `images`, and gives its address."""
    # Named by content, so that writing one never spoils the earlier export.
    digest = hashlib.sha256(image.content).hexdigest()[:12]
    path = f"{name}_files/{digest}{IMAGE_SUFFIXES[image.mime]}"
    images[path] = image.content
    return quote(path)


def language_of(notebook: NotebookNode) -> str:
    name = notebook.metadata.get("kernelspec", {}).get("language")
    name = name or notebook.metadata.get("language_info", {}).get("name")
    return str(name or "python").lower().rstrip("23")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # JSON can hold half of a surrogate pair.


class _MarkdownDocument:
    """A notebook as Markdown, with its images in a folder beside it."""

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
                language = self._language if cell["cell_type"] == "code" else ""
                parts.append(fenced(cell["source"], language))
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
        return _stored(image, self._name, self.images)


def _escaped(text: str) -> str:
    return re.sub(r"[\\\[\]<`$*_&]|^[#>+-]", r"\\\g<0>", text)


def check_printer() -> None:
    if not find_spec("playwright"):
        raise AgentError(f"A PDF needs Playwright, which isn't installed. {_INSTALL_ADVICE}")


def _to_pdf(html: str) -> bytes:
    """Prints the page with the browser that nbconvert's webpdf exporter uses.

    That exporter itself doesn't fit: its page loads scripts from a CDN, runs the notebook's
    scripts, and can't use the system's Chromium.
    """
    # Playwright refuses a thread whose event loop is running, as a kernel's is.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(_print, html, programs(load_settings().chromium)).result()


def _print(html: str, candidates: list[str | None]) -> bytes:
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        for program in candidates:
            try:
                browser = playwright.chromium.launch(executable_path=program)
                break
            except Error:
                continue
        else:
            raise AgentError(f"A PDF needs Chromium, and none would start. {_INSTALL_ADVICE}")
        try:
            page = browser.new_page(offline=True, viewport={"width": 720, "height": 1000})
            page.set_content(html)
            page.wait_for_selector("body.drawn", state="attached")
            margin: Any = dict.fromkeys(("top", "right", "bottom", "left"), "15mm")
            return page.pdf(format="A4", print_background=True, margin=margin)
        except Error as error:
            raise AgentError(f"Chromium couldn't print the page: {error.message}") from None
        finally:
            browser.close()
