"""Watches over a small model's run: repairs its code, and makes the answer from the outputs.

The model's own summaries state wrong results with confidence, so none of them is shown.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from ...agent.bad_replies import Flaw
from ...agent.events import (
    CellEdited,
    Event,
    MessageAdded,
    ModelCalled,
    Notice,
    StepFinished,
    TextDelta,
)
from ...agent.messages import Memory, Message, ToolCall, code_in, with_unique_ids
from ...agent.model import Reply, Replying, ToolSchema
from ...data.describe import holds_tables
from ...models.text_protocol import code_call, with_calls_in_code
from . import answers
from .briefing import names_made_by
from .prompt import DONE
from .repairs import invents_data, repair

CAUTION = (
    "This model is small: it is good for simple questions only, so read its code. "
    "For a better one, set a provider's key or run: jupyter agent doctor"
)
KEEPS_FAILING = (
    "The model's code kept failing. Ask for less at a time and name the columns, or use a "
    "stronger model."
)
MADE_UP = "Not run: this code makes up its data or its result. Use the variables listed."
NOTHING_DONE = Flaw("Nothing has run for this request. Write the code.", "wrote no code")
MAX_FAILURES = 3


def is_done(reply: str) -> bool:
    return reply.strip().rstrip(".") == DONE.rstrip(".")


class Supervisor:
    """Serves one run."""

    def __init__(
        self,
        events: Sequence[Event],
        memory: Memory,
        variables: Callable[[], Mapping[str, Any]],
        *,
        cell: str,
    ) -> None:
        """`cell` is the id of the cell that the model is to rewrite, or ""."""
        self._events, self._memory, self._variables = events, memory, variables
        self._cell = cell
        self._failures = 0
        self._notes: list[str] = []
        self._written: Sequence[ToolCall] = ()
        #: The last reply was made here, from the outputs.
        self.has_answered = False
        self._logprobs: tuple[float, ...] = ()

    def reply(self, ask: Callable[[], Replying], tools: Sequence[ToolSchema]) -> Replying:
        """`ask` puts the conversation to the model, unless the run is over without that."""
        self.has_answered = False
        latest = self._since_last_request()
        results = _messages(latest)
        failed = next((m for m in results if m.role == "tool" and m.failed), None)
        self._failures = self._failures + 1 if failed else 0
        has_remark = any(m.role == "user" and not m.is_advice for m in results)
        if failed and not has_remark and (cause := self._cause_to_give_up(latest)):
            yield Notice(text=cause, is_warning=True)
            return self._answer(
                answers.after_failure(answers.answering_steps(self._events), cause), failed=True
            )
        if not failed and not has_remark and any(isinstance(e, CellEdited) for e in latest):
            return self._answer("The cell was changed.")

        have_run = self._have_run()
        has_computed = any(call.name != "load_data" for call in have_run)
        if has_computed and not latest and not any(m.failed for m in _messages(self._events)):
            reply = Reply(Message("assistant", DONE))  # A skill's steps, or Refresh's, have run.
        else:
            reply = yield from (_without_words(ask()) if has_computed else ask())
        if reply.cut_off:
            return reply
        if reply.message.tool_calls:
            calls = self._calls(reply.message.tool_calls, tools)
            if not self._has_failed_to_fix(calls):
                self._logprobs = reply.logprobs
                self._written = calls = with_unique_ids(calls, self._memory.messages)
                return replace(reply, message=replace(reply.message, tool_calls=calls))
        if not (has_computed or (have_run and is_done(reply.message.content))):
            return reply  # Words, which the loop checks as it does any model's.
        steps = answers.answering_steps(self._events)
        for doubt in answers.doubts_about(steps, self._logprobs):
            yield Notice(text=doubt, is_warning=True)
        return self._answer("\n\n".join([answers.from_steps(steps), *self._notes]))

    def objection(self, call: ToolCall, request: str) -> str:
        """Why this call of the model's must not run, or ""."""
        from ..claims import only_prints

        if call not in self._written:
            return ""
        if any(m.failed for m in _messages(self._since_last_request()) if m.role == "tool"):
            return "Not run: the code before it failed."  # It would draw an older variable.
        code, variables = code_in(call), self._variables()
        is_guess = only_prints(code) and any(map(holds_tables, variables.values()))
        return MADE_UP if is_guess or invents_data(code, request, variables) else ""

    def _answer(self, text: str, *, failed: bool = False) -> Reply:
        self.has_answered = True
        return Reply(Message("assistant", text, safe=DONE, failed=failed))

    def _since_last_request(self) -> Sequence[Event]:
        starts = [n for n, event in enumerate(self._events) if isinstance(event, ModelCalled)]
        return self._events[starts[-1] :] if starts else ()

    def _have_run(self) -> list[ToolCall]:
        """This run's calls that went well. Files that `--data` loads take no call."""
        messages = _messages(self._events)
        good = {m.tool_call_id for m in messages if m.role == "tool" and not m.failed}
        return [call for m in messages for call in m.tool_calls if call.id in good]

    def _has_failed_to_fix(self, calls: Sequence[ToolCall]) -> bool:
        """Told of a finding that it can't fix, it would write the same code again and again."""
        steps = [event for event in self._events if isinstance(event, StepFinished)]
        if not (steps and steps[-1].findings):
            return False
        have_run = {call.arguments for call in self._have_run()}
        is_repeat = all(call.arguments in have_run for call in calls)
        return is_repeat or sum(bool(step.findings) for step in steps) >= MAX_FAILURES

    def _cause_to_give_up(self, latest: Sequence[Event]) -> str:
        steps = [event for event in latest if isinstance(event, StepFinished)]
        if any(step.status == "refused" for step in steps):
            return "A step was not allowed to run."
        if self._cell and not steps:
            return "The cell was not changed."
        return KEEPS_FAILING if self._failures >= MAX_FAILURES else ""

    def _calls(
        self, written: Sequence[ToolCall], tools: Sequence[ToolSchema]
    ) -> tuple[ToolCall, ...]:
        codes = [code_in(call) for call in written]
        code = "\n".join(codes)
        if not all(codes):
            return tuple(written)
        if self._cell:
            return (ToolCall("", "edit_cell", json.dumps({"cell": self._cell, "source": code})),)
        own = names_made_by(self._memory.messages)
        names = [tool.name for tool in tools]
        repaired = repair(code, self._variables(), own, names)
        self._notes = repaired.notes
        calls = with_calls_in_code(code_call(repaired.code), tools)
        # After a chart has failed, the model writes the code before it again. That has run.
        have_run = {call.arguments for call in self._have_run()}
        while len(calls) > 1 and calls[0].arguments in have_run:
            del calls[0]
        # Code after a load was written without seeing the file's columns.
        loads = [n for n, call in enumerate(calls, 1) if call.name == "load_data"]
        return tuple(calls[: loads[-1]] if loads else calls)


def _messages(events: Sequence[Event]) -> list[Message]:
    return [event.message for event in events if isinstance(event, MessageAdded)]


def _without_words(events: Replying) -> Replying:
    """The live view must not show a summary that the answer will not have."""
    with closing(events):
        while True:
            try:
                event = next(events)
            except StopIteration as done:
                reply: Reply = done.value
                return reply
            if not isinstance(event, TextDelta) or event.reasoning:
                yield event
