"""Long conversations in small windows."""

from itertools import pairwise

import pytest

from jupyter_agent import Compacted, Memory, Message, Tool, ToolCallAgent

from support.model_server import tokens_in
from support.replies import Reply, call, code, error

rows = Tool(
    lambda name, count: f"start of {name}\n" + "a row\n" * count + f"end of {name}", name="rows"
)


def read(name, count=600):
    return Reply(calls=[call("rows", name=name, count=count)])


@pytest.fixture
def window(model, monkeypatch):
    model.window = 8000
    monkeypatch.setenv("JUPYTER_AGENT_CONTEXT_WINDOW", "8000")


@pytest.mark.kernel
def test_200_prompts_in_8000_tokens_keep_the_instructions_and_the_variables(window, kernel, model):
    first = "Für dieses Projekt gilt: Beträge in Euro."
    later = "From now on leave out the year 2020."
    kernel.run("import pandas as pd\nsales = pd.DataFrame({'amount': range(60)})")
    for number in range(200):
        model.script(code(f"result = sales.amount + {number}\nresult"), f"Answer {number}. " * 20)
        extra = {0: first, 60: later}.get(number, "")
        ran = kernel.execute(f"%%agent\nWhat is the amount plus {number}? {extra}")
        assert ran.ok, ran.text
        assert first in model.sent()
        assert later in model.sent() or number < 60
        assert "sales: DataFrame, 60 rows" in model.sent()
        assert f"Answer {number - 1}." in model.sent() or not number
    assert len(model.requests) == 400
    pairs = pairwise(request["messages"] for request in model.requests)
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairs) < 50


def test_old_outputs_are_shortened_before_any_turn_goes(window, model):
    agent = ToolCallAgent(tools=[rows])
    for name in "abcdef":
        model.script(read(name), f"Answer {name}.")
        events = list(agent.stream(f"Read {name}."))
    assert any(isinstance(event, Compacted) for event in events)
    assert len(model.results()) == 6
    assert model.results()[0].startswith("start of a")
    assert model.results()[0].endswith("end of a")
    assert (model.results()[0].count("a row") < 60, model.results()[-1].count("a row")) == (
        True,
        600,
    )


def test_one_long_run_keeps_its_task_and_its_latest_result(window, model):
    model.script(*(read(f"part {number}") for number in range(90)), "Done.")
    assert ToolCallAgent(tools=[rows], max_steps=100).run("Read all parts.").answer == "Done."
    assert model.requests[-1]["messages"][0]["content"] == "Read all parts."
    assert "My earlier steps" in model.sent()
    assert model.results()[-1].count("a row") == 600


def test_results_that_alone_would_overflow_are_cut(window, model):
    model.script(Reply(calls=[call("rows", name=name, count=9000) for name in "abcd"]), "Done.")
    assert ToolCallAgent(tools=[rows]).run("Go.").answer == "Done."
    assert [result[-8:] for result in model.results()] == [f"end of {name}" for name in "abcd"]
    assert len(model.requests) == 2


@pytest.mark.parametrize("message", ["maximum context length is 5000 tokens", "prompt is too long"])
def test_an_overflow_teaches_a_window_that_was_unknown(model, message):
    script = iter([line for n in range(30) for line in (read(str(n)), "Read.")])
    model.otherwise = lambda body: error(400, message) if tokens_in(body) > 5000 else next(script)
    agent = ToolCallAgent(tools=[rows])
    assert {agent.run(f"Read {number}.").answer for number in range(30)} == {"Read."}
    assert 60 < len(model.requests) < 64


def test_a_request_that_can_never_fit_fails_and_is_not_kept(window, model):
    agent = ToolCallAgent()
    model.otherwise = "Hello."
    agent.run("Always be brief.")
    assert "too long for scripted" in agent.run("word " * 9000).error
    assert agent.run("hi").answer == "Hello."
    assert "Always be brief." in model.sent()


def test_the_model_is_offered_compaction_when_it_is_crowded_and_its_summary_lasts(window, model):
    def offered():
        return "compact" in [tool["function"]["name"] for tool in model.requests[-1]["tools"]]

    agent = ToolCallAgent(tools=[rows])
    model.script(read("a", 10), "Read.")
    agent.run("Read a.")
    assert not offered()
    model.script(read("b", 2400), "Read.")
    agent.run("Read b.")
    assert offered()
    model.script(Reply(calls=[call("compact", summary="The key is 17.")]), "Compacted.")
    agent.run("Make room.")
    assert "a row" not in model.sent()
    for number in range(40):
        model.script(read("c"), "Read. " * 50)
        agent.run(f"Read c, time {number}.")
    assert "The key is 17." in model.sent()


def test_reported_tokens_correct_a_guess_that_is_too_low(window, model):
    def dense(body):
        assert tokens_in(body) * 3 < 8000
        return Reply("数" * 400, tokens=(tokens_in(body) * 5, 0, 400))

    model.otherwise = dense
    agent = ToolCallAgent()
    assert {agent.run(f"Prompt {number}.").stop_reason for number in range(30)} == {"answered"}


def test_a_memory_that_a_program_filled_is_compacted_too(window, model):
    turns = [
        Message(role, f"{role} {n}. " * 100) for n in range(30) for role in ("user", "assistant")
    ]
    model.script("Hello.")
    assert ToolCallAgent(memory=Memory(turns)).run("hi").answer == "Hello."
    assert "user 0." in model.sent()
    assert "assistant 29." in model.sent()


@pytest.mark.kernel
def test_a_prompt_that_is_asked_anew_leaves_the_summary(kernel, model):
    model.script("Noted.", Reply(calls=[call("compact", summary="Nothing.")]), "Done.", "Noted.")
    kernel.ask("Always use miles. " + "Really. " * 900)
    kernel.run("%config JupyterAgent.context_window = 4000")
    kernel.ask("Make room.")
    assert "in brief" in model.sent()
    assert "Always use miles." in model.sent()
    kernel.cells[0].source = "%%agent\nAlways use kilometres."
    kernel.run(kernel.cells[0])
    assert "miles" not in model.sent()


@pytest.mark.parametrize(
    ("rule", "request_"),
    [
        ("Responda sempre em euros.", "Mostre o total da coluna {} na tabela de vendas."),
        ("Kaikki summat euroina, kiitos.", "Laske sarakkeen {} summa myyntitaulukosta."),
        ("金額はユーロで。", "売上表の{}列目の合計を見せてください。"),
        ("Суммы указывай в евро.", "Какова сумма в столбце {} таблицы продаж?"),
    ],
)
def test_an_instruction_in_any_language_outlasts_the_requests(window, model, rule, request_):
    model.otherwise = "Fine. " * 60
    agent = ToolCallAgent()
    for number in range(120):
        agent.run(f"{request_.format(number)} {rule if number == 9 else ''}")
    assert rule in model.sent()
    assert request_.format(12) not in model.sent()


def test_instructions_outlast_prompts_that_only_sound_like_them(window, model):
    model.otherwise = "Fine. " * 60
    agent = ToolCallAgent(memory=Memory([Message("system", "Sei höflich.")]))
    rules = {1: "Beträge in Euro.", 9: "Never round."}
    for number in range(200):
        agent.run(rules.get(number, f"Sum each number in column {number} of the long table."))
    assert all(rule in model.sent() for rule in [*rules.values(), "Sei höflich."])
