"""The conversation as a small model reads it best: examples first, and every call as code.

Given tool schemas, such a model calls none and makes up the outputs. It does write code well.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from ...agent.messages import Message, ToolCall, code_in
from ...agent.model import Model, Reply, Replying, Request, ToolSchema
from ...agent.observations import DATA_END, DATA_START, FIGURE_NOTE, shorten
from ...base.markdown import fenced
from ...models.text_protocol import parse_reply, recover_calls
from ..findings import AFTER_A_STEP
from ..tools.load_data import CELL_FOLLOWS
from . import prompt

OPEN_FENCE = "```python\n"
MAX_REPLY_TOKENS = 600
# On a CPU, reading an output takes a second for each hundred characters.
OUTPUT_CHARACTERS = 500
_BEFORE_THE_ERROR = re.compile(r"(?s)\A.*\n(?=\w+(?:Error|Exception): )")
_CELL_NAME = re.compile(r"@cell:[\w-]+")


class SmallProtocol(Model):
    """Stands behind the privacy gate, so it sees only what the model may see.

    A reply's code comes back as one call of `python`.
    """

    small = True

    def __init__(self, model: Model, *, thinking: bool, rewrites_cell: bool) -> None:
        self._model, self._thinking, self._rewrites_cell = model, thinking, rewrites_cell
        self.name, self.destination = model.name, model.destination
        self.context_window = model.context_window

    def reply(self, request: Request) -> Replying:
        try:
            if request.tool_choice == "none":
                return (yield from self._ask_for_words(request))
            if request.tools:
                return (yield from self._ask_for_code(request))
            return (yield from self._model.reply(request))  # A question on the side.
        finally:
            self.context_window = self._model.context_window

    def _ask_for_words(self, request: Request) -> Replying:
        messages = [Message("system", prompt.CHAT_SYSTEM), *_turns(_latest(request.messages, 2))]
        reply = yield from self._model.reply(Request(messages, options=self._options(request)))
        return _as_words(reply)

    def _ask_for_code(self, request: Request) -> Replying:
        if self._rewrites_cell:
            opening, history = (
                [Message("system", prompt.REWRITE_SYSTEM)],
                _latest(request.messages, 1),
            )
        else:
            opening = [Message("system", prompt.SYSTEM), *prompt.EXAMPLES]
            history = [Message("user", prompt.END_OF_EXAMPLES), *request.messages]
            history = _without_earlier_failures(history)
        failures = _failed_replies(history)
        options = self._options(request) | {"logprobs": True, "top_logprobs": 1}
        if len(failures) > 1:  # With its mistakes in view, it would only copy them once more.
            history = history[: failures[0]]
            options |= {"temperature": 0.7, "seed": len(failures)}
        messages = [*opening, *_turns(history)]
        # A begun reply can only go on as code. No server lets a model think before one.
        prefill = OPEN_FENCE if (failures or self._rewrites_cell) and not self._thinking else ""
        if prefill:
            messages.append(Message("assistant", prefill))
        if not self._thinking:
            # What follows the code is an imagined output.
            options["stop"] = ["\n```" if prefill else "\n```\n"]
        fixed = 0 if self._rewrites_cell else len(opening)
        reply = yield from self._model.reply(Request(messages, options=options, fixed=fixed))
        return _read(reply, prefill, request.tools)

    def _options(self, request: Request) -> dict[str, Any]:
        # Models that think loop at temperature 0, and need room.
        usual = {} if self._thinking else {"temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
        return usual | (request.options or {})


def _latest(messages: Sequence[Message], runs: int) -> list[Message]:
    """The last runs and, of the others, only the news of variables. All of it is read anew."""
    kept = list(dict.fromkeys(message.run for message in messages if message.run))[-runs:]
    return [
        message if message.run in (*kept, "") else Message("user", briefing=message.briefing)
        for message in messages
    ]


def _without_earlier_failures(messages: Sequence[Message]) -> list[Message]:
    """A follow-up would start from the code that failed. News of variables has to stay."""
    run = next((message.run for message in reversed(messages) if message.run), "")
    failed = {m.tool_call_id for m in messages if m.failed and not m.briefing.text} - {""}
    kept = []
    for message in messages:
        if message.run == run:
            kept.append(message)
        elif calls := tuple(call for call in message.tool_calls if call.id not in failed):
            kept.append(replace(message, tool_calls=calls))
        elif message.briefing.text or not (
            message.tool_calls or message.failed or message.is_advice
        ):
            kept.append(message)
    return kept


def _failed_replies(messages: Sequence[Message]) -> list[int]:
    """The positions of the latest replies that were sent back, or had a call that failed."""
    positions: list[int] = []
    failed = False
    for position, message in reversed(list(enumerate(messages))):
        if message.role == "assistant":
            if not (failed or message.failed):
                break
            positions.insert(0, position)
            failed = False
        elif message.role == "tool":
            failed |= message.failed
        elif not message.is_advice:
            break
    return positions


def _read(reply: Reply, prefill: str, tools: Sequence[ToolSchema]) -> Reply:
    text = reply.message.content
    if "```python" not in text:  # Some servers repeat the begun reply, and some start anew.
        text = prefill + text
    if text.count("```") % 2 and not reply.cut_off:
        text += "\n```"  # The stop sequence took it.
    reply = replace(reply, message=replace(reply.message, content=text))
    if (written := recover_calls(reply, {tool.name for tool in tools})).message.tool_calls:
        return written
    parsed = parse_reply(text)
    if not parsed.calls:
        return _as_words(reply)
    message = Message("assistant", tool_calls=tuple(parsed.calls))
    return Reply(message, reply.cut_off or parsed.unfinished, reply.logprobs)


def _as_words(reply: Reply) -> Reply:
    """Asked again after a cut, the model would stop at the same word."""
    text = reply.message.content.strip()
    return Reply(Message("assistant", f"{text} [cut off]" if reply.cut_off and text else text))


def _turns(messages: Sequence[Message]) -> list[Message]:
    """Turns of the user and the model that strictly alternate, as chat templates need."""
    turns: list[Message] = []
    has_results = False
    for role, group in groupby(messages, lambda m: m.role == "assistant"):
        parts = list(group)
        if role:
            calls = [call for message in parts for call in message.tool_calls]
            code = "\n".join(map(_as_code, calls))
            words = prompt.DONE if has_results else "\n\n".join(m.content for m in parts)
            turns.append(Message("assistant", fenced(code, "python") if calls else words))
        else:
            has_results = parts[-1].role == "tool"
            results = _results([message for message in parts if message.role == "tool"])
            said = [_CELL_NAME.sub("this code", m.text) for m in parts if m.role != "tool"]
            turns.append(Message("user", "\n\n".join(filter(None, [results, *said]))))
    return turns


def _results(results: Sequence[Message]) -> str:
    if not results:
        return ""
    # The calls after a failed one mostly fail for lack of what it should have made.
    failed = next((result for result in results if result.failed), None)
    outputs = [_output(result) for result in ([failed] if failed else results)]
    parts = ["\n".join(["Output:", *outputs]), *(result.briefing.text for result in results)]
    return "\n\n".join(filter(None, [*parts, prompt.FIX_ERROR if failed else ""]))


def _output(result: Message) -> str:
    text = result.content.removeprefix(DATA_START).removesuffix(DATA_END)
    text = text.partition(CELL_FOLLOWS)[0].rstrip()
    if result.failed:  # A traceback quotes the failed line, and the model would copy it.
        text = _BEFORE_THE_ERROR.sub("", text)
    text, _, findings = text.partition(AFTER_A_STEP)
    printed, figure, _description = text.partition(FIGURE_NOTE)
    text = shorten(printed + figure, OUTPUT_CHARACTERS * (2 if result.failed else 1))
    return (
        f"{text}\n{prompt.FIX_FINDINGS}{shorten(findings, OUTPUT_CHARACTERS)}" if findings else text
    )


def _as_code(call: ToolCall) -> str:
    """A call as the examples write it."""
    if code := code_in(call):
        return code
    try:
        given = dict(json.loads(call.arguments, strict=False))
    except (ValueError, TypeError):
        return f"{call.name}()"
    if call.name == "edit_cell":
        return str(given.get("source", ""))
    target = f"{given.pop('into')} = " if call.name == "load_data" and "into" in given else ""
    words = [str(given.pop("data"))] if call.name == "chart" and "data" in given else []
    words += [repr(given.pop("path"))] if call.name == "load_data" and "path" in given else []
    words += [f"{name}={value!r}" for name, value in given.items()]
    return f"{target}{call.name}({', '.join(words)})"
