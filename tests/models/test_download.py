"""Getting the embedded model's file."""

import os
import random
import shutil
import sys
from importlib import metadata

import pytest

from jupyter_agent import AgentError, Notice, Progress, ToolCallAgent
from jupyter_agent.hosts.doctor import GPU_WHEELS, examine
from jupyter_agent.models.embedded import weights
from jupyter_agent.models.embedded import weights as memory
from jupyter_agent.models.embedded.gguf_files import preferred

from support.hub_server import HubServer

MODEL = random.Random(0).randbytes(2_000_000)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    server = HubServer()
    names = ("m-Q8_0.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M-00001-of-00002.gguf", "README.md")
    server.repos[weights.DEFAULT_REPO] = {**dict.fromkeys(names, b"other"), "m-Q4_K_M.gguf": MODEL}
    server.repos[weights.FALLBACK_REPO] = {"small.gguf": b"small"}
    for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING_FACE_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("JUPYTER_AGENT_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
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
    with pytest.raises(AgentError, match=r"has no file none\.gguf\. It has: .*m-Q8_0"):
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


def parts(name, count=2):
    return {f"{name}-{n:05}-of-{count:05}.gguf": b"part %d" % n for n in range(1, count + 1)}


@pytest.mark.parametrize("file", ["", "/Q4_K_M/m-Q4_K_M-00002-of-00002.gguf"])
def test_a_split_model_is_found_on_a_later_page_and_fetched_whole(hub, tmp_path, file):
    hub.page_size = 2
    hub.repos["a/b"] = {"m-BF16.gguf": b"", "m-Q2_K.gguf": b"", **parts("Q4_K_M/m-Q4_K_M")}
    assert get(tmp_path, f"a/b{file}")[0] == b"part 1"
    found = weights.find_weights(f"a/b{file}", tmp_path)
    assert found.size == 12
    found.path.with_name("m-Q4_K_M-00002-of-00002.gguf").unlink()
    assert weights.find_weights(f"a/b{file}", tmp_path) is None


@pytest.mark.parametrize(
    ("repo", "names", "chosen"),
    [
        ("a/b", "m-BF16 m-Q2_K m-Q5_K_M m-Q8_0", "m-Q5_K_M"),
        ("a/b", "m-IQ1_S m-Q4_0_4_4 m-UD-Q4_K_XL mmproj-Q4_K_M", "m-UD-Q4_K_XL"),
        ("a/b", "m.Q6_K m.f16 m-Q4_K_M-00001-of-00002", "m.Q6_K"),
        ("a/b", "imatrix model", "model"),
        ("a/b", "../m-Q4_K_M m-Q8_0", "m-Q8_0"),
        ("a/b-Q2_K-GGUF", "b-q2_k", "b-q2_k"),
        ("a/b", "m-BF16 m-Q2_K m-IQ3_XXS m-fp16 imatrix", ""),
    ],
)
def test_which_file_is_preferred(repo, names, chosen):
    paths = [f"{name}.gguf" for name in names.split()]
    assert preferred(repo, paths).removesuffix(".gguf") == chosen


def test_a_weak_or_huge_file_is_used_only_by_name(hub, tmp_path):
    hub.repos["a/b"] = {"m-BF16.gguf": b"huge", "m-Q2_K.gguf": b"weak"}
    assert get(tmp_path, "a/b/m-Q2_K.gguf")[0] == b"weak"
    with pytest.raises(AgentError, match=r"embedded:a/b/FILE\. It has: m-BF16\.gguf, m-Q2_K"):
        get(tmp_path, "a/b")


def log_in(folder, token):
    """As `hf auth login` does."""
    (folder / "hf").mkdir(exist_ok=True)
    (folder / "hf/token").write_text(f"{token}\n")


def test_a_gated_model_says_what_is_missing(hub, tmp_path, monkeypatch):
    hub.repos["a/b"], hub.tokens = {"m.gguf": b"gated"}, {"stranger", "member"}
    hub.gated["a/b"] = "member"
    for token, cause in [("", "aren't logged in"), ("old", "refused"), ("stranger", "no access")]:
        log_in(tmp_path, token)
        with pytest.raises(AgentError, match=f"a/b is gated, and .*{cause}.*Accept its terms"):
            get(tmp_path, "a/b")
    monkeypatch.setenv("HF_TOKEN", "member")
    assert get(tmp_path, "a/b")[0] == b"gated"


def test_an_expired_login_does_not_keep_a_public_model_away(hub, tmp_path):
    log_in(tmp_path, "old")
    assert get(tmp_path)[0] == MODEL


def test_doctor_says_what_the_hub_offers_and_how_to_use_a_gpu(hub):
    lines = []
    assert examine(None, lines.append)
    said = "\n".join(lines)
    assert f"offers {weights.DEFAULT_REPO} (2 MB)" in said
    assert not hub.starts
    # The engine's own manual must still name the indexes that we name.
    manual = metadata.metadata("xllamacpp").json["description"]
    assert all(f"{GPU_WHEELS}/{kind}" in manual for kind in ("cu128", "vulkan", "rocm-7.2.4"))
    assert (f"--index-url {GPU_WHEELS}/cu128" in said) == (sys.platform != "darwin")
