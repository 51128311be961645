"""Tables in a web page or a PDF. The cell makes CSV of their text, which is read as any other."""

from dataclasses import replace
from io import StringIO
from typing import Any

import pandas as pd

from ...base.errors import UsageError
from ...code.writing import Code, call, literal, literals
from .delimited import TextFile, inspect_file
from .rows import Row, is_figure, is_word
from .sources import FORMATS, Source, choose, needing
from .table import PATH, Table
from .wording import other_choices, quoted

Rows = list[list[str | None]]
# So that no row is taken for the header, and no text for a number, before we have seen them.
_PLAIN_TAGS = {"th": "td", "thead": "tbody"}
_AS_TEXT: dict[str, Any] = {"keep_default_na": False, "thousands": None}
_LINE_POINTS = 3


def inspect_page(source: Source, wanted: str) -> Table:
    from bs4 import BeautifulSoup

    with source.open() as file:
        tags = BeautifulSoup(file.read(), "lxml").find_all("table")
    # A table that holds another is only there for the page's layout.
    sizes = {at: len(tag.find_all("td")) for at, tag in enumerate(tags) if not tag.find("table")}
    if not any(sizes.values()):
        raise UsageError(
            f"{source.name} is a web page or XML with no table, whatever its name says. "
            f"Save the data as {FORMATS}, or try pd.read_xml."
        )
    at, notes = _chosen(
        {at: (n, tags[at].get_text(" ")) for at, n in sizes.items()}, wanted, source
    )
    for tag in tags[at].find_all(list(_PLAIN_TAGS)):
        tag.name = _PLAIN_TAGS[tag.name]
    for mark in (marks := tags[at].find_all("sup")):
        mark.insert(0, "^")  # Or a footnote's number would become the figure's last digit.
    width = pd.read_html(StringIO(str(tags[at])))[0].shape[1]
    converters = dict.fromkeys(range(width), str)
    cells = pd.read_html(StringIO(str(tags[at])), converters=converters, **_AS_TEXT)[0]
    table = _as_table(source, cells, notes)
    options = {"converters": Code(f"dict.fromkeys(range({width}), str)")} | _AS_TEXT
    reading = call("pd.read_html", "StringIO(str(_table))", **literals(options))
    table.before = [
        f'_table = BeautifulSoup(Path({PATH}).read_bytes(), "lxml").find_all("table")[{at}]',
        f"for _tag in _table.find_all({literal(list(_PLAIN_TAGS))}):",
        f"    _tag.name = {literal(_PLAIN_TAGS)}[_tag.name]",
    ]
    if marks:
        table.before.append('for _tag in _table.find_all("sup"):\n    _tag.insert(0, "^")')
    table.before.append(f"_cells = {reading}[0]")
    return table


def inspect_pdf(source: Source, wanted: str) -> Table:
    with needing("pdf", source.name):
        import pdfplumber
        from pdfplumber.utils.clustering import cluster_objects

    with pdfplumber.open(source.path) as pdf:
        ruled = [rows for page in pdf.pages for rows in page.extract_tables()]
        is_ruled = any(len(rows) > 1 and len(rows[0]) > 1 for rows in ruled)
        words = (page.extract_words(keep_blank_chars=True) for page in pdf.pages)
        lines = (line for page in words for line in cluster_objects(page, "top", _LINE_POINTS))
        phrases = (
            [] if is_ruled else [[word["text"] for word in line] for line in lines if line[1:]]
        )
    if is_ruled:
        table = _ruled_table(source, ruled, wanted)
    elif len(phrases) > 2:
        table = _table_of_phrases(source, phrases)
    else:
        raise UsageError(
            f"No table was found in {source.name}. If it is a scan, it needs OCR first. "
            f"Otherwise ask for the data as {FORMATS}."
        )
    assert table.layout
    for header in table.layout.header.rows[:1]:  # A later page may repeat it.
        first = header.filled[0]
        again = f"_cells.duplicated() & _cells[{first}].eq({literal(header.cells[first])})"
        table.before.append(f"_cells = _cells[~({again})]")
    table.before.insert(0, f"with pdfplumber.open({PATH}) as _pdf:")
    return table


def _ruled_table(source: Source, pieces: list[Rows], wanted: str) -> Table:
    groups: dict[int, list[Rows]] = {}
    for at, piece in enumerate(pieces):
        last = next(reversed(groups.values()), [])
        if last and _continues(last[0], piece):
            last.append(piece)
        else:
            groups[at] = [piece]
    summaries = {
        at: (
            sum(len(piece) * len(piece[0]) for piece in group),
            " ".join(filter(None, group[0][0])),
        )
        for at, group in groups.items()
    }
    at, notes = _chosen(summaries, wanted, source)
    group, header = groups[at], groups[at][0][0]
    table = _as_table(source, pd.DataFrame([row for piece in group for row in piece]), notes)
    table.before = ["    _tables = [rows for page in _pdf.pages for rows in page.extract_tables()]"]
    choices = {
        "": pieces,
        f" if len(rows[0]) == {len(header)}": [p for p in pieces if len(p[0]) == len(header)],
        f" if rows[0] == {literal(header, packed=True)}": [p for p in pieces if p[0] == header],
    }
    choice = next((test for test, chosen in choices.items() if chosen == group), None)
    if choice is None:
        table.before.append(f'assert len(_tables) == {len(pieces)}, "The pages have changed"')
        choice = f"[{at}:{at + len(group)}]"
    table.before.append(f"_cells = pd.DataFrame([row for rows in _tables{choice} for row in rows])")
    return table


def _continues(first: Rows, piece: Rows) -> bool:
    """Whether the table continues on the next page, under the same header or under none."""
    has_figures = [
        any(is_figure(c or "") for row in rows for c in row) for rows in (first, piece[:1])
    ]
    is_new = has_figures == [True, False] and piece[0] != first[0]
    return len(piece[0]) == len(first[0]) and not is_new


def _table_of_phrases(source: Source, phrases: list[list[str]]) -> Table:
    note = "The table has no rules, so its columns were told apart by their spacing. Check them."
    table = _as_table(source, pd.DataFrame(phrases), [note])
    assert table.layout
    if gaps := [row for row in table.layout.body if len(row.filled) < table.layout.width]:
        raise UsageError(
            f"The table in {source.name} has no rules, and it is unclear which values the row "
            f"{quoted(gaps[0].opening)} lacks. Ask for the data as {FORMATS}."
        )
    table.before = [
        "    _words = [page.extract_words(keep_blank_chars=True) for page in _pdf.pages]",
        f'_pages = [cluster_objects(words, "top", {_LINE_POINTS}) for words in _words]',
        "_lines = [line for page in _pages for line in page if len(line) > 1]",
        '_cells = pd.DataFrame([[word["text"] for word in line] for line in _lines])',
    ]
    return table


def _chosen(
    tables: dict[int, tuple[int, str]], wanted: str, source: Source
) -> tuple[int, list[str]]:
    """The wanted table, or else the largest, and any note. `tables` has their sizes and texts."""
    numbers = {str(number): at for number, at in enumerate(tables, 1)}
    if wanted:
        return numbers[choose(wanted, list(numbers), "table", source.name)], []
    largest = max(tables, key=lambda at: tables[at][0])
    others = [f"{number}: {tables[at][1]}" for number, at in numbers.items() if at != largest]
    return largest, other_choices("the largest table", others, 8)


def _as_table(source: Source, cells: Any, notes: list[str]) -> Table:
    content = cells.to_csv(index=False, header=False).encode()
    table = inspect_file(TextFile(replace(source, content=content), reshape=_without_spans))
    table.argument = "StringIO(_cells.to_csv(index=False, header=False))"
    table.notes += notes
    return table


def _without_spans(row: Row) -> Row:
    """pandas repeats a title or a note in each column that it spans."""
    is_spanning = len(row.cells) > 1 and len(set(row.cells)) == 1 and is_word(row.first)
    return replace(row, cells=row.cells[:1], read=row.cells) if is_spanning else row
