"""A query in the making: for each part, the candidates that the request's words leave."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from . import cues
from .mentions import Mention
from .query import Column, Condition, Measure, Query
from .tables import Family
from .words import Words


class UnfitError(Exception):
    """No query says what the request asks."""


@dataclass
class Draft:
    """Each inner list is one choice. A None in it leaves that part out."""

    #: The whole of it. `words` are those that say what is asked.
    request: str
    words: Words
    family: Family
    mentions: list[Mention]
    #: The parts that need no choice.
    query: Query
    #: The query that this one follows up.
    earlier: Query | None = None
    #: The candidates for a column that the request works out.
    derived: list[Column] = field(default_factory=list)
    keys: list[list[Column | None]] = field(default_factory=list)
    #: Where the request names them.
    key_starts: list[int] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    #: By their place in the request.
    conditions: dict[int, list[Condition | None]] = field(default_factory=dict)

    @property
    def unused(self) -> list[Mention]:
        return [mention for mention in self.mentions if not mention.is_used]

    @property
    def numbers(self) -> list[Column]:
        return [
            column for column in self.family.columns if column.is_measure and not column.is_year
        ]

    def add_key(self, *candidates: Column | None) -> None:
        if any(candidates) and list(candidates) not in self.keys:
            self.keys.append(list(candidates))

    def add_condition(self, position: int, candidates: Iterable[Condition | None]) -> None:
        self.conditions[position] = list(candidates)
        if not self.conditions[position]:
            raise UnfitError

    def add_values(self, column: Column, places: Mapping[int, Any]) -> None:
        """Several values of a column are set side by side, unless any of them will do."""
        if not places:
            return
        if re.search(r"\bbut\b", self.words.text[min(places) : max(places)]):
            raise UnfitError
        first, last, values = min(places), max(places), tuple(dict.fromkeys(places.values()))
        linking = r"in|of|from|on|an?|the|been|yet|for|(includ\w+|count\w*)"
        denial = self.words.before(first, rf"(?:{cues.NEGATION})(?:\ (?:{linking}))*")
        if denial and denial[1]:  # Or its "not" would seem to deny something else too.
            self.words.take(*denial.span())
        if denial or self.is_left_out(first):
            test = "!=" if len(values) == 1 else "not in"
        else:
            test = "==" if len(values) == 1 else "in"
        is_either = " or " in self.words.text[first:last] and not self.words.find(cues.WEIGHING)
        is_either = is_either or bool(self.words.find("combined|together"))
        if test == "in" and not is_either:
            self.add_key(column)
        if test != "in" or len(values) != column.facts.distinct:
            value = values[0] if len(values) == 1 else values
            self.add_condition(first, [Condition(column, test, value)])
        for found in self.words.find_all("or"):
            if first < found.start() < last:
                self.words.take(*found.span())

    def is_left_out(self, position: int) -> bool:
        """As in "leave the cats out"."""
        is_led = self.words.before(position, r"\b(?:leav|tak|filter)\w*(?:\ the)?")
        return bool(is_led and self.words.after(position, r"(?:\w+\ ){1,3}out"))

    def mention_after(self, position: int, between: str = "") -> Mention | None:
        """The next one, if only what `between` matches comes first."""
        found = next((m for m in self.mentions if m.start >= position), None)
        return found if found and self.words.holds_only(position, found.start, between) else None

    def mention_before(self, position: int, between: str = "") -> Mention | None:
        found = next((m for m in reversed(self.mentions) if m.end <= position), None)
        return found if found and self.words.holds_only(found.end, position, between) else None
