"""Following a plan: its approval, its headings, its clock, and taking it up again."""

import re
import time
import uuid
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from ...agent.events import (
    HeadingAdded,
    MessageAdded,
    Notice,
    PlanChanged,
    QuestionAsked,
    StepFinished,
    TextDelta,
)
from ...agent.messages import Briefing
from ...agent.plan import Plan, PlanError, Status, asks_to_go_on, edited, plan_from_json, written
from ...agent.tool import Tool, ToolResult
from ...agent.tool_loop import Reviewing
from ...analyst.kit import Kit
from ...analyst.run import AnalystRun
from ...base.errors import UsageError
from ...base.markdown import fenced
from ...base.metadata import own_marker
from .tools import Change, PlanTool, ThinkTool, revised

# No word of approval: the tool asks for that itself, if at all, and a model would wait for it.
PLAN_FIRST = "Start with the plan tool. No code can run before there is a plan."
NOBODY_TO_ASK = "Nobody can approve a plan here. To follow it unasked, pass --approve none."
NO_WORK = "Nothing was run for this step."
LONG_REQUEST_CHARACTERS = 600

_FACT = "plan"
# A last step like this needs no code.
_IS_THE_ANSWER = re.compile(r"(?i)(write|summar|report|conclude|explain|recommend|answer|present)")
_SOUNDS_LONG = re.compile(
    r"(?i)\b(find out why|investigate|write (it|this|them) up|step by step|end.to.end"
    r"|(make|draft|with|follow) a plan|(write|prepare|produce) a (\w+ )?report)\b"
)


class Planning(Kit):
    def __init__(self) -> None:
        self._tools = [PlanTool(self._revise), ThinkTool()]
        #: The latest plan, and the run that left it so.
        self._latest, self._latest_run = Plan(), ""
        #: The run whose plan this one took up.
        self._resumed = ""

    def begin(self, run: AnalystRun) -> Iterable[Tool]:
        self._run, self._needs_approval = run, run.flags.mode == "plan"
        self._plan, self._resumed, self._started = Plan(), "", dict[str, float]()
        self._was_reminded = self._model_knows = False
        self._ticked = 0
        if self._needs_approval and run.is_small:
            raise UsageError(
                "This model is too small to plan. Leave out --mode plan and ask for one step at "
                "a time, or choose a stronger model."
            )
        self._earlier, self._earlier_run = self._unfinished()
        is_next = [m.run for m in run.memory.messages[-1:]] == [self._earlier_run]
        if self._earlier.steps and asks_to_go_on(run.prompt, is_next=is_next) and not run.is_small:
            self._resumed = self._earlier_run
            self._follow(self._earlier)
        return self._tools

    def known_tools(self) -> Iterable[Tool]:
        return self._tools

    def for_preview(self) -> Kit:
        return copy(self)

    def _unfinished(self) -> tuple[Plan, str]:
        """The kernel's own or, after a restart or an undo, the last in the cells above."""
        plan, made_in, level = self._latest, self._latest_run, self._run.settings.privacy
        if not made_in or all(message.run != made_in for message in self._run.memory.messages):
            markers = (own_marker(cell) for cell in reversed(self._run.options.notebook.above))
            marker = next((m for m in markers if "plan" in m and not m.get("undone")), {})
            plan, made_in = plan_from_json(marker.get("plan")), marker.get("run", "")
        if plan.status == "done":
            return Plan(), ""
        if plan.privacy not in (level, "schema") and (plan.privacy, level) != ("full", "local"):
            if asks_to_go_on(self._run.prompt, is_next=True):
                text = "The plan may hold data values, so this privacy level keeps it back."
                self._run.emit(Notice(text=text))
            return Plan(), ""
        return replace(plan.paused(), privacy=level), made_in

    def wanted(self) -> Iterable[str]:
        prompt = self._run.prompt
        is_long = len(prompt) > LONG_REQUEST_CHARACTERS or _SOUNDS_LONG.search(prompt)
        if not (is_long or self._needs_approval or self._plan.steps):
            return ()
        reasons = any(isinstance(e, TextDelta) and e.reasoning for e in self._run.events)
        thinking = ["think"] if self._plan.steps and not reasons else []
        return ["plan", *thinking, *(t for s in self._plan.steps for t in s.tools)]

    def news(self, known: Mapping[str, str], focus: str) -> Briefing:
        """After compaction, too, the model has the plan."""
        if self._plan.steps:
            fact = f"{self._run.id} {written(self._plan)}"
            text = f"The plan:\n{written(self._plan, with_state=True)}"
        elif self._earlier.steps:
            fact = written(self._earlier, with_state=True)
            text = f"An unfinished plan. Only if asked to go on, call plan with resume:\n{fact}"
        else:
            fact = text = ""
        is_news = known.get(_FACT, "") != fact and not self._model_knows
        lines = [text] if is_news else []
        if self.hold() and focus == self._run.prompt:
            lines.append(PLAN_FIRST)
        self._model_knows = False
        facts = {_FACT: fact or None} if known.get(_FACT, "") != fact else {}
        is_safe = self._run.settings.privacy == "schema"
        return Briefing("\n".join(filter(None, lines)), facts, is_safe=is_safe)

    def hold(self) -> str:
        return PLAN_FIRST if self._needs_approval and not self._plan.steps else ""

    def review(self, answer: str, *, may_go_on: bool) -> Reviewing:
        yield from ()
        waiting = ", ".join(step.id for step in self._plan.having("pending"))
        if not may_go_on or self._was_reminded or not (waiting or self.hold()):
            return ""
        self._was_reminded = True
        return self.hold() or (
            f"These steps of the plan are open: {waiting}. Go on with them, or mark them as done "
            "or skipped. Then give the whole answer."
        )

    def conclude(self, answer: str) -> str:
        """The answer is the last step's result, unless the last thing that it tried failed."""
        running, run = self._plan.having("running"), self._run
        if running and not self._plan.having("pending") and run.has_steps_left():
            tries = (e for e in reversed(run.events) if isinstance(e, StepFinished | HeadingAdded))
            last = next(tries, None)
            status: Status = "failed" if isinstance(last, StepFinished) and last.error else "done"
            ended = self._plan.with_steps(replace(step, status=status) for step in running)
            self._publish(self._as_checked(self._plan, ended))
        return answer

    def end(self, *, stopped: bool) -> None:
        if self._plan.having("running"):
            self._publish(self._plan.paused())
        if self._plan.status == "unfinished":
            text = 'The plan is unfinished. To go on with it, ask "Continue the plan".'
            self._run.emit(Notice(text=text))

    def close(self) -> None:
        self._latest, self._latest_run = Plan(), ""

    def _revise(self, changes: Sequence[Change], resume: bool) -> ToolResult:
        resumes = bool(resume and self._earlier.steps and not self._plan.steps)
        before = self._earlier if resumes else self._plan
        before = replace(before, privacy=self._run.settings.privacy)
        proposed = plan = revised(before, changes)
        if not plan.steps:
            raise PlanError("There is no plan yet, so give its steps.")
        if self._needs_approval and _tasks(plan) != _tasks(self._plan):
            verdict = self._ask_for_approval(plan)
            if isinstance(verdict, ToolResult):
                return verdict
            plan = verdict
        self._resumed = self._earlier_run if resumes else self._resumed
        self._follow(self._as_checked(before, plan))
        self._model_knows = plan == proposed
        state = _state(self._plan)
        if plan != proposed:
            state = f"The user changed the plan. Follow that version. {state}"
        return ToolResult(state, safe=state if plan.privacy == "schema" else None)

    def _as_checked(self, before: Plan, after: Plan) -> Plan:
        """Each step that is ticked needs a call of its own that worked, since the last one was."""
        done = {step.id for step in before.having("done")}
        done |= self._worked_on_earlier() if self._resumed else set()
        ticked = [step for step in after.having("done") if step.id not in done]
        if (
            ticked
            and ticked[-1] is after.steps[-1]
            and _IS_THE_ANSWER.match(ticked[-1].description)
        ):
            ticked.pop()
        if not ticked:
            return after
        running = {step.id for step in before.having("running")}
        ticked.sort(key=lambda step: step.id not in running)
        calls = self._calls_that_worked()
        unproven, self._ticked = ticked[calls - self._ticked :], calls
        return after.with_steps(
            replace(step, status="skipped", result=NO_WORK) for step in unproven
        )

    def _calls_that_worked(self) -> int:
        messages = [event.message for event in self._run.events if isinstance(event, MessageAdded)]
        own = {tool.name for tool in self._tools}
        work = {call.id for m in messages for call in m.tool_calls if call.name not in own}
        return sum(message.tool_call_id in work and not message.failed for message in messages)

    def _worked_on_earlier(self) -> set[str]:
        """The heading of a step that nothing came of is removed when its run ends."""
        markers = map(own_marker, self._run.options.notebook.above)
        return {m["heading"] for m in markers if "heading" in m and m["run"] == self._earlier_run}

    def _ask_for_approval(self, plan: Plan) -> Plan | ToolResult:
        approvals = self._run.approvals
        if approvals.level == "none" and not approvals.dialogue.respondent:
            return plan
        text, draft = "Follow this plan?", written(plan)
        while True:
            answer = approvals.dialogue.ask(QuestionAsked(kind="plan", text=text, code=draft))
            if not approvals.dialogue.respondent:
                self._run.emit(Notice(text=NOBODY_TO_ASK, is_warning=True))
            if answer is None or answer.choice == "reject":
                return self._declined(plan, answer.text.strip() if answer else "")
            draft = answer.text if answer.choice == "edit" else draft
            try:
                return plan if draft == written(plan) else edited(plan, draft)
            except PlanError as error:
                text = f"{error} Edit it again."

    def _declined(self, plan: Plan, reason: str) -> ToolResult:
        if reason or self._plan.steps:
            why = f"The reason: {reason}" if reason else "Keep to the approved one."
            return ToolResult.said(f"The user rejected this plan. {why}", failed=True)
        shown = f"This plan was not approved, so nothing ran.\n\n{fenced(written(plan), 'text')}"
        return ToolResult(shown, ends_run=True)

    def _follow(self, plan: Plan) -> None:
        ready = [step for step in plan.having("pending") if not plan.waits_for(step)]
        if ready and not plan.having("running"):
            plan = plan.with_steps([replace(ready[0], status="running")])
        self._publish(plan)

    def _publish(self, plan: Plan) -> None:
        context = self._run.tool_context()
        now = time.monotonic() - context.interrupts.waited
        plan = plan.with_steps(
            replace(step, seconds=round(step.seconds + now - self._started.pop(step.id), 1))
            for step in plan.steps
            if step.id in self._started and step.status != "running"
        )
        self._plan, self._latest, self._latest_run = plan, plan, self._run.id
        context.emit(PlanChanged(plan=plan, continues=self._resumed))
        for step in plan.having("running"):
            if step.id not in self._started:
                self._started[step.id] = now
                cell_id = uuid.uuid4().hex[:16]
                context.emit(HeadingAdded(cell_id=cell_id, step=step.id, text=step.description))


def _tasks(plan: Plan) -> list[tuple[str, str]]:
    return [(step.id, step.description) for step in plan.steps]


def _state(plan: Plan) -> str:
    parts = [f"{plan.progress}."]
    if blocked := plan.having("blocked"):
        ids = ", ".join(step.id for step in blocked)
        parts.append(f"Blocked: {ids}. Try the failed step anew, or revise the plan.")
    parts += [f"Now: {step.id}. {step.description}" for step in plan.having("running")]
    if plan.having("running") and not (blocked or plan.having("pending")):
        parts.append("(Your answer ends the plan, with no further call of this tool.)")
    return " ".join(parts if plan.status != "done" else [*parts, "Give your answer."])
