"""Azure, Bedrock and Vertex: the makers' real libraries, with made-up credentials and stand-ins."""

import base64
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from jupyter_agent import AgentError, Tool, ToolCallAgent
from jupyter_agent.base.settings import load_settings
from jupyter_agent.base.stored_settings import Stored
from jupyter_agent.hosts.server.choices import describe, try_model, with_choice
from jupyter_agent.models import sign_in
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.providers import PROVIDERS

from support.replies import Reply, call, error

VERTEX = "/v1/projects/p/locations/global"
PATHS = {"azure": "/openai/v1", "bedrock": "/openai/v1", "vertex": f"{VERTEX}/endpoints/openapi"}
AZURE_TOKEN = "made-up-entra-token"
ROLE_PROFILE = """[default]
role_arn = arn:aws:iam::123456789012:role/made-up
source_profile = default
aws_access_key_id = MADEUPID
aws_secret_access_key = made-up-secret
"""
ASSUMED_ROLE = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
<AccessKeyId>ROLEID</AccessKeyId><SecretAccessKey>made-up</SecretAccessKey>
<SessionToken>made-up</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>"""


@pytest.fixture(autouse=True)
def _no_real_cloud(monkeypatch, tmp_path):
    """No library may find a real account, or ask a cloud's metadata service."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "VERTEX_")):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "google.json"))
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture
def cloud(servers, monkeypatch):
    def start(name):
        server = servers(name)
        server.otherwise = "Hello."
        monkeypatch.setenv(
            PROVIDERS[name].url_variable, server.url.removesuffix("/v1") + PATHS[name]
        )
        if name == "bedrock":
            monkeypatch.setenv("AWS_REGION", "eu-west-1")
        return server

    return start


@pytest.fixture
def az(tmp_path):
    """A stand-in for Azure's command. Returns the file in which it notes its arguments."""
    reply = json.dumps({"accessToken": AZURE_TOKEN, "expires_on": 2**32})
    (tmp_path / "az").write_text(f"#!/bin/sh\necho \"$@\" >> '{tmp_path}/calls'\necho '{reply}'\n")
    (tmp_path / "az").chmod(0o700)
    return tmp_path / "calls"


class _TokenHandler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        """Entra's description of a tenant."""
        names = ("issuer", "authorization_endpoint", "token_endpoint")
        self._send(json.dumps(dict.fromkeys(names, f"https://{self.headers['host']}/adfs")))

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
        if form.get("Action") == ["AssumeRole"]:
            return self._send(ASSUMED_ROLE)
        token = AZURE_TOKEN
        if "assertion" in form:
            claims = form["assertion"][0].split(".")[1]
            self.server.claims.append(json.loads(base64.urlsafe_b64decode(claims + "==")))
            token = f"made-up-google-token-{len(self.server.claims)}"
        self._send(json.dumps({"access_token": token, "expires_in": 3600}))

    def _send(self, text):
        self.send_response(200)
        self.send_header("content-length", str(len(text)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def issuer():
    """Gives out tokens as Google, Entra and AWS's STS do."""
    with HTTPServer(("127.0.0.1", 0), _TokenHandler) as server:
        server.claims, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_service_account(folder, issuer_url):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    account = {
        "type": "service_account",
        "project_id": "p",
        "client_email": "agent@p.invalid",
        "private_key": key.decode(),
        "token_uri": f"{issuer_url}/token",
    }
    (folder / "google.json").write_text(json.dumps(account))


@pytest.fixture
def google(issuer, tmp_path):
    """A service account whose tokens come from loopback. Returns what it claimed for each."""
    write_service_account(tmp_path, issuer.url)
    return issuer.claims


def two_steps(server, model):
    server.script(Reply(calls=[call("one")], reasoning="Hm."), "Done.")
    result = ToolCallAgent(model=model, tools=[Tool(lambda: 1, name="one")]).run("Go.")
    assert result.answer == "Done.", result.error
    assert not server.stale
    return result


@pytest.mark.parametrize(
    ("model", "path"),
    [("gpt-5", "/openai/v1/responses"), ("claude-sonnet-5-5", "/anthropic/v1/messages")],
)
def test_azure_signs_in_with_entra_once_for_a_run(cloud, az, model, path):
    server = cloud("azure")
    two_steps(server, f"azure:{model}")
    assert server.paths == [path] * 2
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {AZURE_TOKEN}"}
    (arguments,) = az.read_text().splitlines()
    assert "https://cognitiveservices.azure.com" in arguments


@pytest.mark.parametrize(
    ("model", "path", "header"),
    [
        ("global.anthropic.claude-sonnet-5-5", "/anthropic/v1/messages", "x-api-key"),
        ("openai.gpt-oss-120b-1:0", "/openai/v1/chat/completions", "authorization"),
    ],
)
def test_bedrock_gets_a_token_signed_with_the_aws_profile(cloud, tmp_path, model, path, header):
    profile = "[default]\naws_access_key_id = MADEUPID\naws_secret_access_key = made-up-secret\n"
    (tmp_path / "absent").write_text(profile)
    server = cloud("bedrock")
    assert two_steps(server, f"bedrock:{model}").usage.cost > 0
    assert server.paths == [path] * 2
    signed = base64.b64decode(server.headers[0][header].rpartition("bedrock-api-key-")[2]).decode()
    assert "MADEUPID" in signed
    assert "eu-west-1" in signed
    assert "made-up-secret" not in signed


@pytest.mark.parametrize(
    ("model", "path", "named"),
    [
        ("gemini-3.8-flash", "endpoints/openapi/chat/completions", "google/gemini-3.8-flash"),
        (
            "claude-sonnet-5-5",
            "publishers/anthropic/models/claude-sonnet-5-5:streamRawPredict",
            None,
        ),
    ],
)
def test_vertex_gets_a_token_that_is_renewed(cloud, google, monkeypatch, model, path, named):
    monkeypatch.setattr(sign_in, "TOKEN_SECONDS", 0)
    server = cloud("vertex")
    assert two_steps(server, f"vertex:{model}").usage.cost > 0
    assert server.paths == [f"{VERTEX}/{path}"] * 2
    assert server.requests[0].get("model") == named
    tokens = [headers["authorization"] for headers in server.headers]
    assert tokens == [f"Bearer made-up-google-token-{n}" for n in (1, 2)]
    assert google[0]["scope"].endswith("/cloud-platform")


@pytest.mark.parametrize("name", ["azure", "bedrock", "vertex"])
def test_signing_in_uses_our_proxy_and_certificates(
    cloud, issuer, company, monkeypatch, tmp_path, name
):
    url = company.publish(issuer.url, "login.test")
    if name == "azure":
        monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", url)
        monkeypatch.setenv("AZURE_TENANT_ID", "adfs")  # For any other, Microsoft is asked too.
        monkeypatch.setenv("AZURE_CLIENT_ID", "made-up-client")
        monkeypatch.setenv("AZURE_CLIENT_SECRET", "made-up-secret")
    elif name == "bedrock":
        monkeypatch.setenv("AWS_ENDPOINT_URL_STS", url)
        (tmp_path / "absent").write_text(ROLE_PROFILE)
    else:
        write_service_account(tmp_path, url)
    cloud(name)
    # By themselves, the libraries don't read this bundle, or leave the look-up to this proxy.
    company.use("ALL_PROXY", "socks5", bundle="")
    message = ToolCallAgent(model=f"{name}:m").run("hi").error
    assert "login.test has a certificate that isn't trusted" in message
    assert "set REQUESTS_CA_BUNDLE" in message
    monkeypatch.setenv("SSL_CERT_FILE", company.bundle)
    result = ToolCallAgent(model=f"{name}:m").run("hi")
    assert result.answer == "Hello.", result.error
    assert set(company.asked) == {"login.test"}


@pytest.mark.parametrize(
    ("name", "command"), [("azure", "az login"), ("bedrock", "aws sso"), ("vertex", "gcloud auth")]
)
def test_a_failed_sign_in_says_how_to_sign_in(cloud, name, command):
    server = cloud(name)
    message = ToolCallAgent(model=f"{name}:m").run("hi").error
    assert command in message
    assert PROVIDERS[name].key_variable in message
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "module"),
    [
        ("azure", "azure.identity"),
        ("bedrock", "aws_bedrock_token_generator"),
        ("vertex", "google.auth"),
    ],
)
def test_a_missing_extra_is_named_and_a_key_needs_none(cloud, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    server = cloud(name)
    assert f"pip install '.[{name}]'" in ToolCallAgent(model=f"{name}:m").run("hi").error
    monkeypatch.setenv(PROVIDERS[name].key_variable, "a-key")
    assert ToolCallAgent(model=f"{name}:claude-x").run("hi").answer == "Hello."
    assert "a-key" in server.headers[0]["authorization" if name == "vertex" else "x-api-key"]


def test_a_refused_token_blames_the_account_and_is_not_shown(cloud, az):
    cloud("azure").script(error(401, f"The principal of {AZURE_TOKEN} lacks a data action."))
    message = ToolCallAgent(model="azure:m").run("hi").error
    assert "refused your cloud account" in message
    assert AZURE_TOKEN not in message


def test_no_token_is_fetched_for_another_address(servers, az, monkeypatch):
    server = servers()
    server.script(error(401, "No key."))
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", server.url)
    assert "JUPYTER_AGENT_API_KEY" in ToolCallAgent(model="azure:m").run("hi").error
    assert not az.exists()


@pytest.mark.parametrize(
    ("name", "host", "signs_in"),
    [
        ("bedrock", "https://bedrock-runtime.us-east-2.amazonaws.com", True),
        ("bedrock", "https://bedrock-runtime.s3.amazonaws.com", False),
        ("vertex", f"https://europe-west4-aiplatform.googleapis.com{PATHS['vertex']}", True),
        ("vertex", "https://storage.googleapis.com", False),
        ("azure", "http://mine.openai.azure.com", False),
    ],
)
def test_only_a_clouds_own_hosts_would_get_a_token(monkeypatch, name, host, signs_in):
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", host)
    assert bool(choose_model(load_settings(), f"{name}:m").endpoint.sign_in) is signs_in


def test_the_panel_tests_a_cloud_without_a_key(cloud, az):
    cloud("azure")
    assert try_model(with_choice(Stored(), "azure", "m"), 30)[1].startswith("azure:m replied")


@pytest.mark.parametrize(
    "address",
    [
        "mine.openai.azure.com/",
        "mine.openai.azure.com/openai",
        "mine.openai.azure.com/openai/v1/responses",
        "mine.openai.azure.com/openai/deployments/d/chat/completions?api-version=2025-01-01-preview",
        "mine.cognitiveservices.azure.com/openai/responses?api-version=2025-04-01-preview",
        "mine.services.ai.azure.com/api/projects/first",
        "mine.services.ai.azure.com/models/chat/completions?api-version=2024-05-01-preview",
        "mine.services.ai.azure.com/anthropic/v1/messages",
        "westus.api.cognitive.microsoft.com",
    ],
)
def test_each_form_of_an_azure_address_leads_to_its_v1_api(monkeypatch, address):
    wanted = f"https://{address.partition('/')[0]}/openai/v1"
    assert (
        with_choice(Stored(), "azure", "m", f"https://{address}").account("azure").base_url
        == wanted
    )
    for variable in ("AZURE_OPENAI_ENDPOINT", "JUPYTER_AGENT_BASE_URL"):
        with monkeypatch.context() as patch:
            patch.setenv(variable, f"https://{address}")
            assert choose_model(load_settings(), "azure:m").endpoint.url == wanted


def test_a_pasted_address_names_the_deployment(servers, monkeypatch):
    server = servers("azure")
    server.script("Hello.")
    pasted = "/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url.removesuffix("/v1") + pasted)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "a-key")
    assert ToolCallAgent(model="azure:").run("hi").answer == "Hello."
    assert (server.paths, server.requests[0]["model"]) == (["/openai/v1/responses"], "mine")


def test_azures_address_needs_no_provider_before_the_name(monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", "https://mine.openai.azure.com")
    assert choose_model(load_settings(), "gpt-5").name == "azure:gpt-5"


@pytest.mark.parametrize(
    ("name", "variables", "host"),
    [
        ("bedrock", {"AWS_DEFAULT_REGION": "us-east-2"}, "bedrock-runtime.us-east-2.amazonaws.com"),
        ("vertex", {}, "aiplatform.googleapis.com"),
        ("vertex", {"GOOGLE_CLOUD_LOCATION": "eu"}, "aiplatform.eu.rep.googleapis.com"),
        ("vertex", {"GOOGLE_CLOUD_LOCATION": "us-east5"}, "us-east5-aiplatform.googleapis.com"),
    ],
)
def test_the_address_follows_from_the_clouds_own_variables(monkeypatch, name, variables, host):
    with pytest.raises(AgentError, match=r"Set (AWS_REGION|GOOGLE_CLOUD_PROJECT) or"):
        choose_model(load_settings(), f"{name}:m")
    for variable, value in (variables | {"GOOGLE_CLOUD_PROJECT": "p"}).items():
        monkeypatch.setenv(variable, value)
    assert choose_model(load_settings(), f"{name}:m").endpoint.host == host


@pytest.mark.parametrize(
    ("variables", "region"),
    [
        ({}, "eu-west-3"),
        ({"AWS_PROFILE": "work"}, "ap-south-1"),
        ({"AWS_PROFILE": "work", "AWS_REGION": "us-east-2"}, "us-east-2"),
    ],
)
def test_bedrock_takes_the_profiles_region(monkeypatch, tmp_path, variables, region):
    config = tmp_path / "config"
    config.write_text("[default]\nregion = eu-west-3\n[profile work]\nregion = ap-south-1\n")
    for variable, value in (variables | {"AWS_CONFIG_FILE": str(config)}).items():
        monkeypatch.setenv(variable, value)
    host = choose_model(load_settings(), "bedrock:m").endpoint.host
    assert host == f"bedrock-runtime.{region}.amazonaws.com"


@pytest.mark.parametrize("text", ["[default]\nregion = elsewhere.test/", "key = made-up-secret"])
def test_a_bad_profile_is_named_and_its_keys_are_not_quoted(tmp_path, text):
    (tmp_path / "absent").write_text(text)
    with pytest.raises(AgentError, match="absent can't be") as raised:
        choose_model(load_settings(), "bedrock:m")
    assert "made-up-secret" not in str(raised.value)


def test_an_address_without_the_project_is_shown_its_full_form(monkeypatch):
    monkeypatch.setenv("VERTEX_BASE_URL", "https://aiplatform.googleapis.com")
    with pytest.raises(AgentError, match="projects/PROJECT"):
        choose_model(load_settings(), "vertex:m")


def test_a_model_on_azure_without_the_responses_api_is_asked_on_chat(provider):
    server = provider("azure")
    server.script(error(400, "This model is not supported by Responses API."), "Hello.")
    assert ToolCallAgent(model="azure:llama").run("hi").answer == "Hello."
    assert server.paths == ["/v1/responses", "/v1/chat/completions"]


def test_a_bad_region_is_reported_and_leaves_the_panel_working(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "US East (Ohio)")
    with pytest.raises(AgentError, match="AWS_REGION can't be"):
        choose_model(load_settings(), "bedrock:m")
    assert next(p for p in describe(Stored())["providers"] if p["name"] == "bedrock")["needs_url"]
