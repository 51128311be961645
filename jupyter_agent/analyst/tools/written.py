"""A step whose work a tool does itself. The kernel doesn't run it, so its cell has no count."""

import uuid
from collections.abc import Sequence

from ...agent.effects import Effect
from ...agent.events import Output, StepFinished, StepOutput, StepStarted, StepStatus
from ...agent.tool import ToolContext


class WrittenStep:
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
