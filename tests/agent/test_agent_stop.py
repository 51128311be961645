"""Ending the loop early: Stop, a timeout, and closing the stream."""

import threading
import time

from jupyter_agent import AgentState, RunFinished, Tool, ToolCallAgent

from support.kernel import wait_until
from support.replies import Reply, call


def add(a: int):
    return a + 1


def when(condition, action):
    threading.Thread(target=lambda: wait_until(condition) and action(), daemon=True).start()


def test_stop_closes_the_stream_and_leaves_a_usable_conversation(model):
    model.script(Reply("Never finished.", hold=threading.Event()), "Here.")
    agent = ToolCallAgent()
    when(model.waiting.is_set, agent.stop)
    assert agent.run("One.").stop_reason == "stopped"
    wait_until(model.hung_up.is_set)
    assert agent.run("Two.").answer == "Here."


def test_every_call_has_one_result_after_stop(model):
    began = threading.Event()
    slow = Tool(lambda: began.set() or time.sleep(600), name="slow")
    model.script(Reply(calls=[call("add", a=1), call("slow"), call("add", a=2)]), "Here.")
    agent = ToolCallAgent(tools=[add, slow])
    when(began.is_set, agent.stop)
    assert agent.run("One.").stop_reason == "stopped"
    agent.run("Two.")
    assert model.results() == ["2", "The user stopped this call.", "Not run: the run ended."]


def test_a_tool_that_times_out_is_reported_and_the_run_goes_on(model):
    class Hasty(ToolCallAgent):
        timeout = 2

    model.script(Reply(calls=[call("slow")]), "Too slow.")
    result = Hasty(tools=[Tool(lambda: time.sleep(600), name="slow")]).run("Go.")
    assert result.answer == "Too slow."
    assert model.results() == ["slow timed out after 2 s."]


def test_closing_the_stream_stops_the_run(model):
    model.script(Reply(calls=[call("add", a=1)]), "Here.")
    agent = ToolCallAgent(tools=[add])
    events = agent.stream("One.")
    next(e for e in events if getattr(getattr(e, "message", None), "tool_calls", None))
    events.close()
    assert agent.state is AgentState.FINISHED
    assert isinstance(list(agent.stream("Two."))[-1], RunFinished)
    assert model.results() == ["Not run: the run ended."]
