"""A small model, asked for one piece of code at a time, and only where no typed query fits.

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
from .prompt import MAX_FRAMES, OPENING, conversation, frames_in, schema
from .queries.query import Query
from .repairs import InventedDataError, repair

TRIES = 2
EARLIER_TURNS = 2
KEPT_QUERIES = 5
MAX_QUERIED_FRAMES = 8
MAX_REPLY_TOKENS = 300
MAX_ANSWER_CHARACTERS = 1500
OPEN_FENCE = "```python\n"
_PLOT_OBJECT = re.compile(r"(?m)^(\[?<(Axes|matplotlib|seaborn)\b.*|Text\(.*)$")
#: The names of a query's variables that a request uses as plain words.
_EVERYDAY_WORDS = {"rows", "part", "pairs", "summary"}
_OF_CHARTS = re.compile(r"(chart_data|prepared)(_|$)")
_OWN_CODE = "The small model wrote this code itself, and often gets that wrong. Check the code."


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
        queries: dict[str, Query],
        screen: Screen | None = None,
        remarks: Callable[[], list[str]] = list,
    ) -> None:
        """With a `screen`, the prompt has no data value. `remarks` are the user's, in mid-run.

        `queries` has the last runs' queries, for a follow-up, and gets this run's.
        """
        self._queries, self._may_query, self._warning = queries, not screen, ""
        self._model, self._variables, self._screen = model, variables, screen
        self._remarks = remarks
        self._heard: list[str] = []
        self.name, self.destination = model.name, model.destination
        self._attempts = iter(range(TRIES))
        #: The plot that is due once the code before it has run, and where the results begin.
        self._plot: Plot | None = None
        self._first_result = self._results = 0

    def reply(self, request: Request) -> Replying:
        turns = [list(turn) for run, turn in groupby(request.messages, lambda m: m.run) if run]
        turn = turns[-1]
        results = [message for message in turn if message.role == "tool"]
        if self._remarks() != self._heard:  # She has said more, so it starts afresh.
            self._heard, self._attempts = self._remarks(), iter(range(TRIES))
            self._plot, self._first_result = None, len(results)
        question = "\n".join([turn[0].content, *self._heard])
        own, self._results = results[self._first_result :], len(results)
        if own and request.tool_choice != "none" and (call := self._plotting(own)):
            return Reply(Message("assistant", tool_calls=(call,)))
        if own and not own[-1].failed:
            if self._warning:
                yield Notice(text=self._warning, is_warning=True)
            return Reply(Message("assistant", _answer([r.content for r in own if not r.failed])))
        if request.tool_choice != "none":
            if self._may_query and not self._heard and (reply := (yield from self._query(turns))):
                return reply
            self._queries.pop(turn[0].run, None)
            self._warning = _OWN_CODE
            for attempt in self._attempts:
                if reply := (yield from self._try(question, turns[:-1], attempt)):
                    return reply
        raise AgentError(
            f"{self.name} could not write code that works for this. Ask in simpler words and "
            "name the columns, or use a stronger model."
        )

    def _query(self, turns: list[list[Message]]) -> Generator[Event, None, Reply | None]:
        self._may_query, asked = False, turns[-1][0]
        frames = self._frames(asked.content, self._worked(turns[:-1]), MAX_QUERIED_FRAMES)
        if not frames:
            return None
        from .querying import write_query  # It imports pandas.

        earlier = [self._queries.get(turn[0].run) for turn in turns[:-1]]
        written = yield from write_query(
            self._model, asked.content, frames, self._variables(), earlier
        )
        if not written:
            return None
        self._queries[asked.run] = written.query
        for run in list(self._queries)[:-KEPT_QUERIES]:
            del self._queries[run]
        self._warning = written.warning
        return self._run(written.code)

    def _worked(self, turns: list[list[Message]]) -> list[tuple[str, str]]:
        return [pair for turn in turns if (pair := _worked(turn, self._screen))]

    def _frames(self, question: str, worked: list[tuple[str, str]], most: int) -> dict[str, Any]:
        variables, words = self._variables(), set(re.findall(r"\w+", question.lower()))
        # Its own results would only draw it away from the data, unless they are asked about.
        results = {name for _, code in worked for name in re.findall(r"(?m)^(\w+) =", code)}
        results |= set(filter(_OF_CHARTS.match, variables))
        results -= words - _EVERYDAY_WORDS
        named = self._screen.variables() if self._screen else variables
        sources = {n: v for n, v in variables.items() if n in named and n not in results}
        return frames_in(sources, words, most) or frames_in(named, words, most)

    def _try(
        self, question: str, earlier: list[list[Message]], attempt: int
    ) -> Generator[Event, None, Reply | None]:
        variables, screen, worked = self._variables(), self._screen, self._worked(earlier)
        frames = self._frames(question, worked, MAX_FRAMES)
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
        self._plot, self._first_result = last_plot(code), self._results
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
        return generate(self._model, messages, prefill, attempt, len(OPENING))


def generate(
    model: Model, messages: list[Message], prefill: str, attempt: int, fixed: int = 0
) -> Generator[Event, None, str]:
    options = {
        "temperature": 0.4 if attempt else 0,
        "seed": attempt,
        "max_tokens": MAX_REPLY_TOKENS,
        "stop": ["\n```\n"],  # What follows the code is an imagined result.
    }
    begun = [said("assistant", prefill)] if prefill else []
    reply = yield from model.reply(Request([*messages, *begun], options=options, fixed=fixed))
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
