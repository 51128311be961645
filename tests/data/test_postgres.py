"""A real PostgreSQL server."""

import json
import socket
from contextlib import closing

import pytest
import sqlalchemy as sa

from support.briefings import Listener, described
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
        "id INTEGER, tier ENUM('basic', 'gold'), \"Joined\" DATE, home\n"
        "  tiers (view): tier ENUM('basic', 'gold')\n"
        "  sales.orders (about 200,000 rows; key id; customer -> customers(id)): "
        "id BIGINT, customer INTEGER, amount NUMERIC(8, 2)\n"
    ) in model.sent(0)
    assert model.results()[0].endswith("    1, 2, 2.00\n    2, 1, 1.00\n    3, 2, 2.00")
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


def test_the_users_lock_delays_the_description_and_not_the_request(engine):
    with engine.connect() as own:
        own.exec_driver_sql("ALTER TABLE customers ADD COLUMN note text")
        model = Listener(db=engine)
        assert "tables unknown (no answer yet)" in model.request()
    assert "customers (" in wait_until(lambda: model.step("pass"))


def test_steps_ask_the_catalogue_only_after_a_change(engine):
    queries = []
    sa.event.listen(engine, "before_cursor_execute", lambda *event: queries.append(event[2]))
    model = Listener(db=engine)
    model.request()
    queries.clear()
    model.step("import pandas as pd; pd.read_sql_query('SELECT 1', db)")
    assert queries == ["SELECT 1"]
    news = model.step("pd.DataFrame({'n': [1]}).to_sql('made', db, index=False)")
    assert "  made (table): n BIGINT" in news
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
