"""The help that a small model gets, with a scripted model in its place."""

import json
from itertools import pairwise

import pytest

from jupyter_agent.base.settings import load_settings
from jupyter_agent.models.choose import choose_model

from support.replies import Reply, block, code

pytestmark = pytest.mark.kernel

PETS = "import pandas as pd\npets = pd.DataFrame({'kind': ['Cat', 'Dog'], 'weight': [4, 20]})"
HEAVIEST = block("print(pets.weight.max())")


@pytest.fixture
def small(kernel, model):
    model.be_small()
    kernel.run(PETS)
    return kernel


def warnings(kernel):
    return kernel.with_role("prompt")[-1].metadata.jupyter_agent.summary.get("warnings", "")


def last_turn(model, index=-1):
    return model.requests[index]["messages"][-1]["content"]


def listing(server, size):
    return {
        "llamacpp": {"/v1/models": {"data": [{"id": "m", "meta": {"n_params": size}}]}},
        "ollama": {
            "/api/tags": {"models": [{"name": "m:latest", "details": {"parameter_size": size}}]}
        },
        "lmstudio": {"/api/v1/models": {"models": [{"key": "m", "params_string": size}]}},
    }[server]


@pytest.mark.parametrize("by_address", [False, True])
@pytest.mark.parametrize(
    ("name", "size", "is_small"),
    [
        ("llamacpp", 3_075_098_624, True),
        ("llamacpp", 8_030_000_000, False),
        ("llamacpp", None, False),
        ("ollama", "4.0B", True),
        ("ollama", "494.03M", True),
        ("ollama", "70.6B", False),
        ("ollama", "", False),
        ("lmstudio", "3B", True),
        ("lmstudio", "30B-A3B", False),
        ("lmstudio", "8x3B", False),
        ("lmstudio", None, False),
    ],
)
def test_a_model_is_small_by_its_reported_size(
    provider, monkeypatch, name, size, is_small, by_address
):
    server = provider(name)
    server.pages |= listing(name, size)
    if by_address:
        monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", server.url)
    chosen = choose_model(load_settings(), "m" if by_address else f"{name}:m")
    list(chosen.prepare())
    assert chosen.small == is_small


def test_native_tools_can_be_insisted_on(small, model):
    small.run("%config JupyterAgent.protocol = 'tools'")
    model.script(code("pets.weight.max()"), "It is 20.")
    small.ask("The largest weight?")
    assert "python" in model.offered()


def test_the_answer_is_the_real_output_whatever_the_model_says(small, model):
    model.script(f"{HEAVIEST}\nOutput: 99", "The largest is 77, a Cat.")
    ran = small.ask("The largest weight?")
    assert "This model is small" in ran.text
    assert small.sources("step") == ["print(pets.weight.max())"]
    (answer,) = small.with_role("answer")
    assert answer.source.startswith("[20](")
    assert "a Cat" not in str(ran.messages)
    assert not warnings(small)


def test_requests_have_no_schemas_and_only_grow(small, model):
    model.script(HEAVIEST, "Done.", block("print(pets.weight.min())"), "Done.")
    small.ask("The largest weight?")
    small.ask("And the least?")
    assert not any("tools" in request for request in model.requests)
    for earlier, later in pairwise(request["messages"] for request in model.requests):
        assert later[: len(earlier)] == earlier


def test_thinking_is_off_until_the_setting_turns_it_on(small, model):
    model.script(HEAVIEST, "Done.", Reply(HEAVIEST, reasoning="Hmm."), "Done.")
    small.ask("The largest weight?")
    small.run("%config JupyterAgent.thinking = True")
    small.ask("Again?")
    off, on = model.requests[0], model.requests[2]
    assert (off["chat_template_kwargs"], off["reasoning_effort"]) == (
        {"enable_thinking": False},
        "none",
    )
    assert on["chat_template_kwargs"] == {"enable_thinking": True}
    assert not {"reasoning_effort", "stop", "max_tokens"} & on.keys()


def test_a_greeting_takes_one_call_and_no_code(small, model):
    model.script("Hello!")
    small.ask("hi")
    assert (small.sources("answer"), small.sources("step")) == (["Hello!"], [])
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "guess",
    ["The Dog is the heaviest.", "It weighs 50.", block("print(50)"), block("# Dog"), "Done."],
)
def test_after_a_guess_its_reply_is_begun_as_code(small, model, guess):
    model.script(guess, "print(pets.weight.max())", "Done.")
    small.ask("Which is the heaviest?")
    assert model.requests[1]["messages"][-1] == {"role": "assistant", "content": "```python\n"}
    assert small.sources("step") == ["print(pets.weight.max())"]


def test_it_loads_joins_recovers_and_charts_in_as_many_steps_as_it_needs(small, model, tmp_path):
    (tmp_path / "food.csv").write_text("Prices\n\nkind;price\nCat;1,5\nDog;2,5\n")
    joined = "both = pets.merge(food, on='kind')\nprint(both['{}'].sum())"
    model.script(
        block("food = load_data('food.csv')\nprint(food.guessed)"),
        block(joined.format("cost")),
        f"{joined.format('price')}\nchart(both, kind='bar', x='kind', y='price')\n```",
        "Done.",
    )
    small.ask("Join the food file, and plot the price.")
    assert "food.csv" in last_turn(model, 0)
    assert "'price' float64" in last_turn(model, 1)
    assert "KeyError" in model.sent(2)
    load, join, chart = small.sources("step")
    assert ("read_csv" in load, join, "mark_bar" in chart) == (True, joined.format("price"), True)
    assert small.sources("answer")[0].startswith("[4.0](")
    assert small.sources("answer")[0].endswith("The figure is above.")


@pytest.mark.parametrize("names", ["abc", "aaa"])
def test_three_failures_are_an_answer_with_a_warning(small, model, names):
    model.script(*(block(f"print(pets.{name})") for name in names))
    assert small.ask("The height?", "--returns float").ok
    assert small.value("'result' in dir()") == "False"
    assert small.sources("answer")[0].startswith("Nothing was computed")
    assert "kept failing" in warnings(small)
    assert [request["temperature"] for request in model.requests] == [0, 0, 0.7]
    assert "AttributeError" in model.sent(1)
    assert "AttributeError" not in model.sent(2)


def test_what_failed_draws_no_older_table_and_stays_out_of_the_follow_up(small, model):
    model.otherwise = block("top = pets.merge(pets, on='nope')\nchart(pets, kind='bar')")
    small.ask("Plot it.")
    assert "pets has no column 'nope'" in model.sent(1)
    assert small.sources("step") == []
    model.script(HEAVIEST, "Done.")
    small.ask("The largest weight?")
    assert "nope" not in model.sent()


def test_code_before_a_failed_chart_is_not_run_twice(small, model):
    twice = "twice = pets.assign(weight=pets.weight * 2)\nprint(twice.weight.max())"
    drawn = "chart(twice, kind='bar', x='{}', y='weight', hue='kind')"
    model.script(*(block(f"{twice}\n{drawn.format(x)}") for x in ("nope", "kind")), "Done.")
    small.ask("Double it, and plot it.")
    assert [step == twice for step in small.sources("step")] == [True, False]
    assert small.sources("answer")[0].startswith("[40](")


@pytest.mark.parametrize(
    ("failing", "hint"),
    [
        ("pets.corr()", "numeric_only=True"),
        ("pets.mean()", "numeric_only=True"),
        ("trees.size", "The frames are: pets, toys."),
        ("pets['price']", "'price' is a column of toys."),
    ],
)
def test_an_error_comes_with_a_hint_and_without_its_traceback(small, model, failing, hint):
    small.run("toys = pd.DataFrame({'price': [1]})")
    model.script(block(failing), HEAVIEST, "Done.")
    small.ask("Go.")
    told = model.requests[1]["messages"][-2]["content"]
    assert hint in told
    assert failing not in told


def test_a_step_that_is_refused_is_not_tried_another_way(small, model, tmp_path):
    (tmp_path / "old.txt").touch()
    model.otherwise = block("import os\nos.remove('old.txt')")
    small.ask("Tidy up.")
    assert (len(model.requests), (tmp_path / "old.txt").exists()) == (1, True)
    assert "not allowed" in warnings(small)


@pytest.mark.parametrize(
    ("reply", "warning"),
    [
        (Reply(HEAVIEST, logprob=-0.1), ""),
        (Reply(HEAVIEST, logprob=-3.0), "unsure"),
        (block("print(pets[pets.weight > 99].kind.tolist())"), "empty"),
        (block("print(pets[pets.weight > 99].weight.mean())"), "empty"),
        (block("print((pets['kind'] == 'Dog').sum())"), ""),
    ],
)
def test_a_warning_needs_evidence(small, model, reply, warning):
    model.script(reply, "Done.")
    small.ask("Well?")
    assert warning in warnings(small)
    assert bool(warning) == bool(warnings(small))


def test_an_import_is_added_and_the_users_frame_stays_whole(small, model):
    model.script(block("pets = pets[pets['kind'] == 'Dog']\nprint(np.sum(pets.weight))"), "Done.")
    small.ask("The dogs' weight?")
    assert "changed a copy, `pets_copy`" in small.sources("answer")[0]
    assert small.sources("answer")[0].startswith("[20](")
    assert small.value("len(pets)") == "2"


@pytest.mark.parametrize(
    "change",
    [
        "same = own\nsame['weight'] = 0",
        "own.pop('weight')",
        "own = own[own.weight > 5]",
        "own['weight'] *= 2",
    ],
)
def test_no_frame_is_changed_for_later_questions_even_one_that_it_made(small, model, change):
    model.script(block("own = pets.copy()"), "Done.", block(change), "Done.")
    small.ask("Copy it.")
    small.ask("Go on.")
    assert small.value("own.equals(pets)") == "True"


def test_the_answer_has_every_result_and_no_preview(small, model, tmp_path):
    (tmp_path / "more.csv").write_text("n\n777\n")
    model.script(HEAVIEST, block("print(pets.weight.min())"), "Done.")
    small.ask("The largest and the least weight?", "--data more.csv")
    prompt = small.with_role("prompt")[0]
    prompt.source = prompt.source.replace("--data", "--refresh --data")
    small.run(prompt)
    assert (small.sources("answer"), len(model.requests)) == (["```text\n20\n4\n```"], 3)


def test_made_up_data_never_runs(small, model):
    small.run("import numpy as np")
    invented = "rows = np.array([1, 2])\nprint(pd.DataFrame({'weight': rows}).weight.max())"
    model.script(block(invented), HEAVIEST, "Done.", block(invented), "Done.")
    small.ask("The largest weight?")
    small.ask("And the largest of 1 and 2?")
    assert small.sources("step") == ["print(pets.weight.max())", invented]


def test_a_fix_is_proposed_as_one_cell(small, model):
    small.run("%config JupyterAgent.approve = 'none'")
    small.run("pets.wieght.max()")
    model.script("pets.weight.mx()\n```", "pets.weight.max()\n```")
    assert small.run("%agent fix").ok
    assert "no attribute 'wieght'" in model.sent(0)
    assert (small.cells[2].source, len(model.requests)) == ("pets.weight.max()", 2)


def test_chat_is_shown_the_named_cell_and_no_examples(small, model):
    small.run("heaviest = pets.weight.max()")
    model.script("It finds the largest weight.")
    small.ask(f"Explain @cell:{small.cells[1].id}.", "--mode chat")
    assert "heaviest = pets.weight.max()" in model.sent()
    assert len(model.requests[0]["messages"]) == 2
    assert (small.sources("answer"), warnings(small)) == (["It finds the largest weight."], "")


def test_a_remark_in_mid_run_reaches_it(small, model):
    steer = "get_ipython().magics_manager.registry['AgentMagics']._conversation.agent.steer"
    model.script(block(f"{steer}('In pounds.')\nprint(pets.weight.max())"))
    model.script(block("print(pets.weight.max() * 2.2)"), "Done.")
    small.ask("The largest weight?")
    assert last_turn(model, 1).endswith("In pounds.")
    assert small.sources("answer")[0].startswith("[44.0](")


def test_a_result_is_copied_from_the_output_under_a_grammar(small, model):
    small.run("%agent remember The weight is in kilograms.")
    model.script(HEAVIEST, "Done.", "20")
    ran = small.ask("The largest weight?", "--into top --returns float --critic --mode general")
    assert "in kilograms" in model.sent(0)
    assert model.requests[2]["response_format"]["json_schema"]["schema"] == {"enum": [20]}
    assert small.value("top") == "20.0"
    assert "too small to be a critic" in ran.text
    assert "too small for the general tools" in ran.text
    assert "too small to plan" in small.ask("Why?", "--mode plan").text


def test_the_users_own_tool_is_a_function_that_it_can_call(small, model):
    small.run(
        "from jupyter_agent import tool\n@tool\ndef pounds(kg: float) -> float:\n"
        "    'Converts kilograms.'\n    return kg * 2"
    )
    invented = "def pounds(kg):\n    return kg * 3\n"
    model.script(block(f"{invented}print(pounds(pets.weight.max()))"), "Done.")
    small.ask("The largest weight in pounds?")
    assert "pounds(kg): Converts kilograms." in model.sent(0)
    assert small.sources("answer")[0].startswith("[40](")


def test_under_schema_privacy_the_user_gets_the_value_and_the_model_never_does(small, model):
    small.run("pets['name'] = ['ZQtom', 'ZQrex']")
    name = "pets.loc[pets.weight.idxmax(), 'name']"
    model.script(block(f"print({name}, (pets['name'] == 'zq rex').any())"), "Done.")
    model.script(block(f"result = {name}\nprint(result)"), "Done.")
    small.ask("Who is the heaviest?", "--privacy schema")
    small.ask("Again?", "--returns str")
    assert small.sources("answer")[0] == "ZQrex False"
    assert small.value("result") == "'ZQrex'"
    assert "ZQ" not in json.dumps(model.requests)


def test_braces_in_the_data_are_no_reference(small, model):
    small.run("pets['note'] = '{{ZQnote}}'")
    model.script(block("print(pets.note[0])"), "Done.")
    small.ask("The first note?", "--privacy schema")
    assert small.sources("answer") == ["{{ZQnote}}"]


def test_the_next_request_can_be_seen(small, model):
    shown = small.run("%agent context The largest weight?").text
    assert ("'weight' int64" in shown, "── tools ──" in shown, model.requests) == (True, False, [])
