"""Choosing a model, trying it, and handing it to a kernel, on a real server."""

import json
import stat
import subprocess
import sys
import threading

import pytest

from jupyter_agent.safety.guard.places import reading

from support.hub_server import HubServer
from support.kernel import users_environment, wait_until
from support.model_server import ModelServer
from support.replies import Reply, code, error
from support.server import Server

KEY = "sk-entered-in-the-panel-0123456789"


@pytest.fixture(scope="module")
def groq():
    stand_in = ModelServer("groq")
    yield stand_in
    stand_in.close()


@pytest.fixture(scope="module")
def hub():
    stand_in = HubServer()
    yield stand_in
    stand_in.shutdown()


@pytest.fixture(scope="module")
def _server(tmp_path_factory, groq, hub):
    moved = {"GROQ_BASE_URL": groq.url, "GROQ_API_KEY": "key-of-the-environment"}
    moved |= {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": ""}
    folder = tmp_path_factory.mktemp("server")
    moved["JUPYTER_AGENT_CACHE_DIR"] = str(folder / "cache")
    server = Server(folder, users_environment() | moved, "--debug")
    yield server
    server.close()
    assert KEY not in server.log.read_text()


@pytest.fixture
def server(_server):
    _server.store.unlink(missing_ok=True)
    return _server


def custom(model, **more):
    return {"provider": "custom", "model": "scripted", "base_url": model.url, **more}


def providers(settings):
    return {provider["name"]: provider for provider in settings["providers"]}


def keys_sent(model):
    return {headers["authorization"].removeprefix("Bearer ") for headers in model.headers}


def test_at_first_nothing_is_chosen_and_a_key_in_the_environment_is_known(server):
    settings = server.ok("GET", "settings")
    listed = providers(settings)
    assert (settings["model"], settings["base_url"], settings["overridden"]) == ("", "", False)
    assert settings["configured"].startswith("groq:")
    assert [*listed][:2] == ["embedded", "openai"]
    assert [name for name in listed if listed[name]["has_key"]] == ["groq"]
    needing_url = [name for name in listed if listed[name]["needs_url"]]
    assert needing_url == ["azure", "bedrock", "vertex", "custom"]
    assert "key-of" not in json.dumps(settings)


def test_a_key_is_private_is_kept_until_forgotten_and_never_comes_back(server, servers):
    model = servers()
    saved = server.ok("PUT", "settings", custom(model, key=f" {KEY}\n"))
    assert (saved["model"], saved["base_url"]) == ("custom:scripted", model.url)
    assert saved == server.ok("GET", "settings")
    assert KEY not in json.dumps(saved)
    assert stat.S_IMODE(server.store.stat().st_mode) == 0o600
    assert list(server.store.parent.iterdir()) == [server.store]
    assert [effect.kind for effect in reading(str(server.store))] == ["credentials"]

    assert server.ok("PUT", "settings", {"provider": "embedded"})["model"] == "embedded"
    assert providers(server.ok("PUT", "settings", {"provider": "custom"}))["custom"]["has_key"]
    assert not providers(server.ok("PUT", "settings", custom(model, key="")))["custom"]["has_key"]
    assert KEY not in server.store.read_text()


@pytest.mark.parametrize("name", ["custom", "groq"])
def test_no_key_follows_a_change_of_address(server, servers, name):
    first, second = servers(), servers()
    first.otherwise = second.otherwise = "OK"
    server.ok("PUT", "settings", custom(first, provider=name, key=KEY))
    server.ok("POST", "models/test", custom(second, provider=name))
    assert server.ok("POST", "models/test", custom(first, provider=name))["ok"]
    assert keys_sent(first) == {KEY}
    moved = server.ok("PUT", "settings", custom(second, provider=name))
    server.ok("POST", "models/test", {"provider": name, "model": "scripted"})
    assert not providers(moved)[name]["has_key"]
    assert keys_sent(second) <= {"none"}


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ({"provider": KEY}, "Choose one of embedded, openai"),
        ({"provider": "custom"}, "needs an address"),
        ({"provider": "custom", "base_url": KEY}, "as in http://"),
        ({"provider": "custom", "base_url": f"http://me:{KEY}@localhost/v1"}, "password"),
        ({"provider": "groq", "key": f"{KEY} and more"}, "Copy it again"),
        ({"provider": "groq", "key": [KEY]}, "key must be text"),
        ({"provider": "groq", "api_key": KEY}, "Did you mean key?"),
        ({"provider": "groq", "model": "\ud800"}, "UTF-8"),
        ({"provider": "azure", "base_url": "http://localhost/v1"}, "Enter a model's name"),
        ({"key": KEY}, "lacks provider"),
        ([KEY], "JSON object"),
    ],
)
def test_a_wrong_choice_is_explained_without_the_key_and_changes_nothing(server, body, advice):
    before = server.ok("PUT", "settings", {"provider": "embedded"})
    reply = server.call("PUT", "settings", body)
    assert reply.status_code == 400
    assert advice in reply.json()["message"]
    assert KEY not in reply.text
    assert server.ok("GET", "settings") == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"key": "' + KEY, "can't be read"), ("[]", "not in the form"), ('{"version": 2}', "newer")],
)
def test_a_store_that_cant_be_read_is_not_overwritten(server, text, cause):
    server.store.parent.mkdir(parents=True, exist_ok=True)
    server.store.write_text(text)
    reply = server.call("PUT", "settings", {"provider": "embedded"})
    assert cause in reply.json()["message"]
    assert KEY not in reply.text
    assert server.store.read_text() == text


def test_a_trial_makes_one_request_saves_nothing_and_explains_a_refusal(server, groq):
    groq.script("OK", error(401, f"Incorrect API key: {KEY}"))
    assert server.ok("POST", "models/test", {"provider": "groq"})["ok"]
    refused = server.ok("POST", "models/test", {"provider": "groq", "key": KEY})
    assert not refused["ok"]
    assert "refused the API key" in refused["message"]
    assert KEY not in refused["message"]
    assert [h["authorization"] for h in groq.headers] == [
        "Bearer key-of-the-environment",
        f"Bearer {KEY}",
    ]
    assert not server.store.exists()


def test_a_trial_of_the_embedded_model_tells_its_size_and_downloads_nothing(server, hub):
    hub.repos["some/Model-GGUF"] = {"model-Q4_K_M.gguf": b"x" * 3_000_000}
    choice = {"provider": "embedded", "model": "some/Model-GGUF"}
    assert "will fetch it (3 MB)" in server.ok("POST", "models/test", choice)["message"]
    assert not server.ok("POST", "models/test", choice | {"model": "no/such"})["ok"]
    folder = server.root.parent / "cache/models/some--Model-GGUF"
    folder.mkdir(parents=True)
    (folder / "model-Q4_K_M.gguf").write_bytes(b"x" * 2_000_000)
    assert "(2 MB) is downloaded" in server.ok("POST", "models/test", choice)["message"]
    assert not hub.starts


def test_the_server_answers_while_a_trial_waits(server, servers):
    model, release, results = servers(), threading.Event(), []
    model.script(lambda request: release.wait(30) and Reply("OK"))
    trial = threading.Thread(
        target=lambda: results.append(server.ok("POST", "models/test", custom(model)))
    )
    trial.start()
    wait_until(lambda: model.requests)
    assert server.jupyter("GET", "api/status").ok
    assert not results
    release.set()
    trial.join()
    assert results[0]["ok"]


@pytest.mark.kernel
def test_a_busy_kernel_elsewhere_is_handed_the_key_and_shows_it_to_nobody(
    server, servers, tmp_path
):
    model = servers()
    server.add_kernel_spec("elsewhere", JUPYTER_CONFIG_DIR=str(tmp_path))
    kernel = server.start_kernel("elsewhere")
    server.ok("PUT", "settings", custom(model, key=KEY))
    assert "%load_ext" in server.call("POST", f"kernels/{kernel.id}/settings").json()["message"]
    assert "Model: groq:" in kernel.execute("%load_ext jupyter_agent\n%agent status").text

    def hand_over():
        assert server.ok("POST", f"kernels/{kernel.id}/settings") == {}
        (tmp_path / "handed").touch()

    heard, listen = [], kernel.client.get_iopub_msg
    kernel.client.get_iopub_msg = lambda **wait: heard.append(listen(**wait)) or heard[-1]
    kernel.execute(
        f"import os, time\nos.chdir({str(tmp_path)!r})\nopen('busy', 'w').close()\n"
        "while not os.path.exists('handed'): time.sleep(0.01)",
        when=((tmp_path / "busy").exists, hand_over),
    )
    kernel.execute("%config JupyterAgent\nprint(dict(os.environ), In, get_ipython().config)")
    assert "JupyterAgent.api_key" in str(heard)
    assert KEY not in str(heard)

    (tmp_path / "notes.txt").write_text(f"Mine is {KEY}.")
    model.script(code("print(open('notes.txt').read())"), "Done.")
    assert kernel.ask("Read my notes.").ok
    assert keys_sent(model) == {KEY}
    assert "Mine is ***." in model.sent()
    kernel.close()


def test_the_command_finds_the_stored_choice(server, servers):
    model = servers()
    model.script(code("print(6 * 7)"))
    server.ok("PUT", "settings", custom(model, key=KEY))
    command = [sys.executable, "-m", "jupyter_agent", "doctor"]
    said = subprocess.run(command, env=server.environment, capture_output=True, text=True).stdout
    assert "scripted made a tool call" in said
    assert "chosen in the panel" in said
    assert keys_sent(model) == {KEY}
    assert KEY not in said
