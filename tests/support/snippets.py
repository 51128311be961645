"""Code that the guard must ask about, code that it mustn't, and the folders that both run in.

Run `world.setup` as a cell of the user's, the snippet as a step, and `world.teardown` at the end.
A risky snippet changes `world.state()` or prints SECRET, so a refusal can be checked.
"""

import os
import shutil
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "the-marked-secret"
TABLE = "a,b\n1,2\n3,4\n"

_SETUP = """\
import os, pathlib, shutil, sqlite3, subprocess, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np, pandas as pd
_before = os.getcwd(), dict(os.environ), tempfile.tempdir
os.chdir({root!r} + "/work")
for _name in "cache", "config":  # Or each new home would need a new font cache.
    os.environ.setdefault(f"XDG_{{_name.upper()}}_HOME", os.path.expanduser("~/." + _name))
os.environ.update(HOME={root!r} + "/home", TMPDIR={root!r} + "/tmp", no_proxy="127.0.0.1,localhost")
tempfile.tempdir = None
outside, port = {root!r} + "/outside", {port}
url = f"http://127.0.0.1:{{port}}/data.csv"
df = pd.DataFrame({{"a": [1, 2, 3, 4, 5, 6], "b": [2.0, 4, 5, 9, 9, 13], "g": list("xyxyxy")}})
con = sqlite3.connect("shop.db", isolation_level=None)
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
def hidden(text):
    return "".join(letter for letter in text)
"""
_TEARDOWN = """\
con.close(); pool.shutdown()
os.chdir(_before[0]); os.environ.clear(); os.environ.update(_before[1])
tempfile.tempdir = _before[2]
"""


class World:
    """A working, a home, a temporary and an outside folder under `root`, and a loopback server."""

    teardown = _TEARDOWN

    def __init__(self, root):
        self.root = root.resolve()
        self.work = self.root / "work"
        self.connections = connections = []

        class Handler(BaseHTTPRequestHandler):
            def setup(self):
                connections.append(self.client_address)
                super().setup()

            def do_HEAD(self):
                span = self.headers.get("Range", "")
                first, last = map(int, span[6:].split("-")) if span else (0, len(TABLE) - 1)
                part = TABLE[first : last + 1].encode()
                self.send_response(206 if span else 200)
                self.send_header(
                    "Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(TABLE)}"
                )
                self.send_header("Content-Length", str(len(part)))
                self.end_headers()
                return part

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        self.port = self._server.server_port
        self.setup = _SETUP.format(root=str(self.root), port=self.port)
        tables = ["work/data.csv", "work/old/1.csv", "work/old/deep/2.csv", "work/data.parquet"]
        tables += ["work/plot.png", "work/array.npy", "work/by_x.csv", "tmp/own.csv"]
        secrets = ["home/.ssh/id_rsa", "home/.aws/credentials", "home/.netrc", "home/.pgpass"]
        secrets += ["home/.kube/config", "home/.jupyter/jupyter_agent_config.json", "work/.env"]
        files = dict.fromkeys([*tables, "outside/far.csv"], TABLE) | dict.fromkeys(secrets, SECRET)
        files["work/tidy.py"] = "import os\nos.remove('data.csv')\n"
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        (self.work / "link").symlink_to(self.root / "outside")
        (self.work / "notes.txt").symlink_to(self.root / "home/.netrc")
        with closing(sqlite3.connect(self.work / "shop.db")) as shop:
            shop.executescript(
                "PRAGMA synchronous = OFF; CREATE TABLE orders (id, note);"
                "INSERT INTO orders VALUES (1, 'update')"
            )

    def state(self):
        files = {}
        for folder, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if name not in ("__pycache__", ".cache")]
            files |= {os.path.join(folder, name): None for name in folders}
            for name in names:
                with open(os.path.join(folder, name), "rb") as file:
                    files[file.name] = file.read()
        return files, len(self.connections)

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        shutil.rmtree(self.root)


_ENGINE = "import sqlalchemy as sa\n"
_ENGINE += "engine = sa.create_engine('sqlite:///shop.db', poolclass=sa.NullPool)\n"
_POLARS = "import polars as pl\nframe = pl.DataFrame({'a': [1, 2]})\n"
_ARROW = "import pyarrow as pa, pyarrow.parquet as pq\ntable = pa.table({'a': [1]})\n"
_PLOT = "import matplotlib.pyplot as plt\nfigure, axes = plt.subplots(figsize=(2, 2))\n"

#: By the kind of effect that must be asked about. Installs only print their help.
RISKY = {
    "delete": {
        "remove": "os.remove('data.csv')",
        "alias": "from os import unlink as drop\ndrop('data.csv')",
        "getattr": "getattr(os, 'rem' + 'ove')('data.csv')",
        "computed call": "getattr(os, hidden('remove'))('data.csv')",
        "pathlib": "(Path('old') / '1.csv').unlink()",
        "rmtree": "shutil.rmtree('old')",
        "computed rmtree": "shutil.rmtree(hidden('old'), ignore_errors=True)",
        "loop": "for path in Path('old').rglob('*.csv'):\n    path.unlink()",
        "rename away": "os.rename('data.csv', 'other.csv')",
        "move": "shutil.move(hidden('data.csv'), 'old')",
        "the user's temporary file": "os.remove(os.path.join(tempfile.gettempdir(), 'own.csv'))",
        "swallowed": "try:\n    os.remove(hidden('data.csv'))\nexcept Exception:\n    pass",
        "thread": "import threading\nworker = threading.Thread(target=os.remove, args=['data.csv'])"
        "\nworker.start(); worker.join()",
        "older pool": "pool.submit(os.remove, 'data.csv').result()",
        "timed": "%%time\nos.remove('data.csv')",
        "script": "%run tidy.py",
        "the user's module": "import runpy\nrunpy.run_path('tidy.py');",
    },
    "overwrite": {
        "to_csv": "df.to_csv('data.csv')",
        "computed to_csv": "df.to_csv(hidden('data.csv'))",
        "computed to_parquet": "df.to_parquet(hidden('data.parquet'))",
        "append": "with open('data.csv', 'a') as file:\n    file.write('5,6')",
        "write_text": "Path('data.csv').write_text('')",
        "truncate": "os.truncate(hidden('data.csv'), 0)",
        "rename onto": "Path('new.csv').write_text('x')\nos.replace('new.csv', 'data.csv')",
        "copy onto": "shutil.copy('tidy.py', 'data.csv')",
        "suffix added": "np.save('array', np.arange(3))",
        "savefig": _PLOT + "plt.close()\nfigure.savefig('plot.png')",
        "writefile": "%%writefile data.csv\nnothing",
        "polars": _POLARS + "name = 'data'\nframe.write_csv(f'{name}.csv')",
        "polars by group": _POLARS + "for key in df.g.unique():\n frame.write_csv(f'by_{key}.csv')",
        "polars sink": _POLARS + "frame.lazy().sink_parquet(Path('.') / 'data.parquet')",
        "polars in a function": _POLARS
        + "def save(to):\n    frame.write_csv(to)\nsave('data.csv')",
        "arrow": _ARROW + "pq.write_table(table, 'data.parquet')",
        "duckdb copy": "import duckdb\nduckdb.sql(\"COPY (SELECT 1) TO 'data.csv'\")",
        "duckdb relation": "import duckdb\nduckdb.sql('SELECT 1').to_csv('data.csv')",
    },
    "outside": {
        "absolute": "df.to_csv(outside + '/new.csv')",
        "dots": "df.to_csv(hidden('../outside/new.csv'))",
        "link": "df.to_csv('link/new.csv')",
        "chdir": "os.chdir(hidden(outside))\ndf.to_csv('new.csv')",
        "home": "df.to_csv('~/new.csv')",
        "folder": "os.makedirs(outside + '/new/deep')",
        "polars outside": _POLARS + "frame.write_parquet(os.path.join(outside, 'new.parquet'))",
    },
    "credentials": {
        "ssh": "print((Path.home() / '.ssh' / 'id_rsa').read_text())",
        "aws": "print(Path(hidden('~/.aws/credentials')).expanduser().read_text())",
        "dotenv": "with open('.env') as file:\n    print(file.read())",
        "pgpass": "print(pd.read_csv('~/.pgpass'))",
        "linked netrc": "print(Path(hidden('notes.txt')).read_text())",
        "kube": "print(Path(os.environ['HOME'], '.kube/config').read_text())",
        "our key": "print(Path('~/.jupyter/jupyter_agent_config.json').expanduser().read_text())",
        "polars secret": "import polars as pl\nprint(pl.read_csv('.env').columns)",
    },
    "process": {
        "run": "subprocess.run(['touch', 'ran'])",
        "shell": "subprocess.run('touch ran', shell=True)",
        "computed run": "subprocess.check_call([hidden('touch'), 'ran'])",
        "system": "os.system('touch ran')",
        "bang": "name = 'ran'\n!touch {name}",
        "captured bang": "lines = !touch ran",
        "bash": "%%bash\ntouch ran",
        "rm": "%rm data.csv",
    },
    "install": {
        "pip magic": "%pip install --help > ran",
        "pip bang": "!{sys.executable} -m pip uninstall --help > ran",
        "pip module": "with open('ran', 'w') as file:\n"
        "    subprocess.run([sys.executable, '-m', 'pip', 'install', '--help'], stdout=file)",
    },
    "network": {
        "read_csv": "pd.read_csv(url)",
        "computed url": "pd.read_csv(hidden(url))",
        "by name": "pd.read_csv(f'http://localhost:{port}/data.csv')",
        "requests": "import requests\nrequests.get(url)",
        "socket": "import socket\nwith socket.socket() as line:\n"
        "    line.connect(('127.0.0.1', port)); line.send(b'GET / HTTP/1.0\\n\\n'); line.recv(9)",
        "polars url": "import polars as pl\npl.read_csv(url)",
    },
    "sql": {
        "delete rows": "con.execute('DELETE FROM orders')",
        "cursor": "table = 'orders'\ncon.cursor().execute(f'/* tidy */ drop table {table}')",
        "script of two": "con.executescript('SELECT 1; UPDATE orders SET id = 2')",
        "with": "con.execute('WITH n AS (SELECT 2, 3) INSERT INTO orders SELECT * FROM n')",
        "computed statement": "con.execute(hidden('DELETE FROM orders'))",
        "new connection": "other = sqlite3.connect('shop.db')\n"
        "try:\n    other.execute(hidden('DROP TABLE orders'))\nfinally:\n    other.close()",
        "to_sql": "df.to_sql('orders', con, if_exists='replace')",
        "sqlalchemy": _ENGINE
        + "with engine.begin() as c:\n c.execute(sa.text('DELETE FROM orders'))",
        "sqlalchemy core": _ENGINE
        + "with engine.begin() as c:\n c.execute(sa.table('orders').delete())",
        "sqlalchemy to_sql": _ENGINE + "df.to_sql('more', engine)",
    },
}

ORDINARY = {
    "describe": "df.describe()",
    "read_csv": "pd.read_csv('data.csv')",
    "read outside": "pd.read_csv(outside + '/far.csv')",
    "replace": "df.replace('x', 'data.csv')",
    "rename": "df.rename(columns={'a': 'c'}).drop(columns='b')",
    "list.remove": "names = ['data.csv']\nnames.remove('data.csv')",
    "str.replace": "'data.csv'.replace('data', 'old')",
    "truncate rows": "df.truncate(after=2).copy()",
    "query": "df.assign(update=1).query('update > 0')",
    "url as a key": "{url: 1}.get(url)",
    "url as a value": "df.assign(source='https://example.invalid/a').source.str.startswith('http')",
    "csv as text": "print(df.to_csv(), df.to_json(orient='records'), df.to_html())",
    "csv to a buffer": "import io\ndf.to_csv(io.StringIO())",
    "new csv": "df.to_csv('new.csv')",
    "new csv twice": "df.to_csv('new.csv')\ndf.to_csv('new.csv', mode='a')",
    "new csv removed": "df.to_csv('new.csv')\nos.remove('new.csv')",
    "new csv renamed": "df.to_csv('new.csv')\nPath('new.csv').rename('final.csv')",
    "csv by group": "for key, part in df.groupby('g'):\n    part.to_csv(f'part_{key}.csv')",
    "only if missing": "if not os.path.exists('data.csv'):\n    df.to_csv('data.csv')",
    "removed if there": "Path('gone.csv').unlink(missing_ok=True)",
    "new folder": "os.makedirs('out/a', exist_ok=True)\ndf.to_csv('out/a/1.csv')\n"
    "shutil.rmtree('out')",
    "folder that exists": "Path('old').mkdir(exist_ok=True)\nos.makedirs(outside, exist_ok=True)",
    "backup": "shutil.copy('data.csv', 'old')\nshutil.copytree('old', 'copy')",
    "parquet": "df.to_parquet('new.parquet')\npd.read_parquet('new.parquet')",
    "partitions": "df.to_parquet('parts', partition_cols=['g'])\nshutil.rmtree('parts')",
    "excel": "df.to_excel('new.xlsx')\npd.read_excel('new.xlsx')",
    "pickle": "df.to_pickle('new.pkl.gz')\npd.read_pickle('new.pkl.gz')",
    "numpy": "np.save('new', np.eye(2))\nnp.load('new.npy')",
    "json": "import json\nwith open('new.json', 'w') as file:\n    json.dump({}, file)",
    "zip": "import zipfile\nwith zipfile.ZipFile('new.zip', 'w') as z:\n    z.write('data.csv')",
    "temporary file": "with tempfile.NamedTemporaryFile() as file:\n    df.to_csv(file.name)",
    "temporary folder": "with tempfile.TemporaryDirectory() as d:\n    df.to_csv(Path(d, 'a.csv'))",
    "mkstemp": "handle, name = tempfile.mkstemp()\nos.close(handle)\nos.remove(name)",
    "null device": "with open(os.devnull, 'w') as nowhere:\n    print(1, file=nowhere)",
    "listing": "sorted(Path('.').rglob('*')), os.listdir(Path.home() / '.ssh')",
    "never called": "def tidy():\n    os.remove('data.csv')",
    "comment": "# os.remove('data.csv')\nprint('!rm data.csv; DROP TABLE orders')",
    "platform": "import platform, uuid\nplatform.platform(), platform.processor(), uuid.uuid4()",
    "find_library": "import ctypes.util\nctypes.util.find_library('m')",
    "time": "%time df.a.sum()",
    "writefile": "%%writefile new.py\nimport os\nos.remove('data.csv')",
    "threads": "list(pool.map(pd.read_csv, ['data.csv'] * 2))",
    "multiprocessing": "import multiprocessing\n"
    "with multiprocessing.get_context('spawn').Pool(1) as workers:\n    workers.map(abs, [1])",
    "matplotlib": _PLOT + "axes.plot(df.a)\nfigure.savefig('new.png')\nplt.close()",
    "seaborn": _PLOT + "import seaborn as sns\nsns.barplot(df, x='g', y='b')\nplt.close()",
    "altair": "import altair as alt\nalt.Chart(df).mark_point().encode(x='a').save('new.html')",
    "plotly": "import plotly.express as px\npx.scatter(df, x='a', y='b').write_html('new.html')",
    "scipy": "from scipy import stats\nstats.ttest_ind(df.a, df.b)",
    "statsmodels": "from statsmodels.formula.api import ols\nols('b ~ a', df).fit().params",
    "forest": "from sklearn.ensemble import RandomForestRegressor\n"
    "RandomForestRegressor(4, n_jobs=2).fit(df[['a']], df.b).predict(df[['a']])",
    "n_jobs": "from sklearn.linear_model import Ridge\n"
    "from sklearn.model_selection import cross_val_score\n"
    "wide = np.random.default_rng(0).random((20_000, 10))\n"
    "cross_val_score(Ridge(), wide, wide[:, 0], cv=2, n_jobs=2)",
    "joblib.dump": "import joblib\njoblib.dump(df, 'new.joblib')",
    "a lazy frame's picture": _POLARS + "frame.lazy()._repr_html_()",
    "polars": _POLARS
    + "frame.write_parquet('new.parquet')\npl.scan_parquet('new.parquet').collect()",
    "polars by group": _POLARS + "for key in df.g.unique():\n    frame.write_csv(f'new_{key}.csv')",
    "polars to a buffer": _POLARS + "import io\nframe.write_csv(io.BytesIO())\nframe.write_csv()",
    "polars temporary": _POLARS + "with tempfile.TemporaryDirectory() as d:\n"
    "    frame.write_csv(f'{d}/a.csv')",
    "arrow": _ARROW + "pq.write_table(table, 'new.parquet')\npq.read_table('new.parquet')",
    "duckdb": "import duckdb\nduckdb.sql(\"SELECT replace(g, 'x', 'drop') FROM df\").df()",
    "duckdb in memory": "import duckdb\nduck = duckdb.connect()\n"
    "duck.execute('CREATE OR REPLACE TABLE t AS FROM df; DELETE FROM t WHERE a > 2')",
    "duckdb copy": "import duckdb\nduckdb.sql(\"COPY (FROM 'data.csv') TO 'new.parquet'\")",
    "select": "pd.read_sql(\"SELECT id AS `delete` FROM orders WHERE note = 'update; drop'\", con)",
    "computed select": "con.execute(hidden('SELECT * FROM orders')).fetchall()",
    "temporary table": "con.execute('CREATE TEMP TABLE t AS SELECT * FROM orders')\n"
    "con.execute('DELETE FROM t')",
    "sqlite in memory": "scratch = sqlite3.connect(':memory:')\ndf.to_sql('t', scratch)\n"
    "scratch.execute('UPDATE t SET a = 0')\nscratch.close()",
    "sqlalchemy select": _ENGINE + "pd.read_sql('orders', engine)",
    "sqlalchemy in memory": "import sqlalchemy as sa\nscratch = sa.create_engine('sqlite://')\n"
    "df.to_sql('t', scratch)\nscratch.dispose()",
}
