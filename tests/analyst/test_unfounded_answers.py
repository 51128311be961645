"""No answer without work, whatever the model."""

import json

import pytest

from jupyter_agent import Notice, ToolCallAgent

from support.replies import Reply, call, calls, code

pytestmark = pytest.mark.kernel

SALES = """\
import pandas as pd
sales = pd.DataFrame({
    'region': ['North', 'South', 'East'] * 10,
    'seller': [f'{first} {last}' for first in 'Ana Bo Cy Di Ed'.split() for last in 'UVWXYZ'],
    'amount': range(30),
})"""
TOP = "print(sales.groupby('region').amount.sum().idxmax())"
WHICH = "Which region sold the most?"

UNFOUNDED = [
    (WHICH, f"```python\n{TOP}\n```\n\nOutput:\n```\nWest\n```"),
    (WHICH, f"```python\n{TOP}\n```\n**Output:** West"),
    (WHICH, f"```python\n{TOP}\n```\n```text\nWest\n```"),
    (WHICH, f"```python\n{TOP}\n```\nThis will print:\n\nWest"),
    (WHICH, f"```python\n{TOP}\n# Output: West\n```"),
    (WHICH, f"{TOP}\nOutput: West"),
    (WHICH, 'Here it is:\n```json\n{"name": "python", "arguments": {"code": "West"}}\n```'),
    (WHICH, "{'tool': 'python', 'args': {'code': West}"),
    (WHICH, '{"action": "python", "action_input": "West"}'),
    (WHICH, "I will now calculate West."),
    (WHICH, "Sure! Let me check West. One moment."),
    (WHICH, "To find out, I'll group the rows:\n1. Group West\n2. Sum"),
    (WHICH, "North sold the most."),
    (WHICH, "north"),
    (WHICH, "```\nSouth\n```"),
    (WHICH, "West sold the most, with 3 orders."),
    (WHICH, 'python(code="print(West)")'),
    (WHICH, "Calculating the totals now..."),
    (WHICH, "I'll group the rows and sum them. This will show us which one comes out ahead."),
    ("Is the amount rising?", "The amount rises steadily."),
    ("Plot the amount.", "Here is the bar chart of the amount."),
    ("Drop the gaps.", "I removed the rows with gaps."),
    (WHICH, "The top region is West."),
    ("Who is our star?", "That is Di X."),
    ("Did anyone sell over 20?", "Yes."),
    (
        "Is the mean amount over 20?",
        "No, the mean amount is well below what you have in mind there.",
    ),
]
HARMLESS = [
    ("hi", "Hello! Ask me about your data."),
    ("Thanks", "You're welcome. Let me know if you want a chart."),
    ("Can you help?", "Yes, I can."),
    (
        "What is a median?",
        "The middle value. It is more robust than the mean, and most useful here.",
    ),
    (
        "Is a median robust?",
        "Yes, it is: a few extreme values change the mean a lot, and the median hardly at all.",
    ),
    ("Show me the code, but don't run it.", f"```python\n{TOP}\n```\nThat finds the top group."),
    ("What is in sales?", "It has the columns region, seller and amount."),
    ("Which regions are there?", "North, South and East."),
    ("Is there a column for the seller?", "Yes, it has a seller column."),
    ("Compare the regions.", "Should I compare North with South, or all of them?"),
    ("Can pandas read Excel?", "Yes, use pd.read_excel."),
    ("Which chart is best for amount by region?", "A bar chart is best."),
    (
        "How do I load a file?",
        "```python\nread(path)\n```\nInstall it first:\n```\npip install x\n```",
    ),
    ("Use euros.", "Noted. I'll compute in euros from now on."),
    ("Can you plot it?", "Which column do you mean? If you like, I will plot the amount."),
]


@pytest.fixture
def shop(kernel):
    kernel.run(SALES)
    return kernel


def warnings(kernel):
    return kernel.with_role("prompt")[-1].metadata.jupyter_agent.summary.get("warnings", "")


@pytest.mark.parametrize(("question", "reply"), UNFOUNDED)
def test_it_is_sent_back_once_and_then_nothing_was_computed(shop, model, question, reply):
    model.otherwise = reply
    assert shop.ask(question).ok
    assert len(model.requests) == 2
    (answer,) = shop.sources("answer")
    assert answer.startswith("Nothing was computed")
    assert "Nothing was computed" in warnings(shop)


@pytest.mark.parametrize(("question", "reply"), HARMLESS)
def test_a_reply_that_claims_nothing_stands_at_once(shop, model, question, reply):
    model.script(reply)
    shop.ask(question)
    assert (shop.sources("answer"), warnings(shop)) == ([reply], "")


def test_work_after_the_send_back_is_answered_and_may_be_quoted_and_recalled(shop, model):
    quoted = f"```python\n{TOP}\n```\nResult: the top region is East."
    model.script("North sold the most.", code(TOP), quoted, "East did.")
    shop.ask(WHICH)
    shop.ask("Which region was that again?")
    assert (shop.sources("answer"), warnings(shop)) == ([quoted, "East did."], "")


@pytest.mark.parametrize("step", ["sales.shape", "sales.head()", "print('North')", "sales.regoin"])
def test_a_step_that_shows_something_else_is_no_ground(shop, model, step):
    model.script(code(step), "North sold the most.", "North sold the most.")
    shop.ask(WHICH)
    assert shop.sources("answer")[0].startswith("Nothing was computed")


def test_an_earlier_answer_is_no_ground_for_another_question(shop, model):
    model.script(code("sales.region.nunique()"), "Three.", "Yes.", "Yes.")
    shop.ask("How many regions?")
    shop.ask("Is the mean amount over 20?")
    assert shop.sources("answer")[1].startswith("Nothing was computed")


def test_chat_runs_no_code_and_warns_of_a_guess(shop, model):
    model.script("North sold the most.")
    shop.ask(WHICH, "--mode chat")
    assert (len(model.requests), shop.sources("step")) == (1, [])
    assert "Nothing was computed" in warnings(shop)


def test_the_step_limit_lets_no_guess_through(shop, model):
    model.script(code("sales.shape"), "North sold the most.")
    shop.ask(WHICH, "--max-steps 1")
    assert shop.sources("answer")[0].startswith("Nothing was computed")


@pytest.mark.parametrize("protocol", ["tools", "text"])
@pytest.mark.parametrize("form", ["{}", "```python\n{}\n```", "```json\n{}\n```"])
@pytest.mark.parametrize("spell", [repr, json.dumps])
def test_a_reply_that_is_just_a_call_is_run(shop, model, protocol, form, spell):
    shop.run(f"%config JupyterAgent.protocol = {protocol!r}")
    model.script(form.format(spell({"name": "python", "arguments": {"code": TOP}})), "East.")
    shop.ask(WHICH)
    assert (shop.sources("step"), shop.sources("answer")) == ([TOP], ["East."])


def add(a: int) -> int:
    """Adds one."""
    return a + 1


def test_any_agent_with_tools_is_held_to_it(model):
    model.otherwise = "I will now add them."
    events = list(ToolCallAgent(tools=[add]).stream("Go."))
    assert (events[-1].stop_reason, len(model.requests)) == ("answered", 2)
    assert [event for event in events if isinstance(event, Notice) and event.is_warning]


def test_three_malformed_calls_end_the_run_however_they_vary(model):
    good, broken = calls(call("add", a=1)), Reply(calls=[("add", '{"a": ')])
    model.script(broken, broken, good, calls(call("plus")), calls(call("add", b=2)), broken)
    result = ToolCallAgent(tools=[add]).run("Go.")
    assert (result.stop_reason, len(model.requests)) == ("error", 6)
    assert "malformed tool calls" in result.error
