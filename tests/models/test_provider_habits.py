"""Habits of single providers, which a client that knows only OpenAI's docs gets wrong."""

import json
import socket
from dataclasses import replace

import pytest

from jupyter_agent import Notice, Tool, ToolCallAgent
from jupyter_agent.models import remote
from jupyter_agent.models.providers import PROVIDERS

from support import claude, strict
from support.replies import Raw, Reply, call, error

rows = Tool(lambda count: "a row of a table\n" * count, name="rows")


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 0.001)


def text(words, index=0, **more):
    return {"type": "reasoning.text", "index": index, "text": words, **more}


def summary(words):
    return {"type": "reasoning.summary", "index": 0, "summary": words}


def encrypted(data):
    return {"type": "reasoning.encrypted", "index": 0, "data": data}


@pytest.mark.parametrize(
    ("fragments", "merged"),
    [
        (
            [
                text("a", format="f"),
                text("x", 1),
                text("b", format=None),
                text(None, signature="s"),
            ],
            [text("ab", format="f", signature="s"), text("x", 1)],
        ),
        (
            [text("a", signature="s"), text("b"), text("c", signature="t")],
            [text("a", signature="s"), text("bc", signature="t")],
        ),
        (
            [summary("a"), summary("b"), encrypted("1"), encrypted("2"), summary("c")],
            [summary("ab"), encrypted("1"), encrypted("2"), summary("c")],
        ),
    ],
)
def test_openrouters_fragments_of_reasoning_go_back_merged(model, fragments, merged):
    deltas = [*({"reasoning_details": [fragment]} for fragment in fragments), {"content": "Hi."}]
    events = [json.dumps({"choices": [{"delta": delta}]}) for delta in deltas]
    model.script(Raw(200, "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"])), "Bye.")
    agent = ToolCallAgent()
    assert [agent.run(prompt).answer for prompt in ("hi", "bye")] == ["Hi.", "Bye."]
    assert model.requests[1]["messages"][1]["reasoning_details"] == merged


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("openrouter", strict.refusal("openrouter", claude.STALE)),
        ("openai", error(400, "It could not be verified.", "invalid_encrypted_content")),
        ("gemini", strict.refusal("gemini", "Corrupted thought signature.")),
    ],
)
def test_refused_reasoning_is_dropped_on_the_other_apis_too(provider, name, refusal):
    server = provider(name)
    step = Reply(calls=[call("rows", count=1)], reasoning="Hm.")
    server.script(step, "First.", refusal, step, "Second.")
    agent = ToolCallAgent(model=f"{name}:m", tools=[rows])
    assert [agent.run(prompt).answer for prompt in ("Go.", "More.")] == ["First.", "Second."]
    assert f"opaque-{name}-1" not in server.sent()
    assert f"opaque-{name}-4" in server.sent()


@pytest.mark.parametrize("code", ["cyber_policy", "bio_policy", "misalignment_policy_violation"])
def test_openais_policy_stop_is_final_and_no_bad_key(provider, code):
    server, stops = provider("openai"), strict.policy_stops(code)
    server.script(*stops)
    for _ in stops:
        assert "content filter" in ToolCallAgent(model="openai:m").run("Go.").error
    assert len(server.requests) == len(stops)


@pytest.mark.parametrize("reason", ["content_filter: RECITATION", "RECITATION"])
def test_text_that_gemini_cut_short_is_no_answer(provider, reason):
    provider("gemini").script(Reply("It was the best of", finish=reason))
    result = ToolCallAgent(model="gemini:m").run("Go.")
    assert not result.answer
    assert "blocked this (RECITATION)" in result.error


def test_a_call_that_gemini_filtered_is_asked_for_again(provider):
    filtered = Reply("I will call", finish="function_call_filter: MALFORMED_FUNCTION_CALL")
    provider("gemini").script(filtered, "Done.", *[filtered] * 3)
    agent = ToolCallAgent(model="gemini:m", tools=[rows])
    assert agent.run("Go.").answer == "Done."
    assert "malformed tool call" in agent.run("Go.").error


@pytest.mark.parametrize(
    ("parameters", "sampling"),
    [
        ('stop        "<end>"\ntemperature 0.6\ntop_k       20\ntop_p       0.95', (0.6, 0.95)),
        ("temperature 0", (0, None)),
        (None, (0.8, None)),
    ],
)
def test_ollama_gets_its_reasoning_back_and_the_models_own_sampling(provider, parameters, sampling):
    server = provider("ollama")
    server.pages["/api/show"] = {"parameters": parameters} if parameters else {}
    server.script(Reply(calls=[call("rows", count=1)], reasoning="I need rows."), "Done.")
    assert ToolCallAgent(model="ollama:m", tools=[rows]).run("Go.").answer == "Done."
    request = server.requests[1]
    assert request["messages"][1]["reasoning"].startswith("I need rows.")
    assert (request["temperature"], request.get("top_p")) == sampling


def test_a_request_over_the_limit_for_a_minute_is_compacted_and_not_waited_for(provider):
    server = provider("openai")
    server.rate_limit = 5000
    server.script(*(Reply(calls=[call("rows", count=300 + n)]) for n in range(8)), "Done.")
    agent = ToolCallAgent(model="openai:m", tools=[rows])
    events = list(agent.stream("Go."))
    assert events[-1].answer == "Done."
    assert len(server.requests) == 9 + 1
    assert not any(isinstance(e, Notice) and "Retrying" in e.text for e in events)
    assert "raise your rate limit" in agent.run("word " * 9000).error


@pytest.fixture
def ports(servers, monkeypatch):
    """Moves llama.cpp's two usual addresses: the newer to a closed port, the older to a server."""
    older = servers("llamacpp")
    older.otherwise = "Hello."
    monkeypatch.setenv("LLAMA_API_KEY", "key-of-llama")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        newer = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        moved = replace(PROVIDERS["llamacpp"], base_url=newer, older_url=older.url)
        monkeypatch.setitem(PROVIDERS, "llamacpp", moved)
        yield newer, older


@pytest.mark.parametrize(
    "listing",
    [
        {"data": [{"id": "m", "owned_by": "llamacpp"}]},
        error(401, "Invalid API Key", "authentication_error"),
    ],
)
def test_llama_cpp_is_found_on_its_older_port(ports, listing):
    _, older = ports
    older.pages["/v1/models"] = listing
    events = list(ToolCallAgent(model="llamacpp:m").stream("hi"))
    assert events[-1].answer == "Hello."
    assert any(isinstance(e, Notice) and str(older.server_port) in e.text for e in events)
    assert older.headers[-1]["authorization"] == "Bearer key-of-llama"


def test_another_program_on_that_port_gets_no_key_and_no_request(ports):
    _, older = ports
    assert "can't be reached" in ToolCallAgent(model="llamacpp:m").run("hi").error
    assert not older.requests
    assert "key-of-llama" not in "".join(map(str, older.headers))


def test_an_address_that_the_user_set_is_the_only_one_tried(ports, monkeypatch):
    newer, older = ports
    monkeypatch.setenv("LLAMA_BASE_URL", newer)
    assert "can't be reached" in ToolCallAgent(model="llamacpp:m").run("hi").error
    assert not older.headers


@pytest.mark.parametrize("reason", ["abort", "MAX_TOKENS", "IMAGE_SAFETY", "guardrail_intervened"])
def test_a_reply_that_was_broken_off_is_no_answer(model, reason):
    model.otherwise = Reply("It is 42, but you must not", finish=reason)
    assert not ToolCallAgent().run("Go.").answer


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Raw(403, "<html>Blocked by policy</html>"), "proxy or a firewall"),
        (error(403, "Access denied due to Virtual Network/Firewall rules."), "proxy or a firewall"),
        (error(403, "Project p does not have access to model m", "model_not_found"), "no model"),
        (error(403, "Out of call volume quota."), "quota or credit"),
        (error(400, "Over the limit.", "budget_exceeded"), "quota or credit"),
        (error(403, "Forbidden."), "API key"),
    ],
)
def test_the_causes_of_a_refusal_are_told_apart(model, refusal, cause):
    model.otherwise = refusal
    assert cause in ToolCallAgent().run("Go.").error


def test_a_gateway_for_openai_may_have_only_chat_completions(provider):
    server = provider("openai")
    server.apis, server.otherwise = {"chat"}, "Hello."
    assert ToolCallAgent(model="openai:m").run("Go.").answer == "Hello."


def test_an_address_keeps_its_query(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", f"{model.url}/chat/completions?api-version=1")
    model.script("Hello.")
    assert ToolCallAgent().run("Go.").answer == "Hello."
    assert model.paths[-1].endswith("/v1/chat/completions?api-version=1")
