"""Skills in a kernel: matching, fixed steps, privacy, small models, saving and the example."""

import json
import shutil
import subprocess
import sys

import nbformat
import pytest

from jupyter_agent.base.project import user_folder

from support import ROOT
from support.kernel import text_of
from support.replies import Reply, call, code
from support.skills import write_skill

pytestmark = pytest.mark.kernel

EXAMPLE = ROOT / "examples/skill.ipynb"
PETS = """import pandas as pd
pets = pd.DataFrame({'kind': ['cat', 'dog'] * 3, 'weight': [4, 20, 5, 22, 3, 27]})
pets['age'] = range(6)"""
TOTAL = """
---
inputs:
  data: frame
  value: {kind: column, holds: number}
makes: [total]
---
```python
$total = $data[$value].sum()
print($total)
```
```python
print($total * 2, len($previous))
```
"""


@pytest.fixture
def home(kernel):
    kernel.run(PETS)
    yield user_folder() / "skills"
    shutil.rmtree(user_folder() / "skills", ignore_errors=True)


def skill(name="", **more):
    return Reply(calls=[call("skill", name=name, **more)])


def offered(model, index=-1):
    return [tool["function"]["name"] for tool in model.requests[index].get("tools", ())]


def test_a_simple_question_pays_for_the_tools_name_alone(kernel, model, home):
    write_skill(home, "vat-return")
    model.script("Six.")
    assert "skill" not in kernel.ask("How many pets are there?").text
    (request,) = model.requests
    assert json.dumps(request).count("skill") <= 1
    assert "vat-return" not in json.dumps(request)


def test_a_match_sends_the_instructions_once_and_the_model_starts_the_steps(kernel, model, home):
    write_skill(home, "grand-total", "Count every gram.", steps=TOTAL)
    model.script(skill("grand-total", inputs='{"value": "weight"}'), "Done.", "Again.")
    ran = kernel.ask("The grand total, please.", "--max-steps 2")
    assert "Using the skill grand-total." in ran.text
    assert "limit" not in ran.text
    assert "skill" in offered(model, 0)
    assert kernel.sources("step") == [
        'total = pets["weight"].sum()\nprint(total)',
        'print(total * 2, len("81"))',
    ]
    assert model.results()[-1] == "162 2"
    kernel.ask("And the grand total of age?")
    assert model.sent().count("Count every gram.") == 1
    assert "follow the skill grand-total, given above" in model.sent()


def test_the_model_can_find_a_skill_and_read_its_files(kernel, model, home):
    folder = write_skill(home, "house-style", "See references/tone.md.")
    (folder / "references").mkdir()
    (folder / "references/tone.md").write_text("Be brief.")
    model.script(skill(), skill("house-style"), skill("house-style", file="references/tone.md"))
    model.script("Done.")
    assert "Using the skill house-style." in kernel.ask("Go.").text
    listed, opened, read = model.results()
    assert "house-style: The way of house-style." in listed
    assert "See references/tone.md." in opened
    assert read == "Be brief."


def test_a_named_skill_runs_before_the_model_and_is_undone(kernel, model, home):
    write_skill(home, "grand-total", steps=TOTAL)
    kernel.run("total = 'own'")
    model.script("Done.")
    ran = kernel.ask("Of the weight.", "--skill grand-total")
    assert "Running the steps of grand-total with data='pets', value='weight'." in ran.text
    assert (len(model.requests), kernel.value("(total, int(total_2))")) == (1, "('own', 81)")
    kernel.run("%agent undo")
    assert (kernel.sources("step"), kernel.value("'total_2' in dir()")) == ([], "False")


def test_refreshing_runs_its_cells_and_adds_none(kernel, model, home):
    write_skill(home, "grand-total", steps=TOTAL)
    model.script("Done.", "Still.")
    kernel.ask("Of the weight.", "--skill grand-total")
    (prompt,) = kernel.with_role("prompt")
    prompt.source = prompt.source.replace("\n", " --refresh\n")
    assert kernel.run(prompt).ok
    assert (len(kernel.sources("step")), kernel.sources("answer")) == (2, ["Still."])


def test_it_runs_on_a_file_that_the_prompt_loads(kernel, model, tmp_path):
    (tmp_path / "sales.csv").write_text("city,units\nOslo,3\nLima,4\n")
    model.script("Done.")
    kernel.ask("Have a look.", "--skill profile-data --data sales.csv")
    assert "2 rows and 2 columns" in model.results()[0]


def test_unclear_inputs_are_left_to_the_model_which_hears_of_wrong_ones(kernel, model, home):
    write_skill(home, "grand-total", steps=TOTAL)
    model.script(*(skill("grand-total", inputs={"value": name}) for name in ("kind", "age")), "Ok.")
    kernel.ask("Go.", "--skill grand-total")
    assert "value (a column of data with numbers)" in model.sent(0)
    assert "'kind' must hold numbers" in model.results()[0]
    assert kernel.value("int(total)") == "15"


@pytest.mark.parametrize(
    ("step", "told"),
    [("1 / 0", "ZeroDivisionError"), ("import os; os.remove('kept')", "Refused")],
)
def test_a_step_that_fails_ends_the_sequence(kernel, model, home, tmp_path, step, told):
    (tmp_path / "kept").touch()
    steps = "".join(f"```python\n{line}\n```\n" for line in ("a = 1", step, "b = 2"))
    write_skill(home, "three", steps=steps)
    model.script("It failed.")
    assert "three ended at step 2 of 3" in kernel.ask("Go.", "--skill three").text
    assert (kernel.sources("step"), (tmp_path / "kept").exists()) == (["a = 1"], True)
    assert told in model.results()[-1]
    assert "its later steps were not run" in model.sent()


def test_stop_ends_the_sequence_for_good(kernel, model, home, tmp_path):
    wait = "import time\nopen('begun', 'w').close()\ntime.sleep(60)"
    write_skill(home, "slow", steps=f"```python\n{wait}\n```\n```python\nlater = 1\n```")
    stop = ((tmp_path / "begun").exists, kernel.manager.interrupt_kernel)
    assert "Stopped" in kernel.ask("Go.", "--skill slow", when=stop).text
    model.script("Hello.")
    kernel.ask("Hello?")
    assert kernel.value("'later' in dir()") == "False"


def test_a_missing_package_or_skill_is_named_with_no_model_call(kernel, model, home):
    write_skill(home, "fancy", steps="---\nneeds: {no_such: no-such}\n---\n```python\n1\n```")
    assert "Run %pip install no-such in a cell" in kernel.ask("Go.", "--skill fancy").text
    assert "Did you mean profile-data?" in kernel.ask("Go.", "--skill profile").text
    assert model.requests == []


def test_chat_gets_the_instructions_and_runs_nothing(kernel, model, home):
    write_skill(home, "grand-total", "Count every gram.", steps=TOTAL)
    model.script("Add them.")
    kernel.ask("Of the weight.", "--skill grand-total --mode chat")
    assert ("Count every gram." in model.sent(), kernel.sources("step")) == (True, [])


def test_a_broken_file_and_an_untrusted_project_are_reported_once(kernel, model, home, tmp_path):
    write_skill(home, "broken", fields="name: broken\nmetadata: [")
    write_skill(tmp_path / ".agents/skills", "theirs")
    model.script("One.", "Two.", "Three.")
    kernel.run("%agent context")
    first, second = kernel.ask("Hello?").text, kernel.ask("Hello again?").text
    assert "SKILL.md, line 4" in first
    assert "%agent trust" in first
    assert "SKILL.md" not in second + model.sent()
    listed = kernel.run("%agent skills").text
    assert all(text in listed for text in ("profile-data (built in)", "SKILL.md, line 4"))
    assert "There is no skill 'theirs'" in kernel.ask("Go.", "--skill theirs").text
    kernel.run("%agent trust")
    assert kernel.ask("Go.", "--skill theirs").ok


def test_under_schema_no_value_goes_by_way_of_a_skill(kernel, model, home):
    steps = "```python\nprint(pets.kind[1])\n```\n```python\nprint($previous)\n```\n"
    steps += "```python\npets['Rex']\n```"
    folder = write_skill(home, "look", "Look closely.", steps=steps)
    (folder / "owners.csv").write_text("Amara")
    model.script(*(skill("look", file=file) for file in ("owners.csv", "notebook-steps.md")), "Ok.")
    assert kernel.ask("Go.", "--skill look --privacy schema").ok
    sent = json.dumps(model.requests)
    assert all(text in sent for text in ("Look closely.", "KeyError"))
    assert not any(value in sent for value in ("dog", "Rex", "Amara"))


def test_a_small_model_gets_no_instructions_and_the_steps_still_run(kernel, model, home):
    write_skill(home, "grand-total", "Count every gram.", steps=TOTAL)
    model.be_small()
    model.otherwise = "Done."
    kernel.ask("Of the weight.", "--skill grand-total")
    unclear = kernel.ask("Go.", "--skill grand-total").text
    matched = kernel.ask("Explain the grand total.").text
    assert "81\n162" in kernel.sources("answer")[0]
    assert "Name the frame, and just the columns" in unclear
    assert "skill" not in matched
    assert "Count every gram" not in json.dumps(model.requests)


def test_a_run_is_saved_once_and_runs_on_another_frame(kernel, model, home):
    steps = ["heavy = pets[pets.weight > 4]", "print(f'{len(heavy)} of {len(pets)} cost $5')"]
    model.script(code(steps[0]), code("nothing"), code(steps[1]), "Most.", "Half.")
    kernel.ask("Count the heavy animals: all --- of them.")
    kernel.with_role("step")[0].source = "heavy = pets[pets.weight > 10]"
    saving = kernel.add("%agent skills save heavy-ones")
    assert "Saved the request and 2 steps" in kernel.run(saving).text
    assert "Already done" in kernel.run(saving).text
    assert "is there already" in kernel.run("%agent skills save heavy-ones").text
    kernel.run("zoo = pd.DataFrame({'weight': [1, 500]})")
    kernel.ask("For zoo.", "--skill heavy-ones")
    assert kernel.sources("step")[2] == "heavy_2 = zoo[zoo.weight > 10]"
    assert model.results()[-1] == "1 of 2 cost $5"


def test_a_run_is_saved_where_the_notebook_is_out_of_reach(kernel, model, home, tmp_path):
    assert "no finished run" in kernel.execute("%agent skills save early").text
    model.script(code("print(len(pets))"), "Six.")
    kernel.execute("%%agent\nHow many?")
    assert "%agent trust" in kernel.execute("%agent skills save how-many --project").text
    saved = tmp_path / ".agents/skills/how-many"
    assert "print(len($pets))" in (saved / "notebook-steps.md").read_text()
    assert "> How many?" in (saved / "SKILL.md").read_text()


@pytest.mark.parametrize(
    ("line", "told"),
    [("save", "Usage:"), ("save ../up", "can't name a skill"), ("save none", "no finished run")],
)
def test_a_wrong_command_says_so(kernel, line, told):
    assert told in kernel.run(f"%agent skills {line}").text


def script_the_example(model):
    inputs = {"data": "df", "outcome": "body_mass_g", "group": "sex"}
    model.script("Profiled.", skill("compare-groups", inputs=inputs), "Compared.", "Counted.")


def test_the_example_notebook_runs(kernel, model, home):
    script_the_example(model)
    cells = [cell for cell in nbformat.read(EXAMPLE, 4).cells if cell.cell_type == "code"]
    assert all(kernel.run(cell.source).ok for cell in cells)
    assert kernel.sources("answer") == ["Profiled.", "Compared.", "Counted."]
    shown = "".join(text_of(cell.get("outputs", ())) for cell in kernel.cells)
    for text in ("344 rows and 8 columns", "male minus female", "Gentoo       124"):
        assert text in shown
    assert "follow the skill compare-groups" in model.sent(1)
    assert "ended at step" not in shown


@pytest.mark.heavy
def test_the_steps_cells_run_again_without_the_agent(model, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "config"))
    notebook = nbformat.read(EXAMPLE, 4)
    notebook.cells = [cell for cell in notebook.cells if cell.id not in ("write", "count")]
    for name, request in (
        ("clean-data", "df"),
        ("time-series", "body mass in df"),
        ("baseline-model", "Predict sex in df"),
    ):
        notebook.cells.append(nbformat.v4.new_code_cell(f"%%agent --skill {name}\n{request}"))
    nbformat.write(notebook, tmp_path / "in.ipynb")
    script_the_example(model)
    model.otherwise = "Done."
    for arguments in (["run", "in.ipynb"], ["export", "in.ipynb", "-o", "out.ipynb", "--verify"]):
        command = [sys.executable, "-m", "jupyter", "agent", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    exported = (tmp_path / "out.ipynb").read_text("utf-8")
    assert all(name in exported for name in ("open_points", "abs_errors", "cv_scores"))
