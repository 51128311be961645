"""The code tool: each call is a step, and becomes a cell."""

import time
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from ..agent.events import Output, StepFinished, StepOutput, StepStarted, StepStatus
from ..agent.executor import Executor
from ..agent.observations import outputs_as_text
from ..agent.tool import BadArgumentsError, Tool, ToolContext, ToolResult
from ..figures.pictures import for_the_model
from ..privacy.code import spelled_in

# A failed step that took longer than this keeps its work, which is too dear to throw away.
KEEP_AFTER_SECONDS = 10


def python(code: str) -> None:
    """Run code as a cell in the IPython kernel."""


class PythonTool(Tool):
    def __init__(self, executor: Executor) -> None:
        super().__init__(python)
        self._executor = executor

    def _invoke(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        code = arguments["code"].replace("\r\n", "\n").strip("\n").rstrip()
        if not code:
            raise BadArgumentsError("code is empty")
        return self.run(code, context)[1]

    def run(
        self,
        code: str,
        context: ToolContext,
        *,
        details: Mapping[str, Any] | None = None,
        replaces: str = "",
    ) -> tuple[StepFinished, ToolResult]:
        """Run `code`, and return how it ended and what to tell the model."""
        cell_id, interrupts = uuid.uuid4().hex[:16], context.interrupts

        def show(outputs: Sequence[Output], *, replace: bool) -> None:
            context.emit(StepOutput(cell_id=cell_id, outputs=tuple(outputs), replace=replace))

        context.emit(
            StepStarted(cell_id=cell_id, code=code, details=details or {}, replaces=replaces)
        )
        began = time.monotonic()
        execution = self._executor.execute(code, show, interrupts, context.timeout)
        status: StepStatus = "error" if execution.error else "ok"
        error, remarks = execution.error, []
        if interrupts.stopped:
            status, error = "stopped", "Stopped by the user."
        elif interrupts.timed_out:
            status, error = "timeout", f"Timed out after {context.timeout:g} s."
        if status in ("stopped", "timeout"):
            remarks.append(error)

        kept = status == "ok" or time.monotonic() - began > KEEP_AFTER_SECONDS
        if not kept:
            remarks.append(_rolled_back(spelled_in(code, execution.roll_back())))
        elif status != "ok":
            remarks.append("What the step had done by then was kept.")
        count = execution.execution_count
        step = StepFinished(
            cell_id=cell_id, status=status, kept=kept, execution_count=count, error=error
        )
        context.emit(step)
        text = "\n".join(filter(None, [outputs_as_text(execution.outputs), *remarks]))
        pictures = for_the_model(execution.outputs) if kept else ()
        return step, ToolResult(
            text or "(no output)", failed=status != "ok", images=pictures, safe="\n".join(remarks)
        )


def _rolled_back(gone: list[str]) -> str:
    names = f" These names are gone: {', '.join(gone)}." if gone else ""
    return f"The step was rolled back, except for changes in place and to files.{names}"
