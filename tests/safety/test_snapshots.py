"""Snapshots, on a namespace of their own."""

import os
import random
import sys
import weakref

import numpy as np
import pytest

from jupyter_agent.safety.undo.bindings import users_names
from jupyter_agent.safety.undo.journal import Journal, Obstacles
from jupyter_agent.safety.undo.step import StepWatch
from jupyter_agent.safety.undo.summary import variables_line, warnings

from support.fingerprint import fingerprint

pytestmark = pytest.mark.filterwarnings("ignore")

SETUP = """
import array, collections, dataclasses, functools, heapq, io, random, types
import numpy as np, pandas as pd, polars as pl
df = pd.DataFrame({
    "a": [1, 2, 3], "b": [3.0, None, 1.0], "s": ["x", "y", "x"],
    "n": pd.array([1, None, 3], dtype="Int64"), "c": pd.Categorical(["u", "v", "u"]),
    "tags": [["p"], [], ["q"]], "t": pd.date_range("2020-01-01", periods=3),
})
same_df, frames, series = df, {"first": df}, pd.Series([2.0, 1.0], name="old")
arr = np.array([3.0, np.nan, 1.0, 2.0]); view = arr[1:]
objects = np.array([[1], [2, 3]], dtype=object); masked = np.ma.array([1, 2], mask=[0, 1])
items = [3, 1, 2]; alias = items; nested = {"k": [1, {"deep": {1, 2}}]}; pair = ([1], 2)
ordered = collections.OrderedDict(a=1, b=2); counts = collections.Counter("ab")
groups = collections.defaultdict(list); queue = collections.deque([1, 2], maxlen=2)
raw = bytearray(b"ab"); numbers = array.array("i", [1]); text = io.StringIO("abc")
space = types.SimpleNamespace(x=1); rng = np.random.default_rng(0); dice = random.Random(0)
table = pl.DataFrame({"a": [1, 2]}); column = pl.Series("a", [1, 2])
@dataclasses.dataclass
class Box:
    size: int
    made = []
    def grow(self): self.size += 1; items.append(0)
class Slotted:
    __slots__ = ("x", "y")
box, slotted = Box(1), Slotted(); slotted.x = 1
def remember(x, seen=[]): seen.append(x)
def helper(): nested["new"] = 1
def indirect(): helper()
def counter():
    n = 0
    def count():
        nonlocal n; n += 1
    return count
count, push, add_one = counter(), items.append, functools.partial(list.append, items)
"""

IN_PLACE = """
df["new"] = 1
df.loc[0, "a"] = 9
df.iloc[1, 1] = 0.5
df.at[2, "s"] = "z"
df["a"] *= 2
del df["b"]
df.pop("s")
df.insert(0, "first", 0)
df.drop(index=0, inplace=True)
df.dropna(inplace=True)
df.fillna({"b": 0}, inplace=True)
df.sort_values("b", inplace=True)
df.rename(columns={"a": "A"}, inplace=True)
df.set_index("s", inplace=True)
df.loc[3] = df.loc[0]
df.columns = list("ABCDEFG")
df.index.name = "row"
df.columns.name = "field"
df.attrs["unit"] = "kg"
df.note = "mine"
df["a"] = df["a"].astype(float)
df.loc[0, "c"] = "v"
df.loc[0, "t"] = pd.NaT
df.update(pd.DataFrame({"a": [7]}))
df.eval("z = a + 1", inplace=True)
df.loc[0, "tags"].append("r")
df["n"].values[0] = 5
df["a"].array[0] = 5
df["a"].array[0] = 5; df["a"] = df["a"].copy()
same_df.loc[0, "n"] = 8
frames["first"]["a"] = 0
series.name = "new"
series[0] = 5
series.sort_values(inplace=True)
series += 1
arr[0] = 0
arr.sort()
view[:] = 7
arr.shape = (2, 2)
np.add(arr, 1, out=arr)
arr[0] = 0; arr.flags.writeable = False
objects[0].append(9)
masked[0] = np.ma.masked
items.sort()
alias += [4]
del items[0]
heapq.heapify(items)
random.Random(1).shuffle(items)
nested["k"][1]["deep"].add(3)
nested.clear()
pair[0].append(2)
ordered.move_to_end("a")
counts.update("aa")
groups["unseen"]
queue.append(3)
raw[0] = 0
numbers.append(2)
text.read(); text.write("d")
space.x = 2
del space.x
rng.normal()
dice.random()
table.insert_column(1, pl.Series("b", [0, 0]))
table[0, "a"] = 5
column[0] = 7
box.grow()
Box.made.append(1)
Box.extra = 1
slotted.y = 2; del slotted.x
remember(1)
indirect()
count()
push(5)
add_one(5)
globals()["it" + "ems"].pop()
exec("items.clear()")
""".strip().splitlines()


class Scope:
    def __init__(self, setup=SETUP, budget=10**9):
        self.names, self.budget = {"__name__": "__main__"}, budget
        exec(setup, self.names)

    @property
    def variables(self):
        return users_names(self.names, {})

    def state(self):
        return {name: (id(value), fingerprint(value)) for name, value in self.variables.items()}

    def step(self, code):
        watch = StepWatch(code, self.variables, self.budget)
        exec(code, self.names)
        return watch.change(self.variables)

    def run(self, *steps):
        journal = Journal()
        for code in steps:
            journal.add(self.step(code), self.variables)
        journal.close(self.variables)
        return journal

    def undo(self, journal, *later):
        for code in later:
            exec(code, self.names)
            journal.release(self.variables, set())
        return journal.undo(self.names, journal.obstacles(self.variables, later, set()))


@pytest.mark.parametrize("code", IN_PLACE)
def test_a_change_in_place_is_undone_and_redone(code):
    scope = Scope()
    before = scope.state()
    journal = scope.run(code)
    after = scope.state()
    assert after != before
    undone = scope.undo(journal)
    assert scope.state() == before
    assert (undone.lost, undone.obstacles) == ({}, Obstacles())
    assert undone.restored
    undone.redo()
    assert scope.state() == after


@pytest.mark.parametrize(
    "code",
    [
        "df.describe(); df.T; df.to_numpy(); df.s.str.upper(); df.groupby('s').a.sum()",
        "df.plot; series.values; df.sort_values('a'); df.index.is_unique; repr(df)",
        "arr.mean(); view + 1; masked.sum(); sorted(items); table.select('a'); repr(box)",
        "import copy; copy.deepcopy([box, slotted, nested]); text.getvalue()",
    ],
)
def test_reading_changes_nothing(code):
    change = Scope().step(code)
    assert (change.objects, change.lost) == ([], {})


def test_a_model_and_a_figure_are_restored():
    scope = Scope(
        "from sklearn.linear_model import Ridge\nfrom matplotlib.figure import Figure\n"
        "model = Ridge().fit([[0], [1]], [0, 1]); ax = Figure().subplots(); ax.plot([1, 2])"
    )
    slope = scope.names["model"].coef_[0]
    change = scope.step("model.fit([[0], [1]], [0, 9]); ax.set_title('New'); ax.plot([5, 1])")
    assert (change.lost, change.undo(scope.names)) == ({}, [])
    ax = scope.names["ax"]
    assert (scope.names["model"].coef_[0], ax.get_title(), len(ax.lines)) == (slope, "", 1)


def test_the_global_generators_and_the_folder_are_restored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = Scope()
    state = random.getstate(), repr(np.random.get_state())
    journal = scope.run("random.random(); np.random.seed(1); import os; os.chdir('..')")
    assert scope.undo(journal).restored == ["the random state", "the working folder"]
    assert (random.getstate(), repr(np.random.get_state())) == state
    assert os.getcwd() == str(tmp_path)


@pytest.mark.parametrize(
    ("setup", "code", "reason"),
    [
        ("x = iter([1, 2])", "next(x)", "iterator"),
        ("x = (n for n in range(5))", "next(x)", "iterator"),
        ("x = (n for n in range(5)); next(x)", "next(x)", "iterator"),
        ("x = {'rows': iter([1])}", "list(x['rows'])", "iterator"),
        ("x = map(str, [1])", "list(x)", "iterator"),
        ("import numpy; x = numpy.zeros(1000)", "x[0] = 1", "too large"),
        ("import numpy; x = numpy.zeros(1000)", "part = x[:2]; part += 1", "too large"),
        ("x = [0] * 1000\ndef f(): x.pop()", "f()", "too large"),
        ("import logging; x = logging.Logger('x')", "x.disabled = True", "inner state"),
        ("import sqlite3; x = sqlite3.connect(':memory:')", "x.close()", "being open"),
    ],
)
def test_what_cannot_be_restored_is_named(setup, code, reason):
    assert reason in Scope(setup, budget=7000).step(code).lost["x"]


@pytest.mark.parametrize(
    "code",
    [
        "lazy.sort('a').collect(); groups.a.sum().add(1)",
        "duck.sql('select 1 a').df().set_index('a')",
        "cursor.execute('select 1').fetchall(); total(records); frame.eval('a + 1')",
        "print('numeric vars', len(records)); frame['b'] = 2",
    ],
)
def test_ordinary_reading_is_not_taken_for_a_loss(code):
    scope = Scope(
        "import duckdb, sqlite3, pandas as pd, polars as pl\n"
        "lazy, duck = pl.LazyFrame({'a': [1]}), duckdb.connect()\n"
        "cursor = sqlite3.connect(':memory:').cursor()\n"
        "frame = pd.DataFrame({'a': range(99), 'tags': [[n] for n in range(99)]})\n"
        "groups, records = frame.groupby('a'), [{'x': n} for n in range(6000)]\n"
        "def total(rows): return sum(row['x'] for row in rows)",
        budget=100_000,
    )
    assert scope.step(code).lost == {}


@pytest.mark.parametrize(
    "code",
    [
        "for r in records: r['x'] = 0",
        "[r.clear() for r in records]",
        "wipe()",
        "records[0]['x'] = 1",
    ],
)
def test_a_write_to_many_small_objects_is_undone(code):
    scope = Scope("records = [{'x': n} for n in range(6000)]\ndef wipe(): records[0].clear()")
    scope.undo(scope.run(code))
    assert scope.names["records"] == [{"x": n} for n in range(6000)]


@pytest.fixture
def helpers(tmp_path, monkeypatch):
    source = """
calls = []
def each(rows, how):
    calls.append(how)
    for row in rows:
        exec(how, {"row": row})
"""
    (tmp_path / "row_helpers.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("row_helpers", None)


@pytest.mark.parametrize("seed", range(20))
def test_restored_means_equal(helpers, seed):
    dice = random.Random(seed)
    size, budget = dice.choice([3, 250, 7000]), dice.choice([20_000, 600_000, 10**9])
    scope = Scope(
        "import pandas as pd, row_helpers\nfrom row_helpers import each\n"
        f"def rows(): return [{{'n': n, 'tags': [n], 'inner': {{}}}} for n in range({size})]\n"
        "a, b = rows(), dict(enumerate(rows()))\nc = pd.DataFrame({'row': rows()})\nd = a[-1]",
        budget,
    )
    holders = ["a", "b.values()", "c.row", "a[::-1][:2]", "[d]"]
    changes = ["row['n'] = 0.0", "row['tags'].append(1)", "row['inner']['k'] = 1", "row['z'] = 1"]
    steps = [f"each({dice.choice(holders)}, {dice.choice(changes)!r})" for _ in range(3)]

    def state():
        names = scope.names
        return {
            name: repr(names[name].row.tolist() if name == "c" else names[name]) for name in "abcd"
        }

    before = state()
    undone = scope.undo(scope.run(*steps))
    differing = {name for name, text in state().items() if text != before[name]}
    assert not differing & {*undone.restored}
    assert not differing or (budget < 10**9 and undone.lost)
    assert scope.names["row_helpers"].calls == [] or undone.lost


def test_reading_what_is_past_the_budget_loses_nothing():
    scope = Scope("import numpy; x = numpy.zeros(1000); y = [1]", budget=7000)
    change = scope.step("y.append(x.sum())")
    assert (change.lost, [saved.name for saved in change.objects]) == ({}, ["y"])


@pytest.mark.parametrize(
    ("step", "later", "name"),
    [
        ("df['new'] = 1", "same_df.loc[0, 'a'] = 50", "df"),
        ("items.append(4)", "alias.append(5)", "items"),
        ("made = {'rows': [1]}", "made['rows'].append(2)", "made"),
        ("made = df.copy()", "made['mine'] = 1", "made"),
        ("arr[0] = 0", "view[0] = 1", "arr"),
        ("items = [0]", "items = [7]", "items"),
        ("del items", "items = 5", "items"),
        ("made = np.zeros(7_000_000)", "made[5] = 1", "made"),
        ("random.seed(1)", "random.random()", "the random state"),
    ],
)
def test_what_the_user_changed_afterwards_is_left_and_named(step, later, name):
    random.seed(0)  # An earlier test may have left the very state that the step sets.
    scope = Scope()
    journal = scope.run(step, "other = 1")
    exec(later, scope.names)
    mine = scope.state(), random.getstate()
    undone = journal.undo(scope.names, journal.obstacles(scope.variables, [later], set()))
    assert name in undone.obstacles.changed
    del mine[0]["other"]
    assert (scope.state(), random.getstate()) == mine
    assert undone.removed == ["other"]
    assert not {*undone.restored} & {"same_df", "alias", "view"}


@pytest.mark.parametrize(
    ("steps", "later", "alias"),
    [
        (["df['a'] *= 100"], "df = df.head(2)", "same_df"),
        (["df['a'] *= 100"], "del df, same_df", "frames['first']"),
        (["all = [df]", "for each in all: each['a'] *= 100"], "del all, each", "df"),
    ],
)
def test_an_object_is_restored_under_whatever_name_is_left(steps, later, alias):
    scope = Scope()
    undone = scope.undo(scope.run(*steps), later)
    assert eval(alias, scope.names)["a"].tolist() == [1, 2, 3]
    assert alias.partition("[")[0] in undone.restored


@pytest.mark.parametrize("later", ["n = len(alias)", "n = view.sum()", "n = box.grow"])
def test_later_code_that_rests_on_the_run_is_named(later):
    scope = Scope()
    assert scope.undo(scope.run("items.append(4); arr[1] = 0"), later).obstacles.used


def test_steps_are_undone_together():
    scope = Scope()
    before = scope.state()
    journal = scope.run(
        "part = arr[:2]; twin = items; fresh = [1]; df = df.dropna()",
        "part[0] = 9; twin.append(1); fresh.append(2); df['x'] = 1",
        "arr[:] = 0; items.clear(); del series",
    )
    fresh = scope.names["fresh"]
    assert scope.undo(journal).removed == ["part", "twin", "fresh"]
    assert (scope.state(), fresh) == (before, [1, 2])


def test_a_variable_that_the_user_deletes_is_freed():
    scope = Scope("import numpy as np; old = np.zeros(3); kept = np.zeros(3)")
    values = [weakref.ref(scope.names[name]) for name in ("old", "kept")]
    journal = scope.run("old = old + 1; kept[0] = 1; new = np.ones(2)")
    values += [weakref.ref(scope.names[name]) for name in ("old", "new")]
    exec("del old, kept, new", scope.names)
    journal.release(scope.variables, set())
    assert [value() for value in values] == [None] * 4


def test_the_summary_names_variables_and_harm():
    scope = Scope()
    journal = scope.run(
        "import json; top = 1; items = 0; del pair; series.drop(0, inplace=True)",
        "df['b'] = 0; df['extra'] = 1; table = table.head(1)",
    )
    assert variables_line(journal) == (
        "Created: top · Changed: df, items, same_df, series, table · Deleted: pair"
    )
    assert sorted(warnings(journal, scope.variables, lambda name, value: True)) == [
        "This run dropped 1 of the 2 rows of series.",
        "This run dropped 1 of the 2 rows of table.",
        "This run overwrote or deleted your items, pair.",
        "This run overwrote or dropped columns of your df: b.",
    ]


def test_a_repeated_or_missing_label_is_not_taken_for_an_overwritten_column():
    scope = Scope()
    scope.run("wide = pd.DataFrame([[1, 2, 3, 4]], columns=[1.0, 1.0, np.nan, 2.0])")
    journal = scope.run("wide[2.0] = 0")
    assert list(warnings(journal, scope.variables, lambda name, value: True)) == [
        "This run overwrote or dropped columns of your wide: 2.0."
    ]
