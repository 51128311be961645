"""The real llama.cpp engine with a real model, which is downloaded (0.7 GB) on every run."""

import json
import subprocess
import sys
import urllib.error

import nbformat
import psutil
import pytest

from jupyter_agent import Message, ToolCallAgent
from jupyter_agent.agent.model import Request
from jupyter_agent.base.settings import load_settings
from jupyter_agent.hosts.cli import main
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.embedded.engine import Address

from support.kernel import text_of, wait_until

MODEL = "embedded:HuggingFaceTB/SmolLM2-360M-Instruct"

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HF_HUB_OFFLINE")
        patch.setenv("JUPYTER_AGENT_CACHE_DIR", str(folder))
        yield folder
    for engine in engines(folder):
        psutil.Process(engine.pid).kill()


def engines(cache):
    return [Address(**json.loads(f.read_text())) for f in cache.glob("engines/*/address.json")]


def greeting(name=None):
    """The events of a reply that is kept short, because this model can go on for minutes."""
    model = choose_model(load_settings(), name)
    list(model.prepare())
    options = {"temperature": 0, "max_tokens": 12}
    return list(model.reply(Request([Message("user", "Say hello.")], options=options)))


@pytest.fixture(scope="module")
def asked(cache):
    (cache / "pets.csv").write_text("kind,weight\ncat,4\ndog,20\ncat,6\nhen,2\n")
    command = [
        "ask",
        "What is the total weight?",
        "--data=pets.csv",
        "-o=out.ipynb",
        f"--model={MODEL}",
    ]
    return subprocess.run(
        [sys.executable, "-m", "jupyter_agent", *command], cwd=cache, capture_output=True, text=True
    )


def test_from_download_to_executed_cell(asked, cache):
    assert asked.returncode == 0, asked.stderr
    for line in ("Downloading HuggingFaceTB", "%", "stay on this machine", "This model is small"):
        assert line in asked.stderr
    step, answer = nbformat.read(cache / "out.ipynb", 4).cells[-2:]
    assert "weight" in step.source
    assert step.execution_count
    assert text_of(step.outputs).split()[0] in answer.source


def test_the_engine_is_shared_and_wants_its_key(asked, cache):
    (engine,) = engines(cache)
    assert engine.url.startswith("http://127.0.0.1:")
    assert greeting(MODEL)
    assert engines(cache) == [engine]
    with pytest.raises(urllib.error.HTTPError, match="401"):
        engine._replace(key="wrong").get("props")


def test_a_fixed_start_is_saved_without_the_users_words_and_loaded_again(asked, cache):
    model = choose_model(load_settings(), MODEL)
    list(model.prepare())

    def usage(start):
        messages = [Message("system", start), Message("user", "Your own words. " * 20)]
        return list(model.reply(Request(messages, options={"max_tokens": 1}, fixed=1)))[-1].usage

    before = set(cache.glob("prefixes/*"))
    first = usage("Count the sheep. " * 10)
    (saved,) = set(cache.glob("prefixes/*")) - before
    (engine,) = engines(cache)
    tokens = engine.get("slots/0?action=restore", {"filename": saved.name})["n_restored"]
    assert 40 < tokens < first.input_tokens - 60
    usage("Name a colour. " * 10)
    saved.write_bytes(b"damaged")
    assert usage("Count the sheep. " * 10).cached_tokens > 40
    assert saved.stat().st_size > 1000


@pytest.fixture
def as_any_server(asked, cache, monkeypatch):
    (engine,) = engines(cache)
    monkeypatch.setenv("LLAMA_BASE_URL", engine.url)
    monkeypatch.setenv("LLAMA_API_KEY", engine.key)
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "llamacpp:")


def test_the_client_streams_from_a_real_llama_cpp_server(as_any_server):
    greeting()
    *pieces, last = greeting()
    assert len(pieces) > 1
    assert "hello" in "".join(piece.text for piece in pieces).lower()
    assert (last.usage.estimated_requests, last.usage.cost) == (0, 0)
    assert 0 < last.usage.cached_tokens <= last.usage.input_tokens


def test_real_refusals_are_understood(as_any_server, monkeypatch, capsys):
    assert "too long" in ToolCallAgent().run("word " * 9000).error
    monkeypatch.setenv("LLAMA_API_KEY", "wrong-key")
    assert "refused the API key" in ToolCallAgent().run("hi").error
    assert main(["doctor"]) == 1
    assert "Check LLAMA_API_KEY" in capsys.readouterr().out


def has_ended(process):
    """Its lock is free only once every thread has gone. Nobody may be there to reap it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def test_the_engine_exits_when_idle_and_starts_again(asked, cache, monkeypatch):
    killed = psutil.Process(engines(cache)[0].pid)
    killed.kill()
    wait_until(lambda: has_ended(killed))
    monkeypatch.setenv("JUPYTER_AGENT_ENGINE_IDLE", "2")
    (left_behind := cache / "engines/0123456789abcdef").mkdir()
    (left_behind / "engine.log").touch()
    prefixes = set(cache.glob("prefixes/*"))
    assert greeting(MODEL)
    assert not left_behind.exists()
    assert set(cache.glob("prefixes/*")) == prefixes != set()
    (engine,) = engines(cache)
    wait_until(lambda: not psutil.pid_exists(engine.pid))
    assert not engines(cache)
