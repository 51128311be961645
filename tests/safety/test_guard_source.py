"""The source check alone. Nothing here is run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jupyter_agent.safety.guard.places import Places
from jupyter_agent.safety.guard.source import scan


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").touch()


def foreseen(code, namespace, made=()):
    """All that the cell may do. `made` has the absolute paths that the run created."""
    return [*dict.fromkeys(one.effect for one in scan(code, namespace, Places(made)).sightings)]


def seen(code, namespace=None, made=()):
    return [(effect.kind, effect.target) for effect in foreseen(code, namespace or {}, made)]


@pytest.mark.parametrize(
    ("code", "kind", "target"),
    [
        ("os.remove('data.csv')", "delete", "{}/data.csv"),
        ("import shutil as s\ns.rmtree(folder)", "delete", ""),
        ("exec(\"os.remove('data.csv')\")", "delete", "{}/data.csv"),
        ("%timeit -n 1 -r1 os.remove('data.csv')", "delete", "{}/data.csv"),
        ("%prun -T out.txt os.remove('data.csv')", "delete", "{}/data.csv"),
        ("open('jupyter_lab_config.py')", "credentials", "{}/jupyter_lab_config.py"),
        ("df.write_csv(name())", "overwrite", ""),
        ("df.write_csv('%s.csv' % 'data')", "overwrite", "{}/data.csv"),
        ("df.write_csv('{}.{end}'.format('data', end='csv'))", "overwrite", "{}/data.csv"),
        ("df.write_csv(Path('data.txt').with_suffix('.csv'))", "overwrite", "{}/data.csv"),
        ("to = {'a': 'data.csv'}\ndf.write_csv(to['a'])", "overwrite", "{}/data.csv"),
        ("[df.write_csv(to) for to in ['data.csv']]", "overwrite", "{}/data.csv"),
        ("df.write.mode('overwrite').csv('data.csv')", "overwrite", "{}/data.csv"),
        ("%cd sub\ndf.to_csv('data.csv')", "create", "{}/sub/data.csv"),
        ("%conda install -y made-up", "install", "conda install -y made-up"),
        ("!uv pip install made-up", "install", "uv pip install made-up"),
        ("!pip list", "process", "pip list"),
        ("duckdb.sql('INSTALL made_up')", "install", "INSTALL made_up"),
        ("pl.scan_csv('https://me:pw@Host.invalid/a')", "network", "host.invalid:443"),
        ("pq.read_table('s3://bucket/a')", "network", "s3://bucket"),
        ("duckdb.sql(\"FROM read_csv(['http://h.invalid/a'])\")", "network", "h.invalid:80"),
        ("psycopg.connect('host=h.invalid password=pw')", "network", "h.invalid:5432"),
        ("psycopg.connect(address())", "network", ""),
        ("psycopg.Cursor(db).execute(open('a.sql').read())", "sql", ""),
        ("con.execute(f'DELETE FROM {table}')", "sql", "DELETE FROM …"),
        ("con.execute('SELECT a INTO b FROM c')", "sql", "SELECT a INTO b FROM c"),
        ("con.execute('EXPLAIN ANALYZE DELETE FROM t')", "sql", "EXPLAIN ANALYZE DELETE FROM t"),
        ("duckdb.sql(\"ATTACH 'a.db'; DROP TABLE a.t\")", "sql", "DROP TABLE a.t"),
        ("df.write.saveAsTable('t')", "sql", "write to the table t"),
        ("%sql TRUNCATE t", "sql", "TRUNCATE t"),
    ],
)
def test_an_effect_is_found_with_an_empty_namespace(tmp_path, code, kind, target):
    assert seen(code) == [(kind, target.format(tmp_path))]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT * FROM t FOR UPDATE",
        "-- drop table t\nSELECT 'a; delete from t'",
        "WITH a AS (SELECT max(update) FROM t) SELECT replace(x, 'a', 'b') FROM a",
        "EXPLAIN DELETE FROM t",
        "CREATE OR REPLACE TEMP VIEW v AS SELECT 1",
        "COPY t TO STDOUT",
        "SELECT * FROM t WHERE site = 'https://h.invalid'",
        "PRAGMA table_info(t)",
    ],
)
def test_sql_that_changes_nothing_is_passed(statement):
    assert seen(f"con.execute({statement!r})") == []


def test_a_file_that_the_run_made_is_its_own(tmp_path):
    made = {str(tmp_path / "data.csv")}
    assert seen("df.to_csv('data.csv')\nos.remove('data.csv')", made=made) == [("create", *made)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_a_script_that_is_run_is_read(tmp_path, encoding):
    (tmp_path / "job.py").write_text("df.write_csv('data.csv')  # Café", encoding=encoding)
    assert seen("%run job.py") == [("overwrite", str(tmp_path / "data.csv"))]


def test_none_of_the_users_code_is_run():
    touched = []

    class Trap:
        def __getattribute__(self, name):
            touched.append(name)

        __str__ = __fspath__ = __bool__ = __eq__ = __len__ = lambda *_: touched.append("special")

    code = "df.to_csv(x)\nx.execute(f'{x}')\nos.remove(x.path / x[0])\nx(x)\nx.execute('DROP t')"
    seen(code, {"x": Trap()})
    assert touched == []


CALLS = ["open", "os.rename", "df.write_csv", "con.execute", "Path", "Path('a').with_name"]
CALLS += ["subprocess.run", "pd.read_csv", "df.to_sql", "duckdb.connect", "'{} %s'.format", "exec"]
WORDS = "with copy to ( ) ' drop table . select into ; export"
SQL = st.lists(st.sampled_from(WORDS.split()))
ARGUMENTS = st.one_of(
    (st.text() | SQL.map(" ".join)).map(repr),
    st.sampled_from(["x", "None", "1", "[x, 'a']", "*x", "lambda: 1", "'http://['", "b'a'", "{}"]),
)


@given(st.sampled_from(CALLS), st.lists(ARGUMENTS, max_size=3))
def test_any_call_can_be_checked(function, arguments):
    effects = foreseen(f"{function}({', '.join(arguments)})", {})
    assert len(set(effects)) == len(effects)


@pytest.mark.parametrize(("address", "asks"), [("'shop.duckdb'", True), ("", False)])
@pytest.mark.parametrize(
    "write", ["db.append('t', df)", "db.table('t').insert([5])", "db.sql('FROM t').create('u')"]
)
def test_duckdbs_writers_without_sql_are_seen(write, address, asks):
    code = (
        f"import duckdb\ndb = duckdb.connect({address})\n{write}\ndb.sql('FROM t').df().update(df)"
    )
    assert [effect.kind for effect in foreseen(code, {})].count("sql") == asks
