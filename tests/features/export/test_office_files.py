"""Tables as they are read from outputs, and the files that a document becomes."""

import base64
import io
import itertools
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import polars as pl
import pptx
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from nbformat.v4 import new_markdown_cell
from PIL import Image

from jupyter_agent.features.export.document.blocks import (
    Document,
    Figure,
    Heading,
    Paragraph,
    Preformatted,
    Span,
    Table,
    spans_of,
    text_of,
)
from jupyter_agent.features.export.document.printed import printed_tables
from jupyter_agent.features.export.document.reading import output_blocks
from jupyter_agent.features.export.document.tables import for_a_reader
from jupyter_agent.features.export.formats import render_document
from jupyter_agent.features.export.outputs import Image as Picture

from support.exports import a_run, exported, ran, shown

ORDERS = pd.DataFrame(
    {
        "city": ["New York", "New York", "Rome", "Rome"],
        "kind": ["hat", "red shoe", "hat", "red shoe"],
        "units": [1, -20, 300, 4],
        "net price": [1.5, 2.25, np.nan, 4.0],
    }
)
BY_TWO = [
    ["city", "kind", "units"],
    ["New York", "hat", "1"],
    ["New York", "red shoe", "-20"],
    ["Rome", "hat", "300"],
    ["Rome", "red shoe", "4"],
]


def png(size=(600, 400), form="PNG"):
    Image.new("RGB", size, "red").save(file := io.BytesIO(), form)
    return file.getvalue()


def texts(table):
    return [[text_of(cell) for cell in row] for row in [table.header, *table.rows]]


def displayed(frame):
    (table,) = output_blocks(shown({"text/html": frame._repr_html_()}), lambda address: None)
    return table


def printed(text):
    (table,) = printed_tables(f"The result:\n{text}\nDone.")
    return table


def written(suffix, *blocks, title="Title"):
    return render_document(Document(title, "", list(blocks)), Path(f"out{suffix}"), Path())


@pytest.mark.parametrize("read", [displayed, printed])
@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (ORDERS[["city", "kind", "units"]], BY_TWO),
        (ORDERS.groupby(["city", "kind"])[["units"]].sum(), BY_TWO),
        (
            ORDERS.pivot(index="city", columns="kind", values="net price"),
            [["city", "hat", "red shoe"], ["New York", "1.5", "2.25"], ["Rome", "–", "4.00"]],
        ),
        (
            pd.DataFrame({"a": [1 / 3, 2e-3 / 3], "b": [1234567890.5, 2e7 / 3]}, ["x", "y"]),
            [
                ["", "a", "b"],
                ["x", "0.333333", "1,234.57 million"],
                ["y", "0.000667", "6.67 million"],
            ],
        ),
    ],
)
def test_a_frame_is_one_table_whether_displayed_or_printed(read, frame, expected):
    assert texts(for_a_reader(read(frame))) == expected


def test_other_forms_of_table():
    assert texts(printed(ORDERS.groupby(["city", "kind"]).units.sum())) == BY_TWO
    assert texts(printed(ORDERS[BY_TWO[0]].to_string(index=False))) == BY_TWO
    assert texts(displayed(pl.from_pandas(ORDERS[BY_TWO[0]]))) == BY_TWO
    levels = displayed(ORDERS.groupby("city")[["units"]].agg(["min", "max"]))
    assert texts(levels)[0] == ["city", "units min", "units max"]
    assert "500 rows" in displayed(pd.DataFrame({"n": range(500)})).note


@pytest.mark.parametrize(
    "text", ["mean: 12.5\nmost: 99.1", "a  1\nb  2\nc  3", "[[1 2]\n [3 4]]", "One line\nAnd more"]
)
def test_other_text_is_no_table(text):
    assert [*printed_tables(text)] == []


def test_a_printed_number_never_lands_under_the_wrong_heading():
    chance = np.random.default_rng(0)
    names = ["n", "net price", "2024", "a b c", "a_long_column_name", "Q 1"]
    makers = [
        lambda: chance.integers(-999, 999, 4),
        lambda: chance.normal(0, 50, 4).round(1),
        lambda: chance.choice(["New York", "Los Pinos", "Zone 1", "Zone 2", "x"], 4),
        lambda: chance.choice(["Zone 1", "Zone 2"], 4),
    ]
    found = 0
    for _, index in itertools.product(range(100), (True, False)):
        columns = chance.choice(names, 3, replace=False)
        frame = pd.DataFrame({name: makers[chance.integers(4)]() for name in columns})
        for table in printed_tables(frame.to_string(index=index)):
            found += 1
            cells = [row[table.labels :] for row in texts(table)]
            assert cells == [[*frame], *frame.astype(str).to_numpy().tolist()], frame
    assert found > 60


def slide_texts(content):
    shapes = [s for slide in pptx.Presentation(io.BytesIO(content)).slides for s in slide.shapes]
    cells = [cell for shape in shapes if shape.has_table for cell in shape.table.iter_cells()]
    frames = [part.text_frame for part in [*shapes, *cells] if hasattr(part, "text_frame")]
    return [paragraph.text for frame in frames for paragraph in frame.paragraphs]


def word_texts(content):
    file = docx.Document(io.BytesIO(content))
    cells = [cell for table in file.tables for row in table.rows for cell in row.cells]
    return [part.text for part in [*file.paragraphs, *cells]]


def page_texts(content):
    page = BeautifulSoup(content, "html.parser")
    assert not page.select("script, img, a, b, iframe")
    return [tag.get_text() for tag in page.select("h1, h2, p, li, th, td")]


def markdown_texts(content):
    return page_texts(MarkdownIt("commonmark").enable("table").render(content.decode()))


READERS = {".pptx": slide_texts, ".docx": word_texts, ".html": page_texts, ".md": markdown_texts}


@pytest.mark.parametrize("suffix", READERS)
def test_text_stays_text(suffix):
    text = "1. <script>a</script> ![b](c) | *d* `e` &lt; <b>"
    spans = spans_of(text)
    blocks = [
        Heading(1, spans),
        Paragraph(spans),
        Paragraph(spans_of(text, "code")),
        Paragraph(spans, "item"),
        Table([spans], [[spans]], caption=text),
        Paragraph(spans_of("\x00\x1b\ud800")),
    ]
    assert READERS[suffix](written(suffix, *blocks, title=text).content).count(text) == 8


@pytest.mark.parametrize("suffix", [".docx", ".pptx"])
def test_a_large_table_is_split_and_loses_nothing(suffix):
    values = [[f"r{row}c{column}" for column in range(24)] for row in range(40)]
    header = [spans_of(f"column{number}") for number in range(24)]
    content = written(suffix, Table(header, [[*map(spans_of, row)] for row in values], 1)).content
    shown = READERS[suffix](content)
    assert {value for row in values for value in row} <= set(shown)
    assert (shown.count("r0c0") > 1, shown.count("r0c1")) == (True, 1)
    if suffix == ".docx":
        for table in docx.Document(io.BytesIO(content)).tables:
            assert sum(column.width.inches for column in table.columns) <= 6.51


def test_nothing_leaves_its_slide_or_covers_anything():
    words = [f"word{number}" for number in range(900)]
    long = spans_of(" ".join(words))
    figures = [
        Figure(Picture("image/png", png(size)), "Alt", "Caption", ["An insight. " * 9] * count)
        for size, count in [((600, 400), 2), ((300, 3000), 0), ((3000, 200), 12)]
    ]
    blocks = [Heading(1, long), Paragraph(long), *figures, Preformatted("x\n" * 70 + "y" * 500)]
    content = written(".pptx", *blocks, Table([], [[long, long]] * 5)).content
    deck = pptx.Presentation(io.BytesIO(content))
    for slide in deck.slides:
        boxes = [(s.left, s.top, s.left + s.width, s.top + s.height) for s in slide.shapes]
        assert all(box[2] <= deck.slide_width and box[3] <= deck.slide_height for box in boxes)
        for a, b in itertools.combinations(boxes, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
    assert set(words) <= set(" ".join(slide_texts(content)).split())


def test_word_gets_links_list_numbers_and_any_kind_of_picture():
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><circle r="4"/></svg>'
    pictures = [
        Picture("image/webp", png(form="WEBP")),
        Picture("image/svg+xml", svg),
        Picture("image/png", b"broken"),
        None,
    ]
    item = Paragraph([Span("Source", link="https://example.org")], "item", number=1)
    rendering = written(".docx", item, item, *(Figure(picture, "Alt") for picture in pictures))
    file = docx.Document(io.BytesIO(rendering.content))
    first, second = file.paragraphs[1:3]
    assert first.hyperlinks[0].url == "https://example.org"
    assert first._p.pPr.numPr.numId.val != second._p.pPr.numPr.numId.val
    assert (len(file.inline_shapes), "lacks 2 charts" in rendering.warnings[0]) == (2, True)


@pytest.mark.parametrize("suffix", [".docx", ".pptx"])
def test_without_the_flag_it_is_the_whole_notebook(tmp_path, suffix):
    table = shown({"text/html": ORDERS.to_html()})
    figure = shown({"image/png": base64.b64encode(png()).decode()})
    run = a_run("How many?", ran("count(orders)", "42", table, figure), answer="There are **42**.")
    outcome, output = exported(tmp_path, [new_markdown_cell("# Orders"), *run], f"out{suffix}")
    text = "\n".join(READERS[suffix](output.read_bytes()))
    for part in ("Orders", "Request: How many?", "count(orders)", "red shoe", "There are 42."):
        assert part in text
    assert outcome.warnings == []
