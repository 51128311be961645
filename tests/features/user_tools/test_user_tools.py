"""The user's functions as tools, and picking among many."""

import json
import subprocess
import sys

import pytest
from nbformat import from_dict

from support.exports import exported
from support.kernel import users_environment
from support.replies import call, calls
from support.tool_requests import TOOLS_SOURCE

TOOLS = '''\
import enum
from datetime import date
import pandas as pd
from jupyter_agent import add_tool, tool

class Unit(enum.Enum):
    EUR = "euro"

@tool
def orders(since: date, unit: Unit = Unit.EUR, note: str = "") -> pd.DataFrame:
    """Orders from the warehouse.

    Args:
        since: The first day.
    """
    return pd.DataFrame({"amount": range(7000, 9000)})

def total(frame: pd.DataFrame, factor: int = 1) -> int:
    """The sum of the amounts."""
    return int(frame.amount.sum()) * factor

add_tool(total)
'''


@pytest.fixture(autouse=True)
def _no_added_tools(kernel):
    kernel.execute(
        "__import__('importlib').import_module('jupyter_agent.features.user_tools.registry')"
        "._added.clear()"
    )


def test_a_result_goes_to_the_next_tool_by_name_and_the_export_runs_without_us(
    kernel, model, tmp_path
):
    kernel.run(TOOLS + "import numpy as np\ntwice = np.int64(2)")
    model.script(
        calls(
            call("orders", since="2024-01-31", unit="euro", note='a"\n)b'),
            call("total", frame="$orders_result", factor="twice"),
        ),
        "It is 31,998,000.",
    )
    kernel.ask("Total the orders.")
    schema = model.offered(0)["orders"]
    assert schema["description"] == "Orders from the warehouse."
    assert schema["parameters"]["properties"]["since"]["description"] == "The first day."
    assert schema["parameters"]["required"] == ["since"]
    assert "variable: DataFrame" in json.dumps(model.offered(0)["total"])
    assert kernel.sources("step")[1] == (
        "total_result = total(frame=orders_result, factor=twice)\ntotal_result"
    )
    assert "8123" not in model.sent()
    assert "#cell-id" in kernel.sources("answer")[0]
    exported(tmp_path, from_dict(kernel.cells), "out.py")
    script = (tmp_path / "out.py").read_text() + "\nprint(total_result)"
    assert "import add_tool" not in script
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("31998000\n"), done.stderr


def test_arguments_are_checked_before_anything_runs(kernel, model):
    kernel.run(TOOLS + "town = 'Ostrava'\nsales = orders(None)")
    model.script(
        calls(
            call("total", frame="town"),
            call("total", frame="sale"),
            call("total", frame="sales", factor="$town"),
            call("total"),
            call("orders", since="soon"),
            call("orders", since="2024-01-01", x=1),
            call("orders", since="2024-01-01", note="town"),
        ),
        "No.",
    )
    kernel.ask("Total.")
    faults = ["DataFrame, and town is str", "would do: sales", "int, and town is str"]
    faults += ["frame must be given", "valid date", "it has no x"]
    assert [f for f, told in zip(faults, model.results(), strict=False) if f not in told] == []
    (step,) = kernel.sources("step")
    assert 'note="town"' in step


def test_a_function_is_named_as_a_cell_can_reach_it(kernel, model):
    kernel.run(
        "import statistics, jupyter_agent\n"
        "class Shop:\n    def stock(self, item): return 3\n"
        "shop = Shop()\nvalues = [1, 2]\n"
        "def log(text: 'Unknown') -> None: print('old')\n"
        "for f in (statistics.mean, shop.stock, log): jupyter_agent.add_tool(f)\ndel f\n"
        "jupyter_agent.add_tool(lambda n: n + 1, name='bump');"
    )
    kernel.run("def log(text: str, loud: bool = False) -> None: print('new')")
    asked = [("mean", {"data": "$values"}), ("stock", {"item": "tea"}), ("bump", {"n": 1})]
    model.script(calls(*(call(n, **a) for n, a in asked), call("log", text="x", loud=True)), "Ok.")
    ran = kernel.ask("Go.")
    assert kernel.sources("step") == [
        "from statistics import mean\n\nmean_result = mean(data=values)\nmean_result",
        'stock_result = shop.stock(item="tea")\nstock_result',
        'log(text="x", loud=True)',
    ]
    assert model.results()[2:] == ["2", "new"]
    assert "No cell can name the tool bump" in ran.text


def test_the_users_edit_of_a_call_that_has_no_cell_reaches_the_model(kernel, model):
    kernel.run("import jupyter_agent\njupyter_agent.add_tool(lambda n: n + 1, name='bump');")
    kernel.execute("%config JupyterAgent.rules = 'ask bump'")
    model.script(calls(call("bump", n=1)), "Ok.")
    kernel.execute("%%agent\nGo.", {"cellId": "c"}, typed=["e", "{'n': 5}", ""])
    assert "{'n': 5}\n\nNothing ran." in model.results()[0]


def test_the_signatures_that_analysts_write(kernel, model):
    kernel.run(
        "import pandas as pd, pydantic\nfrom jupyter_agent import tool\n"
        "sales = pd.DataFrame({'town': ['Ost' + 'rava']})\n"
        "class Cut(pydantic.BaseModel):\n"
        "    share: float\n"
        "    _percent = pydantic.field_validator('share')(lambda v: v / 100)\n"
        "@tool\ndef show(table, parts: list[pd.DataFrame], since: pd.Timestamp, cut: Cut,\n"
        "         df: pd.DataFrame = sales, town: str = sales.town[0]) -> None:\n"
        "    print(table, len(parts), since.day_name(), cut.share)"
    )
    given = {"table": "sales", "parts": ["$sales", "sales"], "since": "2025-01-01"}
    model.script("Hello.", calls(call("show", **given, cut={"share": 50})), "Shown.")
    kernel.ask("Hello.", "--privacy schema")
    assert "Ostrava" not in json.dumps(model.requests)
    kernel.ask("Show it.", "--privacy full")
    assert model.offered()["show"]["parameters"]["properties"]["town"]["default"] == "Ostrava"
    assert model.results()[0].startswith("sales 2 Wednesday 0.5\n")


def test_calls_are_guarded_and_private_like_any_step(kernel, model, tmp_path):
    (tmp_path / "keep.txt").write_text("x")
    kernel.run(
        "import os\nfrom jupyter_agent import tool\n"
        "@tool\ndef tidy(): os.remove('keep.txt')\n"
        "@tool\ndef best(): return 'Ost' + 'rava'\n"
        "@tool\ndef chart(): pass"
    )
    model.script(calls(call("tidy"), call("best")), "It is {{best_result}}.")
    ran = kernel.ask("Go.", "--privacy schema")
    assert (tmp_path / "keep.txt").exists()
    assert "Ostrava" not in model.sent()
    assert kernel.sources("answer") == ["It is Ostrava."]
    assert "Two tools are named chart" in ran.text


def test_tools_are_listed_and_switched(kernel, model):
    kernel.run(TOOLS)
    assert "Did you mean total?" in kernel.run("%agent tools off totl").text
    kernel.run("%agent tools off total char* shell later")
    kernel.run("@tool\ndef later(): pass")
    listing = kernel.run("%agent tools").text.splitlines()
    assert ["off", "total", "The"] in [line.split()[:3] for line in listing]
    states = {line.split()[1]: line.split()[0] for line in listing}
    assert (states["plan"], states["browser"], states["shell"]) == ("on", "on", "off")
    model.script(calls(call("total", frame="x")), "No.", "Yes.")
    kernel.ask("Total.")
    assert list(model.offered()) == ["python", "load_data", "more_tools", "orders"]
    assert "There is no tool 'total'" in model.results()[0]
    kernel.run("%agent tools on *")
    kernel.ask("Again.")
    assert {"total", "chart"} < set(model.offered())


def test_packages_add_tools_by_entry_point(model, tmp_path):
    (tmp_path / "rates.py").write_text("def rate(code: str): return 1.25\nTOOLS = [rate]")
    (info := tmp_path / "rates-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: rates\nVersion: 1")
    (info / "entry_points.txt").write_text("[jupyter_agent.tools]\na = gone:X\nb = rates:TOOLS")
    model.script(calls(call("rate", code="usd")), "It is 1.25.")
    program = (
        "import jupyter_agent as j\n"
        "say = lambda e: isinstance(e, j.Notice) and print(e.text)\n"
        "print(j.DataAnalysisAgent().run('Rate?', on_event=say).cells[0].source)"
    )
    environment = users_environment() | {"PYTHONPATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=environment
    )
    assert "The tools of gone:X can't be loaded" in done.stdout, done.stderr
    assert 'from rates import rate\n\nrate_result = rate(code="usd")' in done.stdout


@pytest.fixture
def crowded(kernel):
    kernel.execute(TOOLS_SOURCE, counted=False)
    kernel.execute(
        "from jupyter_agent import tool\n"
        "@tool\ndef penguin_census(island: str):\n    'Count nesting birds on an island.'\n"
    )
    return kernel


def test_of_many_tools_the_relevant_are_sent_and_the_rest_can_be_found(crowded, model):
    model.script("Many.", calls(call("more_tools", name="count birds")), "Found.")
    crowded.ask("How many penguins are nesting on Dream?")
    assert "penguin_census" in model.offered()
    assert len(json.dumps(model.requests[0])) < 6000
    crowded.ask("Show the overdue invoices.")
    assert "penguin_census" not in model.offered(1)
    assert "search 501 by keywords" in model.offered(1)["more_tools"]["description"]
    assert "penguin_census" in model.offered(2)


def test_a_plan_and_a_shipped_skill_stay_within_the_same_size(crowded, model):
    model.script("No.")
    crowded.ask("Find out why the penguins stopped nesting this month, and write it up.")
    assert {"plan", "penguin_census"} < set(model.offered())
    assert "the skill tool has write-report" in model.sent()
    assert len(json.dumps(model.requests[0])) < 6000


def test_the_model_may_choose_instead(crowded, model):
    crowded.execute("%config JupyterAgent.retrieval = 'model'")
    model.script("1. `penguin_census`\n2. write-report", "Many.")
    crowded.ask("Tally the Adélies.")
    assert "penguin_census: Count nesting birds" in model.sent(0)
    assert list(model.offered())[4:] == ["skill", "penguin_census"]
    assert "follow the skill write-report" in model.sent()


def test_of_many_notes_the_relevant_are_sent_and_the_rest_can_be_found(kernel, model):
    kernel.execute(
        "from jupyter_agent import add_software\n"
        "for n in range(80): add_software(f'lib{n}', 'Formats slides for the board meeting.')\n"
        "add_software('geo', 'Turns postcodes into coordinates.')\n"
        "add_software('fx', 'Has the exchange rates of each currency.')"
    )
    model.script(calls(call("more_tools", name="currency forecast")), "Done.")
    kernel.ask("Map the postcode column.")
    kernel.execute("for name in add_software(): add_software(name, None)")
    assert "Turns postcodes" in model.sent(0)
    assert "slides" not in model.sent(0)
    assert "exchange rates" in model.results()[0]
    assert "the skill time-series" in model.results()[0]


def test_a_rule_on_any_built_in_tool_holds_in_the_default_mode(kernel, model):
    names = [line.split()[1] for line in kernel.run("%agent tools").text.splitlines()]
    rules = ", ".join(f"ask {name}" for name in [*names, "delegate", "powershell"])
    kernel.execute(f"%config JupyterAgent.rules = {rules!r}")
    model.script("Hello.")
    ran = kernel.ask("Hello.")
    assert ran.ok, ran.text


def test_in_the_text_protocol_code_that_calls_a_tool_stays_code(kernel, model):
    kernel.run(TOOLS + "sales = orders(None)\n%config JupyterAgent.protocol = 'text'")
    by_name = '<tool_call>{"name": "total", "arguments": {"frame": "sales"}}</tool_call>'
    model.script("```python\ntotal(sales[:1])\n```", by_name, "<solution>Done.</solution>")
    kernel.ask("Total.")
    assert kernel.sources("step") == [
        "total(sales[:1])",
        "total_result = total(frame=sales)\ntotal_result",
    ]
