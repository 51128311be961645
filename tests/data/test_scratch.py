"""The agent's own leftovers and the user's tools don't pass for the user's data."""

import pandas as pd
import pytest

from support.briefings import Listener
from support.replies import chart, code


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_loop_variables_wait_until_they_are_asked_for_or_bound_again():
    model = Listener(df=pd.DataFrame({"a": [1, 2]}), row=0)
    model.request()
    news = model.step("for i, part in df.groupby('a'):\n    total = i\nfor row in [7]: pass")
    assert news.split("\n")[1:] == ["total: int 2", "row: int 7"]
    assert model.step("for i, part in df.groupby(-df.a): pass") == ""
    assert model.request("I want more.") == ""
    assert "part: DataFrame" in model.request("What is in part?")
    model.variables["i"] = "mine"
    assert "i: str 'mine'" in model.request()


def test_tools_charts_and_earlier_steps_take_little_of_a_request(kernel, model):
    kernel.execute(
        "import pandas as pd, jupyter_agent\nfrom jupyter_agent import add_tool\n"
        "sales = pd.DataFrame({'k': ['a', 'b', None], 'v': [1, 2, 3]})\n"
        "prepared = 'mine'\n"
        "def helper(): pass\n"
        "def stock():\n    'In stock.'\n"
        "add_tool(stock);"
    )
    parts = "\n".join(f"part_{n} = sales.head({n})" for n in range(6))
    model.script(code(parts), chart("sales.tail(9)", "bar", x="k", y="v"), "Drawn.", "Hello.")
    kernel.ask("Go.")
    assert "ariables" not in model.results()[1]
    kernel.run("%agent reset")
    kernel.ask("Hello.")
    kernel.execute("jupyter_agent.features.user_tools.registry._added.clear()")
    lines = model.sent().partition("Variables:\n")[2].split("\n")[:-2]
    described = {line.partition(":")[0] for line in lines[:-1] if not line.startswith(" ")}
    assert described == {"sales", "prepared", "helper", "pd", "part_0", "part_4", "part_5"}
    assert lines[-1].endswith("part_3, part_2, part_1")
