"""Finding a skill's inputs, putting them into code, and making them of a saved run."""

import ast
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.base.errors import AgentError
from jupyter_agent.features.skills.finding import Finder
from jupyter_agent.features.skills.inputs import InputError
from jupyter_agent.features.skills.saving import save, template
from jupyter_agent.features.skills.skill import read_skill
from jupyter_agent.features.skills.steps import Step, filled

from support.skills import run_steps, shipped, write_skill


@given(st.text() | st.sampled_from(["$data", "'\"", "\\", "');import os#"]) | st.integers())
def test_a_value_stays_a_value_in_code(value):
    call = Step("python", {"code": "$data[$value]"}, ()).call({"data": "df"}, {"value": value})
    (statement,) = ast.parse(json.loads(call)["code"]).body
    assert ast.literal_eval(statement.value.slice) == value


TRIAL = pd.DataFrame(
    {
        "variant": ["a", "b"] * 4,
        "converted": [0, 1, 1, 0] * 2,
        "price": range(8),
        "total price": range(8),
        "body_mass_g": range(8),
    }
)


def found(prompt, variables=None, **given):
    skill = shipped("compare-groups")
    finder = Finder(prompt, variables or {"df": TRIAL}, skill.steps.scratch)
    return tuple(finder.complete(skill.steps, given).values())


@pytest.mark.parametrize(
    ("prompt", "outcome"),
    [
        ("converted by variant", "converted"),
        ("Does the variant change the price?", "price"),
        ("total price between the two variants", "total price"),
        ("Across variants, is body mass the same?", "body_mass_g"),
    ],
)
def test_inputs_are_found_in_the_request(prompt, outcome):
    assert found(prompt) == ("df", outcome, "variant")


@pytest.mark.parametrize(
    "prompt", ["Compare them.", "variant and converted", "price by variant, if converted"]
)
def test_inputs_that_could_be_read_in_two_ways_are_not_guessed(prompt):
    with pytest.raises(InputError, match="not clear"):
        found(prompt)


def test_a_default_does_not_overrule_the_request(tmp_path):
    steps = """
        ---
        inputs:
          limit: {kind: number, default: 1000}
          area: {kind: text, choices: [Europe, Asia, North America], default: Europe}
        ---
        ```python
        print($limit, $area)
        ```
        """
    skill = read_skill(write_skill(tmp_path, "big-orders", steps=steps) / "SKILL.md")
    assert run_steps(skill, {}, "Orders of Q1.") == "1000 Europe\n"
    assert run_steps(skill, {}, "Above 1,000 in north america.") == "1000 North America\n"
    for prompt, left_open in [("Above 500.", "limit"), ("Asia and North America.", "area")]:
        with pytest.raises(InputError, match=f"not clear what to take as {left_open}"):
            run_steps(skill, {}, prompt)
    assert run_steps(skill, {}, "Orders of 2024.", area="Asia") == "1000 Asia\n"


def test_the_frame_is_the_one_named_or_the_one_with_those_columns():
    frames = {"df": TRIAL, "other": TRIAL[["price"]], "used_rows_2": TRIAL}
    assert found("price by variant", frames)[0] == "df"
    assert found("price by variant in copy", frames | {"copy": TRIAL})[0] == "copy"
    with pytest.raises(InputError, match="must be given"):
        found("price by variant", frames | {"copy": TRIAL})


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"data": "df.head()"}, "must name a pandas DataFrame"),
        ({"outcome": "cost"}, "no single column 'cost'"),
        ({"group": "price"}, "must hold exactly two"),
        ({"outcome": "variant", "group": "variant"}, "must be different columns"),
        ({"colour": "red"}, "colour is no input"),
    ],
)
def test_wrong_inputs_are_refused(given, fault):
    with pytest.raises(InputError, match=fault):
        found("price by variant", **given)


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        ("é = 'df'; top = df.df\ntop", "é = 'df'; $top = $df.df\n$top"),
        ("df = df.dropna()", "$df = $df.dropna()"),
        ("top = df.pipe(lambda df: df.a)", "$top = df.pipe(lambda df: df.a)"),
        ("top = 1\ndf.query('a > @top')", "top = 1\n$df.query('a > @top')"),
        ("top = sql('select * from df', df)", "$top = sql('select * from df', df)"),
        ("%time top = df.a", "%time top = df.a"),
        ("import top\ntop.f(df, limit)", "import top\ntop.f($df, limit)"),
    ],
)
def test_only_plain_variables_become_places(source, wanted):
    assert template([source], ["df", "top", "limit"], ["df"]).steps == [wanted]


def test_a_saved_skill_loads_whatever_its_request_and_code_hold(tmp_path):
    request = "Größe: 'a' --- #b\n---\n{x} " + "long " * 300
    source = 'text = """\n```python\n---\n"""\nprint(text.count("`"), len(df), limit)'
    made = template([source], ["df", "text", "limit"], ["df"])
    assert (made.frames, made.makes, made.fixed) == (["df"], ["text"], ["limit"])
    save(tmp_path / "odd", request, made)
    skill = read_skill(tmp_path / "odd/SKILL.md")
    assert skill.description.startswith("Größe: 'a' - #b - {x} long")
    assert run_steps(skill, {"other": TRIAL, "limit": 5}) == "3 8 5\n"


def test_a_saved_skill_does_not_take_its_own_result_for_its_input(tmp_path):
    made = template(["dear = df[df.price > 5]\nprint(len(df))"], ["df", "dear"], ["df", "dear"])
    save(tmp_path / "x", "Count.", made)
    variables = {"df": TRIAL, "dear": TRIAL.head(2)}
    assert run_steps(read_skill(tmp_path / "x/SKILL.md"), variables, "The dear ones.") == "8\n"


def test_a_run_that_would_not_load_is_not_saved(tmp_path):
    with pytest.raises(AgentError, match="Nothing was saved"):
        save(tmp_path / "x", "Count.", template(["half = ("], [], []))
    assert list(tmp_path.iterdir()) == []


def test_an_r_step_takes_and_makes_frames_by_pythons_names():
    sources = ["%%R -i cars,k -o terms -w 5\nterms <- f(cars)$terms", "%%R -i t=terms\nt$cars"]
    made = template(sources, ["cars", "terms", "k"], ["cars", "terms"])
    assert (made.frames, made.makes, made.fixed) == (["cars"], ["terms"], ["k"])
    assert [filled(step, {"cars": "trucks", "terms": "terms_2"}) for step in made.steps] == [
        "%%R -i cars=trucks,k -w 5\nterms <- f(cars)$terms",
        "%%R -o terms_2\nterms_2 <- terms",
        "%%R -i t=terms_2\nt$cars",
    ]


@pytest.mark.parametrize("source", ["%%R\nnrow(cars)", "%R -i cars nrow(cars)", "%%time\ncars.a"])
def test_a_frame_that_only_a_magic_names_is_reported(source):
    made = template([source, "%R -o terms"], ["cars", "terms"], ["cars", "terms"])
    assert (made.frames, made.fixed) == ([], ["cars"])
    assert made.overwrites == ["terms"]
