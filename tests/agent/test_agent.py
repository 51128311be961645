"""The loop, through the public classes."""

import io
from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from PIL import Image
from pydantic import Field

import jupyter_agent
from jupyter_agent import (
    AgentError,
    AgentState,
    BaseAgent,
    Memory,
    Notice,
    TextDelta,
    Tool,
    ToolCallAgent,
    tool,
)

from support.replies import Reply, call, calls


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


def adding(*numbers):
    return Reply(calls=tuple(call("add", a=number) for number in numbers))


def test_every_public_name_exists():
    assert all(getattr(jupyter_agent, name).__name__ == name for name in jupyter_agent.__all__)


def test_a_reply_without_calls_is_the_answer(model):
    model.script(adding(2), "It is 3.")
    agent = ToolCallAgent(tools=[add])
    assert agent.state is AgentState.IDLE
    result = agent.run("2 + 1?")
    assert (result.answer, result.stop_reason) == ("It is 3.", "answered")
    assert (agent.state, agent.current_step) == (AgentState.FINISHED, 2)
    assert [m.role for m in agent.memory.messages] == ["user", "assistant", "tool", "assistant"]
    assert model.results() == ["3"]


def test_stream_yields_numbered_events_and_the_text_in_pieces(model):
    model.script(Reply("A rather long answer.", reasoning="Let me think."))
    events = list(ToolCallAgent().stream("Well?"))
    assert [event.number for event in events] == list(range(len(events)))
    said = [e.text for e in events if isinstance(e, TextDelta) and not e.reasoning]
    assert len(said) > 1
    assert "".join(said) == events[-1].answer == "A rather long answer."


def test_the_next_step_prompt_is_sent_last_and_never_piles_up(model):
    class Careful(ToolCallAgent):
        system_prompt = "Be careful."
        next_step_prompt = "What next?"
        tools = (add,)

    model.script(adding(1), adding(2), "Done.")
    Careful().run("Go.")
    for index, request in enumerate(model.requests):
        assert request["messages"][0]["content"] == "Be careful."
        assert request["messages"][-1]["content"] == "What next?"
        assert model.sent(index).count("What next?") == 1


def test_a_subclass_of_the_base_needs_no_model():
    class Counter(BaseAgent):
        def step(self):
            yield Notice(text=f"step {self.current_step}")
            if self.current_step == 3:
                self.finish("three")

    assert Counter().run("Count.").answer == "three"
    assert Counter(max_steps=2).run("Count.").stop_reason == "step_limit"


def test_at_the_step_limit_the_model_is_asked_once_for_its_best_answer(model):
    model.script(adding(1), adding(2), "So far, 3.", adding(5), "6.")
    agent = ToolCallAgent(tools=[add], max_steps=2)
    result = agent.run("Go on for ever.")
    assert (result.stop_reason, result.answer) == ("step_limit", "So far, 3.")
    assert model.requests[-1]["tool_choice"] == "none"
    assert agent.run("Again.").stop_reason == "answered"


def test_starting_a_busy_agent_is_an_error(model):
    model.script("Slowly.")
    agent = ToolCallAgent()
    running = agent.stream("One.")
    next(running)
    with pytest.raises(AgentError, match="already running"):
        agent.run("Two.")
    assert list(running)[-1].answer == "Slowly."


def test_the_schema_comes_from_the_signature(model):
    @dataclass
    class Range:
        low: float

    @tool
    def find(
        name: Annotated[str, Field(description="Who.")],
        order: Literal["up", "down"] = "up",
        within: Range | None = None,
    ):
        """Find someone."""
        return f"{name} {order} {within!r}"

    model.script(Reply(calls=[call("find", name="Ada", within={"low": 2})]), "Found.")
    ToolCallAgent(tools=[find]).run("Find Ada.")
    schema = model.requests[0]["tools"][0]["function"]
    assert (schema["name"], schema["description"]) == ("find", "Find someone.")
    assert schema["parameters"]["required"] == ["name"]
    assert schema["parameters"]["properties"]["name"] == {"type": "string", "description": "Who."}
    assert schema["parameters"]["properties"]["order"]["enum"] == ["up", "down"]
    assert model.results()[0].endswith("Range(low=2.0)")
    assert find("Bo") == "Bo up None"


@pytest.mark.parametrize(
    ("made", "told"),
    [
        (call("subtract", a=1), "There is no tool 'subtract'. The tools are: add, fail."),
        (call("add"), "a: Field required"),
        (call("add", a="many"), "a: Input should be a valid integer"),
        (call("add", a=1, c=2), "c: Extra inputs"),
        (("add", '{"a": '), "not valid JSON"),
        (("add", "[1]"), "must be a JSON object"),
        (call("fail"), "ZeroDivisionError: division by zero"),
    ],
)
def test_a_bad_call_goes_back_to_the_model(model, made, told):
    model.script(Reply(calls=[made]), "Sorry.")
    result = ToolCallAgent(tools=[add, Tool(lambda: 1 / 0, name="fail")]).run("Go.")
    assert result.answer == "Sorry."
    assert told in model.results()[0]


def test_ten_calls_run_in_order_and_the_rest_are_refused(model):
    model.script(adding(*range(12)), "Done.")
    ToolCallAgent(tools=[add]).run("Go.")
    assert model.results()[:10] == [str(number) for number in range(1, 11)]
    assert [text.startswith("Not run") for text in model.results()[10:]] == [True, True]


def test_required_mode_ends_through_terminate(model):
    model.script("Just words.", Reply(calls=[call("terminate", answer="42"), call("add", a=1)]))
    agent = ToolCallAgent(tools=[add], tool_choice="required")
    assert agent.run("Go.").answer == "42"
    assert {request["tool_choice"] for request in model.requests} == {"required"}
    assert "Not run" in agent.memory.messages[-2].content


def test_no_tool_runs_when_the_choice_is_none(model):
    ran = []
    model.script(Reply("Words.", calls=[call("note")]))
    agent = ToolCallAgent(tools=[Tool(lambda: ran.append(1), name="note")], tool_choice="none")
    assert agent.run("Go.").answer == "Words."
    assert not ran


def test_reset_forgets_and_cleans_up_every_tool(model):
    cleaned = []
    failing = Tool(add, name="first", cleanup=lambda: 1 / 0)
    agent = ToolCallAgent(tools=[Tool(add, cleanup=lambda: cleaned.append("add")), failing])
    model.script("Hello.")
    agent.run("Hi.")
    with pytest.raises(ZeroDivisionError):
        agent.reset()
    assert (cleaned, agent.memory.messages, agent.state) == (["add"], [], AgentState.IDLE)


def test_images_reach_the_model_from_the_user_and_from_tools(model):
    picture, file = Image.new("RGB", (2, 2)), io.BytesIO()
    picture.save(file, "png")
    model.script(Reply(calls=[call("look"), call("add", a=1)]), "Black.")
    agent = ToolCallAgent(tools=[Tool(lambda: picture, name="look"), add])
    agent.run("What colour?", images=[file.getvalue()])
    assert model.sent().count("data:image/png;base64,iVBOR") == 2


def test_an_observation_is_cut_from_the_middle_and_cleaned(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_MAX_OBSERVE", "300")
    text = f"\x1b[31mstart\x1b[0m data:image/png;base64,{'aB3' * 500} {'word ' * 500}end"
    model.script(Reply(calls=[call("show")]), "Seen.")
    ToolCallAgent(tools=[Tool(lambda: text, name="show")]).run("Go.")
    (seen,) = model.results()
    assert seen.startswith("start [base64 data] word")
    assert seen.endswith("word end")
    assert "characters cut" in seen
    assert len(seen) <= 300


def test_a_repeated_reply_gets_one_nudge(model):
    counter = iter(range(9))
    model.script(*[Reply(calls=[call("poll")])] * 5, "Done.")
    result = ToolCallAgent(tools=[Tool(lambda: next(counter), name="poll")]).run("Go.")
    assert result.answer == "Done."
    assert "repeating yourself" not in model.sent(1)
    assert (
        model.sent(2).count("repeating yourself") == model.sent().count("repeating yourself") == 1
    )


@pytest.mark.parametrize("numbers", [(1, 1, 1), (1, 2, 1, 2), (1, 2, 3, 1, 4, 5, 1)])
def test_a_loop_stops_the_run_where_nobody_can_be_asked(model, numbers):
    ticks = iter(range(9))

    def noisy(a: int):
        tick = next(ticks)
        return f"Out[{tick}]: <object at 0x7f{tick}> took {tick}.5 ms"

    model.script(*map(adding, numbers), "Never said.")
    result = ToolCallAgent(tools=[Tool(noisy, name="add")]).run("Go.")
    assert result.stop_reason == "stuck"
    assert len(model.requests) == len(numbers)


def test_the_user_may_let_a_loop_go_on(model):
    questions = []
    model.script(*[adding(1)] * 4, "Done.")
    agent = ToolCallAgent(tools=[add], confirm=lambda question: not questions.append(question))
    assert agent.run("Go.").answer == "Done."
    assert len(questions) == 1


def test_the_same_call_in_separate_runs_is_no_loop(model):
    agent = ToolCallAgent(tools=[add])
    for _ in range(4):
        model.script(adding(1), "2.")
        assert agent.run("1 + 1?").answer == "2."
    assert "repeating" not in model.sent()


def test_a_call_that_was_cut_off_never_runs(model):
    model.script(Reply(calls=[call("add", a=1)], cut_off=True), adding(5), "6.")
    assert ToolCallAgent(tools=[add]).run("Go.").answer == "6."
    assert model.results() == ["6"]
    assert "cut off" in model.sent(1)


def test_empty_replies_end_in_an_error(model):
    model.otherwise = Reply("")
    agent = ToolCallAgent()
    result = agent.run("Go.")
    assert (result.stop_reason, agent.state) == ("error", AgentState.ERROR)
    assert "were empty" in result.error


def test_a_subclass_may_have_its_own_finish_and_memory_and_drop_a_tool(model):
    cleaned = []

    class Checked(ToolCallAgent):
        memory = Memory()
        tool_choice = "required"
        tools = (Tool(lambda: 1, name="one", cleanup=lambda: cleaned.append(True)),)

        def finish(self, answer):
            super().finish(f"{answer} Checked.")

    agent = Checked()
    model.script(calls(call("terminate", answer="Hi.")), calls(call("terminate", answer="Bye.")))
    assert agent.run("First.").answer == "Hi. Checked."
    agent.tools = [held for held in agent.tools if held.name != "one"]
    agent.reset()
    agent.run("Second.")
    assert cleaned == [True]
    assert "First." not in str(model.requests[-1])
