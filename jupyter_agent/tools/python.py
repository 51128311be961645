"""The code tool: each call is a step, and becomes a cell."""

import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..agent.approvals import Approvals, Decision
from ..agent.effects import Effect
from ..agent.events import Output, StepFinished, StepOutput, StepStarted, StepStatus
from ..agent.executor import Execution, Executor
from ..agent.observations import outputs_as_text
from ..agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ..figures.pictures import for_the_model
from ..privacy.code import spelled_in

# A failed step that took longer than this keeps its work, which is too dear to throw away.
KEEP_AFTER_SECONDS = 10
EDITED = "The user changed it"
NO_WAY_ROUND = "Don't try another way to do the same."


def python(code: str, risky: bool = False) -> None:
    """Run code as a cell in the IPython kernel."""


class StepEndedError(Exception):
    """A tool can't go on from its step, which failed or became other code."""

    def __init__(self, result: ToolResult) -> None:
        self.result = result


@dataclass(frozen=True)
class _Attempt:
    decision: Decision
    #: None when the code never began.
    execution: Execution | None = None
    effects: Sequence[Effect] = ()


class PythonTool(Tool):
    _kind, _is_evidence, _is_everyday = "steps", False, True

    def __init__(self, executor: Executor) -> None:
        super().__init__(python)
        self._executor = executor

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code = arguments["code"].replace("\r\n", "\n").strip("\n").rstrip()
        if not code:
            raise BadArgumentsError("code is empty")
        return self.run(code, context, risky=arguments["risky"])[1]

    def run(
        self,
        code: str,
        context: ToolContext,
        *,
        details: Mapping[str, Any] | None = None,
        replaces: str = "",
        risky: bool = False,
        in_cell: str = "",
    ) -> tuple[StepFinished, ToolResult]:
        """Run `code` if it may be run, and return how it ended and what to tell the model."""
        start = StepStarted(cell_id=in_cell, code=code, details=details or {}, replaces=replaces)
        approvals, decision, effects = context.approvals, Decision(), []
        if approvals and approvals.guard:
            effects = approvals.guard.foresee(code)
            decision = approvals.of_step(context.tool, code, effects, risky=risky)
        while True:
            if decision.edited and approvals and approvals.guard:
                # What her own code plainly does needs no second question.
                start = StepStarted(cell_id="", code=decision.edited, replaces=replaces)
                effects = approvals.guard.foresee(start.code)
                decision = approvals.denial(effects) or Decision()
            step, result, decision = self._step(start, decision, effects, context)
            if not decision.edited:
                break
        if start.code != code:
            told = f"{EDITED} to:\n{start.code}\n\n{result.text}"
            result = replace(result, text=told, safe=f"{EDITED}.\n{result.safe}", was_edited=True)
        return step, result

    def _step(
        self, start: StepStarted, decision: Decision, effects: list[Effect], context: ToolContext
    ) -> tuple[StepFinished, ToolResult, Decision]:
        in_place = bool(start.cell_id) and decision.agrees  # Or her cell would lose its outputs.
        cell_id = start.cell_id if in_place else uuid.uuid4().hex[:16]
        interrupts = context.interrupts

        def show(outputs: Sequence[Output], *, replace: bool) -> None:
            context.emit(StepOutput(cell_id=cell_id, outputs=tuple(outputs), replace=replace))

        def execute() -> Execution:
            return self._executor.execute(start.code, show, interrupts, context.timeout)

        context.emit(replace(start, cell_id=cell_id, in_place=in_place))
        began = time.monotonic() - interrupts.waited
        attempt = _Attempt(decision)
        if decision.agrees:
            attempt = _guarded(execute, start.code, effects, context.approvals)
        was_slow = time.monotonic() - interrupts.waited - began > KEEP_AFTER_SECONDS
        step, result = _outcome(start.code, attempt, was_slow, context)
        context.emit(step := replace(step, cell_id=cell_id))
        return step, result, Decision() if interrupts.stopped else attempt.decision


def _guarded(
    execute: Callable[[], Execution], code: str, foreseen: list[Effect], approvals: Approvals | None
) -> _Attempt:
    if approvals is None or approvals.guard is None:
        return _Attempt(Decision(), execute())
    decisions = [Decision()]

    def permit(effect: Effect) -> bool:
        decisions.append(approvals.of_effects(code, [effect]))
        return decisions[-1].agrees

    with approvals.guard.watch(code, permit, approvals.settled(foreseen)) as watch:
        execution = execute()
    in_memory = (Effect("sql", statement) for statement in watch.memory_changes)
    return _Attempt(decisions[-1], execution, [*watch.effects, *in_memory])


def _outcome(
    code: str, attempt: _Attempt, was_slow: bool, context: ToolContext
) -> tuple[StepFinished, ToolResult]:
    execution, (status, error) = attempt.execution, _status(attempt, context)
    remarks = [error] * (status not in ("ok", "error")) + [NO_WAY_ROUND] * (status == "refused")
    lasting = tuple(dict.fromkeys(effect for effect in attempt.effects if effect.lasts))
    step = StepFinished(cell_id="", status=status, kept=False, error=error, effects=lasting)
    if execution is None:
        return step, ToolResult.said(" ".join([*remarks, "Nothing ran."]), failed=True)

    kept = status == "ok" or was_slow or bool(lasting) or not execution.can_roll_back
    if not kept:
        gone = spelled_in(code, execution.roll_back())
        names = f" These names are gone: {', '.join(gone)}." if gone else ""
        remarks.append(f"The step was rolled back.{names}")
    elif status != "ok":
        remarks.append("What the step had done by then was kept.")
    # The guard's own exception would only tell the model how it was caught.
    outputs = [o for o in execution.outputs if status != "refused" or o["output_type"] != "error"]
    text = "\n".join(filter(None, [outputs_as_text(outputs), *remarks]))
    pictures = for_the_model(outputs) if kept else ()
    step = replace(step, kept=kept, execution_count=execution.execution_count)
    failed, safe = status != "ok", "\n".join(remarks)
    return step, ToolResult(text or "(no output)", failed=failed, images=pictures, safe=safe)


def _status(attempt: _Attempt, context: ToolContext) -> tuple[StepStatus, str]:
    if context.interrupts.stopped:
        return "stopped", "Stopped by the user."
    if not attempt.decision.agrees or attempt.execution is None:
        return "refused", attempt.decision.refusal or "The user changed the code."
    if context.interrupts.timed_out:
        return "timeout", f"Timed out after {context.timeout:g} s."
    return "error" if attempt.execution.error else "ok", attempt.execution.error
