"""A plan as text, which the user can edit and the model can read."""

import re
from collections.abc import Container
from dataclasses import replace
from itertools import count

from .plan import Plan, PlanError, Step

ID = r"[\w-]+(?:\.\d+)*"

_STEP = re.compile(rf"(?:(?P<id>{ID})[.)] +|(?P<bullet>[-*] +))?(?P<text>.+)")
_AFTER = re.compile(r"(.+?) *\(after ([^()]+)\)")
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
    ids = {*known, *re.findall(rf"(?m)^\s*({ID})[.)] ", text)}
    for line in _unwrapped(text):
        if steps and (detail := _DETAIL.fullmatch(line)):
            steps[-1] = _with_detail(steps[-1], detail[1].lower(), detail[2])
        elif found := _STEP.fullmatch(line):
            description, after = _split(found["text"], ids)
            is_free = found["id"] and all(step.id != found["id"] for step in steps)
            step = Step(found["id"] if is_free else next(numbers), description)
            if (old := known.get(step.id)) and old.description == description:
                step = replace(old, tools=(), expected="")
            steps.append(replace(step, depends_on=after))
    if not steps:
        raise PlanError("The plan has no steps.")
    deleted = known.keys() - {step.id for step in steps}
    return replace(plan, steps=()).with_steps(
        replace(step, depends_on=tuple(other for other in step.depends_on if other not in deleted))
        for step in steps
    )


def _unwrapped(text: str) -> list[str]:
    """An indented line that begins nothing new goes on from the one above."""
    lines: list[str] = []
    for line in filter(str.strip, text.splitlines()):
        found = _STEP.fullmatch(words := line.strip())
        is_new = _DETAIL.fullmatch(words) or (found and (found["id"] or found["bullet"]))
        lines.append(
            f"{lines.pop()} {words}" if lines and line[0].isspace() and not is_new else words
        )
    return lines


def _split(text: str, ids: Container[str]) -> tuple[str, tuple[str, ...]]:
    """In "(after the price rise)", no step is meant."""
    found = _AFTER.fullmatch(text)
    after = _listed(found[2]) if found else ()
    is_ids = after and all(word in ids or word.isdigit() for word in after)
    return (found[1], after) if found and is_ids else (text, ())


def _with_detail(step: Step, label: str, text: str) -> Step:
    return replace(step, tools=_listed(text)) if label == "tools" else replace(step, expected=text)


def _listed(text: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall(ID, text) if word != "and")
