"""The browser on pages that are endless, slow or greedy."""

import os
import time

import psutil
import pytest

from jupyter_agent.agent.questions import Answer
from jupyter_agent.features.web import session, tabs

from support.web import Web, alive, endless, redirect, ref

pytestmark = pytest.mark.browser


@pytest.fixture
def web(site, tmp_path, monkeypatch):
    """Each test has its own browser, as most of them end it."""
    monkeypatch.chdir(tmp_path)
    yield (web := Web()).begin(rules=f"allow network:{site.place}")
    web.kit.close()


def test_an_endless_page_is_bounded(web, site):
    page = endless(b"<table><tr><td>On and on.</table><!--" + b"." * 50_000 + b"-->")
    text = web.browse("goto", value=site.serve(page)).text
    assert "Only the page's first 5" in text
    assert len(text) < 9000
    assert "incomplete" in web.browse("table", ref(text, "table")).text


@pytest.mark.heavy
def test_a_timeout_ends_a_page_that_spins(web, site):
    web.browse("goto", value=site.serve("<button onclick='while (true);'>Spin</button>"))
    started = psutil.Process(web.kit._session._worker.pid).children(recursive=True)
    assert "timed out" in web.begin(timeout=0.5).browse("click", "Spin").text
    assert started
    assert not alive(started)
    assert "Begin with goto" in web.browse("read").text


@pytest.mark.heavy
def test_an_approval_that_came_too_late_for_the_page_is_reported(web, site, other):
    web.context.approvals.dialogue.respondent = lambda question: time.sleep(33) or Answer("once")
    moved = site.serve(redirect(other.serve("Inner")))
    assert "allowed now, but the page gave up" in web.browse("goto", value=moved).text
    assert "Inner" in web.browse("goto", value=moved).text


@pytest.mark.heavy
def test_a_slow_page_is_waited_for(web, site):
    def slowly(handler):
        time.sleep(tabs.READY_SECONDS + 1)
        handler.begin()
        handler.wfile.write(b"<p>Begun")
        time.sleep(tabs.READY_SECONDS + 1)
        handler.wfile.write(b"<p>Whole")

    web.browse("goto", value=site.serve(f"<a href={site.serve(slowly)}>On</a>"))
    assert web.browse("click", "On").text.endswith("Begun\nWhole")


@pytest.mark.heavy
def test_a_page_that_takes_ever_more_memory_is_closed(web, site, monkeypatch):
    monkeypatch.setattr(session, "MAX_MEMORY_BYTES", 900_000_000)
    page = "<script>const all = []; while (true) all.push(new Uint8Array(1e7).fill(1))</script>"
    assert "closed, as it took over 900" in web.browse("goto", value=site.serve(page)).text
    assert "Fine" in web.browse("goto", value=site.serve("Fine")).text


@pytest.mark.heavy
def test_an_endless_download_is_ended(web, site, monkeypatch):
    monkeypatch.setattr(session, "MAX_FILE_BYTES", 20_000_000)
    url = site.serve(endless(headers={"content-disposition": "attachment"}))
    text = web.browse("goto", value=url).text + web.browse("download").text
    assert "downloads passed 20" in text
    assert os.listdir() == []
