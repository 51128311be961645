"""A plan of steps that depend on one another, and its text, which the user can edit.

A plan is a frozen value, so that events can carry it.
"""

import re
from collections.abc import Container, Iterable
from dataclasses import asdict, dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import count
from typing import Any, Literal, get_args

MAX_STEPS = 40
MAX_CHARACTERS = 500

Status = Literal["pending", "running", "done", "failed", "blocked", "skipped"]
SETTLED = ("done", "skipped")

ID = r"[\w-]+(?:\.\d+)*"

_STEP = re.compile(rf"(?:(?P<id>{ID})[.)] +|(?P<bullet>[-*] +))?(?P<text>.+)")
_AFTER = re.compile(r"(.+?) *\(after ([^()]+)\)")
_DETAIL = re.compile(r"(?i)(tools|expect): *(.*)")
_GO_ON = re.compile(r"(?i)\W*(?:please )?(?:continue|go on|resume)( (with )?the plan)?\W*")


class PlanError(Exception):
    """Says what is wrong, to the model or to the user who edited the plan."""


@dataclass(frozen=True)
class Step:
    id: str
    description: str = ""
    depends_on: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    expected: str = ""
    status: Status = "pending"
    result: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...] = ()
    #: The level at which it was written, because its words may hold data values.
    privacy: str = ""

    @property
    def settled(self) -> int:
        return sum(step.status in SETTLED for step in self.steps)

    @property
    def status(self) -> Literal["running", "done", "failed", "unfinished"]:
        if self.settled == len(self.steps):
            return "done"
        if self.having("running"):
            return "running"
        return "unfinished" if self.having("pending") else "failed"

    @property
    def progress(self) -> str:
        others: tuple[Status, ...] = "skipped", "failed"
        counts = [
            f"{len(self.having(status))} {status}" for status in others if self.having(status)
        ]
        return ", ".join([f"{len(self.having('done'))} of {len(self.steps)} done", *counts])

    def having(self, *statuses: Status) -> list[Step]:
        return [step for step in self.steps if step.status in statuses]

    def waits_for(self, step: Step) -> list[str]:
        return [s.id for s in self.steps if s.id in step.depends_on and s.status not in SETTLED]

    def with_steps(self, changed: Iterable[Step]) -> "Plan":
        """Adds or replaces these, and works out anew which steps are blocked."""
        steps = {step.id: step for step in (*self.steps, *changed)}
        for step_id in _in_order(steps):
            step = steps[step_id]
            if step.status in ("pending", "running", "blocked"):
                if any(steps[other].status in ("failed", "blocked") for other in step.depends_on):
                    steps[step_id] = replace(step, status="blocked")
                elif step.status == "blocked":
                    steps[step_id] = replace(step, status="pending")
        return replace(self, steps=tuple(steps.values()))

    def paused(self) -> "Plan":
        return self.with_steps(replace(step, status="pending") for step in self.having("running"))

    def to_json(self) -> dict[str, Any]:
        steps = [
            asdict(s) | {"depends_on": [*s.depends_on], "tools": [*s.tools]} for s in self.steps
        ]
        return {"status": self.status, "privacy": self.privacy, "steps": steps}


def plan_from_json(stored: Any) -> Plan:
    """Anyone may have edited a notebook, so what is not a plan gives an empty one."""
    try:
        steps = [
            Step(
                id=str(one["id"]),
                description=str(one["description"]),
                depends_on=tuple(map(str, one["depends_on"])),
                tools=tuple(map(str, one["tools"])),
                expected=str(one["expected"]),
                status=one["status"] if one["status"] in get_args(Status) else "pending",
                result=str(one["result"]),
                seconds=float(one["seconds"]),
            )
            for one in stored["steps"]
        ]
        return Plan(privacy=str(stored["privacy"])).with_steps(steps)
    except (TypeError, KeyError, ValueError, PlanError):
        return Plan()


def _in_order(steps: dict[str, Step]) -> list[str]:
    if len(steps) > MAX_STEPS:
        raise PlanError(f"A plan may have {MAX_STEPS} steps at most.")
    for step in steps.values():
        if not step.description:
            raise PlanError(f"Step {step.id} needs a description.")
        if max(map(len, (step.id, step.description, step.expected))) > MAX_CHARACTERS:
            raise PlanError(f"Describe each step in up to {MAX_CHARACTERS} characters.")
        if unknown := [other for other in step.depends_on if other not in steps]:
            raise PlanError(f"Step {step.id} comes after {unknown[0]}, which is not in the plan.")
    try:
        return list(TopologicalSorter({s.id: s.depends_on for s in steps.values()}).static_order())
    except CycleError as error:
        circle = " → ".join(error.args[1])
        raise PlanError(f"These steps wait for each other in a circle: {circle}.") from None


def written(plan: Plan, *, with_state: bool = False) -> str:
    lines = []
    for step in plan.steps:
        after = f" (after {', '.join(step.depends_on)})" if step.depends_on else ""
        details = {"tools": ", ".join(step.tools), "expect": step.expected}
        details |= {"status": step.status, "result": step.result} if with_state else {}
        lines.append(f"{step.id}. {step.description}{after}")
        lines += [f"   {label}: {text}" for label, text in details.items() if text]
    return "\n".join(lines)


def edited(plan: Plan, text: str) -> Plan:
    """The plan as the user has edited it. A step keeps its state if its text is the same."""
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


def asks_to_go_on(prompt: str, *, is_next: bool) -> bool:
    """Unless it `is_next` after the plan, a bare "Go on" may be about something else."""
    found = _GO_ON.fullmatch(prompt)
    return bool(found and (is_next or found[1]))
