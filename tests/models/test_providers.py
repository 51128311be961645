"""Each provider's rules, against a stand-in that refuses what the real one is reported to."""

import json
import threading
from dataclasses import dataclass
from typing import Literal

import pytest

from jupyter_agent import AgentError, Message, Notice, TextDelta, Tool, ToolCallAgent
from jupyter_agent.agent.tool import ToolResult
from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model
from jupyter_agent.models.providers import PROVIDERS

from support import strict
from support.kernel import wait_until
from support.replies import Raw, Reply, call, error

PNG = b"\x89PNG\r\n\x1a\n"


@dataclass
class Corner:
    x: int


def add(a: int, b: int = 1, kind: Literal["plain"] = "plain", at: Corner | None = None):
    """Add."""
    return a + b


look = Tool(lambda: ToolResult("A chart.", images=(PNG,)), name="look")


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def test_every_strict_mode_belongs_to_a_provider():
    # A provider without its own mode is tested against the rules that all have in common.
    assert set(strict.PROVIDERS) <= set(PROVIDERS)


@pytest.mark.parametrize("name", PROVIDERS)
def test_parallel_calls_an_image_an_interrupt_and_a_switch(provider, name):
    others = [other for other in ("deepseek", "openai", "kimi", "gemini") if other != name]
    server = provider(name)
    agent = ToolCallAgent(model=f"{name}:m", tools=[add, look])
    agent.system_prompt = "Be brief."
    agent.tools.add(Tool(agent.stop, name="halt"))
    parallel = [call("add", a=1), call("look"), call("add", a=2, b=5), ("add", '{"a": ')]

    server.script(Reply("Looking é🐧.", parallel, reasoning="Four calls."), "2 and 7.")
    events = list(agent.stream("Add and look.", images=[PNG]))
    assert events[-1].answer == "2 and 7.", events[-1].error
    assert "".join(e.text for e in events if isinstance(e, TextDelta) and e.reasoning).startswith(
        "Four calls."
    )
    results = [m.content for m in agent.memory.messages if m.role == "tool"]
    assert results[:3] == ["2", "A chart.", "7"]
    assert server.sent().count("image/png") == 2

    server.script(Reply(calls=[call("halt"), call("add", a=1)]))
    assert agent.run("Now stop.").stop_reason == "stopped"
    server.script(Reply("Half a thou", hold=threading.Event()))
    threading.Thread(target=lambda: wait_until(server.waiting.is_set) and agent.stop()).start()
    assert agent.run("Stop again.").stop_reason == "stopped"

    for number, other in enumerate([*others, name]):
        speaking = server if other == name else provider(other)
        speaking.script(Reply(calls=[call("add", a=number)] * 2, reasoning="Hm."), f"By {other}.")
        agent.model = f"{other}:m"
        assert agent.run("Once more.").answer == f"By {other}."
        assert "2 and 7." in speaking.sent()
        assert {headers["authorization"] for headers in speaking.headers} <= {
            f"Bearer key-of-{other}",
            "Bearer none",
        }


@pytest.mark.parametrize("name", PROVIDERS)
def test_required_mode_and_the_step_limit(provider, name):
    server = provider(name)
    server.script(Reply(calls=[call("terminate", answer="Done.")]))
    server.script(Reply(calls=[call("look")]), "So far so good.")
    agent = ToolCallAgent(model=f"{name}:m", tools=[look], tool_choice="required", max_steps=1)
    assert agent.run("Go.").answer == "Done."
    assert agent.run("Go on.").answer == "So far so good."


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", {"role": "tool", "tool_call_id": "x", "content": "1"}),
        ("groq", {"role": "assistant", "content": "Hi.", "reasoning_content": "Hm."}),
        ("deepseek", {"role": "assistant", "content": "Hi."}),
        ("qwen", {"role": "assistant", "content": "Hi.", "reasoning_content": "opaque-kimi-1"}),
        ("vllm", {"role": "system", "content": "Late."}),
    ],
)
def test_the_strict_modes_do_refuse(name, message):
    user = {"role": "user", "content": "Hi."}
    assert not list(strict.faults_of(name, {"messages": [user], "tools": []}))
    assert list(strict.faults_of(name, {"messages": [user, message, user], "tools": []}))


@pytest.mark.parametrize("name", ["openai", "gemini", "deepseek", "openrouter"])
def test_opaque_reasoning_goes_back_to_its_maker(provider, name):
    server = provider(name)
    server.script(Reply("First.", [call("add", a=1)]), "2.")
    ToolCallAgent(model=f"{name}:m", tools=[add]).run("Go.")
    assert server.sent().count(f"opaque-{name}-1") == 1


def test_a_key_goes_only_to_its_own_endpoint(servers, provider, monkeypatch):
    groq, custom = provider("groq"), servers()
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private")
    monkeypatch.setenv("JUPYTER_AGENT_MODEL", "mistral:m")
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "private")
    groq.otherwise = custom.otherwise = "Hello."
    assert ToolCallAgent(model="groq:m").run("hi").answer
    monkeypatch.delenv("JUPYTER_AGENT_API_KEY")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", custom.url)
    for model in ("gpt-6", "openai:gpt-6", "groq:m"):
        assert ToolCallAgent(model=model).run("hi").answer
    assert "private" not in "".join(map(str, groq.headers + custom.headers))
    assert "key-of-groq" not in "".join(map(str, custom.headers))


def test_with_nothing_configured_a_key_in_the_environment_chooses(provider, monkeypatch):
    assert choose_model(load_settings()).name == "embedded"
    server = provider("anthropic")
    server.script("Hello.")
    said = notices(ToolCallAgent().stream("hi"))
    name = PROVIDERS["anthropic"].default_model
    host = f"127.0.0.1:{server.server_port}"
    assert said == [f"Using anthropic:{name}. Your requests, code and data go to {host}."]
    assert server.requests[0]["model"] == name


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("groq:m", "Set GROQ_API_KEY"),
        ("azure:m", "Set AZURE_OPENAI_ENDPOINT"),
        ("opnai:m", "Write provider:name"),
    ],
)
def test_a_model_that_cannot_be_reached_says_what_to_set(name, message):
    with pytest.raises(AgentError, match=message):
        choose_model(load_settings(), name)


def test_a_server_that_demands_the_responses_api_gets_it(servers, monkeypatch):
    server = servers("openai")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", server.url)
    server.script(Reply(calls=[call("add", a=1)]), "2.")
    events = list(ToolCallAgent(model="m", tools=[add]).stream("Go."))
    assert events[-1].answer == "2."
    assert "m needs the Responses API, so that is used." in notices(events)
    assert "/v1/responses" in server.refused.pop()


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/m does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'),
        error(404, "No endpoints found that support tool use."),
        error(500, "tools param requires --jinja flag"),
    ],
)
def test_an_endpoint_that_refuses_tools_falls_back_once(model, refusal):
    text = iter(['<tool_call>{"name": "add", "arguments": {"a": 1}}</tool_call>', "2.", "Hello."])
    model.otherwise = lambda body: refusal if "tools" in body else next(text)
    agent = ToolCallAgent(tools=[add])
    events = [*agent.stream("Go."), *agent.stream("hi")]
    assert events[-1].answer == "Hello."
    assert "<observation>\n2\n" in model.sent()
    assert sum("takes no tools" in notice for notice in notices(events)) == 1
    assert sum("tools" in request for request in model.requests) == 1


def test_an_endpoint_that_refuses_images_falls_back_once(model):
    refusal = error(400, "This model does not support image input.")
    model.otherwise = lambda body: refusal if "image_url" in json.dumps(body) else "Words."
    agent = ToolCallAgent()
    events = [*agent.stream("Look.", images=[PNG]), *agent.stream("Again.", images=[PNG])]
    assert (events[-1].answer, len(model.requests)) == ("Words.", 3)
    assert sum("takes no images" in notice for notice in notices(events)) == 1
    assert "An image was left out" in model.sent()


@pytest.mark.parametrize(
    "leak",
    [
        'Sure.\n<tool_call>\n{"name": "add", "arguments": {"a": 4}}\n</tool_call>',
        '[TOOL_REQUEST]{"name": "add", "arguments": "{\\"a\\": 4}"}[END_TOOL_REQUEST]',
        '[TOOL_CALLS][{"name": "add", "arguments": {"a": 4}}]',
        '{"name": "add", "parameters": {"a": 4}}',
        'I will add.\n{"name": "add", "parameters": {"a": 4}}',
        '[TOOL_CALLS]add[ARGS]{"a": 4}',
        '<function=add>{"a": 4}</function>',
        "<tool_call><function=add><parameter=a>\n4\n</parameter></function></tool_call>",
    ],
)
def test_a_call_that_leaks_as_text_is_run(model, leak):
    model.script(leak, "5.")
    assert ToolCallAgent(tools=[add]).run("Go.").answer == "5."
    assert model.results() == ["5"]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Ada", "arguments": 3}',
        "Try:\n```python\nadd(1)\n```",
        "A <tool_call> tag is XML.",
    ],
)
def test_text_that_only_looks_like_a_call_is_the_answer(model, text):
    model.script(text)
    assert ToolCallAgent(tools=[add]).run("Go.").answer == text


def test_a_plain_json_reply_to_a_stream_request_is_read(model):
    calls = [{"id": "a", "function": {"name": "add", "arguments": {"a": n}}} for n in (1, 2)]
    model.script(Raw(200, {"choices": [{"message": {"tool_calls": calls}}]}), "2 and 3.")
    assert ToolCallAgent(tools=[add]).run("Go.").answer == "2 and 3."
    assert model.results() == ["2", "3"]


def test_a_call_that_filled_the_window_counts_as_cut_off(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_CONTEXT_WINDOW", "4096")
    model.script(Reply(calls=[call("add", a=1)], tokens=(96, 0, 4000)), "Shorter.")
    assert ToolCallAgent(tools=[add]).run("Go.").answer == "Shorter."
    assert model.results() == []


def test_ollamas_small_context_is_noticed_before_its_reply_is_trusted(provider):
    server = provider("ollama")
    agent = ToolCallAgent(model="ollama:m", tools=[Tool(lambda: "row\n" * 3500, name="table")])
    server.script(Reply(calls=[call("table")]), "Nonsense, with the task dropped.", "Sense.")

    def loaded(event):
        if len(server.requests) == 2:
            server.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4096}]}
        events.append(event)

    events = []
    assert agent.run("Count the rows.", on_event=loaded).answer == "Sense."
    assert any("OLLAMA_CONTEXT_LENGTH" in notice for notice in notices(events))
    assert "Count the rows." in server.sent()
    assert len(server.sent()) < 4096 * 3


@pytest.mark.parametrize(("name", "cost"), [("big-cloud:latest", None), ("pointcloud", 0)])
def test_ollamas_models_are_free_unless_they_run_in_its_cloud(provider, name, cost):
    provider("ollama").script("Hello.")
    assert ToolCallAgent(model=f"ollama:{name}").run("hi").usage.cost == cost


def test_cache_breakpoints_are_marked_only_where_they_are_needed(provider):
    server = provider("openrouter")
    server.otherwise = "Hello."
    for name in ("anthropic/claude-sonnet-5.5", "openai/gpt-6"):
        agent = ToolCallAgent(model=f"openrouter:{name}")
        agent.system_prompt = "Be brief."
        agent.run("hi")
    assert [json.dumps(request).count("cache_control") for request in server.requests] == [2, 0]


def test_a_key_with_no_owner_goes_nowhere(servers, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "private")
    with pytest.raises(AgentError, match=r"no key for groq.*provider only"):
        choose_model(load_settings(), "groq:m")
    monkeypatch.delenv("JUPYTER_AGENT_API_KEY")
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "private")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", "https://mine.openai.azure.com")
    assert choose_model(load_settings(), "azure:m").endpoint.key == "private"
    server = servers()
    server.script(error(401, "No key."))
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", server.url)
    assert "AZURE_OPENAI_API_KEY is not sent" in ToolCallAgent(model="azure:m").run("hi").error
    assert "private" not in str(server.headers[0])


def test_a_local_models_tag_is_not_taken_for_a_provider(model):
    model.script("Hello.")
    ToolCallAgent(model="mistral:7b").run("hi")
    assert model.requests[0]["model"] == "mistral:7b"


def test_a_refusal_changes_only_what_it_is_about(model):
    model.script(error(400, "The tool_choice of a function is not supported."))
    model.script(Reply(calls=[call("terminate", answer="Done.")]))
    model.script(error(400, "The provisioned deployment is paused."))
    agent = ToolCallAgent(tool_choice="required")
    assert agent.run("Go.").answer == "Done."
    assert "tools" in model.requests[-1]
    assert "paused" in agent.run("Look.", images=[PNG]).error


def test_the_verb_include_is_not_taken_for_the_field(provider):
    server = provider("openai")
    server.script(error(400, "The input must include a message."))
    server.script(error(400, "Unknown parameter: 'include'."), "Hello.")
    agent = ToolCallAgent(model="openai:m")
    assert "must include a message" in agent.run("Go.").error
    assert agent.run("Go.").answer == "Hello."
    assert ["include" in request for request in server.requests] == [True, True, False]


def test_a_programs_system_messages_join_the_first(provider, monkeypatch):
    server = provider("vllm")
    server.otherwise = "Hello."
    agent = ToolCallAgent(model="vllm:m", tools=[add])
    agent.system_prompt = "Be brief."
    for protocol in ("tools", "text"):
        monkeypatch.setenv("JUPYTER_AGENT_PROTOCOL", protocol)
        agent.run("hi")
        agent.memory.add(Message("system", f"Rule of {protocol}."))
    first, *rest = server.requests[-1]["messages"]
    assert first["content"].startswith("Be brief.\n\nRule of tools.")
    assert [message["content"] for message in rest] == ["hi", "Hello.", "hi"]


def test_vllm_is_asked_for_its_window(provider):
    server = provider("vllm")
    server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 4096}]}
    server.script(Reply(calls=[("add", "{}")], tokens=(96, 0, 4000)), "Shorter.")
    assert ToolCallAgent(model="vllm:m", tools=[add]).run("Go.").answer == "Shorter."
    assert server.results() == []


@pytest.mark.parametrize("empty", [Reply(), Raw(200, "")])
def test_lm_studios_empty_reply_is_an_overflow(provider, empty):
    server = provider("lmstudio")
    server.otherwise = lambda body: empty if len(json.dumps(body)) > 12_000 else "Noted. " * 200
    agent = ToolCallAgent(model="lmstudio:m")
    assert {agent.run(f"Prompt {n}.").stop_reason for n in range(20)} == {"answered"}


def test_a_call_that_no_provider_would_accept_is_cleaned(model):
    model.script(Reply(calls=[("functions.add me", '{"a": NaN}')]), "Sorry.")
    ToolCallAgent(tools=[add]).run("Go.")
    (sent,) = model.requests[-1]["messages"][1]["tool_calls"]
    assert sent["function"] == {"name": "functions_add_me", "arguments": '{"a": "NaN"}'}


def part(arguments, name="add", **more):
    return {"index": 0, "function": {"name": name, "arguments": arguments}, **more}


@pytest.mark.parametrize(
    ("parts", "results"),
    [
        ([part('{"a":'), part(" 1}"), part("")], ["2"]),
        ([part('{"a": 1}', id="x"), part('{"a": 2}', id="x")], ["2", "3"]),
        ([part('{"a": 1}', id="x"), part('{"a": 1}', id="x")], ["2"]),
        # Half a call, and then the end: all of it is asked for again.
        ([part('{"a": 1}', id="x"), part('{"a', id="y")], []),
    ],
)
def test_irregular_calls_with_no_reason_for_finishing(model, parts, results):
    events = [json.dumps({"choices": [{"delta": {"tool_calls": [p]}}]}) for p in parts]
    model.script(Raw(200, "".join(f"data: {e}\n\n" for e in [*events, "[DONE]"])), "Done.")
    assert ToolCallAgent(tools=[add]).run("Go.").answer == "Done."
    assert model.results() == results


def test_our_requests_stay_out_of_the_users_log(model, caplog):
    caplog.set_level("INFO")
    model.script("Reasoning with no opening tag.\n</think>\nHello.")
    assert ToolCallAgent().run("hi").answer == "Hello."
    assert caplog.text == ""
