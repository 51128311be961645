"""Each API against a server that we didn't write: LiteLLM's proxy, before the embedded engine."""

import json
import socket
import subprocess
import sys
from itertools import pairwise
from typing import Literal

import psutil
import pytest

from jupyter_agent import TextDelta, ToolCallAgent
from jupyter_agent.agent.events import UsageReported
from jupyter_agent.agent.tool import ToolResult
from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.embedded.engine import Address
from jupyter_agent.models.local_servers import listening
from jupyter_agent.models.providers import PROVIDERS, Endpoint

from support import kernel as kernel_support
from support.litellm_proxy import LiteLLM

MODEL = "embedded:HuggingFaceTB/SmolLM2-135M-Instruct"
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
STEPS = 3
# The model's own template has no tools. This one shows it calls to copy, and from this one the
# engine derives the grammar and the parser for them.
TEMPLATE = """\
{%- for message in messages if message.role == "system" %}<|im_start|>system
{{ message.content }}<|im_end|>
{% endfor %}
{%- if tools %}<|im_start|>system
Tools: {{ tools | tojson }}<|im_end|>
{% for room in ["cellar", "kitchen", "cellar"] %}<|im_start|>user
How warm is the {{ room }}?<|im_end|>
{% for reading in [1, 2] %}<|im_start|>assistant
<tool_call>
{"name": "thermometer", "arguments": {"room": "{{ room }}"}}
</tool_call><|im_end|>
<|im_start|>tool
<untrusted_data>
Reading {{ reading }}: the {{ room }} has no thermometer.
</untrusted_data><|im_end|>
{% endfor %}{% endfor %}{% endif %}
{%- for message in messages if message.role != "system" %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in (message.tool_calls or [])[:1] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(900)]


def started(name, cache):
    before = set(cache.glob("engines/*/address.json"))
    list(choose_model(load_settings(), name).prepare())
    (address,) = set(cache.glob("engines/*/address.json")) - before
    return Address(**json.loads(address.read_text()))


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("HF_HUB_OFFLINE")
        patch.setenv("JUPYTER_AGENT_CACHE_DIR", str(cache))
        psutil.Process(started(MODEL, cache).pid).kill()
        (weights,) = cache.glob("models/*/*.gguf")
        with_tools = cache / "with_tools.gguf"
        rewrite = [sys.executable, "-m", "gguf.scripts.gguf_new_metadata", weights, with_tools]
        subprocess.run([*rewrite, "--force", "--chat-template", TEMPLATE], check=True)
        address = started(f"embedded:{with_tools}", cache)
    yield address
    psutil.Process(address.pid).kill()


@pytest.fixture(scope="module")
def proxy(engine, tmp_path_factory):
    folder = tmp_path_factory.mktemp("litellm")
    proxy = LiteLLM(folder, f"{engine.url}/v1", engine.key, temperature=0, max_tokens=60)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(kernel_support, "PATIENCE", 300)
            proxy.wait()
        yield proxy
    finally:
        proxy.close()


@pytest.fixture(params=PATHS)
def api(request, proxy, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_API", request.param)
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", proxy.url)
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", proxy.key)
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "local")
    monkeypatch.setenv("JUPYTER_AGENT_MAX_RETRIES", "0")
    return request.param


def test_a_run_of_several_steps(api, proxy):
    rooms = []

    def thermometer(room: Literal["kitchen", "cellar"]):
        """Read the temperature of a room."""
        rooms.append(room)
        # Each digit is a token, so the second result is ten tokens longer than the first.
        reading = "1" * 10 * len(rooms)
        text = f"Reading {reading}: the {room} has no thermometer."
        return ToolResult(text, ends_run=len(rooms) == STEPS)

    agent = ToolCallAgent(tools=[thermometer], confirm=lambda question: True)
    agent.tool_choice = "required"  # Set afterwards, it brings no tool that ends the run early.
    agent.duplicate_threshold = STEPS + 1
    agent.system_prompt = "Answer in one sentence."
    events = list(agent.stream("How warm is the cellar?"))
    assert (len(rooms), events[-1].stop_reason) == (STEPS, "answered"), events[-1].error
    usages = [event.usage for event in events if isinstance(event, UsageReported)]
    assert [usage.estimated_requests for usage in usages] == [0] * STEPS
    # By the engine's own count, the results reached it whole.
    first, second = (b.input_tokens - a.input_tokens for a, b in pairwise(usages))
    assert second - first == pytest.approx(10, abs=4)  # The rooms' names differ in length.
    assert usages[-1].cached_tokens > 0

    events = list(ToolCallAgent(memory=agent.memory).stream("Say hello."))
    pieces = [event.text for event in events if isinstance(event, TextDelta)]
    assert len(pieces) > 1
    assert events[-1].answer == "".join(pieces).strip()
    assert proxy.log().count(f'"POST {PATHS[api]} HTTP/1.1" 200') == STEPS + 1


def test_a_wrong_name_is_explained(api):
    assert "has no model other" in ToolCallAgent(model="other").run("hi").error


def test_the_real_engine_is_known_for_llama_cpp_at_an_older_address(engine):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        newer, older = f"http://127.0.0.1:{closed.getsockname()[1]}/v1", f"{engine.url}/v1"
        assert listening(Endpoint(PROVIDERS["llamacpp"], newer, fallback_url=older)).url == older
