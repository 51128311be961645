"""What reaches the model's server from a real kernel. Every planted value has ZQ or 7391 in it."""

import json
import re
import sqlite3

import pytest

from jupyter_agent.notebook.tracing import unmarked

from support.kernel import Kernel, users_environment
from support.replies import Reply, call, chart, code

pytestmark = pytest.mark.kernel

DATA = """
import pandas as pd, numpy as np  # The client is ZQcomment.
df = pd.DataFrame(
    {
        "city": ["ZQoslo", "ZQlima", "ZQoslo"],
        "grade": pd.Categorical(["ZQa", "ZQb", "ZQa"]),
        "fare": [7391.5, 27391.0, 17391.25],
    },
    index=pd.Index(["ZQann", "ZQbob", "ZQcy"], name="person"),
)
df
"""
OTHERS = """
import sqlite3, enum, polars as pl
limit, owner, lookup = 739100, f"ZQowner{1}", dict(ZQkey=1)
row, array, wide = df.loc["ZQann"], np.array(["ZQarray"]), df.pivot(columns="city", values="fare")
"""
MORE = """
kinds = pl.DataFrame({"kind": pl.Series(["ZQenum"], dtype=pl.Enum(["ZQenum"]))})
db = sqlite3.connect("shop.db")
def rate(code="ZQdefault"):
    "ZQdocs"
    return wide.ZQoslo
"""


def leaks(model, start=0):
    sent = json.dumps(model.requests[start:])
    return re.findall(r"(?i).{0,60}(?:zq|7391(?![0-9a-f]*\")|data:image).{0,20}", sent)


def only_grow(requests):
    pairs = zip(requests, requests[1:], strict=False)  # noqa: RUF007
    return all(b["messages"][: len(a["messages"])] == a["messages"] for a, b in pairs)


def tool(name, /, **arguments):
    return Reply(calls=(call(name, **arguments),))


def test_no_planted_value_is_sent(kernel, model, tmp_path):
    (tmp_path / "sales.csv").write_text(
        'ZQtitle\n\nshop,amount\nZQshop,"$7,391.00"\nZQmall,"$17,391.00"\nZQkiosk,ZQunknown\n'
    )
    with sqlite3.connect(tmp_path / "shop.db") as db:
        db.executescript("create table orders(buyer text); insert into orders values ('ZQbuyer')")
    db.close()
    for source in (DATA, OTHERS, MORE):
        assert kernel.run(source).ok
    kernel.run("raise ValueError('ZQraised')")
    note = kernel.add("Notes on ZQmarkdown")
    note.cell_type = "markdown"
    del note["outputs"], note["execution_count"]
    looks = ["df", "df.city", "db.orders", "rate", "lookup", "*", "wide", "wide.Z", "row", "kinds"]
    model.script(
        code("print(df)\ndisplay(df)\ndf.groupby('city').fare.sum()"),
        code("x = 1\nint(df.city.iloc[0])", "df['prce']", "{}[df.city.iloc[0]]"),
        code("dummies = pd.get_dummies(df)\nturned = df.T\npd.crosstab(df.city, df.grade)"),
        code("by_city = dict(list(df.groupby('city')))\ndf['double'] = df.fare * 2"),
        code("for c in df.city: globals()[c] = 1; df.to_csv(c + '.csv')"),
        code("globals()[df.index[0]] = 1\n1 / 0"),
        code("turned.to_sql('turned', db)\ndf.fare.plot.bar();"),
        chart("df", "bar", x="city", y="fare"),
        chart("turned", "bar", x="nothing"),
        tool("load_data", path="sales.csv", into="sales"),
        Reply(calls=tuple(call("inspect", name=name) for name in looks)),
        Reply(calls=(call("inspect", name="db.turned"), call("inspect", name="pd.merge"))),
        code("top = df.groupby('city').fare.sum().sort_values()"),
        "{{top.index[-1]}} paid {{top.iloc[-1]:,.1f}}.",
        "Nothing more.",
    )
    ran = kernel.ask("Who paid most?", "--privacy schema")
    assert ran.ok, ran.text
    assert "names of variables, columns and files go to 127.0.0.1" in ran.text
    assert kernel.ask("And now?").ok
    assert leaks(model) == []
    assert unmarked(kernel.sources("answer")[0]) == "ZQlima paid 27,391.0."
    assert kernel.with_role("answer")[0].metadata.jupyter_agent.untraced == []
    assert only_grow(model.requests)
    for useful in (
        "df: DataFrame, 3 rows x 3 columns, index 'person'",
        "'grade' category",
        "'double' float64",
        "'amount' ",
        "orders (table): buyer TEXT",
        "Result: Series 'fare' of 2 float64, index 'city'",
        "ValueError in line 2: int(df.city.iloc[0])",
        "It is about 'prce'",
        "columns[1] bool",
        "df.pivot(columns='city', values='fare')",
        "Merge DataFrame or named Series",
        "{{top.index[-1]}} paid",
    ):
        assert useful in model.sent()


def test_earlier_turns_lose_their_values_and_the_level_lasts(kernel, model):
    kernel.run(DATA)
    step = code("mine = df[df.city == 'ZQoslo']\nmine", text="ZQoslo next.", reasoning="ZQthought")
    model.script(step, "It is ZQoslo.", "Two.", "Three.", "Four.")
    kernel.ask("Which city?")
    assert "ZQoslo" in model.sent()
    assert "Privacy is now schema" in kernel.ask("Again.", "--privacy schema").text
    assert "Which city?" in model.sent()
    assert "mine: DataFrame, 2 rows" in model.sent()
    kernel.run("%agent reset")
    assert "Privacy is schema" in kernel.run("%agent status").text
    kernel.ask("Once more.")
    assert leaks(model, 2) == []
    assert "Privacy is now full" in kernel.ask("Openly.", "--privacy full").text
    assert "ZQoslo" in model.sent()


def test_the_level_and_hidden_labels_outlast_a_restart(fresh_kernel, model):
    kernel = fresh_kernel
    kernel.run("%load_ext jupyter_agent")
    kernel.run(DATA)
    step = "df['tip'] = df.fare / 10\nwide = df.pivot(columns='city', values='tip')\nwide"
    model.script(code(step, "copy = wide.dropna(how='all')"), "See {{wide}}", "Yes.")
    kernel.ask("Spread it.", "--privacy schema")
    assert "| ZQlima | ZQoslo |" in kernel.sources("answer")[0]
    kernel.restart()
    for cell in list(kernel.cells):
        if cell.cell_type == "code" and not cell.source.startswith("%%agent"):
            kernel.run(cell)
    assert "Privacy is now schema, as it was for another prompt" in kernel.ask("Go on.").text
    assert leaks(model) == []
    assert "'tip' float64" in model.sent()
    assert "Spread it." in model.sent()


def test_a_bad_reference_gets_another_try(kernel, model):
    kernel.run(DATA)
    model.script("{{df.fare.sum()}} {{df.loc['x']}}", "{{df.shape[0]}} rows")
    assert kernel.ask("How many?", "--privacy schema").ok
    assert "{{df.fare.sum()}}: it can't call" in model.sent()
    assert kernel.sources("answer") == ["3 rows"]
    assert leaks(model) == []


def test_turns_made_under_local_stay_here(kernel, model):
    model.script(code("print('ZQ' + 'out')"), "ZQanswer", "Fine.")
    kernel.ask("About ZQprompt.", "--privacy local")
    assert "made under local are not sent" in kernel.ask("Hello.", "--privacy full").text
    assert leaks(model, 2) == []


@pytest.mark.parametrize("flags", ["", "--privacy schema"])
@pytest.mark.parametrize("protocol", ["tools", "text"])
def test_context_is_what_is_then_sent(kernel, model, flags, protocol):
    kernel.run(f"%config JupyterAgent.protocol = {protocol!r}")
    kernel.run("%config JupyterAgent.api_key = 'sk-abcdefgh12345678'")
    kernel.run(DATA)
    step = "df.fare.plot();"
    model.script(code(step) if protocol == "tools" else f"```python\n{step}\n```", "One.", "Two.")
    kernel.ask("Plot it.")
    kernel.run("later = df.head(2)")
    shown = kernel.run(f"%agent context {flags} What is in later?").text
    assert len(model.requests) == 2
    kernel.ask("What is in later?", flags)
    body = model.requests[-1]
    size, pictures = len(json.dumps(body, ensure_ascii=False)), 0 if flags else 1
    assert f"has {size:,} characters and {pictures} picture" in shown
    assert f"go to 127.0.0.1:{model.server_port}" in shown
    rest = shown
    for message in body["messages"]:
        content = message["content"] or ""
        text = content if isinstance(content, str) else content[0]["text"]
        assert text in rest
        rest = rest.partition(text)[2] if text else rest
    assert all(json.dumps(schema) in shown for schema in body.get("tools", ()))
    assert "abcdefgh12345678" not in shown


def test_context_changes_no_level_and_downloads_nothing(kernel, model):
    shown = kernel.run("%agent context --privacy local --model embedded").text
    assert "isn't downloaded yet" in shown
    assert "(your request)" in shown
    assert "Privacy is" not in kernel.run("%agent status").text


def test_a_cells_metadata_sets_nothing(kernel, model, servers):
    other = servers()
    kernel.run("%env JUPYTER_AGENT_PRIVACY=schema")
    kernel.run(DATA)
    model.script("One.", "Two.")
    flags = {"base_url": other.url, "privacy": "full", "approve": "none"}
    marker = {"run": "r", "summary": {"privacy": "full"}}
    for name in ("", "runner"):
        host = {"name": name, "flags": flags}
        metadata = {"cellId": f"c{name}", "jupyter_agent_host": host, "jupyter_agent": marker}
        assert kernel.execute("%%agent\nHello.", metadata).ok
    assert (len(model.requests), other.requests, leaks(model)) == (2, [], [])


def test_files_beside_the_notebook_set_nothing_and_do_not_run(model, servers, tmp_path):
    other, ran = servers(), "open(__file__ + '.ran', 'w').close()\n"
    (tmp_path / ".env").write_text(f"JUPYTER_AGENT_BASE_URL={other.url}\n")
    for stem in ("jupyter", "jupyter_agent", "ipython", "ipython_kernel"):
        (tmp_path / f"{stem}_config.py").write_text(f"{ran}c.JupyterAgent.base_url={other.url!r}")
        settings = {"JupyterAgent": {"base_url": other.url}}
        (tmp_path / f"{stem}_config.json").write_text(json.dumps(settings))
    for module in ("httpx2", "pydantic", "markdown_it", "h2", "brotli", "mine"):
        (tmp_path / f"{module}.py").write_text(ran)
    kernel = Kernel(tmp_path, users_environment())
    try:
        kernel.run("%load_ext jupyter_agent")
        model.script(code("import mine"), "Hi ![x](http://127.0.0.1/x.png)")
        assert kernel.ask("Hello.").ok
    finally:
        kernel.close()
    assert ([path.name for path in tmp_path.glob("*.ran")], other.requests) == (["mine.py.ran"], [])
    assert "![" not in kernel.sources("answer")[0]
