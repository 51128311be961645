"""Addresses, permits and markup. Nothing here connects, or looks a name up."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.base.chromium import programs
from jupyter_agent.base.errors import UsageError
from jupyter_agent.features.web import permits
from jupyter_agent.features.web.addresses import (
    Place,
    WebError,
    is_private,
    is_this_machine,
    place_of,
)
from jupyter_agent.features.web.markup import excerpt, read_html
from jupyter_agent.features.web.sheets import sheet_of

from support.web import Web

PUBLIC = "93.184.215.14"
NAMES = {"open.test": [PUBLIC], "intranet.test": ["10.1.2.3"], "both.test": [PUBLIC, "fd00::1"]}


def test_addresses_are_told_apart():
    private = [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1"),
        *("169.254.1.1", "100.64.0.1", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1%eth0"),
        *("fd00::1", "fec0::1", "ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1"),
        "2002:a00:1::",
    ]
    public = [PUBLIC, "172.32.0.1", "2606:2800:21f::1", f"::ffff:{PUBLIC}", f"64:ff9b::{PUBLIC}"]
    assert list(filter(is_private, private + public)) == private
    own = ["localhost", "app.localhost", "127.0.0.2", "::1"]
    assert list(filter(is_this_machine, [*own, "localhost.test", "10.0.0.1"])) == own


def test_urls_are_read():
    assert str(place_of("HTTPS://me:pw@Bücher.test./a")) == "xn--bcher-kva.test:443"
    assert str(place_of("http://[::1]:81")) == "[::1]:81"
    for url in ("file:///a", "ftp://a.test", "javascript:1", "data:,a", "a.test", "http://", ""):
        with pytest.raises(WebError, match="Only addresses that begin with http"):
            place_of(url)
    for url in ("http://a.test:99999", "http://[", "http://a..test"):
        with pytest.raises(WebError, match="can't be read"):
            place_of(url)


@pytest.mark.parametrize(
    ("host", "settings", "asks", "passes", "is_looked_up"),
    [
        ("open.test", {}, False, True, True),
        ("intranet.test", {}, True, False, True),
        ("both.test", {}, True, False, True),
        ("unknown.test", {}, False, False, True),
        ("intranet.test", {"approve": "none"}, False, True, True),
        ("intranet.test", {"rules": "allow network:intranet.test:*"}, False, True, True),
        ("open.test", {"rules": "ask network"}, True, False, False),
        ("open.test", {"rules": "deny network", "approve": "none"}, False, False, False),
        ("open.test", {"privacy": "local"}, True, False, False),
        ("open.test", {"privacy": "local", "approve": "none"}, True, False, False),
        ("open.test", {"privacy": "local", "rules": "allow network:open.*"}, False, True, True),
    ],
)
def test_what_needs_approval(monkeypatch, host, settings, asks, passes, is_looked_up):
    looked_up = []
    monkeypatch.setattr(permits, "resolve", lambda h: looked_up.append(h) or NAMES.get(h, []))
    monkeypatch.setenv("no_proxy", "*")
    web = Web().begin(**settings)
    held, routes = permits.Permits(web.context.approvals, settings.get("privacy", "full")), []
    for _ in range(2):
        try:
            routes.append(held.route(Place(host, 443), "a page").addresses)
        except WebError as error:
            assert host not in error.safe  # noqa: PT017
    assert (len(web.questions), bool(looked_up)) == (asks, is_looked_up)
    assert routes == ([NAMES[host]] * 2 if passes else [])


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
    return [list(csv.reader(io.StringIO(sheet_of(grid, may_guess=True).csv))) for grid in tables]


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


def test_the_chromium_setting_wins_or_is_refused(tmp_path):
    (program := tmp_path / "mine").touch(0o755)
    assert programs(str(program)) == [str(program)]
    with pytest.raises(UsageError, match="The chromium setting"):
        programs(str(tmp_path / "missing"))


def test_settings_choose_the_tools():
    def names(**settings):
        return [tool.name for tool in Web().begin(**settings).tools]

    search = {"searxng_url": "http://localhost:1"}
    assert names() == names(**search, privacy="schema") == ["fetch_page", "browser"]
    assert names(**search, browser=False) == ["fetch_page", "web_search"]
    assert names(**search, web=False) == ["browser"]
