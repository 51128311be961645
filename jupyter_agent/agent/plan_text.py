"""A plan as text, which the user can edit and the model can read."""

import re
from dataclasses import replace
from itertools import count

from .plan import Plan, PlanError, Step

ID = r"[\w-]+(?:\.\d+)*"

_STEP = re.compile(
    rf"(?:(?P<id>{ID})[.)] +|[-*] +)?(?P<text>.+?)(?: *\(after (?P<after>[^()]*)\))?"
)
_DETAIL = re.compile(r"(?i)(tools|expect): *(.*)")


def written(plan: Plan, *, with_state: bool = False) -> str:
    lines = []
    for step in plan.steps:
        after = f" (after {', '.join(step.depends_on)})" * bool(step.depends_on)
        details = {"tools": ", ".join(step.tools), "expect": step.expected}
        details |= {"status": step.status, "result": step.result} if with_state else {}
        lines.append(f"{step.id}. {step.description}{after}")
        lines += [f"   {label}: {text}" for label, text in details.items() if text]
    return "\n".join(lines)


def edited(plan: Plan, text: str) -> Plan:
    """Her version. A step keeps its state for as long as it says the same."""
    known, steps = {step.id: step for step in plan.steps}, list[Step]()
    numbers = (str(n) for n in count(1) if str(n) not in {*known, *re.findall(ID, text)})
    for line in filter(None, map(str.strip, text.splitlines())):
        if steps and (detail := _DETAIL.fullmatch(line)):
            steps[-1] = _with_detail(steps[-1], detail[1].lower(), detail[2])
        elif found := _STEP.fullmatch(line):
            is_free = found["id"] and all(step.id != found["id"] for step in steps)
            step = Step(found["id"] if is_free else next(numbers), found["text"])
            if (old := known.get(step.id)) and old.description == step.description:
                step = replace(old, tools=(), expected="")
            steps.append(replace(step, depends_on=_listed(found["after"] or "")))
    if not steps:
        raise PlanError("The plan has no steps.")
    deleted = known.keys() - {step.id for step in steps}
    return replace(plan, steps=()).with_steps(
        replace(step, depends_on=tuple(other for other in step.depends_on if other not in deleted))
        for step in steps
    )


def _with_detail(step: Step, label: str, text: str) -> Step:
    return replace(step, tools=_listed(text)) if label == "tools" else replace(step, expected=text)


def _listed(text: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(ID, text) if word != "and")
