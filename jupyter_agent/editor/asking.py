"""What the editor asks about. Not an edit in the working folder, which can be undone."""

import glob
import os
from dataclasses import replace
from pathlib import Path

from ..agent.approvals import Approvals, Decision, Grant
from ..agent.effects import Effect
from ..agent.rules import Rule
from ..guard.places import reading
from ..project import INSTRUCTIONS
from .change import Change


class _ReadingOutside(Effect):
    def __str__(self) -> str:
        return f"read {self.target}, outside the working folder"


class Asking:
    def __init__(self) -> None:
        #: Fixed when a run begins, as a step may leave it.
        self.working = Path()
        # Apart from the others, because leave to read a folder is no leave to write there.
        self._reading_grants: set[Grant] = set()

    def to_read(self, given: str, path: Path, approvals: Approvals) -> Decision:
        """`path` is `given` with its links followed."""
        decision = approvals.of_effects(f"view {given}", reading(given))
        if decision.agrees and not path.is_relative_to(self.working):
            own = replace(approvals, grants=self._reading_grants)
            place = os.path.join(path, "") if path.is_dir() else str(path)
            decision = own.of_effects(f"view {given}", [_ReadingOutside("outside", place)])
        return replace(decision, refusal=decision.refusal.replace("write outside", "read outside"))

    def to_write(
        self, given: str, change: Change, approvals: Approvals, tool: str, *, is_routine: bool
    ) -> Decision:
        """It `is_routine` unless it throws away a file that the editor didn't make."""
        path, target = change.path, str(change.path)
        is_inside = path.is_relative_to(self.working)
        effect = Effect("delete" if change.after is None else "overwrite", target)
        effects = [Effect("create", target) if change.before is None else effect]
        effects += [Effect("outside", target)] * (not is_inside) + reading(given) * path.exists()
        if is_inside and any(map(_is_special, path.relative_to(self.working).parts)):
            approvals = _with_default(approvals, Rule("ask", "create", ""))
        elif is_inside and is_routine:
            approvals = _with_default(approvals, Rule("allow", effect.kind, glob.escape(target)))
        return approvals.of_step(
            tool, "\n".join([change.name, *change.diff()]), effects, risky=False
        )


def _is_special(name: str) -> bool:
    """These hold settings, hooks and instructions, which later runs and other programs obey."""
    return name.startswith(".") or name in ("site-packages", "dist-packages", INSTRUCTIONS)


def _with_default(approvals: Approvals, rule: Rule) -> Approvals:
    """Her own rules come later, and so decide."""
    return replace(approvals, rules=[rule, *approvals.rules])
