"""Seeded property tests of streams and of the history."""

import json
from functools import partial
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from jupyter_agent import Tool, ToolCallAgent
from jupyter_agent.agent.tool import ToolResult
from jupyter_agent.models import remote
from jupyter_agent.models.anthropic import MessagesReader
from jupyter_agent.models.chat import ChatReader
from jupyter_agent.models.providers import CUSTOM, PROVIDERS
from jupyter_agent.models.responses import ResponsesReader
from jupyter_agent.models.transport import read_response
from jupyter_agent.models.wire import Target

from support import claude, streams
from support.replies import Reply, call, error

TEXT = st.text(st.sampled_from(list('ab {}"\\\n\r:é🐧\u2028<>')), max_size=30)
CUTS = st.lists(st.floats(0, 1), max_size=25)


def cut(whole, cuts):
    ends = sorted({int(share * len(whole)) for share in cuts} | {0, len(whole)})
    return [whole[start:end] for start, end in pairwise(ends)]


def read(kind, chunks):
    """The reply, the text that was shown, and the reasoning that was."""
    reader = kind(Target(CUSTOM, "m", "here"))
    deltas = list(read_response(iter(chunks), reader))
    assert reader.complete
    shown = ("".join(d.text for d in deltas if d.reasoning is kind) for kind in (False, True))
    return reader, *shown


@given(
    provider=st.sampled_from([*PROVIDERS, "responses", "messages"]),
    text=TEXT.map(lambda text: text and f"x{text}"),
    arguments=st.lists(TEXT, max_size=3),
    line_end=st.sampled_from([b"\n", b"\r\n"]),
    cuts=CUTS,
)
@settings(max_examples=400)
def test_any_chunking_of_the_bytes_gives_the_same_reply(provider, text, arguments, line_end, cuts):
    calls = [call("python", code=argument) for argument in arguments]
    write, kind = streams.chat_events, ChatReader
    if provider == "responses":
        write, kind = streams.responses_events, ResponsesReader
    if provider == "messages":
        write, kind = partial(claude.events, body={"messages": []}), MessagesReader
    events = write(Reply(text, calls, reasoning="Hm."), provider, 1, (100, 40, 9))
    wire = b"".join(map(streams.as_bytes, events)).replace(b"\n", line_end)
    reader, shown, reasoning = read(kind, cut(wire, cuts))
    message = reader.reply().message
    assert message.content == text
    assert shown == text
    assert reasoning.startswith("Hm.")
    assert [(c.name, json.loads(c.arguments)["code"]) for c in message.tool_calls] == [
        ("python", a) for a in arguments
    ]
    assert (reader.counts.input, reader.counts.cached, reader.counts.output) == (100, 40, 9)


@given(thought=TEXT, text=TEXT.map(lambda text: f"x{text}"), cuts=CUTS)
def test_any_split_of_the_text_parts_reasoning_from_the_answer(thought, text, cuts):
    # In UTF-16 units, as a server in JavaScript may split it.
    units = f"<think>{thought}</think>{text}".encode("utf-16-le")
    halves = "".join(
        chr(int.from_bytes(units[i : i + 2], "little")) for i in range(0, len(units), 2)
    )
    lines = [json.dumps({"choices": [{"delta": {"content": part}}]}) for part in cut(halves, cuts)]
    reader, shown, _ = read(
        ChatReader, [f"data: {line}\n\n".encode() for line in [*lines, "[DONE]"]]
    )
    assert reader.reply().message.content == text
    assert "think" not in shown
    assert shown.encode("utf-16", "surrogatepass").decode("utf-16") == text


MOVES = {
    "call": Reply(calls=[call("rows", count=3)]),
    "long calls": Reply(
        "Looking.", [call("rows", count=900), call("look"), call("rows", count=50)]
    ),
    "bad calls": Reply(calls=[("rows", "{"), call("nothing")]),
    "too many": Reply(calls=[call("rows", count=n) for n in range(12)]),
    "interrupt": Reply(calls=[call("rows", count=1), call("halt"), call("rows", count=2)]),
    "compact": Reply(calls=[call("compact", summary="All is well."), call("rows", count=400)]),
    "cut off": Reply(calls=[("rows", '{"cou')], cut_off=True),
    "empty": Reply(),
    "broken": Reply(calls=[call("rows", count=1)], fault="early end", fault_at=1),
    "refusal": error(401, "No."),
    "overflow": error(400, "Please reduce the length of the messages."),
    "answer": Reply("An answer. " * 40),
}


def test_any_mix_of_interrupts_refusals_and_compactions_gives_a_valid_history(
    provider, monkeypatch
):
    monkeypatch.setenv("JUPYTER_AGENT_CONTEXT_WINDOW", "3000")
    monkeypatch.setattr(remote, "FIRST_WAIT_SECONDS", 0)
    names = ("openai", "anthropic", "gemini", "deepseek", "mistral", "kimi")
    servers = {name: provider(name) for name in names}
    runs = st.tuples(
        st.sampled_from(list(servers)), st.lists(st.sampled_from(list(MOVES)), max_size=7)
    )

    @given(st.lists(runs, min_size=2, max_size=6))
    @settings(max_examples=60)
    def converse(runs):
        rows = Tool(lambda count: "a row\n" * count, name="rows")
        look = Tool(lambda: ToolResult("A chart.", images=(b"png",)), name="look")
        agent = ToolCallAgent(tools=[rows, look], max_steps=6, confirm=lambda question: True)
        agent.tools.add(Tool(agent.stop, name="halt"))
        for number, (name, moves) in enumerate([*runs, ("mistral", [])]):
            server, agent.model = servers[name], f"{name}:m"
            server.lines.clear()
            server.requests.clear()
            server.script(*(MOVES[move] for move in moves))
            server.otherwise = "Done."
            result = agent.run(f"Task {number}.")
            assert not server.refused
            assert all(f"Task {number}." in server.sent(i) for i in range(len(server.requests)))
        assert result.answer == "Done."

    converse()
