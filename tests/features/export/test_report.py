"""What a report has and leaves out, from notebooks with saved outputs."""

import base64
import io
import os
import re

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_markdown_cell, new_output
from PIL import Image

from jupyter_agent.base.errors import AgentError, UsageError
from jupyter_agent.base.metadata import KEY
from jupyter_agent.features.export.document.blocks import Paragraph, spans_of, text_of
from jupyter_agent.features.export.report.headlines import take_headline
from jupyter_agent.hosts.cli import main
from jupyter_agent.notebook.stale import RAN_AGAIN

from support.exports import a_run, exported, ran, shown

SALES = pd.DataFrame({"region": ["North", "South"], "revenue": [4320.123456, 1270.5]})


def picture(title, colour="red"):
    Image.new("RGB", (60, 40), colour).save(file := io.BytesIO(), "PNG")
    png = base64.b64encode(file.getvalue()).decode()
    return shown({"image/png": png}, alt=f"Bar chart “{title}”. x: Region.")


def value(frame):
    data = {"text/html": frame._repr_html_(), "text/plain": repr(frame)}
    return new_output("execute_result", data=data, execution_count=1)


def finding(text, *steps, run="one", **marker):
    """A number in braces is traced to the last step."""
    numbers = re.findall(r"\{(.*?)\}", text)
    linked = re.sub(r"\{(.*?)\}", lambda found: f"[{found[1]}](#cell-id={steps[-1].id})", text)
    cells = a_run(f"The request of {run}?", *steps, answer=linked, run=run)
    traced = [
        {"text": n, "cell": steps[-1].id, "low": float(n) - 0.5, "high": float(n) + 0.5}
        for n in numbers
    ]
    cells[-1].metadata[KEY].update({"traced": traced, "untraced": [], **marker})
    return cells


def tagged(cell, tag):
    cell.metadata.tags = [tag]
    return cell


def report(folder, cells, **options):
    outcome, output = exported(folder, cells, "out.md", report=True, **options)
    return outcome, output.read_text()


def test_a_report_has_findings_and_exhibits_and_no_dead_ends(tmp_path):
    (tmp_path / "sales.csv").write_text("n\n1\n")
    raw = pd.DataFrame({"customer": ["Ann", "Bo"], "paid": [4320, 2]})
    cells = [
        new_markdown_cell("# Sales in May\n\nTODO: ask Bo."),
        ran("import pandas as pd\ndf = pd.read_csv('sales.csv')\ndf.head()", "", value(raw)),
        *finding(
            "North sold most, at {4320}. South trails.\n\n```python\nsecret_sauce()\n```",
            ran("df.head()", "", value(raw)),
            ran("df.info()", "RangeIndex: 2 entries"),
            ran("draw()", "", picture("Revenue", "blue")),
            ran("draw()", "", picture("Revenue")),
            ran("df.groupby('region').sum()", "", value(SALES)),
        ),
        *finding(
            "It was {7} in all.", ran("a", "7", picture("Old", "green")), run="b", superseded=True
        ),
        *finding("You are welcome.", run="c"),
        *a_run("Failed?", ran("draw()", "", picture("Failed", "pink")), answer="", run="d")[:-1],
    ]
    outcome, text = report(tmp_path, cells)
    assert re.findall("(?m)^#.*", text) == [
        *("# Sales in May", "## Findings", "### North sold most, at 4320"),
        *("## Caveats", "## Appendix: method"),
    ]
    assert "*Figure 1. Revenue*" in text
    assert "*Table 1. Revenue by region*\n\n| region | revenue |" in text
    assert "| North | 4320.12 |" in text
    assert "sales.csv (4 bytes)" in text
    for word in (
        "request",
        "TODO",
        "Ann",
        "RangeIndex",
        "sauce",
        "df.",
        "Old",
        "Failed",
        "welcome",
    ):
        assert word not in text
    (image,) = (tmp_path / "out_files").iterdir()
    assert Image.open(image).getpixel((0, 0)) == (255, 0, 0)
    assert "Left out: 1 superseded answer, 1 chat or code answer, 1 Markdown cell" in outcome.text()


def test_the_last_write_up_leads_and_otherwise_a_list_does(tmp_path):
    cells = [c for n in "123" for c in finding(f"Shop sold {{{n}}} hats.", ran("n", n), run=n)]
    assert "## Summary\n\n1. Shop sold 1 hats\n2. " in report(tmp_path, cells)[1]
    cells[6:6] = [
        *finding("# Draft\n\nFirst try.", run="a", write_up=True),
        *finding("# Hats sell\n\nConnected prose.", run="b", write_up=True),
    ]
    text = report(tmp_path, cells)[1]
    assert re.match(r"# Hats sell\n\n.*\n\n## Summary\n\nConnected prose.\n\n## Findings", text)
    assert ("First try" in text, "**Summary:** It does not cover finding 3." in text) == (
        False,
        True,
    )


def test_open_findings_are_caveats_and_their_note_is_not_repeated(tmp_path):
    still_open = {"kind": "join", "text": "The join of `orders` *doubled* the rows."}
    step = ran("total", "42")
    text = "The total is {42}.\n\n> **Checks**\n>\n> - The join of `orders` doubled the rows."
    cells = finding(text, step, findings=[still_open])
    step.metadata[KEY].findings = [still_open, {"kind": "dropped", "text": "It was fixed."}]
    warnings = [
        "This run overwrote or deleted your df.",
        "The critic still objects.",
    ]
    cells[0].metadata[KEY].summary.warnings = "\n".join(warnings)
    body, caveats = report(tmp_path, cells)[1].split("## Caveats")
    assert ("Checks" in body, "doubled" in body, "See the caveats" in body) == (False, False, True)
    assert re.findall("(?m)^- .*", caveats) == [
        r"- **Finding 1:** The join of `orders` \*doubled\* the rows.",
        "- **Finding 1:** The critic still objects.",
    ]


def test_one_cells_charts_of_one_title_and_a_tables_classes_are_all_kept(tmp_path):
    children = pd.DataFrame({"people": [574, 324, 240], "paid": [1.5, 2.5, 3.5]})
    classes = pd.DataFrame({"port": ["C", "S"], "fare": [84.5, 20.5]}, index=[1, 2])
    step = ran(
        "draw()", "", picture("Mean"), picture("Mean", "blue"), value(children), value(classes)
    )
    text = report(tmp_path, finding("There are {240}, and it is {84.5}.", step))[1]
    assert text.count("![") == 2
    assert re.search(r"\| \W*2\W* \| 240 ", text)
    assert re.search(r"\| \W*1\W* \| C ", text)


def marked_stale(cells):
    cells[-1].source = RAN_AGAIN + cells[-1].source


@pytest.mark.parametrize(
    ("change", "caveat"),
    [
        (marked_stale, "Out of date"),
        (lambda cells: cells[1].outputs[0].update(text="43"), "Out of date"),
        (lambda cells: cells[1].outputs.clear(), "no longer in the notebook"),
        (lambda cells: cells[2].update(source=cells[2].source + " Or 99."), "was edited"),
    ],
)
def test_an_answer_that_no_longer_holds_does_not_pass_as_checked(tmp_path, change, caveat):
    cells = finding("The total is {42}.", ran("total", "42"))
    assert "Traced to a computed result: 1 number" in report(tmp_path, cells)[1]
    change(cells)
    text = report(tmp_path, cells)[1]
    assert caveat in text.partition("## Caveats")[2]
    assert ("Traced to" in text, "Stale:" in text, "can't be confirmed" in text) == (
        False,
        False,
        True,
    )


def test_an_untraced_number_keeps_its_mark_in_a_heading(tmp_path):
    answer = "Sales rose by 7%<sup> (not traced to code)</sup>."
    outcome, text = report(tmp_path, finding(answer, untraced=["7%"]))
    assert "### Sales rose by 7% (not traced to code)\n" in text
    assert "No computed result shows 7%." in text
    assert outcome.warnings == [
        "The answer in cell 2 has untraced numbers, which the report marks."
    ]


def test_secrets_are_masked_and_one_in_the_code_stops_nothing(tmp_path):
    key = "sk-" + "a1B2c3D4e5" * 4
    table = value(pd.DataFrame({"key": [key], "uses": [42]}))
    cells = [
        ran(f"api_key = '{key}'"),
        *finding(f"{key} has {{42}} uses.", ran("t", "", table), findings=[{"text": f"`{key}`"}]),
    ]
    outcome, text = report(tmp_path, cells)
    assert (key in text, "was edited" in text, len(outcome.warnings)) == (False, False, 2)


def test_tags_and_headings_let_the_user_choose(tmp_path):
    cells = [
        new_markdown_cell("## Number of orders"),
        *finding("{42}.", ran("len(df)", "42")),
        *finding("{43}.", ran("len(df)", "43"), run="b"),
        *finding("This one is {44}.", ran("n", "44", picture("Unwanted", "blue")), run="c"),
        tagged(new_markdown_cell("My own view."), "report"),
        tagged(ran("df.head()", "", value(SALES)), "report"),
        ran("draw()", "", picture("Mine")),
        tagged(ran("draw()", "", picture("Scratch", "green")), "no-report"),
    ]
    tagged(cells[9], "no-report")
    outcome, text = report(tmp_path, cells)
    words = ("### 1. Number of orders", "### Finding 2", "My own view.", "| North |", "1. Mine")
    assert [word for word in words if word not in text] == []
    assert not re.search("This one|Unwanted|Scratch", text)
    assert outcome.warnings[0].startswith("The answer in cell 7 may be unclear")


def test_a_notebook_with_no_answers_gives_its_text_and_results(tmp_path):
    cells = [
        new_markdown_cell("## Imports"),
        ran("df.head()", "", value(SALES.assign(raw=1))),
        new_markdown_cell("## Revenue\n\nNorth leads."),
        ran("print(totals)", str(SALES)),
    ]
    text = report(tmp_path, cells)[1]
    assert "## Revenue\n\nNorth leads.\n\n*Table 1. Revenue by region*" in text
    assert not re.search("Imports|raw|Authorship", text)


def test_a_long_table_goes_to_the_appendix(tmp_path):
    days = pd.DataFrame({"sold": range(1000, 1040)}).rename_axis("day")
    text = report(tmp_path, finding("The best day sold {1039}.", ran("daily", "", value(days))))[1]
    assert text.index("Table 1, in the appendix") < text.index("## Caveats") < text.index("| 39 |")


def test_a_data_file_that_changed_is_a_caveat(tmp_path):
    (data := tmp_path / "n.txt").write_text("3")
    cells = finding("There are {3} left.", ran("print(open('n.txt').read())", "3"))
    assert "was modified" not in report(tmp_path, cells)[1]
    os.utime(data, (0, data.stat().st_mtime + 3600))
    assert "**Data:** n.txt was modified after the results were saved." in report(tmp_path, None)[1]


def test_the_appendix_names_only_what_is_known_to_be_used(tmp_path):
    for name in ("sales-01.csv", "sales-02.csv", "extra-a.csv"):
        (tmp_path / name).write_text("n")
    cells = [
        tagged(ran("month = '01'\npassword = 'hunter2x'\nfolder = '/home/me'"), "parameters"),
        tagged(ran("month = '02'"), "injected-parameters"),
        ran("open(f'sales-{month}.csv'), open(f'extra-{pick()}.csv'), open('/far/gone.csv')"),
        *finding("The total is {42}.", ran("total", "42")),
    ]
    text = report(tmp_path, cells)[1]
    assert r"reads gone.csv, sales-02.csv (1 byte), files named like extra-\*.csv." in text
    assert "**Parameters.** month: 02.\n" in text


def test_verifying_marks_the_answer_that_a_fresh_run_contradicts(tmp_path):
    (tmp_path / "n.txt").write_text("4")
    cells = finding("There are {3} left.", ran("print(open('n.txt').read())", "3"))
    outcome, text = report(tmp_path, cells, verify=True)
    assert (outcome.ok, "> Out of date" in text, "did not repeat" in text) == (False, True, True)


def test_what_can_be_no_report_is_refused(tmp_path):
    with pytest.raises(UsageError, match="A report has no code"):
        exported(tmp_path, [ran("1")], "out.py", report=True)
    with pytest.raises(AgentError, match="no answer that stands"):
        report(tmp_path, finding("It is {7}.", ran("n", "7"), superseded=True))
    assert [path.name for path in tmp_path.iterdir()] == ["in.ipynb"]


def test_the_command_takes_the_flag(tmp_path, capsys):
    cells = finding("The total is {42}.", ran("total", "42"))
    nbformat.write(nbformat.v4.new_notebook(cells=cells), source := tmp_path / "in.ipynb")
    assert main(["export", str(source), "-o", str(tmp_path / "out.docx"), "--report"]) == 0
    assert "The report has 1 finding." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "headline"),
    [
        ("Sales rose by 3.5%. Costs fell.", "Sales rose by 3.5%"),
        (
            "St. Louis leads in the U.S. East vs. Boston. So.",
            "St. Louis leads in the U.S. East vs. Boston",
        ),
        ("The best regions are:", "The best regions are"),
        ("南部地区的销售额最高。北部最低。", "南部地区的销售额最高"),
        ("Yes. It did.", ""),
        ("Very " * 40 + "long.", ""),
    ],
)
def test_a_headline_is_the_first_sentence_if_that_can_be_one(text, headline):
    assert text_of(take_headline([Paragraph(spans_of(text))])[0]) == headline
