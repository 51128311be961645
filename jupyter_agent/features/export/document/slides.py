"""A document as PowerPoint slides. Each heading starts one, and the next takes what is left."""

import io
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import pptx
from pptx.dml.color import RGBColor
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE, PP_ALIGN
from pptx.oxml.ns import qn
from pptx.util import Inches, Pt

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
    text_of,
    writable,
)
from .looks import CODE_FONT, DARK, GREY, PALE, RULE, WARNING, WHITE
from .pictures import picture_for_office
from .tables import column_count, numeric_columns, parts
from .wrapping import line_count, line_starts, split_at

# Lengths are in inches, and sizes of text in points.
SLIDE_WIDTH, SLIDE_HEIGHT = 13.333, 7.5
LEFT, WIDTH = 0.7, 11.9
TITLE_TOP, TOP, BOTTOM = 0.35, 1.5, 6.95
GAP, INDENT = 0.12, 0.35
#: With less room than this, a chart goes on the next slide.
PICTURE_HEIGHT = 3.3
INSIGHTS_WIDTH = 3.9
TITLE_SIZE, TEXT_SIZE, NOTE_SIZE, CODE_SIZE = 28, 18, 14, 12
TABLE_SIZE, SMALL_TABLE_SIZE = 13, 16
#: A table with no more rows than this is not begun on a slide that can't hold it.
SHORT_TABLE = 12
MAX_CELL_LINES = 8

#: Its cells and its height.
Row = tuple[list[Spans], float]

_TITLE_LAYOUT, _CONTENT_LAYOUT = 0, 5
_PLAIN_TABLE = "{2D5ABB26-0587-4C30-8999-92F81FD0307C}"


def to_slides(document: Document) -> bytes:
    deck = _Deck(document)
    for block in document.blocks:
        deck.add(block)
    return deck.content()


def _digits(width: float, size: float) -> float:
    """How many fit in a line. Calibri's are half as wide as its size; this leaves some slack."""
    return width * 72 / (size * 0.52)


def _line_height(size: float) -> float:
    return size * 1.22 / 72


def _height(spans: Spans, width: float, size: float) -> float:
    return line_count(spans, _digits(width, size)) * _line_height(size) if spans else 0


class _Deck:
    def __init__(self, document: Document) -> None:
        self._file: Any = pptx.Presentation()
        self._set_layouts()
        about = self._file.core_properties
        about.title = clipped(writable(document.title), 255)
        about.author = about.last_modified_by = about.comments = ""
        about.created = about.modified = datetime.now(UTC)
        self._slide: Any = self._file.slides.add_slide(self._file.slide_layouts[0])
        self._title = spans_of(document.title)
        _fill(self._slide.background, DARK)
        _write_title(self._slide.shapes.title, self._title, 40, WHITE)
        subtitle = self._slide.placeholders[1]
        if document.subtitle:
            subtitle.text_frame.paragraphs[0].alignment = PP_ALIGN.LEFT
            _write(subtitle.text_frame.paragraphs[0], spans_of(document.subtitle), 20, RULE)
        else:
            subtitle.element.getparent().remove(subtitle.element)
        #: Where the next block goes. At the bottom, it starts a new slide.
        self._top = BOTTOM
        #: The level of the last heading, while nothing has been put under it.
        self._unused_level = 0
        #: The box that the last paragraph went into, which the next one may share.
        self._box: Any = None

    def _set_layouts(self) -> None:
        """The library's template is for 4:3, so it is stretched."""
        file, layouts = self._file, self._file.slide_layouts
        first, content = layouts[_TITLE_LAYOUT], layouts[_CONTENT_LAYOUT]
        for layout in [one for one in layouts if one not in (first, content)]:
            layouts.remove(layout)
        stretch = Inches(SLIDE_WIDTH) / file.slide_width
        file.slide_width, file.slide_height = Inches(SLIDE_WIDTH), Inches(SLIDE_HEIGHT)
        file.element.sldSz.attrib.pop("type", None)
        for shape in file.slide_master.placeholders:
            shape.left, shape.width = int(shape.left * stretch), int(shape.width * stretch)
        _place(content.placeholders[0], LEFT, TITLE_TOP, WIDTH, TOP - TITLE_TOP - GAP)
        _place(first.placeholders[0], LEFT, 1.4, WIDTH, 2.6)
        _place(first.placeholders[1], LEFT, 4.1, WIDTH, 1)
        for shape in (content.placeholders[0], first.placeholders[0], first.placeholders[1]):
            shape.text_frame.margin_left = shape.text_frame.margin_right = 0
        first.placeholders[0].text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM

    def content(self) -> bytes:
        if self._unused_level:
            self._new_slide()
        self._file.save(buffer := io.BytesIO())
        return buffer.getvalue()

    def add(self, block: Block) -> None:
        match block:
            case Heading() if block.level > 2:
                self._make_room(3 * _line_height(TEXT_SIZE) + 2 * GAP)
                bold = [replace(span, styles=span.styles | {"bold"}) for span in block.spans]
                self._paragraph(Paragraph(bold))
            case Heading():
                # A section's own heading gets no slide, but a finding of one line does.
                if self._unused_level >= block.level:
                    self._new_slide()
                self._title, self._unused_level, self._top = block.spans, block.level, BOTTOM
            case Paragraph():
                self._paragraph(block)
            case Preformatted():
                self._preformatted(block)
            case Table():
                is_small = len(block.rows) <= 8 and column_count(block) <= 6
                size = SMALL_TABLE_SIZE if is_small else TABLE_SIZE
                for part, widths in parts(block, _digits(WIDTH, size)):
                    self._table(part, [width / _digits(1, size) for width in widths], size)
            case Figure():
                self._figure(block)

    def _new_slide(self) -> None:
        is_continued = not self._unused_level and len(self._file.slides) > 1
        self._slide = self._file.slides.add_slide(self._file.slide_layouts[1])
        title = self._title + spans_of(" (continued)" if is_continued else "")
        _write_title(self._slide.shapes.title, title, TITLE_SIZE, DARK)
        self._top, self._unused_level, self._box = TOP, 0, None
        corner = self._text_box(LEFT + WIDTH - 1, BOTTOM + GAP, 1, 0.25).text_frame.paragraphs[0]
        corner.alignment = PP_ALIGN.RIGHT
        _write(corner, spans_of(str(len(self._file.slides))), 11, GREY)
        # As a field, it stays right when slides are moved.
        field = corner.runs[0]._r
        field.tag = qn("a:fld")
        field.attrib.update({"id": "{B6F15528-21DE-4FAA-801E-634DDDAF4B2B}", "type": "slidenum"})

    def _make_room(self, height: float) -> None:
        if self._top > TOP and self._top + height > BOTTOM:
            self._new_slide()

    def _text_box(self, left: float, top: float, width: float, height: float) -> Any:
        box = self._slide.shapes.add_textbox(*map(Inches, (left, top, width, height)))
        frame = box.text_frame
        frame.word_wrap, frame.auto_size = True, MSO_AUTO_SIZE.NONE
        frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = 0
        return box

    def _paragraph(self, block: Paragraph) -> None:
        indent = INDENT * (min(block.depth, 4) + 1) if block.kind == "item" else 0
        starts = line_starts(text_of(block.spans), _digits(WIDTH - indent, TEXT_SIZE))
        line = _line_height(TEXT_SIZE)
        self._make_room(len(starts) * line if len(starts) <= 6 else 3 * line)
        fitting = min(int((BOTTOM - self._top) / line + 1e-6), len(starts))
        spans, rest = block.spans, Spans()
        if fitting < len(starts):
            spans, rest = split_at(spans, starts[fitting])
        if self._box is None:
            self._box = self._text_box(LEFT, self._top, WIDTH, 0)
            paragraph = self._box.text_frame.paragraphs[0]
        else:
            paragraph = self._box.text_frame.add_paragraph()
        paragraph.space_after = Inches(GAP)
        if indent:
            _mark_item(paragraph, indent, block.number)
        _write(paragraph, spans, TEXT_SIZE, {"warning": WARNING, "quote": GREY}.get(block.kind, ""))
        self._box.height = Inches(self._top + fitting * line) - self._box.top
        self._top += fitting * line + GAP
        if rest:
            self._paragraph(Paragraph(rest, "text" if indent else block.kind))

    def _preformatted(self, block: Preformatted) -> None:
        length = int(WIDTH * 72 / (CODE_SIZE * 0.61))
        lines = [
            line[start : start + length]
            for line in block.text.expandtabs().split("\n")
            for start in range(0, len(line) or 1, length)
        ]
        line_height = _line_height(CODE_SIZE)
        while lines:
            self._make_room(min(len(lines), 8) * line_height)
            fitting = int((BOTTOM - self._top) / line_height + 1e-6)
            shown, lines = lines[:fitting], lines[fitting:]
            box = self._text_box(LEFT, self._top, WIDTH, len(shown) * line_height)
            if block.language:
                _fill(box, PALE)
            _write(box.text_frame.paragraphs[0], spans_of("\n".join(shown), "code"), CODE_SIZE)
            self._top, self._box = self._top + len(shown) * line_height + GAP, None

    def _note(
        self, spans: Spans, colour: str, width: float = WIDTH, align: PP_ALIGN = PP_ALIGN.LEFT
    ) -> None:
        if height := _height(spans, width, NOTE_SIZE):
            box = self._text_box(LEFT, self._top, width, height)
            box.text_frame.paragraphs[0].alignment = align
            _write(box.text_frame.paragraphs[0], spans, NOTE_SIZE, colour)
            self._top, self._box = self._top + height + GAP / 2, None

    def _figure(self, figure: Figure) -> None:
        picture = picture_for_office(figure)
        insights = [Paragraph(spans_of(text), "item") for text in figure.insights]
        caption = spans_of(clipped(figure.caption, 300), "bold")
        if picture is None:
            for block in (Paragraph(caption), Paragraph(spans_of(NO_PICTURE), "quote"), *insights):
                self._paragraph(block)
            return
        beside = sum(_height(i.spans, INSIGHTS_WIDTH - INDENT, NOTE_SIZE) + GAP for i in insights)
        is_beside = 0 < beside <= BOTTOM - TOP
        room = WIDTH - INSIGHTS_WIDTH - 2 * GAP if is_beside else WIDTH
        below = _height(caption, room, NOTE_SIZE) + GAP
        self._make_room(
            max(min(picture.height, PICTURE_HEIGHT) + below, beside if is_beside else 0)
        )
        if picture.height > 1.5 * (BOTTOM - self._top):  # Its labels would be too small.
            self._make_room(BOTTOM)
        width, height = picture.fitted(room, BOTTOM - self._top - below, zoom=1.5)
        left = LEFT if is_beside else LEFT + (WIDTH - width) / 2
        place = map(Inches, (left, self._top, width, height))
        shape = self._slide.shapes.add_picture(picture.file, *place)
        shape.element.nvPicPr.cNvPr.set("descr", writable(figure.alt))
        if is_beside:
            box = self._text_box(LEFT + WIDTH - INSIGHTS_WIDTH, self._top, INSIGHTS_WIDTH, beside)
            frame = box.text_frame
            for number, insight in enumerate(insights):
                paragraph = frame.add_paragraph() if number else frame.paragraphs[0]
                paragraph.space_after = Inches(GAP)
                _mark_item(paragraph, INDENT, None)
                _write(paragraph, insight.spans, NOTE_SIZE)
        end = self._top + (beside if is_beside else 0)
        self._top, self._box = self._top + height + GAP, None
        self._note(caption, DARK, room, PP_ALIGN.LEFT if is_beside else PP_ALIGN.CENTER)
        self._top = max(self._top, end)
        for insight in () if is_beside else insights:
            self._paragraph(insight)

    def _table(self, table: Table, widths: list[float], size: int) -> None:
        scale = max(WIDTH / 2 / sum(widths), 1)
        widths = [width * scale for width in widths]
        caption, note = spans_of(clipped(table.caption, 300), "bold"), spans_of(table.note)
        head = [_row(table.header, widths, size)] if table.header else []
        rows = [_row(cells, widths, size) for cells in table.rows]
        around = sum(height for _, height in head) + GAP
        around += _height(caption, WIDTH, NOTE_SIZE) + _height(note, WIDTH, NOTE_SIZE)
        first = rows if len(rows) <= SHORT_TABLE else rows[: SHORT_TABLE // 2]
        self._make_room(around + sum(height for _, height in first))
        while True:
            count, room = 0, BOTTOM - self._top - around
            while count < len(rows) and ((room := room - rows[count][1]) >= 0 or not count):
                count += 1
            self._note(caption, DARK)
            self._grid(table, [*head, *rows[:count]], widths, size)
            if not (rows := rows[count:]):
                break
            self._new_slide()
        self._note(note, GREY)
        self._top += GAP

    def _grid(self, table: Table, rows: list[Row], widths: list[float], size: int) -> None:
        height = sum(height for _, height in rows)
        place = map(Inches, (LEFT, self._top, sum(widths), height))
        grid = self._slide.shapes.add_table(len(rows), len(widths), *place).table
        grid.first_row = bool(table.header)
        grid._tbl.tblPr[0].text = _PLAIN_TABLE
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = Inches(width)
        numeric = numeric_columns(table)
        for number, (row, (cells, row_height)) in enumerate(zip(grid.rows, rows, strict=True)):
            row.height = Inches(row_height)
            is_header = bool(table.header) and number == 0
            for cell, spans, is_numeric in zip(row.cells, cells, numeric, strict=True):
                cell.margin_top = cell.margin_bottom = Inches(0.04)
                _fill(cell, DARK if is_header else WHITE if number % 2 else PALE)
                paragraph = cell.text_frame.paragraphs[0]
                paragraph.alignment = PP_ALIGN.RIGHT if is_numeric else PP_ALIGN.LEFT
                # An empty cell would be as high as a line of the default size.
                spans = spans or spans_of(" ")
                _write(paragraph, spans, size, WHITE if is_header else "", bold=is_header)
        self._top, self._box = self._top + height + GAP / 2, None


def _row(cells: list[Spans], widths: list[float], size: int) -> Row:
    """A cell is cut to what a slide can show."""
    shown, lines = [], 1
    for spans, width in zip(cells, widths, strict=True):
        starts = line_starts(text_of(spans), _digits(width - 0.2, size))
        if len(starts) > MAX_CELL_LINES:
            spans = split_at(spans, starts[MAX_CELL_LINES - 1])[0] + spans_of("…")
        shown.append(spans)
        lines = max(lines, min(len(starts), MAX_CELL_LINES))
    return shown, lines * _line_height(size) + 0.09


def _write_title(shape: Any, spans: Spans, size: int, colour: str) -> None:
    """In the largest size that fits."""
    room = shape.height.inches - 0.1
    width = WIDTH / 1.05  # Bold is wider.
    while size > 16 and _height(spans, width, size) > room:
        size -= 2
    starts = line_starts(text_of(spans), _digits(width, size))
    if len(starts) > (lines := int(room / _line_height(size))):
        spans = split_at(spans, starts[lines] - 3)[0] + spans_of("…")
    paragraph = shape.text_frame.paragraphs[0]
    paragraph.alignment = PP_ALIGN.LEFT
    _write(paragraph, spans, size, colour, bold=True)


def _write(
    paragraph: Any, spans: Spans, size: int, colour: str = "", *, bold: bool = False
) -> None:
    paragraph.font.size = Pt(size)
    for span in spans:
        styles = span.styles
        for number, line in enumerate(writable(span.text).split("\n")):
            if number:
                paragraph.add_line_break()
                paragraph._p.findall(qn("a:br"))[-1].get_or_add_rPr().sz = size * 100
            run = paragraph.add_run()
            run.text, run.font.size = line, Pt(size)
            run.font.bold = (bold or "bold" in styles) and "warning" not in styles
            run.font.italic = bool(styles & {"italic", "formula", "warning"})
            if shade := WARNING if "warning" in styles else colour:
                run.font.color.rgb = RGBColor.from_string(shade)
            if "code" in styles:
                run.font.name = CODE_FONT
            if "struck" in styles:
                run.font._rPr.set("strike", "sngStrike")
            if styles & {"sup", "sub"}:
                run.font._rPr.set("baseline", "30000" if "sup" in styles else "-25000")
            if span.link:
                run.hyperlink.address = writable(span.link)


def _mark_item(paragraph: Any, indent: float, number: int | None) -> None:
    """python-pptx has no name for bullets."""
    properties = paragraph._p.get_or_add_pPr()
    properties.set("marL", str(Inches(indent)))
    properties.set("indent", str(-Inches(INDENT)))
    if number is None:
        name, attributes = "a:buChar", {"char": "•"}
    else:
        name, attributes = (
            "a:buAutoNum",
            {"type": "arabicPeriod", "startAt": str(min(number, 32767))},
        )
    properties.append(properties.makeelement(qn(name), attributes))


def _place(shape: Any, left: float, top: float, width: float, height: float) -> None:
    shape.left, shape.top, shape.width, shape.height = map(Inches, (left, top, width, height))


def _fill(shape: Any, colour: str) -> None:
    shape.fill.solid()
    shape.fill.fore_color.rgb = RGBColor.from_string(colour)
