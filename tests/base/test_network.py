"""Company networks, with a real proxy and real TLS on loopback."""

import socket

import certifi
import pytest

from jupyter_agent import AgentError, ToolCallAgent
from jupyter_agent.base.network import proxy_for, tls_context
from jupyter_agent.features.web import permits
from jupyter_agent.hosts.doctor import examine
from jupyter_agent.models import remote
from jupyter_agent.models.embedded import hub, weights

from support.hub_server import HubServer
from support.loading import load
from support.replies import Raw, call, calls, code, error
from support.web import Web, redirect

PASSWORD = "p%40ss-word"
WAYS = [
    ("HTTPS_PROXY", "http", "REQUESTS_CA_BUNDLE"),
    ("ALL_PROXY", "socks5h", "SSL_CERT_FILE"),
    ("all_proxy", "https", "CURL_CA_BUNDLE"),
]


@pytest.fixture(autouse=True)
def _no_waits_or_look_ups(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 0)
    monkeypatch.setattr(hub, "ATTEMPTS", 1)
    monkeypatch.setattr(permits, "resolve", lambda host: [])


@pytest.fixture
def gateway(company, model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", company.publish(model.url, "model.test"))
    return model


@pytest.fixture
def mirror(company, monkeypatch):
    with HubServer() as server:
        server.repos["a/b"] = {"b.gguf": b"weights"}
        monkeypatch.setenv("HF_ENDPOINT", company.publish(server.url, "hub.test"))
        monkeypatch.delenv("HF_HUB_OFFLINE")
        yield server


def doctor(model=None):
    lines = []
    examine(model, lines.append)
    return "\n".join(lines)


@pytest.mark.parametrize(("variable", "scheme", "bundle"), WAYS)
def test_everything_takes_the_same_way(
    company, gateway, mirror, site, tmp_path, variable, scheme, bundle
):
    company.login = "ada:p@ss-word"
    company.use(variable, scheme, f"ada:{PASSWORD}", bundle)
    gateway.script("Hello.")
    assert ToolCallAgent().run("Hi.").answer == "Hello."
    list(weights.get_weights("a/b", tmp_path))
    assert weights.find_weights("a/b", tmp_path).path.read_bytes() == b"weights"
    page = company.publish(site.serve("Welcome"), "site.test")
    assert Web().begin("once").fetch(page).text.endswith("Welcome")
    assert set(company.asked) == {"model.test", "hub.test", "site.test"}


@pytest.mark.parametrize(
    ("variable", "scheme", "bundle", "reader"),
    [
        ("HTTPS_PROXY", "http", "SSL_CERT_FILE", 'pd.read_csv("https'),
        ("HTTPS_PROXY", "http", "REQUESTS_CA_BUNDLE", "httpx2.get"),
        ("ALL_PROXY", "socks5h", "REQUESTS_CA_BUNDLE", "httpx2.get"),
        ("ALL_PROXY", "socks5", "SSL_CERT_FILE", "httpx2.get"),
    ],
)
def test_a_loading_cell_gets_out_too(company, site, monkeypatch, variable, scheme, bundle, reader):
    monkeypatch.setattr("urllib.request._opener", None)  # It keeps the variables of its first use.
    company.use(variable, scheme, bundle=bundle)
    site.serve(Raw(200, b"n\n1\n2\n"), "/b.csv")
    loaded = load(company.publish(site.serve(redirect("/b.csv"), "/a.csv"), "data.test"))
    assert loaded.columns == {"n": [1, 2]}
    assert reader in loaded.code


def test_a_loading_cell_reaches_loopback_directly(company, site):
    company.use("HTTP_PROXY")
    assert load(site.serve(Raw(200, b"n\n1\n2\n"))).columns == {"n": [1, 2]}
    assert company.asked == []


def test_socks_5_leaves_names_to_the_proxy(company, gateway):
    company.use("ALL_PROXY", "socks5")
    gateway.script("Hello.")
    assert ToolCallAgent().run("Hi.").answer == "Hello."


def test_a_model_on_loopback_takes_the_bundles_but_no_proxy(company, model, monkeypatch):
    port = company.secure(model.server_port, "127.0.0.1")
    url = model.url.replace(f"http://127.0.0.1:{model.server_port}", f"https://127.0.0.1:{port}")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", url)
    company.use("ALL_PROXY", "socks5", bundle="")
    assert "certificate" in ToolCallAgent().run("Hi.").error
    # A fix needs no new kernel, and one bundle doesn't hide another.
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certifi.where())
    monkeypatch.setenv("SSL_CERT_FILE", company.bundle)
    model.script("Hello.")
    assert ToolCallAgent().run("Hi.").answer == "Hello."
    assert company.asked == []


@pytest.mark.parametrize(
    ("no_proxy", "url", "is_direct"),
    [
        *((entry, "https://a.corp.test", True) for entry in ("*", ".corp.test", "*.CORP.test")),
        ("other.test, corp.test", "https://corp.test", True),
        ("corp.test", "https://notcorp.test", False),
        ("corp.test:443", "https://corp.test", True),
        ("corp.test:8000", "https://corp.test", False),
        ("192.0.2.0/24", "http://192.0.2.7:8000", True),
        ("192.0.2.0/24", "http://198.51.100.7", False),
        ("[2001:db8::1]", "http://[2001:db8::1]", True),
        *(("", f"http://{host}:80", True) for host in ("localhost", "[::1]", "0.0.0.0")),
    ],
)
def test_no_proxy(company, monkeypatch, no_proxy, url, is_direct):
    company.use("ALL_PROXY")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(url) is None) == is_direct


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks4://ada:hunter22@127.0.0.1:1"),
        ("ALL_PROXY", "http://ada:hunter22/x@127.0.0.1:1"),
        ("REQUESTS_CA_BUNDLE", "missing.pem"),
        ("SSL_CERT_FILE", __file__),
    ],
)
def test_a_variable_that_cannot_be_used_is_named(company, gateway, monkeypatch, variable, value):
    company.use("ALL_PROXY", bundle="")
    monkeypatch.setenv(variable, value)
    for said in (ToolCallAgent().run("Hi.").error, doctor()):
        assert variable in said
        assert "hunter22" not in said


@pytest.mark.parametrize("scheme", ["http", "socks5h"])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("down", "through the proxy"),
        ("forbids", "through the proxy"),
        ("no login", "Put your login"),
        ("wrong login", "Put your login"),
        ("certificate", "set REQUESTS_CA_BUNDLE"),
    ],
)
def test_each_way_names_what_blocks_it(company, gateway, mirror, site, scheme, fault, words):
    page = company.publish(site.serve("Welcome"), "site.test")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if fault == "down":
            company.proxy = f"127.0.0.1:{closed.getsockname()[1]}"
        elif fault == "forbids":
            company.hosts.clear()
        elif "login" in fault:
            company.login = "ada:another"
        login = f"ada:{PASSWORD}" if fault == "wrong login" else ""
        company.use("ALL_PROXY", scheme, login, "" if fault == "certificate" else "SSL_CERT_FILE")
        with pytest.raises(AgentError) as loading:
            load(page)
        failures = [doctor(model).rpartition("FAIL ")[2] for model in (None, "embedded")]
        failures += [Web().begin("once").fetch(page).text, str(loading.value)]
    for said in failures:
        assert words in said
        assert ("certificate" in said) == (fault == "certificate")
        assert ("proxy" in said) == (fault != "certificate")
        assert "ss-word" not in said


def test_a_proxy_that_wants_a_login_for_plain_http(company, model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", company.publish(model.url, "model.test", "http"))
    company.login = "ada:another"
    company.use("HTTP_PROXY")
    assert "wants a valid login" in ToolCallAgent().run("Hi.").error
    with pytest.raises(AgentError, match="Put your login"):
        load("http://model.test/a.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (code("print(42)"), "made a tool call"),
        (error(401, "Incorrect key."), "FAIL  model.test refused the API key"),
        (error(429, "None left.", "insufficient_quota"), "FAIL  The quota or credit"),
        (error(404, "Unknown.", "model_not_found"), "FAIL  model.test has no model scriptd"),
    ],
)
def test_doctor_sees_past_the_proxy(company, gateway, monkeypatch, line, words):
    company.use()
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "some-key")
    gateway.script(line)
    said = doctor("scriptd")
    assert f"through the proxy {company.proxy} from HTTPS_PROXY" in said
    assert f"{company.bundle} from REQUESTS_CA_BUNDLE" in said
    assert "Did you mean scripted?" in said
    assert words in said


def test_headers_and_keys_do_not_follow_a_redirect(company, gateway, servers, monkeypatch):
    company.use()
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "some-key")
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", '{"X-Gate": "open-sesame-1"}')
    other = servers()
    there = company.publish(other.url, "other.test")
    gateway.script(Raw(307, "", {"location": f"{there}/chat/completions"}))
    other.script("Hello.")
    assert ToolCallAgent().run("Hi.").answer == "Hello."
    assert gateway.headers[-1]["x-gate"] == "open-sesame-1"
    assert (other.headers[-1]["x-gate"], other.headers[-1]["authorization"]) == (None, None)


@pytest.mark.heavy
def test_the_guard_lets_an_allowed_address_load_through_socks(company, site, request):
    company.use("ALL_PROXY", "socks5h")
    kernel, model = map(request.getfixturevalue, ("fresh_kernel", "model"))
    address = company.publish(site.serve(Raw(200, b"n\n1\n2\n"), "/a.csv"), "data.test")
    kernel.run("%load_ext jupyter_agent\n%config JupyterAgent.rules = 'allow network:data.test*'")
    model.script(calls(call("load_data", path=address, into="sales")), "Done.")
    kernel.ask("Load it.")
    assert "Loaded" in model.results()[-1]
    assert kernel.value("list(sales.n)") == "[1, 2]"


def test_a_folder_of_certificates_may_start_with_a_tilde(company, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "~")
    assert tls_context()
