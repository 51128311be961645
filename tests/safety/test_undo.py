"""`%agent undo` and rollback, in a real kernel."""

import random

import pytest

from support import ROOT
from support.kernel import Kernel, users_environment
from support.replies import code, error

pytestmark = pytest.mark.kernel

FARES = "import pandas as pd\ndf = pd.DataFrame({'fare': [1.0, None, 3.0]})\nsame = df"


def test_undo_takes_back_variables_cells_and_conversation(kernel, model):
    kernel.run(FARES)
    model.script(code("n = 1"), "First.", code("df['fare'] *= 2\nn = 2\nm = 3"), "Doubled.", "Hi.")
    kernel.ask("One.")
    assert "Created: m · Changed: df, n, same" in kernel.ask("Double it.").text
    ran = kernel.run("%agent undo")
    assert "Removed 2 cells.\nRemoved: m.\nRestored: df, n, same.\n" in ran.text
    assert kernel.value("(same.fare.sum().item(), n, 'm' in dir())") == "(4.0, 1, False)"
    assert kernel.sources("step") + kernel.sources("answer") == ["n = 1", "First."]
    kernel.ask("Hello.")
    assert "One." in model.sent()
    assert "Double" not in model.sent()


def test_undo_repeats_and_run_all_repeats_nothing(kernel, model):
    model.script(code("a = 1"), "A.", code("a = 2"), "B.", code("a = 3"), "C.")
    for prompt in "ABC":
        kernel.ask(prompt)
    kernel.run("%agent undo")
    kernel.run("%agent undo")
    assert kernel.value("a") == "1"
    cells = len(kernel.cells)
    texts = [kernel.run(c).text for c in list(kernel.cells) if c.cell_type == "code"]
    assert (kernel.value("a"), len(kernel.cells), len(model.requests)) == ("1", cells, 6)
    assert [text.split()[0] for text in texts if text] == (
        ["Answered", "Undone", "Undone", "Already", "Already"]
    )


def test_an_undone_prompt_can_be_asked_again(kernel, model):
    model.script(code("a = 1"), "A.", code("a = 2"), "B.")
    kernel.ask("Go.")
    kernel.run("%agent undo")
    kernel.cells[0].source = "%%agent --again\nGo."
    assert kernel.run(kernel.cells[0]).ok
    assert [cell.source for cell in kernel.cells] == ["%%agent\nGo.", "a = 2", "B.", "%agent undo"]
    assert "undone" not in kernel.cells[0].metadata.jupyter_agent


def test_with_no_run_there_is_nothing_to_undo(kernel):
    ran = kernel.run("%agent undo")
    assert not ran.ok
    assert "nothing to undo" in ran.text


def test_undo_names_all_that_it_leaves(kernel, model):
    kernel.run("rows = iter([1, 2])")
    model.script(code("a, b = [next(rows)], [2]\nopen('out.txt', 'w').close()", "c = 3"), "Done.")
    kernel.ask("Go.")
    kernel.run("a.append(5)\ntotal = sum(b)")
    kernel.with_role("step")[1].source = "c = 3  # Mine now."
    text = kernel.run("%agent undo").text
    assert "Not restored: rows (an iterator" in text
    assert "changes made since: a." in text
    assert "has used b." in text
    assert "write the file out.txt" in text
    assert "cells that you edited were kept" in text
    assert kernel.value("a") == "[1, 5]"


def test_a_failed_step_is_rolled_back_in_place(kernel, model):
    kernel.run(FARES)
    model.script(code("df.dropna(inplace=True)\nx = 1\n1 / 0"), "It failed.")
    kernel.ask("Go.")
    assert (kernel.value("len(same)"), kernel.sources("step")) == ("3", [])
    assert model.results()[0].count("rolled back. These names are gone: x.") == 1


@pytest.mark.parametrize("change", ["next(rows)", "open('made.txt', 'w').close()"])
def test_a_failed_step_that_cannot_be_rolled_back_keeps_its_cell(kernel, model, change):
    kernel.run("rows = iter([1, 2])")
    model.script(code(f"x = 1\n{change}\n1 / 0"), "It failed.")
    kernel.ask("Go.")
    assert kernel.with_role("step")[0].metadata.tags == ["raises-exception"]
    assert kernel.value("x") == "1"
    assert "was kept" in model.results()[0]


def test_asking_anew_starts_from_the_old_values_and_a_failure_puts_the_run_back(kernel, model):
    kernel.run(FARES)
    doubling = code("df['fare'] *= 2")
    model.script(doubling, "Doubled.", error(400, "No."), doubling, "Doubled.")
    kernel.ask("Double the fares.")
    kernel.cells[1].source += " Please."
    for succeeds in (False, True):
        assert kernel.run(kernel.cells[1]).ok is succeeds
        assert kernel.value("same.fare[0].item()") == "2.0"
    kernel.run("%agent undo")
    assert kernel.value("same.fare[0].item()") == "1.0"


SETTINGS = [
    ("pd.set_option('display.max_rows', 7)", "pd.get_option('display.max_rows')"),
    ("pd.options.display.precision = 1", "pd.get_option('display.precision')"),
    ("plt.rcParams['font.size'] = 31", "plt.rcParams['font.size']"),
    ("plt.style.use('ggplot')", "plt.rcParams['axes.facecolor']"),
    ("os.environ['REGION'] = 'north'", "os.environ.get('REGION')"),
    ("del os.environ['LEFT']", "os.environ.get('LEFT')"),
    ("np.set_printoptions(precision=1)", "np.get_printoptions()['precision']"),
    ("warnings.filterwarnings('error', 'never said')", "len(warnings.filters)"),
    ("sys.path.append('nowhere')", "len(sys.path)"),
]


@pytest.mark.parametrize(("change", "state"), SETTINGS)
def test_a_setting_of_the_process_is_rolled_back_and_undone(kernel, model, change, state):
    kernel.run("import os, sys, warnings, numpy as np, pandas as pd, matplotlib.pyplot as plt")
    before = kernel.run("os.environ['LEFT'] = '1'") and kernel.value(state)
    model.script(code(f"{change}\n1 / 0"), "It failed.", code(change), "Done.")
    kernel.ask("Try.")
    assert kernel.value(state) == before
    kernel.ask("Go.")
    assert kernel.value(state) != before
    kernel.run("pd.set_option('display.width', 61)")
    assert "Restored: " in kernel.run("%agent undo").text
    assert (kernel.value(state), kernel.value("pd.get_option('display.width')")) == (before, "61")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("con.execute('SET threads = 1')", "con"),
        ("con.register('fares', df)", "con"),
        ("con.close()", "con"),
        ("duckdb.sql('SET threads = 1')", "DuckDB's default connection"),
        ("import gc\ngc.set_threshold(700)", "gc.set_threshold"),
        ("pd.DataFrame.shout = len", "pd.DataFrame.shout"),
        ("labels.name = 'day'", "labels"),
    ],
)
def test_what_a_library_keeps_to_itself_is_named(kernel, model, change, named):
    kernel.run(f"{FARES}\nimport duckdb\ncon, labels = duckdb.connect(), pd.Index([1])")
    model.script(code(change), "Done.")
    kernel.ask("Go.")
    assert f"Not restored: {named} (" in kernel.run("%agent undo").text


def test_an_undone_load_can_be_run_again(kernel, tmp_path):
    (tmp_path / "n.csv").write_text("n\n1\n")
    kernel.run("%agent load n.csv --into df")
    kernel.run("%agent undo")
    assert kernel.run(kernel.cells[0]).ok
    assert (kernel.value("len(df)"), len(kernel.sources("step"))) == ("1", 1)


def test_undo_frees_a_value_that_a_step_showed(kernel, model):
    model.script(code("import numpy\nbig = numpy.zeros(3)\nbig"), "Done.")
    kernel.ask("Go.")
    kernel.execute("import gc, weakref; ref = weakref.ref(big)", counted=False)
    kernel.run("%agent undo")
    assert kernel.value("(gc.collect(), ref())[1]") == "None"


def test_the_view_warns_of_harm_to_the_users_variables_only(kernel, model):
    kernel.run(FARES + "\nrate = 2")
    model.script(code("ours = 1"), "A.", code("ours = 2\nrate = 3\ndf = df.dropna()"), "B.")
    kernel.ask("One.")
    text = kernel.ask("Two.").text
    assert "dropped 1 of the 3 rows of df." in text
    assert "overwrote or deleted your rate." in text


def test_old_values_are_let_go_past_the_budget(kernel, model):
    kernel.run("%config JupyterAgent.undo_memory = 1\nimport numpy as np, weakref")
    kernel.run("big = np.zeros(100_000)\nfirst = weakref.ref(big)")
    model.script(code("big = big + 1"), "A.", code("big = big + 1"), "B.")
    kernel.ask("One.")
    assert kernel.value("first() is None") == "False"
    kernel.ask("Two.")
    assert kernel.value("first() is None") == "True"
    assert "Restored: big." in kernel.run("%agent undo").text
    assert "Not restored: big (its old value was let go" in kernel.run("%agent undo").text


def test_without_the_extension_undo_comments_itself_out(kernel, model):
    model.script(code("a = 1"), "A.")
    kernel.execute("%%agent\nGo.", {"cellId": "prompt"})
    ran = kernel.execute("%agent undo", {"cellId": "undo"})
    assert "delete the run's code yourself" in ran.text
    assert ran.reply["payload"][0]["text"] == "# %agent undo"
    assert kernel.value("'a' in dir()") == "False"


START = """import random
import numpy as np, pandas as pd
random.seed(0); np.random.seed(0)
df = pd.DataFrame({'x': [3.0, 1.0, 2.0]}); twin = df
arr = np.arange(4.0); part = arr[1:]
items = [1]; box = {'items': items}
rng = np.random.default_rng(0); rows = iter(range(1000))
def push(value): items.append(value)
a = b = 0"""
DEEDS = [
    *("a = {n}", "b = [a, {n}]", "a, b = b, a", "fresh{n} = len(items)", "push({n})"),
    *("df['c{n}'] = {n}", "twin.loc[0, 'x'] = {n}", "df = df.assign(x=df.x + {n})", "twin = df"),
    *("part[0] = {n}", "arr *= 2", "arr = arr + 1", "a = part.sum()", "box['items'].reverse()"),
    *("items = items + [{n}]", "box['k{n}'] = df.x.sum()", "b = rng.random()", "a = next(rows)"),
    *("a = random.random()", "b = np.random.rand()", "globals().pop('b', None); b = {n}"),
]
STATE = (
    "[(n, __import__('support.fingerprint').fingerprint.fingerprint(v)) "
    "for n, v in sorted(globals().items()) if n.startswith('fresh') or n in "
    "'a b df twin arr part items box rng'.split()], twin is df, box['items'] is items, "
    "random.random(), np.random.rand(), next(rows)"
)
REPORTS = ("Not restored", "Not taken back", "Code that ran since", "were kept")


@pytest.fixture(scope="module")
def other_kernel(tmp_path_factory):
    """It never loads the agent, and is emptied before each use."""
    kernel = Kernel(tmp_path_factory.mktemp("other"), users_environment())
    yield kernel
    kernel.close()


@pytest.mark.parametrize("seed", range(12))
def test_the_cells_rebuild_the_kernel_unless_something_was_reported(
    kernel, other_kernel, model, seed
):
    dice = random.Random(seed)
    find_support = f"import sys; sys.path.append({str(ROOT / 'tests')!r})"

    def change():
        return "\n".join(d.format(n=dice.randrange(99)) for d in dice.sample(DEEDS, 2))

    def check():
        """Drawing from the generators is part of the state, so it becomes a cell."""
        other_kernel.execute("%reset -f", counted=False)
        for cell in kernel.cells:
            tags = cell.metadata.get("tags", ())
            if cell.cell_type == "code" and "skip-execution" not in tags and cell.source[0] != "%":
                assert other_kernel.execute(cell.source).ok or "raises-exception" in tags
        assert kernel.run(f"print({STATE})").text == other_kernel.execute(f"print({STATE})").text

    def begin():
        kernel.execute("%reset -f", counted=False)
        kernel.cells.clear()
        kernel.run(f"{find_support}\n{START}")

    begin()
    runs = 0
    for _ in range(12):
        action = dice.choice(["run", "run", "stop", "edit", "undo", "undo"])
        message = ""
        if action == "edit":
            kernel.run(change())
        elif action == "undo" and runs:
            runs -= 1
            message = kernel.run("%agent undo").text
        elif action == "stop":
            model.script(code(f"{change()}\n__import__('signal').raise_signal(2)\na = 'never'"))
            assert not kernel.ask("Go.").ok
            message = "were kept" * any(s.startswith("# This step") for s in kernel.sources("step"))
        else:
            steps = [change() + dice.choice(["", "", "\n1 / 0"]) for _ in range(dice.randint(1, 3))]
            model.script(code(*steps), "Done.")
            ran = kernel.ask("Go.")
            assert ran.ok
            message, runs = "Not restored" * ("Not restored" in ran.text), runs + 1
        if any(report in message for report in REPORTS):
            begin()
            runs = 0
        elif message and dice.random() < 0.5:
            check()
    check()


def test_what_a_step_imports_is_not_listed_as_created(kernel, model):
    model.script(code("from math import sqrt\nfrom pathlib import Path\ndef own(): ..."), "Done.")
    assert "Created: own\n" in kernel.ask("Define it.").text + "\n"
