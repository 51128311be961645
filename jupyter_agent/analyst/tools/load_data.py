"""Reading files into variables, through a plain cell that no model has to write."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...agent.events import Event, Notice, Progress, StepFinished
from ...agent.interrupts import Interrupts
from ...agent.model import ToolSchema
from ...agent.tool import Tool, ToolContext, ToolResult
from ...base.errors import AgentError, UsageError
from ..steps import Execution, Executor, OutputListener, StepEndedError, Steps

if TYPE_CHECKING:
    from ...data.files.plan import Plan

_OVERRULED = "Later rows are unlike the first ones, so the whole file is being inspected."
_USE_PYTHON = "The user wants it read in another way. Nothing ran."
CELL_FOLLOWS = "This cell ran (for other options, run a changed copy with python):"
_NOT_LOADED = "It could not be loaded. Check the path and the sheet, or read it with python."


def load_data(path: str, into: str | None = None, sheet: str | int | None = None) -> None:
    """Load any data file, cleaned."""


class LoadDataTool(Tool):
    _kind, _is_everyday = "steps", True

    def __init__(self, executor: Executor, variables: Callable[[], Mapping[str, Any]]) -> None:
        super().__init__(load_data)
        self._executor, self._variables = executor, variables

    @cached_property
    def schema(self) -> ToolSchema:
        """Every request carries it, so it leaves out the defaults and the other types allowed."""
        properties = {parameter.name: {"type": "string"} for parameter in self._parameters}
        parameters = {"type": "object", "properties": properties, "required": ["path"]}
        return ToolSchema(self.name, self.description, parameters)

    def load(
        self,
        paths: Sequence[str],
        context: ToolContext,
        *,
        into: str = "",
        sheet: str = "",
        free: Collection[str] = (),
    ) -> tuple[str, str]:
        """Returns the cell's source and what was decided. Names in `free` may be used again."""
        taken = self._variables().keys() - free
        for quick in (True, False):
            plan, context = _inspect(paths, taken, into, sheet, context, quick=quick)
            step, result = self._run(plan, context)
            if context.interrupts.stopped:
                raise KeyboardInterrupt
            if step.status == "refused" or result.was_edited:
                raise StepEndedError(result)
            if step.error != _OVERRULED:
                break
        if step.error:
            raise AgentError(
                f"{', '.join(paths)} could not be read ({step.error.strip()}). "
                "Load it in a cell of your own, with the options that it needs."
            )
        reports = list(plan.reports(self._variables()))
        for report in reports:
            context.emit(Notice(text=report))
        return plan.code, "\n".join(reports)

    def _run(self, plan: "Plan", context: ToolContext) -> tuple[StepFinished, ToolResult]:
        if not plan.provisional:
            return Steps(self._executor).run(plan.code, context)

        def emit(event: Event) -> None:
            # Whatever else it did: its work is wrong, and so not worth keeping.
            if isinstance(event, StepFinished) and event.error == _OVERRULED:
                event = replace(event, kept=False)
            context.emit(event)

        checked = _CheckedExecutor(self._executor, lambda: plan.holds(self._variables()))
        return Steps(checked).run(plan.code, replace(context, emit=emit))

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        # To pandas, and so to a model, the first sheet is 0. Ours count from 1, as people do.
        sheet = (
            arguments["sheet"] + 1 if isinstance(arguments["sheet"], int) else arguments["sheet"]
        )
        if (approvals := context.approvals) and approvals.guard:
            # The file is inspected before there is a cell to guard.
            reading = _reading(arguments["path"])
            effects = approvals.guard.foresee(reading)
            if not (decision := approvals.of_effects(reading, effects)).agrees:
                return ToolResult.said(decision.refusal or _USE_PYTHON, failed=True)
            context = replace(context, approvals=approvals.having_allowed(effects))
        into = arguments["into"] or ""
        remark = f" It has replaced the earlier {into}." if into in self._variables() else ""
        try:
            source, report = self.load(
                [arguments["path"]], context, into=into, sheet=str(sheet or "")
            )
        except StepEndedError as overridden:
            return overridden.result
        except AgentError as error:
            return ToolResult(str(error), failed=True, safe=_NOT_LOADED)
        # The report is worded for the user, who has flags, and can edit the cell.
        report = report.replace("Others, for --sheet:", "Others, for `sheet`:")
        text = f"{report}{remark}\n{CELL_FOLLOWS}\n{_split(source)[0]}"
        return ToolResult(text, safe=f"Loaded.{remark}")


@dataclass(frozen=True)
class _CheckedExecutor:
    """Takes a step back unless it ran well and its result holds."""

    executor: Executor
    holds: Callable[[], bool]

    def execute(
        self,
        code: str,
        listener: OutputListener,
        interrupts: Interrupts,
        timeout: float,
        *,
        checks: bool = False,
    ) -> Execution:
        execution = self.executor.execute(code, listener, interrupts, timeout, checks=checks)
        if interrupts.is_due() or (not execution.error and self.holds()):
            return execution
        gone = execution.roll_back()
        return replace(execution, error=_OVERRULED, roll_back=lambda: gone)

    def variables(self) -> Mapping[str, Any]:
        return self.executor.variables()


def _reading(path: str) -> str:
    return f"import pandas as pd\npd.read_csv({path!r})" if "://" in path else f"open({path!r})"


def _inspect(
    paths: Sequence[str],
    taken: set[str],
    into: str,
    sheet: str,
    context: ToolContext,
    *,
    quick: bool,
) -> tuple["Plan", ToolContext]:
    """With a context that has what the user allowed meanwhile."""
    from ...data.files.plan import plan_load

    def permit(address: str) -> None:
        nonlocal context
        if (approvals := context.approvals) and approvals.guard:
            effects = approvals.guard.foresee(reading := _reading(address))
            if not (decision := approvals.of_effects(reading, effects)).agrees:
                raise UsageError(decision.refusal or _USE_PYTHON)
            context = replace(context, approvals=approvals.having_allowed(effects))

    context.emit(Progress(text=f"Inspecting {', '.join(paths)}"))
    try:
        with context.interrupts.limited(context.timeout), context.interrupts.allowed():
            return plan_load(paths, taken, into, sheet, quick=quick, permit=permit), context
    except KeyboardInterrupt:
        if not context.interrupts.timed_out:
            raise
        raise AgentError(
            f"Inspecting {', '.join(paths)} took more than {context.timeout:g} s. "
            "Raise the timeout setting."
        ) from None


def as_news(cell_id: str, source: str) -> list[dict[str, Any]]:
    """A loading cell as the model is told of it.

    A long cell is shortened in the middle, so each of its comments goes as a note of its own.
    """
    code, notes = _split(source)
    return [
        {"id": cell_id, "cell_type": "code", "source": code},
        *(
            {"id": f"{cell_id} note {number}", "cell_type": "note", "source": note}
            for number, note in enumerate(notes)
        ),
    ]


def _split(source: str) -> tuple[str, list[str]]:
    lines = source.replace("\n#   ", " ").split("\n")
    code = "\n".join(line for line in lines if not line.startswith("# "))
    return code, [line.removeprefix("# ") for line in lines if line.startswith("# ")]
