"""What the model doesn't know yet about the variables, down to a single column or table."""

import json
import re
from collections.abc import Callable, Container, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from ..agent.messages import Briefing
from .databases.catalogue import Wanted
from .describe import describe, holds_tables
from .description import REST_BUDGET, Description, rest_line, without_tails
from .focus import Focus
from .lookups import Lookups
from .surroundings import facts_under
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


class VariableNews:
    """One round of news. The fact of a variable is its head and the line of each part."""

    def __init__(
        self,
        known: Mapping[str, str],
        wanted: Wanted,
        share: float,
        lookups: Lookups,
        thorough: bool,
        describe: Describe = describe,
    ) -> None:
        self._describe = describe
        self._known = known
        self._wanted, self._focus = wanted, wanted.focus
        self._share = share
        self._lookups = lookups
        self._room = (VARIABLES_BUDGET - NAMES_BUDGET) * share - _HEADINGS
        self._rechecks = float("inf") if thorough else RECHECKED_PARTS
        self._facts: dict[str, str | None] = {}
        #: The lines of each variable.
        self._blocks: list[list[str]] = []
        self._advice: list[str] = []

    def of(self, variables: Mapping[str, Any], only_named: Container[str] = ()) -> Briefing:
        """Those that are `only_named` are described once the focus names them."""
        newest_first = list(variables)[::-1]
        named = {name for name in newest_first if self._focus.names(name)}
        tables = {name for name in newest_first if holds_tables(variables[name])}
        new = {name for name in named & tables if not self._known.get(_VARIABLE + name)}
        # Those that the model knows have seldom changed, so together they get one share.
        waiting = len(new) + bool(named & tables - new)
        left_out = []
        for name in sorted(newest_first, key=lambda n: (n not in named, n not in tables)):
            sent = self._known.get(_VARIABLE + name)
            if sent == _ONLY_NAMED and name not in named:
                continue
            # One wide frame must leave room for the others that are asked about.
            room = min(self._room / max(waiting, 1), ONE_VARIABLE_BUDGET * self._share)
            waiting -= name in new
            # Past the budget, only what the model knows needs checking for changes.
            has_room = self._room > (LEAST_FOR_A_TABLE * self._share if name in tables else 0)
            has_room &= name in named or name not in only_named
            if not ((sent or has_room) and self._add_variable(name, variables[name], room)):
                left_out.append(name)
                self._facts[_VARIABLE + name] = _ONLY_NAMED
        return self._briefing(variables, left_out)

    def _briefing(self, variables: Mapping[str, Any], left_out: list[str]) -> Briefing:
        sent = facts_under(self._known, _VARIABLE)
        gone = [name for name in sent if name not in variables]
        self._facts.update({_VARIABLE + name: None for name in gone})
        unchanged = {n: fact for n, fact in sent.items() if _VARIABLE + n not in self._facts}
        lines = [line for block in self._blocks for line in _without_repeats(block, unchanged)]
        names_budget = int(NAMES_BUDGET * self._share)
        if left_out:
            lines.append(f"Not described (inspect does that): {listed(left_out, names_budget)}")
        if lines:
            lines.insert(0, "New or changed variables:" if sent else "Variables:")
        if gone:
            lines.append(f"Variables that are gone: {listed(gone, names_budget)}")
        return Briefing("\n".join(lines + self._advice), self._facts)

    def _add_variable(self, name: str, value: Any, room: float) -> bool:
        """Returns False if there is news of the variable, and no room for it."""
        fact = self._known.get(_VARIABLE + name)
        head, sent = json.loads(fact or "[null, {}]")
        found = self._describe(name, value, self._lookups, self._wanted)
        is_same_shape = found.head == head and found.parts.keys() == sent.keys()
        if is_same_shape and not self._focus.names(name):
            self._rechecks -= sum(map(bool, sent.values()))
            if self._rechecks < 0:
                return True
        gone = [part for part in sent if part not in found.parts]
        if 2 * len(gone) > len(sent):  # It is another table under the old name.
            sent, gone = {}, []
        lines = [f"{name}: {found.head}"]
        if gone:
            lines.append(f"  gone: {listed(gone, REST_BUDGET)}")
        rest_room = int(min(REST_BUDGET, room / 4))
        now = self._parts(found, sent, room - sum(map(len, lines)) - rest_room - _REMARKS)
        changed = [part for part, line in now.items() if line != sent.get(part)]
        if is_same_shape and not changed:
            return True
        lines += [now[part] for part in changed if now[part]]
        lines += rest_line([part for part in changed if not now[part]], rest_room)
        if len(changed) < len(now):
            # Or the model would assume that its step has changed them.
            is_late = is_same_shape and not any(sent[part] for part in changed)
            lines.append(f"  {'described only now; ' if is_late else ''}the others as before")
        is_obvious = _was_just_defined(self._focus, name, found)
        if not (is_obvious or self._add_lines(lines, found.advice)):
            return False
        self._facts[_VARIABLE + name] = json.dumps([found.head, now])
        return True

    def _parts(self, found: Description, sent: dict[str, str], room: float) -> dict[str, str]:
        """The line of each part as the model will know it, within the room for new ones."""
        relevant = [part for part in found.relevant() if part in found.parts]
        mentioned = (relevant or self._focus.mentioned(found.parts))[:FIRST_PARTS]
        described = (part for part, line in sent.items() if line and part in found.parts)
        # What didn't fit the first time waits until it is asked about.
        new = [part for part in found.parts if part not in sent]
        if len(new) > FIRST_PARTS:
            new = [] if relevant else list(islice(without_tails(new), FIRST_PARTS))
        now = dict.fromkeys(found.parts, _ONLY_NAMED)
        for part in dict.fromkeys(chain(mentioned, described, new)):
            if room > 0 or sent.get(part):
                line = found.line(part) or sent.get(part, _ONLY_NAMED)
                if line == sent.get(part) or (room := room - len(line) - 1) >= 0:
                    now[part] = line
        return now

    def _add_lines(self, lines: list[str], advice: str) -> bool:
        is_known = _ADVICE + advice in self._known or advice in self._advice
        fresh = [advice] if advice and not is_known else []
        self._room -= sum(len(line) + 1 for line in lines + fresh)
        if self._room < 0:
            return False
        self._blocks.append(lines)
        self._advice += fresh
        self._facts |= {_ADVICE + text: text for text in fresh}
        return True


def was_described(name: str, known: Mapping[str, str]) -> bool:
    return _VARIABLE + name in known


def descriptions_in(known: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each variable that the model knows, with the description that it got."""
    for name, fact in facts_under(known, _VARIABLE).items():
        if fact:
            head, parts = json.loads(fact)
            yield name, "\n".join([head, *parts.values()])


def _was_just_defined(step: Focus, name: str, found: Description) -> bool:
    """Whether the model has just written the import or the definition of this name."""
    if not (found.head.startswith(("module ", "function(")) or found.head == "class"):
        return False
    statement = rf"(?m)^(import|from \S+ import|def|class) ([^\n#(;]*[ ,])?{re.escape(name)}\b"
    return step.is_call and bool(re.search(statement, step.text))


def _without_repeats(block: list[str], unchanged: Mapping[str, str]) -> list[str]:
    """If a frame has all the columns of a known frame, only the lines that differ are sent.

    `unchanged` has the facts of the variables that this news says nothing of.
    """
    if len(block) <= LEAST_SHARED_LINES or block[-1].endswith("the others as before"):
        return block
    text = "\n".join(block)
    best, shared = "", set[str]()
    for name, fact in unchanged.items():
        parts = json.loads(fact)[1] if fact else {}
        same = set(parts.values()).intersection(block)
        if len(same) > len(shared) and all(f"\n  {part} " in text for part in parts):
            best, shared = name, same
    if len(shared) < LEAST_SHARED_LINES:
        return block
    head, *rest = (line for line in block if line not in shared)
    reference = f"  has the columns of {best}, which read the same{', but for:' if rest else ''}"
    return [head, reference, *rest]
