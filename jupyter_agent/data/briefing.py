"""Telling the model what is in the kernel and the notebook: all at first, then only changes."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..agent.messages import Briefing
from ..agent.observations import observation, shorten
from ..notebook.metadata import Cell
from .describe import describe, is_frame

VARIABLES_BUDGET = 6000
NAMES_BUDGET = 600
CELLS_BUDGET = 3000
ONE_VARIABLE_BUDGET = 4000
SOURCE_BUDGET = 600
OUTPUT_BUDGET = 200

_VARIABLE, _CELL, _RESTART = "variable ", "cell ", "restart"
_ONLY_NAMED = ""  # The fact for a variable that didn't fit.
_SECRET_VARIABLE = re.compile(r"(?i)key|token|secret|passw")
_SECRET_IN_TEXT = re.compile(
    r"""(?i)((?:api_?key|secret|token|password)\w{0,40}["'\]]{0,2} ?[=:] ?["']?)"""
    r"""[\w./+=-]{8,}(?![\w.]*[(\[])"""
    r"|(://[^\s/:@]{0,100}:)[^\s/@]+(?=@)"
)


def brief(
    known: Mapping[str, str],
    variables: Mapping[str, Any],
    cells: Sequence[Cell],
    focus: str,
    share: float,
    before_restart: Iterable[str],
) -> Briefing:
    """What differs from `known`, in no more than this `share` of the budgets."""
    parts = [
        _cells(known, cells, share),
        _variables(known, variables, focus, share),
        _restart(known, [name for name in before_restart if name not in variables]),
    ]
    text = "\n\n".join(part.text for part in parts if part.text)
    facts = {subject: fact for part in parts for subject, fact in part.facts.items()}
    return Briefing(_masked(text), facts)


def _restart(known: Mapping[str, str], lost: Sequence[str]) -> Briefing:
    if _RESTART in known or not lost:
        return Briefing()
    text = f"The kernel was restarted. Variables that are gone: {_names([*lost])}"
    return Briefing(text, {_RESTART: text})


def _variables(
    known: Mapping[str, str], variables: Mapping[str, Any], focus: str, share: float
) -> Briefing:
    named = set(re.findall(r"\w+", focus.replace("\\n", " ")))
    newest_first = list(variables)[::-1]
    facts: dict[str, str | None] = {}
    lines, left_out, budget = [], [], VARIABLES_BUDGET * share
    for name in sorted(newest_first, key=lambda n: (n not in named, not is_frame(variables[n]))):
        told = known.get(_VARIABLE + name)
        if told == _ONLY_NAMED and name not in named:
            continue
        # Past the budget, only what the model has heard of needs checking for changes.
        fact = describe(name, variables[name]) if budget > 0 or told else None
        if fact is not None and fact == told:
            continue
        line = shorten(fact or "", int(ONE_VARIABLE_BUDGET * share))
        budget -= len(line) + 1
        if budget > 0:
            lines.append(line)
        else:
            left_out.append(name)
        facts[_VARIABLE + name] = fact if budget > 0 else _ONLY_NAMED
    told_of = [key.removeprefix(_VARIABLE) for key in known if key.startswith(_VARIABLE)]
    gone = [name for name in told_of if name not in variables]
    facts.update({_VARIABLE + name: None for name in gone})
    if left_out:
        lines.append(f"Not described: {_names(left_out)}")
    if lines:
        lines.insert(0, "New or changed variables:" if told_of else "Variables:")
    if gone:
        lines.append(f"Variables that are gone: {_names(gone)}")
    return Briefing("\n".join(lines), facts)


def _names(names: list[str]) -> str:
    listed = ", ".join(names)
    if len(listed) <= NAMES_BUDGET:
        return listed
    return f"{listed[:NAMES_BUDGET].rpartition(', ')[0]}, ... ({len(names):,} in all)"


def _cells(known: Mapping[str, str], cells: Sequence[Cell], share: float) -> Briefing:
    facts: dict[str, str | None] = {}
    shown, left_out, budget = [], 0, CELLS_BUDGET * share
    for cell in reversed(cells):  # The nearest to the prompt matter most.
        key, source = _CELL + cell["id"], cell["source"].strip()
        if not source or known.get(key) == source:
            continue
        facts[key] = source
        kind = f"{'edited ' if key in known else ''}{cell['cell_type']}"
        text = f"[{kind}]\n{shorten(source, SOURCE_BUDGET)}"
        if output := observation(cell.get("output", ""), CELLS_BUDGET).strip():
            text += f"\n[output]\n{output[:OUTPUT_BUDGET]}{' ...' * (len(output) > OUTPUT_BUDGET)}"
        budget -= len(text) + 1
        if budget > 0:
            shown.append(text)
        else:
            left_out += 1
    if not shown:
        return Briefing("", facts)
    earlier = f" ({left_out:,} earlier ones left out)" if left_out else ""
    news = "New or edited cells" if any(key.startswith(_CELL) for key in known) else "Cells"
    return Briefing("\n".join([f"{news} in the notebook{earlier}:", *reversed(shown)]), facts)


def _masked(text: str) -> str:
    """The user didn't ask for her cells to be sent, so keys in them stay behind."""
    for name, value in os.environ.items():
        if len(value) >= 12 and _SECRET_VARIABLE.search(name):
            text = text.replace(value, "***")
    return _SECRET_IN_TEXT.sub(lambda found: f"{found[1] or found[2]}***", text)
