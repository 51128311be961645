"""No planted secret reaches a request, a step's cell or an export, and ordinary data does."""

import json
import random
import string

import nbformat
import pandas as pd
import polars as pl
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from jupyter_agent.base.errors import AgentError
from jupyter_agent.base.secrets import Masker, masked
from jupyter_agent.features.export.exporting import export_notebook

from support.exports import exported, ran, shown
from support.replies import call, calls, code

TEXTS = [
    "DefaultEndpointsProtocol=https;AccountName=sales;AccountKey={key}==;EndpointSuffix=core.net",
    "Driver={{ODBC Driver 18}};Server=db;Uid=ann;Pwd={word};Encrypt=yes",
    "Server=db;PWD={{{word};x}};UID=ann",
    "host=db dbname=shop user=ann password={word} sslmode=require",
    "postgresql://ann:{word}@db/shop",
    "https://files.example/a.csv?sv=2022&sig={key}",
    "{{'user': 'ann', 'password': '{word}', 'port': 5432}}",
    '{{\\"client_secret\\": \\"{word}\\"}}',
    "{{'Authorization': 'Bearer {key}'}}",
    "Authorization: Basic {key}",
    "db:\n  user: ann\n  password: {word}\n",
    "db:\n  password: correct horse {word}\n",
    "[db]\npassword = {word}\n",
    "'REGION=north\\nDB_PASS={word}\\nDEBUG=1\\n'",
    "export STRIPE_KEY={key}",
    "OPENAI_KEY = '{key}'",
    "key = '{key}'",
    "os.environ['GITHUB_PAT'] = '{key}'",
    "os.getenv('API_KEY', '{word}')",
    "requests.get(url, auth=('ann', '{word}'))",
    "mysql --user ann --password {word}",
    "<password>{word}</password>",
    "user,password,city\nann,{word},Oslo\n",
    "-----BEGIN RSA PRIVATE KEY-----\n{key}\n{key}\n-----END RSA PRIVATE KEY-----",
    "client('ghp_{key}')",
    "jdbc:oracle:thin:ann/{word}@db:1521/shop",
    "reader.option('password', '{word}')",
    "mysql -u root -p{word} shop",
    "CREATE USER ann WITH PASSWORD '{word}'",
    "The password is {word}9.",
    "**Password:** `{word}9`",
    "user          ann       bo\npassword  {word}9  {key}\n",
    "user ann\npassword {word}9\n",
    "user,pass\nann,{key}\n",
    "setting,value\npassword,{word}9\n",
    "- name: DB_PASSWORD\n  value: {word}",
]
ORDINARY = [
    'key = "customer_id"',
    "SORT_KEY = 'created_at_timestamp'",
    "key = 'reports/2024/sales_q1.csv'",
    "order_key = 'a3f9c2e17b5d4c6e8f0a1b2c3d4e5f60'",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id: 123e4567-e89b-12d3-a456-426614174000",
    "token = 'running'",
    "tokens: 12, max_tokens=4096, tokenizer='bert-base-uncased'",
    "connect(password=password, token=settings.token, pwd=given)",
    "password = os.environ['DB_PASSWORD']\nurl = f'postgresql://me:{pw}@db'",
    "def login(user: str, password: str) -> None:",
    "password_col = 'pw_hash'\npassword_length: 12",
    "{'pw': 0.2, 'pl': 1.4}",
    "first_pass = 'geocoded'\npassenger = 'Braund, Mr. Owen'",
    "columns = ['user', 'password', 'email']",
    "user        object\npassword    object\nemail       object",
    "The bearer of bad news. PWD=/home/ann",
    "api_key = 'YOUR_API_KEY'",
    "token,count\nthe,120\nrunning,7",
    "KeyError: 'region_2024'",
    "{'Forgot password': 1532}\nVictoria's Secret: 45,210\nFIRST_PASS: 1200",
    "name,credential,SEASON_PASS,AccountKey\nAnn,Bachelor,Premium,1001",
    "df.rename(columns={'AccountKey': 'account_id'}).agg({'password': 'count'})",
    "token,n\n0x6B175474E89094C44Da98b954EedeAC495271d0F,1",
    "[{'key': '9f86d081884c7d659a2feaa0c55ad015'}, {'key': 'a3bf4f1b2b0b822cd15d6c15b0f00a08'}]",
    "The password was changed on 2024-01-05.\npassword    float64",
]


def planted(dice):
    word = "".join(dice.choices(string.ascii_lowercase, k=9)) + dice.choice(["", "7", "_42!"])
    key = "a1B2" + "".join(dice.choices(string.ascii_letters + string.digits, k=32))
    return {"word": word, "key": key}


@pytest.mark.parametrize("template", TEXTS)
def test_a_secret_is_found_by_its_shape_or_context(template):
    for seed in range(20):
        secrets = planted(random.Random(seed))
        safe = masked(template.format(**secrets))
        assert [secret for secret in secrets.values() if secret[:8] in safe] == []
        assert masked(safe) == safe


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_passes(text):
    assert masked(text) == text


@pytest.mark.parametrize("show", [str, lambda frame: frame.to_csv(sep=";"), pl.from_pandas])
def test_a_table_hides_its_passwords_and_nothing_else(show):
    frame = pd.DataFrame({"user": ["ann", "bo"], "password": ["tulip", "s3same!"], "age": [31, 47]})
    safe = masked(str(show(frame)))
    assert [word in safe for word in ("tulip", "s3same", "ann", "47")] == [False, False, True, True]


def test_columns_of_words_hashes_and_ids_pass():
    digest = "a3f9c2e17b5d4c6e8f0a1b2c3d4e5f60"
    frame = pd.DataFrame({"token": ["running"], "key": [digest], "sha": [digest], "pw": [0.2]})
    assert masked(frame.to_string(), {"df": frame, "key": "customer_id"}) == frame.to_string()


def test_settings_that_were_read_as_a_table_are_known():
    series = pd.Series({"host": "db", "password": "s3same!"})
    for settings in (series, series.reset_index(), series.to_frame()):
        assert masked("Try s3same! on db.", {"settings": settings}) == "Try *** on db."


def test_every_password_of_a_long_column_is_known():
    frame = pd.DataFrame({"Password": [f"swordfish{n}" for n in range(5000)]})
    assert Masker.of({"users": frame})("It is swordfish4711, of 5000.") == "It is ***, of 5000."


HOLDERS = [
    ("OPENAI_KEY = {key}", "OPENAI_KEY"),
    ("key = {key}", "key"),
    ("DB_PASS = {word}", "DB_PASS"),
    ("pw = {word}", "pw"),
    ("GITHUB_PAT = {key}", "GITHUB_PAT"),
    ("auth = ('ann', {word})", "auth"),
    ("dsn = 'host=db password=' + {word}", "dsn"),
    ("config = dict(db=dict(user='ann', password={word}))", "config['db']['password']"),
    ("headers = dict(Authorization='Bearer ' + {key})", "headers"),
    ("users = pd.DataFrame(dict(user=['ann'], password=[{word}]))", "users.iloc[0]"),
    ("Path('config.yaml').write_text('password: ' + {word});", "open('config.yaml').read()"),
    ("Path('u.csv').write_text('n,password\\n1,' + {word});", "pd.read_csv('u.csv')"),
    ("os.environ['WAREHOUSE_TOKEN'] = {key}", "os.environ['WAREHOUSE_TOKEN']"),
]
USES = ["{}", "print({})", "print('It is', {}, flush=True)", "raise ValueError({})", "[{}]"]


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(4))
def test_no_planted_secret_is_in_any_request_step_or_export(kernel, model, tmp_path, seed):
    dice, secrets, steps = random.Random(seed), [], []
    kernel.run("import os\nfrom pathlib import Path\nimport pandas as pd")
    for number, (setup, expression) in enumerate(HOLDERS):
        secrets += (own := planted(dice)).values()
        for name, secret in own.items():
            (tmp_path / f"{name}{number}").write_text(secret)
        kernel.run(setup.format(**{name: f"Path('{name}{number}').read_text()" for name in own}))
        # A frame that no variable holds is known by its layout, which these two keep.
        steps.append(dice.choice(USES[:2] if "read_csv" in expression else USES).format(expression))
    looks = [call("inspect", name=name) for name in ("auth", "users.password", "key", "config")]
    model.script(code(*steps[:7]), code(*steps[7:]), calls(*looks), "Done.")
    assert kernel.ask(f"Is {secrets[1]} valid?").ok
    seen = json.dumps([model.requests, kernel.with_role("step")])
    kernel.with_role("prompt")[0].source = "%%agent\nIs it valid?"
    notebook = new_notebook(cells=nbformat.from_dict(kernel.cells))
    for name in ("out.ipynb", "out.html", "out.md", "out.py"):
        report = export_notebook(
            notebook, tmp_path / name, folder=tmp_path, verify=name == "out.ipynb" and not seed
        )
        assert report.ok, str(report)
        seen += (tmp_path / name).read_text() + str(report)
    kernel.execute("del os.environ['WAREHOUSE_TOKEN']")
    assert [secret for secret in secrets if secret[:9] in seen] == []


@pytest.mark.parametrize("name", ["out.ipynb", "out.py", "out.html"])
def test_a_secret_in_code_stops_the_export_and_is_not_quoted(tmp_path, name):
    cells = [ran("a = 1"), ran("b = 2\nDB_PASS = 'hunter22'", id="login")]
    with pytest.raises(AgentError, match=r"cell 2 \(login\), line 2") as raised:
        exported(tmp_path, cells, name)
    assert "hunter22" not in str(raised.value)
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(("comment", "tags"), [("  # not a secret", []), ("", ["not-a-secret"])])
def test_a_false_alarm_can_be_marked(tmp_path, comment, tags):
    cells = [
        ran(f"secret = 'recipe 9'{comment}", metadata={"tags": tags}),
        ran("secret", "recipe 9"),
    ]
    report, path = exported(tmp_path, cells)
    assert (path.read_text().count("recipe 9"), report.warnings) == (2, [])


def test_an_export_masks_outputs_and_prose_and_says_where(tmp_path):
    frame = pd.DataFrame({"user": ["ann"], "password": ["swordfish"]})
    table = shown({"text/plain": str(frame), "text/html": frame.to_html()})
    cells = [ran("users", "", table), new_markdown_cell("Log in with swordfish."), ran("1", "1")]
    report, path = exported(tmp_path, cells, "out.html")
    assert "swordfish" not in path.read_text()
    assert [warning[:6] for warning in report.warnings] == ["Cell 1", "Cell 2"]


@pytest.mark.kernel
@pytest.mark.parametrize(
    "writes",
    [
        "for city, part in df.groupby('city'):\n    part.to_sql(city, con)",
        "df.to_sql(name=df.city[0], con=con)",
        "first = df.city[0]\ncon.execute(f'CREATE TABLE \"{first}\" (n)')",
    ],
)
def test_under_schema_a_table_that_is_named_after_a_value_is_hidden(kernel, model, writes):
    kernel.run(
        "import sqlite3, pandas as pd\ncon = sqlite3.connect(':memory:')\n"
        "df = pd.DataFrame({'city': ['Tromso'], 'n': [1]})\ndf.to_sql('visits', con);"
    )
    model.script(code(writes), calls(call("inspect", name="con")), "Done.", "Done.")
    kernel.ask("Split it.", "--privacy schema")
    kernel.ask("What is in con?")
    assert "visits" in model.sent()
    assert "Tromso" not in json.dumps(model.requests)
