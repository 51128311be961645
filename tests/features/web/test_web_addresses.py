"""Which addresses and tools a run may use. Nothing here connects, or looks a name up."""

import pytest

from jupyter_agent.base.chromium import programs
from jupyter_agent.base.errors import UsageError
from jupyter_agent.base.network import is_this_machine
from jupyter_agent.features.web import permits
from jupyter_agent.features.web.addresses import (
    Endpoint,
    WebError,
    endpoint_of,
    is_private,
)

from support.web import Web

PUBLIC = "93.184.215.14"
NAMES = {"open.test": [PUBLIC], "intranet.test": ["10.1.2.3"], "both.test": [PUBLIC, "fd00::1"]}


def test_private_addresses_are_recognised():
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
    assert str(endpoint_of("HTTPS://me:pw@Bücher.test./a")) == "xn--bcher-kva.test:443"
    assert str(endpoint_of("http://[::1]:81")) == "[::1]:81"
    for url in ("file:///a", "ftp://a.test", "javascript:1", "data:,a", "a.test", "http://", ""):
        with pytest.raises(WebError, match="Only addresses that begin with http"):
            endpoint_of(url)
    for url in ("http://a.test:99999", "http://[", "http://a..test"):
        with pytest.raises(WebError, match="can't be read"):
            endpoint_of(url)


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
    granted, routes = permits.Permits(web.context.approvals, settings.get("privacy", "full")), []
    for _ in range(2):
        try:
            routes.append(granted.route(Endpoint(host, 443), "a page").addresses)
        except WebError as error:
            assert host not in error.safe  # noqa: PT017
    assert (len(web.questions), bool(looked_up)) == (asks, is_looked_up)
    assert routes == ([NAMES[host]] * 2 if passes else [])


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
