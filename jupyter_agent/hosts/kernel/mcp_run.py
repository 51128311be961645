"""One call of an MCP client, as a run of the analyst in which no model is asked."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...agent.base import BaseAgent
from ...agent.events import Event, MessageAdded, ModelCalled, StepFinished
from ...agent.gate import outgoing
from ...agent.interrupts import Interrupts
from ...agent.messages import Briefing, Message, ToolCall, said, with_unique_ids
from ...agent.model import Model, Replying, Request
from ...agent.options import RunOptions
from ...agent.recaps import without_run
from ...agent.run import Session
from ...agent.tool import BadArgumentsError, Tool, ToolResult
from ...agent.tool_loop import PlainProfile
from ...analyst.findings import listed
from ...analyst.run import AnalystRun
from ...analyst.workspace import Workspace
from ...base.metadata import Cell, is_prompt, own_marker
from ...features.agents import KernelAgent
from ..mcp_server.tools import BUILT_IN

#: In the place of the user's request, which only the client has.
REQUEST = "(A call through MCP.)"


class _Client(Model):
    destination = "go to that client"

    def __init__(self, name: str) -> None:
        self.name = name

    def reply(self, request: Request) -> Replying:
        raise NotImplementedError("The client calls us, and is never asked.")


class CallRun(AnalystRun):
    """It counts as answered only if it leaves a cell, so that undo passes over the others."""

    client: str
    call: ToolCall
    #: Those of the client's steps since its last answer.
    earlier_events: Sequence[Event]

    def take_call(self) -> Iterator[Event]:
        yield ModelCalled(model=self.client)
        calls = with_unique_ids([self.call], self.memory.messages)
        yield MessageAdded(message=said("assistant", "", tool_calls=calls))
        yield from self.act(lambda answer: None)
        if not (self._ending or self.interrupts.stopped):
            is_kept = any(isinstance(event, StepFinished) and event.kept for event in self.events)
            self.end("answered" if is_kept else "error")

    def result(self) -> Message | None:
        """As it may leave the kernel."""
        own = [m for m in self.memory.messages if m.run == self.id and m.role == "tool"]
        return next(iter(outgoing(own, self.settings.privacy, self._masker())), None)

    @property
    def work(self) -> Sequence[Event]:
        return [*self.earlier_events, *self.events] if self.call.name == "answer" else self.events

    def _choose_model(self) -> Model:
        return _Client(self.client)

    def _available_tools(self) -> list[Tool]:
        answer = Tool(self._answer, name="answer")
        answer._kind, answer._is_evidence = "looks", False
        return [*super()._available_tools(), answer]

    def _news(self, known: Mapping[str, str], focus: str) -> Briefing:
        """The client hears nothing before its call, so all news goes with the result."""
        return Briefing() if focus == REQUEST else super()._news(known, focus)

    def _answer(self, text: str) -> ToolResult:
        if not (text := text.strip()):
            raise BadArgumentsError("text is empty")
        flaw = self._unfounded(text)
        if advice := flaw.advice if flaw else self._bad_references(text):
            return ToolResult.said(f"No answer was written. {advice}", failed=True)
        self.end("answered", answer=text)
        assert self._ending
        checked = self._ending.checked
        assert checked
        lines = ["The answer is in the notebook."]
        # Where it may see no value, this would tell it which of its guesses were right.
        if checked.untraced and not self.privacy.screen:
            untraced = ", ".join(checked.untraced)
            lines.append(f"No output shows these, so they are marked: {untraced}.")
        if findings := self._ending.findings:
            lines.append(f"These findings still stand, and are shown below it:\n{listed(findings)}")
        if len(lines) > 1:
            lines.append("Tell the user so. Or call undo, fix that with code, and answer again.")
        return ToolResult.said("\n".join(lines))


class ClientAgent(BaseAgent):
    """What the kernel keeps for one client: what it has been told, and the steps that it took."""

    name = "MCP client"

    def __init__(self, own_agent: KernelAgent) -> None:
        super().__init__()
        self._session = replace(own_agent.session, memory=self.memory, windows={})
        shared = own_agent.workspace
        privacy = shared.privacy.for_sub_agent(self.memory)
        self.workspace = Workspace(shared.executor, shared.steps, privacy)
        #: The events of each of its runs that is in the notebook. Earlier analyses have none.
        self.runs: dict[str, Sequence[Event]] = {}
        self.last_run: CallRun | None = None
        self._last_answer = ""

    def expect(self, client: str, name: str, arguments: object, cells: Sequence[Cell]) -> None:
        """Call it before each run. What has left the notebook, as by undo, counts no more."""
        self._client, self._call = client, ToolCall("", name, json.dumps(arguments))
        self.last_run = None
        present = {own_marker(cell).get("run") for cell in cells}
        for run in self.runs.keys() - present:
            self.forget(run)

    def forget(self, run: str) -> None:
        self.memory.messages = without_run(self.memory.messages, run)
        self.runs.pop(run, None)

    def keep(self, run: CallRun) -> None:
        if run.call.name == "answer":
            self.runs[run.id], self._last_answer = (), run.id
            return
        if self._last_answer in self.runs:  # It was not undone, so a new analysis begins.
            self.runs, self._last_answer = dict.fromkeys(self.runs, ()), ""
        self.runs[run.id] = run.events

    def steer(self, text: str) -> bool:
        return False

    def step(self) -> Iterator[Event]:
        assert self.last_run
        return self.last_run.take_call()

    def _new_run(self, prompt: str, options: RunOptions, interrupts: Interrupts) -> CallRun:
        tools = [tool for tool in self.workspace.tools if tool.name in BUILT_IN]
        session = self._current_session()
        run = CallRun(prompt, options, session, interrupts, PlainProfile("", tools), self.workspace)
        run.client, run.call = self._client, self._call
        run.earlier_events = [event for events in self.runs.values() for event in events]
        run.cell_news = [
            cell
            for cell in options.notebook.above
            if own_marker(cell).get("run") not in self.runs and not is_prompt(cell["source"])
        ]
        self.last_run = run
        return run

    def _current_session(self) -> Session:
        return self._session
