"""The kit that hands work to sub-agents, at the router's word or the model's."""

import json
import re
import threading
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...agent.events import Notice, RunFinished
from ...agent.gate import visible
from ...agent.messages import ToolCall
from ...agent.model import ToolSchema
from ...agent.observations import shorten
from ...agent.options import Flags
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...base.errors import AgentError
from ...base.project import folders, untrusted_notice
from .declared import CONFIDENT, Declared, Route, read_agents, route

MAX_TASKS = 8
SUMMARY_CHARACTERS = 4000
EARLIER_CHARACTERS = 3000

_ASKS_FOR_IT = re.compile(r"(?i)\b(delegat\w+|sub-?agents?|in parallel)\b")


@dataclass(frozen=True)
class Task:
    agent: str
    task: str


def delegate(tasks: list[Task], parallel: bool = False) -> None:
    """Hand tasks to sub-agents. They share the kernel, see only their task, and return a \
summary. parallel is for tasks that don't rest on each other. The agents:"""


class Delegation(Kit):
    def __init__(self) -> None:
        self._reported: set[str] = set()
        self._tool: DelegateTool | None = None
        self._routed: ToolCall | None = None
        self._is_near = False

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        agents, faults = read_agents(folders("agents", run.settings))
        for text in filter(None, [*faults, untrusted_notice("agents", run.settings)]):
            if text not in self._reported:
                run.emit(Notice(text=text))
        self._reported = {*faults, untrusted_notice("agents", run.settings)}
        self._tool = DelegateTool(agents, run) if agents else None
        self._routed, self._is_near = None, bool(_ASKS_FOR_IT.search(run.prompt))
        # Where the user speaks of delegating, the model decides who does what.
        if self._tool and not self._is_near and (best := route(run.prompt, agents)):
            self._is_near = best.confidence > CONFIDENT / 2
            if best.confidence >= CONFIDENT and self._may_route(run):
                self._hand_over(best, run, self._tool)
        return self.known_tools()

    def _may_route(self, run: AnalystRun) -> bool:
        """Flags such as --critic are the main agent's to follow."""
        notebook, is_plain = run.options.notebook, run.flags in (Flags(), Flags(mode="general"))
        is_on = run.session.switches.is_on("delegate") and run.tool_choice != "none"
        asks_to_remember = "remember" in run.kits.wanted()
        return is_plain and is_on and not (notebook.replay or notebook.named or asks_to_remember)

    def _hand_over(self, best: Route, run: AnalystRun, tool: "DelegateTool") -> None:
        text = f"Routed to the sub-agent {best.agent} (confidence {best.confidence:.2f})."
        run.emit(Notice(text=text))
        tasks = [{"agent": best.agent, "task": "The user's request."}]
        self._routed = ToolCall("", tool.name, json.dumps({"tasks": tasks}))
        tool.has_whole_request = True

    def known_tools(self) -> Iterable[Tool]:
        return [self._tool] if self._tool else []

    def for_preview(self) -> Kit:
        return copy(self)

    def wanted(self) -> Iterable[str]:
        return ["delegate"] if self._tool and self._is_near else []

    def next_call(self) -> ToolCall | None:
        call, self._routed = self._routed, None
        return call


class DelegateTool(Tool):
    _kind, _is_evidence, _hides_steps = "steps", False, True

    def __init__(self, agents: dict[str, Declared], run: AnalystRun) -> None:
        super().__init__(delegate)
        self._agents, self._run = agents, run
        #: The next call is the router's, so the sub-agent's reply is the answer.
        self.has_whole_request = False

    @cached_property
    def schema(self) -> ToolSchema:
        lines = (f"{name}: {shorten(a.description, 300)}" for name, a in self._agents.items())
        fields = {"agent": {"type": "string", "enum": [*self._agents]}, "task": {"type": "string"}}
        task = {"type": "object", "properties": fields, "required": [*fields]}
        properties = {"tasks": {"type": "array", "items": task}, "parallel": {"type": "boolean"}}
        parameters = {"type": "object", "properties": properties, "required": ["tasks"]}
        return ToolSchema(self.name, "\n".join([self.description, *lines]), parameters)

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        tasks: list[Task] = arguments["tasks"]
        is_whole, self.has_whole_request = self.has_whole_request, False
        if not 0 < len(tasks) <= MAX_TASKS or not all(task.task.strip() for task in tasks):
            raise BadArgumentsError(f"give 1 to {MAX_TASKS} tasks, each with its words")
        if unknown := [task.agent for task in tasks if task.agent not in self._agents]:
            raise BadArgumentsError(f"{unknown[0]} is none of {', '.join(self._agents)}")
        if context.approvals:
            shown = "\n".join(f"{task.agent}: {task.task}" for task in tasks)
            decision = context.approvals.of_call(self.name, shown, is_step=False)
            if decision.refusal:
                return ToolResult.said(f"{decision.refusal} Nothing ran.", failed=True)
            if decision.edited:
                told = f"Nothing ran. The user wants these tasks instead:\n{decision.edited}"
                return ToolResult.said(told, failed=True)
        if is_whole:
            tasks = [replace(tasks[0], task=self._whole_request())]
        if arguments["parallel"]:
            endings = self._work(tasks, context)
        else:
            endings = self._in_series(tasks, context)
        return self._summary(tasks, endings, is_whole)

    def _whole_request(self) -> str:
        run = self._run
        earlier = visible((m for m in run.memory.messages if m.run != run.id), run.settings.privacy)
        talk = (m for m in earlier if m.role != "tool" and not (m.tool_calls or m.is_advice))
        past = "\n".join(f"{m.role}: {shorten(m.content, 600)}" for m in talk)[-EARLIER_CHARACTERS:]
        return f"Earlier:\n{past}\n\nNow: {run.prompt}" if past and not run.is_small else run.prompt

    def _in_series(self, tasks: Sequence[Task], context: ToolContext) -> list[RunFinished]:
        """Each hears what those before it found, so one that fails ends the series."""
        endings: list[RunFinished] = []
        for task in tasks:
            found = [f"Found so far: {shorten(e.answer, SUMMARY_CHARACTERS)}" for e in endings]
            endings += self._work([task], context, found)
            if not endings[-1].answer:
                break
        return endings

    def _work(
        self, tasks: Sequence[Task], context: ToolContext, found: Sequence[str] = ()
    ) -> list[RunFinished]:
        from .subagent import SubAgent, run_in_lockstep

        woken, team = threading.Event(), []
        for letter, task in zip("abcdefgh", tasks, strict=False):
            declared = self._agents[task.agent]
            self._check_tools(declared, context)
            prompt, prefix = "\n\n".join([*found, task.task]), letter if len(tasks) > 1 else ""
            try:
                team.append((SubAgent(self._run, declared, prompt, woken, prefix), task.task))
            except AgentError as error:  # The task is too long.
                raise BadArgumentsError(str(error)) from None
        run_in_lockstep(team, context, woken)
        self._run.records_of_others += [agent.events for agent, _ in team]
        return [e for agent, _ in team for e in agent.events if isinstance(e, RunFinished)]

    def _check_tools(self, declared: Declared, context: ToolContext) -> None:
        missing = [n for n in declared.tools or () if "*" not in n and not self._run.tools.get(n)]
        if missing:
            fault = declared.source.fault("tools", f"this run has no tool {', '.join(missing)}.")
            context.emit(Notice(text=str(fault)))

    def _summary(
        self, tasks: Sequence[Task], endings: Sequence[RunFinished], is_whole: bool
    ) -> ToolResult:
        is_screened = self._run.settings.privacy == "schema"
        if is_whole and endings[0].stop_reason == "answered":
            text = endings[0].answer
            return ToolResult(text, ends_run=True, safe=text if is_screened else None)
        parts = []
        for task, ending in zip(tasks, endings, strict=False):
            if ending.stop_reason != "answered":
                cause = ending.error or "It reached its step limit."
                text = f"The sub-agent {task.agent} did not finish. {cause}"
                self._run.emit(Notice(text=text))
            state = (
                "" if ending.stop_reason == "answered" else f" (unfinished: {ending.stop_reason})"
            )
            parts.append(f"{task.agent}{state}: {shorten(ending.answer, SUMMARY_CHARACTERS)}")
        parts += [f"{task.agent}: not started." for task in tasks[len(endings) :]]
        text, failed = "\n\n".join(parts), not any(ending.answer for ending in endings)
        return ToolResult(text, failed=failed, safe=text if is_screened else None)
