"""The run that thinks by asking a model, and acts by running the tools that the model calls."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

from ..base.errors import AgentError
from .approvals import Approvals
from .asking import Asker
from .bad_replies import Flaw, LoopWatch, UnusableReplies, flaw_in_answer, flaw_of, send_back
from .budget import Budget
from .compaction import compact, without_old_images, without_old_state
from .context_window import ContextWindow
from .dispatch import dispatch
from .events import Compacted, Event, MessageAdded, Notice, StopReason
from .gate import Gate, what_leaves
from .interrupts import Interrupts
from .messages import (
    Message,
    ToolCall,
    said,
    unanswered_calls,
    with_one_system_message,
    with_unique_ids,
)
from .model import Model, Replying, Request, ToolChoice, ToolSchema
from .observations import observation
from .options import RunOptions
from .questions import Dialogue
from .rules import parse_rules
from .run import Run, Session
from .tool import Tool, ToolCollection, ToolContext, ToolResult, as_tool, tool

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


#: Yields events, and returns what to tell the model. That is empty if its answer stands.
Reviewing = Generator[Event, None, str]


class Profile(Protocol):
    """What an agent's class sets. A run reads it at each request, as a subclass may change it."""

    system_prompt: str
    next_step_prompt: str
    tools: Iterable[Tool | Callable[..., Any]]
    max_observe: int | None
    duplicate_threshold: int


@dataclass
class PlainProfile:
    """For a run that no agent object starts: a sub-agent's, or a preview."""

    system_prompt: str
    tools: Iterable[Tool | Callable[..., Any]]
    max_observe: int | None = None
    next_step_prompt: str = ""
    duplicate_threshold: int = 2


class ToolCallRun(Run, ABC):
    """Calls tools until the model replies without one, which is the answer."""

    # These need the model, so `_connect` sets them.
    asker: Asker
    _unusable: UnusableReplies

    def __init__(
        self,
        prompt: str,
        options: RunOptions,
        session: Session,
        interrupts: Interrupts,
        profile: Profile,
    ) -> None:
        super().__init__(prompt, options, session, interrupts)
        self.profile = profile
        self.tool_choice = options.tool_choice
        self.tools = ToolCollection()
        self.budget = Budget(self.settings.budget)
        dialogue = Dialogue(options.respondent, self.emit, interrupts)
        self.approvals = Approvals(self.settings.approve, [], dialogue, session.grants)
        #: Times the model's replies.
        self._clock = interrupts
        self._loops = LoopWatch(profile.duplicate_threshold)
        #: An answer that was sent back, which stands if no other comes.
        self._doubted: Message | None = None
        self._was_sent_back = False
        self._model: Model | None = None

    def step(self) -> Iterator[Event]:
        if (yield from self.think()):
            yield from self.act(lambda answer: self.end("answered", answer=answer))

    def think(self) -> Generator[Event, None, bool]:
        if call := self._next_call():
            self.steps -= 1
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
            self.end("answered", answer=message.content)
        elif flaw := self._unfounded(message.content):
            yield from self._refuse_answer(message, flaw, "answered")
        elif advice := self._bad_references(message.content):
            flaw = Flaw(advice, "referred to values that aren't there")
            yield from self._unusable.ask_again(message, flaw)
        elif advice := (yield from self._review(message.content, self.has_steps_left())):
            self._doubted = message
            yield MessageAdded(message=replace(message, failed=True))
            safe = advice if self.settings.privacy == "schema" else None
            yield MessageAdded(message=Message("user", advice, safe=safe, is_advice=True))
        else:
            yield from self._accept(message, "answered")
        return False

    def act(self, finish: Callable[[str], None]) -> Iterator[Event]:
        """`finish` gets the answer of a tool that ends the run."""
        reply, circling = self.memory.messages[-1], None
        all_malformed = True
        for index, call in enumerate(unanswered_calls(self.memory.messages)):
            if self.interrupts.stopped or self._ending:
                return
            result = self._call(call, index)
            all_malformed &= result.is_malformed
            text = observation(result.text, self.profile.max_observe or self.settings.max_observe)
            yield MessageAdded(
                message=Message(
                    "tool",
                    text,
                    images=result.images if self.settings.max_images else (),
                    tool_call_id=call.id,
                    failed=result.failed,
                    safe=text if result.safe == result.text else result.safe,
                    afterwards=result.afterwards,
                    briefing=self._briefing(call.arguments),
                )
            )
            if result.ends_run:
                finish(result.text)
            circling = self._loops.circling(call, text, failed=result.failed) or circling
        if self.interrupts.stopped or self._ending:
            return
        if all_malformed:
            self._unusable.count("had only malformed tool calls")
        else:
            self._unusable.in_a_row, self._was_sent_back = 0, False
        if circling and not self.approvals.dialogue.confirm(f"{circling} Go on?"):
            self.end("stuck", error=f"{circling} Reword the request, or try a stronger model.")
        elif self._loops.needs_nudge(reply):
            yield MessageAdded(message=said("user", NUDGE, is_advice=True))

    def _unfounded(self, answer: str) -> Flaw | None:
        """Why this answer can't stand, if it rests on no work."""
        results = (message.content for message in self.memory.messages if message.role == "tool")
        tools = [] if self.tool_choice == "none" else [held.schema for held in self.tools]
        return flaw_in_answer(answer, tools, results) if tools else None

    def _refuse_answer(self, reply: Message, flaw: Flaw, reason: StopReason) -> Iterator[Event]:
        """Send it back once, and then say that nothing was computed."""
        if not self._was_sent_back and self.has_steps_left():
            self._was_sent_back = True
            yield from send_back(reply, flaw.advice)
            return
        text = f"Nothing was computed for this answer: the model {flaw.fault}."
        yield Notice(text=text, is_warning=True)
        answer = f"{text} Ask again in other words, or try a stronger model."
        yield MessageAdded(message=said("assistant", answer, failed=True))
        self.end(reason, answer=answer)

    def _accept(self, reply: Message, reason: StopReason) -> Iterator[Event]:
        yield MessageAdded(message=reply)
        self.end(reason, answer=self._concluded(reply.content.strip()))

    def _prepare(self) -> Iterator[Event]:
        yield from self._connect()
        self._take_tools()

    def _connect(self) -> Iterator[Event]:
        for warning in self.settings.warnings:
            yield Notice(text=warning)
        parse_rules(
            self.settings.rules, None
        )  # A rule that can't be read fails before any request.
        self._model = model = self._choose_model()
        model.begin_run(self.approvals)
        yield from self.interrupts.relay(model.prepare())
        self._unusable = UnusableReplies(model.name)
        window = self.session.windows.setdefault(model.name, ContextWindow())
        window.state(model.context_window)
        self.asker = Asker(
            Gate(self._adapted(model), self.settings, self._masker),
            self.memory,
            window,
            self.budget,
            self._clock,
            self.timeout,
            brief_anew=lambda: self._news({}, self.prompt),
            privacy=self.settings.privacy,
            emit=self.emit,
        )
        introduction = f"Using {model.name}. {what_leaves(model, self.settings.privacy)}"
        if introduction != self.session.introduction:
            self.session.introduction = introduction
            yield Notice(text=introduction)

    def _clean_up(self) -> None:
        if self._model:
            self._model.end_run()

    def _take_tools(self) -> None:
        tools = self._available_tools()
        self.approvals.rules = parse_rules(self.settings.rules, [held.name for held in tools])
        self.tools = ToolCollection(t for t in tools if self.session.switches.is_on(t.name))

    def _ask(self, tool_choice: ToolChoice) -> Replying:
        if fewer := without_old_images(self.memory.messages, self.settings.max_images):
            yield Compacted(messages=tuple(fewer))
        if fresher := without_old_state(self.memory.messages, self.id):
            yield Compacted(messages=tuple(fresher))
        reply = yield from self.asker.ask(lambda: self._request(tool_choice))
        calls = () if tool_choice == "none" else reply.message.tool_calls
        calls = with_unique_ids(calls, self.memory.messages)
        return replace(reply, message=replace(reply.message, tool_calls=calls))

    def _request(self, tool_choice: ToolChoice) -> Request:
        messages = with_one_system_message(self.profile.system_prompt, self.memory.messages)
        if self.profile.next_step_prompt and tool_choice == self.tool_choice:
            messages.append(said("user", self.profile.next_step_prompt))
        return Request(messages, self._offered(), tool_choice)

    def _offered(self) -> list[ToolSchema]:
        return [held.schema for held in self.tools]

    def _call(self, call: ToolCall, index: int) -> ToolResult:
        if index >= MAX_CALLS_PER_REPLY:
            limit = f"Not run: a reply may hold {MAX_CALLS_PER_REPLY} calls at most."
            return ToolResult.said(limit, failed=True)
        if call.name == compact.name and not self.tools.get(call.name):
            self.asker.wants_room = True
            return ToolResult.said("Compacted. Go on with the task.")
        return dispatch(self.tools, call, self.tool_context(call.name), self._hold())

    def tool_context(self, tool: str = "") -> ToolContext:
        return ToolContext(
            self.emit, self.interrupts, self.timeout, self.approvals, tool, self.options.notebook
        )

    def _at_step_limit(self) -> Iterator[Event]:
        yield Notice(text="The step limit was reached, so the answer may be incomplete.")
        yield MessageAdded(message=said("user", BEST_ANSWER, is_advice=True))
        reply = yield from self._ask("none")
        if not reply.message.content.strip():
            error = (
                f"There was no answer after {self.steps} steps. "
                "Raise the limit with --max-steps, or ask for less at a time."
            )
            return self.end("step_limit", error=error)
        if flaw := self._unfounded(reply.message.content):
            yield from self._refuse_answer(reply.message, flaw, "step_limit")
        else:
            yield from self._review(reply.message.content, False)
            yield from self._accept(reply.message, "step_limit")

    # What a kind of run may add:

    @abstractmethod
    def _choose_model(self) -> Model: ...

    def _adapted(self, model: Model) -> Model:
        """The prepared model, as this run speaks to it."""
        return model

    def _available_tools(self) -> list[Tool]:
        return [as_tool(held) for held in self.profile.tools]

    def _next_call(self) -> ToolCall | None:
        """A call to make in place of asking the model. It counts as no step."""
        return None

    def _hold(self) -> str:
        """Why, for now, only tools that change nothing may be called."""
        return ""

    def _bad_references(self, answer: str) -> str:
        """What to tell the model, if its answer can't be filled in."""
        return ""

    def _review(self, answer: str, may_go_on: bool) -> Reviewing:
        yield from ()
        return ""

    def _concluded(self, answer: str) -> str:
        """The answer stands. Returns it as the user is to get it."""
        return answer
