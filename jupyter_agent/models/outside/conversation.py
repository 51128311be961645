"""Keeping an outside agent's own conversation in step with ours.

A model is sent the whole history each time, but an agent remembers. So it is sent only what is
new. Where ours no longer continues its own, as after an undo, a new process gets a transcript.
"""

import json
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TypeVar

from acp import schema

from ...agent.approvals import Approvals
from ...agent.compaction import compact
from ...agent.events import Event, Notice, PlanChanged, Progress, TextDelta
from ...agent.messages import Message, ToolCall
from ...agent.model import Reply, Replying, Request, ToolSchema
from ...agent.plan import MAX_CHARACTERS, MAX_STEPS, Plan, Status, Step
from ...base.errors import AgentError
from ...base.text import clipped
from ...base.waiting import take
from .agents import OutsideAgent
from .images import encoded
from .mcp_tools import tool_result
from .own_tools import OwnTools
from .process import AgentProcess, Call, Failed, PermissionRequest, TurnEnded
from .transcript import transcript

T = TypeVar("T")

#: An agent that takes longer to give up its turn is ended.
CANCEL_SECONDS = 2
CANCELLED = "This turn was cancelled. The next message says what ran."
NO_CALLS = "Not run: no tool may be called now. Give your answer."
_STATUSES: dict[str, Status] = {"in_progress": "running", "completed": "done"}


class Conversation:
    def __init__(self, agent: OutsideAgent, request: Request) -> None:
        self._setup = _setup(agent, request)
        self._name, self._notice = agent.name, agent.notice
        self.process = AgentProcess(agent, _tools(request))
        #: As the agent last reported it in this run.
        self.plan: Plan | None = None
        self._own_tools = OwnTools(agent.name, [tool.name for tool in request.tools])
        #: The messages that the agent has had, or has written.
        self._known: list[tuple[str, str, str]] = []
        self._is_its_turn = False
        #: The call whose result the agent is waiting for.
        self._waiting: Call | None = None

    def is_continued_by(self, agent: OutsideAgent, request: Request) -> bool:
        keys = [_key(message) for message in request.messages[: len(self._known)]]
        return keys == self._known and self._setup == _setup(agent, request)

    def pass_on(self, request: Request) -> bool:
        """Send what is new. False if the agent is of no more use."""
        new = request.messages[len(self._known) :]
        self._known += map(_key, new)
        if self._waiting and [message.role for message in new] == ["tool"]:
            result = tool_result(new[0].text, map(encoded, new[0].images), failed=new[0].failed)
            if _resolve(self._waiting.result, result):
                self._waiting = None
                return True
        # The user's remark must not come as part of a tool's result, which is only data.
        if not self.end_turn():
            return False
        self.process.prompt(*transcript(new))
        self._is_its_turn = True
        return True

    def end_turn(self) -> bool:
        """Cancel the agent's turn, if it has one. Returns whether it can take another."""
        process, deadline = self.process, time.monotonic() + CANCEL_SECONDS
        if self._is_its_turn:
            if not process.is_ready:
                return False
            process.cancel()
        item: object = self._waiting
        self._waiting = None
        while not process.failure:
            if isinstance(item, Call):
                _resolve(item.result, tool_result(CANCELLED, failed=True))
            elif isinstance(item, PermissionRequest):
                _resolve(item.is_allowed, False)
            elif isinstance(item, TurnEnded):
                self._is_its_turn = False
            if not self._is_its_turn and process.inbox.empty():
                return True
            if (left := deadline - time.monotonic()) < 0:
                break
            item = None
            with suppress(TimeoutError):
                item = take(process.inbox, left)
        return False

    def next_reply(self, request: Request, approvals: Approvals) -> Replying:
        """The agent's next call to one of our tools, or else what it ends its turn with."""
        if not self.process.is_ready:
            yield Progress(text=f"Starting {self._name}")
        # Its words and its calls come by different ways. Only ACP's report has them in order.
        before_call = text = ""
        while True:
            match item := take(self.process.inbox):
                case schema.AgentMessageChunk(content=schema.TextContentBlock(text=piece)):
                    is_notice = bool(self._notice) and piece.startswith(self._notice)
                    text += "" if is_notice else piece
                    yield TextDelta(text=piece, reasoning=is_notice)
                case schema.SessionUpdateNotice():
                    yield Notice(
                        text=f"{self._name}: {item.title} {item.description or ''}".strip()
                    )
                case schema.AgentThoughtChunk(content=schema.TextContentBlock(text=piece)):
                    yield TextDelta(text=piece, reasoning=True)
                case schema.AgentPlanUpdate():
                    self.plan = _plan(item.entries)
                    yield PlanChanged(plan=self.plan)
                case schema.ToolCallStart() | schema.ToolCallProgress():
                    yield from self._own_tools.follow(item)
                    if isinstance(item, schema.ToolCallStart) and self._own_tools.is_ours(item):
                        before_call, text = before_call + text, ""
                    elif isinstance(item, schema.ToolCallStart) and text.strip():
                        text = text.rstrip() + "\n\n"
                case PermissionRequest():
                    yield from self._decide(item, approvals)
                case Call() if request.tool_choice == "none":
                    _resolve(item.result, tool_result(NO_CALLS, failed=True))
                case Call() if not item.result.cancelled():
                    self._waiting = item
                    call = ToolCall("", item.name, json.dumps(item.arguments, ensure_ascii=False))
                    return self._reply(request, before_call + text, (call,))
                case TurnEnded(reason=reason):
                    self._is_its_turn = False
                    if reason in ("refusal", "cancelled"):
                        what = "refused to go on" if reason == "refusal" else "cancelled its turn"
                        raise AgentError(f"{self._name} {what}. {text.strip()}".strip())
                    return self._reply(request, text, cut_off=reason != "end_turn")
                case Failed(message=message):
                    raise AgentError(message)

    def _decide(self, request: PermissionRequest, approvals: Approvals) -> Iterator[Event]:
        is_allowed = False
        try:
            is_allowed = yield from self._own_tools.permit(request.call, approvals)
        finally:
            _resolve(request.is_allowed, is_allowed)

    def _reply(
        self,
        request: Request,
        text: str,
        calls: tuple[ToolCall, ...] = (),
        *,
        cut_off: bool = False,
    ) -> Reply:
        self._known.append(("assistant", request.messages[-1].run, ""))
        return Reply(Message("assistant", text.strip(), tool_calls=calls), cut_off=cut_off)


def _key(message: Message) -> tuple[str, str, str]:
    """Not its text, from which old pictures and outdated results are taken out as a run goes on."""
    return message.role, message.run, message.tool_call_id


def _tools(request: Request) -> list[ToolSchema]:
    return [tool for tool in request.tools if tool.name != compact.name]  # It has its own way.


def _setup(agent: OutsideAgent, request: Request) -> object:
    """What a process is started with."""
    return agent, _tools(request), [m.content for m in request.messages if m.role == "system"]


def _resolve(future: Future[T], value: T) -> bool:
    """False if the agent has stopped waiting."""
    with suppress(InvalidStateError):
        future.set_result(value)
        return True
    return False


def _plan(entries: Sequence[schema.PlanEntry]) -> Plan:
    steps = (
        Step(
            str(number),
            clipped(entry.content, MAX_CHARACTERS),
            status=_STATUSES.get(entry.status, "pending"),
        )
        for number, entry in enumerate(entries[:MAX_STEPS], 1)
    )
    return Plan(tuple(steps), privacy="full")
