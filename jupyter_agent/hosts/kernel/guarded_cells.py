"""Running an inherited notebook's cells as steps are run: guarded, and rolled back on failure."""

from typing import Any

from ...agent.approvals import Approvals
from ...agent.cell_edits import append_outputs
from ...agent.events import Event, StepOutput
from ...agent.interrupts import Interrupts
from ...agent.questions import Dialogue
from ...agent.rules import parse_rules
from ...agent.tool import ToolContext
from ...analyst.kernel.executor import KernelGuard, ShellExecutor
from ...analyst.steps import Steps
from ...base.metadata import Output
from ...base.settings import load_settings
from ...notebook.protocol import runner_flags
from ...safety.guard.places import remember_written


class GuardedCells:
    """Serves one pass over the notebook. The settings are read before any cell can change them."""

    def __init__(self, own_files: list[str]) -> None:
        """Earlier passes made `own_files`, so these may be written again."""
        self._settings = settings = load_settings(runner_flags() | {"model": None})
        executor = ShellExecutor()
        executor.budget = settings.undo_memory * 1_000_000
        self._steps = Steps(executor)
        nobody = Dialogue(None, lambda event: None, Interrupts())
        rules = parse_rules(settings.rules, None)
        guard = KernelGuard(executor.bindings)
        self._approvals = Approvals(settings.approve, rules, nobody, set(), guard)
        for path in own_files:
            remember_written(path)

    def run(self, source: str, *, may_fail: bool) -> dict[str, Any]:
        outputs: list[Output] = []

        def collect(event: Event) -> None:
            if isinstance(event, StepOutput):
                if event.replace:
                    outputs.clear()
                append_outputs(outputs, event.outputs)

        with (interrupts := Interrupts()).listening():
            timeout = self._settings.timeout
            context = ToolContext(collect, interrupts, timeout, self._approvals, "python")
            step, _ = self._steps.run(source, context, may_fail=may_fail)
        return {
            "status": step.status,
            "error": step.error,
            "outputs": outputs,
            "count": step.execution_count,
            "created": [effect.target for effect in step.effects if effect.kind == "create"],
        }
