"""Faults at each point of a run, and what is retried."""

import re
import threading

import pytest

from jupyter_agent import Notice, Progress, Tool, ToolCallAgent
from jupyter_agent.agent import asking
from jupyter_agent.models import remote

from support.replies import STREAM_FAULTS, Raw, Reply, call, error

CAUSES = {
    "429": "rate limit",
    "500": "server error",
    "html": "HTML page",
    "error under 200": "server error",
    "error in the stream": "server error",
    "reset": "connection .* broke",
    "stall": "stalled",
    "early end": "ended early",
    "garbage": "garbled",
}
_OVERLOADED = '{"error": {"code": 502, "message": "Overloaded."}}'
_WHOLE_FAULTS = {
    "429": error(429, "Slow down.", "rate_limit_exceeded"),
    "500": Raw(500, "<h1>Oops</h1>"),
    "html": Raw(200, "\n<!doctype html><title>Sign in</title>"),
    "error under 200": Raw(200, _OVERLOADED),
    "error in the stream": Raw(200, f": busy\n\ndata: {_OVERLOADED}\n\n"),
}


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 0.001)


def with_fault(reply, fault, at=1):
    return (
        Reply(reply.text, reply.calls, fault=fault, fault_at=at)
        if fault in STREAM_FAULTS
        else _WHOLE_FAULTS[fault]
    )


def counting_agent():
    done = []
    return ToolCallAgent(tools=[Tool(lambda step: done.append(step), name="do")]), done


def notices(events):
    return "\n".join(event.text for event in events if isinstance(event, Notice))


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_API", request.param)


@pytest.fixture(params=CAUSES)
def fault(request, monkeypatch):
    if request.param == "stall":
        monkeypatch.setenv("JUPYTER_AGENT_STALL_TIMEOUT", "0.5")
    return request.param


RUN = [
    Reply("First.", [call("do", step=1), call("do", step=2)]),
    Reply(calls=[call("do", step=3)]),
    Reply("All three are done."),
]


@pytest.mark.parametrize("at", [0, 0.6, 1], ids=["at once", "midway", "at the very end"])
def test_a_temporary_fault_before_every_reply_runs_each_step_once(model, api, fault, at):
    for reply in RUN:
        model.script(with_fault(reply, fault, at), reply)
    agent, done = counting_agent()
    events = list(agent.stream("Go."))
    assert (events[-1].answer, done) == ("All three are done.", [1, 2, 3])
    assert len(re.findall(f"(?m){CAUSES[fault]}.* Retrying.$", notices(events))) == 3
    assert model.requests[0::2] == model.requests[1::2]


@pytest.mark.parametrize("point", range(3))
def test_a_lasting_fault_is_named_and_the_next_prompt_works(model, api, fault, point, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_MAX_RETRIES", "1")
    model.script(*RUN[:point], *[with_fault(RUN[point], fault)] * 2, "Back again.")
    agent, done = counting_agent()
    result = agent.run("Go.")
    assert (result.stop_reason, done) == ("error", [[], [1, 2], [1, 2, 3]][point])
    assert re.search(CAUSES[fault], result.error)
    assert agent.run("And now?").answer == "Back again."


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(401, "Incorrect key.", "invalid_api_key"), "wants an API key"),
        (
            Raw(400, [{"error": {"code": 400, "message": "API key not valid."}}]),
            "API key not valid",
        ),
        (error(429, "Out.", "insufficient_quota"), "quota or credit"),
        (error(429, "Out.", "credit_balance_exhausted"), "quota or credit"),
        (error(429, "Out.", "billing_hard_limit_reached"), "quota or credit"),
        (Raw(200, {"error": {"code": 402, "message": "Top up."}}), "quota or credit"),
        (error(404, "No such model.", "model_not_found"), "has no model scripted"),
        (error(400, "Blocked.", "content_filter"), "content filter"),
        (Raw(422, {"object": "error", "message": {"detail": [{"loc": ["seed"]}]}}), "seed"),
        (error(429, "Later.", retry_after="3600"), "a wait of 3600 s"),
    ],
)
def test_what_waiting_cannot_fix_is_not_retried(model, response, message):
    model.otherwise = response
    assert message in ToolCallAgent().run("Go.").error
    assert len(model.requests) == 1


def waits(events):
    lines = (event.text for event in events if isinstance(event, Progress))
    return [
        float(re.fullmatch(r".*(?:Busy|Wait)\)\. Retry \d+ in (.*) s", line)[1]) for line in lines
    ]


def test_waits_double_with_jitter_and_obey_the_server(model, monkeypatch):
    slept = []
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 1)
    monkeypatch.setattr(remote.time, "sleep", slept.append)
    model.script(*[error(503, "Busy.")] * 3, error(429, "Wait.", retry_after="20"))
    model.script(error(429, "Wait.", retry_after_ms="1500"), "Done.")
    events = list(ToolCallAgent().stream("Go."))
    assert events[-1].answer == "Done."
    assert all(1 < wait / base < 1.25 for wait, base in zip(slept, [1, 2, 4, 20, 1.5], strict=True))
    assert waits(events) == [round(wait, 1) for wait in slept]


def test_the_reason_for_a_wait_is_shown_without_the_key(model, monkeypatch):
    monkeypatch.setenv("JUPYTER_AGENT_API_KEY", "a-key-of-mine")
    model.script(error(429, "a-key-of-mine may send 3 a minute."), "Done.")
    (shown,) = [e.text for e in ToolCallAgent().stream("Go.") if isinstance(e, Progress)]
    assert "rate limit (status 429: *** may send 3 a minute). Retry 1 in" in shown


def test_a_slow_reply_is_reported_again_and_again_and_still_taken(model, monkeypatch):
    monkeypatch.setattr(asking, "NOTICE_SECONDS", 0.2)
    release, shown = threading.Event(), []
    model.script(Reply("Done.", hold=release))

    def hear(event):
        if isinstance(event, Progress):
            shown.append(event.text)
        if len(shown) == 2:
            release.set()

    assert ToolCallAgent().run("Go.", on_event=hear).answer == "Done."
    assert shown[1].startswith("Still waiting for the model scripted after")
    assert len(model.requests) == 1


def test_the_reason_for_a_long_wait_stays_in_view(model, monkeypatch):
    monkeypatch.setattr(asking, "NOTICE_SECONDS", 0.4)
    model.script(error(429, "Wait.", retry_after="1"), "Done.")
    texts = [e.text for e in ToolCallAgent().stream("Go.") if isinstance(e, Progress)]
    assert "Retry 1" in texts[-1]


def test_a_wait_can_be_stopped(model):
    model.script(error(429, "Wait.", retry_after="100"))
    agent = ToolCallAgent()

    def stop_soon(event):
        if isinstance(event, Progress):
            threading.Thread(target=agent.stop).start()

    assert agent.run("Go.", on_event=stop_soon).stop_reason == "stopped"
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "event",
    [
        "[]",
        "7",
        '{"choices": [{"delta": {"content": 5}}]}',
        '{"choices": [{"delta": {"tool_calls": "x"}, "finish_reason": "stop"}]}',
        '{"usage": {"prompt_tokens": "many"}}',
        '{"type": "response.completed", "response": {"output": [{"type": "function_call"}]}}',
    ],
)
def test_json_of_the_wrong_shape_is_a_fault_and_no_crash(model, api, event):
    model.otherwise = Raw(200, f"data: {event}\n\n")
    assert re.search("garbled|ended early", ToolCallAgent().run("Go.").error)


def test_what_the_model_wrote_does_not_decide_the_kind_of_fault(model):
    details = {"code": "tool_use_failed", "failed_generation": 'df["credit_balance"]'}
    model.script(Raw(400, {"error": details}), "Done.")
    assert ToolCallAgent().run("Go.").answer == "Done."


def test_one_kind_of_fault_does_not_use_up_anothers_retries(model):
    model.script(*[_WHOLE_FAULTS["429"]] * 3, _WHOLE_FAULTS["html"], "Done.")
    assert ToolCallAgent().run("Go.").answer == "Done."


def test_an_overflow_with_nothing_to_shorten_is_tried_once_more(model):
    model.script(error(400, "Context size has been exceeded."), "Done.")
    assert ToolCallAgent().run("Go.").answer == "Done."


@pytest.mark.parametrize(("text", "sent"), [("caf\udce9.csv", "caf?.csv"), ("café 🐧", "café 🐧")])
def test_half_a_surrogate_pair_does_not_fail_the_request(model, text, sent):
    model.script("Done.")
    assert ToolCallAgent().run(text).answer == "Done."
    assert model.requests[0]["messages"][-1]["content"] == sent
