"""What the model has yet to hear of the variables, down to a single column or table.

Leaving out of the news of variables what the model already knows.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from ..agent.messages import Briefing
from .databases.catalogue import Wanted
from .describe import describe, holds_tables
from .description import REST_BUDGET, Description, rest_line, without_tails
from .focus import Focus
from .lookups import Lookups
from .values import NAMES_BUDGET, listed

LEAST_SHARED_LINES = 5

VARIABLES_BUDGET = 6000
ONE_VARIABLE_BUDGET = 3000
LEAST_FOR_A_TABLE = 300
FIRST_PARTS = 40
# After a step, so many columns are read again beyond those of the variables that it names.
RECHECKED_PARTS = 100

_VARIABLE, _ADVICE = "variable ", "advice "
_ONLY_NAMED = ""  # The fact for a variable or a part that didn't fit.
# The room for the words around the lines: those of all the news, and those of one variable.
_HEADINGS, _REMARKS = 120, 60

Describe = Callable[[str, Any, Lookups, Wanted], Description]


def is_plain_from(step: Focus, name: str, found: Description) -> bool:
    """Whether the model has just written the import or the definition of this name."""
    if not (found.head.startswith(("module ", "function(")) or found.head == "class"):
        return False
    statement = rf"(?m)^(import|from \S+ import|def|class) ([^\n#(;]*[ ,])?{re.escape(name)}\b"
    return step.is_call and bool(re.search(statement, step.text))


def without_repeats(lines: Sequence[str], unchanged: Mapping[str, str]) -> list[str]:
    """A frame that has all the columns of a known one refers to that for those that read alike.

    `unchanged` has the facts of the variables that this news says nothing of.
    """
    blocks: list[list[str]] = []
    for line in lines:
        if line.startswith("  ") and blocks:
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return [line for block in blocks for line in _referring(block, unchanged)]


def _referring(block: list[str], unchanged: Mapping[str, str]) -> list[str]:
    if len(block) <= LEAST_SHARED_LINES or block[-1].endswith("the others as before"):
        return block
    text, best, shared = "\n".join(block), "", set[str]()
    for name, fact in unchanged.items():
        parts = json.loads(fact)[1] if fact else {}
        same = set(parts.values()).intersection(block)
        if len(same) > len(shared) and all(f"\n  {part} " in text for part in parts):
            best, shared = name, same
    if len(shared) < LEAST_SHARED_LINES:
        return block
    head, *rest = (line for line in block if line not in shared)
    return [
        head,
        f"  has the columns of {best}, which read the same" + ", but for:" * bool(rest),
        *rest,
    ]


class VariableNews:
    """One round of news. The fact of a variable is its head and the line of each part."""

    def __init__(
        self,
        known: Mapping[str, str],
        focus: Focus,
        share: float,
        lookups: Lookups,
        thorough: bool,
        describe: Describe = describe,
    ) -> None:
        self._describe = describe
        self._known, self._focus, self._share, self._lookups = known, focus, share, lookups
        self._room = (VARIABLES_BUDGET - NAMES_BUDGET) * share - _HEADINGS
        self._rechecks = float("inf") if thorough else RECHECKED_PARTS
        self._facts: dict[str, str | None] = {}
        self._lines: list[str] = []
        self._advice: list[str] = []

    def of(self, variables: Mapping[str, Any]) -> Briefing:
        newest_first = list(variables)[::-1]
        named = {name for name in newest_first if self._focus.names(name)}
        tables = {name for name in newest_first if holds_tables(variables[name])}
        new = {name for name in named & tables if not self._known.get(_VARIABLE + name)}
        # Those that the model knows have seldom changed, so they hold one share between them.
        waiting, left_out = len(new) + bool(named & tables - new), []
        for name in sorted(newest_first, key=lambda n: (n not in named, n not in tables)):
            told = self._known.get(_VARIABLE + name)
            if told == _ONLY_NAMED and name not in named:
                continue
            # One wide frame must leave room for the others that are asked about.
            room = min(self._room / max(waiting, 1), ONE_VARIABLE_BUDGET * self._share)
            waiting -= name in new
            # Past the budget, only what the model has heard of needs checking for changes.
            has_room = self._room > (LEAST_FOR_A_TABLE * self._share if name in tables else 0)
            if not ((told or has_room) and self._tell(name, variables[name], room)):
                left_out.append(name)
                self._facts[_VARIABLE + name] = _ONLY_NAMED
        return self._briefing(variables, left_out)

    def _briefing(self, variables: Mapping[str, Any], left_out: list[str]) -> Briefing:
        told_of = [key.removeprefix(_VARIABLE) for key in self._known if key.startswith(_VARIABLE)]
        gone = [name for name in told_of if name not in variables]
        self._facts.update({_VARIABLE + name: None for name in gone})
        unchanged = (name for name in told_of if _VARIABLE + name not in self._facts)
        lines = without_repeats(self._lines, {n: self._known[_VARIABLE + n] for n in unchanged})
        names_budget = int(NAMES_BUDGET * self._share)
        if left_out:
            lines.append(f"Not described (inspect does that): {listed(left_out, names_budget)}")
        if lines:
            lines.insert(0, "New or changed variables:" if told_of else "Variables:")
        if gone:
            lines.append(f"Variables that are gone: {listed(gone, names_budget)}")
        return Briefing("\n".join(lines + self._advice), self._facts)

    def _tell(self, name: str, value: Any, room: float) -> bool:
        """Returns False if there is news of the variable, and no room for it."""
        fact = self._known.get(_VARIABLE + name)
        head, told = json.loads(fact or "[null, {}]")
        found = self._describe(name, value, self._lookups, Wanted(self._focus))
        is_same_shape = found.head == head and found.parts.keys() == told.keys()
        if is_same_shape and not self._focus.names(name):
            self._rechecks -= sum(map(bool, told.values()))
            if self._rechecks < 0:
                return True
        gone = [part for part in told if part not in found.parts]
        if 2 * len(gone) > len(told):  # It is another table under the old name.
            told, gone = {}, []
        lines = [f"{name}: {found.head}"]
        if gone:
            lines.append(f"  gone: {listed(gone, REST_BUDGET)}")
        rest_room = int(min(REST_BUDGET, room / 4))
        now = self._parts(found, told, room - sum(map(len, lines)) - rest_room - _REMARKS)
        changed = [part for part, line in now.items() if line != told.get(part)]
        if is_same_shape and not changed:
            return True
        lines += [now[part] for part in changed if now[part]]
        lines += rest_line([part for part in changed if not now[part]], rest_room)
        if len(changed) < len(now):
            # Or the model would take it that its step has changed them.
            is_late = is_same_shape and not any(told[part] for part in changed)
            lines.append(f"  {'described only now; ' * is_late}the others as before")
        if not (is_plain_from(self._focus, name, found) or self._say(lines, found.advice)):
            return False
        self._facts[_VARIABLE + name] = json.dumps([found.head, now])
        return True

    def _parts(self, found: Description, told: dict[str, str], room: float) -> dict[str, str]:
        """The line of each part as the model will know it, within the room for new ones."""
        mentioned = self._focus.mentioned(found.parts)[:FIRST_PARTS]
        described = (part for part, line in told.items() if line and part in found.parts)
        # What didn't fit the first time waits until it is asked about.
        new = [part for part in found.parts if part not in told]
        if len(new) > FIRST_PARTS:
            new = list(islice(without_tails(new), FIRST_PARTS))
        now = dict.fromkeys(found.parts, _ONLY_NAMED)
        for part in dict.fromkeys(chain(mentioned, described, new)):
            if room > 0 or told.get(part):
                line = found.line(part) or told.get(part, _ONLY_NAMED)
                if line == told.get(part) or (room := room - len(line) - 1) >= 0:
                    now[part] = line
        return now

    def _say(self, lines: list[str], advice: str) -> bool:
        is_known = _ADVICE + advice in self._known or advice in self._advice
        fresh = [advice] if advice and not is_known else []
        self._room -= sum(len(line) + 1 for line in lines + fresh)
        if self._room < 0:
            return False
        self._lines += lines
        self._advice += fresh
        self._facts |= {_ADVICE + text: text for text in fresh}
        return True


def was_described(name: str, known: Mapping[str, str]) -> bool:
    return _VARIABLE + name in known


def descriptions_in(known: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that the model has been told of, with what it was told."""
    for subject, fact in known.items():
        if subject.startswith(_VARIABLE) and fact:
            head, parts = json.loads(fact)
            yield subject.removeprefix(_VARIABLE), "\n".join([head, *parts.values()])
