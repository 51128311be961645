"""The agent that thinks by asking a model, and acts by running the tools that it calls.

The way out for an agent that must call a tool in every reply.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..base.errors import AgentError, UsageError
from .approvals import Approvals, Grant
from .asking import Asker
from .bad_replies import Flaw, UnusableReplies, flaw_in_answer, flaw_of, send_back
from .base import ReActAgent
from .budget import Budget
from .compaction import compact, without_old_images, without_old_state
from .context_window import Room
from .dispatch import dispatch
from .events import Compacted, Event, MessageAdded, Notice, StopReason
from .gate import Gate, what_leaves
from .kit import Begun, Kit, Reviewing, Run
from .loops import LoopWatch
from .messages import (
    Briefing,
    Memory,
    Message,
    ToolCall,
    said,
    unanswered_calls,
    with_one_system_message,
    with_unique_ids,
)
from .model import Model, Replying, Request, ToolChoice, ToolSchema
from .observations import observation
from .options import Options
from .questions import Dialogue, Respondent, by_yes_or_no
from .rules import parse_rules
from .tool import Switches, Tool, ToolCollection, ToolContext, ToolResult, as_tool, tool

MAX_CALLS_PER_REPLY = 10

NUDGE = "You are repeating yourself. Try a different approach, or give your answer."
BEST_ANSWER = (
    "You have no steps left. Without calling a tool, give your best answer from the results "
    "so far, and say what is unfinished."
)


@tool
def terminate(answer: str) -> ToolResult:
    """End the work and give the user your answer."""
    return ToolResult(answer, ends_run=True)


terminate._kind = "looks"


class ToolCallAgent(ReActAgent):
    """Calls tools until the model replies without one, which is the answer.

    `model` is a name such as "ollama:qwen3"; left out, it comes from the settings. `confirm`
    is asked for approvals, and whether to go on in a loop; without it, the answer is no.
    """

    tools: Iterable[Tool | Callable[..., Any]] = ()
    tool_choice: ToolChoice = "auto"
    timeout: float | None = None
    max_observe: int | None = None
    duplicate_threshold = 2
    # An answer that was sent back, which stands if no other comes.
    _doubted: Message | None = None
    _unusable: UnusableReplies
    _approvals: Approvals

    def __init__(
        self,
        *,
        model: str | None = None,
        tools: Iterable[Tool | Callable[..., Any]] = (),
        tool_choice: ToolChoice | None = None,
        memory: Memory | None = None,
        max_steps: int | None = None,
        timeout: float | None = None,
        confirm: Callable[[str], bool] | None = None,
    ) -> None:
        super().__init__(memory=memory, max_steps=max_steps)
        self.model = model
        self.timeout = self.timeout if timeout is None else timeout
        self.confirm = confirm
        self.tool_choice = tool_choice or self.tool_choice
        if self.tool_choice not in ("none", "auto", "required"):
            raise UsageError(f"tool_choice is {self.tool_choice!r}. Use none, auto or required.")
        ending = [terminate] if self.tool_choice == "required" else []
        self.tools = self._tools = ToolCollection([*self.tools, *tools, *ending])
        self._kits: list[Kit] = []
        self._begun = Begun()
        self._options = Options()
        self._switches = Switches()
        self._introduced = ""
        self._rooms: dict[str, Room] = {}  # By model.
        self._respondent: Respondent | None = None
        self._grants: set[Grant] = set()

    def reset(self) -> None:
        """Forget the conversation and clean up every tool, even if one of them fails."""
        super().reset()
        self._rooms.clear()
        with ExitStack() as cleanups:
            for held in dict.fromkeys([*self._tools, *map(as_tool, self.tools)]):
                cleanups.callback(held.cleanup)
            for kit in self._kits:
                cleanups.callback(kit.close)

    def think(self) -> Generator[Event, None, bool]:
        if call := self._next_call():
            self.current_step -= 1
            calls = with_unique_ids([call], self.memory.messages)
            yield MessageAdded(message=Message("assistant", tool_calls=calls))
            return True
        doubted, self._doubted = self._doubted, None
        try:
            reply = yield from self._ask(self.tool_choice)
        except AgentError as error:
            if doubted is None:
                raise
            yield Notice(text=f"The model could not check its answer. {error}")
            yield from self._accept(doubted, "answered")
            return False
        message = reply.message
        if flaw := flaw_of(reply, self.tool_choice):
            yield from self._unusable.ask_again(message, flaw)
        elif message.tool_calls:
            yield MessageAdded(message=message)
            return True
        elif message.failed:  # It says why there is no result, so there is nothing to review.
            yield MessageAdded(message=message)
            self._end("answered", answer=message.content)
        elif flaw := self._unfounded(message.content):
            yield from self._refuse_answer(message, flaw, "answered")
        elif advice := self._bad_references(message.content):
            flaw = Flaw(advice, "referred to values that aren't there")
            yield from self._unusable.ask_again(message, flaw)
        elif advice := (yield from self._review(message.content, self._has_steps_left())):
            self._doubted = message
            yield MessageAdded(message=replace(message, failed=True))
            safe = advice if self._settings.privacy == "schema" else None
            yield MessageAdded(message=Message("user", advice, safe=safe, is_advice=True))
        else:
            yield from self._accept(message, "answered")
        return False

    def act(self) -> Iterator[Event]:
        reply, circling = self.memory.messages[-1], None
        all_malformed = True
        for index, call in enumerate(unanswered_calls(self.memory.messages)):
            if self._interrupts.stopped or self._ending:
                return
            result = self._call(call, index)
            all_malformed &= result.is_malformed
            text = observation(result.text, self.max_observe or self._settings.max_observe)
            yield MessageAdded(
                message=Message(
                    "tool",
                    text,
                    images=result.images if self._settings.max_images else (),
                    tool_call_id=call.id,
                    failed=result.failed,
                    safe=text if result.safe == result.text else result.safe,
                    afterwards=result.afterwards,
                    briefing=self._brief(call.arguments),
                )
            )
            if result.ends_run:
                self.finish(result.text)
            circling = self._loops.circling(call, text, failed=result.failed) or circling
        if self._interrupts.stopped or self._ending:
            return
        if all_malformed:
            self._unusable.count("had only malformed tool calls")
        else:
            self._unusable.in_a_row, self._was_sent_back = 0, False
        if circling and not self._approvals.dialogue.confirm(f"{circling} Go on?"):
            self._end("stuck", error=f"{circling} Reword the request, or try a stronger model.")
        elif self._loops.needs_nudge(reply):
            yield MessageAdded(message=said("user", NUDGE, is_advice=True))

    def _unfounded(self, answer: str) -> Flaw | None:
        """Why this answer can't stand, if it rests on no work."""
        results = (message.content for message in self.memory.messages if message.role == "tool")
        tools = [] if self.tool_choice == "none" else [held.schema for held in self._tools]
        return flaw_in_answer(answer, tools, results) if tools else None

    def _refuse_answer(self, reply: Message, flaw: Flaw, reason: StopReason) -> Iterator[Event]:
        """Send it back once, and then say that nothing was computed."""
        if not self._was_sent_back and self._has_steps_left():
            self._was_sent_back = True
            yield from send_back(reply, flaw.advice)
            return
        text = f"Nothing was computed for this answer: the model {flaw.fault}."
        yield Notice(text=text, is_warning=True)
        answer = f"{text} Ask again in other words, or try a stronger model."
        yield MessageAdded(message=said("assistant", answer, failed=True))
        self._end(reason, answer=answer)

    def _bad_references(self, answer: str) -> str:
        """What to tell the model, if its answer can't be filled in."""
        return ""

    def _review(self, answer: str, may_go_on: bool) -> Reviewing:
        """What to tell the model, if it should look at its answer once more."""
        return self._begun.review(answer, may_go_on)

    def _accept(self, reply: Message, reason: StopReason) -> Iterator[Event]:
        yield MessageAdded(message=reply)
        self._end(reason, answer=self._begun.conclude(reply.content.strip()))

    def _next_call(self) -> ToolCall | None:
        return self._begun.next_call()

    def _choose_model(self) -> Model:
        # The one place where the loop learns which models exist.
        from ..models.choose import choose_model

        return choose_model(self._settings, self.model)

    def _adapted(self, model: Model) -> Model:
        """The prepared model, as this agent speaks to it."""
        return model

    def _prepare(self) -> Iterator[Event]:
        yield from self._connect()
        self._equip()

    def _connect(self) -> Iterator[Event]:
        self._loops = LoopWatch(self.duplicate_threshold)
        self._doubted, self._was_sent_back = None, False
        self._timeout = self.timeout or self._settings.timeout
        respondent = self._respondent or (by_yes_or_no(self.confirm) if self.confirm else None)
        self._approvals = Approvals(
            self._settings.approve,
            [],
            Dialogue(respondent, self._emit, self._interrupts),
            self._grants,
        )
        for warning in self._settings.warnings:
            yield Notice(text=warning)
        parse_rules(self._settings.rules, None)  # One that can't be read needs no model.
        model = self._choose_model()
        yield from self._interrupts.relay(model.prepare())
        self._unusable = UnusableReplies(model.name)
        room = self._rooms.setdefault(model.name, Room())
        room.state(model.context_window)
        self._asker = Asker(
            Gate(self._adapted(model), self._settings, self._masker),
            self.memory,
            room,
            Budget(self._settings.budget),
            self._interrupts,
            self._timeout,
            brief_anew=lambda: self._news({}, self._prompt),
            privacy=self._settings.privacy,
            emit=self._emit,
        )
        introduction = f"Using {model.name}. {what_leaves(model, self._settings.privacy)}"
        if introduction != self._introduced:
            self._introduced = introduction
            yield Notice(text=introduction)

    def _equip(self) -> None:
        self._run = Run(
            id=self._run_id,
            prompt=self._prompt,
            options=self._options,
            settings=self._settings,
            memory=self.memory,
            events=self._events,
            context=self._context(""),
            consult=self._asker.consult,
            has_steps_left=self._has_steps_left,
            is_small=self._asker.model.small,
        )
        tools = self._tools_for_run()
        self._approvals.rules = parse_rules(self._settings.rules, [held.name for held in tools])
        self._tools = ToolCollection(t for t in tools if self._switches.is_on(t.name))

    def _tools_for_run(self) -> list[Tool]:
        return self._begun.begin(self._kits, self._run, map(as_tool, self.tools))

    def _news(self, known: Mapping[str, str], focus: str) -> Briefing:
        return self._begun.news(known, focus)

    def _close(self, seconds: float) -> None:
        try:
            self._begun.end(stopped=self._interrupts.stopped)
        finally:
            super()._close(seconds)

    def _ask(self, tool_choice: ToolChoice) -> Replying:
        if fewer := without_old_images(self.memory.messages, self._settings.max_images):
            yield Compacted(messages=tuple(fewer))
        if fresher := without_old_state(self.memory.messages, self._run_id):
            yield Compacted(messages=tuple(fresher))
        reply = yield from self._asker.ask(lambda: self._request(tool_choice))
        calls = () if tool_choice == "none" else reply.message.tool_calls
        calls = with_unique_ids(calls, self.memory.messages)
        return replace(reply, message=replace(reply.message, tool_calls=calls))

    def _request(self, tool_choice: ToolChoice) -> Request:
        messages = with_one_system_message(self.system_prompt, self.memory.messages)
        if self.next_step_prompt and tool_choice == self.tool_choice:
            messages.append(said("user", self.next_step_prompt))
        return Request(messages, self._offered(), tool_choice)

    def _offered(self) -> list[ToolSchema]:
        return [held.schema for held in self._tools]

    def _call(self, call: ToolCall, index: int) -> ToolResult:
        if index >= MAX_CALLS_PER_REPLY:
            limit = f"Not run: a reply may hold {MAX_CALLS_PER_REPLY} calls at most."
            return ToolResult.said(limit, failed=True)
        if call.name == compact.name and not self._tools.get(call.name):
            self._asker.wants_room = True
            return ToolResult.said("Compacted. Go on with the task.")
        return dispatch(self._tools, call, self._context(call.name), self._begun.hold())

    def _context(self, tool: str) -> ToolContext:
        return ToolContext(self._emit, self._interrupts, self._timeout, self._approvals, tool)

    def _at_step_limit(self) -> Iterator[Event]:
        yield Notice(text="The step limit was reached, so the answer may be incomplete.")
        yield MessageAdded(message=said("user", BEST_ANSWER, is_advice=True))
        reply = yield from self._ask("none")
        if not reply.message.content.strip():
            error = (
                f"There was no answer after {self.current_step} steps. "
                "Raise the limit with --max-steps, or ask for less at a time."
            )
            return self._end("step_limit", error=error)
        if flaw := self._unfounded(reply.message.content):
            yield from self._refuse_answer(reply.message, flaw, "step_limit")
        else:
            yield from self._review(reply.message.content, False)
            yield from self._accept(reply.message, "step_limit")
