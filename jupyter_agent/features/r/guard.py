"""The effects of R code. The audit hook sees none of them, so all must come from the source."""

import os
from collections.abc import Callable
from typing import Any

from ...agent.effects import Effect
from ...code.r import Action, actions_of, read_code, read_magic
from ...safety.guard.findings import Findings
from ...safety.guard.places import HOLE, running

MAX_DEPTH = 4


def check_magic(line: str, body: str, found: Findings, look_up: Callable[[str], Any]) -> None:
    magic = read_magic("R", line, body)
    given = {own: look_up(python) for own, python in magic.inputs.items()}
    texts = {own: value for own, value in given.items() if isinstance(value, str)}
    _check_code(magic.code, texts, found)


def _check_code(code: str, texts: dict[str, str], found: Findings, depth: int = 0) -> None:
    """`texts` has the variables of R whose values are known."""
    for action in actions_of(read_code(code, texts)):
        _note(action, found)
        if depth < MAX_DEPTH and (more := _code_run_by(action, found)):
            _check_code(more, texts, found, depth + 1)


def _note(action: Action, found: Findings) -> None:
    target = action.target
    match action.kind:
        case "read":
            found.read(target, audited=False)
        case "write":
            path = found.path(target)
            if path and target and not os.path.basename(target).strip(HOLE):
                target = None  # Any file in that folder.
            elif path and target and "%" in target:  # A device numbers its pages.
                target = f"{target.partition('%')[0]}{HOLE}"
            found.write(target, audited=False)
        case "delete":
            has_wildcard = target and action.function == "unlink" and set(target) & set("*?[")
            found.delete(None if has_wildcard else target, audited=False)
        case "run":
            found.add(running(target or ""), audited=False)
        case "install":
            found.add(Effect("install", f"{action.function}({target or HOLE})"), audited=False)
        case "connect" if not found.fetch(target):
            found.add(Effect("network"), audited=False)
        case "sql":
            found.add(Effect("sql", f"{action.function}({target or HOLE})"), audited=False)
        case "enter":
            found.folder = found.path(target) or found.folder


def _code_run_by(action: Action, found: Findings) -> str | None:
    if action.function.endswith("source") and (script := found.script(action.target)):
        return script
    return action.target if action.kind == "evaluate" else None
