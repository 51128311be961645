"""A document as a Word file. It uses Word's own styles, so that a reader can restyle it."""

import io
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Inches, Mm, Pt, RGBColor

from ....base.text import clipped
from .blocks import (
    NO_PICTURE,
    Block,
    Document,
    Figure,
    Heading,
    Paragraph,
    Preformatted,
    Spans,
    Table,
    spans_of,
    writable,
)
from .looks import CODE_FONT, DARK, FONT, GREY, LINK, PALE, PALE_WARNING, RULE, WARNING, WHITE
from .pictures import picture_for_office
from .tables import numeric_columns, parts

#: In inches, within the margins of A4.
TEXT_WIDTH = 6.5
PICTURE_HEIGHT = 8
#: The inches that a digit takes in a table.
DIGIT = 0.07
#: A table with no more rows than this stays on one page.
SHORT_TABLE = 15

#: By name: the font's size, its colour, and the space before and after, in points.
_STYLES = {
    "Normal": (11, "", 0, 6),
    "Title": (24, DARK, 0, 4),
    "Subtitle": (11, GREY, 0, 14),
    "Heading 1": (16, DARK, 20, 6),
    "Heading 2": (13, DARK, 14, 4),
    "Heading 3": (11, DARK, 10, 3),
    "Heading 4": (11, GREY, 10, 3),
    "Caption": (10, DARK, 8, 4),
    "Quote": (11, GREY, 6, 6),
    "Footer": (9, GREY, 0, 0),
    "Note": (9.5, GREY, 2, 2),
    "Warning": (11, WARNING, 4, 6),
    "Table Text": (9.5, "", 2, 2),
    "Code": (8.5, "", 4, 6),
    "Output": (8.5, "", 0, 6),
}


def to_word(document: Document) -> bytes:
    file = _WordFile(document)
    for block in document.blocks:
        file.add(block)
    return file.content()


class _WordFile:
    def __init__(self, document: Document) -> None:
        self._file: Any = docx.Document()
        #: The numbering of the list that is being written, at each depth, and its next number.
        self._lists: dict[int, tuple[int, int]] = {}
        self._set_styles()
        section: Any = self._file.sections[0]
        section.page_width, section.page_height = Mm(210), Mm(297)
        section.left_margin = section.right_margin = (Mm(210) - Inches(TEXT_WIDTH)) // 2
        footer = section.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        _element(_element(footer._p, "fldSimple", instr="PAGE"), "r")
        about = self._file.core_properties
        about.title, about.author, about.comments = clipped(writable(document.title), 255), "", ""
        about.created = about.modified = datetime.now(UTC)
        self._paragraph(spans_of(document.title), "Title")
        if document.subtitle:
            self._paragraph(spans_of(document.subtitle), "Subtitle")

    def _set_styles(self) -> None:
        styles = self._file.styles
        for name, (size, colour, before, after) in _STYLES.items():
            if name not in styles:
                styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = styles["Normal"]
            style = styles[name]
            # The theme's fonts would win over a named one.
            style.element.get_or_add_rPr()._remove_rFonts()
            style.font.name = CODE_FONT if name in ("Code", "Output") else FONT
            style.font.size, style.font.italic = Pt(size), False
            if colour:
                style.font.color.rgb = RGBColor.from_string(colour)
            layout = style.paragraph_format
            layout.line_spacing = 1.1 if size == 11 else 1
            layout.space_before, layout.space_after = Pt(before), Pt(after)
        styles["Quote"].paragraph_format.left_indent = Inches(0.3)
        for name, colour in (("Code", PALE), ("Warning", PALE_WARNING)):
            # The schema wants this before the spacing.
            properties = styles[name].element.pPr
            properties.insert(0, _element(properties, "shd", val="clear", fill=colour))

    def content(self) -> bytes:
        self._file.save(buffer := io.BytesIO())
        return buffer.getvalue()

    def add(self, block: Block) -> None:
        match block:
            case Heading():
                self._paragraph(block.spans, f"Heading {min(block.level, 4)}")
            case Paragraph(kind="item"):
                self._item(block)
            case Paragraph():
                style = "Normal" if block.kind == "text" else block.kind.title()
                self._paragraph(block.spans, style)
            case Preformatted():
                self._paragraph(spans_of(block.text), "Code" if block.language else "Output")
            case Table():
                for part, widths in parts(block, TEXT_WIDTH / DIGIT):
                    self._table(part, [width * DIGIT for width in widths])
            case Figure():
                self._figure(block)

    def _paragraph(self, spans: Spans, style: str) -> Any:
        paragraph = self._file.add_paragraph(style=style)
        _write(paragraph, spans)
        return paragraph

    def _item(self, item: Paragraph) -> None:
        depth = min(item.depth, 2)
        style = ("List Bullet" if item.number is None else "List Number") + ("", " 2", " 3")[depth]
        paragraph = self._paragraph(item.spans, style)
        if item.number is None:
            return
        numbering, expected = self._lists.get(depth, (0, 0))
        if item.number != expected:  # Or Word would count on from the last list.
            known = self._file.part.numbering_part.element
            of_style = known.num_having_numId(paragraph.style.element.pPr.numPr.numId.val)
            new = known.add_num(of_style.abstractNumId.val)
            new.add_lvlOverride(0).add_startOverride(item.number)
            numbering = new.numId
        self._lists[depth] = numbering, item.number + 1
        paragraph._p.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = numbering

    def _figure(self, figure: Figure) -> None:
        if picture := picture_for_office(figure):
            # A tall one has many panels or labels, which must stay readable.
            tallest = min(max(picture.height * 0.75, 3), PICTURE_HEIGHT)
            width, height = picture.fitted(TEXT_WIDTH, tallest)
            paragraphs = [self._file.add_paragraph()]
            shape = paragraphs[0].add_run().add_picture(picture.file, Inches(width), Inches(height))
            shape._inline.docPr.set("descr", writable(figure.alt))
            paragraphs[0].paragraph_format.space_after = 0
        else:
            paragraphs = [self._paragraph(spans_of(NO_PICTURE), "Note")]
        if figure.caption:
            paragraphs.append(self._paragraph(spans_of(figure.caption), "Caption"))
        paragraphs += [self._paragraph(spans_of(text), "Note") for text in figure.insights]
        for paragraph in paragraphs[:-1]:
            paragraph.paragraph_format.keep_with_next = True
        paragraphs[-1].paragraph_format.space_after = Pt(14)

    def _table(self, table: Table, widths: list[float]) -> None:
        if table.caption:
            caption = self._paragraph(spans_of(table.caption), "Caption")
            caption.paragraph_format.keep_with_next = True
        scale = max(TEXT_WIDTH / 2 / sum(widths), 1)
        grid = self._file.add_table(rows=0, cols=len(widths))
        grid.autofit = False
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = Inches(width * scale)
        borders = _element(grid._tbl.tblPr, "tblBorders")
        grid._tbl.tblPr.find(qn("w:tblLayout")).addprevious(borders)  # The schema's order.
        for side in ("bottom", "insideH"):
            _element(borders, side, val="single", sz="4", color=RULE)
        # By its id, since python-docx would search all the styles for each cell.
        style, numeric = self._file.styles["Table Text"].style_id, numeric_columns(table)
        rows = [table.header, *table.rows] if table.header else table.rows
        for number, cells in enumerate(rows):
            row, is_header = grid.add_row(), cells is table.header
            _element(row._tr.get_or_add_trPr(), "cantSplit")
            if is_header:
                _element(row._tr.trPr, "tblHeader")  # It is repeated on each page.
            for cell, spans, is_numeric in zip(row.cells, cells, numeric, strict=True):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = style
                if is_numeric:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                if number < (len(rows) - 1 if len(table.rows) <= SHORT_TABLE else 2):
                    paragraph.paragraph_format.keep_with_next = True
                _write(paragraph, spans)
                if is_header:
                    _element(cell._tc.get_or_add_tcPr(), "shd", val="clear", fill=DARK)
                    for run in paragraph.runs:
                        run.bold, run.font.color.rgb = True, RGBColor.from_string(WHITE)
        # Even an empty one, as Word joins two tables that have nothing between them.
        self._paragraph(spans_of(table.note), "Note")


def _write(paragraph: Any, spans: Spans) -> None:
    for span in spans:
        run, styles = paragraph.add_run(writable(span.text)), span.styles
        if "bold" in styles:
            run.bold = True
        if styles & {"italic", "formula", "warning"}:
            run.italic = True
        if "struck" in styles:
            run.font.strike = True
        if "sup" in styles:
            run.font.superscript = True
        if "sub" in styles:
            run.font.subscript = True
        if "code" in styles:
            run.font.name = CODE_FONT
        if "warning" in styles:
            run.bold, run.font.color.rgb = False, RGBColor.from_string(WARNING)
        if span.link:
            run.underline, run.font.color.rgb = True, RGBColor.from_string(LINK)
            link = _element(paragraph._p, "hyperlink")
            address = writable(span.link)
            target = paragraph.part.relate_to(
                address, RELATIONSHIP_TYPE.HYPERLINK, is_external=True
            )
            link.set(qn("r:id"), target)
            link.append(run._r)


def _element(parent: Any, name: str, **attributes: str) -> Any:
    """For the parts of Word's format that python-docx has no name for."""
    element = OxmlElement(f"w:{name}", {qn(f"w:{key}"): text for key, text in attributes.items()})
    parent.append(element)
    return element
