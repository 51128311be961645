import os
import re
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from jupyter_agent.models.providers import PROVIDERS

from support.kernel import Kernel, users_environment
from support.lab import launch_browser
from support.model_server import ModelServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

_GENERAL = re.compile(r"test_(shell|editor|r|web|mcp|outside|a2a|examples|engine|accuracy)[_.]")
_USERS_OWN = re.compile(
    r"JUPYTER_AGENT_|OPENAI_|.*_(API_KEY|API_TOKEN|BASE_URL|OPENAI_ENDPOINT)$"
    r"|AWS_(BEARER_TOKEN_BEDROCK|(DEFAULT_)?REGION)|GOOGLE_CLOUD_|VERTEX_"
)


@pytest.hookimpl(tryfirst=True)  # Before markers are chosen by.
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker("browser")
        if _GENERAL.match(item.path.name):
            item.add_marker("general")
    # The slowest files start first, so that the workers end together.
    items.sort(key=lambda item: not item.path.name.startswith(("test_lab", "test_engine")))


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_user(tmp_path_factory):
    """No test may find a real key, a real hub, or the settings of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(_USERS_OWN.match, list(os.environ)):
            patch.delenv(name)
        for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("JUPYTER_AGENT_CACHE_DIR", str(home / "cache"))
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, str(home / "absent"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture
def servers():
    """Starts a model server, as a given provider. None of them may have refused a request."""
    started = []

    def start(provider=""):
        started.append(ModelServer(provider))
        return started[-1]

    yield start
    for server in started:
        server.close()
    assert [server.refused for server in started] == [[] for _ in started]


@pytest.fixture
def model(servers, monkeypatch):
    """The scripted model, which the environment names."""
    server = servers()
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", server.url)
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "scripted")
    return server


@pytest.fixture
def fresh_kernel(model, tmp_path):
    kernel = Kernel(tmp_path, users_environment())
    yield kernel
    kernel.close()


@pytest.fixture(scope="module")
def _shared_kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("kernel"), users_environment())
    yield kernel
    kernel.close()


@pytest.fixture
def kernel(_shared_kernel, model, tmp_path):
    """A kernel with the magics, an empty notebook and no variables. A module's tests share it."""
    ours = {k: v for k, v in os.environ.items() if k.startswith("JUPYTER_AGENT_")}
    ran = _shared_kernel.execute(
        f"""
        %load_ext jupyter_agent
        import os
        os.chdir({str(tmp_path)!r})
        for name in [name for name in os.environ if name.startswith("JUPYTER_AGENT_")]:
            del os.environ[name]
        os.environ.update({ours!r})
        for configurable in get_ipython().configurables:
            configurable.config.pop("JupyterAgent", None)
        get_ipython().magics_manager.registry["AgentMagics"].__dict__.pop("_conversation", None)
        get_ipython().reset(new_session=True)
        """.replace("\n        ", "\n"),
        counted=False,  # IPython 8 would count this cell after the reset.
    )
    assert ran.ok, ran.text
    _shared_kernel.cells.clear()
    return _shared_kernel


@pytest.fixture
def provider(servers, monkeypatch):
    """Starts a provider's stand-in, and moves that provider's address and key there."""

    def start(name):
        server = servers(name)
        monkeypatch.setenv(PROVIDERS[name].url_variable, server.url)
        monkeypatch.setenv(PROVIDERS[name].key_variable or "UNUSED", f"key-of-{name}")
        return server

    return start


@pytest.fixture
def company(monkeypatch, tmp_path):
    from support.company import Company

    with closing(Company(monkeypatch, tmp_path)) as network:
        yield network


def _site():
    from support.web import Site

    with Site() as started:
        yield started


site = pytest.fixture(_site, name="site")
other = pytest.fixture(_site, name="other")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch_browser(playwright)
