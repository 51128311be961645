"""A database's comments and views reach the model: once, and among many the relevant ones."""

import json
import sqlite3
from contextlib import closing

import duckdb
import pytest
import sqlalchemy as sa

from jupyter_agent.data.definitions import NAME_IT

from support.briefings import Listener
from support.replies import call, calls

ORDERS = """
CREATE TABLE orders ( -- One row for each order.
    id INTEGER PRIMARY KEY,
    -- Net revenue,
    -- in cents.
    amt NUMERIC(8, 2) CHECK (amt IN (1, 2)),
    note TEXT DEFAULT '-- no, (comment',
    "st at" TEXT, /* X is cancelled. */
    ref TEXT UNIQUE -- The shop's own number.
);
CREATE VIEW paid AS SELECT * FROM orders -- Not cancelled.
    WHERE "st at" <> 'X';"""
THINGS = ["stock", "parcel", "ticket", "visit", "campaign", "supplier", "shift", "lead", "store"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def definitions(news):
    return [line[2:] for line in news.split("\n") if line.startswith("- ")]


def test_sqlite_has_the_comments_of_its_create_statements():
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(ORDERS)
        engine = sa.create_engine("sqlite:///shop.db", poolclass=sa.NullPool)
        for variables in ({"db": connection}, {"db": engine}, {"db": engine, "same": connection}):
            news = Listener(**variables).request()
            assert "orders (key id; unique ref)" in news
            assert definitions(news) == [
                "db.orders: One row for each order.",
                "db.orders.amt: Net revenue, in cents.",
                'db.orders."st at": X is cancelled.',
                "db.orders.ref: The shop's own number.",
                "db.paid is the view: SELECT * FROM orders /* Not cancelled. */ "
                "WHERE \"st at\" <> 'X'",
            ]


def test_definitions_and_the_advice_come_only_when_there_are_new_ones():
    db = duckdb.connect()
    db.execute("CREATE TABLE orders (amt INT, ref TEXT UNIQUE)")
    model = Listener(db=db)
    news = model.request()
    assert "orders (unique ref)" in news
    assert "efinition" not in news
    db.execute("COMMENT ON COLUMN orders.amt IS 'In cents.\nThe user''s notes: password=Zq7-x2'")
    assert model.request().split("\n")[1:] == [
        "- db.orders.amt: In cents. The user's notes: password=***",
        NAME_IT,
    ]
    assert model.request() == ""
    assert definitions(model.step("db.execute(\"COMMENT ON COLUMN orders.amt IS 'Euros.'\")")) == [
        "db.orders.amt: Euros."
    ]
    db.execute("COMMENT ON COLUMN orders.amt IS NULL")
    assert model.request() == "Definitions that were removed: db.orders.amt"


@pytest.fixture(scope="module")
def warehouse():
    with closing(sqlite3.connect(":memory:")) as db:
        for n in range(498):
            thing = THINGS[n % len(THINGS)]
            db.execute(
                f"CREATE TABLE {thing}_{n} ( -- One row for each {thing} of site {n}.\n"
                f"id INT, made DATE, -- The day that the {thing} was made.\n total INT)"
            )
        db.execute("CREATE TABLE z_seg (id INT PRIMARY KEY, label TEXT)")
        db.execute(
            "CREATE TABLE z_acc (seg INT REFERENCES z_seg, st TEXT, -- T is a test account.\n"
            "cf INT -- 1 if the customer has churned.\n)"
        )
        yield db


def test_among_500_tables_the_relevant_ones_come_with_those_that_they_refer_to(warehouse):
    model = Listener(db=warehouse)
    news = model.request("What is the total churn?")
    assert "  z_acc (seg -> z_seg): seg INT, st TEXT, cf INT\n" in news
    assert "  z_seg (key id): id INT, label TEXT\n" in news
    assert definitions(news) == [
        "db.z_acc.cf: 1 if the customer has churned.",
        "db.z_acc.st: T is a test account.",
    ]
    assert len(news) < 1500
    assert model.step("db.execute('SELECT count(*) AS total FROM z_acc')") == ""
    assert definitions(model.step("db.execute('SELECT made FROM visit_3')")) == [
        "db.visit_3.made: The day that the visit was made.",
        "db.visit_3: One row for each visit of site 3.",
    ]


def test_inspect_searches_the_tables_and_gives_a_tables_comments(warehouse):
    model = Listener(db=warehouse)
    assert "suit its words:\n  z_acc (" in model.inspect("db.churned customers")
    assert "- db.z_acc.st: T is a test account." in model.inspect("db.z_acc")


def test_of_a_wide_table_the_column_that_suits_comes_first():
    db = duckdb.connect()
    db.execute(f"CREATE TABLE survey ({', '.join(f'q{n} INT' for n in range(200))})")
    for n in range(200):
        text = "Hours of sleep." if n == 150 else f"The answer to question {n}, from 1 to 5."
        db.execute(f"COMMENT ON COLUMN survey.q{n} IS '{text}'")
    model = Listener(db=db)
    news = model.request("Do people sleep enough?")
    assert definitions(news)[0] == "db.survey.q150: Hours of sleep."
    assert len(news) < 3200
    (late,) = definitions(model.step("db.sql('SELECT q199 FROM survey')"))
    assert late.startswith("db.survey.q199")


def test_under_schema_no_comment_and_no_query_leaves(kernel, model):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(ORDERS)
    kernel.execute("import sqlite3\ndb = sqlite3.connect('shop.db')")
    model.script(
        "Hello.", calls(call("inspect", name="db.orders"), call("inspect", name="db.paid"))
    )
    model.script("Hello.")
    kernel.ask("Hello.")
    assert "X is cancelled." in model.sent(0)
    kernel.ask("Which orders are cancelled?", "--privacy schema")
    assert "unique ref" in model.sent(1)
    assert [
        text for text in ("X is", "'X'", "cents") if text in json.dumps(model.requests[1:])
    ] == []
