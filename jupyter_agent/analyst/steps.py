"""A step, the same whoever asks for it: snapshot, guard, run, check, then keep or roll back."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from ..agent.approvals import Approvals, Decision
from ..agent.effects import Effect
from ..agent.events import Notice, StepFinished, StepOutput, StepStarted, StepStatus
from ..agent.interrupts import Interrupts
from ..agent.observations import outputs_as_text
from ..agent.tool import ToolContext, ToolResult
from ..base.metadata import Output
from ..base.secrets import Masker
from ..code.literals import named_in
from ..data.figures.pictures import for_the_model
from ..safety.checks.report import Report, screened
from .findings import AFTER_A_STEP, listed
from .tools.hints import hints
from .tools.wide_tables import unwrapped

NO_WORKAROUND = "Don't try another way to do the same."


class OutputListener(Protocol):
    def __call__(self, outputs: Sequence[Output], *, replace: bool) -> None: ...


@dataclass(frozen=True)
class Execution:
    outputs: list[Output]
    #: The exception's name and message, or "" when there was none.
    error: str
    execution_count: int | None
    #: Puts the variables back as they were, and returns the names that are gone.
    roll_back: Callable[[], list[str]]
    #: What it changed that has no snapshot, which a rollback leaves as it is.
    lost: Sequence[str] = ()
    #: The variables that it changed in place, and those that it bound anew or deleted.
    changed: Sequence[str] = ()
    rebound: Sequence[str] = ()
    #: What the checks on the analysis saw, if it was checked.
    report: Report | None = None


class Executor(Protocol):
    def execute(
        self,
        code: str,
        listener: OutputListener,
        interrupts: Interrupts,
        timeout: float,
        *,
        checks: bool = False,
    ) -> Execution:
        """Take a snapshot, and run `code` as a cell.

        Stop and the timeout show in `interrupts`, and raise nothing.
        """

    def variables(self) -> Mapping[str, Any]: ...


class WrittenStep:
    """A step whose work a tool does itself. The kernel doesn't run it, so it has no count."""

    def __init__(self, code: str, context: ToolContext, *, replaces: str = "") -> None:
        self.id, self.code, self._emit = uuid.uuid4().hex[:16], code, context.emit
        self._emit(StepStarted(cell_id=self.id, code=code, replaces=replaces))

    def show(self, outputs: Sequence[Output], *, replace: bool = False) -> None:
        if outputs:
            self._emit(StepOutput(cell_id=self.id, outputs=tuple(outputs), replace=replace))

    def finish(
        self,
        status: StepStatus = "ok",
        error: str = "",
        effects: Sequence[Effect] = (),
        *,
        kept: bool = True,
    ) -> None:
        self._emit(
            StepFinished(
                cell_id=self.id,
                status=status,
                kept=kept,
                error=error,
                effects=tuple(effects),
                is_inert=kept and status not in ("ok", "error"),
            )
        )


class CellRunner(Protocol):
    """Runs one kind of cell outside the kernel, as the shell does `%%bash`."""

    def foresee(self, code: str) -> list[Effect]: ...

    def prepare(self, code: str, context: ToolContext) -> None:
        """Called before a new cell of this kind is added."""

    def execute(self, code: str, show: OutputListener, context: ToolContext) -> Execution: ...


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


@dataclass
class Steps:
    executor: Executor
    #: Each gives the runner of a cell's code, or None if the code is not of its kind.
    runners: list[Callable[[str], CellRunner | None]] = field(default_factory=list)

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
        approvals, effects, decision = context.approvals, self._foresee(code, context), Decision()
        if approvals and approvals.guard:
            decision = _denial(effects, approvals) or approvals.of_step(
                context.tool, code, effects, risky=risky
            )
        while True:
            if decision.edited and approvals:
                # What the user's own code plainly does needs no second question.
                start = StepStarted(cell_id="", code=decision.edited, replaces=replaces)
                effects = self._foresee(start.code, context)
                decision = _denial(effects, approvals) or Decision()
            cell_id, attempt = self._attempt(start, decision, effects, context)
            step, result = self._keep_or_roll_back(start.code, attempt, may_fail, context)
            if step.status == "ok" and attempt.execution and attempt.execution.report:
                step, result = self.with_findings(step, result, attempt.execution.report, context)
            context.emit(step := replace(step, cell_id=cell_id))
            decision = attempt.decision  # The guard may have asked in mid-step.
            if context.interrupts.stopped or not decision.edited:
                return step, result if start.code == code else result.as_edited(start.code)

    def _runner_of(self, code: str) -> CellRunner | None:
        return next(filter(None, (runner_of(code) for runner_of in self.runners)), None)

    def _foresee(self, code: str, context: ToolContext) -> list[Effect]:
        if not (context.approvals and context.approvals.guard):
            return []
        return (self._runner_of(code) or context.approvals.guard).foresee(code)

    def _attempt(
        self, start: StepStarted, decision: Decision, effects: list[Effect], context: ToolContext
    ) -> tuple[str, _Attempt]:
        """Show the step and, if it was agreed to, run it. Also returns its cell's id."""
        # A refused step gets a cell of its own, or the user's cell would lose its outputs.
        in_place = bool(start.cell_id) and decision.agrees
        cell_id = start.cell_id if in_place else uuid.uuid4().hex[:16]
        runner = self._runner_of(start.code)
        if runner and decision.agrees and not in_place:
            runner.prepare(start.code, context)

        def show(outputs: Sequence[Output], *, replace: bool) -> None:
            context.emit(StepOutput(cell_id=cell_id, outputs=tuple(outputs), replace=replace))

        def execute() -> Execution:
            return self.executor.execute(
                start.code, show, context.interrupts, context.timeout, checks=context.checks
            )

        context.emit(replace(start, cell_id=cell_id, in_place=in_place))
        if not decision.agrees:
            return cell_id, _Attempt(decision)
        if runner:
            return cell_id, _Attempt(decision, runner.execute(start.code, show, context), effects)
        return cell_id, _guarded(execute, start.code, effects, context.approvals)

    def with_findings(
        self, step: StepFinished, result: ToolResult, report: Report, context: ToolContext
    ) -> tuple[StepFinished, ToolResult]:
        findings, may_name = report.findings(context.may_name), context.may_name
        lines = sorted(screened(line, may_name) if may_name else line for line in report.unchecked)
        for line in lines:
            context.emit(Notice(text=line))
        if findings:
            masked = Masker.of(self.executor.variables())
            findings = [replace(finding, text=masked(finding.text)) for finding in findings]
            lines = [AFTER_A_STEP, listed(findings), *lines]
        step = replace(step, findings=tuple(findings), examined=frozenset(report.examined))
        safe = "\n".join(filter(None, [result.safe, *lines])) if may_name else result.safe
        return step, replace(result, text="\n".join([result.text, *lines]), safe=safe)

    def _keep_or_roll_back(
        self, code: str, attempt: _Attempt, may_fail: bool, context: ToolContext
    ) -> tuple[StepFinished, ToolResult]:
        execution, (status, error) = attempt.execution, _status(attempt, context)
        remarks = [] if status in ("ok", "error") else [error]
        if status == "refused":
            remarks.append(NO_WORKAROUND)
        lasting = tuple(dict.fromkeys(effect for effect in attempt.effects if effect.lasts))
        step = StepFinished(cell_id="", status=status, kept=False, error=error, effects=lasting)
        if execution is None:
            return step, ToolResult.said(" ".join([*remarks, "Nothing ran."]), failed=True)

        # Not among the remarks, which every privacy level sends: a label may be a data value.
        advice = list(hints(code, error, self.executor.variables())) if status == "error" else []
        kept = status == "ok" or bool(lasting or execution.lost) or (may_fail and status == "error")
        # The next try starts from the top, so no change to an existing variable may be left.
        is_harmless = not ({*execution.changed, *execution.rebound} - {*execution.lost})
        stands = status == "ok" or (status == "error" and kept and (may_fail or is_harmless))
        if not stands:
            remarks += _roll_back(code, execution, context)
            if lasting:
                remarks.append("What it did to files, databases or packages still stands.")
        elif status != "ok":
            remarks.append("What the step had done by then was kept.")
        outputs = execution.outputs
        if status == "refused":  # The guard's exception would tell the model how it was caught.
            outputs = [output for output in outputs if output["output_type"] != "error"]
        lines = [outputs_as_text(map(unwrapped, outputs)), *advice, *remarks]
        step = replace(
            step,
            kept=kept,
            is_inert=kept and not stands,
            execution_count=execution.execution_count,
            changed=tuple(execution.changed) if stands else (),
        )
        return step, ToolResult(
            "\n".join(filter(None, lines)) or "(no output)",
            failed=status != "ok",
            images=for_the_model(outputs) if stands else (),
            safe="\n".join(remarks),
        )


def _roll_back(code: str, execution: Execution, context: ToolContext) -> list[str]:
    """Returns what to tell the model."""
    gone = named_in(code, execution.roll_back())
    names = f" These names are gone: {', '.join(gone)}." if gone else ""
    remarks = [f"The step was rolled back.{names}"]
    if left := named_in(code, execution.lost):
        remarks.append(f"These could not be put back: {', '.join(left)}.")
    if execution.lost and execution.execution_count is not None:
        warning = f"Not restored after a step that didn't finish: {', '.join(execution.lost)}."
        context.emit(Notice(text=warning, is_warning=True))
    return remarks


def _denial(effects: Sequence[Effect], approvals: Approvals) -> Decision | None:
    """A rule against `rm *` holds for `!ls; rm a` too."""
    commands = [effect.target for effect in effects if effect.kind in ("process", "install")]
    if commands and approvals.rules:
        from ..safety.guard.shell import possible_effects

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


def _status(attempt: _Attempt, context: ToolContext) -> tuple[StepStatus, str]:
    if context.interrupts.stopped:
        return "stopped", "Stopped by the user."
    if not attempt.decision.agrees or attempt.execution is None:
        return "refused", attempt.decision.refusal or "The user changed the code."
    if context.interrupts.timed_out:
        return "timeout", f"Timed out after {context.timeout:g} s."
    return "error" if attempt.execution.error else "ok", attempt.execution.error
