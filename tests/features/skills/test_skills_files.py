"""Reading and matching skills, with no kernel."""

import json
import re
from types import SimpleNamespace

import pandas as pd
import pytest

from jupyter_agent.agent.options import Flags
from jupyter_agent.base.errors import UsageError
from jupyter_agent.base.settings import load_settings
from jupyter_agent.features.skills.kit import SkillKit
from jupyter_agent.features.skills.library import Library
from jupyter_agent.features.skills.prompts import bundled_file, introduction

from support import ROOT
from support.skills import run_steps, write_skill

REQUESTS = json.loads((ROOT / "tests/fixtures/skill_requests.json").read_text("utf-8"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "config"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "config/jupyter_agent/skills"


def shelf(**settings):
    return Library().shelf(load_settings(settings))


def a_run(prompt="Go.", **settings):
    more = {"flags": Flags(), "emit": lambda event: None, "is_small": False}
    return SimpleNamespace(prompt=prompt, settings=load_settings(settings), **more)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("---\nname: x\ndescription: Use when: asked\n  twice\n---\nGo.", "Use when: asked twice"),
        (
            "---\ndescription: >-\n  Folded\n  text\nallowed-tools: Bash(git:*)\n---\n",
            "Folded text",
        ),
        ("---\ndescription: Fine\nargument-hint: [a] [b]\nversion: 1.0\n---\nGo.", "Fine"),
        ("\ufeff---\r\nname: x\r\ndescription: 2024\r\nmetadata:\r\n---\r\nGo.", "2024"),
        ("---\n---\n# Title\n\nFirst words.\n\nMore.", "First words."),
        ("# Title\n\nFirst words.", "First words."),
    ],
)
@pytest.mark.parametrize("place", ["x/SKILL.md", "topic/x/skill.md"])
def test_what_other_tools_accept_loads(home, place, text, description):
    (home / place).parent.mkdir(parents=True)
    (home / place).write_bytes(text.encode())
    assert (shelf().faults, shelf().skills["x"].description) == ((), description)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (b"---\nname: x\n", "line 1: it must start with its fields"),
        (b"---\nname: x\nlicense: a\n b: c\n---\n", "line 4: the YAML can't be read"),
        (b"---\nname: x\ndescription: [a]\n---\n", "line 3: description must be text"),
        (b"---\nname: x\x01\n---\n", "line 2: the YAML can't be read"),
        (b"---\nname: x\n---\n\xff", "line 4: it is not UTF-8"),
        (b"", "line 1: it has no description"),
    ],
)
def test_a_broken_skill_is_named_by_file_and_line_and_the_others_load(home, text, fault):
    write_skill(home, "sound")
    (path := write_skill(home, "x") / "SKILL.md").write_bytes(text)
    found = shelf()
    assert [f"{path}, {fault}" in told for told in found.faults] == [True]
    assert {"sound", "profile-data"} <= found.skills.keys()


INPUTS = "---\ninputs: {data: frame, word: text}\n---\n"


@pytest.mark.parametrize(
    ("steps", "fault"),
    [
        ("Nothing here.", "line 1: it has no step"),
        ("\n.\n```python\na = 1\nb = (\n```", "line 4: this is no valid Python"),
        ("```python\nprint($other)\n```", "line 2: .*List each \\$name"),
        ("```python\n1\n```\n```python\n2", "line 4: this block is never closed"),
        ("```\n1\n```", "line 1: a block must name its tool"),
        ("```skill\nname: x\n```", "line 1: a block must name its tool"),
        ("```chart\n- a\n```", "line 2: write each of the tool's arguments"),
        ("---\ninput: 1\n---", "line 2: input is no field"),
        ("---\nneeds: []\ninputs: {a: table}\n---", "line 3: the input a needs a kind"),
        ("---\ninputs: {a: column}\n---", "line 2: the input a must come after the frame"),
        (INPUTS + "```python if word is big\n1\n```", "line 4: write a condition"),
        (INPUTS + "```python\n$word\n$data.query('a == $word')\n```", "line 6: .*in a string"),
        (INPUTS + "```python\nf'{$word}'\n```", "line 5: .*in a string"),
        (INPUTS + "```python\n!echo $word\n```", "line 5: .*in a string"),
        (INPUTS + "```shell\ncommand: echo $word\n```", "line 4: .*whole value"),
    ],
)
def test_broken_steps_are_named_by_line_and_ours_do_not_stand_in(home, steps, fault):
    write_skill(home, "clean-data", steps=steps)
    with pytest.raises(UsageError, match=f"notebook-steps.md, {fault}"):
        shelf().named("clean-data")


def test_the_projects_skill_wins_only_if_it_is_trusted(home, tmp_path):
    write_skill(home, "clean-data", "Mine.")
    write_skill(tmp_path / ".agents/skills", "clean-data", "Theirs.")
    assert shelf().skills["clean-data"].instructions == "Mine."
    assert shelf(trust_project=True).skills["clean-data"].instructions == "Theirs."


def test_skills_load_when_the_working_folder_is_gone(home, tmp_path, monkeypatch):
    write_skill(home, "x")
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    assert "x" in shelf().skills


def test_files_are_read_again_only_when_they_change(home):
    write_skill(home, "x", "One.")
    library, settings = Library(), load_settings()
    first = library.shelf(settings)
    assert library.shelf(settings) is first
    write_skill(home, "x", "Another.")
    second = library.shelf(settings)
    assert second.skills["x"].instructions == "Another."
    assert second.skills["clean-data"] is first.skills["clean-data"]


def test_chosen_skills_count_as_matched_but_not_those_kept_for_the_user(home):
    write_skill(home, "deploy", fields="description: Ship.\ndisable-model-invocation: true")
    kit, run = SkillKit(dict), a_run("Use the deploy skill.")
    assert kit.catalogue(run.settings).keys() == shelf().skills.keys() - {"deploy"}
    kit.begin(run)
    kit.match(is_crowded=False)
    assert kit.news({}, "").text == ""
    kit.choose(["time-series", "deploy", "unknown"])
    news = kit.news({}, "")
    assert re.findall(r"follow the skill (\S+):", news.text) == ["time-series"]
    assert kit.news(news.facts, "").text == ""
    assert kit.news({}, "").text == news.text  # As after compaction.


def test_long_files_come_in_parts_and_none_from_outside_the_folder(home):
    folder = write_skill(home, "x", "word " * 300 + "END")
    (folder / "logo.png").write_bytes(b"\x89PNG\0")
    (folder / ".env").write_text("hidden")
    (home / "outside.md").write_text("outside")
    (folder / "link.md").symlink_to(home / "outside.md")
    skill, run = shelf().skills["x"], a_run(max_observe=1000)
    assert "only its start" in introduction(skill, run)
    assert bundled_file(skill, "SKILL.md", 2, run).text.endswith("END\n\n[Part 2 of 2.]")
    assert "Code can open it" in bundled_file(skill, "logo.png", 1, run).text
    for name in ("../outside.md", str(home / "outside.md"), "link.md", ".env", "a\0", "."):
        assert "no such file" in bundled_file(skill, name, 1, run).text


@pytest.mark.parametrize(("name", "requests"), REQUESTS["tuned"].items())
def test_requests_match_their_skill_and_ordinary_ones_none(home, name, requests):
    matcher = shelf().matcher
    assert [r for r in requests if getattr(matcher.best(r), "name", "") != name] == []


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("Extract the tables from this PDF", "pdf"),
        ("Plot the tables' sizes", None),
        ("Work out retention for each signup cohort", "cohorts"),
        ("How many customers are in each month?", None),
        ("Use the pdf skill", "pdf"),
        ("Run compare-groups on pets", "compare-groups"),
    ],
)
def test_a_skill_with_no_keywords_is_matched_by_its_name_and_description(home, request_, name):
    write_skill(home, "pdf", fields="description: Extract text and tables from PDF files.")
    about = "Build a retention table of customers by the month of their signup."
    write_skill(home, "cohorts", fields=f"description: {about}")
    assert getattr(shelf().matcher.best(request_), "name", None) == name


def test_a_files_name_asks_for_no_skill(home):
    matcher = shelf().matcher
    assert matcher.best("Write the report").name == "write-report"
    assert matcher.best("Write the REPORT.md file's first line in capitals") is None


def test_the_manuals_skill_runs(home):
    page = (ROOT / "docs/skills.md").read_text("utf-8")
    (_, instructions), (_, steps) = re.findall(r"(?ms)^(`+)markdown\n(.*?)^\1$", page)
    (write_skill(home, "big-orders", steps=steps) / "SKILL.md").write_text(instructions)
    skill = shelf().matcher.best("Review the large orders")
    assert run_steps(skill, {"sales": pd.DataFrame({"net": [5, 150, 700]})}) == "2\n"


def test_the_skills_that_other_agents_share_are_read(home, tmp_path, monkeypatch):
    for name in ("shared", "both"):
        write_skill(tmp_path / "home/.agents/skills", name)
    write_skill(home, "both", fields="description: Only for this agent.")
    assert shelf().skills["both"].description == "Only for this agent."
    monkeypatch.chdir(tmp_path / "home")  # Home is no project, so it needs no trust.
    assert ("shared" in shelf().skills, shelf().faults) == (True, ())
