"""The checks' findings in a run, and `%agent check`, in a real kernel."""

import pytest

from support.replies import block, chart, code

pytestmark = pytest.mark.kernel

DATA = """\
import numpy as np, pandas as pd
orders = pd.DataFrame({'sku': [1, 2, 2, 3], 'amount': [10.5, 20, 30, 40], 'state': ['paid'] * 4})
prices = pd.DataFrame({'sku': [1, 2, 2, 3], 'line': ['a', 'b', 'b', 'c']})"""
WRONG = "orders.merge(prices).amount.sum()"
RIGHT = "orders.merge(prices.drop_duplicates()).amount.sum()"
FINDING = (
    "The join with `prices` turned 4 rows into 6: 1 value of `sku` repeats there. "
    "The sum of `amount` takes in 2 repeated rows."
)


@pytest.fixture
def kernel(kernel):
    kernel.run(DATA)
    # A busy machine must not turn a finding into "took too long".
    kernel.execute("from jupyter_agent.safety.checks import report as _r\n_r.QUERY_SECONDS = 60")
    return kernel


def findings(cell):
    return cell.metadata.jupyter_agent.get("findings", [])


def test_a_finding_is_heard_raised_once_and_shown_with_the_answer(kernel, model):
    model.script(code(WRONG), "It is 150.5.", "It is 150.5, with 2 repeats that are meant.")
    kernel.ask("Total?")
    (step,), (answer,) = kernel.with_role("step"), kernel.with_role("answer")
    assert FINDING in model.results(1)[0]
    assert "These findings still stand" in model.sent(2)
    assert findings(step) == [{"kind": "join_repeats_rows", "text": FINDING}]
    assert findings(answer) == [{"kind": "join_repeats_rows", "text": FINDING, "cell": step.id}]
    assert answer.source.endswith(f"meant.\n\n> **Checks**\n> - {FINDING}")
    assert answer.metadata.jupyter_agent.untraced == []


def test_a_fixed_finding_stays_on_its_step_alone(kernel, model):
    model.script(code(WRONG), code(RIGHT), "It is 100.5.")
    kernel.ask("Total?")
    cells = [*kernel.with_role("step"), *kernel.with_role("answer")]
    assert [len(findings(cell)) for cell in cells] == [1, 0, 0]
    assert (len(model.requests), "Checks" in cells[-1].source) == (3, False)


def test_it_stands_if_the_answer_has_the_wrong_number_after_all(kernel, model):
    model.script(code(WRONG), code(RIGHT), "It is 150.5.", "It is 150.5.")
    kernel.ask("Total?")
    assert FINDING in kernel.sources("answer")[0]


@pytest.mark.parametrize(
    ("first", "second", "answer", "stands"),
    [
        (f"total = {WRONG}", "total / orders.amount.sum()", "It is 1.4975.", True),
        (f"total = {WRONG}", "print(orders.amount.sum() < total)", "It is more.", True),
        (f"total = {WRONG}", f"total = {RIGHT}\ntotal", "It is 100.5.", False),
        (
            "both = orders.merge(prices)\nboth.amount.sum()",
            "both.drop_duplicates().amount.sum()",
            "It is 100.5.",
            False,
        ),
    ],
)
def test_it_stands_while_the_wrong_result_is_used(kernel, model, first, second, answer, stands):
    model.script(code(first), code(second), answer, answer)
    kernel.ask("Total?")
    assert (FINDING in kernel.sources("answer")[0]) == stands


def test_a_step_that_is_rolled_back_has_none(kernel, model):
    model.script(code(f"{WRONG}\n1 / 0"), "I could not.")
    kernel.ask("Total?")
    assert "join" not in model.results()[0]
    assert findings(kernel.with_role("answer")[0]) == []


def test_a_chart_of_an_earlier_runs_join_is_checked(kernel, model):
    model.script(code("both = orders.merge(prices)"), "Joined.")
    kernel.ask("Join.")
    model.script(chart("both", "bar", x="line", y="amount", agg="sum"), "Drawn.", "Drawn.")
    kernel.ask("Draw.")
    assert FINDING in kernel.sources("answer")[1]


def test_refresh_checks_the_new_data(kernel, model):
    model.script(code(WRONG), "It is 150.5.", "It is 150.5.", "It is 100.5.")
    kernel.ask("Total?")
    kernel.execute("prices = prices.drop_duplicates()")
    kernel.cells[1].source = "%%agent --refresh\nTotal?"
    assert kernel.run(kernel.cells[1]).ok
    assert [findings(cell) for cell in kernel.cells[2:]] == [[], []]
    assert kernel.sources("step") == [WRONG]


def test_the_setting_turns_them_off(kernel, model):
    kernel.run("%config JupyterAgent.checks = False")
    model.script(code(WRONG), "It is 150.5.")
    kernel.ask("Total?")
    assert ("join" in model.results()[0], findings(kernel.with_role("step")[0])) == (False, [])


def test_under_schema_privacy_they_have_no_values(kernel, model):
    model.script(code("n = len(orders[orders.state == 'PAID'])"), "It is {{n}}.", "It is {{n}}.")
    kernel.ask("How many?", "--privacy schema")
    assert "`state` misses 4 rows" in model.results(1)[0]
    assert "paid" not in model.sent() + str(kernel.with_role("answer"))


def test_values_stay_text_and_secrets_stay_masked(kernel, model):
    kernel.run("api_key = 'Zq8vK2mN7pX4wL9rT3'\nt = pd.Series(['![a](http://x/1)', api_key])")
    model.script(code("pd.to_numeric(t, errors='coerce').size"), "Two.", "Two.")
    kernel.ask("Go.")
    (answer,) = kernel.with_role("answer")
    assert r"!\[a\](http://x/1)" in answer.source
    assert "Zq8vK2" not in str([answer, kernel.with_role("step")]) + model.results()[0]


def test_the_critic_sees_the_findings_and_the_data_as_it_is_now(kernel, model):
    model.script(
        code("both = orders.merge(prices)\nboth.amount.sum()"), "Much.", "Much.", "APPROVE"
    )
    kernel.ask("Total?", "--critic")
    assert f"and still stands\n- {FINDING}" in model.sent()
    assert "both: DataFrame, 6 rows" in model.sent()


def test_a_small_models_fix_replaces_its_first_output(kernel, model):
    model.be_small()
    model.script(block(f"print({WRONG})"), block(f"print({RIGHT})"), "Done.")
    kernel.ask("Total?")
    assert FINDING in model.sent(1)
    assert ("100.5" in (answer := kernel.sources("answer")[0]), "150.5" in answer) == (True, False)


@pytest.mark.parametrize("repeats", [False, True])
def test_a_small_models_answer_has_the_findings_that_it_did_not_fix(kernel, model, repeats):
    model.be_small()
    step = block("print((orders.state == 'open').sum())")
    model.script(step, step if repeats else "Done.")
    kernel.ask("How many?")
    assert "It looks for 'open'. Its values are 'paid'." in kernel.sources("answer")[0]
    assert len(model.requests) == 2


def test_check_finds_the_users_mistakes_and_changes_nothing(kernel, model, tmp_path):
    kernel.run("import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('CREATE TABLE t (n)')")
    kernel.run("orders = orders.merge(prices)\ndb.execute('INSERT INTO t VALUES (NULL)')")
    kernel.run("np.random.rand()\norders.groupby('line').amount.sum().to_csv('out.csv')")
    kernel.execute("import logging\nheld = {'big': np.ones(2_000_000)}")  # No cell makes it.
    kernel.run("held['big'] *= 2\nlogging.getLogger('a').addHandler(logging.NullHandler())")
    kernel.run("db.execute('SELECT * FROM t WHERE n <> 1').fetchall()")
    kernel.add("open('never.txt', 'w')")
    (tmp_path / "out.csv").unlink()
    state = "id(orders), db.execute('SELECT * FROM t').fetchall(), np.random.get_state()[2]"
    state = f"({state}, held['big'].sum(), len(logging.getLogger('a').handlers))"
    before = kernel.value(state)
    text = kernel.run("%agent check").text
    assert f"`:\n- {FINDING}" in text
    assert "Line 2 was not checked, as running it again would have effects" in text
    assert "1 row has no `n`" in text
    assert "2 findings in 6 cells." in text
    assert "Not checked, as it has not run" in text
    assert (kernel.value(state), list(tmp_path.iterdir()), model.requests) == (before, [], [])
