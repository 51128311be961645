"""Getting the embedded model's file."""

import random
import shutil

import pytest

from jupyter_agent import AgentError, Notice, Progress, ToolCallAgent
from jupyter_agent.models.embedded import weights
from jupyter_agent.models.embedded import weights as memory

from support.hub_server import HubServer

MODEL = random.Random(0).randbytes(2_000_000)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HubServer()
    names = ("m-Q8_0.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M-00001-of-00002.gguf", "README.md")
    server.repos[weights.DEFAULT_REPO] = {**dict.fromkeys(names, b"other"), "m-Q4_K_M.gguf": MODEL}
    server.repos[weights.FALLBACK_REPO] = {"small.gguf": b"small"}
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("JUPYTER_AGENT_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("HF_HUB_OFFLINE")
    monkeypatch.setattr(weights, "DEFAULT_NEEDS_MEMORY", 1)
    yield server
    server.shutdown()
    server.server_close()


def get(cache, spec=""):
    """The file's bytes, and the events on the way."""
    events = list(weights.get_weights(spec, cache))
    return weights.find_weights(spec, cache).path.read_bytes(), events


def notices(events):
    return " ".join(event.text for event in events if isinstance(event, Notice))


def test_the_default_is_announced_downloaded_with_progress_and_kept(hub, tmp_path):
    data, events = get(tmp_path)
    assert data == MODEL
    assert f"Downloading {weights.DEFAULT_REPO} (2 MB) from 127.0.0.1" in notices(events)
    assert any(isinstance(event, Progress) and event.fraction for event in events)
    hub.repos.clear()
    assert get(tmp_path) == (MODEL, [])


def test_a_named_file_is_chosen(hub, tmp_path):
    assert get(tmp_path, f"{weights.DEFAULT_REPO}/m-Q8_0.gguf")[0] == b"other"
    with pytest.raises(AgentError, match=r"has no file none\.gguf\. It has: m-Q8_0"):
        get(tmp_path, f"{weights.DEFAULT_REPO}/none.gguf")


def test_the_fallback_is_used_when_the_default_is_refused(hub, tmp_path):
    del hub.repos[weights.DEFAULT_REPO]
    data, events = get(tmp_path)
    assert data == b"small"
    assert "The default model isn't available" in notices(events)


def test_the_fallback_is_used_when_memory_is_short(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(weights, "DEFAULT_NEEDS_MEMORY", 10**18)
    data, events = get(tmp_path)
    assert data == b"small"
    assert "too little memory" in notices(events)


def test_the_checkpoint_is_fetched_only_where_its_gguf_is_refused(hub, tmp_path):
    shards = {f"model-0000{n}-of-00002.safetensors": b"12" for n in (1, 2)}
    hub.repos[weights.FALLBACK_CHECKPOINT] = {**shards, "config.json": b"3", "README.md": b"45"}
    del hub.repos[weights.DEFAULT_REPO]
    assert weights.planned_download("") == (weights.FALLBACK_REPO, 5)
    del hub.repos[weights.FALLBACK_REPO]
    assert weights.planned_download("") == (weights.FALLBACK_CHECKPOINT, 5)


def test_a_containers_memory_limit_is_checked_before_a_download(hub, tmp_path, monkeypatch):
    (limit := tmp_path / "memory.max").write_text("500000000\n")
    monkeypatch.setattr(memory, "CGROUP_LIMITS", [limit])
    with pytest.raises(AgentError, match=r"needs about 1\.0 GB of memory.*has 500 MB"):
        get(tmp_path)
    assert not hub.starts
    limit.write_text("max\n")
    assert get(tmp_path)[0] == MODEL


def test_the_disk_is_checked_before_a_download(hub, tmp_path, monkeypatch):
    full = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: full)
    with pytest.raises(AgentError, match="needs 2 MB of free space"):
        get(tmp_path)
    assert not hub.starts


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_broken_download_resumes(hub, tmp_path, honours_ranges):
    hub.breaks_at, hub.honours_ranges = 2**20, honours_ranges
    with pytest.raises(AgentError, match="broke off at 1 MB of 2 MB"):
        get(tmp_path)
    hub.breaks_at = None
    assert get(tmp_path)[0] == MODEL
    assert hub.starts[-1] == (2**20 if honours_ranges else 0)


def test_a_download_outlasts_scattered_faults(hub, tmp_path):
    faults = ({"status": status} for status in (429, 503, 429, 500))
    hub.troubles = [t for n, fault in enumerate(faults, 1) for t in (fault, {"end": n * 2**18})]
    assert get(tmp_path)[0] == MODEL


def test_a_stopped_download_resumes(hub, tmp_path):
    events = ToolCallAgent().stream("hi")
    next(event for event in events if isinstance(event, Progress) and event.fraction)
    events.close()
    assert get(tmp_path)[0] == MODEL
    assert hub.starts[-1] > 0


def test_a_damaged_download_is_not_kept(hub, tmp_path):
    hub.damages = True
    with pytest.raises(AgentError, match="arrived damaged"):
        get(tmp_path)
    hub.damages = False
    assert get(tmp_path)[0] == MODEL


def test_without_any_model_the_run_says_how_to_get_one(hub):
    hub.repos.clear()
    result = ToolCallAgent().run("hi")
    assert (result.stop_reason, result.answer) == ("error", "")
    assert "--model embedded:PATH" in result.error


def test_a_file_that_is_no_model_is_named(hub):
    assert "llama.cpp could not start" in ToolCallAgent().run("hi").error


@pytest.mark.parametrize("spec", ["../up", "a/b/../../c.gguf", "missing.gguf", "one"])
def test_a_name_that_is_neither_file_nor_repository_is_refused(hub, tmp_path, spec):
    with pytest.raises(AgentError, match="neither a file nor"):
        get(tmp_path, spec)
