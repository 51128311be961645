"""Which cells a result needs, and how a variable is explained."""

import pytest

from jupyter_agent.base.errors import UsageError
from jupyter_agent.base.metadata import KEY, new_marker
from jupyter_agent.code.dataflow.graph import Graph
from jupyter_agent.code.dataflow.prune import prune
from jupyter_agent.code.dataflow.variables import explain
from jupyter_agent.code.names import read_and_bound

from support.notebooks import code_cells, final_output, random_notebook

START = (
    "import numpy as np, pandas as pd, matplotlib.pyplot as plt, sqlite3, duckdb\n"
    "df = pd.read_csv('in.csv')\na = np.zeros(3)\nxs = [1]"
)
# Cells are separated by |. The last needs all the others but those that start with -.
CASES = [
    "-df.head() | -df.describe() | -print(df, len(df)) | -df.plot() | df.x.sum()",
    "df.dropna(inplace=True) | -df.dropna() | del df['y'] | df",
    "b = a[1:] | b += 1 | -c = a.copy() | -c[0] = 1 | np.add(a, 1, out=a) | a",
    "box = {'k': xs} | for v in box.values(): v.append(1) | -box['j'] = 1 | xs",
    "def f(): return k | -k = 1 | k = 2 | f()",
    "def f():\n global k\n k = 1 | f() | k",
    "k = 1 | if xs: k = 2 | k",
    "-k = 1 | if xs: k = 2\nelse: k = 3 | k",
    "import mine | mine.clean(df) | df",
    "-np.random.rand() | np.random.seed(0) | df.sample() | np.random.rand()",
    "r = np.random.default_rng(0) | x = r.random(3) | -print(x) | r.random()",
    "plt.style.use('ggplot') | plt.rcParams['font.size'] = 3 | plt.plot(a) | plt.title('t')",
    "-plt.style.use('ggplot') | pd.set_option('display.precision', 1) | df",
    "c = sqlite3.connect(':memory:') | df.to_sql('t', c) | -c.execute('select 1') "
    "| pd.read_sql('select * from t', c)",
    "it = iter(xs) | next(it) | list(it)",
    "df.to_csv('o.csv') | -df.to_csv('p.csv') | pd.read_csv('./o.csv')",
    "%time k = 1 | %%capture out\nprint(k) | -!ls | out.stdout",
    "%%writefile m.py\nk = 1 | import m",
    "p = 'x' | !cat $p",
    "xs[0] + 1 | _",
    "k = 1 | df.query('x > @k')",
    "t = df.copy() | duckdb.sql('select * from t')",
    "k = 1 | print k",
    "class C: pass | c = C() | def f(self): return k | C.f = f | k = 1 | c.f()",
    "df.x.apply(xs.append) | -xs = xs | xs",
    "import copy | d = copy.deepcopy({'k': xs}) | -xs.append(1) | d['k'].append(2) | d",
    "class C: pass | c = C() | c.v = [] | setattr(c, 'v', xs) | c.v.append(1) | xs",
    "import nltk | nltk.download('punkt') | nltk.word_tokenize('a')",
    "import gdown | gdown.download('https://example.org/1') | pd.read_csv('new.csv')",
    "import swifter | df.swifter.apply(len)",
]


@pytest.mark.parametrize("case", CASES)
def test_the_last_cell_needs_just_what_it_rests_on(case):
    sources = [source.strip() for source in case.split(" | ")]
    cells = code_cells([START, *(source.removeprefix("-") for source in sources)])
    wanted = {f"c{n}" for n, source in enumerate(sources, 1) if not source.startswith("-")}
    assert Graph(cells).needs([cells[-1]["id"]]) - {"c0"} == wanted


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_random_notebooks_give_the_same_when_pruned():
    for seed in range(60):
        cells = random_notebook(seed)
        whole, pruned = final_output(cells), prune(cells)
        assert whole
        assert final_output(pruned) == whole, seed
        assert len(pruned) < len(cells)


def test_functions_that_all_call_one_another_are_given_up_on():
    methods = "".join(
        f"    def m{n}(self):\n        self.f = f\n        g(self)\n" for n in range(12)
    )
    sources = ["from mine import g\ndef f(): pass", f"class C:\n{methods}", "k = g(C())", "k"]
    assert len(prune(code_cells(sources))) == 4


def test_an_answer_keeps_its_prompt_and_the_cells_of_its_numbers():
    cells = code_cells(["n = 2", "k = n", "%%agent\nDouble?", "k", "k * 2", "4"])
    cells[-1]["cell_type"] = "markdown"
    for cell, role in zip(cells[2:], ["prompt", "step", "step", "answer"], strict=True):
        cell["metadata"][KEY] = new_marker("r", role, cell["id"], cell["source"])
    assert prune(cells) == cells
    cells[-1]["metadata"][KEY]["traced"] = [{"text": "4", "cell": "c4"}]
    assert prune(cells) == cells[:3] + cells[4:]
    with pytest.raises(UsageError, match="No cell has the id"):
        prune(cells, keep=["nope"])


def agent_run(run, *sources, **answer):
    """A prompt, its steps and its answer."""
    cells = code_cells([f"%%agent\n{run}", *sources, f"Answer to {run}"])
    cells[-1]["cell_type"] = "markdown"
    roles = ["prompt", *["step"] * len(sources), "answer"]
    for n, (cell, role) in enumerate(zip(cells, roles, strict=True)):
        cell["id"] = f"{run}{n}"
        cell["metadata"][KEY] = new_marker(run, role, cell["id"], cell["source"])
    cells[-1]["metadata"][KEY].update(answer)
    return cells


def kept_ids(cells, keep=()):
    return " ".join(cell["id"] for cell in prune(cells, keep))


def test_runs_are_pruned_by_what_their_answers_rest_on():
    own = code_cells([START, "df.dropna(inplace=True)", "df.head()"])
    traced = [{"text": "3", "cell": "a4"}]
    first = agent_run(
        "a", "df.info()", "big = df[df.x > 1]", "big.to_csv('big.csv')", "len(big)", traced=traced
    )
    undone = agent_run("u")[:1]
    undone[0]["metadata"][KEY]["undone"] = True
    unanswered = agent_run("s", "df.describe()")[:-1]
    untraced = agent_run("b", "unused = 1", "big.x.max()", "big.x.min()", untraced=["7"])
    cells = own + first + undone + unanswered + untraced
    assert kept_ids(cells) == "c0 c1 a0 a2 a3 a4 a5 b0 b2 b3 b4"
    assert kept_ids(cells, keep=["b2"]) == "c0 c1 a0 a2 b0 b2"


def test_a_closing_message_is_not_taken_for_the_result():
    cells = code_cells(["k = 1", "k + 1", "k + 2", "print('Done')"])
    assert kept_ids(cells) == "c0 c2 c3"


def test_text_stays_with_what_it_is_about():
    # Text starts with >, and what should be dropped with -.
    sources = [
        *("># Title", START, ">## Look", "->First rows:", "-df.head()", ">A chart", "df.plot()"),
        *(">It rises.", "-df.tail()", "-><h2>Dead end</h2>", "-k = 1", ">## Result"),
        *("->```\n# A comment\n```", "-k", "df.hist()", "->Its size:", "-len(df)"),
        *(">The sum:", "df.x.sum()", ">## Conclusion"),
    ]
    cells = code_cells(source.removeprefix("-") for source in sources)
    for cell in cells:
        if cell["source"].startswith(">"):
            cell.update(cell_type="markdown", source=cell["source"][1:])
    wanted = [f"c{n}" for n, source in enumerate(sources) if not source.startswith("-")]
    assert kept_ids(cells).split() == wanted


@pytest.mark.parametrize(
    "source",
    ["", "\0", "x = (", "%%", "!", "x" + ".y" * 3000, "[" * 150 + "]" * 150, "'\ud800'", "%run"],
    ids=range(9),
)
def test_names_are_read_from_any_text(source):
    read, bound = read_and_bound(source)
    assert read | bound <= {"x", "get_ipython"}


def test_what_may_not_repeat_is_found_in_its_own_cell():
    graph = Graph(code_cells([START, "k = np.random.rand(), pd.Timestamp.now()", "k + gone"]))
    reading, drawing, using = map(graph.traits, graph.ids)
    assert reading.files_read == {"in.csv"}
    assert (drawing.unseeded, drawing.clock, using.unseeded) == (True, True, False)
    assert graph.facts[2].unmade == {"gone"}


def test_a_variable_is_explained_with_or_without_source():
    cells = code_cells(["k = 'Ann'", "names = [k]", "other = 1\nnames.append('Bo')", "len(names)"])
    assert explain(cells, "names").split("\n") == [
        "names comes from:",
        "  cell 2 makes it: names = [k]",
        "  cell 3 changes it: names.append('Bo')",
        "That rests on:",
        "  cell 1: k = 'Ann'",
        "These depend on names:",
        "  cell 4: len(names)",
    ]
    private = explain(cells, "names", with_source=False)
    assert "cell 3, line 2 changes it" in private
    assert "Ann" not in private
    assert "Bo" not in private
    assert explain(cells, "name") == "No cell makes name. Did you mean names?"
