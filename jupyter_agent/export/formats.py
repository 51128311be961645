"""An export's cells as the files of each format."""

from dataclasses import dataclass, field
from pathlib import Path

from nbformat import NotebookNode

from ..notebook.files import notebook_text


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
    suffix, language = output.suffix.lower(), language_of(notebook)
    if suffix == ".ipynb":
        return Rendering(_encoded(notebook_text(notebook)))
    if suffix == ".py":
        from .script import to_script

        return Rendering(_encoded(to_script(notebook.cells, numbers)))
    if suffix == ".md":
        from .document import Document

        document = Document(output.stem, folder, language)
        text = document.text(notebook.cells, numbers)
        return Rendering(_encoded(text), document.images, document.warnings)
    from .page import Page
    from .pdf import to_pdf

    page = Page(output.stem, folder, language, interactive=suffix == ".html")
    content = _encoded(page.text(notebook.cells, numbers))
    return Rendering(content if suffix == ".html" else to_pdf(content.decode()), {}, page.warnings)


def language_of(notebook: NotebookNode) -> str:
    metadata = notebook.metadata
    name = metadata.get("kernelspec", {}).get("language") or metadata.get("language_info", {}).get(
        "name"
    )
    return str(name or "python").lower().rstrip("23")


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "replace")  # JSON can hold half of a surrogate pair.
