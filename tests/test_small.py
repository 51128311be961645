"""The help that a small model gets, with a scripted model in its place."""

import re

import pytest

from support.replies import Reply

pytestmark = pytest.mark.kernel

# Only the engine knows a model's size, so the scripted one is declared small.
SMALL = "from jupyter_agent.models.remote import RemoteModel; RemoteModel.small = True"
PETS = "import pandas as pd\npets = pd.DataFrame({'kind': ['cat', 'dog'], 'weight': [4, 20]})"


# No typed query fits a request with this, so the model writes the code.
FREELY = " Sort them first."


@pytest.fixture
def small(kernel, model):
    model.provider = "embedded"
    kernel.execute(SMALL)
    kernel.run(PETS)
    yield kernel
    kernel.execute("del RemoteModel.small")


def block(code):
    return f"```python\n{code}\n```"


def test_the_answer_is_the_real_output(small, model):
    model.script(block("print(pets.weight.max())") + "\nThe answer is 99.")
    ran = small.ask("The largest weight?" + FREELY)
    assert "This model is small" in ran.text
    assert "wrote this code itself" in ran.text
    assert small.sources("answer") == ["The code above gives:\n\n```text\n20\n```"]
    assert len(model.requests) == 1


def test_a_greeting_takes_one_call_and_no_code(small, model):
    model.script("Hello!")
    small.ask("hi")
    assert (small.sources("answer"), small.sources("step"), len(model.requests)) == (
        ["Hello!"],
        [],
        1,
    )


def test_words_about_the_data_are_no_answer(small, model):
    model.script("The dog weighs 50.", "print(pets.weight.max())")
    small.ask("Which is the heaviest?" + FREELY)
    assert model.requests[1]["messages"][-1] == {"role": "assistant", "content": "```python\n"}
    assert "50" not in small.sources("answer")[0]


def test_it_gets_two_tries(small, model):
    model.script(Reply("```python\nprint(pets.wei", cut_off=True), block("print(pets.height)"))
    model.otherwise = block("print(pets.height)")
    assert "could not write code that works" in small.ask("The weight?").text
    assert (small.sources("step"), len(model.requests)) == ([], 2)


def test_its_plot_becomes_a_chart_and_is_remembered_as_written(small, model):
    totals = "totals = pets.groupby('kind')['weight'].sum()\nprint(totals.max())"
    model.script(block(f"{totals}\ntotals.plot(kind='bar', title='Weight')\nplt.show()"))
    small.ask("Plot the weight." + FREELY)
    assert "mark_bar" in small.sources("step")[1]
    assert small.sources("answer")[0].endswith("20\n```\n\nThe figure is above.")
    model.script(block("print(1)"))
    small.ask("And the weight again?")
    assert "totals.plot.bar(title='Weight')" in model.sent()
    assert len(model.requests) == 2


def test_a_plot_that_the_chart_tool_refuses_runs_as_written(small, model):
    model.script(block("pets.weight.to_frame().assign(a=1, b=2, c=3, d=4, e=5).plot.line()"))
    assert small.ask("Plot the weight." + FREELY).ok
    assert small.sources("step")[-1].endswith(".plot.line()")


def test_a_fix_is_asked_for_as_one_cell(small, model):
    small.run("%config JupyterAgent.approve = 'none'")
    small.run("pets.wieght.max()")
    model.script("pets.weight.max()\n```")
    assert small.run("%agent fix").ok
    assert "no attribute 'wieght'" in model.sent()
    assert (small.cells[2].source, len(model.requests)) == ("pets.weight.max()", 1)


def test_chat_shows_it_the_named_cell_alone(small, model):
    small.run("heaviest = pets.weight.max()")
    model.script("It finds the largest weight.")
    small.ask(f"Explain @cell:{small.cells[1].id}.", "--mode chat")
    question = model.requests[0]["messages"][-1]["content"]
    assert question == f"{block('heaviest = pets.weight.max()')}\n\nExplain this code."
    assert small.sources("answer") == ["It finds the largest weight."]


def test_a_remark_in_mid_run_is_added_to_the_question(small, model):
    steer = "get_ipython().magics_manager.registry['AgentMagics']._conversation.agent._steer"
    model.script(block(f"{steer}('In pounds.')\nprint(pets.weight.max())"))
    model.script(block("print(pets.weight.max() * 2.2)"))
    small.ask("The largest weight?" + FREELY)
    assert f"The largest weight?{FREELY}\nIn pounds." in model.sent()
    assert "44.0" in small.sources("answer")[0]


def test_a_result_is_copied_from_the_output_under_a_grammar_and_a_fact_is_passed_on(small, model):
    small.run("%agent remember The weight is in kilograms.")
    small.run("%agent remember Owls hoot.")
    model.script(block("print(pets.weight.max())"), "20")
    ran = small.ask(
        "The largest weight?" + FREELY, "--into top --returns float --critic --mode general"
    )
    assert "in kilograms" in model.sent(0)
    assert "Owls" not in model.sent(0)
    assert model.requests[1]["response_format"]["json_schema"]["schema"] == {"enum": [20]}
    assert small.value("top") == "20.0"
    assert "too small to be a critic" in ran.text
    assert "too small for the general tools" in ran.text
    assert "too small to plan" in small.ask("Why?", "--mode plan").text


def test_a_request_with_one_reading_needs_no_model_and_has_a_follow_up(small, model):
    assert "Check" not in small.ask("What is the mean weight?").text
    small.ask("And for dogs only?")
    first, second = small.sources("answer")
    assert "Mean of weight: 12.0" in first
    assert "Mean of weight: 20.0\nRows where kind is dog: 1" in second
    assert not model.requests
    assert "nothing would be sent" in small.run("%agent context The total weight?").text


def test_the_model_chooses_among_readings_under_a_grammar(small, model):
    small.run("pets['age'] = [3, 5]")
    model.script(" AVG(age)")
    ran = small.ask("How long have they lived, on average?")
    assert model.requests[0]["grammar"] == 'root ::= (" AVG(weight)" | " AVG(age)")'
    assert 'chose "age"' in ran.text
    assert "Mean of age: 4.0" in small.sources("answer")[0]
    assert "SELECT" not in ran.text


def test_a_reply_outside_the_grammar_leads_to_code_of_its_own(small, model):
    small.run("pets['age'] = [3, 5]")
    model.script("DROP TABLE pets", block("print(pets.age.mean())"))
    assert "wrote this code itself" in small.ask("How long have they lived, on average?").text
    assert small.sources("step") == ["print(pets.age.mean())"]


def test_a_follow_up_of_its_own_code_is_not_read_alone(small, model):
    model.script(block("print(pets.weight.max())"), block("print(4)"))
    small.ask("The largest weight?" + FREELY)
    small.ask("And the mean weight for cats?")
    assert len(model.requests) == 2


def test_words_that_were_not_used_are_a_warning(small):
    assert 'takes no account of "Lisbon"' in small.ask("The mean weight in Lisbon?").text


@pytest.mark.parametrize(
    ("request_", "mark"),
    [
        ("Plot the mean weight by kind.", "mark_bar"),
        ("Box plot of weight by kind.", "mark_"),
        ("Histogram of weight.", "mark_bar"),
    ],
)
def test_a_query_draws_with_the_chart_tool(small, request_, mark):
    small.ask(request_)
    assert mark in small.sources("step")[-1]


@pytest.mark.parametrize("chart", ["Plot", "Line chart of"])
def test_a_chart_of_two_keys_names_what_it_measures(small, chart):
    small.run("pets['sex'] = ['male', 'female']")
    small.ask(f"{chart} the mean weight by kind and sex.")
    drawn = small.sources("step")[-1]
    assert re.search(r"alt\.Y\(.weight\b", drawn)
    assert re.search(r"alt\.Color\(.sex\b", drawn)


def test_no_query_reads_values_under_schema_privacy(small, model):
    model.script(block("print(pets.weight.mean())"))
    small.ask("What is the mean weight?", "--privacy schema")
    assert "grammar" not in model.requests[0]
    assert "dog" not in model.sent()


def test_what_its_charts_leave_behind_is_not_her_data(small, model):
    small.run("pets['sex'] = ['male', 'female']")
    small.ask("Plot the mean weight by kind and sex.")
    small.ask("What percentage are female?")
    assert "where sex is female: 50.0 %" in small.sources("answer")[-1]
