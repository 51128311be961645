"""A real PostgreSQL server."""

import json
import re
import socket
from contextlib import closing

import pytest
import sqlalchemy as sa

from support.briefings import Listener, described
from support.checks import Cells
from support.kernel import text_of, wait_until
from support.postgres import Postgres
from support.replies import Reply, call, code

pytestmark = pytest.mark.heavy

SHOP = """
CREATE TYPE tier AS ENUM ('basic', 'gold');
CREATE TABLE customers (id serial PRIMARY KEY, tier tier, "Joined" date, home point);
CREATE SCHEMA sales;
CREATE TABLE sales.orders (
    id bigint PRIMARY KEY, customer int REFERENCES customers, amount numeric(8, 2));
CREATE MATERIALIZED VIEW tiers AS SELECT tier FROM customers;
INSERT INTO customers (tier) VALUES ('basic'), ('gold');
INSERT INTO sales.orders SELECT n, n %% 2 + 1, n %% 2 + 1 FROM generate_series(1, 200000) n;
COMMENT ON TABLE sales.orders IS 'One row for each paid order.';
COMMENT ON COLUMN customers."Joined" IS 'The day of the first order.';
ANALYZE"""


@pytest.fixture(scope="module")
def postgres():
    with closing(Postgres()) as server:
        with sa.create_engine(server.url, poolclass=sa.NullPool).begin() as connection:
            connection.exec_driver_sql(SHOP)
        yield server


@pytest.fixture
def engine(postgres):
    engine = sa.create_engine(postgres.url)
    yield engine
    engine.dispose()


def test_the_agent_aggregates_in_the_database_and_never_sees_the_password(postgres, kernel, model):
    kernel.run(f"import pandas as pd, sqlalchemy\ndb = sqlalchemy.create_engine({postgres.url!r})")
    query = (
        'pd.read_sql("SELECT tier, sum(amount) FROM sales.orders JOIN customers c '
        'ON c.id = customer GROUP BY 1", db)'
    )
    model.script(
        Reply(calls=[call("inspect", name="db.sales.orders"), call("inspect", name="db.url")]),
        code("print(db.url.password, db.url.translate_connect_args())"),
        code(query),
        "Gold customers spent most.",
    )
    ran = kernel.ask("Which tier spent most?")
    assert ran.ok
    assert "Warning" not in ran.text
    assert (
        "db: SQLAlchemy Engine (postgresql), 3 tables\n"
        "  customers (about 2 rows; key id): "
        "id integer, tier ENUM('basic', 'gold'), \"Joined\" date, home point\n"
        "  tiers (view): tier ENUM('basic', 'gold')\n"
        "  sales.orders (about 200,000 rows; key id; customer -> customers(id)): "
        "id bigint, customer integer, amount numeric(8,2)\n"
    ) in model.sent(0)
    assert "    1, 2, 2.00\n    2, 1, 1.00\n    3, 2, 2.00\nDefinitions" in model.results()[0]
    assert kernel.sources("step")[-1] == query
    assert "gold  200000.0" in text_of(kernel.with_role("step")[-1].outputs)
    assert postgres.password not in json.dumps(model.requests)


def test_the_users_transaction_and_server_side_cursor_go_on(engine):
    with engine.connect() as own:
        own.exec_driver_sql("INSERT INTO customers (id) VALUES (77)")
        streaming = {"stream_results": True, "max_row_buffer": 10}
        rows = own.exec_driver_sql("SELECT id FROM sales.orders", execution_options=streaming)
        rows.fetchone()
        assert "sales.orders (" in Listener(own=own).request()
        assert len(rows.fetchall()) == 199_999
        assert own.exec_driver_sql("SELECT count(*) FROM customers").scalar() == 3
        own.rollback()
        assert own.exec_driver_sql("SELECT count(*) FROM customers").scalar() == 2


def test_the_users_lock_costs_only_the_queries_of_views(engine):
    with engine.connect() as own:
        own.exec_driver_sql("ALTER TABLE customers ADD COLUMN note text")
        model = Listener(db=engine)
        news = model.request()
        if "customers (" not in news:  # A slow machine's answer comes with a later step.
            news = wait_until(lambda: model.step("pass"))
        assert "is the view" not in news


@pytest.mark.parametrize("driver", ["sqlalchemy", "psycopg", "psycopg2"])
def test_comments_and_views(driver, postgres, engine):
    if driver == "sqlalchemy":
        own = engine.connect()
    else:
        own = pytest.importorskip(driver).connect(postgres.url.replace("+psycopg", ""))
    with closing(own):
        news = Listener(db=own).request()
        assert driver == "sqlalchemy" or own.info.transaction_status == 0
    assert "- db.sales.orders: One row for each paid order." in news
    assert '- db.customers."Joined": The day of the first order.' in news
    assert re.search(r"- db.tiers is the view: SELECT \S*tier FROM customers\n", news)
    assert postgres.password not in news
    assert described(own).endswith("closed")


def test_among_500_tables_a_comment_finds_the_right_one(engine):
    tables = "".join(f"CREATE TABLE many.t{n} (id int UNIQUE, c{n} int);" for n in range(500))
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"CREATE SCHEMA many; {tables} COMMENT ON COLUMN many.t444.c444 IS 'Refunds, in cents.'"
        )
    try:
        model = Listener(db=engine)
        news = model.request("How much was refunded?")
        assert "  many.t444 (unique id): id integer, c444 integer" in news
        assert "- db.many.t444.c444: Refunds, in cents." in news
    finally:
        with engine.begin() as connection:
            connection.exec_driver_sql("DROP SCHEMA many CASCADE")


def test_steps_ask_the_catalogue_only_after_a_change(engine):
    loans = []
    sa.event.listen(engine, "checkout", lambda *event: loans.append(1))
    model = Listener(db=engine)
    model.request()
    loans.clear()
    model.step("import pandas as pd; pd.read_sql_query('SELECT 1', db)")
    assert loans == [1]
    news = model.step("pd.DataFrame({'n': [1]}).to_sql('made', db, index=False)")
    assert "  made (table): n bigint" in news
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP TABLE made")
    assert "gone: made" in model.request()


def test_a_wrong_password_and_a_server_that_never_answers(engine):
    refused = described(sa.create_engine(engine.url.set(password="wrong-one")))
    assert refused.startswith("SQLAlchemy Engine (postgresql), tables unknown (OperationalError)")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        stalled = sa.create_engine(engine.url.set(port=silent.getsockname()[1]))
        model = Listener(db=engine, stalled=stalled)
        assert "stalled: SQLAlchemy Engine (postgresql), tables unknown" in model.request()
        assert "unknown" not in model.request()


@pytest.mark.parametrize("way", ["engine", "in a transaction", "autocommit"])
def test_the_checks_leave_a_connection_as_it_was(engine, way):
    with engine.connect() as connection:
        raw = connection.connection.dbapi_connection
        raw.autocommit = way == "autocommit"
        raw.execute("CREATE TEMP TABLE mine AS SELECT 1 AS n")
        status = raw.info.transaction_status
        cells = Cells("import pandas as pd", db=engine if way == "engine" else raw)
        report = cells.run(
            'pd.read_sql("""SELECT sum(c.id * 1.5) FROM customers c JOIN sales.orders o '
            'ON o.customer = c.id WHERE tier::text <> %s AND "Joined" <> \'2020-01-01\' """, '
            "db, params=('Gold',))"
        )
        found = "\n".join(finding.text for finding in report.findings())
        assert "In the first 20,000 rows: 20,000 rows have no `Joined`" in found
        assert "only the first 20,000 rows were checked" in "".join(report.unchecked)
        assert (report.errors, raw.info.transaction_status) == ([], status)
        assert raw.execute("SHOW statement_timeout").fetchone() == ("0",)
        raw.execute("INSERT INTO mine VALUES (2)")  # It is still there, and not read-only.
