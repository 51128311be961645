"""From a page's table to its file."""

import pytest

from jupyter_agent.features.web import table_csv, tables
from jupyter_agent.features.web.html_text import read_html

HEAD, ROW = "<tr><th>Land<th>Pop<th>GDP", "<tr><td>Peru<td>34<td>2"
NUMBERS = "column_1,column_2,column_3"


def csv_of(html, may_guess=True):
    (grid,) = read_html(f"<table>{html}</table>", "http://a.test").tables.values()
    return table_csv.to_csv(grid, may_guess=may_guess)


@pytest.mark.parametrize("head", [HEAD, f"<thead>{HEAD}</thead>"])
@pytest.mark.parametrize(
    ("body", "lines", "notes"),
    [
        (f"<tr><th scope=row>Mali<td><td>{ROW}", ["Mali,,", "Peru,34,2"], []),
        (f"<tr><th>Mali<td><td>{ROW}", ["Mali,,", "Peru,34,2"], []),
        (f"<tr><th colspan=3>South{ROW}", ["South,,", "Peru,34,2"], [table_csv.ACROSS]),
        (f"<tr><th>All<th>9<th>8{ROW}", ["All,9,8", "Peru,34,2"], [table_csv.HEADINGS]),
        (f"<tfoot><tr><th>All<th>9<th>8<tbody>{ROW}", ["Peru,34,2", "All,9,8"], [table_csv.FOOT]),
        (f"{ROW}<tfoot>{HEAD}", ["Peru,34,2"], []),
        (f"<tr><td rowspan=0>A<td>1<td>2<tbody>{ROW}", ["A,1,2", "Peru,34,2"], []),
    ],
)
def test_no_row_of_the_body_joins_the_header(head, body, lines, notes):
    table = csv_of(head + body)
    assert (table.csv.splitlines(), table.notes) == (["Land,Pop,GDP", *lines], notes)


@pytest.mark.parametrize(
    ("html", "guessed", "marked"),
    [
        (f"<tr><td>Land<td>Pop<td>GDP{ROW}{ROW}", "Land,Pop,GDP", NUMBERS),
        (f"<tr><th>Land<td>Pop<td>GDP{'<tr><th>A<td>1<td>2' * 2}", NUMBERS, NUMBERS),
        (f"<tr><td>Ada<td>Gout<td>Leeds{'<tr><td>Al<td>Flu<td>York' * 2}", NUMBERS, NUMBERS),
        (f"<tr><th colspan=3>Ada{ROW}{ROW}", NUMBERS, NUMBERS),
        (f"<tr><td>Land<th>Pop<th>GDP{ROW}", "Land,Pop,GDP", "Land,Pop,GDP"),
        (f"<tr><td><th>A<th>A{ROW}", "column_1,A,A.1", "column_1,A,A.1"),
        (f"<tr><th rowspan=2>L<th colspan=2>Y<tr><th>a<th>b{ROW}", "L,Y a,Y b", "L,Y a,Y b"),
    ],
)
def test_a_header_is_marked_or_is_said_to_be_a_guess(html, guessed, marked):
    free, strict = csv_of(html), csv_of(html, may_guess=False)
    assert [table.csv.splitlines()[0] for table in (free, strict)] == [guessed, marked]
    assert (table_csv.GUESSED in free.notes) == (guessed != marked)
    assert (table_csv.NUMBERED in strict.notes) == (marked == NUMBERS)


@pytest.mark.parametrize(
    ("cell", "value", "notes"),
    [
        ("<del>20</del><ins>15</ins>", "15", [tables.STRUCK]),
        ("<b style='text-decoration: line-through'><b>2</b>0</b>15", "15", [tables.STRUCK]),
        ("<s>20", "~~20~~", [tables.STRUCK]),
        ("<img alt=Yes>", "Yes", []),
        ("<svg aria-label=No><title>x</title></svg>", "No", []),
        ("<img alt=Down>3", "3", [tables.LABELS]),
        ("3<span class=sr-only>4</span>", "3", [tables.LABELS]),
        ("<input value=3><input type=hidden value=9><input type=password value=9>", "3", []),
        ("<input type=checkbox>", "unchecked", []),
        ("<select><option>a<option selected>b<option>c</select>", "b", []),
        ("<select> <option>a</option> <option>b</option> </select>", "a", []),
        ("20<br>150", "20 | 150", []),
        ("<b>19</b><small>99</small>", "1999", [tables.JOINED]),
        ("<table><tr><td>20<td>150</table>", "20 | 150", [tables.NESTED]),
    ],
)
def test_what_a_cell_holds(cell, value, notes):
    table = csv_of(f"{HEAD}<tr><td>A<td>{cell}<td>7{ROW}")
    assert (table.csv.splitlines()[1:], table.notes) == ([f"A,{value},7", "Peru,34,2"], notes)


def test_tables_inside_tables():
    def sizes(html):
        return [len(grid.rows) for grid in read_html(html, "http://a.test").tables.values()]

    inner = f"<table>{HEAD}{ROW * 29}</table>"
    assert sizes(f"<table>{HEAD}<tr><td>A<td>{inner}<td>7{ROW}</table>") == [30, 3]
    assert sizes(f"<table><tr><td>Logo<td>Menu<tr><td>Links<td>{inner}</table>") == [30]
    assert len(sizes(f"<table>{HEAD}{ROW}<td>" * 500)) < 20
