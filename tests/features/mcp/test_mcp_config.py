"""The files that declare MCP servers."""

import pytest

from jupyter_agent.base import project
from jupyter_agent.base.secrets import remembered
from jupyter_agent.base.settings import Settings
from jupyter_agent.features.mcp.config import read_entries, user_file

from support.mcp_setup import declare


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "config"))
    remembered.clear()


def entry_of(**fields):
    declare(one=fields)
    entries, problems = read_entries(Settings())
    assert problems == []
    return entries["one"]


def test_a_projects_servers_need_trust_and_again_after_a_change(tmp_path):
    declare(shop={"command": "own"})
    declare(tmp_path / ".mcp.json", shop={"command": "theirs"})
    entries, (notice,) = read_entries(Settings())
    assert entries["shop"].label == "own"
    assert "%agent trust" in notice
    project.set_trust(tmp_path, trusted=True)
    assert read_entries(Settings())[0]["shop"].label == "theirs"
    declare(tmp_path / ".mcp.json", shop={"command": "another"})
    entries, (notice,) = read_entries(Settings())
    assert entries["shop"].label == "own"
    assert "has changed" in notice


def test_the_users_own_servers_do_not_run_in_the_project(tmp_path):
    assert entry_of(command="x").folder == str(user_file().with_name("mcp_servers"))
    assert entry_of(command="x", cwd="${workspaceFolder}").folder == str(tmp_path)


def test_an_address_from_a_variable_decides_the_transport(monkeypatch):
    monkeypatch.setenv("SHOP", "http://localhost/sse")
    assert entry_of(url="${SHOP}").transport == "sse"
    assert entry_of(url="${SHOP}", type="http").transport == "http"


def test_variables(monkeypatch):
    monkeypatch.setenv("SET", "${EMPTY}")
    monkeypatch.setenv("EMPTY", "")
    words = ["${SET}", "${env:SET}", "${EMPTY}", "${EMPTY:-a}", "${UNSET:-}", "$SET", 80]
    filled = ("${EMPTY}", "${EMPTY}", "", "a", "", "$SET", "80")
    assert entry_of(command="x", args=words).command[1:] == filled


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([], 'either a "command" or a "url"'),
        ({"command": "x", "url": "http://h"}, "either"),
        ({"command": "npx server --key hunter2"}, 'belong in "args"'),
        ({"command": ["x"]}, '"command" must be text'),
        ({"command": "x", "env": {"A": None}}, 'each value in "env"'),
        ({"command": "x", "env": ["hunter2"]}, '"env" must be an object'),
        ({"command": "x", "args": ["${UNSET}"]}, "UNSET is not set"),
        ({"url": "http://h", "type": "ws"}, '"type" must be'),
        ({"url": "http://h", "type": "stdio"}, '"type" must be'),
        ({"url": "http://[hunter2"}, "must be an address"),
        ({"url": "http://h:hunter2"}, "must be an address"),
        ({"url": "http://h", "headers": {"Key": "hunter2\nmore"}}, "'Key' must be one line"),
    ],
)
def test_a_broken_entry_is_named_and_spoils_no_other(fields, message):
    declare(bad=fields, good={"command": "x"}, off={"url": "${UNSET}", "disabled": True})
    entries, (problem,) = read_entries(Settings())
    assert list(entries) == ["good", "off"]
    assert problem.startswith(f"{user_file()}, server 'bad': ")
    assert message in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("content", "message"),
    [(b'{\n"mcpServers": {oops}}', "line 2, column 16"), (b"[]", "the form"), (b"\xff{", "UTF-8")],
)
def test_a_broken_file_is_named_and_spoils_no_other(content, message, tmp_path):
    declare(good={"command": "x"})
    (tmp_path / ".mcp.json").write_bytes(content)
    entries, (problem,) = read_entries(Settings(trust_project=True))
    assert list(entries) == ["good"]
    assert problem.startswith(str(tmp_path / ".mcp.json"))
    assert message in problem


@pytest.mark.parametrize(
    "fields",
    [
        {"command": "x", "env": {"DB_PASSWORD": "open-sesame", "REGION": "eu-central"}},
        {"command": "x", "env": {"DSN": "postgres://analyst:open-sesame@warehouse/sales"}},
        {"command": "x", "args": ["--no-auth", "--read-only", "--api-key", "open-sesame"]},
        {"command": "x", "args": ["--token=open-sesame", "--region=eu-central"]},
        {"command": "x", "args": ["--header", "Authorization: Bearer open-sesame"]},
        {"url": "https://h/mcp?tenant=eu-central&key=open-sesame"},
        {"url": "https://h/${SHOP_TOKEN}/mcp"},
        {"url": "https://h", "headers": {"X-Api-Key": "open-sesame", "Tenant": "eu-central"}},
    ],
)
def test_keys_are_found_among_other_settings(fields, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "open-sesame")
    entry = entry_of(**fields)
    assert entry.secrets == {"open-sesame"}
    assert "sesame" not in repr(entry)


@pytest.mark.parametrize(
    ("host", "is_remote"),
    [
        *((host, False) for host in ("localhost:80", "127.0.0.1", "[::1]")),
        *((host, True) for host in ("localhost.example", "localhost@example.org", "192.0.2.1")),
    ],
)
def test_what_is_remote(host, is_remote):
    assert entry_of(url=f"http://{host}/mcp").is_remote == is_remote
