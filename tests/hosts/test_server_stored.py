"""Where the panel's choice stands among the other settings. No request is made."""

import json

import pytest

from jupyter_agent.base import stored_settings
from jupyter_agent.base.secrets import remembered
from jupyter_agent.base.settings import load_settings
from jupyter_agent.base.stored_settings import (
    Stored,
    current_store,
    read_store,
    receive,
    write_store,
)
from jupyter_agent.hosts.server.choices import describe, with_choice
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.providers import CUSTOM

MINE = "http://127.0.0.1:1/v1"


@pytest.fixture(autouse=True)
def _own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))
    monkeypatch.setattr(stored_settings, "_received", Stored())
    remembered.clear()


def save(provider, **more):
    write_store(with_choice(read_store(), provider, **more))


def chosen(flag=None):
    model = choose_model(load_settings(), flag)
    return model.name, model.endpoint.host, model.endpoint.key


def test_it_beats_a_key_that_was_found_and_a_file_whose_key_stays_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "found")
    save("groq", model="g", key="entered")
    assert chosen() == ("groq:g", "api.groq.com", "entered")
    save("custom", model="m", base_url=MINE)
    for values in ({"model": "openai:o"}, {"base_url": "http://127.0.0.1:2/v1"}):
        config = {"JupyterAgent": {"api_key": "filed", **values}}
        (tmp_path / "jupyter_agent_config.json").write_text(json.dumps(config))
        assert chosen() == ("m", "127.0.0.1:1", "")
        assert not describe(read_store())["overridden"]


def test_the_environment_beats_it_and_the_panel_is_told(monkeypatch):
    save("openai", key="for-openai")
    save("groq", key="for-groq")
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "openai:o")
    assert chosen() == ("openai:o", "api.openai.com", "for-openai")
    told = describe(read_store())
    assert (told["configured"], told["overridden"]) == ("openai:o", True)
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", MINE)
    assert chosen() == ("openai:o", "127.0.0.1:1", "")


def test_a_flag_beats_it_and_finds_its_own_providers_key_and_address():
    save("openai", key="for-openai")
    save("custom", model="m", base_url=MINE, key="for-mine")
    assert chosen("openai:o") == ("openai:o", "api.openai.com", "for-openai")
    assert chosen("other") == ("other", "127.0.0.1:1", "for-mine")
    save("embedded")
    assert choose_model(load_settings()).name == "embedded"
    assert chosen("gpt-x") == ("openai:gpt-x", "api.openai.com", "for-openai")
    assert chosen("custom:mistral:7b") == ("mistral:7b", "127.0.0.1:1", "for-mine")


@pytest.mark.parametrize("name", ["mistral:instruct", "openai:gpt-x"])
def test_another_servers_model_keeps_its_whole_name(name):
    save("custom", model=name, base_url=MINE)
    model = choose_model(load_settings())
    assert (model.model, model.endpoint.provider) == (name, CUSTOM)


def test_a_key_stays_behind_when_the_environment_moves_its_provider(monkeypatch):
    save("vllm", model="m", key="entered")
    monkeypatch.setenv("VLLM_BASE_URL", MINE)
    assert chosen() == ("vllm:m", "127.0.0.1:1", "")


def test_a_known_providers_address_can_be_entered_as_any_server():
    save("custom", model="m", base_url="https://api.groq.com", key="entered")
    assert chosen() == ("groq:m", "api.groq.com", "entered")


def test_a_handed_copy_beats_another_machines_file_but_not_the_file_it_came_from():
    save("groq", key="old")
    copy = read_store().to_json()
    save("groq", key="")
    receive({"stored": copy})
    assert current_store().account("groq").key == ""
    receive({"stored": copy | {"id": "elsewhere"}})
    assert current_store().account("groq").key == "old"
