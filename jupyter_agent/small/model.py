"""A small model, asked for one piece of code at a time.

Its own summaries state wrong results with confidence, so the answer is the code's real output.
Shown an error it mostly repeats itself, so it gets one fresh try and no more.
"""

import json
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from ..agent.events import Event, Notice
from ..agent.messages import Message, ToolCall, said
from ..agent.model import Model, Reply, Replying, Request
from ..agent.observations import FIGURE_NOTE, shorten
from ..errors import AgentError
from ..markdown import fenced
from ..models.reply_text import code_call, parse_reply
from ..privacy.screen import Screen
from .plots import Plot, as_pandas, last_plot
from .prompt import conversation, frames_in, schema
from .repairs import InventedDataError, repair, without_failed_print

TRIES = 2
EARLIER_TURNS = 2
MAX_REPLY_TOKENS = 300
MAX_ANSWER_CHARACTERS = 1500
OPEN_FENCE = "```python\n"
_PLOT_OBJECT = re.compile(r"(?m)^(\[?<(Axes|matplotlib|seaborn)\b.*|Text\(.*)$")


class SmallModel(Model):
    """Serves one run."""

    CAUTION = (
        "This model is small: it is good for simple questions only, so read its code. "
        "For a better one, set a provider's key or run: jupyter agent doctor"
    )

    def __init__(
        self,
        model: Model,
        variables: Callable[[], Mapping[str, Any]],
        screen: Screen | None = None,
        remarks: Callable[[], list[str]] = list,
    ) -> None:
        """With a `screen`, the prompt has no data value. `remarks` are the user's, in mid-run."""
        self._model, self._variables, self._screen = model, variables, screen
        self._remarks = remarks
        self._heard: list[str] = []
        self.name, self.destination = model.name, model.destination
        self._attempts, self._code = iter(range(TRIES)), ""
        #: The plot that is due once the code before it has run, and where the results begin.
        self._plot: Plot | None = None
        self._first_result = self._results = 0

    def reply(self, request: Request) -> Replying:
        turns = [list(turn) for run, turn in groupby(request.messages, lambda m: m.run) if run]
        turn = turns[-1]
        results = [message for message in turn if message.role == "tool"]
        if self._remarks() != self._heard:  # She has said more, so it starts afresh.
            self._heard, self._attempts = self._remarks(), iter(range(TRIES))
            self._plot, self._code, self._first_result = None, "", len(results)
        question = "\n".join([turn[0].content, *self._heard])
        own, self._results = results[self._first_result :], len(results)
        if own and request.tool_choice != "none" and (call := self._plotting(own)):
            return Reply(Message("assistant", tool_calls=(call,)))
        if own and not own[-1].failed:
            return Reply(Message("assistant", _answer([r.content for r in own if not r.failed])))
        if request.tool_choice != "none":
            if own and (code := without_failed_print(self._code, results[-1].content)):
                yield Notice(text="A line that failed was left out of the model's code.")
                return self._run(code)
            for attempt in self._attempts:
                if reply := (yield from self._try(question, turns[:-1], attempt)):
                    return reply
        raise AgentError(
            f"{self.name} could not write code that works for this. Ask in simpler words and "
            "name the columns, or use a stronger model."
        )

    def _try(
        self, question: str, earlier: list[list[Message]], attempt: int
    ) -> Generator[Event, None, Reply | None]:
        variables, screen = self._variables(), self._screen
        worked = [pair for turn in earlier if (pair := _worked(turn, screen))]
        words = set(re.findall(r"\w+", question.lower()))
        # Its own results would only draw it away from the data, unless they are asked about.
        results = {name for _, code in worked for name in re.findall(r"(?m)^(\w+) =", code)}
        sources = {n: v for n, v in variables.items() if n not in results or n.lower() in words}
        named = screen.variables() if screen else variables
        sources = {name: value for name, value in sources.items() if name in named}
        frames = frames_in(sources, words) or frames_in(named, words)
        tables = schema(frames, question, screen.knows if screen else None)
        messages = conversation(tables, worked[-EARLIER_TURNS:], question)

        text = "" if attempt else (yield from self._generate(messages, "", 0))
        if text and not text.lstrip().startswith("`") and _is_small_talk(question, text, frames):
            return Reply(Message("assistant", text.strip()))
        if not parse_reply(text).calls:
            text = yield from self._generate(messages, OPEN_FENCE, attempt)
        parsed = parse_reply(text)
        if not parsed.calls or parsed.unfinished:
            yield Notice(text="The model's reply was cut off, so none of it ran.")
            return None
        code = json.loads(parsed.calls[0].arguments)["code"]
        try:
            code = repair(code, list(frames), question, variables)
        except InventedDataError:
            yield Notice(text="The model made up its own data, so that code was not run.")
            return None
        return self._run(code)

    def _run(self, code: str) -> Reply:
        self._code, self._plot, self._first_result = code, last_plot(code), self._results
        call = code_call(code)
        if self._plot:
            call = code_call(self._plot.before) if self._plot.before else self._plot.call
        return Reply(Message("assistant", tool_calls=(call,)))

    def _plotting(self, results: list[Message]) -> ToolCall | None:
        """The chart after its code has run well, and the model's own plot if the chart failed."""
        plot = self._plot
        charts_tried = len(results) - bool(plot and plot.before)
        if plot and charts_tried == 0 and not results[-1].failed:
            return plot.call
        if plot and charts_tried == 1 and results[-1].failed:
            return code_call(plot.as_written)
        return None

    def _generate(
        self, messages: list[Message], prefill: str, attempt: int
    ) -> Generator[Event, None, str]:
        if self._screen:  # `_try` wrote them without values.
            messages = [replace(message, safe=message.content) for message in messages]
        return generate(self._model, messages, prefill, attempt)


def generate(
    model: Model, messages: list[Message], prefill: str, attempt: int
) -> Generator[Event, None, str]:
    options = {
        "temperature": 0.4 if attempt else 0,
        "seed": attempt,
        "max_tokens": MAX_REPLY_TOKENS,
        "stop": ["\n```\n"],  # What follows the code is an imagined result.
    }
    begun = [said("assistant", prefill)] if prefill else []
    reply = yield from model.reply(Request([*messages, *begun], options=options))
    text = prefill + reply.message.content.removeprefix(prefill)
    still_open = text.count("```") % 2 and not reply.cut_off
    return f"{text}\n```" if still_open else text


def _worked(turn: Sequence[Message], screen: Screen | None) -> tuple[str, str] | None:
    """An earlier request, and the code that ran well for it, as the model would write it."""
    lines = []
    for reply, result in pairwise(turn):
        if reply.tool_calls and result.role == "tool" and not result.failed:
            given = json.loads(reply.tool_calls[0].arguments, strict=False)
            lines.append(as_pandas(given) if "kind" in given else given.get("code", ""))
    code = "\n".join(lines).strip()
    if screen and code:
        code = screen.code(code) if turn[0].safe and turn[0].privacy != "local" else ""
    return (shorten(turn[0].content, 400), shorten(code, 800)) if code else None


def _is_small_talk(question: str, reply: str, frames: Mapping[str, Any]) -> bool:
    """Words will do only where neither side speaks of the data; figures must come from code."""
    names = [
        *frames,
        *(str(column) for frame in frames.values() for column in frame.columns[:1000]),
    ]
    spoken = set(re.findall(r"\w+", f"{question} {reply}".lower()))
    about_data = any(name.lower() in spoken for name in names if len(name) > 1)
    return not about_data and not re.search(r"\d|```", reply)


def _answer(outputs: Sequence[str]) -> str:
    # What follows the note of a figure describes it, for a model that reads.
    printed = "\n".join(output.partition(FIGURE_NOTE)[0] for output in outputs)
    text = _PLOT_OBJECT.sub("", printed.replace("(no output)", "")).strip("\n")
    figure = "The figure is above." * any(FIGURE_NOTE in output for output in outputs)
    if not text.strip():
        return figure or "The code above ran, and printed nothing."
    result = fenced(shorten(text, MAX_ANSWER_CHARACTERS), "text")
    return f"The code above gives:\n\n{result}\n\n{figure}".strip()
