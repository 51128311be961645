"""The checks on an analysis, with no kernel: what they find, and that they change nothing."""

import builtins
import gc
import pickle
import traceback
import warnings
import weakref

import pandas as pd
import pytest

from jupyter_agent.safety.checks import tables

from support import ROOT
from support.checks import KINDS, Cells, planted

CASES = planted("tuning")
SETUP = CASES[0]["setup"] + (
    "P = pl.from_pandas\n"
    "two = orders.assign(placed=orders.placed + pd.to_timedelta(orders.index % 2 * 366, 'D'))\n"
    "two = two[two.placed < '2025-08-01']"
)
STEPS = (ROOT / "tests/fixtures/checked_steps.txt").read_text("utf-8").splitlines()[2:]
BIG = f"""
import sqlite3, duckdb, numpy as np, pandas as pd, polars as pl
n = 5 * {tables.SAMPLE_ROWS}
big = pd.DataFrame({{"sale_id": range(n), "shop": np.arange(n) % 50, "kg": np.arange(n) % 977 / 7}})
big["town"] = np.where(big.shop == 7, None, "Ayr")
shops = pd.DataFrame({{"shop": [*range(50), 3], "size": 1}})
"""


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """A busy machine must not turn a finding into "took too long"."""
    monkeypatch.setattr("jupyter_agent.safety.checks.report.QUERY_SECONDS", 60)


@pytest.fixture
def cells():
    return Cells(SETUP)


def texts(findings):
    return "\n".join(finding.text for finding in findings)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_mistake_is_found_and_its_sound_version_is_not(case):
    found = Cells(case["setup"]).findings(*case["wrong"])
    assert KINDS[case["row"]] & {finding.kind for finding in found}
    assert Cells(case["setup"]).findings(*case["right"]) == []


@pytest.mark.parametrize("line", STEPS)
def test_the_ways_to_write_a_step(cells, line):
    assert bool(cells.findings(line[2:].replace("\\n", "\n"))) == (line[0] == "+")


@pytest.mark.parametrize(
    "code",
    [
        'orders.merge(prices, on="sku").amount.sum()',
        'left, right = P(orders), P(prices)\nleft.join(right, on="sku")["amount"].sum()',
        'duckdb.sql("SELECT sum(amount) FROM orders JOIN prices USING (sku)").df()',
        "sqlite(o=orders, p=prices).execute('SELECT sum(amount) FROM o, p WHERE o.sku = p.sku')",
    ],
)
def test_each_library_gives_the_same_figures(cells, code):
    extra = int((cells.names["orders"].sku < 12).sum())
    (finding,) = cells.findings(code)
    assert f"turned 1,000 rows into {1000 + extra:,}: 12 values of" in finding.text
    assert finding.text.endswith(f"The sum of `amount` takes in {extra} repeated rows.")


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("big.groupby('town').kg.sum()", "2,000 rows have no `town`"),
        ("big.merge(shops).kg.sum()", "takes in 2,000 repeated rows"),
        ("pd.concat([big, big.iloc[::10]]).kg.sum()", "10,000 of 110,000 rows"),
        ("pl.from_pandas(big).filter(pl.col('town') != 'Ayr')", "2,000 rows have no `town`"),
    ],
)
def test_a_large_table_is_screened_by_a_sample_and_then_counted_in_full(code, expected):
    assert expected in texts(Cells(BIG).findings(code))


def test_a_rare_value_of_a_large_table_is_not_called_absent():
    cells = Cells(f"{BIG}big['name'] = big.sale_id.astype(str) + 'x'")
    assert cells.findings(*(f"big[big.name == '{number}x']" for number in range(5))) == []


@pytest.mark.parametrize(
    "code",
    [
        "duckdb.sql(\"FROM big WHERE town <> 'Ayr' AND shop < 99\").df()",
        "pl.from_pandas(big).lazy().filter(pl.col('town') != 'Oban').collect()",
    ],
)
def test_of_lazy_data_only_the_first_rows_are_checked_and_that_is_said(code):
    report = Cells(BIG).run(code)
    (finding,) = report.findings()
    assert finding.text.startswith("In the first 20,000 rows: 400 rows have no `town`")
    assert "only the first 20,000 rows were checked" in "".join(report.unchecked)


def test_a_slow_query_is_given_up_and_the_users_own_still_runs(cells, monkeypatch):
    monkeypatch.setattr("jupyter_agent.safety.checks.report.QUERY_SECONDS", 0)
    report = cells.run("n = sqlite(t=gappy).execute('SELECT 1 FROM t WHERE sku <> 1').fetchone()")
    assert (cells.names["n"], report.findings()) == ((1,), [])
    assert report.unchecked == {"A query was not checked: the checks' own queries took too long."}


def test_giving_up_on_sqlite_spares_an_open_cursor(monkeypatch):
    monkeypatch.setattr("jupyter_agent.safety.checks.report.QUERY_SECONDS", 0.05)
    cells = Cells(f"{BIG}db = sqlite3.connect(':memory:')\nbig.to_sql('t', db)")
    report = cells.run(
        "cursor = db.execute('SELECT sale_id FROM t')\ncursor.fetchone()\n"
        "db.execute('SELECT 1 FROM t a JOIN t b ON b.kg > a.kg + 999 WHERE a.sale_id=5').fetchall()"
    )
    assert "took too long" in "".join(report.unchecked)
    assert cells.names["cursor"].fetchone() == (1,)


def test_what_can_be_read_or_called_only_once_is_left_to_the_user(cells):
    cells.findings(
        "import pyarrow as pa\ncalls, db = [], sqlite(t=orders)",
        "db.create_function('f', 1, calls.append)",
        "db.execute('SELECT sum(f(amount)) FROM t').fetchall()",
        "stream = pa.table(orders).to_reader()",
        "rows = duckdb.sql('FROM stream WHERE sku <> -1').df()",
    )
    assert (len(cells.names["calls"]), len(cells.names["rows"])) == (1000, 1000)


def test_rows_outside_every_bin_are_not_called_missing(cells):
    (finding,) = cells.findings("orders.groupby(pd.cut(orders.amount, [0, 99])).size()")
    assert "have no key made from `amount`" in finding.text


def test_a_transaction_and_a_pending_result_are_left_alone(cells):
    cells.run(
        "db = duckdb.connect()\ndb.register('t', gappy)\ndb.execute('CREATE TABLE k (n INT)')"
    )
    query = "db.execute(\"SELECT count(*) FROM t WHERE region <> 'West'\")"
    assert len(cells.findings(query)) == 1
    assert cells.names["db"].fetchall()[0][0] > 800
    report = cells.run(f"db.begin()\ndb.execute('INSERT INTO k VALUES (1)')\n{query}\ndb.commit()")
    assert "open transaction" in "".join(report.unchecked)
    assert cells.names["db"].sql("FROM k").fetchall() == [(1,)]


def test_data_libraries_and_random_numbers_are_as_they_were(cells):
    import numpy as np

    frames = {name: v.copy() for name, v in cells.names.items() if isinstance(v, pd.DataFrame)}
    before = dict(vars(pd.DataFrame)), set(vars(builtins)), pickle.dumps(np.random.get_state())
    assert cells.findings(*(line[2:] for line in STEPS[:30] if "\\n" not in line))
    assert before == (vars(pd.DataFrame), set(vars(builtins)), pickle.dumps(np.random.get_state()))
    for name, frame in frames.items():
        pd.testing.assert_frame_equal(cells.names[name], frame)


def test_no_table_is_kept_alive(cells):
    cells.findings("both = orders.merge(prices)\nmeans = both.groupby('line').amount.mean()")
    both = weakref.ref(cells.names.pop("both"))
    gc.collect()
    assert both() is None


def test_no_polars_expression_is_kept_alive(cells):
    cells.findings("wanted = ~pl.col('sku').is_in([1, 2])\nP(orders).filter(wanted)")
    wanted = weakref.ref(cells.names.pop("wanted"))
    gc.collect()
    assert wanted() is None


def test_warnings_and_tracebacks_are_those_of_plain_code(cells):
    with warnings.catch_warnings(record=True, action="always") as caught:
        cells.run("gappy['region'].fillna('x', inplace=True)\ngappy['sku'][0] = 1")
    assert [(w.category.__name__, w.lineno) for w in caught] == [
        ("ChainedAssignmentError", 1),
        ("ChainedAssignmentError", 2),
    ]
    with pytest.raises(KeyError) as failure:
        cells.run("def f(d):\n    return d.merge(d, on='no')\norders.pipe(f)")
    assert "jupyter_agent" not in "".join(
        frame.filename for frame in traceback.extract_tb(failure.tb)
    )


def test_unusual_python_means_what_it_did():
    code = """
import enum, dataclasses
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Point:
    x: int = abs(-1)
def fib(n, *, start=1):
    return start if n < 2 else fib(n - 1) + fib(n - 2)
def counter():
    global total
    total = [*map(abs, (-1, 2))][1:]
    return (str(n) for n in total)
class Keeper:
    def pipe(self, f):
        return f
later = Keeper().pipe(lambda text: text.upper() + "!")
lazy, order = counter(), []
match Colour(1):
    case Colour.RED if (size := len("ab")) == 2:
        out = [fib(12), Point().x, f"{size + 1:>{size * 2}}", dict(**{"a": 1}), max(*[1, 2])]
out.append([order.append(n) or n * 2 for n in range(200) if 1 < n < 150][-1])
del order[1:], out[1]
"""
    plain, cells = {"__name__": "__main__"}, Cells()
    exec(code, plain)
    assert cells.findings(code) == []
    for names in (plain, cells.names):  # The step is over, and what it made still works.
        exec("out += [later('a'), list(lazy), fib(5), order]", names)
    assert cells.names["out"] == plain["out"]
    assert cells.names["fib"].__code__.co_names == plain["fib"].__code__.co_names


def test_a_cell_that_is_too_deep_to_rewrite_still_runs():
    cells = Cells()
    cells.run("n = " + " + ".join(["abs(1)"] * 400))
    assert cells.names["n"] == 400


def test_a_check_that_fails_does_not_fail_the_step():
    cells = Cells("import pandas as pd\nodd = pd.DataFrame({'k': [[1], [2]], 'v': 1})")
    assert cells.run("n = (odd.k == 'a').sum() + len(odd.merge(odd, on='v'))").findings() == []
    assert cells.names["n"] == 4


def test_without_values_a_finding_has_counts_and_allowed_names(cells):
    report = cells.run("orders[orders.status == 'Cancelled']\nweather.temp.mean()")
    first, second = (finding.text for finding in report.findings(lambda name: name == "status"))
    assert "`status` misses 360 rows" in first
    assert "(a hidden name) has 31 values" in second
    assert not any(value in first + second for value in ("ancelled", "999", "temp"))
