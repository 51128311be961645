"""Anthropic's Messages API, against a stand-in with its rules, its signatures and its cache."""

import threading

import genai_prices
import pytest

from jupyter_agent import Notice, TextDelta, Tool, ToolCallAgent
from jupyter_agent.agent.tool import ToolResult
from jupyter_agent.models.providers import PROVIDERS

from support import claude, strict
from support.model_server import tokens_in
from support.replies import Raw, Reply, call, code

MODEL = PROVIDERS["anthropic"].default_model
JPEG = b"\xff\xd8\xff\xe0"

rows = Tool(lambda count: "a row of a table\n" * count, name="rows")


@pytest.fixture
def server(provider):
    return provider("anthropic")


def agent_of(name=MODEL, **more):
    return ToolCallAgent(model=f"anthropic:{name}", **{"tools": [rows]} | more)


def blocks(request, kind):
    return [b for turn in request["messages"] for b in turn["content"] if b["type"] == kind]


@pytest.mark.kernel
def test_a_run_of_20_steps_costs_under_a_third_of_what_it_does_on_chat(kernel, server):
    """The real prompt, tools and outputs. `pytest -s` shows the figures."""
    kernel.execute(
        "import os\ndel os.environ['JUPYTER_AGENT_BASE_URL']\n"
        f"os.environ.update(ANTHROPIC_BASE_URL={server.url!r}, ANTHROPIC_API_KEY='k')\n"
    )
    kernel.run("import pandas as pd\nsales = pd.DataFrame({'a': range(99), 'b': range(1, 100)})")
    steps = [code(f"print(sales.iloc[{n}:].describe())", reasoning="Next.") for n in range(19)]
    costs = {}
    for api in ("chat", "auto"):
        kernel.run(f"%config JupyterAgent.api = {api!r}\n%agent reset")
        server.script(*steps, "Both columns rise evenly.")
        assert kernel.ask("Describe sales.", "--model anthropic:").ok
        last_run = kernel.run("%agent cost").text.splitlines()[0]
        print(api, last_run)
        assert "20 requests" in last_run
        costs[api] = float(last_run.split("$")[1].split()[0])
    assert server.paths == ["/v1/chat/completions"] * 20 + ["/v1/messages"] * 20
    assert not server.stale
    assert costs["auto"] < costs["chat"] / 3


def test_cache_writes_cost_more_and_reads_less(server):
    server.script(
        Reply(calls=[call("rows", count=400)]), Reply(calls=[call("rows", count=9)]), "Ok."
    )
    usage = agent_of().run("Go.").usage
    first, second, third = (claude.Cache(tokens_in).use(r)[0] for r in server.requests)
    assert (usage.input_tokens, usage.cached_tokens) == (first + second + third, second)
    price = genai_prices.calc_price(
        genai_prices.Usage(), MODEL, provider_id="anthropic"
    ).model_price
    assert price.cache_write_mtok > price.input_mtok
    # The first request is too short to be cached.
    dollars = first * price.input_mtok + second * price.cache_read_mtok
    dollars += third * price.cache_write_mtok + usage.output_tokens * price.output_mtok
    assert usage.cost == pytest.approx(float(dollars) / 1e6)


def test_the_cache_is_found_after_a_step_with_many_calls(server):
    many = Reply(calls=[call("rows", count=n) for n in range(10)])
    server.script(many, "Done.")
    assert agent_of().run("A long request. " * 400).usage.cached_tokens > 1600


def test_the_cache_is_found_behind_a_closing_reminder(server):
    server.script(Reply(calls=[call("rows", count=1)]), "Done.")
    agent = agent_of()
    agent.next_step_prompt = "Choose the next step."
    assert agent.run("A long request. " * 400).usage.cached_tokens > 1600


def test_thinking_is_shown_and_goes_back_in_its_place(server):
    server.script(Reply("Looking.", [call("rows", count=1)], reasoning="I need rows."), "Done.")
    events = list(agent_of().stream("Go."))
    assert (
        "".join(e.text for e in events if isinstance(e, TextDelta) and e.reasoning)
        == "I need rows."
    )
    reply = server.requests[1]["messages"][1]["content"]
    assert [block["type"] for block in reply] == ["thinking", "text", "tool_use"]
    assert not server.stale


@pytest.mark.parametrize(
    ("name", "setting", "kind"),
    [
        (MODEL, "false", "adaptive"),
        ("claude-opus-4-8", "false", None),
        ("claude-opus-4-8", "true", "adaptive"),
        ("claude-haiku-4-5-20251001", "true", "enabled"),
    ],
)
def test_each_model_is_asked_for_the_thinking_that_it_has(server, monkeypatch, name, setting, kind):
    monkeypatch.setenv("JUPYTER_AGENT_THINKING", setting)
    server.script("Hello.")
    assert agent_of(name).run("hi").answer == "Hello."
    assert server.requests[0].get("thinking", {}).get("type") == kind


@pytest.mark.parametrize("edit", ["compaction", "an earlier message", "a new tool"])
def test_thinking_that_an_edit_made_stale_is_not_sent_and_later_thinking_stays(server, edit):
    agent = agent_of()
    server.script(Reply(calls=[call("rows", count=300)], reasoning="Old."), "First.")
    agent.run("Go.")
    if edit == "compaction":
        server.script(Reply(calls=[call("compact", summary="Rows were read.")], reasoning="Old."))
    elif edit == "a new tool":
        agent.tools.add(Tool(lambda: 1, name="one"))
    else:
        del agent.memory.messages[1:3]
    server.script(Reply(calls=[call("rows", count=1)], reasoning="New."), "Second.", "Third.")
    assert [agent.run(prompt).answer for prompt in ("More.", "Again.")] == ["Second.", "Third."]
    assert not server.stale
    assert [block["thinking"] for block in blocks(server.requests[-1], "thinking")] == ["New.", ""]


def test_thinking_from_before_an_edit_stays(server):
    agent = agent_of()
    server.script(*(Reply("Done.", reasoning=thought) for thought in "ABCD"))
    for prompt in ("One.", "Two.", "Three."):
        agent.run(prompt)
    del agent.memory.messages[2:4]
    agent.run("Four.")
    assert not server.stale
    assert [block["thinking"] for block in blocks(server.requests[-1], "thinking")] == ["A"]


@pytest.mark.parametrize(("name", "refusals"), [(MODEL, 0), ("unknown", 1)])
def test_a_closing_reminder_costs_no_refusal_once_the_model_is_known(server, name, refusals):
    agent = agent_of(name)
    agent.next_step_prompt = "What next?"
    server.script(
        *(Reply(calls=[call("rows", count=n)], reasoning="Hm.") for n in (1, 2, 3)), "Ok."
    )
    assert agent.run("Go.").answer == "Ok."
    assert len(server.stale) == refusals


def test_a_refused_signature_with_nothing_to_drop_ends_the_run(server):
    server.otherwise = claude.refusal(claude.STALE)
    assert "different conversation" in agent_of("m").run("hi").error
    assert len(server.requests) == 1


def test_images_stay_in_their_results_and_failures_are_marked(server):
    look = Tool(lambda: ToolResult("Half a chart.", images=(JPEG,), failed=True), name="look")
    server.script(
        Reply(" \n", [call("look"), call("rows", count="x"), call("rows", count=0)]), "Ok."
    )
    assert agent_of(tools=[look, rows]).run("Go.").answer == "Ok."
    results = blocks(server.requests[1], "tool_result")
    assert results[0]["content"][1]["source"]["media_type"] == "image/jpeg"
    assert [result.get("is_error") for result in results] == [None, True, None]


def test_a_model_that_cannot_be_forced_to_call_can_still_be_told_not_to(server):
    server.script(Reply(calls=[call("rows", count=1)]), "So far so good.")
    assert agent_of(tool_choice="required", max_steps=1).run("Go.").answer == "So far so good."
    assert "tool_choice" in server.refused.pop()
    choices = [request.get("tool_choice") for request in server.requests]
    assert choices == [{"type": "any"}, None, {"type": "none"}]


def test_a_models_lower_limit_on_replies_is_learnt(server):
    refusal = claude.refusal("max_tokens: 32000 > 8192, which is the maximum allowed number")
    server.otherwise = lambda body: refusal if body["max_tokens"] > 8192 else "Hello."
    agent = agent_of("m")
    assert agent.run("hi").answer == agent.run("hi").answer == "Hello."
    assert [request["max_tokens"] for request in server.requests] == [32000, 16000, 8000, 8000]


@pytest.mark.parametrize("reason", ["max_tokens", "model_context_window_exceeded"])
def test_a_call_in_a_reply_that_was_cut_off_is_not_run(server, reason):
    server.script(Reply(calls=[call("rows", count=1)], finish=reason), "Shorter.")
    assert agent_of().run("Go.").answer == "Shorter."
    assert "a row" not in server.sent()


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (Reply("Here is how", finish="refusal"), "content filter"),
        (claude.refusal("invalid x-api-key", 401, "authentication_error"), "ANTHROPIC_API_KEY"),
        (claude.refusal("Your credit balance is too low to access the API."), "quota or credit"),
        (claude.refusal("model: claude-x", 404, "not_found_error"), "has no model"),
    ],
)
def test_final_faults_are_named_and_not_retried(server, response, message):
    server.otherwise = response
    assert message in agent_of().run("Go.").error
    assert len(server.requests) == 1


def test_a_reply_that_is_stopped_counts_what_was_written(server):
    server.script(Reply("Some words so far. " * 9, hold=threading.Event()))
    agent = agent_of()
    usage = agent.run("hi", on_event=lambda e: isinstance(e, TextDelta) and agent.stop()).usage
    assert usage.estimated_requests == 1
    assert usage.output_tokens > 1


def test_a_plain_json_reply_with_redacted_thinking_is_read(server):
    hidden = {"type": "redacted_thinking", "data": "xyz"}
    use = {"type": "tool_use", "id": "a", "name": "rows", "input": {"count": 1}}
    server.script(Raw(200, {"content": [hidden, use], "stop_reason": "tool_use"}), "Done.")
    assert agent_of().run("Go.").answer == "Done."
    assert server.requests[1]["messages"][1]["content"] == [hidden, use]


def test_a_gateway_with_only_chat_completions_keeps_working(server, monkeypatch):
    server.apis, server.otherwise = {"chat"}, "Hello."
    agent = agent_of()
    events = [*agent.stream("hi"), *agent.stream("hi")]
    assert events[-1].answer == "Hello."
    assert sum(isinstance(e, Notice) and "no Messages API" in e.text for e in events) == 1
    assert server.paths == ["/v1/messages", *["/v1/chat/completions"] * 2]
    monkeypatch.setenv("JUPYTER_AGENT_API", "messages")
    assert "no API at that address" in agent.run("hi").error


def test_a_gateway_that_reads_only_x_api_key_gets_that(server):
    server.script(claude.refusal("x-api-key header is required", 401), "Hello.")
    assert agent_of().run("hi").answer == "Hello."
    assert server.headers[-1]["x-api-key"] == "key-of-anthropic"


@pytest.mark.parametrize("ending", ["/anthropic", "/anthropic/v1/", "/anthropic/v1/messages"])
def test_any_server_can_be_asked_on_it(model, monkeypatch, ending):
    monkeypatch.setenv("JUPYTER_AGENT_API", "messages")
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", model.url.removesuffix("/v1") + ending)
    model.script("Hello.")
    assert ToolCallAgent().run("hi").answer == "Hello."
    assert model.paths == ["/anthropic/v1/messages"]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "text", "text": " "},
        {"type": "tool_use", "id": "unanswered", "name": "rows", "input": {}},
        {"type": "thinking", "thinking": "Hm.", "signature": "forged"},
        {"type": "image_url"},
    ],
)
def test_the_stand_in_does_refuse(block):
    def faults(*extra):
        text = {"type": "text", "text": "Hi."}
        turns = [("user", [text]), ("assistant", [*extra, text]), ("user", [text])]
        body = {"max_tokens": 9, "messages": [{"role": r, "content": c} for r, c in turns]}
        return list(strict.faults_of("anthropic", body, "messages", {"anthropic-version": "1"}))

    assert not faults()
    assert faults(block)
