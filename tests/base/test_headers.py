"""The setting `headers`: where its values go, and where they never show."""

import json

import pytest

from jupyter_agent import AgentError, ToolCallAgent
from jupyter_agent.base.secrets import masked
from jupyter_agent.base.settings import load_settings
from jupyter_agent.base.stored_settings import Account, Stored
from jupyter_agent.hosts.doctor import examine
from jupyter_agent.hosts.server.choices import try_model
from jupyter_agent.models.choose import choose_model

from support.replies import Raw, code, error

HEADERS = {"X-Team": "quiet-owls", "authorization": "Token gatekeeper"}


@pytest.fixture(autouse=True)
def _headers(monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", json.dumps(HEADERS))


def test_they_are_sent_and_replace_ours(model):
    model.script("Hello.")
    assert ToolCallAgent().run("Hi.").answer == "Hello."
    for sent in model.headers:
        assert sent["x-team"] == "quiet-owls"
        assert sent.get_all("authorization") == ["Token gatekeeper"]


def test_they_do_not_go_to_another_model(provider, monkeypatch):
    own, other = provider("groq"), provider("mistral")
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "groq:one")
    for server, name in ((own, "groq:two"), (other, "mistral:one")):
        server.script("Hello.")
        assert ToolCallAgent(model=name).run("Hi.").answer == "Hello."
    assert [server.headers[-1]["x-team"] for server in (own, other)] == ["quiet-owls", None]


def test_they_go_to_a_provider_found_by_its_key_only_if_its_address_is_set(monkeypatch):
    monkeypatch.setenv("GROQ_API_KEY", "key-of-groq")
    assert not choose_model(load_settings()).endpoint.headers
    monkeypatch.setenv("GROQ_BASE_URL", "http://127.0.0.1:1/v1")
    assert choose_model(load_settings()).endpoint.headers


def test_they_do_not_go_to_what_the_panel_names(model, provider, servers):
    custom, groq = servers(), provider("groq")
    stored = Stored("custom", "scripted", {"custom": Account(base_url=custom.url)})
    assert not choose_model(load_settings(), "custom:scripted", stored).endpoint.headers
    groq.script("Hello.")
    try_model(Stored("groq", "scripted"), 60)
    assert {sent["x-team"] for sent in groq.headers} == {None}


def test_a_server_that_quotes_them_is_masked(model):
    model.otherwise = error(401, "Neither quiet-owls nor gatekeeper is known.")
    lines = [ToolCallAgent().run("Hi.").error]
    examine(None, lines.append)
    said = "\n".join(lines)
    assert said.count("Neither *** nor *** is known") == 2
    assert "X-Team, authorization" in said


def test_a_short_value_is_masked_in_the_variable_and_in_errors_but_not_in_data(model, monkeypatch):
    variable = '{"X-Pin": "4711", "X-Version": "1"}'
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", variable)
    model.otherwise = error(401, "4711 is wrong.")
    assert "status 401: *** is wrong" in ToolCallAgent().run("Hi.").error
    assert masked(f"{variable} in row 1 of 4711") == "*** in row 1 of 4711"


@pytest.mark.parametrize(
    "value",
    [
        "X-Team: loud-owls",
        '["loud-owls"]',
        '{"X-Team: loud-owls": ""}',
        '{"X-Team": ["loud-owls"]}',
        '{"X-Team": "loud-owls\\nmore"}',
    ],
)
def test_a_wrong_value_is_refused_without_being_quoted(monkeypatch, value):
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", value)
    with pytest.raises(AgentError, match="JUPYTER_AGENT_HEADERS can't be used") as raised:
        load_settings()
    assert "loud-owls" not in str(raised.value)


def test_the_variable_is_masked_before_any_setting_is_read(monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", '{"X-Team": "early-birds"}')
    assert masked("We are early-birds.") == "We are ***."


@pytest.mark.kernel
def test_neither_config_nor_a_step_shows_them(kernel, model):
    kernel.run("%config JupyterAgent.headers = {'X-Team': 'night-owls'}")
    shown = kernel.run("%config JupyterAgent").text
    shown += kernel.run("%config JupyterAgent.headers").text
    assert shown.count("{'X-Team': '***'}") == 2
    model.script(code("print('night' + '-owls', os.environ['JUPYTER_AGENT_HEADERS'])"), "Done.")
    kernel.run("import os")
    shown += kernel.ask("Show them.").text + str(kernel.with_role("step")[0].outputs)
    assert model.headers[-1]["x-team"] == "night-owls"
    assert "-owls" not in shown
    assert "night-owls" not in model.sent()
    assert "quiet-owls" not in model.sent()


def test_a_part_of_a_value_and_its_json_form_are_masked(model, monkeypatch):
    headers = {"Cookie": "sid=Ab12Cd34Ef56Gh; lb=eu1", "X-Pass": 'ab"cd/12345'}
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", json.dumps(headers))
    model.otherwise = Raw(401, {"detail": {"expired": "Ab12Cd34Ef56Gh", "got": 'ab"cd/12345'}})
    assert '{"expired": "***", "got": "***"}' in ToolCallAgent().run("Hi.").error


def test_an_ordinary_word_is_left_in_the_request(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_HEADERS", '{"X-Team": "marketing", "X-Centre": "250000"}')
    model.otherwise = error(401, "marketing is unknown.")
    assert "*** is unknown" in ToolCallAgent().run("Did marketing spend 250000?").error
    assert "Did marketing spend 250000?" in model.sent()


def test_they_and_the_key_do_not_follow_a_later_setting_elsewhere(monkeypatch):
    def sent_with(**later):
        endpoint = choose_model(load_settings(later)).endpoint
        return endpoint.key, bool(endpoint.headers)

    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "key-of-ours")
    monkeypatch.setenv("GROQ_API_KEY", "key-of-groq")
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "mistral:one")
    assert sent_with(model="mistral:two") == ("key-of-ours", True)
    assert sent_with(model="groq:one") == ("key-of-groq", False)
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "one")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", "https://gateway.test/v1")
    assert sent_with(base_url="https://gateway.test/v2") == ("key-of-ours", True)
    assert sent_with(base_url="https://other.test/v1") == ("", False)


def test_an_authorization_header_stands_for_the_key(provider, monkeypatch):
    provider("groq").script("Hello.")
    monkeypatch.delenv("GROQ_API_KEY")
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "groq:one")
    assert ToolCallAgent().run("Hi.").answer == "Hello."


def test_a_proxys_password_is_masked_with_no_scheme_before_it(monkeypatch):
    assert masked("%env https_proxy=bob:Autumn2026x@proxy:8080").count("Autumn") == 0
    monkeypatch.setenv("HTTPS_PROXY", "bob:Winter2026x@proxy:8080")
    assert masked("It is bob:Winter2026x@proxy:8080") == "It is bob:***@proxy:8080"
