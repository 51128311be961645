"""Connections are described by their tables, and the user's work on them is left as it was."""

import gc
import sqlite3
import threading
import weakref
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa

from jupyter_agent.data.databases.alchemy import reflect
from jupyter_agent.data.databases.catalogue import Wanted
from jupyter_agent.data.focus import Focus
from jupyter_agent.data.lookups import Lookups, UnavailableError

from support.briefings import Listener, described
from support.kernel import wait_until

SHOP = [
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR, password VARCHAR)",
    'CREATE TABLE "order" (id INTEGER, line INTEGER, "bought by" INTEGER REFERENCES customers(id),'
    " PRIMARY KEY (id, line))",
    "CREATE VIEW names AS SELECT name FROM customers",
    "INSERT INTO customers VALUES " + ", ".join(f"({n}, 'name {n}', 'Zq7')" for n in range(9)),
]
OPENERS = {
    "sqlite3": lambda: sqlite3.connect("shop.db"),
    "duckdb": duckdb.connect,
    "engine on a file": lambda: sa.create_engine("sqlite:///shop.db").connect(),
    "engine in memory": lambda: sa.create_engine("sqlite://").connect(),
    "static pool": lambda: sa.create_engine("sqlite://", poolclass=sa.StaticPool).connect(),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(connection, sql):
    return getattr(connection, "exec_driver_sql", connection.execute)(sql)


@pytest.fixture(params=OPENERS)
def shop(request):
    with closing(OPENERS[request.param]()) as connection:
        for statement in SHOP:
            run(connection, statement)
        connection.commit()
        yield connection


def test_tables_columns_and_keys(shop):
    text = described(getattr(shop, "engine", shop))
    assert ", 3 tables" in text
    assert "key id): id INTEGER, name VARCHAR, password VARCHAR" in text
    assert '"order" (key id, line; "bought by" -> customers(id)): id INTEGER, line ' in text
    assert "names (view): name VARCHAR" in text
    assert "Preview with LIMIT. Change nothing in it unless asked." in text
    assert "x.names is the view: SELECT name FROM customers" in text.replace('"', "")
    assert "name 0" not in text


def test_any_other_database_is_read_by_reflection():
    with sa.create_engine("sqlite://").connect() as connection:
        for statement in SHOP:
            run(connection, statement)
        tables = reflect(connection, Wanted(Focus(), preview="customers"))
    assert tables['"order"'].foreign_keys == [(['"bought by"'], "customers", ["id"])]
    assert (len(tables["customers"].preview), tables["names"].is_view) == (3, True)


def test_a_preview_is_three_rows_of_a_table_and_none_of_a_view(shop):
    model = Listener(db=shop)
    rows = model.inspect("db.customers").split("\n")[2:]
    assert rows == [f"    {n}, 'name {n}', ***" for n in range(3)]
    assert "name VARCHAR\nDefinitions" in model.inspect("db.names")
    assert "Did you mean customers?" in model.inspect("db.customer")


def test_an_open_transaction_and_a_pending_result_are_left_alone(shop):
    run(shop, "BEGIN")
    run(shop, "INSERT INTO customers (id) VALUES (9)")
    pending = run(shop, "SELECT id FROM customers ORDER BY id")
    assert pending.fetchone() == (0,)
    model = Listener(db=shop, engine=getattr(shop, "engine", None))
    assert "customers (" in model.request()
    assert "name 0" in model.inspect("db.customers")
    assert len(pending.fetchall()) == 9
    assert run(shop, "SELECT count(*) FROM customers").fetchone() == (10,)
    shop.rollback()
    assert run(shop, "SELECT count(*) FROM customers").fetchone() == (9,)


def test_a_closed_connection_says_so(shop):
    shop.close()
    head = described(shop).partition("\n")[0]
    assert "closed" in head or "tables unknown (Connection" in head


def test_the_catalogue_is_read_again_only_when_it_may_have_changed():
    connection, queries = sqlite3.connect(":memory:"), []
    connection.execute(SHOP[0])
    connection.set_trace_callback(queries.append)
    model = Listener(db=connection)
    assert "Leave the data in its database" in model.request()
    queries.clear()
    assert model.step("db.execute('SELECT 1')") == ""
    assert queries == ["SELECT 1"]
    assert model.step("db.execute('create temp table t (a)')").split("\n")[1:] == [
        "db: sqlite3 connection, 2 tables",
        "  temp.t (table): a",
        "  the others as before",
    ]
    connection.execute("DROP TABLE t")
    assert "gone: temp.t" in model.request()


def test_among_many_tables_those_that_a_request_names_come_first():
    connection = sqlite3.connect(":memory:")
    connection.executescript(";".join(f"CREATE TABLE t{n} (c{n})" for n in range(500)))
    model = Listener(db=connection)
    news = model.request("What is in t444?")
    assert ("500 tables" in news, "t444 (table): c444" in news, len(news) < 2000) == (True,) * 3
    assert "t333 (table): c333" in model.inspect("db.t333")
    assert "t222 (table): c222" in model.request("And t222?")


def test_sqlite_with_a_lock_factories_and_a_broken_view():
    with closing(sqlite3.connect("a.db", timeout=3600)) as own:
        own.executescript("CREATE TABLE t (a); CREATE VIEW v AS SELECT * FROM dropped")
        own.row_factory, own.text_factory = lambda cursor, row: {"row": row}, bytes
        assert "2 tables\n  t (table): a\n  1 more: v" in described(own)
        with closing(sqlite3.connect("a.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            assert "tables unknown (database is locked)" in described(own)
        assert own.execute("PRAGMA busy_timeout").fetchone() == {"row": (3_600_000,)}


def test_sqlite_gains_no_lock_in_a_transaction_that_has_done_nothing():
    with closing(sqlite3.connect("a.db")) as own, closing(sqlite3.connect("a.db", 0)) as other:
        own.executescript("CREATE TABLE t (a); BEGIN")
        assert "t (table): a" in described(own)
        other.execute("DROP TABLE t")
        assert own.in_transaction


def test_duckdb_names_other_schemas_and_databases():
    connection = duckdb.connect()
    connection.execute("CREATE SCHEMA s; CREATE TABLE s.t AS FROM range(1234); ATTACH '' AS o")
    connection.execute("CREATE TABLE o.u (a INT)")
    assert "  s.t (about 1,200 rows): range BIGINT\n" in described(connection)
    assert "  o.u (table): a INTEGER\n" in described(connection)


def test_an_engine_makes_no_file_and_echoes_none_of_our_queries(caplog):
    engine = sa.create_engine("sqlite:///new.db", echo=True)
    assert "its file doesn't exist" in described(engine)
    assert not Path("new.db").exists()
    Path("new.db").touch()
    assert "0 tables" in described(engine)
    assert (caplog.records, engine.echo) == ([], True)


def test_a_deleted_connection_is_not_kept_alive():
    model = Listener(db=duckdb.connect())
    model.request()
    alive = weakref.ref(model.variables.pop("db"))
    assert wait_until(lambda: gc.collect() >= 0 and alive() is None)


def test_a_slow_source_is_asked_once_and_its_late_answer_is_kept():
    lookups, source, go, asked = Lookups(patience=0), object(), threading.Event(), []

    def answer():
        try:
            return lookups.get(source, lambda: asked.append(1) or (go.wait() and "tables"))
        except UnavailableError as error:
            return str(error)

    assert (answer(), answer()) == ("no answer yet",) * 2
    go.set()
    wait_until(lambda: answer() == "tables")
    assert asked == [1]
