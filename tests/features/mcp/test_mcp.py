"""The agent with real MCP servers."""

import json
import logging
import os
import socket
import sys
import threading
from dataclasses import replace
from importlib import metadata

import pytest

from jupyter_agent import DataAnalysisAgent, Tool
from jupyter_agent.agent.actions import ActionTaken, UndoneActions
from jupyter_agent.agent.events import Notice, StepStarted
from jupyter_agent.agent.questions import Answer
from jupyter_agent.base.secrets import remembered
from jupyter_agent.features.mcp import kit
from jupyter_agent.features.mcp.schemas import tool_name

from support.kernel import wait_until
from support.mcp_setup import declare, http_server, program, running, shop
from support.replies import Reply, call

KEY = "shop-key-0123456789"


@pytest.fixture(scope="module")
def address():
    with http_server() as address:
        yield address


@pytest.fixture(autouse=True)
def home(tmp_path, tmp_path_factory, monkeypatch):
    """The folder in which servers run."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path_factory.mktemp("config")))
    remembered.clear()
    monkeypatch.setattr(kit, "FIRST_WAIT_SECONDS", 90)
    return tmp_path_factory.mktemp("server")


@pytest.fixture
def agent(model):
    agent = DataAnalysisAgent()
    yield agent
    agent.reset()


@pytest.fixture
def ask(agent, model):
    """Returns the results that the model got. `notices` and `cells` are the last run's."""

    def ask(*calls):
        model.script(*calls, "Done.")
        events = list(agent.stream("Go."))
        assert events[-1].stop_reason == "answered", events[-1].error
        ask.notices = "\n".join(e.text for e in events if isinstance(e, Notice))
        ask.cells = [e.code for e in events if isinstance(e, StepStarted)]
        return model.results()[-len(calls) :] if calls else []

    return ask


def kit_of(agent):
    return next(one for one in agent._workspace.kits if isinstance(one, kit.McpKit))


def mcp_tools(agent):
    return [tool.name for tool in kit_of(agent).known_tools()]


@pytest.mark.parametrize("transport", ["stdio", "mcp", "sse"])
def test_words_tables_pictures_and_errors(transport, ask, agent, model, address, home, tmp_path):
    declare(shop=program(home) if transport == "stdio" else {"url": f"{address}/{transport}"})
    total, table, picture, refusal = ask(
        shop("add", a=2, b=40), shop("orders"), shop("logo"), shop("refuse")
    )
    assert total == "42"
    assert 'Called add on the MCP server shop with {"a": 2, "b": 40}.' in ask.notices
    assert "3 rows, 3 columns" in table
    assert json.loads((tmp_path / "shop_orders.json").read_bytes())[0]["town"] == "Zürich"
    assert "shown to the user" in picture
    assert "data:image/png" in json.dumps(model.requests[-1])
    assert "no such customer" in refusal
    assert ["shop_orders.json" in ask.cells[0], "shop_logo.png" in ask.cells[1]] == [True, True]
    assert bool(running(home)) == (transport == "stdio")
    agent.reset()
    wait_until(lambda: not running(home))


@pytest.mark.heavy
@pytest.mark.parametrize("transport", ["mcp", "sse"])
def test_a_result_may_be_longer_than_the_sdks_limit_for_an_event(transport, ask, model, address):
    declare(shop={"url": f"{address}/{transport}"})
    (table,) = ask(shop("orders", count=8000))
    assert "8,000 rows" in table
    assert len(table) < 2000


def test_a_file_overwrites_nothing_and_the_same_result_is_kept_once(ask, address, tmp_path):
    declare(shop={"url": f"{address}/mcp"})
    (tmp_path / "shop_orders.json").write_text("mine")
    (tmp_path / "shop_orders_2.json").symlink_to(tmp_path / "elsewhere")
    ask(shop("orders"), shop("orders", count=4), shop("orders", count=3))
    assert (tmp_path / "shop_orders.json").read_text() == "mine"
    assert sorted(os.listdir()) == [f"shop_orders{n}.json" for n in ("", "_2", "_3", "_4")]


def test_a_table_that_may_not_be_saved_is_still_read(ask, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    monkeypatch.setenv("JUPYTER_AGENT_RULES", "deny create")
    (table,) = ask(shop("orders"))
    assert "rules forbid" in table
    assert "Oslo" in table
    assert os.listdir() == ask.cells == []


def test_paged_lists_and_odd_tools_suit_a_strict_provider(provider, address, monkeypatch):
    declare(paged={"url": f"{address}/paged/mcp"})
    monkeypatch.setenv("JUPYTER_AGENT_APPROVE", "none")
    model, odd = provider("gemini"), tool_name("paged", "odd/name")
    own = Tool(lambda: "Own.", name="mcp__paged__last")
    agent = DataAnalysisAgent(model="gemini:any", tools=[own])

    def use_it(request):
        (offered,) = [t["function"] for t in request["tools"] if t["function"]["name"] == odd]
        assert len(offered["description"]) <= 1000
        argument = next(iter(offered["parameters"]["properties"]))
        return Reply(calls=(call(odd, **{argument: 1}), call(own.name), call("python", code="7")))

    model.script(Reply(calls=(call("more_tools", name=odd),)), use_it, "Done.")
    assert agent.run("Go.").answer == "Done."
    assert model.results()[1:] == ["odd/name got {'$filter': 1}", "Own.", "7"]
    assert len(mcp_tools(agent)) == 5
    assert odd not in [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    agent.reset()


def test_the_text_protocol(agent, model, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    monkeypatch.setenv("JUPYTER_AGENT_PROTOCOL", "text")
    model.script(
        '<tool_call>{"name": "mcp__shop__add", "arguments": {"a": 20, "b": 3}}</tool_call>',
        "```python\nmcp__shop__add(50, b=7)\n```",
        "<solution>23 and 57</solution>",
    )
    assert agent.run("Go.").answer == "23 and 57"
    assert "<observation>\n23\n" in model.sent()
    assert "<observation>\n57\n" in model.sent()


def test_bad_arguments_can_be_fixed(ask, address):
    declare(shop={"url": f"{address}/mcp"})
    broken = Reply(calls=(("mcp__shop__add", '{"a": 1, "b"'),))
    missing, wrong, not_json = ask(shop("add", a=1), shop("add", a=1, b="two"), broken)
    assert "b must be given" in missing
    assert "valid integer" in wrong
    assert "not valid JSON" in not_json


@pytest.mark.parametrize(
    ("settings", "asked"),
    [
        ({}, ["drop"]),
        ({"APPROVE": "all"}, ["orders", "drop"]),
        ({"APPROVE": "none"}, []),
        ({"PRIVACY": "local"}, ["drop"]),
        ({"RULES": "allow mcp__shop__drop, ask mcp__shop__orders"}, ["orders"]),
    ],
)
def test_which_calls_are_asked_about(settings, asked, ask, agent, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    for name, value in settings.items():
        monkeypatch.setenv(f"JUPYTER_AGENT_{name}", value)
    questions = []
    agent.confirm = lambda question: not questions.append(question)
    assert "Dropped" in ask(shop("orders"), shop("drop", table="old"))[1]
    assert [q.splitlines()[-1] for q in questions] == [f"Call mcp__shop__{n}?" for n in asked]


def test_a_tool_that_does_not_say_counts_as_open_world(ask, address):
    declare(shop={"url": f"{address}/mcp"})
    assert "Nothing ran" in ask(shop("look_up"))[0]


def test_a_server_behind_a_companys_proxy(ask, agent, address, company):
    declare(shop={"url": company.publish(f"{address}/any/mcp", "shop.test")})
    company.use("ALL_PROXY", "socks5", bundle="")
    ask()
    assert "shop.test has a certificate that isn't trusted" in ask.notices
    agent.reset()
    company.use("ALL_PROXY", "socks5")
    assert "42" in ask(shop("add", a=40, b=2))[0]


def test_a_call_that_may_change_something_is_named_by_undo(agent, model, address):
    declare(shop={"url": f"{address}/mcp"})
    agent.confirm = lambda question: "spared" not in question
    model.script(shop("add", a=1, b=2), shop("drop", table="spared"), shop("drop", table="x"), "Ok")
    (line,) = UndoneActions(
        [e.action for e in agent.stream("Go.") if isinstance(e, ActionTaken)]
    ).left_lines
    assert 'drop on the MCP server shop with {"table": "x"}' in line


def test_only_numbers_that_a_cell_shows_are_traced(agent, model, address):
    declare(shop={"url": f"{address}/mcp"})
    answer = "It is 4217. There are 738 orders, and one is of 3.5."
    model.script(shop("add", a=4000, b=217), shop("orders", count=738), answer, answer)
    assert list(agent.stream("Go."))[-1].checked.untraced == ("4217",)


def test_under_schema_a_results_keys_are_not_sent_as_names(ask, model, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "schema")
    # Escaped, so that the model's own call doesn't hold the name.
    (result,) = ask(shop("echo", text='{"\\u004covelace": [1, 2], "Hopper": [3, 4]}'))
    assert "Loaded" in result
    assert "Lovelace" not in model.sent()


def test_the_user_can_edit_a_call(ask, agent, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    edit = Answer("edit", '{"table": "scratch"}')
    usual = agent._options
    monkeypatch.setattr(agent, "_options", lambda: replace(usual(), respondent=lambda _: edit))
    (result,) = ask(shop("drop", table="ledger"))
    assert "'scratch'" in result
    assert "ledger" not in result
    agent.reset()
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "schema")
    (result,) = ask(shop("drop", table="ledger"))
    assert "The user changed it." in result
    assert "scratch" not in result


def test_a_refused_call_never_reaches_the_server(ask, agent, address):
    declare(shop={"url": f"{address}/mcp"})
    assert "Nothing ran" in ask(shop("drop", table="precious"))[0]
    agent.confirm = lambda question: True
    assert "precious" not in ask(shop("drop", table="other"))[0]


def test_under_local_a_remote_server_is_not_contacted(ask, agent, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    monkeypatch.setattr("jupyter_agent.features.mcp.config.Entry.is_remote", True)
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "local")
    ask()
    assert "remote MCP server shop is not used" in ask.notices
    assert kit_of(agent).servers.by_name["shop"].connection is None


def test_under_schema_no_value_is_sent(ask, model, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    monkeypatch.setenv("JUPYTER_AGENT_PRIVACY", "schema")
    ask(shop("orders"), shop("add", a=70000, b=4321), shop("refuse"), shop("logo"))
    sent = json.dumps(model.requests)
    assert [value for value in ("Oslo", "74321", "Ada", "data:image") if value in sent] == []
    assert "amount" in sent


def test_keys_reach_the_server_and_nothing_else(ask, model, address, monkeypatch, caplog):
    monkeypatch.setenv("SHOP", KEY)
    caplog.set_level(logging.INFO)
    declare(
        shop={"url": f"{address}/locked/mcp", "headers": {"Authorization": "Bearer ${SHOP}"}},
        unknown={"url": f"{address}/locked/mcp?key=another-secret"},
    )
    ask(shop("echo", text=f"who,key\nAda,{KEY}\nBo,none"), shop("echo", text=f"It is {KEY}."))
    assert "unknown is not available. It answered with HTTP 401. Check the key" in ask.notices
    assert "A key of shop was in the table" in ask.notices
    with open("shop_echo.csv") as file:
        seen = json.dumps([model.requests, ask.notices, file.read(), caplog.text])
    assert KEY not in seen
    assert "another-secret" not in seen


@pytest.mark.parametrize("transport", ["mcp", "sse"])
def test_stop_cancels_the_call_on_the_server(transport, ask, agent, model, address, tmp_path):
    declare(shop={"url": f"{address}/{transport}"})
    sign = tmp_path / "sign"
    model.script(shop("hang", sign=str(sign)))
    threading.Thread(target=lambda: wait_until(sign.exists) and agent.stop(), daemon=True).start()
    assert agent.run("Go.").stop_reason == "stopped"
    wait_until(lambda: sign.read_text() == "cancelled")
    assert ask(shop("add", a=1, b=2)) == ["3"]


def test_a_server_that_dies_fails_that_call_only(ask, home, monkeypatch):
    monkeypatch.setenv("UNSHARED", "own")
    declare(shop=program(home))
    death, after = ask(shop("die"), shop("variable", name="UNSHARED"))
    assert "may have had its effect" in death
    assert "It last wrote: Out of memory." in death
    assert after == "unset"
    assert "sleep" not in [process.name() for process in running(home)]


@pytest.mark.heavy
def test_a_server_that_hangs_fails_that_call_only(ask, agent, home, tmp_path):
    declare(shop=program(home))
    agent.timeout = 8
    hung, after = ask(shop("hang", sign=str(tmp_path / "sign"), block=True), shop("add", a=1, b=2))
    assert "timed out after 8 s" in hung
    assert after == "3"
    assert "sleep" not in [process.name() for process in running(home)]


@pytest.mark.heavy
def test_a_server_that_died_between_calls_fails_none(ask, home):
    declare(shop=program(home))
    ask()
    next(p for p in running(home) if "-S" not in p.cmdline()).kill()
    assert ask(shop("add", a=1, b=2)) == ["3"]


@pytest.mark.heavy
@pytest.mark.parametrize("transport", ["mcp", "sse"])
def test_a_web_server_that_goes_and_comes_back(transport, ask):
    with http_server() as address:
        declare(shop={"url": f"{address}/{transport}"})
        assert ask(shop("add", a=1, b=1)) == ["2"]
    port = address.rpartition(":")[2]
    with http_server(port):
        after, death, gone = ask(shop("add", a=1, b=2), shop("die"), shop("add", a=1, b=3))
    assert after == "3"
    assert "The MCP server shop failed" in death
    assert "can't be reached" in gone


def test_dead_servers_are_reported_once_and_the_others_work(ask, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        declare(
            absent={"command": "no-such-program"},
            crashing={"command": sys.executable, "args": ["-c", "exit('No database.')"]},
            closed={"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
            lost={"url": f"{address}/nowhere"},
            broken={"command": "x", "args": "y"},
            shop={"url": f"{address}/mcp"},
        )
        assert ask(shop("add", a=1, b=2)) == ["3"]
        causes = ("no-such-program can't be run", "No database.", "reached", "404", "'broken'")
        assert [cause for cause in causes if cause not in ask.notices] == []
        ask()
    assert ask.notices == ""


def test_a_silent_server_is_waited_for_once(ask, agent, home, monkeypatch):
    declare(silent={"command": "sleep", "args": [600], "cwd": str(home)})
    monkeypatch.setattr(kit, "FIRST_WAIT_SECONDS", 0.1)
    ask()
    assert "silent is still starting" in ask.notices
    monkeypatch.setattr(kit, "FIRST_WAIT_SECONDS", 600)
    ask()
    assert kit_of(agent).servers.by_name["silent"].is_starting
    wait_until(lambda: len(running(home)) == 2)
    declare()
    ask()
    wait_until(lambda: not running(home))


def test_the_setting_turns_them_off(ask, agent, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    ask()
    server = kit_of(agent).servers.by_name["shop"]
    assert server.is_connected
    monkeypatch.setenv("JUPYTER_AGENT_MCP", "false")
    ask()
    assert not server.is_connected
    assert mcp_tools(agent) == []


def test_a_missing_sdk_says_how_to_install_it(ask, address, monkeypatch):
    declare(shop={"url": f"{address}/mcp"})
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda n: version("absent" if n == "mcp" else n))
    ask()
    assert '%pip install "mcp>=' in ask.notices
