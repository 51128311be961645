"""From HTML to the text that the model reads."""

import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.features.web.html_text import excerpt, read_html
from jupyter_agent.features.web.table_csv import to_csv


def test_a_page_becomes_text():
    html = """<title>T</title><style>p {}</style><script>if (a<b) go("</p>")</script><![odd]>
        <h2><div>Fish &amp; chips</div></h2><div hidden><div>no</div>no</div>
        <p>One <b>t</b>wo<br>three
        <ul><li><a href="../x?a=1">far</a><li><a href="javascript:go()">near</a></ul>
        <img alt="a cod"><pre>if a:\n  b</pre>"""
    assert read_html(html, "http://a.test/b/c").text.split("\n") == [
        *("T", "## Fish & chips", "One two", "three", "- [far](http://a.test/x?a=1)", "- near"),
        *("(image: a cod)", "if a:", "  b"),
    ]


def rows_of(html):
    tables = read_html(html, "http://a.test").tables.values()
    return [list(csv.reader(io.StringIO(to_csv(grid, may_guess=True).csv))) for grid in tables]


def test_spans_are_spread_and_headings_joined():
    html = """<table><tr><td>Layout<td><table><caption>Sales</caption>
        <thead><tr><th colspan=3>All shops<tr><th rowspan=2>Shop<th colspan=2>2024
        <tr><td>Q1<td>Q2</thead>
        <tr><th rowspan=2><a href=/a>A, "the"</a><td>1<span style="display: none">9</span><td>2
        <tr><td>3<sup>1</sup><br>or so</table></table>"""
    assert rows_of(html) == [
        [["Shop", "2024 Q1", "2024 Q2"], ['A, "the"', "1", "2"], ['A, "the"', "3^1 or so", ""]]
    ]
    assert "Layout\n[table 1: 5 rows, 3 columns] Sales\n" in read_html(html, "http://a.test").text


def test_spans_cannot_ask_for_endless_cells():
    assert rows_of("<table><tr><td colspan=999999 rowspan=0>a" + "<tr>" * 5000) == []


TAGS = ["table", "tr", "td", "th", "thead", "caption", "a", "pre", "li", "svg", "base", "div"]
TAGS += ["tfoot", "del", "select", "option", "input"]
PIECES = [f"<{end}{tag}>" for tag in TAGS for end in ("", "/")]
PIECES += [
    "x",
    "<![",
    "<!--",
    "&#",
    "<td rowspan=0 colspan=²>",
    "<a href='http://['>",
    "<p hidden>",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_markup_gives_rectangles(html):
    assert all(len({len(row) for row in rows}) == 1 for rows in rows_of(html))


@given(st.text("ab\n", max_size=60), st.integers(2, 20))
def test_excerpts_leave_nothing_out(text, size):
    parts, start = [], 0
    while start is not None:
        part, start = excerpt(text, start, size)
        parts.append(part)
    assert max(map(len, parts)) <= size
    assert "".join(parts).replace("\n", "") == text.replace("\n", "")
