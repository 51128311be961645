"""Which of the checks' findings still stand when the model answers."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ..agent.events import Event, StepFinished, StepStarted
from ..agent.findings import Finding
from ..code.source import find_all, parse_cell
from ..safety.undo.reading import root_of

AFTER_A_STEP = "Checks on the data found this. Fix each, or say in your answer why it is right:"
BEFORE_THE_ANSWER = (
    "These findings still stand, and will be shown below your answer:\n{}\nFix each with code, or "
    "say in a few words why the result is right. Then give the whole answer again."
)


def listed(findings: Iterable[Finding]) -> str:
    return "\n".join(f"- {finding.text}" for finding in findings)


@dataclass
class _Followed:
    finding: Finding
    #: The variables that hold the doubtful result, and the cells that have used it.
    variables: set[str]
    cells: set[str]
    was_redone: bool = False

    def follow(self, statements: Iterable[ast.stmt], cell: str, *, passes: bool) -> None:
        """A step that `passes` has done the same with the same column, and had no finding."""
        self.was_redone |= passes
        for statement in statements:
            targets = _targets(statement)
            loaded = {n.id for n in find_all(statement, ast.Name) if isinstance(n.ctx, ast.Load)}
            # Such a step may put a column right in the very table that had it wrong.
            if loaded & (self.variables - targets if passes else self.variables):
                self.variables |= targets
                self.cells.add(cell)
            else:
                self.variables -= targets


def _targets(statement: ast.stmt) -> set[str]:
    nodes = find_all(statement, ast.expr)
    return {root_of(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)}


def standing(events: Sequence[Event], answer: str, quoted: Collection[str]) -> list[Finding]:
    """A finding is fixed if a later step has redone the work, and the answer uses only that.

    `quoted` are the cells that the answer has numbers from. With none, it rests on the last step.
    """
    followed: list[_Followed] = []
    starts = {event.cell_id: event for event in events if isinstance(event, StepStarted)}
    steps = [event for event in events if isinstance(event, StepFinished) and event.kept]
    for step in steps:
        start = starts[step.cell_id]
        statements = tree.body if (tree := parse_cell(start.code)) else []
        followed = [f for f in followed if f.finding.cell not in (step.cell_id, start.replaces)]
        for old in followed:
            old.follow(
                statements, step.cell_id, passes=any(map(old.finding.is_about, step.examined))
            )
        for finding in step.findings:
            first, *rest = [s for s in statements if (s.end_lineno or 0) >= finding.line] or [
                ast.Pass()
            ]
            new = _Followed(replace(finding, cell=step.cell_id), _targets(first), {step.cell_id})
            new.follow(rest, step.cell_id, passes=False)
            followed.append(new)
    cells = set(quoted) or {step.cell_id for step in steps[-1:]}
    referred_to = set(re.findall(r"\{\{\s*(\w+)", answer))
    left = [f for f in followed if not f.was_redone or f.cells & cells or f.variables & referred_to]
    return list({one.finding.text: one.finding for one in left}.values())
