"""The code tool: each call is a step, and becomes a cell."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ...agent.approvals import Approvals, Decision, Guard
from ...agent.effects import Effect
from ...agent.events import Notice, Output, StepFinished, StepOutput, StepStarted, StepStatus
from ...agent.executor import Execution, Executor
from ...agent.observations import outputs_as_text
from ...agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ...code.literals import spelled_in
from ...data.figures.pictures import for_the_model
from ...data.figures.step_code import advice_on_boxes, with_font_choice, without_backend_choice
from ...features.shell.bash_cells import ShellCells
from .hints import hints
from .wide_tables import unwrapped

if TYPE_CHECKING:
    from ...features.shell.rerun import Rerunner

NO_WAY_ROUND = "Don't try another way to do the same."


def python(code: str, risky: bool = False) -> None:
    """Run an IPython cell. risky=true asks the user."""


@runtime_checkable
class _HasVariables(Protocol):
    def variables(self) -> Mapping[str, Any]: ...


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

    def __init__(self, executor: Executor, shell_cells: ShellCells | None = None) -> None:
        super().__init__(python)
        self._executor, self.shell_cells = executor, shell_cells

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code = arguments["code"].replace("\r\n", "\n").strip("\n").rstrip()
        if not code:
            raise BadArgumentsError("code is empty")
        code = with_font_choice(without_backend_choice(code), self._variables())
        result = self.run(code, context, risky=arguments["risky"])[1]
        to_model, to_user = advice_on_boxes(result.text)
        if to_user:
            context.emit(Notice(text=to_user))
        return replace(result, text=f"{result.text}\n{to_model}") if to_model else result

    def run(
        self,
        code: str,
        context: ToolContext,
        *,
        details: Mapping[str, Any] | None = None,
        replaces: str = "",
        risky: bool = False,
        in_cell: str = "",
        may_fail: bool = False,
    ) -> tuple[StepFinished, ToolResult]:
        """Run `code` if it may be run, and return how it ended and what to tell the model.

        With `may_fail`, an error is part of the cell, as it is for Run All, and undoes nothing.
        """
        start = StepStarted(cell_id=in_cell, code=code, details=details or {}, replaces=replaces)
        approvals, decision, effects = context.approvals, Decision(), []
        if approvals and approvals.guard:
            effects = self._foresee(code, approvals.guard)
            decision = _denial(effects, approvals) or approvals.of_step(
                context.tool, code, effects, risky=risky
            )
        while True:
            if decision.edited and approvals and approvals.guard:
                # What her own code plainly does needs no second question.
                start = StepStarted(cell_id="", code=decision.edited, replaces=replaces)
                effects = self._foresee(start.code, approvals.guard)
                decision = _denial(effects, approvals) or Decision()
            step, result, decision = self._step(start, decision, effects, context, may_fail)
            if not decision.edited:
                break
        return step, result if start.code == code else result.as_edited(start.code)

    def prepare_for_shell(self, command: str, context: ToolContext) -> None:
        """The cell is always the same, and is part of a command that she has approved."""
        if self.shell_cells and (setup := self.shell_cells.setup_for(command)):
            self.run(setup, replace(context, approvals=None))

    def _shell_for(self, code: str) -> "Rerunner | None":
        return self.shell_cells.runner_of(code) if self.shell_cells else None

    def _foresee(self, code: str, guard: Guard) -> list[Effect]:
        return (self._shell_for(code) or guard).foresee(code)

    def _variables(self) -> Mapping[str, Any]:
        return self._executor.variables() if isinstance(self._executor, _HasVariables) else {}

    def _hints(self, code: str, error: str) -> list[str]:
        return list(hints(code, error, self._variables()))

    def _step(
        self,
        start: StepStarted,
        decision: Decision,
        effects: list[Effect],
        context: ToolContext,
        may_fail: bool,
    ) -> tuple[StepFinished, ToolResult, Decision]:
        in_place = bool(start.cell_id) and decision.agrees  # Or her cell would lose its outputs.
        cell_id = start.cell_id if in_place else uuid.uuid4().hex[:16]
        interrupts, shell = context.interrupts, self._shell_for(start.code)
        if shell and decision.agrees and not in_place:
            self.prepare_for_shell(start.code.lstrip().partition("\n")[2], context)

        def show(outputs: Sequence[Output], *, replace: bool) -> None:
            context.emit(StepOutput(cell_id=cell_id, outputs=tuple(outputs), replace=replace))

        def execute() -> Execution:
            return self._executor.execute(start.code, show, interrupts, context.timeout)

        context.emit(replace(start, cell_id=cell_id, in_place=in_place))
        attempt = _Attempt(decision)
        if decision.agrees and shell:
            attempt = _Attempt(decision, shell.execute(start.code, show, context), effects)
        elif decision.agrees:
            attempt = _guarded(execute, start.code, effects, context.approvals)
        step, result = _outcome(start.code, attempt, may_fail, context, self._hints)
        context.emit(step := replace(step, cell_id=cell_id))
        return step, result, Decision() if interrupts.stopped else attempt.decision


def _denial(effects: Sequence[Effect], approvals: Approvals) -> Decision | None:
    """A rule against `rm *` holds for `!ls; rm a` too."""
    commands = [effect.target for effect in effects if effect.kind in ("process", "install")]
    if commands and approvals.rules:
        from ...features.shell.reading import possible_effects

        effects = [*effects, *(one for text in commands for one in possible_effects(text))]
    return approvals.denial(effects)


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
    code: str,
    attempt: _Attempt,
    may_fail: bool,
    context: ToolContext,
    hints_for: Callable[[str, str], list[str]],
) -> tuple[StepFinished, ToolResult]:
    execution, (status, error) = attempt.execution, _status(attempt, context)
    remarks = [error] * (status not in ("ok", "error")) + [NO_WAY_ROUND] * (status == "refused")
    lasting = tuple(dict.fromkeys(effect for effect in attempt.effects if effect.lasts))
    step = StepFinished(cell_id="", status=status, kept=False, error=error, effects=lasting)
    if execution is None:
        return step, ToolResult.said(" ".join([*remarks, "Nothing ran."]), failed=True)

    # Not among the remarks, which every privacy level sends: a label may be a data value.
    advice = hints_for(code, error) if status == "error" else []
    kept = status == "ok" or bool(lasting or execution.lost) or (may_fail and status == "error")
    # The next try starts from the top, so no change to an existing variable may be left in place.
    is_harmless = not ({*execution.changed, *execution.rebound} - {*execution.lost})
    stands = status == "ok" or (status == "error" and kept and (may_fail or is_harmless))
    if not stands:
        gone = spelled_in(code, execution.roll_back())
        names = f" These names are gone: {', '.join(gone)}." if gone else ""
        remarks.append(f"The step was rolled back.{names}")
        if left := spelled_in(code, execution.lost):
            remarks.append(f"These could not be put back: {', '.join(left)}.")
        if execution.lost and execution.execution_count is not None:
            warning = f"Not restored after a step that didn't finish: {', '.join(execution.lost)}."
            context.emit(Notice(text=warning, is_warning=True))
        if lasting:
            remarks.append("What it did to files, databases or packages still stands.")
    elif status != "ok":
        remarks.append("What the step had done by then was kept.")
    # The guard's own exception would only tell the model how it was caught.
    outputs = [o for o in execution.outputs if status != "refused" or o["output_type"] != "error"]
    text = "\n".join(filter(None, [outputs_as_text(map(unwrapped, outputs)), *advice, *remarks]))
    pictures = for_the_model(outputs) if stands else ()
    step = replace(
        step,
        kept=kept,
        is_inert=kept and not stands,
        execution_count=execution.execution_count,
        changed=tuple(execution.changed) if stands else (),
    )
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
