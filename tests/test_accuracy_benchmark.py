"""The accuracy benchmark scores fairly, resumes, and tells only totals of held-out questions."""

import json
from pathlib import Path

import pandas as pd
import pytest

from benchmarks.accuracy import dabench, databench, ours
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.endpoint import metered
from benchmarks.accuracy.labels import Names, Number, Numbers, Truth, Word
from benchmarks.accuracy.questions import Question, sample
from benchmarks.accuracy.report import sign_test, wilson
from benchmarks.accuracy.runs import Run
from benchmarks.accuracy.scoring import Outcome, fault, is_warned
from jupyter_agent.base.errors import AgentError

from support.replies import Reply, block, code

NORMAL = Word(("normal",), ("not normal",), is_exclusive=True)
LYON = Word(("Lyon",), ("Aberdeen", "Porto"))


def asking(*labels):
    labels = {"mean": labels}
    return Question(split="", id="", level="", prompt="", file=Path(), reader="", labels=labels)


@pytest.mark.parametrize(
    ("label", "right", "wrong"),
    [
        (
            Number(34.65, 2),
            ["It is 34.65.", "np.float64(34.6489)", "**$34.65**", "3.465e+01", "@mean[34.65]"],
            ["134.65", "34.659", "34.6", "-34.65", "1,034.65", "1.34.65", "34.65 @mean[3]"],
        ),
        (
            Number(20),
            ["20 rows", "20.0", "10-20", "Lyon    20"],
            ["2024", "20.3", "0.20", "20%", "col_20", "Q20", "20th", "20k", "20 million", "T-20"],
        ),
        (Number(20), ["20."], ["2024-03-20", "at 12:20", "20   Lyon", "20. Lyon", "1,020"]),
        (Number(0), ["| n |\n|--|\n| 0 |"], ["|  | n |\n|--|--|\n| 0 | 7 |", "p = 0.03"]),
        (Number(-0.17, 2), ["r=-0.171", "−0.17"], ["0.17", "0.1-0.17"]),
        (Number(164371.2), ["£164,371.20", "164371"], ["164,372", "164"]),
        (Truth(True), ["True", "np.True_ is true", "Yes, no doubt."], ["No", "5", "True True"]),
        (Numbers(frozenset([11.1])), ["11.1054", "11.1 of 30"], ["11.11", "11.1, 3 or 4"]),
        (Numbers(frozenset([1, 2]), is_list=True), ["[2, 1.0]"], ["[1]", "[1, 2, 3]"]),
        (Names(("Lyon", "Porto"), ("Bern",)), ["['Porto', 'Lyon']"], ["Lyon", "Lyon Porto Bern"]),
        (NORMAL, ["It is Normal."], ["not normal", "non-normal", "isn't normal", "abnormal"]),
        (NORMAL, ["normal or not normal? @mean[normal]"], ["normal or not normal", "is_normal"]),
        (Word(("not normal",), ("normal",)), ["**not** normal", "not_normal"], ["normal"]),
        (Word(("nonlinear",), ("linear",)), ["nonlinear", "non-linear"], ["linear"]),
        (LYON, ["lyon, then Porto"], ["Aberdeen 3\nLyon 9\nPorto 5", "Not Lyon", "Lyonnais"]),
    ],
)
def test_a_value_counts_only_where_it_is_said(label, right, wrong):
    said = [text for text in right + wrong if not fault(asking(label), Outcome(answer=text))]
    assert said == right


def test_saying_everything_is_no_answer():
    question = asking(Number(7), LYON)
    assert fault(question, Outcome(answer="Lyon has 7.")) == ""
    assert fault(question, Outcome(answer="Lyon.")) == "lacks 7"
    assert fault(question, Outcome(answer="Lyon has 7." + " So." * 150)) == "too long"
    assert fault(question, Outcome(answer=f"Lyon {[*range(40)]}")) == "too many numbers"


def test_intervals_and_the_sign_test():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert (sign_test(0, 0), sign_test(6, 0), sign_test(1, 4)) == (1, 2 / 64, 12 / 32)


@pytest.fixture
def tables(tmp_path):
    """A folder in DataBench's layout, with three tables and two questions about each."""
    lines = []
    for name in "abc":
        pd.DataFrame({"city": ["Lyon", "Bern"]}).to_parquet(tmp_path / f"{name}.parquet")
        for kind, answer in (("category", "Lyon"), ("list[number]", "[1, 2.5]")):
            line = {"id": len(lines), "table": name, "question": "?", "type": kind}
            lines.append(json.dumps(line | {"answer": answer}))
    (tmp_path / "questions.jsonl").write_text("\n".join(lines))
    return tmp_path


def test_whole_tables_are_held_out_and_samples_nest(tables):
    tuning, held_out = (databench.questions(split, tables) for split in ("tuning", "held_out"))
    assert (len(tuning), len(held_out)) == (2, 4)
    assert not {q.file for q in tuning} & {q.file for q in held_out}
    assert fault(tuning[0], Outcome(answer="Bern, Lyon")) == "lacks Lyon"
    assert sample(held_out, 2, 1) == sample(held_out[::-1], 3, 1)[:2]


def test_no_held_out_question_can_be_picked_out(tables, capsys):
    run = Run(tables, "a")
    assert all("held_out" in run.path(q).parts for q in databench.questions("held_out", tables))
    run.begin({})
    assert main(f"report a --split held_out --level number --build {tables}".split()) == 2
    assert "Only totals" in capsys.readouterr().err


@pytest.fixture
def bench(tmp_path):
    """A folder in DABench's layout."""
    (tmp_path / "da-dev-tables").mkdir()
    (tmp_path / "da-dev-tables/my shops.csv").write_text("shop,sales\nEast,10\nWest,25.5\n")
    form = '@total[x] @best[shop] @trend[t], where "t" is "up" if it rises or "down".'
    asked = {"id": 1, "question": "Sum it.", "constraints": "Round it.", "format": form}
    asked |= {"file_name": "my shops.csv", "level": "easy"}
    labels = {"id": 1, "common_answers": [["best", "West"], ["trend", "up"], ["total", "35.50"]]}
    (tmp_path / "da-dev-questions.jsonl").write_text(json.dumps(asked))
    (tmp_path / "da-dev-labels.jsonl").write_text(json.dumps(labels))
    return tmp_path


def test_dabench_by_text_and_officially(bench):
    (text,), (official,) = (dabench.questions(split, bench) for split in ("dabench", "official"))
    assert fault(text, Outcome(answer="35.501; West leads East; up")) == ""
    assert fault(text, Outcome(answer="35.5; East, West; up or down")) == "lacks West, up"
    fields = {"total": 35.5, "best": "West", "trend": "up"}
    assert fault(official, Outcome(fields=fields)) == ""
    assert fault(official, Outcome(fields=fields | {"total": 35.501}))
    assert fault(official, Outcome(fields=fields | {"trend": "Up"}))


def test_a_run_in_a_kernel_is_metered_and_kept(bench, model, capsys):
    result = '```json\n{"total": 35.5, "best": "West", "trend": "up"}\n```'
    model.script(code("print(10 + 25.5)", tokens=(100, 0, 7)), Reply(result, tokens=(200, 0, 5)))
    command = f"run --label a --split official --dabench {bench} --build {bench}".split()
    assert main(command) == main(command) == 0
    assert capsys.readouterr().out.count("1 of 1, 100% (21% to 100%)") >= 2
    kept = Run(bench, "a").outcome(*dabench.questions("official", bench))
    assert (kept.calls, kept.input_tokens, kept.output_tokens) == (2, 300, 12)
    assert 0 < kept.model_seconds < kept.seconds
    assert not is_warned(kept)
    assert "print(10 + 25.5)" in (bench / "accuracy/a/official/dabench-001.ipynb").read_text()
    assert len(model.requests) == 2
    assert "meter" not in model.sent().replace(str(bench), "")


def test_runs_resume_and_compare_and_tell_no_held_out_question(
    model, tables, tmp_path, monkeypatch, capsys
):
    asked = []

    def ask(questions, folder, keep, seconds):
        (question,) = questions
        asked.append(question.id)
        if len(asked) == 2:
            raise KeyboardInterrupt
        knows = keep.parent.name == "new"
        return [Outcome(answer=str([*map(str, question.labels["answer"])] * knows))]

    monkeypatch.setattr(ours, "ask", ask)
    options = f"--split held_out --databench {tables} --build {tmp_path}".split()
    statuses = [main(["run", "--label", label, *options]) for label in ("old", "old", "new")]
    assert statuses == [1, 0, 0]
    assert len(asked) == 9
    assert main(["compare", "old", "new", *options]) == main(["report", "old", *options]) == 0
    printed = capsys.readouterr().out
    tells_of_one = "databench-" in printed or "lacks" in printed
    assert not tells_of_one
    assert "new gained 4 and lost 0" in printed
    assert "Wrong with no warning       4 of 4" in printed
    assert [path.name for path in (tmp_path / "accuracy/old").iterdir()] == ["setup.json"]
    monkeypatch.setenv("JUPYTER_AGENT_MAX_STEPS", "3")
    assert main(["run", "--label", "old", *options]) == 2


def test_an_ablation_tells_which_part_an_answer_needs(bench, model, servers, monkeypatch, capsys):
    options = f"--split dabench --dabench {bench} --build {bench}".split()
    command = ["ablate", "--label", "a", *options, "--without", "imports", "copy"]
    assert main(command) == 2
    assert "gets no help for small models" in capsys.readouterr().err
    (model := servers()).be_small()
    monkeypatch.setenv("JUPYTER_AGENT_BASE_URL", model.url)
    reply = block("print(np.sum(df.sales), 'West up')")
    model.otherwise = lambda body: "Done." if "35.5" in body["messages"][-1]["content"] else reply
    assert main(command) == 0
    printed, asked = capsys.readouterr().out, len(model.requests)
    assert "As shipped: 1 of 1" in printed
    assert "without imports: 0 right, lost 1, gained 0" in printed
    assert "without copy: 1 right, lost 0, gained 0" in printed
    assert main(command) == 0
    assert (capsys.readouterr().out, len(model.requests)) == (printed, asked)


def test_an_outage_is_no_wrong_answer(tmp_path):
    call = {"began": 5, "waited": 1, "status": 429, "input": None, "output": None}
    (log := tmp_path / "calls").write_text(json.dumps(call))
    with pytest.raises(AgentError, match="429"):
        metered(log, 0, 10)
    assert metered(log, 6, 10).calls == 0
