"""`--into` and `--returns`: the result in a variable, bound by a plain cell."""

import enum
import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator

from jupyter_agent.base.errors import UsageError
from jupyter_agent.features.results.returns import InvalidResultError, Returns

from support.replies import code

CLASSES = """\
from dataclasses import dataclass

@dataclass
class Finding:
    town: str
    total: float
"""


def block(**fields):
    return f"Here it is.\n\n```json\n{json.dumps(fields)}\n```"


def test_an_invalid_result_is_tried_again_and_run_all_binds_it_without_the_model(kernel, model):
    kernel.run(CLASSES)
    model.script(code("40 + 1.5"), block(town="Brno"), block(town='B"\nimport os', total="41.5"))
    ran = kernel.ask("Which town?", "--into top --returns Finding")
    assert '"required": ["town", "total"]' in model.sent(0)
    assert "total: Field required" in model.sent()
    assert model.sent().count('"required": ["town", "total"]') == 1
    assert "No output shows" not in ran.text
    assert kernel.sources("answer") == ["Here it is."]
    bound = "Finding(town='B\"\\nimport os', total=41.5)"
    assert kernel.sources("step")[-1] == f"top = {bound}\ntop"
    kernel.execute("del top")
    assert all(kernel.run(cell).ok for cell in list(kernel.cells) if cell.cell_type == "code")
    assert (kernel.value("top"), len(model.requests)) == (bound, 3)


def test_a_result_that_stays_invalid_fails_the_run_and_binds_nothing(kernel, model):
    kernel.run(CLASSES + "top = 'mine'")
    model.script("I don't know.", block(town=1), "Still not.")
    ran = kernel.ask("Which town?", "--into top --returns Finding")
    assert "gave no valid Finding" in ran.text
    assert (ran.ok, kernel.value("top"), len(model.requests)) == (False, "'mine'", 3)


def test_a_number_that_no_output_shows_is_named(kernel, model):
    kernel.run(CLASSES)
    model.script(block(town="Brno", total=8123.5))
    assert "these numbers in result: 8123.5" in kernel.ask("Which?", "--returns Finding").text
    assert kernel.value("result.total") == "8123.5"


def test_under_schema_the_result_is_built_in_code_and_checked(kernel, model):
    kernel.run(CLASSES + "import numpy as np\ntowns = ['Ostrava']")
    model.script(code("top = Finding(towns[0], towns[0])"), "Done.")
    model.script(code("top = Finding(towns[0], np.float64(2))"), "Done.")
    assert kernel.ask("Which?", "--into top --returns Finding --privacy schema").ok
    assert "float_parsing" in model.sent()
    assert "Ostrava" not in model.sent()
    assert len(kernel.sources("step")) == 2


def test_into_alone_takes_what_the_code_made_or_else_the_words(kernel, model):
    model.script(code("rows = [1, 2]"), "Made.", "It's *fine*.")
    kernel.ask("Make it.", "--into rows")
    kernel.ask("How is it?", "--into rows2")
    assert kernel.sources("step") == ["rows = [1, 2]", 'rows2 = "It\'s *fine*."']
    kernel.run("%agent undo")
    assert "rows2" not in kernel.value("dir()")


def test_into_never_puts_words_in_the_place_of_the_users_data(kernel, model):
    kernel.run("rows = [1]")
    model.script(code("rows.append(2)"), "Added.", "No.")
    assert "No step set" not in kernel.ask("Add one.", "--into rows").text
    assert "No step set rows" in kernel.ask("Sort them.", "--into rows").text
    assert kernel.value("rows") == "[1, 2]"


def test_a_number_that_the_model_only_wrote_down_stays_untraced_later(kernel, model):
    kernel.run(CLASSES)
    model.script(code("guess = 7654.5"), block(town="Brno", total=8123.5))
    kernel.ask("Which?", "--returns Finding")
    model.script(*["They are 8123.5 and 7654.5."] * 2)
    kernel.ask("Say it again.")
    assert kernel.with_role("answer")[1].metadata.jupyter_agent["untraced"] == ["8123.5", "7654.5"]


def test_refresh_replaces_the_binding(kernel, model):
    kernel.run("n = 41")
    model.script(code("n"), "41", "59")
    kernel.ask("How many?", "--into count --returns int")
    kernel.execute("n = 59")
    kernel.cells[1].source = kernel.cells[1].source.replace("int\n", "int --refresh\n")
    assert kernel.run(kernel.cells[1]).ok
    assert kernel.sources("step") == ["n", "count = 59\ncount"]


@pytest.mark.parametrize(
    ("flags", "told"),
    [("--into 2x", "variable's name"), ("--returns Nope", "Run the cell that defines it")],
)
def test_bad_flags_cost_no_request(kernel, model, flags, told):
    assert told in kernel.ask("Which?", flags).text
    assert model.requests == []


class Choice(enum.Enum):
    UP = "it rose"
    DOWN = "it fell"


@dataclass
class Period:
    start: date
    trend: Choice


class Doubled(BaseModel):
    n: int = Field(alias="the n")

    @field_validator("n")
    @classmethod
    def double(cls, n):
        return n * 2


class Strict(BaseModel):
    model_config = ConfigDict(strict=True)
    day: date
    price: Decimal


@pytest.mark.parametrize(
    ("kind", "answer", "expected"),
    [
        ("Choice", "**Up**.", Choice.UP),
        ("Choice", "Because of winter.\nit fell", Choice.DOWN),
        ("Choice", 'So:\n```json\n"UP"\n```', Choice.UP),
        (
            "Period",
            'So {"start": "2024-02-29", "trend": "it rose"}',
            Period(date(2024, 2, 29), Choice.UP),
        ),
        ("Doubled", '{"the n": 2}', Doubled(**{"the n": 2})),
        (
            "Strict",
            '{"day": "2024-01-02", "price": "1.10"}',
            Strict(day=date(2024, 1, 2), price=Decimal("1.10")),
        ),
        ("list[Choice]", '["it rose"]', [Choice.UP]),
        ("dict[str,float]", '{"a": Infinity}', {"a": float("inf")}),
        ("bool", "Yes.\nTrue", True),
        ("str", "Brno", "Brno"),
        ("int", "```python\nlen(x)\n```\nSo:\n```JSON\n3\n```", 3),
        ("list[Doubled]", '[{"the n": 2}]', [Doubled(**{"the n": 2})]),
    ],
)
def test_the_cell_builds_what_was_validated(kind, answer, expected):
    names = dict(globals())
    returns = Returns(kind, names)
    source = returns.code("found", returns.split(answer)[1])
    exec(source, names)
    assert names["found"] == expected
    assert "jupyter_agent" not in source


def test_what_is_no_class_or_no_choice_is_refused():
    for written in ("print('x')", "json", "Returns", "1"):
        with pytest.raises(UsageError, match="can't take"):
            Returns(written, globals())
    with pytest.raises(InvalidResultError, match="it rose"):
        Returns("Choice", globals()).read('"sideways"')
