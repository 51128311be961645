"""A whole notebook as a document, with its code."""

from pathlib import Path

from ....base.metadata import Cell
from ..markup import image_finder
from ..plain import RECORD_TAG
from .blocks import Block, Document, Heading, Paragraph, Preformatted, text_of
from .reading import markdown_blocks, output_blocks


def notebook_document(cells: list[Cell], name: str, folder: Path, language: str) -> Document:
    blocks: list[Block] = []
    for cell in cells:
        find_image = image_finder(cell, folder)
        if cell["cell_type"] == "markdown":
            own = markdown_blocks(cell["source"], find_image)
            if RECORD_TAG in cell["metadata"].get("tags", ()) and isinstance(own[0], Paragraph):
                own[0] = Heading(1, own[0].spans)
            blocks += own
        elif cell["source"].strip():
            blocks.append(Preformatted(cell["source"], language if "outputs" in cell else ""))
        for output in cell.get("outputs", ()):
            blocks += output_blocks(output, find_image)
    if isinstance(first := blocks[0], Heading) and first.level == 1 and len(cells) > 1:
        return Document(text_of(first.spans), "", blocks[1:])
    return Document(name, "", blocks)
