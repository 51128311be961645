"""Tokens, money and the budget."""

import threading

import genai_prices
import pytest

from jupyter_agent import Notice, TextDelta, Tool, ToolCallAgent
from jupyter_agent.models.providers import PROVIDERS

from support.replies import Reply, call, code, error

nothing = Tool(lambda step: None, name="nothing")


def test_a_listed_model_is_priced_with_its_cached_tokens_apart(provider):
    provider("openai").script(Reply("Hi.", tokens=(10_000, 8000, 500)))
    usage = ToolCallAgent(model="openai:gpt-5").run("hi").usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (10_000, 8000, 500)
    price = genai_prices.calc_price(genai_prices.Usage(), "gpt-5", provider_id="openai").model_price
    dollars = 2000 * price.input_mtok + 8000 * price.cache_read_mtok + 500 * price.output_mtok
    assert usage.cost == pytest.approx(float(dollars) / 1e6)


@pytest.mark.parametrize(
    ("name", "cost"),
    [("openrouter:any/model", 0.0125), ("ollama:deepseek-r1:8b", 0), ("groq:unheard-of", None)],
)
def test_reported_free_and_unknown_costs(provider, name, cost):
    provider(name.partition(":")[0]).script("Hi.")
    assert ToolCallAgent(model=name).run("hi").usage.cost == cost


@pytest.mark.parametrize(
    "name", [n for n, p in PROVIDERS.items() if p.default_model and p.price_id]
)
def test_each_default_model_has_a_price(provider, name):
    provider(name).script("Hi.")
    assert ToolCallAgent(model=f"{name}:").run("hi").usage.cost > 0


def test_a_reply_that_is_stopped_is_counted_as_an_estimate(model):
    model.script(Reply("Some words so far", hold=threading.Event()))
    agent = ToolCallAgent()
    usage = agent.run("hi", on_event=lambda e: isinstance(e, TextDelta) and agent.stop()).usage
    assert (usage.requests, usage.estimated_requests) == (1, 1)
    assert usage.input_tokens > 0


def test_the_budget_stops_a_run_before_the_next_request(provider, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BUDGET", "0.02")
    server = provider("openrouter")
    server.script(*(Reply(calls=[call("nothing", step=step)]) for step in (1, 2)), "Fresh.")
    agent = ToolCallAgent(model="openrouter:any/model", tools=[nothing])
    result = agent.run("Go.")
    assert (result.stop_reason, len(server.requests)) == ("budget", 2)
    assert "has cost $0.0250, and its budget is $0.02" in result.error
    assert agent.run("A new run has a new budget.").answer == "Fresh."


def test_the_budget_stops_retries_too(provider, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BUDGET", "0")
    server = provider("openai")
    server.otherwise = Reply("Half a reply", fault="early end", fault_at=1)
    assert ToolCallAgent(model="openai:gpt-5").run("Go.").stop_reason == "budget"
    assert len(server.requests) == 1


def test_a_budget_that_cannot_be_kept_is_said_once(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_BUDGET", "1")
    model.script(Reply(calls=[call("nothing", step=1)]), "Done.")
    events = list(ToolCallAgent(tools=[nothing]).stream("Go."))
    assert (
        sum(isinstance(e, Notice) and "price of scripted is unknown" in e.text for e in events) == 1
    )


@pytest.mark.kernel
def test_the_notebooks_total_counts_replaced_and_failed_runs_and_outlives_the_kernel(
    fresh_kernel, model
):
    kernel, model.provider, tokens = fresh_kernel, "openrouter", (1000, 400, 50)
    kernel.run("%load_ext jupyter_agent")
    model.script(Reply("One.", tokens=tokens))
    assert "1,050 tokens (400 cached) · $0.0125" in kernel.ask("First.").text
    prompt = kernel.cells[1]
    prompt.source += " Anew."
    model.script(code("1 / 0", tokens=tokens), error(401, "No."), Reply("Two.", tokens=tokens))
    assert not kernel.run(prompt).ok
    assert "This notebook so far: 3,150 tokens (1,200 cached) · $0.0375" in kernel.run(prompt).text
    total = "This notebook: $0.0375 · 3 requests · 3,000 tokens in (1,200 cached), 150 out\n"
    last = "Last run: $0.0125 · 1 request · 1,000 tokens in (400 cached), 50 out\n"
    assert kernel.run("%agent cost").text == last + total
    kernel.restart()
    kernel.run(kernel.cells[0])
    assert kernel.run("%agent cost").text == total


@pytest.mark.kernel
def test_an_unknown_price_is_shown_as_unknown(kernel, model):
    model.script("Hello.")
    text = kernel.ask("hi").text
    (heading,) = (line for line in text.splitlines() if line.startswith("Answered"))
    assert "cost unknown" in text
    assert "cost" not in heading
    assert "token" not in heading
    assert "Last run: cost unknown" in kernel.run("%agent cost").text
