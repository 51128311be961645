"""The browser tool, in a real Chromium on sites on loopback."""

import base64
import hashlib
import io
import os
import re
import threading
from pathlib import Path

import pytest
from PIL import Image

from jupyter_agent.agent.actions import ActionTaken, UndoneActions
from jupyter_agent.agent.events import Notice
from jupyter_agent.features.web import permits, session

from support.kernel import wait_until
from support.web import SALES, Web, attachment, redirect, ref, silent

pytestmark = pytest.mark.browser

FORM = """<title>Form</title><p hidden>unseen</p><p id=log></p>
<script>const say = text => { log.textContent = `heard ${text}` }</script>
<form onsubmit="say(city.value + year.value + ok.checked); return false">
<label>City <input id=city onfocus="say('focus')"></label>
<label>Year <select id=year><option>2023<option>2024</select></label>
<label><input type=checkbox id=ok> Agree</label><button><div>Send</div></button></form>
<input type=password placeholder=Word value=swordfish>
<div ondblclick="say('twice')" onmouseover="say('over')">Tile</div>
<button onclick="say(confirm('Sure?'))">Remove</button>
<div draggable=true>Card</div>
<div ondragover="event.preventDefault()" ondrop="say('drop')">Bin</div>
<div id=host></div><iframe srcdoc="<button onclick='parent.log.append(1 + 1)'>Framed</button>">
</iframe><script>host.attachShadow({mode: "open"}).innerHTML = "<b>shaded</b>"</script>"""
UPLOAD = """<input type=file id=field name=File hidden
onchange="files[0].text().then(text => document.body.append(text))">
<button onclick="field.click()">Choose</button>"""


@pytest.fixture(scope="module")
def _shared():
    yield (web := Web())
    web.kit.close()


@pytest.fixture
def web(_shared, site, tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return _shared.begin(rules=f"allow network:{site.place}")


def test_a_form_is_read_and_used(web, site):
    # Under `local`, any connection of Chromium's own would be a question.
    web.begin(privacy="local", rules=f"allow network:{site.place}")
    text = web.browse("goto", value=site.serve(FORM)).text
    assert "select: Year = 2023 (of: 2023, 2024)" in text
    assert ("shaded" in text, "unseen" in text, "swordfish" in text) == (True, False, False)
    assert "button: Send ]" in text
    city = ref(text, "City")
    for action, target, value, expected in [
        ("focus", city, "", "heard focus"),
        ("fill", city, 'O"slo', 'City = O"slo'),
        ("select", "Year", 2024, "Year = 2024"),
        ("click", "agree", "", "Agree (checked)"),
        ("press", city, "Enter", 'heard O"slo2024true'),
        ("clear", city, "", "City (focused)"),
        ("hover", "Tile", "", "heard over"),
        ("double_click", "Tile", "", "heard twice"),
        ("click", "Remove", "", "heard false"),
        ("click", "Remove", "accept", "heard true"),
        ("drag", "Card", "Bin", "heard drop"),
        ("click", "Framed", "", "heard drop2"),
        ("fill", "Send", "a", "not an <input>"),
        ("click", "e99999", "", "no such element"),
        ("table", city, "", "not a table"),
    ]:
        assert expected in web.browse(action, target, value).text, action
    typed = web.browse("fill", "Word", "hunter2").text
    assert ("Word = ***" in typed, "hunter2" in typed) == (True, False)
    (picture,) = web.browse("screenshot").images
    assert Image.open(io.BytesIO(picture)).size == (768, 480)
    assert not web.questions


def test_moving_between_pages_and_tabs(web, site):
    late = "<script>setTimeout(() => document.body.append('At last'), 600)</script>Second"
    second = site.serve(late)
    first = site.serve(f"First <a href={second}>On</a> <a href={second} target=_blank>Tab</a>")
    link = ref(web.browse("goto", value=first).text, "On")
    assert "Second" in web.browse("click", link).text
    assert "At last" in web.browse("wait", value="at last").text
    assert "no such element" in web.browse("click", link).text
    assert "First" in web.browse("back").text
    assert "Second" in web.browse("forward").text
    assert "no later page" in web.browse("forward").text
    web.browse("back")
    assert re.search("(?s)A new tab.*Second", web.browse("click", "Tab").text)
    assert "First" in web.browse("back").text
    assert "status 404" in web.browse("goto", value=f"{site.url}/none").text
    assert "Only addresses" in web.browse("goto", value=Path("a.html").absolute().as_uri()).text


def test_a_long_page_is_read_in_parts_and_from_where_it_is_scrolled(web, site):
    page = "".join(f"<p>Line {number}</p>" for number in range(1200))
    first = web.browse("goto", value=site.serve(page + SALES)).text
    assert re.search(r"elsewhere on the page: \[e\d+ table: 3 rows", first)
    rest = web.browse("read", value=re.search(r"the value (\d+)", first)[1]).text
    assert re.findall(r"Line (\d+)", first + rest) == list(map(str, range(1200)))
    assert 15 < int(re.search(r"Line (\d+)", web.browse("scroll").text)[1]) < 25
    assert "Line 1199" in web.browse("scroll", value="bottom").text


def test_redirects_and_a_pages_own_requests_need_approval(web, site, other):
    inner = other.serve("Inner")
    allowed = {"rules": f"allow network:{site.place}"}
    for page in [
        redirect(inner),
        f"<img src={inner}><iframe src={inner}></iframe><script>fetch('{inner}')</script>",
        f"<img src={site.serve(redirect(inner))}>",
        f"<script>open('{inner}')</script>",
    ]:
        result = web.begin(**allowed).browse("goto", value=site.serve(page))
        assert f"Not connected to {other.place}. The user refused" in result.text, page
        assert (len(web.questions), other.connections) == (1, 0)
        assert other.place not in result.safe
    socket = f"<script>new WebSocket('ws://{other.place}').onerror = e => document.title = 'No'"
    web.begin(**allowed).browse("goto", value=site.serve(f"{socket}</script>"))
    wait_until(lambda: "No (http" in web.browse("read").text)
    assert (len(web.questions), other.connections) == (1, 0)
    moved = site.serve(redirect(inner))
    assert "Inner" in web.begin("once", **allowed).browse("goto", value=moved).text
    assert web.begin(**allowed).browse("goto", value=moved).failed


def test_one_refusal_ends_a_pages_questions(web, site, other):
    names = [f"http://{name}.localhost:{other.server_port}" for name in "abc"]
    text = web.browse("goto", value=site.serve("".join(f"<img src={n}>" for n in names))).text
    assert (text.count("Not connected"), len(web.questions), other.connections) == (3, 1, 0)


def test_a_page_loses_its_connections_when_the_run_ends(web, site):
    hung_up = threading.Event()
    stream = site.serve(lambda handler: (silent(handler), hung_up.set()))
    web.browse("goto", value=site.serve(f"Kept<script>new EventSource('{stream}')</script>"))
    assert not hung_up.is_set()
    web.begin()
    wait_until(hung_up.is_set)
    assert "Kept" in web.browse("read").text


@pytest.mark.heavy
def test_the_environments_proxy_is_used(web, site, monkeypatch):
    def relay(handler):
        handler.begin()
        while handler.rfile.readline().strip():
            pass
        handler.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\nRelayed")

    monkeypatch.setattr(permits, "resolve", lambda host: [])
    monkeypatch.setenv("http_proxy", site.url)
    monkeypatch.setenv("no_proxy", "elsewhere.test")
    site.serve(relay, "shop.test:80")
    assert "Relayed" in web.begin("once").browse("goto", value="http://shop.test/").text


@pytest.mark.heavy
def test_a_socks_proxy_is_used(web, site, company, monkeypatch):
    monkeypatch.setattr(permits, "resolve", lambda host: [])
    company.login = "ada:secret"
    company.use("ALL_PROXY", "socks5", company.login)
    url = company.publish(site.serve("Relayed"), "shop.test", "http")
    assert "Relayed" in web.begin("once").browse("goto", value=url).text


def test_a_proxys_refusal_and_a_companys_certificate_are_explained(web, site, company, monkeypatch):
    monkeypatch.setattr(permits, "resolve", lambda host: [])
    company.use(bundle="SSL_CERT_FILE")
    url = company.publish(site.serve("Relayed"), "shop.test")
    web.begin("once", "once", "once")
    assert "add your company's authority to Chromium's" in web.browse("goto", value=url).text
    assert "that it allows this host" in web.browse("goto", value="https://other.test").text
    company.login = "ada:secret"
    assert "Put your login" in web.browse("goto", value="https://third.test").text
    assert set(company.asked) == {"shop.test", "other.test"}


def left_by_undo(web):
    return UndoneActions(
        [e.action for e in web.events if isinstance(e, ActionTaken) and e.action]
    ).left_lines


def test_what_is_sent_to_a_site_is_named(web, site, other):
    site.serve(
        f"""<form action=/get><input name=key value=k><button>Get</button></form>
        <form method=post action=/post><button>Post</button></form><a href=/get>Link</a>
        <button onclick="fetch('/api', {{method: 'POST'}});
          fetch('{other.url}/refused', {{method: 'POST'}})">Script</button>""",
        "/get",
    )
    site.serve("Sent", "/post")
    web.browse("goto", value=f"{site.url}/get")
    web.browse("click", "Link")
    assert not left_by_undo(web)
    for name in ("Script", "Get", "Get", "Post"):
        web.browse("click", name)
    sent = [
        f"a POST request to {site.url}/api",
        *(f"a form to {site.url}/{p}" for p in ("get", "post")),
    ]
    assert left_by_undo(web) == [f"Not taken back: the browser sent {what}." for what in sent]
    notices = [e.text for e in web.events if isinstance(e, Notice) and "sent" in e.text]
    assert notices == [f"The browser sent {what}. That can't be undone." for what in sent]


def accept_socket(handler):
    key = handler.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    proof = base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
    handler.protocol_version = "HTTP/1.1"
    handler.begin(
        101, {"upgrade": "websocket", "connection": "upgrade", "sec-websocket-accept": proof}
    )
    handler.rfile.read()


def test_a_websocket_is_named_once_it_sends(web, site):
    site.serve(accept_socket, "/chat")
    page = f"""<button onclick="line.send('a'); line.send('b')">Say</button><script>
        const line = new WebSocket('ws://{site.place}/chat?key=k');
        line.onopen = () => document.body.append('Connected')</script>"""
    web.browse("goto", value=site.serve(page))
    wait_until(lambda: "Connected" in web.browse("read").text)
    assert not left_by_undo(web)
    web.browse("click", "Say")
    wait_until(lambda: web.browse("read") and left_by_undo(web))
    sent = f"messages to ws://{site.place}/chat"
    assert left_by_undo(web) == [f"Not taken back: the browser sent {sent}."]


def test_a_table_is_taken_as_it_is_seen(web, site):
    page = """<div role=grid aria-rowcount=50><div role=row><b role=columnheader>Land</b>
    <b role=columnheader>Price</b><b role=columnheader>Sold</b></div>
    <div role=row><b role=rowheader>Peru</b><b role=cell aria-colspan=2><input value=3></b></div>
    <div role=row><b role=rowheader>Mali</b><b role=cell><i style="text-decoration: line-through"
    ><b>20</b></i>15</b><b role=cell><input type=checkbox checked></b></div>
    <div role=row><b role=rowheader>Laos</b><b role=cell><select><option>1<option selected>2
    </select></b><div role=cell><table><tr><td>a<td>b<tr><td>1<td><i>2</i>3</table></div></div>"""
    table = ref(web.browse("goto", value=site.serve(page)).text, "table")
    assert "ends in .csv" in web.browse("table", table, "t.json").text
    text = web.browse("table", table, "t.csv").text
    assert Path("t.csv").read_text().splitlines() == [
        "Land,Price,Sold",
        "Peru,3,3",
        "Mali,15,checked",
        "Laos,2,a | b; 1 | 23",
    ]
    assert all(words in text for words in ("4 rows of 50", "Struck-out", "Digits"))


def test_uploads_stay_in_the_working_folder_unless_approved(web, site, tmp_path):
    for path in ("mine.txt", "../outer.txt", ".env"):
        Path(path).write_text(f"Read {path}")
    os.symlink(tmp_path / "outer.txt", "link.txt")
    web.browse("goto", value=site.serve(UPLOAD))
    assert "Read mine.txt" in web.browse("upload", "Choose", "mine.txt").text
    assert f"mine.txt to a page of {site.place}" in left_by_undo(web)[0]
    assert "no such file" in web.browse("upload", "File", "none.txt").text
    assert not web.questions
    assert all(web.browse("upload", "File", p).failed for p in ("../outer.txt", "link.txt", ".env"))
    assert len(web.questions) == 3
    assert "Read ../outer.txt" not in web.browse("read").text
    assert "Read ../outer.txt" in web.begin("yes", "once").browse("upload", "File", "link.txt").text
    assert "Upload this file" in web.questions[1]


def test_a_download_overwrites_nothing_unasked(web, site):
    Path("mine.csv").write_text("precious")
    url = site.serve(attachment("sales.csv", "a,b\n1,2\n"))
    assert "sent the file sales.csv" in web.browse("goto", value=url).text
    assert "refused to let you write to a file" in web.browse("download", value="mine.csv").text
    assert Path("mine.csv").read_text() == "precious"


def test_under_schema_only_a_pages_structure_may_be_sent(web, site):
    result = web.browse("goto", value=site.serve(SALES + "<a href=/Oslo>Oslo</a>"))
    safe = re.sub(r"e\d+", "e", result.safe)
    assert safe == "The page's text is withheld. [e table: 3 rows, 2 columns] [e link]"


@pytest.mark.heavy
def test_what_is_missing_is_named(site, tmp_path, monkeypatch):
    def text(**settings):
        return Web().begin(approve="none", **settings).browse("goto", value=site.url).text

    assert "The chromium setting" in text(chromium=str(tmp_path / "none"))
    assert "playwright install chromium" in text(chromium="false")
    monkeypatch.setattr(session, "find_spec", lambda name: None)
    assert "pip install playwright" in text()
